"""Read the files that the loop works from, and tell when what was read is out of date."""

import math
import os
import time

from sowloop.core.errors import InvalidFile, Problem
from sowloop.core.state.project_files import ParsedFile, ProjectFiles
from sowloop.core.terms.schema import Item
from sowloop.scheduler.submissions import folder_of
from sowloop.settings import Settings
from sowloop.store import idle
from sowloop.store.idle import ABSENT, Stamp, stamp, stamps_in, terms_stamps, unsettled
from sowloop.store.project import Project
from sowloop.store.project_files import SEAL, current_project_files
from sowloop.store.upstream import DECISIONS, upstream_of

FETCH_EVERY = 60  # seconds


class Sources:
    """The settings, the terms, the backlog, the submissions and the branch's refs, with their stamps when read."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings: Settings | None = None  # the last that were valid
        self.problems: tuple[Problem, ...] = ()  # in the settings, as they are now
        self._root = str(project.root)
        self._project_files: ProjectFiles | None = None
        self._terms: dict[str, Stamp] = {}
        self._backlog: dict[str, Stamp] = {}
        self._refs: dict[str, Stamp] = {}
        self._remote = False
        self._next_fetch = self._next_look = -math.inf

    def read(self) -> tuple[Settings, ProjectFiles]:
        """Read the files again. Raises InvalidFile if there have never been valid settings."""
        # Stamps first: an edit that comes during the reading then shows as a change.
        self._terms, self._backlog = terms_stamps(self._root), stamps_in(f"{self._root}/backlog")
        submissions = {path: stamp(path) for path in [str(folder_of(self.project))]}
        time.sleep(unsettled(self._terms, self._backlog, submissions))
        try:
            self.settings, self.problems = self.project.settings(), ()
        except InvalidFile as error:
            self.problems = error.problems
            if self.settings is None:
                raise
        git, branch = self.project.git, self.settings.branch
        self._remote = upstream_of(git, branch) is not None
        names = (f"refs/heads/{branch}", f"refs/remotes/{branch}", "packed-refs", "reftable/tables.list", DECISIONS)
        refs = git.line("rev-parse", *(word for name in names for word in ("--git-path", name))).split("\n")
        self._refs = {path: stamp(path) for path in (os.path.join(self._root, ref) for ref in refs)} | submissions
        fetch, began = self._fetch_is_due(), time.monotonic()
        self._project_files = current_project_files(self.project, self.settings, fetch=fetch, known=self._project_files)
        if fetch:  # a remote that hangs may take a tenth of the loop's time, and no more
            self._next_fetch = began + max(FETCH_EVERY, 10 * (time.monotonic() - began))
        return self.settings, self._project_files

    def changed(self, *, sparingly: bool = False) -> bool:
        """Say whether to read again. `sparingly` keeps the polling to a twentieth of the time, on any backlog."""
        if sparingly and time.monotonic() < self._next_look:
            return False
        began = time.thread_time()
        changed = self._terms_changed() or self._backlog != stamps_in(f"{self._root}/backlog")
        self._next_look = time.monotonic() + 20 * (time.thread_time() - began)
        return changed or self._fetch_is_due()

    def changed_for(self, source: ParsedFile[Item]) -> bool:
        """Say whether this item, its seal, the terms or the branch has changed since they were read."""
        paths = (source.path, source.file + SEAL)
        then = [self._backlog.get(os.path.basename(path), ABSENT) for path in paths]
        found = [stamp(f"{self._root}/{path}", follow=False) for path in paths]
        return then != found or self._terms_changed()

    def idle_note(self, since: float, until: float) -> bytes | None:
        """Return the stamps for an idle tick, or None if files can't show that it is idle. Hold the log's lock."""
        engine = idle.engine_stamps(self._root, str(self.project.state), list(self._refs))
        if self._remote or any(self.project.state.glob("approving*")) or not self._refs.items() <= engine.items():
            return None
        return idle.note(since, until, list(self._refs), self._terms, self._backlog, engine)

    def _terms_changed(self) -> bool:
        return self._terms != terms_stamps(self._root) or any(stamp(path) != was for path, was in self._refs.items())

    def _fetch_is_due(self) -> bool:
        return self._remote and time.monotonic() >= self._next_fetch
