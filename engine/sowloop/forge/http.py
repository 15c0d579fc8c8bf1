"""Requests to a forge's API: paging, ETags, rate limits, and faults that name their remedy.

The token goes to the configured origin and nowhere else, whatever a redirect or a `Link` header says.
"""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from threading import Event
from typing import Any, NamedTuple, TypeVar

import httpx2
import msgspec

from sowloop.core.errors import MachineFault
from sowloop.core.text import one_line
from sowloop.settings import ForgeSettings

T = TypeVar("T")

TIMEOUT = 15  # seconds of silence. A whole reply may take four times as long
MAX_REPLY = 32 * 1024 * 1024
MAX_PAGES = 500
MAX_LOG = 100_000  # bytes of the end of a job's log
_MAX_REDIRECTS = 3
_LONGEST_LIMIT = 2 * 3600
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ForgeFault(MachineFault):
    """The forge refused a request, and will again until a person mends something. `status` is HTTP's, if it has one."""

    def __init__(self, message: str, status: int = 0, said: str = "") -> None:
        super().__init__(message)
        self.status, self.said = status, said


class Unavailable(ForgeFault):
    """The forge is down, slow or limiting requests. `until` is when it asked to be left alone to, in epoch seconds."""

    def __init__(self, message: str, until: float = 0) -> None:
        super().__init__(message)
        self.until = until


class Page(msgspec.Struct):
    """The first page of a list, kept so that it can be asked for again by its ETag."""

    url: str
    etag: str
    rows: str  # as JSON, with only the fields that are read
    next: str


class _Reply(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    next: str = ""  # the query of the next page


class Session:
    """One connection to an API, on which requests are made one at a time. A path is relative to `api`, or a URL."""

    def __init__(
        self,
        settings: ForgeSettings,
        api: str,
        token: str,
        rights: str,
        pages: dict[str, Page] | None = None,
        cancel: Event | None = None,
    ) -> None:
        self.settings, self.api = settings, api
        self.headers = {"Accept": "application/json"}
        self.between_writes = 0.0  # seconds
        self.began: datetime | None = None  # by the server's clock, when it first answered
        self._token, self._rights = token, rights
        self._pages = {} if pages is None else pages
        self._cancel = cancel or Event()
        self._wrote = -1e9
        self._origin = httpx2.URL(api)
        self._client = httpx2.Client(
            trust_env=self._origin.host not in LOOPBACK,  # a proxy's loopback isn't ours
            timeout=TIMEOUT,
            auth=httpx2.Auth(),  # or ~/.netrc would replace the token
            headers={"User-Agent": "sowloop"},
        )

    def get(self, kind: type[T], path: str, **query: str | int) -> T:
        """Read one resource."""
        return self._decode(kind, path, self._request("GET", self._url(path, query)).body)

    def find(self, kind: type[T], path: str, **query: str | int) -> T | None:
        """Read one resource, or return None if there is none such."""
        try:
            return self.get(kind, path, **query)
        except ForgeFault as fault:
            if fault.status not in (404, 410):
                raise
            return None

    def rows(self, kind: type[T], path: str, *, polled: bool = False, **query: str | int) -> list[T]:
        """Read every page of a list. One that is `polled` is asked for by its ETag, which GitHub doesn't count."""
        url = self._url(path, query)
        known = self._pages.get(path)
        known = known if known and known.url == str(url) else None
        reply = self._request("GET", url, headers={"If-None-Match": known.etag} if known else {})
        if known and reply.status == 304:
            reply = reply._replace(body=known.rows.encode(), next=known.next)
        rows = self._list(kind, path, reply.body)
        if polled and reply.status != 304 and "etag" in reply.headers:
            self._pages[path] = Page(str(url), reply.headers["etag"], msgspec.json.encode(rows).decode(), reply.next)
        for _ in range(MAX_PAGES):
            if not reply.next:
                return rows
            reply = self._request("GET", url.copy_with(query=reply.next.encode()))
            rows += self._list(kind, path, reply.body)
        raise ForgeFault(f"{self._origin.host} lists more than {MAX_PAGES} pages of {path}")

    def post(self, kind: type[T], path: str, body: Mapping[str, Any]) -> T:
        """Make a POST that changes nothing, such as a query in GraphQL."""
        return self._decode(kind, path, self._request("POST", self._url(path, {}), body).body)

    def write(self, kind: type[T], method: str, path: str, /, **body: Any) -> T:
        """Change something. It is never sent again here, since the forge may have acted though no answer came."""
        self.pause(self._wrote + self.between_writes - time.monotonic())
        try:
            return self._decode(kind, path, self._request(method, self._url(path, {}), body).body)
        finally:
            self._wrote = time.monotonic()

    def log(self, path: str) -> str:
        """Return the end of a job's log, or nothing if it has expired or can't be had. Another host may serve it."""
        try:
            return self._request("GET", self._url(path, {}), log=True).body[-MAX_LOG:].decode(errors="replace")
        except ForgeFault as fault:
            if isinstance(fault, Unavailable) and (fault.until or self._cancel.is_set()):
                raise
            return ""

    def pause(self, seconds: float) -> None:
        """Wait, unless the session is cancelled."""
        self._cancel.wait(max(seconds, 0))

    def redacted(self, text: str) -> str:
        """Return the text without the token."""
        return text.replace(self._token, f"${self.settings.token_env}") if self._token else text

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def _url(self, path: str, query: Mapping[str, str | int]) -> httpx2.URL:
        return httpx2.URL(self.api + path if path.startswith("/") else path, params=query or None)

    def _request(
        self,
        method: str,
        url: httpx2.URL,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        log: bool = False,
    ) -> _Reply:
        for _ in range(_MAX_REDIRECTS + 1):
            own = self.headers | ({"Authorization": f"Bearer {self._token}"} if self._token else {})
            own = own if self._is_ours(url) else {}
            reply = self._exchange(method, url, body, {**own, **(headers or {})}, log=log)
            if reply.status < 300 or reply.status == 304:
                return reply
            if reply.status >= 400 or "location" not in reply.headers:
                raise self._fault(f"{method} {url.path}", reply)
            url = url.join(reply.headers["location"])  # a repository that was renamed, or a log's store
            if not (log or self._is_ours(url)):
                break
        where = f"{url.scheme}://{url.netloc.decode()}"
        raise ForgeFault(f"{self.settings.home} redirects to {where}; put its present address in `forge.url`")

    def _is_ours(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.netloc) == (self._origin.scheme, self._origin.netloc)

    def _exchange(
        self, method: str, url: httpx2.URL, body: Mapping[str, Any] | None, headers: Mapping[str, str], *, log: bool
    ) -> _Reply:
        if self._cancel.is_set():
            raise Unavailable("the loop is stopping")
        deadline, data = time.monotonic() + 4 * TIMEOUT, bytearray()
        try:
            with self._client.stream(method, url, json=body, headers=headers) as answer:
                for chunk in answer.iter_bytes():
                    data += chunk
                    if log:
                        del data[:-MAX_LOG]
                    if len(data) > MAX_REPLY:
                        raise ForgeFault(f"{url.host} answers {url.path} with more than {MAX_REPLY:,} bytes")
                    if time.monotonic() > deadline or self._cancel.is_set():
                        raise httpx2.ReadTimeout("")
        except httpx2.TimeoutException:
            raise Unavailable(f"{url.host} is too slow to answer") from None
        except httpx2.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = "name the file of its certificate authority in $SSL_CERT_FILE"
                raise ForgeFault(f"the certificate of {url.host} is not trusted; {remedy}") from None
            raise Unavailable(f"{url.host} can't be reached ({self.redacted(str(error))})") from None
        self.began = self.began or _server_time(answer.headers)
        # Only the link's query is taken. Behind a proxy, a server may name itself by another address.
        link = answer.links.get("next", {}).get("url", "")
        return _Reply(answer.status_code, answer.headers, bytes(data), link.partition("?")[2])

    def _fault(self, request: str, reply: _Reply) -> ForgeFault:
        host, token, status = self._origin.host, f"the token in ${self.settings.token_env}", reply.status
        said = one_line(self.redacted(_message(reply.body))[:300])
        spent = reply.headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or (status == 403 and (spent or "retry-after" in reply.headers or "rate limit" in said)):
            return self.limited(reply.headers)
        if status >= 500 or status == 408:
            return Unavailable(f"{host} answers {status} to {request}")
        if status == 401:
            message = f"{host} refuses {token} ({said}); make a new one, with {self._rights}"
        elif status == 403:
            message = f"{host} doesn't let {token} {request} ({said}); it needs {self._rights}"
        elif status == 404:
            remedy = f"check `forge.url` and `forge.repository`, and that {token} may see {self.settings.repository}"
            message = f"{host} has nothing at {request}; {remedy}"
        else:
            message = f"{host} answers {status} to {request}: {said}"
        return ForgeFault(message, status, said)

    def limited(self, headers: Mapping[str, str]) -> Unavailable:
        """Return the fault for a rate limit, with the wait that these headers ask for, or else a minute."""
        reset = headers.get("x-ratelimit-reset") if headers.get("x-ratelimit-remaining") == "0" else None
        reset, after = reset or headers.get("ratelimit-reset", ""), headers.get("retry-after", "")
        wait = 60.0
        if after.isdecimal():
            wait = int(after)
        elif reset.isdecimal():
            wait = int(reset) - _server_time(headers).timestamp()
        wait = min(max(wait, 1), _LONGEST_LIMIT)
        return Unavailable(f"{self._origin.host} is limiting requests for {wait:.0f} s", time.time() + wait)

    def _list(self, kind: type[T], path: str, body: bytes) -> list[T]:
        shape: Any = list[kind] | None  # type: ignore[valid-type]  # Gitea's empty list may be null
        return self._decode(shape, path, body) or []

    def _decode(self, kind: type[T], path: str, body: bytes) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            cause = f"{self._origin.host} doesn't answer {path} as {self.settings.kind} does ({error})"
            raise ForgeFault(f"{cause}; check `forge.kind` and `forge.url`") from None


def _message(body: bytes) -> str:
    with suppress(ValueError, AttributeError):
        error = json.loads(body)
        parts = (error.get(key) for key in ("message", "error", "error_description", "errors"))
        return " ".join(map(str, filter(None, parts)))
    return "no reason given"


def _server_time(headers: Mapping[str, str]) -> datetime:
    try:
        return parsedate_to_datetime(headers.get("date", "")).replace(tzinfo=UTC)
    except ValueError:
        return datetime.now(UTC)
