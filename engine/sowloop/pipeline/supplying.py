"""Make a deliverable of a commit that came from outside the loop."""

import re

from sowloop.core.errors import Denied
from sowloop.core.records.kinds import Base, Supplied
from sowloop.core.text import one_line
from sowloop.store.project import Project
from sowloop.store.trees import Conflict

MAX_AUTHOR = 300  # characters


def supplied_from(project: Project, base: Base, commit: str, since: str | None = None) -> Supplied:
    """Merge a commit onto a base, and return the result as a deliverable. Its changes to the terms are left out.

    Args:
        commit: The full id of a commit in the repository.
        since: The commit from which its change is measured. By default, where it forked from the base's commit.

    Raises:
        Denied: It shares no history with the base, or doesn't merge onto it.
    """
    git, trees = project.git, project.trees
    if trees.lacking(filter(None, (commit, since))):
        raise Denied(f"commit {commit[:12]}, or the one that it is measured from, is not in this repository")
    fork = since or git.line("merge-base", base.commit, commit, ok=(0, 1))
    if not fork:
        raise Denied(f"commit {commit[:12]} shares no history with the branch")
    try:
        tree = trees.merge(trees.without_governed(fork), base.tree, trees.without_governed(commit))
    except Conflict as conflict:
        raise Denied(f"commit {commit[:12]} doesn't merge onto the branch: {conflict}; rebase it") from None
    named = git.run("rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--format=%an <%ae>", commit)
    author = one_line(named.decode(errors="replace").strip())
    usable = len(author) <= MAX_AUTHOR and re.fullmatch(r"[^<>]*\w[^<>]* <[^<>]*>", author)  # or git would refuse it
    patch = project.blobs.put(trees.patch(base.tree, tree))
    return Supplied(patch=patch, commit=commit, author=author if usable else "")
