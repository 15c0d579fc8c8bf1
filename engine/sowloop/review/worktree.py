"""Check a work order's deliverable out in a scratch worktree, for a person to run and read."""

import tempfile
from pathlib import Path

from sowloop.core.errors import Denied
from sowloop.review.checkout import worktrees
from sowloop.review.commit import commit, subject, with_governed
from sowloop.review.queue import Pending
from sowloop.review.stack import merge_work
from sowloop.store.files import require_vacant
from sowloop.store.git import Git
from sowloop.store.project import Project

_PREFIX = "sowloop-try-"


def check_out(project: Project, proposal: Pending, folder: Path | None = None) -> Path:
    """Check out the tree that was judged, as one commit on its base. A scratch worktree that has it is reused."""
    name, base = f"{_PREFIX}{proposal.id[:12]}-", proposal.order.start.base
    made = next((path for path, _ in worktrees(project) if path.name.startswith(name)), None)
    if folder:
        require_vacant(folder)
    elif made:
        return made
    if not project.trees.holds(base.commit):
        raise Denied(f"the commit that it was made on, {base.commit[:12]}, is not in this repository")
    tree = with_governed(project, merge_work(project, proposal.order, base.tree), base.commit)
    # With no `Witness:` trailer, since nobody has approved it.
    trial = commit(project, f"{subject(proposal)}\n\nWork order {proposal.id[:12]}, to try.\n", tree, base.commit, {})
    folder = (folder or Path(tempfile.mkdtemp(prefix=name))).resolve()
    project.git.run("worktree", "add", "--quiet", "--detach", folder, trial)
    return folder


def clean(project: Project) -> tuple[list[Path], list[Path]]:
    """Remove the scratch worktrees. Returns those removed, and those kept because someone has worked in them."""
    removed: list[Path] = []
    kept: list[Path] = []
    for folder in [folder for folder, _ in worktrees(project) if folder.name.startswith(_PREFIX)]:
        untouched = Git.in_checkout(folder).line("log", "-1", "--format=%b").strip().endswith(", to try.")
        gone = untouched and not project.git.attempt("worktree", "remove", folder).returncode
        (removed if gone else kept).append(folder)
    return removed, kept
