"""Say which terms can be enforced on which agent. A term that can't be is refused, never ignored."""

import re
from collections.abc import Iterator

from sowloop.agents.keys import key_name, metered
from sowloop.agents.permissions.policy import Policy
from sowloop.core.terms.budget import Budget
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.permissions import Decision, Effect
from sowloop.core.terms.schema import Sow
from sowloop.settings import Agent, Settings, chain

_AT_EACH_CALL: list[tuple[Decision, Effect]] = [("deny", "run"), ("ask", "run"), ("ask", "read"), ("ask", "write")]


def unenforceable(agent: str, settings: Settings, contract: Contract) -> str | None:
    """Return the first reason why this work can't be given to this agent, or None."""
    policy = Policy.of(settings, contract.sow, contract.item)
    why = next(obstacles(agent, settings, contract.sow, policy, contract.validation == "reviewer"), None)
    if why or not (contract.needs_test_writer and settings.test_writer):
        return why
    writers = obstacles(settings.test_writer, settings, contract.sow, policy, reviewed=False)
    return unlisted_writer(settings, contract.sow) or next(writers, None)


def unlisted_writer(settings: Settings, sow: Sow) -> str | None:
    """Say so if the SOW asks for independent tests, and doesn't allow the agent that this machine has write them."""
    writer = settings.test_writer
    if sow.independent_tests == "off" or not (writer and sow.agents) or writer in sow.agents:
        return None
    return (
        f"the SOW's `agents` doesn't list the test writer, {writer}; list it, or change `test_writer` in sowloop.yaml"
    )


def unreadable(settings: Settings, contract: Contract, allowed: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Return globs of the paths that must be absent from the agent's workspace, and from its history."""
    policy = Policy.of(settings, contract.sow, contract.item, allowed)
    closed = [glob for _, glob in policy.rules("ask", "read") + policy.rules("deny", "read")]
    opened = [call[5:-1] for call in allowed if call.startswith("read(")]
    exceptions = [
        re.sub(r"([*?\[\]\\ ])", r"\\\1", path) for path in opened if policy.path("read", path).decision == "allow"
    ]
    return (*closed, *(f"!{path}" for path in exceptions)) if closed else ()


def spending_caps(budget: Budget) -> list[str]:
    """Return the names of the budget's limits on tokens and money that are set."""
    return [cap for cap in ("tokens", "usd", "daily_tokens", "daily_usd") if getattr(budget, cap)]


def reviewer_of(settings: Settings) -> str | None:
    """Return the name of the agent that reviews, or None if the settings have none."""
    return settings.reviewer or settings.agent


def obstacles(agent: str, settings: Settings, sow: Sow, policy: Policy, reviewed: bool) -> Iterator[str]:
    """Yield each term that can't be enforced on this agent, or on one that it hands work to, with the remedy."""
    agents = settings.agents
    workers = chain(agents, agent, "retry_with")
    players = [name for worker in workers for name in chain(agents, worker, "fallback")]
    for name in players[1:]:
        if sow.agents and name not in sow.agents:
            yield f"{agent} hands work to {name}, which the SOW's `agents` doesn't list"
    for name in workers:
        if not agents[name].built_in:
            yield from _needs_built_in(name, sow, policy)
    if sow.grants.unsandboxed:
        for scope, glob in policy.rules("deny", "read") + policy.rules("ask", "read"):
            yield f"the {scope}'s rule about read({glob}) can't be held: with no sandbox, the real checkout is in reach"
    if reviewed:
        yield from _reviewers_obstacles(settings, sow, policy)
    helpers = filter(None, (agents[worker].orchestrator for worker in workers))
    for name in dict.fromkeys(players + [name for helper in helpers for name in chain(agents, helper, "fallback")]):
        yield from _needs_metering(name, agents[name], sow)


def _reviewers_obstacles(settings: Settings, sow: Sow, policy: Policy) -> Iterator[str]:
    reviewer = reviewer_of(settings)
    if not reviewer:
        yield "`validation: reviewer` needs an agent to review; set `reviewer` in sowloop.yaml"
    elif sow.agents and reviewer not in sow.agents:
        yield f"the SOW's `agents` doesn't list the reviewer, {reviewer}; list it, or change `reviewer` in sowloop.yaml"
    else:
        yield from obstacles(reviewer, settings, sow, policy, reviewed=False)


def _needs_built_in(name: str, sow: Sow, policy: Policy) -> Iterator[str]:
    remedy = f"{name} runs its own tools; use the built-in agent, or drop it"
    rules = [
        f"the {scope}'s rule {decision}: {effect}({subject})"
        for decision, effect in _AT_EACH_CALL
        for scope, subject in policy.rules(decision, effect)
    ]
    for scope, permissions in policy.scopes.items():
        patterns = permissions.subjects("allow", "run")
        if patterns and "*" not in patterns:
            rules.append(f"the {scope}'s list of allowed commands")
    rules += [f"the {event} hook" for event, hooks in sow.hooks if hooks]
    rules += [f"the tool {tool}" for tool in sow.tools]
    yield from (f"{rule} can't be held, since {remedy}" for rule in rules)


def _needs_metering(name: str, agent: Agent, sow: Sow) -> Iterator[str]:
    caps = spending_caps(sow.budget)
    if caps and not metered(agent, sow):
        remedy = "give it a key in place of a login" if agent.cli else "give it `api`, so that it uses the gateway"
        yield f"the budget's {caps[0]} can't be held, since the engine doesn't see {name}'s model calls; {remedy}"
    elif caps and key_name(agent) in sow.grants.env and (sow.grants.network or sow.grants.unsandboxed):
        yield f"the budget's {caps[0]} can't be held, since the SOW grants both ${key_name(agent)} and the network"
    elif (sow.budget.usd or sow.budget.daily_usd) and not agent.price:
        from sowloop.agents.models.pricing import has_price

        if not agent.model:  # a CLI's own choice is often newer than any table of prices
            yield f"a budget in usd needs a price before the run; give {name} a `model` or a `price`"
        elif not has_price(agent, agent.model):
            yield f"a budget in usd can't be held, since {agent.model} has no known price; give {name} a `price`"
