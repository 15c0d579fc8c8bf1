"""What is known of each line of a changed file: whether a test ran it, and the flags and planted faults at it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sowloop.review.diff import DiffLine
from sowloop.review.summary import FileRow, WorkOrderSummary
from sowloop.review.wording import cause


class Note(NamedTuple):
    """A remark that stands under a line."""

    title: str
    text: str


@dataclass(frozen=True)
class Annotations:
    """The marks on one file, by line of the changed text."""

    run: frozenset[int] = frozenset()
    unrun: frozenset[int] = frozenset()
    notes: tuple[tuple[int, Note], ...] = ()

    @classmethod
    def of(cls, summary: WorkOrderSummary, row: FileRow) -> "Annotations":
        """Collect them from a work order's evidence."""
        path, measures = row.diff.path, summary.assessment.measures
        lines = next((each for each in measures.lines if each.path == path), None)
        unrun = {each.line for each in measures.unrun if each.path == path}.union(lines.unrun if lines else ())
        faults = (each for each in summary.assessment.survived if each.path == path)
        notes = (
            *((flag.line, Note(f"Flag, {cause(flag.kind)}", flag.message)) for flag in row.flags),
            *((fault.line, Note("No test caught a planted fault", fault.fault)) for fault in faults),
        )
        return cls(frozenset(lines.run if lines else ()), frozenset(unrun), notes)

    def coverage(self, line: DiffLine) -> Literal["run", "unrun", ""]:
        """Say whether a test ran a line. Empty if it holds no changed statement, or was not measured."""
        return "unrun" if line.new in self.unrun else "run" if line.new in self.run else ""

    def by_line(self) -> dict[int | None, list[Note]]:
        """Return the notes by line. Those about the whole file are at line 0."""
        found: dict[int | None, list[Note]] = defaultdict(list)
        for line, note in self.notes:
            found[line].append(note)
        return dict(found)
