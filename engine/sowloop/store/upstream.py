"""A branch that lives on a remote, as `branch: origin/main` names it. The loop fetches it, and never pushes."""

import logging
from dataclasses import dataclass

from sowloop.store.git import QUIETLY, Git, GitFailed


@dataclass(frozen=True)
class Upstream:
    remote: str
    branch: str

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"

    def fetch(self, git: Git) -> None:
        """If the remote can't be reached, warn: work goes on from the last tip that was fetched."""
        try:
            git.run("fetch", *QUIETLY, "--end-of-options", self.remote, f"+refs/heads/{self.branch}:{self.ref}")
        except GitFailed as error:
            logging.getLogger("sowloop").warning(
                "could not fetch %s/%s, so its last known tip stands: %s",
                *(self.remote, self.branch, error.said.partition("\n")[0]),
            )


def upstream_of(git: Git, branch: str) -> Upstream | None:
    """None for a local branch, which wins if there is one of that name."""
    if "/" not in branch or git.commit_of(f"refs/heads/{branch}"):
        return None
    remotes = [remote for remote in git.line("remote").split("\n") if branch.startswith(f"{remote}/")]
    remote = max(remotes, key=len, default=None)
    return Upstream(remote, branch.removeprefix(f"{remote}/")) if remote else None
