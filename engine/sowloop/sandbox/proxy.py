"""The only way out of a sandbox: an HTTP proxy (RFC 9112, 3.2.2 and 3.2.3) that reaches granted hosts alone.

A grant is `HOST`, `HOST:PORT` or `*.DOMAIN`. The proxy resolves a name itself and connects to the address that it
judged, so a name can't be pointed at the machine's own network unless that address is granted too.
Only a request's head is parsed. All that follows it is carried unread, to the one host that it names.
"""

import re
import socket
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from threading import Lock
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from sowloop.core.records.evidence import Hosts
from sowloop.sandbox.relay import connect

MAX_HEAD = 64 * 1024

MAX_HOSTS = 100  # recorded, of each kind
OTHERS = "(others)"
_TIMEOUT = 30.0  # seconds
_LINE = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")
_FIELD = re.compile(r"[\w-]+:[^\r\n]*")
_HOP_BY_HOP = ("connection:", "proxy-", "keep-alive:", "host:")


class ProxyRefusal(Exception):
    """The proxy's own answer to a request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        body = f"sowloop: {reason}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}"
        self.answer = f"{head}\r\nConnection: close\r\n\r\n".encode() + body


@dataclass(frozen=True)
class ProxyRequest:
    """The head of a request, without the fields that were meant for the proxy."""

    method: str
    host: str
    port: int
    path: str
    version: str
    fields: tuple[str, ...]
    body: bytes  # what came with the head

    @property
    def tunnel(self) -> bool:
        """Whether the client asks for a raw connection, as it does for TLS."""
        return self.method == "CONNECT"

    @property
    def authority(self) -> str:
        """The host and port, as a URL has them."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def onward(self) -> bytes:
        """The bytes to send to the host first."""
        if self.tunnel:
            return self.body
        lines = [f"{self.method} {self.path} {self.version}", f"Host: {self.authority.removesuffix(':80')}"]
        # One request a connection: a second might be meant for another host.
        return "\r\n".join([*lines, "Connection: close", *self.fields, "", ""]).encode("latin-1") + self.body


def read_request(client: socket.socket) -> ProxyRequest:
    """Read and parse a request's head. Raises ProxyRefusal if it is malformed."""
    malformed = ProxyRefusal(HTTPStatus.BAD_REQUEST, "expected CONNECT HOST:PORT, or a request for an http:// URL")
    data = b""
    while b"\r\n\r\n" not in data:
        chunk = client.recv(1 << 14) if len(data) <= MAX_HEAD else b""
        if not chunk:
            raise malformed
        data += chunk
    head, _, body = data.partition(b"\r\n\r\n")
    first, *fields = head.decode("latin-1").split("\r\n")
    line = _LINE.fullmatch(first)
    if not line or not all(map(_FIELD.fullmatch, fields)):
        raise malformed
    method, target, version = line.groups()
    try:
        url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
        host, port = (url.hostname or "").rstrip("."), url.port or 80
    except ValueError as error:
        raise malformed from error
    if url.scheme != "http" or not _HOST.fullmatch(host):
        raise malformed
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    kept = tuple(field for field in fields if not field.lower().startswith(_HOP_BY_HOP))
    return ProxyRequest(method, host, port, path, version, kept, body)


# Not `is_global`, which also refuses the ranges for documentation and benchmarks: VPNs and transparent proxies answer
# public names with those.
_PRIVATE = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3", "::/96", "64:ff9b:1::/48", "fc00::/6"),
    )
]


class Proxy:
    """The proxy of one command. It connects to granted hosts, and records each host that is asked for."""

    def __init__(self, grants: Iterable[str], forwarded_ports: Mapping[int, Path]) -> None:
        self._grants = [_split(grant) for grant in grants]
        self._forwarded_ports = forwarded_ports
        self._reached: set[str] = set()
        self._refused: set[str] = set()
        self._lock = Lock()

    @property
    def hosts(self) -> Hosts:
        """The hosts that were reached and refused so far."""
        with self._lock:
            return Hosts(reached=tuple(sorted(self._reached)), refused=tuple(sorted(self._refused)))

    def env(self, port: int, own_ports: Iterable[int] = ()) -> dict[str, str]:
        """Return the variables that name the proxy. If the host's loopback is granted, only `own_ports` bypass it."""
        direct = "localhost,127.0.0.1,::1"
        if any(_is_loopback(host) for host, _ in self._grants):
            direct = ",".join(f"{host}:{own}" for own in own_ports for host in ("localhost", "127.0.0.1"))
        url = f"http://127.0.0.1:{port}"
        names = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        return names | {name.upper(): value for name, value in names.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def dial(self, client: socket.socket) -> socket.socket | None:
        """Read a client's request, and return a connection to its host. Return None after answering with a refusal."""
        try:
            client.settimeout(_TIMEOUT)
            request = read_request(client)
            client.settimeout(None)
            far = self._connect(request)
        except ProxyRefusal as refusal:
            client.sendall(refusal.answer)
            return None
        try:
            far.sendall(request.onward)
            if request.tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        except OSError:
            far.close()
            raise
        return far

    def _connect(self, request: ProxyRequest) -> socket.socket:
        host, port = request.host, request.port
        if _is_loopback(host) and port in self._forwarded_ports:
            return connect(self._forwarded_ports[port])
        if not self._granted(host, port):
            self._note(self._refused, request.authority)
            raise ProxyRefusal(HTTPStatus.FORBIDDEN, f"the SOW grants no network access to {request.authority}")
        try:
            parent = _parent(request)
            far = _through(parent, request) if parent else _first_to_answer(self._addresses(request), port)
        except (OSError, ValueError, HTTPException) as error:
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"can't connect to {request.authority}: {error}") from error
        far.settimeout(None)
        self._note(self._reached, request.authority)
        return far

    def _addresses(self, request: ProxyRequest) -> list[str]:
        found = list(dict.fromkeys(str(info[4][0]) for info in socket.getaddrinfo(request.host, request.port)))
        local = request.host == "localhost"
        allowed = [
            address
            for address in found
            if _is_public(address) or self._granted(address, request.port) or (local and _is_loopback(address))
        ]
        if not allowed:
            self._note(self._refused, request.authority)
            reason = f"{request.host} is at the private address {found[0]}; grant that too"
            raise ProxyRefusal(HTTPStatus.FORBIDDEN, reason)
        return allowed

    def _granted(self, host: str, port: int) -> bool:
        return any(
            only in (None, port) and (host == name or (name.startswith("*.") and host.endswith(name[1:])))
            for name, only in self._grants
        )

    def _note(self, names: set[str], name: str) -> None:
        with self._lock:
            names.add(name if len(names) < MAX_HOSTS or name in names else OTHERS)


def _parent(request: ProxyRequest) -> SplitResult | None:
    """Return the proxy that the engine itself must use for this host."""
    url = getproxies_environment().get("https" if request.tunnel else "http")
    if not url or _is_loopback(request.host) or proxy_bypass(request.authority):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _through(parent: SplitResult, request: ProxyRequest) -> socket.socket:
    """Tunnel through the parent. On any other connection it would obey a second request, for whatever host."""
    login = b64encode(unquote(f"{parent.username}:{parent.password or ''}").encode()).decode()
    connection = HTTPConnection(parent.hostname or "", parent.port, timeout=_TIMEOUT)
    headers = {"Proxy-Authorization": f"Basic {login}"} if parent.username else {}
    connection.set_tunnel(request.host, request.port, headers)
    connection.connect()
    tunnel: socket.socket = connection.sock
    return tunnel


def _first_to_answer(addresses: list[str], port: int) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), _TIMEOUT)
    return socket.create_connection((addresses[-1], port), _TIMEOUT)


def _split(grant: str) -> tuple[str, int | None]:
    host, _, port = grant.partition(":")
    return host, int(port) if port else None


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _is_public(host: str) -> bool:
    address = _address(host)
    return address is not None and not any(address in network for network in _PRIVATE)
