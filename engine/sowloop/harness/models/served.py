"""A model behind an HTTP API."""

import json
from dataclasses import dataclass, replace
from typing import Any

from sowloop.harness.allowance import Allowance, Stopped
from sowloop.harness.keys import key, key_name, key_problem
from sowloop.harness.models import chat, messages, textual
from sowloop.harness.models.exchange import Exchange
from sowloop.harness.models.model import Model, Reply, Request, Unanswered
from sowloop.harness.models.pricing import priced
from sowloop.harness.models.refusals import refusal
from sowloop.harness.models.wire import Wire
from sowloop.model.errors import BadEvidence
from sowloop.model.usage import Usage
from sowloop.settings.agents import Agent, chain


def connect(agents: dict[str, Agent], name: str) -> list[Model]:
    """An agent's model, then its fallbacks."""
    return [Served(agents[each]) for each in chain(agents, name, "fallback")]


@dataclass(frozen=True)
class Served:
    agent: Agent

    @property
    def name(self) -> str:
        return self.agent.model or ""

    @property
    def window(self) -> int:
        return self.agent.context_tokens - self.agent.reply_room

    def reply(self, request: Request, allowance: Allowance) -> Reply:
        if self.agent.tool_calls == "native" or not request.moves:
            return self._reply(request, None, allowance)
        schema = textual.schema_of(request.moves) if self.agent.tool_calls == "schema" else None
        return textual.with_calls(self._reply(textual.spelled_out(request), schema, allowance))

    def _reply(self, request: Request, schema: dict[str, Any] | None, allowance: Allowance) -> Reply:
        agent = self.agent
        if problem := key_problem(key_name(agent)):
            raise Unanswered(problem)
        protocol = messages if agent.api == "anthropic" else chat
        body = json.dumps(protocol.body(agent, request, schema)).encode()
        headers = {"content-type": "application/json", **protocol.headers(key(agent))}
        wire = None
        try:
            with Exchange("POST", protocol.url(agent), headers, body, agent.stall, allowance) as exchange:
                if not exchange.ok:
                    raise refusal(exchange.status, exchange.headers, exchange.read())
                wire = Wire(len(body), exchange.streamed)
                reply: Reply = protocol.reply(wire.events(exchange.chunks()))
                return replace(reply, usage=priced(agent, self.name, wire.tokens()))
        except Stopped:  # the server has the request, and will bill for it
            failure, wire = Unanswered("the run ended during the request"), wire or Wire(len(body), False)
        except BadEvidence:
            failure = Unanswered(f"the model's server doesn't answer in the {agent.api} protocol; check `api`")
        except Unanswered as error:
            failure = error
        raise replace(failure, usage=priced(agent, self.name, wire.tokens(whole=False)) if wire else Usage())
