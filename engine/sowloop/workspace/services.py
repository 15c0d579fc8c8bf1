"""Turn a SOW's `services` into the servers and the variables of one session.

A server lives as long as one command. Its data lasts for the session, so that an agent which runs several commands
finds its tables again, and each preset is set up to recover from having been killed.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event

from sowloop.core.errors import MachineFault
from sowloop.core.terms.services import Preset, Service
from sowloop.sandbox.launch import SERVER_FAILED, SERVERS, SYSTEM_PATH, Launch, Mount, Sandbox, Server
from sowloop.sandbox.script import strict
from sowloop.workspace.manager import WorkspaceManager

# Each preset's server, and the package that holds it: on Debian and Ubuntu, and on Fedora.
_PROGRAMS: dict[Preset, tuple[str, str, str]] = {
    "postgres": ("postgres", "postgresql", "postgresql-server"),
    "redis": ("redis-server", "redis-server", "redis"),
}
_OFF_PATH = ("lib/postgresql/*/bin", "pgsql-*/bin")  # under /usr, where packages keep PostgreSQL's servers
_TEMPLATE_WITHIN = 300  # seconds

# Nothing need reach the disk, since only the server is ever killed. Small WAL segments make the template quick to copy.
_INITDB = "--no-sync --auth=trust --encoding=UTF8 --locale=C.UTF-8 --wal-segsize=1"
_POSTGRES = "-k /tmp -c fsync=off -c full_page_writes=off -c max_connections=200"
_REDIS = "--bind 127.0.0.1 -::1 --save '' --appendonly yes --appendfsync no"


@dataclass(frozen=True)
class SessionServices:
    """The servers that a session's commands are given, with the variables that lead to them."""

    servers: tuple[Server, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()

    @property
    def failed(self) -> bool:
        """Whether a server has failed to start for any command so far."""
        return any(os.path.lexists(mount.source / SERVER_FAILED) for mount in self.mounts)


@dataclass(frozen=True)
class ServiceProvider:
    """Prepares fresh data for a SOW's services, once for each session."""

    workspaces: WorkspaceManager
    sandbox: Sandbox
    services: Mapping[str, Service]
    cancel: Event

    @property
    def versions(self) -> list[tuple[str, int]]:
        """Marks that change when a preset's program is installed or upgraded."""
        found = (find_program(s.use, self.workspaces.settings.path) for s in self.services.values() if s.use)
        return [_version(program) for program in found if program]

    def prepare(self, folder: Path) -> SessionServices:
        """Make each service's data in an empty folder, and return what starts the servers on it."""
        servers: list[Server] = []
        preset_env: dict[str, str] = {}
        own_env: dict[str, str] = {}
        for name, service in self.services.items():
            (folder / name).mkdir()
            server = Server(name, strict(service.run or ""), service.listens_on, service.ready, service.timeout)
            if service.use:
                server = self._preset(service.use, service, server, folder / name)
                preset_env = preset_variables(service) | preset_env  # of two of a kind, the first is the default
            servers.append(server)
            own_env |= service.env
        env = preset_env | own_env | {"SOWLOOP_SERVICES": str(SERVERS)}
        return SessionServices(tuple(servers), env, (Mount(folder, SERVERS, "write", secret=True),))

    def _preset(self, preset: Preset, service: Service, server: Server, data: Path) -> Server:
        program = find_program(preset, self.workspaces.settings.path)
        if not program:
            return _failing(server, not_installed(preset))
        run, port = shlex.quote(str(program)), server.port
        if preset == "redis":
            command = f'exec {run} --port {port} --dir "$SOWLOOP_DATA" {_REDIS}'
            ready = f"{_beside(program, 'redis-cli')} -p {port} ping | grep -q PONG"
        else:
            complaint = self._copy_template(program, service, data / "cluster")
            if complaint:
                return _failing(server, complaint)
            cluster = '"$SOWLOOP_DATA/cluster"'
            command = f"rm -f {cluster}/postmaster.pid; exec {run} -D {cluster} -p {port} {_POSTGRES}"
            ready = f"{_beside(program, 'pg_isready')} -q -h 127.0.0.1 -p {port} -U {_user(service)} -d template1"
        return replace(server, command=command, ready=f"{ready} && {{ {service.ready or ':'}\n}}")

    def _copy_template(self, program: Path, service: Service, cluster: Path) -> str:
        """Copy an empty cluster from the cache, making it if need be. Return what went wrong, if anything did."""
        complaints: list[str] = []
        entry = self.workspaces.cache_entry("postgres", _version(program), _INITDB, _user(service), _database(service))
        if not self.workspaces.cached(entry, partial(self._make_template, program, service, complaints)):
            return complaints[0]
        copied = subprocess.run(["cp", "-a", "--reflink=auto", entry / "cluster", cluster], capture_output=True)
        if copied.returncode:
            raise MachineFault(f"PostgreSQL's template could not be copied: {copied.stderr.decode(errors='replace')}")
        return ""

    def _make_template(self, program: Path, service: Service, complaints: list[str], folder: Path) -> bool:
        # In the sandbox, whose user is never root: initdb refuses to run as root.
        command = f"{_beside(program, 'initdb')} -D cluster -U {_user(service)} {_INITDB}"
        if _database(service) != "postgres":
            create = shlex.quote(f'create database "{_database(service)}"')
            command += f" && echo {create} | {shlex.quote(str(program))} --single -F -D cluster template1"
        settings = self.workspaces.settings
        launch = Launch(command, folder, self.workspaces.root, _TEMPLATE_WITHIN, settings.limits, cancel=self.cancel)
        outcome = self.sandbox.run(launch)
        complaints.append(f"initdb exited {outcome.exit}:\n{outcome.output[-4000:].decode(errors='replace')}")
        return not (outcome.exit or outcome.cut)


def find_program(preset: Preset, path: Iterable[str]) -> Path | None:
    """Return a preset's server: the first on `path`, or else the newest that the system's packages hold."""
    packaged = (folder for pattern in _OFF_PATH for folder in Path("/usr").glob(pattern))
    newest_first = sorted(map(str, packaged), key=lambda name: [*map(int, re.findall(r"\d+", name))], reverse=True)
    folders = (folder for folder in (*path, *SYSTEM_PATH, *newest_first) if folder.startswith("/"))
    found = shutil.which(_PROGRAMS[preset][0], path=":".join(folders))
    return Path(found) if found else None


def not_installed(preset: Preset) -> str:
    """Say which package holds a preset's server."""
    program, debian, fedora = _PROGRAMS[preset]
    return (
        f"{program} is not installed. Install it with `sudo apt-get install {debian}` or `sudo dnf install {fedora}`,"
        " or add its folder to `path` in sowloop.yaml"
    )


def preset_variables(service: Service) -> dict[str, str]:
    """Return the variables by which clients find a preset."""
    port = service.listens_on
    if service.use == "redis":
        return {"REDIS_URL": f"redis://127.0.0.1:{port}/0"}
    user, database = _user(service), _database(service)
    # Any password is accepted. Some clients insist on having one.
    libpq = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(port),
        "PGUSER": user,
        "PGPASSWORD": "postgres",
        "PGDATABASE": database,
    }
    return {"DATABASE_URL": f"postgresql://{user}:postgres@127.0.0.1:{port}/{database}", **libpq}


def describe_services(services: Mapping[str, Service]) -> str:
    """Tell an agent which services it has, and how to reach them. It is empty if there are none."""
    lines = []
    for name, service in services.items():
        variables = {**(preset_variables(service) if service.use else {}), **service.env}
        port = f", on port {service.listens_on} of localhost" if service.listens_on else ""
        lines.append(f"- {name}: {service.use or service.run}{port}{''.join(f', ${each}' for each in variables)}\n")
    about = "These are running for you, with output in $SOWLOOP_SERVICES/NAME.log. Each check gets fresh, empty ones.\n"
    return about + "".join(lines) if lines else ""


def _user(service: Service) -> str:
    return service.user or "postgres"


def _database(service: Service) -> str:
    return service.database or _user(service)


def _beside(program: Path, name: str) -> str:
    return shlex.quote(str(program.resolve().with_name(name)))


def _version(program: Path) -> tuple[str, int]:
    return str(program), program.stat().st_ctime_ns


def _failing(server: Server, message: str) -> Server:
    """Return a server that says why there is none, so that the run's evidence holds the reason."""
    return replace(server, command=f"printf '%s\\n' {shlex.quote(message)}; exit 127", ready="false")
