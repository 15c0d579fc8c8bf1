"""A workspace with a tree laid in it, where commands run in the sandbox."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event

from sowloop.judge.redaction import Redactor
from sowloop.judge.workshop import Workshop
from sowloop.model.errors import Denied
from sowloop.sandbox.launch import INSIDE, Launch, Mount, Outcome, Sandbox
from sowloop.store.capture import Captured, capture, ignored_by
from sowloop.store.workspace import Workspace


class Cancelled(Denied):
    """The run was told to stop."""


@dataclass(frozen=True)
class Access:
    """What the commands of a site are given, beyond the workspace."""

    mounts: tuple[Mount, ...] = ()
    secrets: tuple[tuple[str, str], ...] = ()  # granted variables
    network: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    workshop: Workshop
    sandbox: Sandbox
    workspace: Workspace
    base: str  # whose ignore rules apply
    access: Access
    scratch: Path  # commands can write here too
    cancel: Event

    @property
    def folder(self) -> Path:
        """The workspace on the host. Links in it are not to be followed."""
        return self.workspace.folder

    @property
    def root(self) -> Path:
        return self.workshop.root

    @property
    def seen_scratch(self) -> Path:
        return self.seen(self._scratch)

    def seen(self, mount: Mount) -> Path:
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
        services: Mapping[int, Path] | None = None,
        isolate: bool = False,
        watch: Callable[[bytes], None] | None = None,
        cancel: Event | None = None,
    ) -> Outcome:
        settings = self.workshop.settings
        launch = Launch(
            command,
            self.folder,
            self.root,
            timeout,
            settings.limits,
            mounts=(*filter(self._fits, self.access.mounts), self._scratch, *mounts),
            env={**settings.env, **dict(self.access.secrets), **(env or {})},
            stdin=stdin,
            network=(*self.access.network, *network),
            services=services or {},
            isolate=isolate,
            watch=watch,
            cancel=_Either(self.cancel, cancel) if cancel else self.cancel,
        )
        outcome = self.sandbox.run(launch)
        return replace(outcome, output=self.redact(outcome.output), hosts=self.redact(outcome.hosts))

    @cached_property
    def redact(self) -> Redactor:
        return Redactor(dict(self.access.secrets))

    @property
    def mounted(self) -> set[str]:
        """The paths of the workspace that were lent to it."""
        targets = (mount.target for mount in self.access.mounts if self._fits(mount))
        return {target.relative_to(self.root).as_posix() for target in targets if target.is_relative_to(self.root)}

    def capture(self) -> Captured:
        with ignored_by(self.workspace.trees, self.base) as ignored:
            return capture(self.workspace, ignored, self.mounted)

    def tree(self) -> str:
        """The workspace as it stands."""
        assert self.workspace.tree
        return self.workspace.trees.edit(self.workspace.tree, self.capture().changes)

    def files(self) -> tuple[str, ...]:
        return tuple(self.workspace.trees.leaves(self.tree()))

    def changed(self, tree: str) -> tuple[str, ...]:
        """The paths in which the workspace now differs from this tree."""
        return self.workspace.trees.changed(tree, self.tree())

    def restore(self, tree: str, paths: Iterable[str]) -> None:
        self.workspace.put_back(tree, paths)

    @property
    def _scratch(self) -> Mount:
        return Mount(self.scratch, INSIDE / "scratch", "write", secret=True)

    def _fits(self, mount: Mount) -> bool:
        """A mount never hides a file of the tree: a check would then judge something other than the deliverable."""
        inside = mount.target.is_relative_to(self.root)
        return not (inside and self.workspace.holds(mount.target.relative_to(self.root).as_posix()))


class _Either(Event):
    def __init__(self, *events: Event) -> None:
        super().__init__()
        self._events = events

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events)
