"""The environment of one work order's runs: its base, with its grants, dependencies, build caches and services.

Every check and every agent runs in a `session` of one: in the loop, on a worker, and for `replay`, `drill`, `doctor`
and a recheck alike. So whatever all runs must have is added here.
"""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import Self

from sowloop.core.globs import matches
from sowloop.core.records.evidence import Run
from sowloop.core.records.kinds import Started
from sowloop.core.terms.contract import Contract
from sowloop.sandbox import open_sandbox
from sowloop.sandbox.launch import Mount
from sowloop.sandbox.program import START_WITHIN
from sowloop.sandbox.script import script_for
from sowloop.store.ignores import paths_named_in
from sowloop.workspace import grants
from sowloop.workspace.folder import Workspace
from sowloop.workspace.grants import ExternalContent, submodules_of
from sowloop.workspace.history import WorkspaceHistory
from sowloop.workspace.litter import Litter
from sowloop.workspace.manager import WorkspaceManager
from sowloop.workspace.redaction import Redactor
from sowloop.workspace.secrets import granted_secrets
from sowloop.workspace.services import ServiceProvider
from sowloop.workspace.session import Cancelled, Capturer, Session, SessionAccess, lent_file
from sowloop.workspace.setup import Installed

SERVICES = "(services)"


class RunEnvironment:
    """Opens sessions on trees under one contract. Nothing made from a deliverable outlasts its `with` block.

    Args:
        hidden: Each hidden file of the SOW, and the blob that holds it.
        reuse_caches: Use the newest existing build caches instead of building them for this base. Set it for a base
            that is used only once, as in a recheck.
        stacked: The base holds proposals that nobody has approved, so no other base may get the caches made on it.
        external: What a coordinator sent to a worker, which has no checkout to take it from.
    """

    def __init__(
        self,
        workspaces: WorkspaceManager,
        contract: Contract,
        base: str,
        hidden: Iterable[tuple[str, str]],
        cancel: Event | None = None,
        *,
        reuse_caches: bool = False,
        stacked: bool = False,
        external: ExternalContent | None = None,
    ) -> None:
        self.workspaces = workspaces
        self.trees = workspaces.trees
        self.blobs = workspaces.blobs
        self.contract = contract
        self.base = base
        self.start = self.trees.write(base, contract.files)  # the base, with the item's files
        self.hidden = dict(hidden)  # the blob of each hidden file
        self.cancel = cancel or Event()
        self.sandbox = open_sandbox(workspaces.settings.path, unsandboxed=contract.sow.grants.unsandboxed)
        read = grants.readable(workspaces, contract.sow.grants)
        self.external = external or ExternalContent.of(workspaces, base, read)
        self.litter = Litter(workspaces, contract)
        self._read = (*read, *self.external.mounts)
        for gap in self.external.gaps:
            workspaces.warn(gap)
        self._secrets = tuple(grants.variables(contract.sow.grants).items())
        self._services = ServiceProvider(workspaces, self.sandbox, contract.sow.services, self.cancel)
        self._reuse_caches, self._stacked = reuse_caches, stacked
        self._installs: dict[str, Installed] = {}
        self._histories: dict[tuple[str, str], WorkspaceHistory] = {}
        self._stack = ExitStack()

    @classmethod
    def for_start(
        cls,
        workspaces: WorkspaceManager,
        contract: Contract,
        start: Started,
        cancel: Event | None = None,
        external: ExternalContent | None = None,
    ) -> Self:
        """Return the environment of the work order that this `started` record began."""
        base, hidden = start.base, start.terms.hidden
        return cls(workspaces, contract, base.tree, hidden, cancel, stacked=bool(base.stack), external=external)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @cached_property
    def conditions(self) -> str:
        """All that a result depends on besides the tree and the check, as part of a cache key."""
        settings, sow = self.workspaces.settings, self.contract.sow
        machine = (self.sandbox.name, settings.env, settings.limits, grants.toolchain(self.workspaces, self._read))
        terms = (sow.grants, sow.setup, self.contract.rules, sow.services, self._services.versions)
        external = (self.external.gaps, self.external.owners_rules)
        return repr((machine, self.workspaces.root, terms, self._secrets, external))

    def capturer(self, workspace: Workspace, lent: Mapping[str, str] | None = None) -> Capturer:
        """Return a reader of a workspace. `lent` are secrets that it had besides those granted now."""
        redact = Redactor(self._granted_secrets)
        redact.add(lent or {})
        named = tuple(filter(self.contract.writable, paths_named_in(self.contract.item.task)))
        return Capturer(workspace, self.base, self.external.owners_rules, self.litter, redact, named)

    @cached_property
    def _granted_secrets(self) -> dict[str, str]:
        submodules = submodules_of(self.workspaces, self.base)
        # A submodule's files are as public as the base's.
        own = (m for m in self._read if m.target.name == ".env" or not any(map(m.target.is_relative_to, submodules)))
        paths = (mount.source for mount in own)
        return granted_secrets(dict(self._secrets), paths, self.trees, self.start)

    def set_up(self) -> Run | None:
        """Run `setup` on the base unless that is cached, then start the services there, and return how it went."""
        sow, installed = self.contract.sow, self.installed(self.base)
        run = installed.run if sow.setup else None
        if installed.failed or not sow.services:
            return run
        with self.session(self.base) as session:
            timeout = sum(service.timeout for service in sow.services.values()) + START_WITHIN
            outcome = session.run(":", timeout=timeout, needs_services=True)
        if outcome.cut == "cancelled":
            raise Cancelled
        output = self.blobs.put(outcome.output) if outcome.output else None
        started = Run(check=SERVICES, on="base", exit=outcome.exit, cut=outcome.cut, output=output, ms=outcome.ms)
        return run if run and not (started.exit or started.cut) else started.replace(hosts=outcome.hosts)

    def installed(self, tree: str, denied_paths: tuple[str, ...] = ()) -> Installed:
        """Return a tree's dependencies. A setup that an agent has changed sees none of the `denied_paths`."""
        setup = self.contract.sow.setup
        if setup is None:
            return _NOTHING
        if self._inputs(tree) == self._inputs(self.base):
            denied_paths = ()
        inputs = self._inputs(tree, denied_paths)
        if inputs not in self._installs:
            shared = self.workspaces.cache_entry("setup", inputs, self.conditions)
            if self._stacked and not shared.exists():
                shared = self.workspaces.cache_entry("setup", inputs, self.conditions, self.base)
            if inputs != self._inputs(self.base):
                # An agent's code had a hand in this one, so no other work order may get it.
                self._install(tree, self._stack.enter_context(self.workspaces.scratch()), denied_paths)
            elif self.workspaces.cached(shared, partial(self._install, self.base)):
                found = Installed.load(self.workspaces.root, shared)
                self._installs[inputs] = replace(found, run=found.run.replace(reused=inputs not in self._installs))
        return self._installs[inputs]

    @contextmanager
    def session(
        self, tree: str, *, secrets: bool = True, network: bool = True, denied_paths: tuple[str, ...] = ()
    ) -> Iterator[Session]:
        """Yield a session on a fresh checkout of a tree. The `denied_paths` are in neither it nor its history."""
        installed = self.installed(tree, denied_paths)
        mounts = self._mounts(self.installed(self.base) if installed.failed else installed, self._caches)
        root = self.workspaces.root
        inside = (mount for mount in mounts if mount.target.is_relative_to(root))
        denied = {mount for mount in inside if matches(denied_paths, f"{mount.target.relative_to(root)}/")}
        mounts = tuple(mount for mount in mounts if mount not in denied)
        hosts = self.contract.sow.grants.network if network else ()
        access = SessionAccess(mounts, self._secrets if secrets else (), hosts)
        with self._served(self.without(tree, denied_paths), self.without(self.base, denied_paths), access) as session:
            if self._caches:
                session.workspace.freshen(self.trees.changed(_tree_of(self._warmed), tree))
            yield session

    def without(self, tree: str, denied_paths: tuple[str, ...]) -> str:
        """Return a tree less the paths that match these globs."""
        if not denied_paths:
            return tree
        return self.trees.edit(tree, {path: None for path in self.trees.leaves(tree) if matches(denied_paths, path)})

    @contextmanager
    def _served(self, tree: str, root_tree: str, access: SessionAccess) -> Iterator[Session]:
        """Yield a session that has the SOW's services, on fresh data."""
        with ExitStack() as stack:
            if self.contract.sow.services:
                data = stack.enter_context(self.workspaces.scratch())
                access = replace(access, services=self._services.prepare(data))
            yield stack.enter_context(self._session(tree, root_tree, access))

    @contextmanager
    def _session(self, tree: str, root_tree: str, access: SessionAccess) -> Iterator[Session]:
        history = self._history(root_tree, tree)
        with self.workspaces.workspace(tree, self.external.contents) as workspace, self.workspaces.scratch() as scratch:
            history.install(workspace, self.sandbox)
            access = replace(access, mounts=(*access.mounts, *history.mounts))
            yield Session(self.workspaces, self.sandbox, self.capturer(workspace), access, scratch, self.cancel)
            lent_file(workspace).unlink(missing_ok=True)  # after a fault it stays, as the workspace does

    def _history(self, root_tree: str, tree: str) -> WorkspaceHistory:
        if (root_tree, tree) not in self._histories:
            history = WorkspaceHistory.of_base(self.workspaces, root_tree)
            if tree != root_tree:
                history = history.then(self.trees, tree, self._stack.enter_context(self.workspaces.scratch()))
            self._histories[root_tree, tree] = history
        return self._histories[root_tree, tree]

    def _mounts(self, installed: Installed, caches: tuple[Mount, ...]) -> tuple[Mount, ...]:
        """Return a session's mounts. At one place, a cache wins over setup's result, and that over a grant."""
        return tuple({mount.target: mount for mount in (*self._read, *installed.mounts, *caches)}.values())

    def _inputs(self, tree: str, denied_paths: tuple[str, ...] = ()) -> str:
        inputs = [pair for pair in self.trees.leaves(tree).items() if self.contract.is_setup_input(pair[0])]
        return repr([*inputs, *denied_paths])

    def _install(self, tree: str, folder: Path, denied_paths: tuple[str, ...] = ()) -> bool:
        setup = self.contract.sow.setup
        assert setup
        # Not the checkout's own .venv or node_modules: what setup wrote into those would be thrown away.
        outside = tuple(mount for mount in self._read if not mount.target.is_relative_to(self.workspaces.root))
        access = SessionAccess(outside, self._secrets, setup.network)
        with self._session(self.without(tree, denied_paths), self.without(self.base, denied_paths), access) as session:
            installed = Installed.make(session, setup, folder, self.contract.rules)
        self._installs[self._inputs(tree, denied_paths)] = installed
        return not installed.failed

    @cached_property
    def _caches(self) -> tuple[Mount, ...]:
        if not self.contract.sow.grants.cache:
            return ()
        return tuple(replace(mount, mode="copy") for mount in self._cache_mounts(self._warmed))

    @cached_property
    def _warmed(self) -> Path:
        """The folder of the build caches, which is named FAMILY-TREE."""
        family = self.workspaces.cache_entry(
            "warm", self.conditions, [check.run for check in self.contract.sow.contract]
        )
        earlier = filter(Path.is_dir, family.parent.glob(f"{family.name}-*"))
        last = max(earlier, key=lambda folder: folder.stat().st_mtime, default=None)
        if last and self._reuse_caches and self.trees.holds(_tree_of(last)):
            return last
        entry = family.with_name(f"{family.name}-{self.base}")
        if self._stacked and not entry.exists():
            entry = family.with_name(f"{family.name}_stacked-{self.base}")
        self.workspaces.cached(entry, partial(self._warm, last))
        return entry

    def _cache_mounts(self, folder: Path) -> tuple[Mount, ...]:
        paths = (grants.locate(self.workspaces.root, path) for path in self.contract.sow.grants.cache)
        return tuple(Mount(folder / str(number), path, "write") for number, path in enumerate(paths))

    def _warm(self, last: Path | None, folder: Path) -> bool:
        """Fill the caches by running the SOW's visible checks on the base, starting from those of the last base."""
        mounts, sow = self._cache_mounts(folder), self.contract.sow
        if last:
            subprocess.run(["cp", "-a", "--reflink=auto", f"{last}/.", folder], capture_output=True)
        for mount in mounts:
            mount.source.mkdir(exist_ok=True)
        access = SessionAccess(self._mounts(self.installed(self.base), mounts), self._secrets, sow.grants.network)
        for check in (check for check in sow.contract if not check.hidden):
            with self._served(self.base, self.base, access) as session:
                session.workspace.freshen(self.trees.leaves(self.base))
                command = script_for(check.run, self.contract.rules)
                if session.run(command, timeout=check.timeout, env=session.outputs, isolate=True).cut == "cancelled":
                    raise Cancelled
        return True


def _tree_of(caches: Path) -> str:
    return caches.name.partition("-")[2]


_NOTHING = Installed(Run(check="", on="base", exit=0))
