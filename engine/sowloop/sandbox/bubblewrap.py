"""The sandbox: bubblewrap, with every namespace of its own and no capability.

Process 1 inside is a shell that greets the engine and waits for its answer before it starts the command. By then
`--die-with-parent` is armed, so no command can outlive the engine. An engine that dies earlier leaves bubblewrap half
started, and a guard process, which waits for the engine's end of a pipe to close, kills that.
"""

import errno
import json
import os
import shlex
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from sowloop.core.errors import MachineFault
from sowloop.core.records.evidence import Hosts
from sowloop.sandbox import servers
from sowloop.sandbox.launch import INSIDE, Launch, Mount, Outcome, environment, unrunnable
from sowloop.sandbox.layout import (
    Layer,
    arrange,
    in_place,
    lay_out,
    options,
    realise,
    shown_again,
    system_files,
    system_paths,
    with_parents,
)
from sowloop.sandbox.limits import DiskUse
from sowloop.sandbox.program import START_WITHIN, confinement, find
from sowloop.sandbox.relay import Dial, service, serving
from sowloop.sandbox.scratch import nameless_file
from sowloop.sandbox.supervise import Namespace, supervise
from sowloop.sandbox.toolchain import LOCATORS, Toolchain

SCRIPT = INSIDE / "isolate"
SHARED = INSIDE / "shared"  # the one folder in which the check sees what isolated code wrote
_PRIVATE = "/var/tmp"


# For the seccomp filter: by audit architecture, the number of add_key. request_key and keyctl follow it.
_ADD_KEY = {
    0xC000003E: 248,  # x86-64 and x32
    0x40000003: 286,  # i386
    0xC00000B7: 217,  # aarch64
    0x40000028: 309,  # arm
    0xC00000F3: 217,  # riscv64
    0xC0000015: 269,  # ppc64le
    0x80000016: 278,  # s390x
}
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x35, 0x06
_NUMBER, _ARCHITECTURE = 0, 4  # offsets in struct seccomp_data
_X32 = 0x40000000
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000 | errno.ENOSYS


_PROXY_PORT = 43128
_STDIN = INSIDE / "stdin"

# Ports are opened inside and handed out, so the engine serves them itself and nothing has to stay behind to forward.
_LISTEN = """
import _socket as s, sys
control = s.socket(fileno=0)
for port in sys.argv[1:]:
    listener = s.socket()
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(1024)
    control.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
"""

# The score makes the kernel choose these processes first, should the whole machine run out of memory.
_FIRST = """
echo 1000 2>/dev/null >/proc/self/oom_score_adj; ulimit -c 0
echo >&0 && read -r _ || exit
exec <{stdin}
{start}
/bin/sh -c "$1"
exit
"""


class Bubblewrap:
    """The `Sandbox` that runs each command under bubblewrap, with the tools on `path` shown read-only."""

    def __init__(self, path: tuple[str, ...], home: Path) -> None:
        self._path = path
        self._home = Path("/tmp") if home == Path("/") else home  # a container's user may have no home
        self._bwrap = find(path)
        self.name = self._bwrap.version
        self._python = os.path.realpath(sys.executable)
        tools = Toolchain(path, self._home)
        for program in (self._bwrap.path, self._python):
            tools.add_program(Path(program))
        self._env = tools.env
        masks = [Layer("masked", file, file) for file in tools.withheld]
        self._tools = [*arrange(in_place([*system_paths(), *tools.paths])), *masks]

    def seen(self, mount: Mount) -> Path:
        """Return the mount's target, which is where a command finds it."""
        return mount.target

    def run(self, launch: Launch) -> Outcome:
        """Run a command to its end, in a fresh sandbox. Raises MachineFault if the sandbox can't start."""
        refused = unrunnable(launch)
        if refused:
            return refused
        started = time.monotonic()
        dials = {port: service(path) for port, path in launch.forwarded_ports.items()}
        env = environment(self._path, self._home, Path("/tmp"), online=bool(launch.network)) | self._env
        proxy = None
        if launch.network:
            from sowloop.sandbox.proxy import Proxy  # it imports an HTTP client, which most runs can do without

            proxy = Proxy(launch.network, launch.forwarded_ports)
            own = [server.port for server in launch.servers if server.port]
            port = next(port for port in count(_PROXY_PORT) if port not in (*dials, *own))
            dials[port] = proxy.dial
            env |= proxy.env(port, own)
        with ExitStack() as cleanup:
            try:
                process, processes, disk = self._start(launch, env, dials, cleanup)
            except OSError as error:
                raise MachineFault(f"the sandbox could not start: {error}") from error
            code, output, cut = supervise(process, processes, launch, disk)
        return Outcome(code, output, round((time.monotonic() - started) * 1000), cut, proxy.hosts if proxy else Hosts())

    def _start(
        self, launch: Launch, env: dict[str, str], dials: dict[int, Dial], cleanup: ExitStack
    ) -> tuple[subprocess.Popen[bytes], Namespace, DiskUse]:
        located = (Path(launch.env.get(name, "")) for name in LOCATORS)
        tools = in_place(path for path in located if path.is_absolute() and os.path.exists(path))
        layers = lay_out(launch, [*tools, *self._tools], self._home)
        files = {**system_files(self._home), _STDIN: launch.stdin}
        if launch.isolate:
            layers.append(Layer("empty", SHARED))
            files[SCRIPT] = _isolate_script(self._bwrap.path, launch.mounts, layers)
            env |= {"SOWLOOP_ISOLATE": str(SCRIPT), "SOWLOOP_SHARED": str(SHARED)}
        # Not in /tmp: a build cache may not fit there, and nothing would sweep it up after a crash.
        layers = realise(layers, cleanup, launch.workspace.parent, overlays=self._bwrap.overlays)
        if launch.servers:
            files |= servers.scripts(self._bwrap.path, launch, layers)
        disk = DiskUse(launch, [layer.source for layer in layers if layer.kind == "write"])

        # Options go by descriptor: on a command line, any user could read the granted variables.
        words = [*confinement(), "--as-pid-1", "--die-with-parent", "--new-session", "--hostname", "sowloop"]
        rules = nameless_file(_seccomp_filter(), cleanup)
        words += ["--seccomp", str(rules)]
        contents = {path: nameless_file(content, cleanup) for path, content in files.items()}
        for path, descriptor in contents.items():
            words += ["--perms", "0555", "--file", str(descriptor), str(path)]
        words += [word for layer in layers for word in options(layer)]
        words += ["--remount-ro", "/", "--chdir", str(launch.root)]
        words += [word for pair in (env | dict(launch.env)).items() for word in ("--setenv", *pair)]
        arguments = nameless_file(b"".join(os.fsencode(word) + b"\0" for word in words), cleanup)
        info = nameless_file(b"", cleanup)

        listen = shlex.join([self._python, "-I", "-S", "-c", _LISTEN, *map(str, dials)]) + " || exit" if dials else ""
        command = [self._bwrap.path, "--args", str(arguments), "--info-fd", str(info)]
        start = f"{servers.START}{' || exit' if launch.needs_servers else ''}" if launch.servers else ""
        command += ["/bin/sh", "-c", listen + _FIRST.format(stdin=_STDIN, start=start), "sowloop", launch.command]
        control, inside = map(cleanup.enter_context, socket.socketpair())
        process = cleanup.enter_context(_guarded(command, inside, [arguments, info, rules, *contents.values()]))
        inside.close()

        control.settimeout(START_WITHIN)
        greetings = [socket.recv_fds(control, 1, 1) for _ in range(len(dials) + 1)]
        if not greetings[-1][0]:
            raise OSError(process.communicate()[0].decode(errors="replace").strip())
        listeners = [socket.socket(fileno=descriptors[0]) for _, descriptors, _, _ in greetings[:-1]]
        cleanup.enter_context(serving(dict(zip(listeners, dials.values(), strict=True))))
        first = json.loads(os.pread(info, 4096, 0))["child-pid"]
        processes = cleanup.enter_context(closing(Namespace(first, _in_memory(layers))))
        cleanup.callback(lambda: processes.kill() if process.poll() is None else None)
        control.sendall(b"\n")
        return process, processes, disk


def _in_memory(layers: list[Layer]) -> list[Path]:
    """Return a folder of each file system that keeps its files in memory. All overlays write to the same one."""
    empty = [layer for layer in layers if layer.kind == "empty" or (layer.kind == "masked" and layer.source.is_dir())]
    overlay = [layer for layer in layers if layer.kind == "discard"][:1]
    return [Path("/dev"), *(layer.target for layer in (*empty, *overlay))]


@contextmanager
def _guarded(command: list[str], stdin: socket.socket, descriptors: list[int]) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command in a process group that is killed when the block ends, or the engine does."""
    quiet = subprocess.DEVNULL
    guard = subprocess.Popen(
        ["/bin/sh", "-c", "read -r _; kill -9 0"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    )
    with (
        guard,
        subprocess.Popen(
            command,
            stdin=stdin.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={},
            pass_fds=descriptors,
            process_group=guard.pid,
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            guard.communicate()


def _isolate_script(bwrap: str, mounts: Iterable[Mount], layers: list[Layer]) -> bytes:
    """Return `$SOWLOOP_ISOLATE`, which runs the code under test in a sandbox within the check's own.

    All that the check sees is read-only there, so that isolated code can plant nothing for the check to run.
    """
    command = [bwrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
    command += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", str(SHARED), str(SHARED)]
    for layer, under in with_parents(layers):
        if not under and layer.target.is_relative_to("/dev"):  # such as a repository in /dev/shm
            command += shown_again(layer)
    # Under root, parts of the outer /proc are covered, and the kernel then refuses to mount another.
    command += ["--proc" if os.getuid() else "--tmpfs", "/proc"]
    command += ["--tmpfs", _PRIVATE, "--setenv", "TMPDIR", _PRIVATE, "--setenv", "XDG_CACHE_HOME", _PRIVATE]
    command += ["--unsetenv", "SOWLOOP_HIDDEN", "--unsetenv", "SOWLOOP_REPORT"]
    for mount in sorted((mount for mount in mounts if mount.secret), key=lambda mount: mount.target, reverse=True):
        command += options(Layer("masked", mount.target, mount.source))
    return os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} -- /bin/sh -c \'exec "$@"\' isolate "$@"\n')


def _seccomp_filter() -> bytes:
    """Return a filter that closes the kernel's keyrings, which hold credentials and which no namespace separates.

    It is classic BPF. An instruction is (operation, how many to skip if true, how many if false, operand).
    """
    code = [(_LOAD, 0, 0, _ARCHITECTURE)]
    for architecture, first in _ADD_KEY.items():
        code += [
            (_IF_EQUAL, 0, 6, architecture),
            (_LOAD, 0, 0, _NUMBER),
            (_AND, 0, 0, _X32 - 1),
            (_IF_AT_LEAST, 0, 2, first),
            (_IF_ABOVE, 1, 0, first + 2),
            (_RETURN, 0, 0, _FAIL),
            (_RETURN, 0, 0, _ALLOW),
        ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in (*code, (_RETURN, 0, 0, _ALLOW)))
