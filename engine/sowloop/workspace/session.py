"""A session: one checked-out tree, in which commands run in the sandbox and whose changes can be captured."""

import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from sowloop.core.errors import Denied
from sowloop.sandbox.launch import INSIDE, Launch, Mount, Outcome, Sandbox
from sowloop.store.files import write_durably
from sowloop.store.ignores import ignored_by
from sowloop.workspace.capture import Captured, capture, new_files
from sowloop.workspace.folder import Drift, Workspace
from sowloop.workspace.litter import Litter
from sowloop.workspace.manager import WorkspaceManager
from sowloop.workspace.redaction import Redactor
from sowloop.workspace.secrets import not_in_base
from sowloop.workspace.services import SessionServices

MAX_CREATED = 1000  # paths of one run, since a witness lists them


@dataclass(frozen=True)
class Capturer:
    """Reads a workspace's changes into git, less what is ignored, is litter or holds a secret."""

    workspace: Workspace
    base: str  # whose ignore rules apply
    owners_rules: str
    litter: Litter
    redact: Redactor
    named: tuple[str, ...] = ()  # the writable paths that the task names, which the owner's ignore rules don't hide

    def capture(self, mounted: Collection[str]) -> Captured:
        """Return how the workspace differs from the tree that was checked out. No name in it holds a secret."""
        workspace, redact = self.workspace, self.redact
        with ignored_by(workspace.trees, self.base, self.owners_rules, self.named) as ignored:
            found = capture(workspace, ignored, mounted, lambda new: self.litter.among(workspace, new), self._leaks)
        unstorable, leaked, litter = redact((found.unstorable, found.leaked, found.litter))
        plain = [path for path in found.ignored if not redact.finds(os.fsencode(path))]
        return Captured(found.changes, unstorable, plain, litter, leaked)

    def created(self, drift: Drift, mounted: Collection[str]) -> tuple[str, ...]:
        """Return the new files that no rule ignores, and store none of them."""
        with ignored_by(self.workspace.trees, self.base, self.owners_rules) as ignored:
            paths = sorted(new_files(self.workspace, drift, ignored, mounted))[:MAX_CREATED]
        self.litter.remember(self.workspace.folder, paths)
        return self.redact(tuple(paths))

    def _leaks(self, data: bytes) -> bool:
        if not self.redact.finds(data):
            return False
        # A stand-in key that an agent was lent may be in the base too. The search is slow, so it waits for a match.
        return Redactor(not_in_base(self.redact.secrets, self.workspace.trees, self.base)).finds(data)


class Cancelled(Denied):
    """The run was told to stop."""


@dataclass(frozen=True)
class SessionAccess:
    """What the commands of a session are given, beyond the workspace."""

    mounts: tuple[Mount, ...] = ()
    secrets: tuple[tuple[str, str], ...] = ()  # granted variables
    network: tuple[str, ...] = ()
    services: SessionServices = field(default_factory=SessionServices)


@dataclass(frozen=True)
class Session:
    """A workspace and the access that goes with it. `RunEnvironment.session` opens one."""

    workspaces: WorkspaceManager
    sandbox: Sandbox
    capturer: Capturer
    access: SessionAccess
    scratch: Path  # commands can write here too
    cancel: Event
    opened_ns: int = field(default_factory=time.time_ns)

    @property
    def workspace(self) -> Workspace:
        """The workspace that holds the session's tree."""
        return self.capturer.workspace

    @property
    def folder(self) -> Path:
        """The workspace on the host. Links in it are not to be followed."""
        return self.workspace.folder

    @property
    def root(self) -> Path:
        """Where commands see the workspace: at the path of the user's own checkout."""
        return self.workspaces.root

    @property
    def seen_scratch(self) -> Path:
        """Where commands see the scratch folder."""
        return self.seen(self._scratch)

    @property
    def outputs(self) -> dict[str, str]:
        """The variables that tell a check where to write its report and its coverage."""
        return {"SOWLOOP_REPORT": f"{self.seen_scratch}/report", "SOWLOOP_COVERAGE": f"{self.seen_scratch}/coverage"}

    def seen(self, mount: Mount) -> Path:
        """Return where commands see a mount."""
        return self.sandbox.seen(mount)

    def run(
        self,
        command: str,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        mounts: tuple[Mount, ...] = (),
        network: tuple[str, ...] = (),
        forwarded_ports: Mapping[int, Path] | None = None,
        isolate: bool = False,
        needs_services: bool = False,
        watch: Callable[[bytes], None] | None = None,
        cancel: Event | None = None,
    ) -> Outcome:
        """Run a shell command in the sandbox, and return its outcome with every secret redacted.

        If a service doesn't start, the output says so first. With `needs_services`, the command then doesn't run.
        """
        settings, services = self.workspaces.settings, self.access.services
        launch = Launch(
            command,
            self.folder,
            self.root,
            timeout,
            settings.limits,
            mounts=(*filter(self._fits, self.access.mounts), self._scratch, *services.mounts, *mounts),
            env={**settings.env, **dict(self.access.secrets), **services.env, **(env or {})},
            stdin=stdin,
            network=(*self.access.network, *network),
            forwarded_ports=forwarded_ports or {},
            servers=services.servers,
            needs_servers=needs_services,
            isolate=isolate,
            watch=watch,
            since_ns=self.opened_ns,
            cancel=_Either(self.cancel, cancel) if cancel else self.cancel,
        )
        outcome = self.sandbox.run(launch)
        return replace(outcome, output=self.redact(outcome.output), hosts=self.redact(outcome.hosts))

    @property
    def redact(self) -> Redactor:
        """The redactor that knows this session's secrets."""
        return self.capturer.redact

    def add_secrets(self, secrets: Mapping[str, str]) -> None:
        """Declare, by name, secrets that a command is about to be given. Nothing that holds one is stored."""
        self.redact.add(secrets)
        if self.redact.secrets:
            write_durably(lent_file(self.workspace), json.dumps(self.redact.secrets).encode(), 0o600)

    @property
    def mounted(self) -> set[str]:
        """The paths of the workspace at which something is mounted."""
        targets = (mount.target for mount in self.access.mounts if self._fits(mount))
        return {target.relative_to(self.root).as_posix() for target in targets if target.is_relative_to(self.root)}

    def capture(self) -> Captured:
        """Store the workspace's changes in git, and return them."""
        return self.capturer.capture(self.mounted)

    def created(self, drift: Drift) -> tuple[str, ...]:
        """Return the new files that commands have left and that no rule ignores. None of them is stored."""
        return self.capturer.created(drift, self.mounted)

    def tree(self) -> str:
        """Return the workspace as it stands, as a git tree."""
        assert self.workspace.tree
        return self.workspace.trees.edit(self.workspace.tree, self.capture().changes)

    def files(self) -> tuple[str, ...]:
        """Return the paths of the workspace as it stands."""
        return tuple(self.workspace.trees.leaves(self.tree()))

    def changed(self, tree: str) -> tuple[str, ...]:
        """Return the paths in which the workspace now differs from this tree."""
        return self.workspace.trees.changed(tree, self.tree())

    def restore(self, tree: str, paths: Iterable[str]) -> None:
        """Make these paths as another tree has them."""
        self.workspace.put_back(tree, paths)

    @property
    def _scratch(self) -> Mount:
        return Mount(self.scratch, INSIDE / "scratch", "write", secret=True)

    def _fits(self, mount: Mount) -> bool:
        """Say whether a mount hides no file of the tree. If it did, a check would not judge the deliverable."""
        inside = mount.target.is_relative_to(self.root)
        return not (inside and self.workspace.holds(mount.target.relative_to(self.root).as_posix()))


def lent_file(workspace: Workspace) -> Path:
    """Return the file that lists a workspace's secrets while it is in use, so that salvaged work can be searched."""
    return workspace.folder.with_suffix(".lent")


class _Either(Event):
    def __init__(self, *events: Event) -> None:
        super().__init__()
        self._events = events

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events)
