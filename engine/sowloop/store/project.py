"""Find a governed repository, and open its settings, log, blobs and trees."""

import logging
import os
import time
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Self

from sowloop.core.errors import BadUsage, InvalidFile, MachineFault, Problem
from sowloop.core.paths import SETTINGS
from sowloop.core.records.kinds import Base
from sowloop.core.terms.config import problem_at
from sowloop.core.terms.document import MAX_BYTES, decode, parse
from sowloop.settings import Settings
from sowloop.store.blobs import Blobs
from sowloop.store.files import add_lines, locked, write_durably
from sowloop.store.git import Git
from sowloop.store.idle import repository_at
from sowloop.store.log import LogFolder
from sowloop.store.restrictions import restriction_linter
from sowloop.store.trees import Trees
from sowloop.store.upstream import Promisor


@dataclass(frozen=True)
class Project:
    """A git working tree that sowloop governs, with its git folder."""

    root: Path
    git_dir: Path

    @classmethod
    def find(cls, start: str | os.PathLike[str] = ".") -> Self:
        """Return the repository that holds this folder. Raises BadUsage if there is none."""
        project = cls.holding(start)
        if project is None:
            raise BadUsage(f"{Path(start).resolve()} is not in a git repository; go to one, or name it with -C")
        return project

    @classmethod
    def holding(cls, start: str | os.PathLike[str]) -> Self | None:
        """Return the repository that holds this folder, or None if it is in none."""
        repository = repository_at(os.fspath(start))
        return cls(*map(Path, repository)) if repository else None

    @cached_property
    def state(self) -> Path:
        """The engine's own folder. All but the key, its location and the spare copies can be deleted."""
        folder = self.git_dir / "sowloop"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @property
    def cache(self) -> Path:
        """The folder for what can be deleted and made again."""
        return self.state / "cache"

    @property
    def engine_key(self) -> Path:
        """The file of the engine's private key."""
        return self.state / "engine.key"

    @cached_property
    def log(self) -> LogFolder:
        """The log in `witnesses/`."""
        return LogFolder(self.root / "witnesses")

    @cached_property
    def spare_log(self) -> LogFolder:
        """The copy of the log inside the git folder, which `git clean` leaves alone."""
        return LogFolder(self.state / "spare")

    @cached_property
    def blobs(self) -> Blobs:
        """The log's blobs, each written to the spare copy too."""
        return Blobs(self.log.blobs.folder, spare=self.spare_log.blobs)

    @cached_property
    def git(self) -> Git:
        """Git, run in this working tree."""
        return Git.in_checkout(self.root)

    @cached_property
    def trees(self) -> Trees:
        """The engine's store of git trees, in the cache."""
        return self.trees_in(self.cache / "git")

    def trees_in(self, folder: Path) -> Trees:
        """Open a store of trees in this folder, which borrows the repository's objects."""
        return Trees(folder, *self._objects, fetch=self.promisor.fetch)

    @cached_property
    def promisor(self) -> Promisor:
        """The fetcher of the objects that a partial clone lacks."""
        return Promisor(self.git, self._objects[0])

    @cached_property
    def _objects(self) -> tuple[Path, str]:
        """The folder of the repository's objects, and their hash format."""
        about = self.git.line("rev-parse", "--show-object-format", "--git-path", "objects")
        object_format, _, folder = about.partition("\n")
        return self.root / folder, object_format

    def has_settings(self) -> bool:
        """Return whether there is a `sowloop.yaml`, after putting back one that was deleted, as by `git clean`."""
        path = self.root / SETTINGS
        if not os.path.lexists(path) and self._spare_settings.exists():
            status = self._spare_settings.stat()
            write_durably(path, self._spare_settings.read_bytes(), status.st_mode & 0o777)
            # An editor that saves by renaming breaks the hard link, and nothing shows afterwards that it did.
            saved = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(status.st_mtime))
            message = "restored %s from its spare copy, as it was saved on %s; make any later edit again"
            logging.getLogger("sowloop").warning(message, SETTINGS, saved)
        return path.exists()

    @property
    def zone(self) -> tzinfo:
        """The zone in which times are shown: that of the settings, or UTC where they can't be read."""
        try:
            return self.settings().zone
        except (BadUsage, MachineFault):
            return UTC

    def settings(self) -> Settings:
        """Read `sowloop.yaml`, and keep a spare copy of it. Raises BadUsage, or InvalidFile."""
        if not self.has_settings():
            raise BadUsage(f"{self.root} has no {SETTINGS}; run `sowloop init`")
        with (self.root / SETTINGS).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if self.git.run("ls-files", "--", f":(icase){SETTINGS}"):
            cause = "git tracks this file, and it can run commands on this machine"
            raise InvalidFile(Problem(SETTINGS, 1, f"{cause}; read it, then run `git rm --cached {SETTINGS}`"))
        self._keep_settings(data)
        text = decode(SETTINGS, data)
        settings = Settings.load(SETTINGS, text)
        problems = [
            problem_at(parse(SETTINGS, text), *fault) for fault in restriction_linter(self.root).faults(settings)
        ]
        if problems:
            raise InvalidFile(*problems)
        return settings

    def exclude_private_files(self) -> None:
        """Have git ignore the settings and the hidden files, by rules that no checkout or `git clean` removes."""
        exclude = self.root / self.git.line("rev-parse", "--git-path", "info/exclude")
        add_lines(exclude, f"/{SETTINGS}", "/sow/hidden/")

    @property
    def _spare_settings(self) -> Path:
        return self.git_dir / "sowloop/spare-settings.yaml"

    def _keep_settings(self, data: bytes) -> None:
        path, spare = (self.root / SETTINGS).resolve(), self._spare_settings
        if spare.exists() and spare.samefile(path):
            return
        with locked(self.state / "settings.lock"):
            if not spare.exists():
                self.exclude_private_files()
            link = spare.with_suffix(".link")
            link.unlink(missing_ok=True)
            try:
                # With a hard link, the spare also gets a rule that is added in place and cleaned away unread.
                os.link(path, link)
                os.replace(link, spare)
            except OSError:
                write_durably(spare, data, 0o600)

    def base(self, branch: str) -> Base:
        """Return the tip of the branch, with a tree that lacks the governed paths."""
        # By full name, since a tag of the same name would win.
        commit = self.git.commit_of(f"refs/heads/{branch}") or self.git.commit_of(f"refs/remotes/{branch}")
        if not commit:
            raise BadUsage(f"there is no commit on a branch called {branch}; commit, or set `branch` in {SETTINGS}")
        return Base(commit=commit, tree=self.trees.without_governed(commit))

    def keep(self, commit: str) -> None:
        """Keep a base from `git gc`, even if its branch is rewritten: patches apply to it."""
        self.git.run("update-ref", f"refs/sowloop/bases/{commit}", commit)
