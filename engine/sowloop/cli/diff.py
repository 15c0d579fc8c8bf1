"""Show a patch as lines for a terminal, with the words that changed, and the flags and faults under their lines."""

from collections.abc import Iterable, Iterator, Sequence

from sowloop.cli.output import Part, Styled
from sowloop.review.annotations import Annotations
from sowloop.review.diff import DiffLine, FileDiff, spans
from sowloop.review.summary import FileRow, WorkOrderSummary
from sowloop.review.words import Ranges, changed_words

Line = Sequence[Part]

COVERAGE = {"covered": "green", "test": "cyan", "prose": "dim", "uncovered": "yellow", "out_of_scope": "red"}
_LINES = {"add": ("+", "green"), "del": ("-", "red"), "same": (" ", ""), "hunk": ("", "cyan"), "note": ("\\ ", "dim")}
_MARKS = {"run": Styled("*", "green"), "unrun": Styled("!", "yellow"), "": Styled(" ", "")}
_MAX_COMPARED = 2000  # lines of one file's diff, past which no words are marked


def file_lines(summary: WorkOrderSummary, row: FileRow, lines: Iterable[DiffLine]) -> Iterator[Line]:
    """Yield a changed file's heading and these lines of it."""
    marks = Annotations.of(summary, row)
    legend = Styled("; * a test ran it, ! none did" if marks.run or marks.unrun else "", "dim")
    yield [*_heading(row.diff), Styled("; ", "dim"), Styled(row.says, COVERAGE[row.coverage]), legend]
    yield from _numbered(list(lines), marks)


def patch_lines(diffs: Iterable[FileDiff]) -> Iterator[Line]:
    """Yield a patch that no check has judged."""
    for diff in diffs:
        yield _heading(diff)
        yield from _numbered(list(diff.lines()), Annotations())


def text(value: str, style: str = "") -> Line:
    """Return one line of text in a style, with its invisible characters spelt out in yellow."""
    return [Styled(piece, "yellow" if unseen else style) for piece, unseen in spans(value.replace("\t", "    "))]


def _heading(diff: FileDiff) -> Line:
    return [Styled(diff.path, "bold"), Styled(f"  {', '.join((diff.status, *diff.remarks))}", "dim")]


def _numbered(lines: list[DiffLine], marks: Annotations) -> Iterator[Line]:
    words, notes = changed_words(lines[:_MAX_COMPARED]), marks.by_line()
    for line in lines:
        number = Styled(f"{line.new or line.old or '':>5}", "dim")
        yield [number, _MARKS[marks.coverage(line)], *_code(line, words.get(line, []))]
        for note in notes.get(line.new, ()):
            yield ["      ", Styled(f"^ {note.title}: {note.text}", "yellow")]


def _code(line: DiffLine, changed: Ranges) -> Iterator[Part]:
    (before, style), at = _LINES[line.kind], 0
    for start, end in changed:
        yield from text(before + line.text[at:start], style)
        yield from text(line.text[start:end], f"on {style}")
        before, at = "", end
    yield from text(before + line.text[at:], style)
