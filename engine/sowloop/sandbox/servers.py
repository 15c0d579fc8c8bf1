"""Start servers beside a command: on its loopback, but each in a sandbox within the command's own.

A server may be the code under test, and a database runs whatever program its client asks for. So a server is held as
`$SOWLOOP_ISOLATE` holds code: it sees no secret mount, and can write nothing that the command would run. It lives in
the command's PID namespace, so it counts against the same limits and ends when the command does.
"""

import os
import shlex
from pathlib import Path

from sowloop.sandbox.launch import INSIDE, SERVER_FAILED, SERVERS, Launch, Server
from sowloop.sandbox.layout import Layer, options, shown_again, with_parents

START = INSIDE / "start-services"
MAX_SHOWN = 16 * 1024  # bytes of the output of a server that failed

# Runs within the server's sandbox, and writes one line to descriptor 3. A server that exits with 0 may have detached.
_SUPERVISOR = """
/bin/sh -c {command} 3>&- & server=$!
until ({ready}) > "$SOWLOOP_DATA/.ready" 2>&1 3>&-; do
  if [[ $server ]] && ! kill -0 "$server" 2> /dev/null; then
    wait "$server" || {{ echo "it exited $?" >&3; exit; }}
    server=
  fi
  sleep 0.0$((SECONDS < 2 ? 1 : 9))
done
echo ready >&3
exec sleep 2147483647 3>&-
"""

_START = """
read -r -t {timeout:f} state < <(exec {sandbox} 3>&1 > {log} 2>&1 < /dev/null) ||
  {{ (($? > 128)) && state='it was not ready within {timeout:g} s' || state='its sandbox ended'; }}
if [[ $state != ready ]]; then
  echo "sowloop: the service {name} did not start: $state"
  tail -c {most} {log}
  [[ -f {data}/.ready && ! -L {data}/.ready ]] && tail -n 5 {data}/.ready
  : > {failed}
  exit 1
fi
"""


def scripts(bwrap: str, launch: Launch, layers: list[Layer]) -> dict[Path, bytes]:
    """Return START, which starts a launch's servers in order and fails if one won't, and the files that it runs."""
    files = {}
    start = "#!/usr/bin/env bash\n"
    for server in launch.servers:
        supervisor, data = INSIDE / f"service-{server.name}", SERVERS / server.name
        files[supervisor] = _SUPERVISOR.format(command=shlex.quote(server.command), ready=_ready(server))
        start += _START.format(
            name=server.name,
            timeout=server.timeout,
            sandbox=shlex.join([bwrap, *_confinement(launch, layers, data), "bash", str(supervisor)]),
            log=SERVERS / f"{server.name}.log",
            data=data,
            failed=SERVERS / SERVER_FAILED,
            most=MAX_SHOWN,
        )
    return {path: os.fsencode(text) for path, text in (files | {START: start}).items()}


def _ready(server: Server) -> str:
    hosts = ("127.0.0.1", "::1")
    opened = " || ".join(f": 2> /dev/null < /dev/tcp/{host}/{server.port}" for host in hosts) if server.port else ":"
    return f"{{ {opened}; }} && /bin/sh -c {shlex.quote(server.ready or ':')}"


def _confinement(launch: Launch, layers: list[Layer], data: Path) -> list[str]:
    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--new-session", "--cap-drop", "ALL"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev"]
    # Under root the kernel refuses another /proc. The outer one opens no process of another user namespace.
    words += ["--proc", "/proc"] if os.getuid() else []
    # It gets a /dev, a /tmp and a home of its own, in which it must find again what was mounted in the command's.
    for layer, under in with_parents(layers):
        if layer.kind == "empty":
            words += options(layer)
        elif under.kind == "empty" if under else layer.target.is_relative_to("/dev"):
            words += shown_again(layer)
    for mount in sorted((mount for mount in launch.mounts if mount.secret), key=lambda m: m.target, reverse=True):
        words += options(Layer("masked", mount.target, mount.source))
    words += ["--bind", str(data), str(data), "--setenv", "SOWLOOP_DATA", str(data), "--chdir", str(launch.root)]
    for name in ("SOWLOOP_HIDDEN", "SOWLOOP_REPORT", "SOWLOOP_FAILED"):
        words += ["--unsetenv", name]
    return words
