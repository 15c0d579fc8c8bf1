"""Comments on the lines of a change, written out as the one text that its agent is told.

That text is a decline's reason, so an owner signs exactly what the agent reads:

    Mostly right.

    src/calc.py:7
         6 | def neg(a):
    >    7 | TEMP = 1
    Take this out
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sowloop.audit.record_blobs import private_patches
from sowloop.core.errors import BadUsage
from sowloop.core.records.warrant import Choice
from sowloop.core.terms.config import nearest
from sowloop.core.text import visible
from sowloop.review.diff import DiffLine
from sowloop.review.sources import Sources
from sowloop.review.summary import WorkOrderSummary

MAX_TEXT = 50_000  # characters of a reason with its comments and their lines
_AROUND, _MAX_QUOTED, _MAX_WIDTH = 2, 30, 300  # lines on each side; lines in all; characters of a line
_PLACE = re.compile(r"(?s)(?:\./)?(.+):(-?)([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")


@dataclass(frozen=True)
class Comment:
    """What a reviewer says of the lines `first` to `last` of a changed file."""

    path: str
    first: int
    last: int
    text: str
    removed: bool = False  # the numbers are those of the file before the change

    @classmethod
    def at(cls, place: str, text: str) -> "Comment":
        """Parse `PATH:7`, `PATH:7-9`, or `PATH:-7` for a line that the change removes. Raises BadUsage."""
        found = _PLACE.fullmatch(place.strip())
        if not found or int(found[4] or found[3]) < int(found[3]):
            raise BadUsage(
                "a comment's place is PATH:LINE, as in src/calc.py:7 or src/calc.py:7-9, or src/calc.py:-7 for a line"
                f" that was removed; found {place[:200]!r}"
            )
        if not text.strip():
            raise BadUsage(f"the comment on {place} is empty")
        return cls(found[1], int(found[3]), int(found[4] or found[3]), text.strip(), bool(found[2]))

    @property
    def place(self) -> str:
        """The lines, as `at` reads them."""
        return f"{self.path}:{'-' * self.removed}{self.first}" + f"-{self.last}" * (self.last > self.first)


def decline(summary: WorkOrderSummary, reason: str, comments: Sequence[Comment], sources: Sources) -> Choice:
    """Return what an owner signs to decline a proposal with comments. Raises BadUsage if one names no line of it."""
    if not comments:
        return summary.proposal.decline(reason)
    choice = summary.proposal.decline(reason.strip() or "See the comments on these lines.")
    text = "\n\n".join([choice.reason, *(written(summary, comment, sources) for comment in comments)])
    if len(text) > MAX_TEXT:
        raise BadUsage(f"with their lines, the comments come to {len(text):,} characters; the most is {MAX_TEXT:,}")
    return choice.replace(reason=text)


def written(summary: WorkOrderSummary, comment: Comment, sources: Sources) -> str:
    """Return a comment under its place and the lines that it is about. Raises BadUsage if there are none such."""
    head = comment.place + " (before the change)" * comment.removed
    if summary.withheld:
        return f"{head}\n{comment.text}"
    diffs = {row.diff.path: row.diff for row in summary.files}
    if comment.path not in diffs:
        raise BadUsage(f"the proposal doesn't change {comment.path}; {nearest(comment.path, diffs)}")
    diff = diffs[comment.path]
    lines = _in_diff(comment, sources.whole(diff) or list(diff.lines()))
    # The log is published, and a patch that may hold a secret is not.
    private = summary.order.evidence.change.patch in private_patches(summary.order)
    return "\n".join([head, *([] if private else lines), comment.text])


def _in_diff(comment: Comment, lines: list[DiffLine]) -> list[str]:
    side = {number: line.text for line in lines if (number := line.old if comment.removed else line.new)}
    for number in (comment.first, comment.last):
        if number not in side:
            known = f"the last is {max(side)}" if side else "it has none" + " left" * (not comment.removed)
            hint = "" if comment.removed else f". For a line that was removed, write {comment.path}:-{number}"
            raise BadUsage(f"the change shows no line {number} of {comment.path}; {known}{hint}")
    return quoted(comment, side)


def quoted(comment: Comment, side: dict[int, str]) -> list[str]:
    """Return a comment's lines with those around them, given the lines of its file by number."""
    numbers = [number for number in side if comment.first - _AROUND <= number <= comment.last + _AROUND]
    rows = [
        f"{'>' if comment.first <= number <= comment.last else ' '}{number:>5} | {visible(side[number][:_MAX_WIDTH])}"
        for number in numbers
    ]
    return rows if len(rows) <= _MAX_QUOTED else [*rows[: _MAX_QUOTED - 5], "   ... |", *rows[-4:]]
