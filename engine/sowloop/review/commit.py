"""Make commits in the user's repository from the engine's trees, touching neither its index nor its files."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sowloop.core.markup import as_subject, for_forge
from sowloop.core.paths import is_governed
from sowloop.core.text import one_line
from sowloop.review.queue import Pending
from sowloop.store.git import ENGINE_IDENTITY, Git, terminated
from sowloop.store.project import Project
from sowloop.store.trees import FILE, Conflict

MAX_SUBJECT = 120


def with_governed(project: Project, tree: str, parent: str) -> str:
    """Copy one of the engine's trees into the user's repository, add the parent's governed paths, and return it."""
    git = project.git
    git.run("unpack-objects", "-q", stdin=project.trees.pack(tree, project.trees.without_governed(parent)))
    kept = [row for row in git.fields("ls-tree", "-z", parent) if is_governed(row.partition("\t")[2])]
    rows = (*project.trees.git.fields("ls-tree", "-z", tree), *kept)
    return git.line("mktree", "-z", stdin=terminated(rows))


def subject(proposal: Pending) -> str:
    """Return the item's title, which anyone may have written, in a form that is safe as a commit's subject."""
    return as_subject(one_line(" ".join(proposal.order.start.title.split()))[:MAX_SUBJECT])


def commit_message(proposal: Pending, approver: str = "") -> str:
    """Return the message of a proposal's commit, which ends with its `Witness:` trailer. `approver` is a key's id."""
    order, approval = proposal.order, f"Approved-by: {approver}\n" if approver else ""
    return (
        f"{subject(proposal)}\n\n"
        f"{for_forge(f'Item {order.item}, under SOW {order.start.terms.sow}.')}\n"
        f"{order.ruling.verdict.capitalize()}: {order.ruling.meaning}.\n\n"
        f"{approval}Witness: {proposal.id}\n"
    )


def commit(
    project: Project,
    message: str,
    tree: str,
    parent: str,
    blobs: Mapping[str, str],
    author: str = "",
    merged: Sequence[str] = (),
) -> str:
    """Make a commit of the tree with these blobs at these paths, and return its id. No branch is moved.

    `author` is `NAME <EMAIL>`. Without one, the commit is the user's. `merged` has any further parents.
    """
    with tempfile.TemporaryDirectory(dir=project.state) as folder:
        git = project.git.having(GIT_INDEX_FILE=Path(folder, "index"))
        if blobs:
            git.run("read-tree", tree)
            git.run("update-index", "-z", "--index-info", stdin=index_rows(blobs))
            tree = git.line("write-tree")
        git = _as_someone(git)
        name, _, email = author.removesuffix(">").rpartition(" <")
        if name:
            git = git.having(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email)
        return git.line("commit-tree", *(f"-p{each}" for each in (parent, *merged)), tree, stdin=message.encode())


def merge_commit(project: Project, first: str, second: str) -> str:
    """Make a commit that merges two others and adds nothing, and return its id. Raises Conflict."""
    trees = project.trees
    tree, *conflicts = next(trees.merges_of((first, second))) or ("", "their histories")
    if conflicts:
        raise Conflict(tuple(conflicts))
    project.git.run("unpack-objects", "-q", stdin=trees.pack(tree, f"{first}^{{tree}}"))
    message = "Merge the approved changes that the next one is built on"
    return _as_someone(project.git).line("commit-tree", "-p", first, "-p", second, "-m", message, tree)


def _as_someone(git: Git) -> Git:
    return git.having(**ENGINE_IDENTITY) if git.attempt("var", "GIT_COMMITTER_IDENT").returncode else git


def index_rows(blobs: Mapping[str, str]) -> bytes:
    """Format blobs, by path, as input for `git update-index -z --index-info`."""
    return terminated(f"{FILE} {blob}\t{path}" for path, blob in blobs.items())
