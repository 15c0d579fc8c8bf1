"""Reach remotes: the branch that `branch: origin/main` names, and what a partial clone lacks."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sowloop.core.errors import MachineFault
from sowloop.store.git import FETCH_OPTIONS, Git, GitFailed

DECISIONS = "refs/sowloop/decisions/"  # what owners have signed in their own clones
_IMPATIENT = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "30"}  # a byte a second, for so many seconds


@dataclass(frozen=True)
class Upstream:
    """A branch on a remote."""

    remote: str
    branch: str

    @property
    def ref(self) -> str:
        """The full name of its remote-tracking ref."""
        return f"refs/remotes/{self.remote}/{self.branch}"

    @property
    def refspec(self) -> str:
        """What to `get` to bring that ref up to date."""
        return f"+refs/heads/{self.branch}:{self.ref}"

    def get(self, git: Git, *refspecs: str) -> None:
        """Fetch from the remote. Raises GitFailed."""
        self.run(git, "fetch", *FETCH_OPTIONS, refs=refspecs)

    def put(self, git: Git, refspec: str, *options: str) -> None:
        """Push one ref to the remote, and nothing that the user's settings would add. Raises GitFailed."""
        self.run(git, "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", *options, refs=[refspec])

    def run(self, git: Git, *command: str, refs: Sequence[str]) -> str:
        """Run a command that talks to the remote, and return its output. Raises GitFailed."""
        try:
            return git.having(**_IMPATIENT).line(*command, "--end-of-options", self.remote, *refs)
        except GitFailed as error:  # the remote's address may hold a token
            raise GitFailed(command[0], re.sub(r"://[^/@\s]*@", "://", error.said)) from None

    def fetch(self, git: Git) -> None:
        """Fetch the branch and any decisions. If that fails, only warn, so that work goes on from the last tip."""
        try:
            self.get(git, self.refspec, f"+{DECISIONS}*:{DECISIONS}*")
        except GitFailed as error:
            message = "could not fetch %s/%s, so its last known tip stands: %s"
            logging.getLogger("sowloop").warning(message, self.remote, self.branch, error.said.partition("\n")[0])


def upstream_of(git: Git, branch: str) -> Upstream | None:
    """Return the remote branch with this name, or None if there is a local one or no such remote."""
    if "/" not in branch or git.commit_of(f"refs/heads/{branch}"):
        return None
    remotes = [remote for remote in git.line("remote").split("\n") if branch.startswith(f"{remote}/")]
    remote = max(remotes, key=len, default=None)
    return Upstream(remote, branch.removeprefix(f"{remote}/")) if remote else None


@dataclass(frozen=True)
class Promisor:
    """The remotes that have promised a partial clone the objects that it left out.

    Git fetches those on demand only in the user's repository. The engine's own borrows only what is there already.
    """

    git: Git
    objects: Path

    def fetch(self, *commits: str, history: bool = False) -> None:
        """Fetch any missing files of these commits and, with `history`, of their ancestors."""
        if not (commits and any(self.objects.glob("pack/*.promisor"))):
            return
        asked: set[str] = set()
        # A tree that arrives may name more that is missing.
        while missing := self._missing(commits, history):
            said = self._ask(missing) if asked.isdisjoint(missing) else "its remote didn't send them"
            if said is not None:
                raise MachineFault(f"this partial clone lacks files of {commits[0][:12]}, and can't fetch them: {said}")
            asked.update(missing)

    def _missing(self, commits: tuple[str, ...], history: bool) -> list[str]:
        reach = () if history else ("--no-walk",)
        listed = self.git.line("rev-list", "--objects", "--quiet", "--missing=print", *reach, *commits, "--")
        return [line.removeprefix("?") for line in listed.split()]

    def _ask(self, ids: list[str]) -> str | None:
        """Fetch objects as git's own lazy fetch does. Return None, or why no remote gave them."""
        said = "no remote is its promisor"
        keys = self.git.fields("config", "-z", "--name-only", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1))
        for key in keys:
            remote = key.removeprefix("remote.").removesuffix(".promisor")
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", *FETCH_OPTIONS, "--filter=blob:none", "--stdin")
            done = self.git.attempt(*fetch, "--end-of-options", remote, stdin="\n".join(ids).encode())
            if not done.returncode:
                return None
            said = done.stderr.decode(errors="replace").partition("\n")[0]
        return said
