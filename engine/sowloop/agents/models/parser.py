"""Read a model's answer as it arrives, in any vendor's protocol: its events, and the tokens that they report."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import httpx2

from sowloop.agents.models.model import Unanswered
from sowloop.agents.models.pricing import Tier, Tokens, tier_of
from sowloop.agents.models.refusals import failure_in

MAX_ANSWER = 64 * 1024 * 1024  # a stream wraps each token in some 300 bytes

_SURROGATE = re.compile(rb"\\u[dD]|\xed|\0")  # escaped, in UTF-8, or perhaps in UTF-16
_GENERATED = frozenset({"text", "content", "delta", "arguments", "partial_json", "thinking", "reasoning_content"})


class ResponseParser:
    """Parses one answer: server-sent events, or else one JSON document. `sent` is the request's size in bytes."""

    def __init__(self, sent: int, streamed: bool, tier: Tier = ()) -> None:
        self._sent = sent
        self._streamed = streamed
        self._generated = 0
        self._usage: dict[str, Any] = dict(tier)  # the one that was asked for, until the server names another

    def events(self, chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
        """Yield each event. Raises Unanswered for an answer that can't be read, or that reports an error."""
        chunks = _limited(chunks)
        for data in _server_sent(chunks) if self._streamed else [b"".join(chunks)]:
            yield from self._parse(data)

    def tokens(self, whole: bool = True) -> Tokens:
        """Return the tokens that the server reported. Where it didn't, or the answer broke off, estimate them."""
        guess, told = Tokens.guess(self._sent, self._generated), reported(self._usage)
        if not told.input:
            return replace(guess, tier=told.tier)
        whole = whole and bool(told.output or not guess.output)  # some proxies count only the input
        return told if whole else replace(told, output=max(told.output, guess.output), estimated=True)

    def _parse(self, data: bytes) -> list[dict[str, Any]]:
        try:
            value = json.loads(data)
            if _SURROGATE.search(data):  # JSON can spell half of a pair, which no text can hold
                value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            self._generated += _generated(value)
        except (ValueError, RecursionError):
            raise Unanswered("the model's server sent something that is not JSON", transient=True) from None
        events = [event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict)]
        for event in events:
            for holder in (event, event.get("message"), event.get("response")):
                if isinstance(holder, dict):
                    self._note(holder)
            failure = failure_in(event)
            if failure:
                raise failure
        return events

    def _note(self, holder: dict[str, Any]) -> None:
        usage = holder.get("usage") or holder.get("usageMetadata")
        # A later event's counts are totals, and may leave some out.
        told = {"service_tier": holder.get("service_tier"), **(usage if isinstance(usage, dict) else {})}
        self._usage |= {name: count for name, count in told.items() if count}


def _limited(chunks: Iterable[bytes]) -> Iterator[bytes]:
    received = 0
    for chunk in chunks:
        received += len(chunk)
        if received > MAX_ANSWER:
            raise Unanswered(f"the model's answer passed the limit of {MAX_ANSWER >> 20} MiB")
        yield chunk


def _server_sent(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the data of each event. Some servers don't end their last one with a blank line."""
    headers, request = {"content-type": "text/event-stream"}, httpx2.Request("POST", "/")
    stream = httpx2.Response(200, headers=headers, content=chain(chunks, [b"\n\n"]), request=request)
    for event in httpx2.EventSource(stream, max_event_size=None):
        if event.data.strip() not in ("", "[DONE]"):
            yield event.data.encode()


def reported(usage: dict[str, Any]) -> Tokens:
    """Read a vendor's usage report for one call. If it bills for more than text, mark the result as an estimate."""
    # Anthropic's totals leave out the steps that it takes by itself, such as a compaction.
    iterations = _objects(usage.get("iterations"))
    steps = [step for step in iterations if step.get("type") not in ("message", "fallback_message")]

    def total(*paths: str) -> int:
        return sum(_count(part, path) for part in (usage, *steps) for path in paths)

    def detail(name: str) -> int:
        return total(f"prompt_tokens_details.{name}", f"input_tokens_details.{name}")

    # No two vendors use one name for two things, but for `input_tokens`, from which Anthropic leaves out its cache.
    sent = total("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    sent += total("promptTokenCount", "toolUsePromptTokenCount")
    written = min(sent, total("cache_creation_input_tokens") or detail("cache_write_tokens"))
    read = detail("cached_tokens") + total("cache_read_input_tokens", "cachedContentTokenCount")
    output = total("completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount")
    media = {part.get("modality") == "TEXT" for part in _objects(usage.get("candidatesTokensDetails"))}
    extras = (
        total("server_tool_use.web_search_requests", "completion_tokens_details.audio_tokens")
        or detail("audio_tokens")
        or detail("cache_write_tokens_details.ttl_12h_tokens")
        or False in media
        or any(part.get("modality") == "AUDIO" for part in _objects(usage.get("promptTokensDetails")))
        or any(step.get("type") not in ("message", "compaction") for step in iterations)  # by another model
    )
    return Tokens(
        input=sent,
        output=max(output, total("total_tokens") - sent),  # some servers count reasoning in the total alone
        cache_read=min(read, sent - written),
        cache_write=written,
        cache_write_1h=min(written, total("cache_creation.ephemeral_1h_input_tokens")),
        estimated=bool(extras),
        tier=tier_of(usage),
    )


def _count(usage: Any, path: str) -> int:
    for name in path.split("."):
        usage = usage.get(name) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 < usage < 10**9 else 0


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _generated(value: Any, key: str = "") -> int:
    if isinstance(value, dict):
        return sum(_generated(inner, name) for name, inner in value.items())
    if isinstance(value, list):
        return sum(_generated(inner, key) for inner in value)
    return len(value) if isinstance(value, str) and key in _GENERATED else 0
