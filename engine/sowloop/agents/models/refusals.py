"""Read a server's refusal: whether to try again, and when. This follows what the vendors' own clients do."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from sowloop.agents.models.model import Unanswered
from sowloop.core.records.evidence import Conduct
from sowloop.core.terms.config import seconds
from sowloop.core.text import visible

MAX_RETRY_WAIT = 60  # seconds. The scheduler does any longer wait, so that no workspace is held for it
MAX_WAIT = 32 * 86400  # no vendor's limit outlasts a month

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|prompt is too long|maximum context length|input token count"
)
# The codes for a key or an account that won't work again until its owner acts, whatever status they come with.
_ACCOUNT_CODES = re.compile(
    r"insufficient_quota|usage_limit_reached|usage_not_included|billing|spend_limit|api_key|authentication_error"
    r"|account_|organization_|access_terminated|unauthenticated|failed_precondition|consumer_suspended"
    r"|budget_exceeded|arrearage",
    re.IGNORECASE,
)
ACCOUNT_WORDS = re.compile(
    r"credits?\b|\bbalance|funds|billing|payment|quota|(usage|spend(ing)?) (limit|cap)|api.?key"
    r"|budget (has been |is )?exceeded|exceeded.?budget"
    r"|(account|organi[sz]ation|workspace|project)\b.{0,60}(disabled|deactivated|suspended|archived|hold|verified)"
    r"|(location|country|region)\b.{0,30}not supported|terms of service",
    re.IGNORECASE,
)
"""What a vendor says of the same, where it gives no code."""
_BAD_REQUEST = (400, 413, 415, 422)  # any other status is about the account or the service
_NO_MODEL = re.compile(r"(?i)model_(not_found|decommissioned)|not a valid model|invalid model")  # these come as a 400
_FAILED_STOPS = ("error", "network_error", "insufficient_system_resource")  # Chat's `finish_reason`, beyond OpenAI
_BAD_CONTENT = re.compile(r"invalid_(?!api)|image|policy|context_length|too_large")  # the codes for it, in mid-reply
_REMEDIES = {
    401: "check the key",
    402: "check the account's credit",
    403: "check the key",
    404: "check base_url and model",
}


def refusal(status: int, headers: Mapping[str, str], body: bytes) -> Unanswered:
    """Read an answer that is not a success."""
    error = _error(body)
    said = " ".join(str(error.get("message") or body[:2000].decode(errors="replace")).split())
    details = json.dumps(error.get("details", ""))
    codes = [error.get(name) for name in ("code", "type", "status")]
    kind = str(codes + re.findall(r'"(?:reason|error_code)": "(\w+)"', details))
    overflow = status == 413 or (status != 429 and bool(_OVERFLOW.search(f"{kind} {said}")))
    # A rate limit's message speaks of quotas and billing too, so only a 400 is judged by its words.
    worded = status in _BAD_REQUEST and not overflow and ACCOUNT_WORDS.search(said)
    daily = status == 429 and re.search(r'"quotaId": "[^"]*(PerDay|Daily)', details)
    fatal = bool(status in (401, 402) or _ACCOUNT_CODES.search(kind) or worded or daily)
    transient = (status in (408, 409, 429) or status >= 500) and not overflow
    waits = [_until_googles_midnight()] if daily else [wait for wait in _waits(status, headers, error) if wait >= 0]
    remedy = f"; {_REMEDIES[status]}" if status in _REMEDIES else ""
    return Unanswered(
        f"the model's server answered {status}{f' ({said})' if said else ''}{remedy}",
        transient={"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient) and not fatal,
        fatal=fatal,
        blameless=fatal or not (status in _BAD_REQUEST or overflow) or bool(_NO_MODEL.search(f"{kind} {said}")),
        wait=min(waits[0], MAX_WAIT) if waits else None,
        overflow=overflow,
    )


def failure_in(event: dict[str, Any]) -> Unanswered | None:
    """Return the failure that an event of a reply reports, if any. The status went out before it, and said 200."""
    match event:
        case {"choices": [{"finish_reason": stop} as choice, *_]} if stop in _FAILED_STOPS:
            event = {"error": event.get("error") or choice.get("error") or stop}
    response = event["response"] if isinstance(event.get("response"), dict) else event
    failed = event.get("type") in ("error", "response.failed") or response.get("status") in ("failed", "cancelled")
    if not (failed or event.get("error") or response.get("error")):
        return None
    body = json.dumps({"error": event.get("error") or response.get("error") or event}).encode()
    error = _error(body)
    kind = f"{error.get('code')} {error.get('type')}"
    status = error["code"] if error.get("code") in range(400, 600) else _status_of(kind)
    failure = refusal(status, {}, body)
    return replace(failure, message=failure.message.replace(f"answered {status}", "failed in mid-reply", 1))


def fault(failure: Unanswered) -> Conduct:
    """Return the conduct of a run that ends because its model doesn't answer."""
    resets = datetime.now(UTC) + timedelta(seconds=failure.wait) if failure.wait else None
    return Conduct(halt="agent_fault", message=visible(failure.message), retry_at=resets)


def _status_of(kind: str) -> int:
    if "rate_limit" in kind:
        return 429
    if "permission" in kind:
        return 403
    return 400 if _BAD_CONTENT.search(kind) else 500


def _error(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    value = value[0] if isinstance(value, list) and value else value  # Gemini wraps it in a list
    value = value.get("error", value) if isinstance(value, dict) else value
    return value if isinstance(value, dict) else {"message": value}


def _until_googles_midnight() -> float:
    """Return the seconds until 08:00 UTC. Gemini's daily quotas have reset by then, whatever `retryDelay` says."""
    return 86400 - (time.time() - 8 * 3600) % 86400


def _waits(status: int, headers: Mapping[str, str], error: dict[str, Any]) -> Iterator[float]:
    """Yield each readable statement of how long to wait, the most trusted first."""
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    if status == 429:  # these headers come with every answer, and mean a wait only here
        readings += [
            lambda: float(headers["anthropic-ratelimit-unified-reset"]) - time.time(),
            lambda: float(error["resets_at"]) - time.time(),
            lambda: max(seconds(detail["retryDelay"]) for detail in error["details"] if "retryDelay" in detail),
            lambda: max(
                seconds(headers[f"x-ratelimit-reset-{what}"])
                for what in ("requests", "tokens")
                if headers.get(f"x-ratelimit-remaining-{what}") == "0"
            ),
            lambda: seconds(re.findall(r"try again in ([\d.hms]+s)", error["message"])[0]),
        ]
    for reading in readings:
        with suppress(LookupError, ValueError, TypeError, OverflowError):
            yield reading()
