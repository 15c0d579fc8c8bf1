"""A partial clone, whose remote has promised the objects that it left out.

Git fetches those as it meets them, but only in the user's repository. The engine's own borrows what is there already.
"""

from dataclasses import dataclass
from pathlib import Path

from sowloop.model.errors import MachineFault
from sowloop.store.git import QUIETLY, Git


@dataclass(frozen=True)
class Promisor:
    git: Git
    objects: Path

    def fetch(self, *commits: str, history: bool = False) -> None:
        """See that every file of these commits is here. A full clone has them."""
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
        """Why no remote gave them, if none did. The options are those of git's own lazy fetch."""
        said = "no remote is its promisor"
        keys = self.git.fields("config", "-z", "--name-only", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1))
        for key in keys:
            done = self.git.attempt(
                *("-c", "fetch.negotiationAlgorithm=noop", "fetch", *QUIETLY, "--filter=blob:none", "--stdin"),
                *("--end-of-options", key.removeprefix("remote.").removesuffix(".promisor")),
                stdin="\n".join(ids).encode(),
            )
            if not done.returncode:
                return None
            said = done.stderr.decode(errors="replace").partition("\n")[0]
        return said
