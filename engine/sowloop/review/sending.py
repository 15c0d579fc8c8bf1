"""Carry an owner's signed decisions by git, from their own clone to the loop.

Each push is one ref under `refs/sowloop/decisions/`, so two owners never conflict and no CI runs. Its commit holds one
file of warrants. Whoever can push can make such a ref, and only an owner's signature gives it any effect.
"""

from sowloop.core.encoding import digest
from sowloop.core.errors import BadUsage
from sowloop.core.records.warrant import Warrant
from sowloop.core.terms.document import MAX_BYTES
from sowloop.log.published import BRANCH, published_ref
from sowloop.store.git import ENGINE_IDENTITY
from sowloop.store.project import Project
from sowloop.store.trees import FILE
from sowloop.store.upstream import DECISIONS, Upstream

_NAME = "decisions.signed"


def remote_of_the_log(project: Project) -> Upstream:
    """Return the remote that this clone reads the log from. Raises BadUsage if there is none."""
    ref = published_ref(project, remote=True)
    if not ref:
        raise BadUsage(f"no remote has the log; on the loop's machine, run `sowloop publish` and push {BRANCH}")
    return Upstream(ref.removeprefix("refs/remotes/").removesuffix(f"/{BRANCH}"), BRANCH)


def send(project: Project, remote: Upstream, text: str) -> str:
    """Push signed warrants to a remote, and return their ref. Raises GitFailed."""
    git, ref = project.git.having(**ENGINE_IDENTITY), DECISIONS + digest(text.encode())[:32]
    blob = git.line("hash-object", "-w", "--stdin", "--no-filters", stdin=text.encode())
    tree = git.line("mktree", stdin=f"{FILE} blob {blob}\t{_NAME}\n".encode())
    remote.put(git, f"+{git.line('commit-tree', '-m', 'Signed decisions', tree)}:{ref}")
    return ref


def sent_refs(project: Project) -> list[str]:
    """Return the refs of decisions that have been fetched or pushed here, oldest first."""
    return project.git.line("for-each-ref", "--sort=creatordate", "--format=%(refname)", DECISIONS).split()


def sent_warrants(project: Project, ref: str) -> list[Warrant]:
    """Return the warrants in a ref, unverified. Raises BadEvidence if one can't be parsed."""
    file = f"{ref}:{_NAME}"
    size = project.git.attempt("cat-file", "-s", file).stdout
    if not size or int(size) > MAX_BYTES:
        return []
    return Warrant.parse_all(project.git.attempt("cat-file", "blob", file).stdout.decode(errors="replace"))
