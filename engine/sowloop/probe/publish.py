"""Carry the log on a git branch of its own, which holds nothing but `witnesses/`."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sowloop.audit.auditor import Audit, audit
from sowloop.audit.named import named_by
from sowloop.model.entry import Entry
from sowloop.model.errors import BadUsage, Denied
from sowloop.model.note import Checkpoint
from sowloop.store.git import ENGINE_IDENTITY
from sowloop.store.log import SEGMENT, LogFolder
from sowloop.store.project import Project
from sowloop.store.trees import FILE, Leaf

BRANCH = "sowloop-witnesses"
# Inside the folder, so that it comes along when only the folder is checked out.
_VERBATIM = b"* -text -filter -ident -working-tree-encoding\n"
_LAYOUT = re.compile(r"witnesses/(checkpoint|engine\.pem|log/\d{6,}\.jsonl|blobs/[0-9a-f]{2}/[0-9a-f]{64})")


@dataclass(frozen=True)
class Publication:
    commit: str
    records: int
    changed: bool


def publish(project: Project, *, private: bool = False) -> Publication:
    """Commit the log and its evidence to the branch. Raises Denied unless it audits, and grew from what was there."""
    log, trees, git, ref = project.log, project.trees, project.git, f"refs/heads/{BRANCH}"
    tip = published_ref(project)
    parent = git.commit_of(tip) if tip else None
    project.promisor.fetch(*filter(None, [parent]))
    named: set[str] = set()

    def gather(entry: Entry, _: int) -> None:
        evidence, withheld = named_by(entry.body)
        named.update(evidence, (name for name in withheld if private and name in log.blobs))

    kept = trees.read(parent, ["witnesses/checkpoint"]) if parent else {}
    result = audit(log, since=next(map(Checkpoint.parse, kept.values()), None), watch=gather)
    if not result.ok:
        raise Denied(f"nothing was published, since {result.findings[0].message}; see `sowloop audit`")
    before = git.line("rev-parse", f"{parent}^{{tree}}") if parent else trees.empty()
    tree = trees.edit(before, _files(project, result, named, before))
    if parent and tree == before:
        commit = parent
    else:
        git.run("unpack-objects", "-q", stdin=trees.pack(tree, before))
        message = f"Publish {result.records:,} records"
        commit = git.having(**ENGINE_IDENTITY).line(
            "commit-tree", "-m", message, *(["-p", parent] if parent else []), tree
        )
    git.run("update-ref", "-m", "sowloop publish", ref, commit, git.commit_of(ref) or "")
    return Publication(commit, result.records, commit != parent)


def _files(project: Project, audited: Audit, blobs: set[str], before: str) -> dict[str, Leaf]:
    """What was audited, and no more: a tick may have appended since."""
    log, trees = project.log, project.trees
    assert audited.checkpoint
    assert audited.keyring
    last = (audited.records - 1) // SEGMENT * SEGMENT
    contents = {
        log.folder / ".gitattributes": _VERBATIM,
        log.checkpoint_file: audited.checkpoint.note.data,
        log.engine_pem: audited.keyring.engine_key.pem.encode(),
        log.segment(last): b"".join(line.data + b"\n" for line in log.lines(audited.records, last)),
    }
    published = {project.root / path for path in trees.leaves(before)}
    whole = [*map(log.segment, range(0, last, SEGMENT)), *({*map(log.blobs.path, blobs)} - published)]
    ids = {path: trees.put(data) for path, data in contents.items()} | dict(
        zip(whole, trees.put_files(whole), strict=True)
    )
    return {path.relative_to(project.root).as_posix(): Leaf(FILE, id) for path, id in ids.items()}


@contextmanager
def published_log(project: Project, revision: str) -> Iterator[LogFolder]:
    """The log that a commit carries, laid out in a temporary folder."""
    commit = project.git.commit_of(revision)
    if not commit:
        raise BadUsage(f"there is no commit called {revision}; fetch it, as with `git fetch origin {BRANCH}`")
    project.promisor.fetch(commit)
    # Only names that a log has, and only as plain files: whoever made the commit chose both.
    leaves = {
        path: leaf.id
        for path, leaf in project.trees.leaves(commit).items()
        if _LAYOUT.fullmatch(path) and leaf.mode == FILE
    }
    with tempfile.TemporaryDirectory(prefix="sowloop-") as folder:
        for path, data in zip(leaves, project.trees.contents(list(leaves.values())), strict=True):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(data)
        yield LogFolder(Path(folder, "witnesses"))


def published_ref(project: Project) -> str | None:
    """The branch, or a remote's copy of it: whichever holds all the others."""
    git, patterns = project.git, (f"refs/heads/{BRANCH}", f"refs/remotes/*/{BRANCH}")
    refs = git.line("for-each-ref", "--format=%(refname)", *patterns).split()
    for ref in refs:
        if not git.run("rev-list", "-1", *refs, f"^{ref}", "--"):
            return ref
    if refs:
        raise Denied(f"{' and '.join(refs)} have diverged, so the log has forked; audit each, with --ref")
    return None
