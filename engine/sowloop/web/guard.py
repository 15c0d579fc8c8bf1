"""Who may ask for a page, and what a page may do.

The printed link holds a token that works once: it is exchanged for a session cookie, and no later address holds a
secret. A browser sends a cookie to every port of a host, so the pages lie under a random path and the cookie is limited
to that. Another server on this machine, such as the one in a proposal that is being tried, is not handed it.
"""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"
COOKIE = "sowloop"
MAX_BODY = 1024 * 1024

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a form is sent with no Origin
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_CACHED = {"Cache-Control": "private, max-age=86400"}  # for styles and scripts, whose path is new for each server


@dataclass
class WebAccess:
    """The secrets of one server, and the checks that each request must pass."""

    port: int
    root: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}")  # the path that every page lies under
    session: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    opened: bool = False  # the token has been used
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    csrf: str = field(default_factory=lambda: secrets.token_urlsafe(24))  # in forms only, so in no browser's history

    @property
    def link(self) -> str:
        """The address to open, with the token that works once."""
        return f"http://{ADDRESS}:{self.port}{self.root}/?token={self.token}"

    def intercept(self, request: Request) -> Response | None:
        """Return a refusal, or the redirect that takes the token out of the address. None lets the request pass."""
        objection = self._objection(request)
        if objection:
            return PlainTextResponse(f"{objection}\n", 403)
        if request.method != "GET" or "token" not in request.query_params:
            return None
        self.opened = True
        response = RedirectResponse(request.url.path, 303)
        response.set_cookie(COOKIE, self.session, path=f"{self.root}/", httponly=True, samesite="lax")
        return response

    def _objection(self, request: Request) -> str | None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        reads = request.method in ("GET", "HEAD")
        if host not in (f"{ADDRESS}:{self.port}", f"localhost:{self.port}"):
            return "This server answers only to its own address."  # a name that was pointed here: DNS rebinding
        if origin != f"http://{host}" and not (reads and origin is None):
            return "This request did not come from one of this server's pages."
        opens = request.method == "GET" and not self.opened and same(request.query_params.get("token", ""), self.token)
        known = opens or same(request.cookies.get(COOKIE, ""), self.session)
        if not (known and request.url.path.startswith(f"{self.root}/")):
            return (
                "The link that `sowloop review --web` prints works once, in one browser. Run it again for a new link."
            )
        length = request.headers.get("content-length", "")
        if not reads and not (length.isdecimal() and int(length) <= MAX_BODY):
            return f"A form must state its length, and have at most {MAX_BODY >> 10} KiB."
        return None


def same(given: str, secret: str) -> bool:
    """Compare a secret in constant time."""
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


@dataclass(frozen=True)
class AccessGuard:
    """ASGI middleware that checks each request, and adds the security headers to each response."""

    app: ASGIApp
    access: WebAccess

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, with a refusal or with the application's response."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                lasts = message["status"] == 200 and scope["path"].startswith(f"{self.access.root}/static/")
                MutableHeaders(scope=message).update(HEADERS | _CACHED if lasts else HEADERS)
            await send(message)

        await (self.access.intercept(Request(scope)) or self.app)(scope, receive, send_with_headers)
