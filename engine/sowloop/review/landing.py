"""The end of the stage "land": put an approval's commit on its branch, log the decision, and update the checkout.

The branch moves first, and only if it is still where the approval was planned. A note of the plan is written before
that, so that after a crash the next command finds either that nothing happened, or what is left to do.
"""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import field

from sowloop.core.encoding import GitId, Record
from sowloop.core.errors import BadEvidence, Denied, SowloopError
from sowloop.core.records.kinds import Decision, Landing
from sowloop.log.writer import LogWriter
from sowloop.review.commit import index_rows
from sowloop.review.edits import Rewrite
from sowloop.store.files import locked, write_durably
from sowloop.store.git import Git, GitFailed
from sowloop.store.project import Project

_warn = logging.getLogger("sowloop").warning


class Plan(Record):
    """All that an approval will do. It is saved first, so that another command can finish after a crash."""

    proposal: str
    decision: Decision
    checkout: str = ""  # the working tree that has the branch, if one does
    code: GitId  # the tree that git is to bring that checkout to
    written: tuple[Rewrite, ...] = ()  # governed files, in the project's own working tree
    staged: dict[str, GitId] = field(default_factory=dict)  # and in its index

    @property
    def landing(self) -> Landing:
        """The commit, and the branch that it goes on."""
        assert self.decision.landing
        return self.decision.landing

    @property
    def ref(self) -> str:
        """The branch's full ref name."""
        return f"refs/heads/{self.landing.branch}"


def deciding(project: Project, *, wait: bool = True) -> AbstractContextManager[bool]:
    """Take the lock that lets one decision be made at a time."""
    return locked(project.state / "approve.lock", wait=wait)


def land(writer: LogWriter, plan: Plan) -> None:
    """Carry out the plan. Raises Denied, with nothing changed, if the branch has moved or can't be written."""
    project, landing, note = writer.project, plan.landing, _note(writer.project)
    write_durably(note, plan.encode())
    with writer.index:
        if not _awaits(writer, plan):
            note.unlink()
            raise Denied("a later run of its item took its place while it was being approved")
        expected = "" if landing.pending else landing.parent
        moved = project.git.attempt("update-ref", "-m", "sowloop approve", plan.ref, landing.commit, expected)
        if moved.returncode:
            note.unlink()
            if not landing.pending and project.git.commit_of(plan.ref) != landing.parent:
                raise Denied(f"{landing.branch} moved while this was being approved; approve it again")
            said = moved.stderr.decode(errors="replace").strip()
            raise Denied(f"{landing.branch} can't be written. Git says: {said}")
        try:
            writer.append(plan.decision)
        except (SowloopError, OSError):
            if _awaits(writer, plan):
                _roll_back(project, plan)
            raise
    _update_checkout(project, plan)


def resume(writer: LogWriter) -> None:
    """Finish an approval that a crash cut short. The caller holds the `deciding` lock."""
    project, note = writer.project, _note(writer.project)
    if not note.exists():
        return None
    plan = Plan.decode(note.read_bytes())
    if project.git.attempt("merge-base", "--is-ancestor", plan.landing.commit, plan.ref).returncode:
        return note.unlink()
    _warn("finishing the approval of %s, which was interrupted", plan.decision.item)
    try:
        if _awaits(writer, plan):
            writer.append(plan.decision)
    except BadEvidence as fault:  # its seal was revoked, or its owner removed, since the crash
        _warn("that approval no longer stands: %s", fault)
        return _roll_back(project, plan)
    return _update_checkout(project, plan)


def _awaits(writer: LogWriter, plan: Plan) -> bool:
    with writer.index as index:
        return plan.proposal in index.state.proposals


def _roll_back(project: Project, plan: Plan) -> None:
    """Move the branch back, since no commit may stay on it without its decision in the log."""
    landing = plan.landing
    back = ("-d", plan.ref) if landing.pending else (plan.ref, landing.parent)
    if project.git.attempt("update-ref", *back, landing.commit).returncode:
        _warn("commit %s is on %s with no decision in the log; revert it", landing.commit[:12], landing.branch)
    _note(project).unlink()


def _update_checkout(project: Project, plan: Plan) -> None:
    landing = plan.landing
    for rewrite in plan.written:
        rewrite.apply(project)
    try:
        git = Git.in_checkout(Path(plan.checkout)) if plan.checkout else None
        if git and git.commit_of("HEAD") == landing.commit:
            git.run("update-index", "-z", "--index-info", stdin=index_rows(plan.staged))
            git.run("update-index", "-q", "--refresh", ok=(0, 1))
            git.run("read-tree", "-m", "-u", landing.parent, plan.code)
    except GitFailed as error:
        _warn(
            "the approval is commit %s, but %s still shows the files as before it, so a commit there would undo it."
            " Run `git read-tree -m -u %s %s` there. Git says: %s",
            *(landing.commit[:12], plan.checkout, landing.parent[:12], plan.code[:12], error.said),
        )
    _note(project).unlink()


def _note(project: Project) -> Path:
    return project.state / "approving"
