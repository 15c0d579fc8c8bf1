"""Reads a model's answer as it arrives, in any vendor's protocol: its events, and the tokens that they report."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import httpx2

from sowloop.harness.models.model import Unanswered
from sowloop.harness.models.pricing import Tokens
from sowloop.harness.models.refusals import refusal

MAX_ANSWER = 64 * 1024 * 1024  # a stream wraps each token in some 300 bytes

_GENERATED = frozenset({"text", "content", "delta", "arguments", "partial_json", "thinking", "reasoning_content"})


class Wire:
    """Takes the bytes of one answer: server-sent events, or else one JSON document."""

    def __init__(self, sent: int, streamed: bool) -> None:
        self._sent = sent
        self._streamed = streamed
        self._generated = 0
        self._usage: dict[str, Any] = {}

    def events(self, chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
        """Raises Unanswered for an answer that can't be read, or that reports an error."""
        chunks = _limited(chunks)
        for data in _server_sent(chunks) if self._streamed else [b"".join(chunks)]:
            yield from self._parse(data)

    def tokens(self, whole: bool = True) -> Tokens:
        """As the server reported them. Where it didn't, or the answer broke off, an estimate fills the gap."""
        guess, told = Tokens.guess(self._sent, self._generated), reported(self._usage)
        if not told.input:
            return guess
        return told if whole else replace(told, output=max(told.output, guess.output), estimated=True)

    def _parse(self, data: bytes) -> list[dict[str, Any]]:
        try:
            value = json.loads(data)
            self._generated += _generated(value)
        except (ValueError, RecursionError):
            raise Unanswered("the model's server sent something that is not JSON", transient=True) from None
        events = [event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict)]
        for event in events:
            if event.get("error"):  # the status was sent before things went wrong, so it said 200
                failure = refusal(500, {}, data)
                raise replace(failure, message=failure.message.replace("answered 500", "failed in mid-reply", 1))
            for holder in (event, event.get("message"), event.get("response")):
                usage = holder.get("usage") or holder.get("usageMetadata") if isinstance(holder, dict) else None
                if isinstance(usage, dict):  # a later event's counts are totals, and may leave some out
                    self._usage |= {name: count for name, count in usage.items() if count}
        return events


def _limited(chunks: Iterable[bytes]) -> Iterator[bytes]:
    received = 0
    for chunk in chunks:
        if (received := received + len(chunk)) > MAX_ANSWER:
            raise Unanswered(f"the model's answer passed the limit of {MAX_ANSWER >> 20} MiB")
        yield chunk


def _server_sent(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each event. Some servers don't end their last one with a blank line."""
    headers, request = {"content-type": "text/event-stream"}, httpx2.Request("POST", "/")
    stream = httpx2.Response(200, headers=headers, content=chain(chunks, [b"\n\n"]), request=request)
    for event in httpx2.EventSource(stream, max_event_size=None):
        if event.data.strip() not in ("", "[DONE]"):
            yield event.data.encode()


def reported(usage: dict[str, Any]) -> Tokens:
    def total(*paths: str) -> int:
        counts = []
        for path in paths:
            value: Any = usage
            for name in path.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            counts.append(int(value) if isinstance(value, int | float) and 0 < value < 10**9 else 0)
        return sum(counts)

    # No two vendors use one name for two things, but for `input_tokens`, from which Anthropic leaves out its cache.
    written = total("cache_creation_input_tokens")
    sent = written + total("prompt_tokens", "input_tokens", "cache_read_input_tokens", "promptTokenCount")
    read = total("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens")
    read += total("cache_read_input_tokens", "cachedContentTokenCount")
    output = total("completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount")
    hour = min(written, total("cache_creation.ephemeral_1h_input_tokens"))
    # Some servers count reasoning in the total alone.
    return Tokens(sent, max(output, total("total_tokens") - sent), min(read, sent - written), written, hour)


def _generated(value: Any, key: str = "") -> int:
    if isinstance(value, dict):
        return sum(_generated(inner, name) for name, inner in value.items())
    if isinstance(value, list):
        return sum(_generated(inner, key) for inner in value)
    return len(value) if isinstance(value, str) and key in _GENERATED else 0
