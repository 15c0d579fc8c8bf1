"""Check several proposals at once, as a merge queue does, so that the suite runs no more often than it would for one.

Each is judged by its own terms, on the tree that has them all. Each still gets its own commit, but only the last of
those is a tree that the checks have seen. So once the first has landed the rest must follow, and a note of their
warrants lets the next command see to that after a crash.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sowloop.checks.merged import check_merged
from sowloop.core.records.evidence import Run
from sowloop.core.records.kinds import Base, Batch, Recheck
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.rules.verdict import holds
from sowloop.core.terms.check import Check
from sowloop.log.writer import LogWriter
from sowloop.review.combination import Combination
from sowloop.review.recheck import environment_of, ruled, unchecked
from sowloop.store.files import write_durably
from sowloop.store.project import Project
from sowloop.workspace.manager import WorkspaceManager

_ALIKE_FOR_ALL = ("base", "deliverable", "base_tests")  # the trees that depend on no member's item


class Place(NamedTuple):
    """A proposal's place in a batch that holds: the tree before it, the tree with it, and its recheck's id."""

    onto: str
    tree: str
    recheck: str


def check_batch(
    writer: LogWriter, workspaces: WorkspaceManager, tip: Base, combination: Combination
) -> dict[str, Place]:
    """Log a recheck of each member, and return their places by proposal. If any doesn't hold, do neither."""
    members, trees = combination.members, [tip.tree, *combination.trees]
    batch = Batch(proposals=tuple(member.id for member in members), tree=trees[-1])
    made: dict[tuple[object, Check], dict[tuple[str, int], Run]] = {}
    records: list[Recheck] = []
    for member, onto, tree in zip(members, trees, trees[1:], strict=False):
        terms, given = member.order.start.terms, unchecked(writer.index, member, onto, tree)
        with environment_of(workspaces, member, tip.tree) as environment:
            checks = environment.contract.checks_for(given.change.changed, given.closed)
            shared = {
                check.id: made.setdefault(((terms.sow_text, terms.hidden), check), {})
                for check in checks
                if check.origin != "item"
            }
            known = [run for runs in shared.values() for run in runs.values()]
            evidence = check_merged(environment, given, tree=batch.tree, known=known)
        for run in evidence.runs:
            if run.check in shared and run.on in _ALIKE_FOR_ALL:
                shared[run.check][run.on, run.number] = run.replace(reused=True)
        record, ruling = ruled(writer.project, member, tip, evidence)
        if not holds(member.order.ruling, ruling):
            return {}
        records.append(record.replace(batch=batch))
    writer.project.keep(tip.commit)
    with writer.index:
        ids = [writer.append(record).id for record in records]
    return {member.id: Place(*place) for member, *place in zip(members, trees, trees[1:], ids, strict=False)}


def begin(project: Project, warrants: Iterable[Warrant]) -> None:
    """Note the approvals of a batch, before the first of them lands."""
    write_durably(note_of(project), "".join(warrant.text for warrant in warrants).encode())


def unfinished(writer: LogWriter) -> Sequence[Warrant]:
    """Return the approvals of a batch that a crash kept from landing."""
    note = note_of(writer.project)
    warrants = Warrant.parse_all(note.read_text(encoding="utf-8")) if note.exists() else []
    with writer.index as index:
        return [warrant for warrant in warrants if warrant.subject(Choice).proposal in index.state.proposals]


def note_of(project: Project) -> Path:
    """Return the file that exists while a batch is landing."""
    return project.state / "approving-batch"
