"""Find the working tree that has a branch checked out, and check that it can follow an approval without loss."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from sowloop.core.errors import Denied
from sowloop.core.text import abbreviate
from sowloop.store.git import Git, GitFailed, terminated
from sowloop.store.project import Project

_STAGE = ("update-index", "--add", "--remove", "-z", "--stdin")


def worktrees(project: Project) -> Iterator[tuple[Path, str]]:
    """Yield each working tree that still exists, with the ref of its branch, which is empty if it has none."""
    for block in project.git.line("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        about = dict(field.partition(" ")[::2] for field in block.split("\0"))
        folder = Path(about["worktree"])
        if "bare" not in about and folder.is_dir():
            yield folder.resolve(), about.get("branch", "")


def checkout_of(project: Project, branch: str) -> Path | None:
    """Return the working tree that has the branch. Raises Denied during a rebase, which could then not finish."""
    wanted = f"refs/heads/{branch}"
    for folder, ref in worktrees(project):
        if ref == wanted:
            return folder
        rebased = () if ref else Project.find(folder).git_dir.glob("rebase-*/head-name")
        if any(os.fsdecode(file.read_bytes()).strip() == wanted for file in rebased):
            raise Denied(f"{branch} is being rebased in {folder}; finish that first")
    return None


def require_room(checkout: Path, parent: str, tree: str) -> None:
    """Raise Denied if bringing the checkout from its commit to the tree would lose anything that isn't committed."""
    git = Git.in_checkout(checkout).having(GIT_LITERAL_PATHSPECS="1")
    if any(map(git.commit_of, ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"))):
        raise Denied(f"a merge or a cherry-pick is under way in {checkout}; finish it first")
    lock = checkout / git.line("rev-parse", "--git-path", "index.lock")
    if lock.exists():
        raise Denied(f"git's index is locked. If no git command is running, remove {lock}; then approve it again")
    names = ("-z", "--name-only", "--no-renames")
    changed = git.fields("diff-tree", "-r", *names, parent, tree)
    try:
        git.run("update-index", "-q", "--refresh", ok=(0, 1))
        unstaged, staged = {*git.fields("diff-files", *names)}, {*git.fields("diff-index", "--cached", *names, parent)}
        at_risk = sorted((unstaged | staged).intersection(changed))
        # Git would write over an ignored file without a word.
        in_the_way = _untracked(git, git.fields("diff-tree", "-r", *names, "--diff-filter=A", parent, tree))
        touched = [*at_risk, *in_the_way]
        if touched and (unstaged & staged).isdisjoint(touched) and _already_as_in(git, tree, touched):
            git.run(*_STAGE, stdin=terminated(touched))  # as after `judge` on the working tree; nothing is lost
        elif at_risk:
            raise Denied(f"it would overwrite your uncommitted edits to {abbreviate(at_risk)}; commit or stash them")
        elif in_the_way:
            raise Denied(f"untracked files are in the way: {abbreviate(in_the_way)}; move them")
        git.run("read-tree", "--dry-run", "-m", "-u", parent, tree)
    except GitFailed as error:
        raise Denied(f"{checkout} can't be brought up to date. Git says: {error.said}") from None


def _already_as_in(git: Git, tree: str, paths: list[str]) -> bool:
    """Say whether these working files are just what the tree has."""
    with TemporaryDirectory() as folder:
        staging = git.having(GIT_INDEX_FILE=Path(folder, "index"))
        staging.run("read-tree", tree)
        return not staging.attempt(*_STAGE, stdin=terminated(paths)).returncode and staging.line("write-tree") == tree


def _untracked(git: Git, added: list[str]) -> list[str]:
    """Return the untracked files that are at these paths, under them, or where they need a folder."""
    folders = {str(folder) for path in added for folder in PurePosixPath(path).parents}
    not_folders = [path for path in folders if (git.cwd / path).is_symlink() or not (git.cwd / path).is_dir()]
    present = [path for path in (*added, *not_folders) if os.path.lexists(git.cwd / path)]
    return git.fields("ls-files", "-z", "--others", "--", *present) if present else []
