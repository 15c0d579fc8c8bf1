"""Ask a server what kind of forge it is. No token is sent."""

from contextlib import suppress

import httpx2

from sowloop.forge.http import LOOPBACK
from sowloop.settings import ForgeKind

_TIMEOUT = 5  # seconds
_SIGNS: dict[ForgeKind, str] = {"gitea": "/api/v1/version", "gitlab": "/api/v4/version", "github": "/api/v3/meta"}


def kind_at(home: str) -> ForgeKind | None:
    """Return the first kind whose API answers at this address, if only to ask for a login."""
    proxied = httpx2.URL(home).host not in LOOPBACK
    with suppress(httpx2.HTTPError), httpx2.Client(timeout=_TIMEOUT, trust_env=proxied, auth=httpx2.Auth()) as client:
        for kind, path in _SIGNS.items():
            reply = client.get(home + path)
            if reply.status_code in (200, 401, 403) and "json" in reply.headers.get("content-type", ""):
                return kind
    return None
