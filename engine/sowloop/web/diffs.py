"""Lay out a work order's diffs as rows, and as gaps that stand for the rest.

A gap is either unchanged text, folded until the reader opens it, or lines that the page had no room for, which it
fetches later. So a page comes as quickly for a long change as for a short one. A file is named by a key, such as `c3`:
the letter of its group, and its number there.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import ClassVar, NamedTuple

from markupsafe import Markup

from sowloop.core.errors import BadUsage
from sowloop.review.annotations import Annotations, Note
from sowloop.review.detail import WorkOrderDetail
from sowloop.review.diff import DiffLine, FileDiff
from sowloop.review.sources import Sources
from sowloop.review.summary import FileRow
from sowloop.review.words import changed_words
from sowloop.web.syntax import MAX_WIDTH, Syntax, marked_up

FIRST, PART = 200, 1000  # rows that come with a page, and rows of each later part
_CONTEXT, _LEAD = 3, 20  # lines around a change; and before a line that was asked for
_DEFINITION = re.compile(r"[^\W\d]")  # git's own rule for the heading of a hunk


class Row(NamedTuple):
    """One line, ready to show."""

    line: DiffLine
    code: Markup
    cut: int  # characters that are left off its end
    coverage: str
    notes: list[Note]


class Block(NamedTuple):
    """A run of changed lines, which the side-by-side view sets in pairs, or of unchanged ones."""

    changed: bool
    rows: list[Row]


class Gap(NamedTuple):
    """Lines that are not shown, by their positions in `FileView.lines`. With no `span`, it is the whole file."""

    span: range | None = None
    folded: bool = False
    numbers: range = range(0)  # that they have in the changed file
    heading: str = ""  # the definition that the next line is in


@dataclass(frozen=True)
class FileView:
    """One file's diff, in the whole of the file's text where that can be had."""

    key: str
    diff: FileDiff
    sources: Sources
    row: FileRow | None = None  # None for what changed since an earlier attempt, which no check has judged
    marks: Annotations = Annotations()  # noqa: RUF009 (frozen)
    sides: str = ""  # whose lines take comments: "old new", "new" or neither

    @cached_property
    def lines(self) -> list[DiffLine]:
        """Every line, or only the patch's."""
        return self.sources.whole(self.diff) or list(self.diff.lines())

    def near(self, number: int) -> int:
        """Return a position a little before this line of the changed file. For line 0, the start."""
        at = next((at for at, line in enumerate(self.lines) if (line.new or 0) >= number), 0)
        return max(at - _LEAD, 0)

    def segments(self, span: range, room: int, begin: int = 0, opened: range = range(0)) -> list[Block | Gap]:
        """Lay out a span with at most `room` rows, the first at `begin` or later. Lines in `opened` aren't folded."""
        span, found = range(span.start, min(span.stop, len(self.lines))), list[Block | Gap]()
        at = min(max(begin, span.start), span.stop)
        if at > span.start:
            found.append(self._gap(range(span.start, at)))
        while at < span.stop:
            shown, end = self._wanted[at] or at in opened, at + 1
            while (
                end < span.stop and (self._wanted[end] or end in opened) == shown and not (shown and end - at >= room)
            ):
                end += 1
            if not room:
                return [*found, self._gap(range(at, span.stop))]
            found += self._blocks(range(at, end)) if shown else [self._gap(range(at, end))]
            room, at = room - (end - at) * shown, end
        return found

    @cached_property
    def _wanted(self) -> list[bool]:
        """Whether each line is shown unasked: it is near a change, or near a note."""
        wanted, noted = [False] * len(self.lines), self.marks.by_line()
        for at, line in enumerate(self.lines):
            if line.kind != "same" or line.new in noted or self.marks.coverage(line):
                first, last = max(at - _CONTEXT, 0), min(at + _CONTEXT + 1, len(wanted))
                wanted[first:last] = [True] * (last - first)
        runs = ((shown, len(list(run))) for shown, run in groupby(wanted))
        return [shown or size <= _CONTEXT for shown, size in runs for _ in range(size)]  # a gap takes a row itself

    def _gap(self, span: range) -> Gap:
        lines = self.lines[span.start : span.stop]
        numbers = [line.new for line in lines if line.new] or [0]
        above = (line.text for line in reversed(self.lines[: span.stop]) if _DEFINITION.match(line.text))
        following = next((line.text for line in self.lines[span.stop : span.stop + _CONTEXT + 1] if line.text), "")
        heading = next(above, "")[:100] if following[:1].isspace() else ""
        return Gap(span, not any(self._wanted[span.start : span.stop]), range(numbers[0], numbers[-1] + 1), heading)

    def _blocks(self, span: range) -> Iterator[Block]:
        words, notes = changed_words(self.lines[span.start : span.stop]), self.marks.by_line()
        for changed, run in groupby(span, key=lambda at: self.lines[at].kind not in ("same", "hunk")):
            rows = []
            for at in run:
                line = self.lines[at]
                syntax, before = self._new if line.new else self._old
                colours = syntax.colours(before[at]) if line.new or line.old else []
                code = marked_up(line.text[:MAX_WIDTH], colours, words.get(line, []))
                cut = max(len(line.text) - MAX_WIDTH, 0)
                rows.append(Row(line, code, cut, self.marks.coverage(line), notes.get(line.new, [])))
            yield Block(changed, rows)

    @cached_property
    def _old(self) -> tuple[Syntax, list[int]]:
        return self._side([bool(line.old) for line in self.lines])

    @cached_property
    def _new(self) -> tuple[Syntax, list[int]]:
        return self._side([bool(line.new) for line in self.lines])

    def _side(self, has: list[bool]) -> tuple[Syntax, list[int]]:
        """Return the colours of one side's text, and how many of its lines come before each position."""
        texts = [line.text for line, held in zip(self.lines, has, strict=True) if held]
        return Syntax(self.diff.path, texts), list(accumulate(has, initial=0))


@dataclass(frozen=True)
class Diffs:
    """The diffs of one work order: `t` has tests to read whole, `s` what changed since an attempt, `c` the change."""

    PER_PAGE: ClassVar = 200  # files

    detail: WorkOrderDetail

    @property
    def all(self) -> list[FileView]:
        """Every file, in the order of the page."""
        return [*self._tests, *self._since, *self._change]

    def group(self, letter: str) -> list[FileView]:
        """Return the files of one group."""
        return self._since if letter == "s" else self._tests if letter == "t" else self._change

    def file(self, key: str) -> FileView:
        """Return the file with this key. Raises BadUsage."""
        for file in self.group(key[:1]):
            if file.key == key:
                return file
        raise BadUsage("the change has no such file")

    @cached_property
    def keys(self) -> dict[str, str]:
        """The key under which each path is shown as it would land, or else as it is."""
        files = sorted((*self._tests, *self._change), key=lambda file: bool(file.sides))
        return {file.diff.path: file.key for file in files}

    def page(self, key: str, start: int, line: int) -> dict[str, list[Block | Gap]]:
        """Lay out the files of one page, by key. Its rows are the first, or else those from a place in one file."""
        files, room = self.all, FIRST
        asked = self.file(key) if key else None
        first = [file.key for file in files].index(key) // self.PER_PAGE * self.PER_PAGE if asked else 0
        shown: dict[str, list[Block | Gap]] = {}
        for file in files[first : first + self.PER_PAGE]:
            if not file.diff.length:
                shown[file.key] = []
            elif file is asked:
                shown[key] = file.segments(range(len(file.lines)), PART, start or file.near(line))
            elif room and not asked:
                shown[file.key] = file.segments(range(len(file.lines)), room)
                room -= sum(len(block.rows) for block in shown[file.key] if isinstance(block, Block))
            else:
                shown[file.key] = [Gap()]
        return shown

    @cached_property
    def _tests(self) -> list[FileView]:
        return [self._view(f"t{number}", row) for number, row in enumerate(self.detail.test_files)]

    @cached_property
    def _change(self) -> list[FileView]:
        return [self._view(f"c{number}", row) for number, row in enumerate(self.detail.diff_files)]

    @cached_property
    def _since(self) -> list[FileView]:
        history = self.detail.history
        if not (history and history.since):
            return []
        diffs, sources, _ = history.since
        return [
            FileView(f"s{number}", diff, sources, sides="new" * (diff.path in self._changed))
            for number, diff in enumerate(diffs)
        ]

    @cached_property
    def _changed(self) -> dict[str, FileRow]:
        return {row.diff.path: row for row in self.detail.summary.files}

    def _view(self, key: str, row: FileRow) -> FileView:
        lands = self._changed.get(row.diff.path) is row
        marks = Annotations.of(self.detail.summary, row) if lands else Annotations()
        return FileView(key, row.diff, self.detail.sources_of(row), row, marks, "old new" * lands)
