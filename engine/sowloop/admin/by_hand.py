"""Find what `judge` is asked about: a commit that was made outside the loop, and the item that it is the work of."""

from collections.abc import Sequence
from pathlib import Path

from sowloop.admin.add import add
from sowloop.core.errors import BadUsage, Denied
from sowloop.core.terms.schema import ItemKind
from sowloop.store.project import Project
from sowloop.store.project_files import current_project_files
from sowloop.store.upstream import upstream_of
from sowloop.store.working_tree import commit_working_tree


def commit_named(project: Project, revision: str | None) -> str:
    """Return the commit that a revision names or, with none, a commit of the working tree. Raises BadUsage."""
    commit = commit_working_tree(project) if revision is None else project.git.commit_of(revision)
    if not commit:
        raise BadUsage(
            f"{revision} names no commit in this repository; fetch it, or leave it out to judge the files here"
        )
    return commit


def item_for(project: Project, task: str, checks: Sequence[str], kind: ItemKind | None, sow: str | None) -> str:
    """Return the open item that `judge` made for this task before, so that its tests are written once, or add one."""
    for name, source in current_project_files(project, project.settings(), fetch=False).items.items():
        item = source.form
        if item and item.by_hand and item.status == "open" and sow in (None, item.sow):
            asked = item.task.strip(), [check.run for check in item.checks], item.kind
            if asked == (task.strip(), [*checks], kind):
                return name
    return Path(add(project, task, checks=checks, sow=sow, kind=kind, by_hand=True).path).stem


def refuse_own_terms(project: Project, item: str) -> None:
    """Raise Denied if the checked-out branch has committed a change to the item. A SOW is guarded by its seal."""
    git, branch = project.git, project.settings().branch
    if upstream_of(git, branch):  # then the terms are read from the remote's tip
        return
    since = f"{project.base(branch).commit}...HEAD"
    changed = git.fields("diff", "-z", "--name-only", "--no-renames", since, "--", "backlog")
    edited = [path for path in changed if Path(path).stem == item]
    if edited:
        raise Denied(
            f"the branch that is checked out changes {edited[0]}, and can't be judged by its own terms;"
            f" switch to {branch}, and name the branch: `sowloop judge BRANCH`"
        )
