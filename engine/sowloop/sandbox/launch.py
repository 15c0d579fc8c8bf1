"""The interface of a sandbox: what it is asked to run, what comes back, and a command's first variables."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from sowloop.core.records.evidence import Cut, Hosts
from sowloop.settings import Limits

MAX_OUTPUT = 8 * 1024 * 1024
MAX_COMMAND = 128 * 1024 - 1  # what Linux takes in one argument
INSIDE = Path("/run/sowloop")  # where the engine's own folders appear
SERVERS = INSIDE / "services"  # a launch with servers mounts a folder here, which has a folder for the data of each
SERVER_FAILED = ".failed"  # appears in SERVERS when one doesn't start


@dataclass(frozen=True)
class Mount:
    """A host file or folder, seen at `target`.

    read     read-only
    write    writes reach the host
    discard  takes writes and throws them away where the machine has overlays; elsewhere read-only
    copy     takes writes and throws them away, on any machine
    """

    source: Path
    target: Path
    mode: Literal["read", "write", "discard", "copy"] = "read"
    secret: bool = False  # out of the reach of `$SOWLOOP_ISOLATE`


@dataclass(frozen=True)
class Server:
    """A program that is started before a command, on its loopback. It is ready once `port` and `ready` both say so."""

    name: str
    command: str  # for sh -c
    port: int | None
    ready: str | None
    timeout: float


@dataclass(frozen=True)
class Launch:
    """A command, with all that it may see, reach and use."""

    command: str  # for sh -c
    workspace: Path  # on the host
    root: Path  # where the workspace is seen, and the working directory: the repository's own path
    timeout: float
    limits: Limits = field(default_factory=Limits)
    mounts: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # beside PATH, HOME and the like, which the sandbox sets
    stdin: bytes = b""
    network: tuple[str, ...] = ()  # hosts that it may reach, through the proxy
    forwarded_ports: Mapping[int, Path] = field(default_factory=dict)  # loopback port inside: unix socket on the host
    servers: tuple[Server, ...] = ()
    needs_servers: bool = True  # otherwise the command runs even if one doesn't start, as it may be there to mend it
    isolate: bool = False  # offer `$SOWLOOP_ISOLATE`
    watch: Callable[[bytes], None] | None = None  # sees all the output as it comes, even past MAX_OUTPUT
    since_ns: int = field(default_factory=time.time_ns)  # the workspace's newer files count against `limits.disk`
    cancel: Event = field(default_factory=Event)


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it printed."""

    exit: int  # 128 + N for signal N
    output: bytes  # both streams as they came; past MAX_OUTPUT, its start and its end
    ms: int
    cut: Cut | None = None
    hosts: Hosts = field(default_factory=Hosts)


class Sandbox(Protocol):
    """Runs commands in containment. Threads may share one."""

    @property
    def name(self) -> str:
        """What the witness records: such as "bubblewrap 0.11.0", or "none"."""

    def seen(self, mount: Mount) -> Path:
        """Return the path at which a command finds a mount that lies under INSIDE."""

    def run(self, launch: Launch) -> Outcome:
        """Run to the end. No process outlives the call, or the engine. Raises MachineFault if it can't start."""


def unrunnable(launch: Launch) -> Outcome | None:
    """Return the outcome of a command that must not be started, or None if it may be."""
    if launch.cancel.is_set():
        return Outcome(exit=137, output=b"", ms=0, cut="cancelled")
    # No kernel would take these. The command is at fault and the machine isn't, so it gets a shell's answer.
    words = [launch.command, *(f"{name}={value}" for name, value in launch.env.items())]
    if any("\0" in word or len(word.encode(errors="replace")) > MAX_COMMAND for word in words):
        message = f"sowloop: a command or a variable holds a NUL byte, or more than {MAX_COMMAND:,} bytes\n"
        return Outcome(exit=126, output=message.encode(), ms=0)
    return None


SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")

_ALWAYS = {
    "LANG": "C.UTF-8",
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",  # where __pycache__ isn't ignored, it would be part of the deliverable
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_LINK_MODE": "copy",  # its cache and the workspace are different mounts
    "npm_config_update_notifier": "false",
}

# Without these a tool tries to bring itself up to date, and fails or retries for minutes.
_OFFLINE = {
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "npm_config_offline": "true",
    "npm_config_manage_package_manager_versions": "false",  # pnpm would fetch the version that package.json names
    "COREPACK_ENABLE_NETWORK": "0",
    "CARGO_NET_OFFLINE": "true",
    "RUSTUP_AUTO_INSTALL": "0",
    "GOPROXY": "off",
}


def environment(path: Iterable[str], home: Path, tmp: Path, *, online: bool) -> dict[str, str]:
    """Return a command's starting variables. None of the engine's own is among them.

    `path` comes first on PATH. A relative entry is dropped, since it would find whatever the deliverable put there.
    """
    folders = dict.fromkeys(folder for folder in (*path, *SYSTEM_PATH) if folder.startswith("/"))
    places = {"PATH": ":".join(folders), "HOME": str(home), "TMPDIR": str(tmp)}
    return _ALWAYS | ({} if online else _OFFLINE) | places
