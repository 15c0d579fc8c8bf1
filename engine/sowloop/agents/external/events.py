"""Read an agent CLI's stream of JSON events: its tool calls, its result, and its own report of a fault.

What the model says is a string inside an event, so it can't pass for one. A line that isn't an event is skipped.
"""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from sowloop.agents.external.logins import NOT_LOGGED_IN
from sowloop.agents.models.model import Unanswered
from sowloop.agents.models.parser import reported
from sowloop.agents.models.refusals import ACCOUNT_WORDS, MAX_WAIT, refusal
from sowloop.agents.trace import Tracer, ms_since
from sowloop.core.text import clip
from sowloop.core.usage import Usage

MAX_LINE = 8 * 1024 * 1024
MAX_CALLS = 5000  # that reach the trace
MAX_TEXT = 4000

Event = dict[str, Any]

_OUTAGE = re.compile(
    r"\b(40[2348]|429|5\d\d)\b|rate.?limit|overloaded|high demand|capacity|exhausted|unavailable"
    r"|model.{0,200}not (found|supported)|connect|timed? ?out|error sending request|fetch failed|socket"
    r"|(server|internal|network).?error|error occurred while processing",
    re.IGNORECASE,
)
_CLAUDES_OWN = (None, "invalid_request", "max_output_tokens", "unknown")  # its other errors are not the agent's doing


class Events:
    """Follows one CLI's output, traces its tool calls, and calls `on_event` after each event."""

    def __init__(self, cli: str, tracer: Tracer, on_event: Callable[["Events"], None]) -> None:
        self.seen = False  # any event at all: the CLI took its flags, and started
        self.ended = False  # its latest event was its result
        self.summary = ""
        self.error = ""
        self.failure: Unanswered | None = None  # an error that is the vendor's, the account's or the network's
        self.usage = Usage()  # by its own count
        readers = {"claude": self._claude, "codex": self._codex, "gemini": self._gemini, "opencode": self._opencode}
        self._read = readers[cli]
        self._tracer = tracer
        self._on_event = on_event
        self._line = bytearray()
        self._open: dict[str, tuple[dict[str, str], float]] = {}
        self._calls = 0
        self._background: dict[str, str] = {}  # claude's tasks that are still running, and the type of each
        self._resets: float | None = None

    @property
    def done(self) -> bool:
        """Whether the CLI has nothing left to do. claude gives a result after each turn, and goes on if a task ends."""
        return self.ended and not self._background

    @property
    def awaits_commands(self) -> bool:
        """Whether all that it may be waiting for is shell commands, which may be servers that never end."""
        return self.ended and set(self._background.values()) <= {"local_bash"}

    def watch(self, chunk: bytes) -> None:
        """Take in the next bytes that the CLI printed."""
        first, *others = chunk.split(b"\n")
        self._line += first[: MAX_LINE - len(self._line)]
        for other in others:
            line, self._line = self._line, bytearray(other)
            # Another version of the CLI may shape an event otherwise. That costs the trace a step, and no more.
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
                event = json.loads(line) if line.startswith(b"{") else {}
                if event.get("type"):
                    self.seen = True
                    self._read(event)
                    self._on_event(self)

    def _claude(self, event: Event) -> None:
        if event["type"] in ("assistant", "user"):
            self.ended = False
            for block in event["message"]["content"]:
                if block["type"] == "tool_use":
                    self._began(block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    self._finished(block["tool_use_id"], block.get("content", ""), block.get("is_error"))
            if event.get("error") not in _CLAUDES_OWN:
                self.failure = Unanswered(f"claude reports {event['error']}")
        elif event["type"] == "system":
            self._claude_task(event)
        elif event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            self._resets = float(event["rate_limit_info"]["resetsAt"])
        elif event["type"] == "result":
            self.ended, self.summary = True, str(event.get("result") or "")
            status = event.get("api_error_status") or 0
            if not event["is_error"]:  # its `subtype` says "success" either way
                self.error, self.failure = "", None
            else:
                outside = bool(self.failure) or (status > 400 and refusal(status, {}, b"").blameless)
                self._failed(self.summary or event["subtype"], outside)
            self._claude_usage(event)

    def _claude_usage(self, result: Event) -> None:
        if not result.get("modelUsage"):
            self._count(result["usage"])
            return
        self.usage = Usage()  # these are totals so far, and unlike `usage` they count subagents
        for used in result["modelUsage"].values():
            cached = used.get("cacheReadInputTokens", 0)
            sent = used["inputTokens"] + cached + used.get("cacheCreationInputTokens", 0)
            self._count({"input_tokens": sent, "output_tokens": used["outputTokens"]}, cached)

    def _claude_task(self, event: Event) -> None:
        if event["subtype"] == "task_started":
            self._background[event["task_id"]] = str(event.get("task_type"))
        elif event["subtype"] == "task_notification":
            self._background.pop(event["task_id"], None)
        if event["subtype"] in ("task_started", "task_notification", "init"):  # each leads to another turn
            self.ended = False

    def _codex(self, event: Event) -> None:
        item = event.get("item", {})
        if item.get("type") == "agent_message":
            self.summary = str(item["text"])
        elif item.get("type") in ("command_execution", "file_change", "mcp_tool_call", "web_search"):
            arguments = {key: item[key] for key in ("command", "changes", "tool", "arguments", "query") if key in item}
            self._began(item["id"], item["type"], arguments)
            if event["type"] == "item.completed":
                self._finished(item["id"], item.get("aggregated_output", ""), item.get("status") == "failed")
        elif event["type"] == "turn.completed":
            self.ended = True
            self._count(event["usage"], event["usage"].get("cached_input_tokens", 0))
        elif event["type"] == "turn.failed":
            message = event["error"]["message"]
            when = re.search(r"again at (?:(\w+ \d+)\w*, (\d+) )?(\d+:\d+ [AP]M)", message)
            if when:
                day = f"{when[1]} {when[2]}" if when[1] else time.strftime("%b %d %Y")
                self._resets = datetime.strptime(f"{day} {when[3]}", "%b %d %Y %I:%M %p").astimezone().timestamp() + 60
            self._failed(message)

    def _gemini(self, event: Event) -> None:
        if event["type"] == "tool_use":
            self.summary = ""
            self._began(event["tool_id"], event["tool_name"], event["parameters"])
        elif event["type"] == "tool_result":
            self._finished(event["tool_id"], event.get("output", ""), event["status"] != "success")
        elif event["type"] == "message" and event["role"] == "assistant":
            self.summary = self._tracer.redact(self.summary + event["content"])[:MAX_TEXT]
        elif event["type"] == "result":
            self.ended = True
            if event["status"] != "success":
                self._failed(f"{event['error']['type']}: {event['error']['message']}")
            self._count(event["stats"], event["stats"].get("cached", 0))

    def _opencode(self, event: Event) -> None:
        part = event.get("part", {})
        if event["type"] == "tool_use":
            state = part["state"]
            seconds = (state["time"]["end"] - state["time"]["start"]) / 1000
            self._began(part["callID"], part["tool"], state["input"], seconds)
            self._finished(part["callID"], state.get("output") or state.get("error", ""), state["status"] == "error")
        elif event["type"] == "text":
            self.summary = str(part["text"])
        elif event["type"] in ("step_start", "step_finish"):
            self.ended = part.get("reason") == "stop"
            tokens = part.get("tokens")
            if tokens:
                sent = tokens["input"] + tokens["cache"]["read"] + tokens["cache"]["write"]
                received = tokens["output"] + tokens["reasoning"]
                self._count({"input_tokens": sent, "output_tokens": received}, tokens["cache"]["read"])
        elif event["type"] == "error":
            name, data = event["error"]["name"], event["error"].get("data", {})
            status = data.get("statusCode", 0)
            refused = refusal(status, data.get("responseHeaders", {}), data.get("responseBody", "").encode())
            if refused.wait:
                self._resets = time.time() + refused.wait
            outside = name == "ProviderAuthError" or bool(status and refused.blameless)
            self._failed(f"{name}: {data.get('message', '')}", outside)

    def _began(self, id: str, tool: str, arguments: object, ago: float = 0) -> None:
        if id not in self._open and self._calls < MAX_CALLS:
            self._calls += 1
            call = {"id": str(id)[:100], "tool": str(tool)[:100], "arguments": self._text(arguments)}
            self._open[id] = call, time.monotonic() - max(ago, 0)
            self._tracer.add("call", **call)

    def _finished(self, id: str, result: object, failed: object) -> None:
        call, began = self._open.pop(id)
        fault = "failed" if failed else None
        self._tracer.add("tool", **call, text=self._text(result), fault=fault, ms=ms_since(began))

    def _failed(self, message: str, outside: bool = False) -> None:
        outside = outside or any(words.search(message) for words in (_OUTAGE, ACCOUNT_WORDS, NOT_LOGGED_IN))
        self.ended, self.error = True, self._text(message)
        wait = min(self._resets - time.time(), MAX_WAIT) if self._resets and self._resets > time.time() else None
        self.failure = Unanswered(self.error, wait=wait) if outside else None

    def _count(self, usage: Event, cached: int = 0) -> None:
        """Add to the usage. `cached` is the input that was read from a cache, where a CLI has its own name for that."""
        tokens = reported({"input_tokens_details": {"cached_tokens": cached}, **usage})
        self.usage += Usage(input_tokens=tokens.input, cached_tokens=tokens.cache_read, output_tokens=tokens.output)

    def _text(self, value: object) -> str:
        return clip(self._tracer.redact(value if isinstance(value, str) else json.dumps(value)), MAX_TEXT)
