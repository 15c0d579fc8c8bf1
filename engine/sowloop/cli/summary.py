"""Show the summary of a work order, as lines for a terminal or as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sowloop.api.records import order_json
from sowloop.cli.diff import COVERAGE, Line, file_lines, patch_lines, text
from sowloop.cli.output import Styled, render, shorten, toned
from sowloop.core.records.evidence import Flag
from sowloop.core.records.kinds import Stacked
from sowloop.core.text import abbreviate
from sowloop.review.detail import WorkOrderDetail
from sowloop.review.examples import Examples
from sowloop.review.history import Attempt, History
from sowloop.review.risk import Risk
from sowloop.review.summary import CheckRow, FileRow, WorkOrderSummary
from sowloop.review.wording import cause, relations_in_words

RISKS = {"high": "red", "medium": "yellow", "low": "green"}


def summary_json(
    summary: WorkOrderSummary, risk: Risk, below: Sequence[Stacked], conflicts: Sequence[Stacked]
) -> dict[str, Any]:
    """Return what `proposals --json` prints for a work order."""
    fields = {
        "id": summary.id,
        **order_json(summary.order),
        "fate": summary.fate.state,
        "stale": summary.fate.detail if summary.fate.state in ("stale", "revoked") else None,
        "left_out": summary.order.evidence.change.left_out,
        "risk": risk.level,
        "concerns": risk.concerns,
        "stacked_on": [each.plain() for each in below],
        "conflicts_with": [each.plain() for each in conflicts],
    }
    if risk.readable:
        fields["task"] = summary.task
        found = summary.assessment
        fields["evidence"] = {
            "tested_by": found.tested_by,
            "blind": found.blind,
            "unrun": [{"path": each.path, "line": each.line} for each in found.measures.unrun],
            "survived": [{"path": each.path, "line": each.line, "fault": each.fault} for each in found.survived],
            "disagreements": found.disagreements,
        }
        fields["files"] = [
            {
                "path": row.diff.path,
                "status": row.diff.status,
                "added": row.diff.added,
                "removed": row.diff.removed,
                "binary": row.diff.binary,
                "coverage": row.coverage,
                "checks": row.checks,
            }
            for row in summary.files
        ]
    return fields


def summary_lines(
    detail: WorkOrderDetail, most_files: int | None = None, most_lines: int | None = None
) -> Iterator[Line]:
    """Yield all that `show` prints of a work order but its diff, with at most `most_lines` of independent tests."""
    summary, risk, history = detail.summary, detail.risk, detail.history
    order = summary.order
    ruling = order.ruling
    yield [Styled(order.start.title.strip(), "bold")]
    yield [Styled(f"{order.item}, {summary.id[:12]}, under SOW {order.start.terms.sow}; {summary.effort}", "dim")]
    yield [Styled("; ".join(f"{name.lower()}: {value}" for name, value in detail.facts), "dim")]
    yield from ([Styled(f"{name}: {url}", "dim")] for name, url in detail.links)
    yield []
    if summary.assessment.sentence:
        yield [Styled(summary.assessment.sentence, "bold")]
    paths = f" ({abbreviate(ruling.paths)})" if ruling.paths else ""
    yield [Styled(*summary.label), f": {summary.meaning}{paths}"]
    if summary.fate.state not in ("open", "none", "declined"):
        yield [Styled(f"It {summary.fate.detail}.", "bold")]
    if history and history.this.replied not in ("", "approved"):
        yield from _reply(history.this)
    if detail.taken:
        yield [detail.taken]
    if order.deltas and risk.concerns:
        yield [Styled(f"{risk.level} risk", RISKS[risk.level])]
        for concern in risk.besides(summary):
            yield [Styled("  ! ", RISKS[risk.level]), concern]
    for clause in relations_in_words(detail.below, detail.conflicts):
        yield [Styled("  ! ", "yellow"), clause]
    yield from ([Styled("  ! ", "red"), _flag(flag)] for flag in order.evidence.flags)
    for heading, said in (*((each.title, each.text) for each in detail.disputes), *summary.words):
        yield from _section(heading, _block(said))
    yield from _section("Earlier attempts", _earlier(history) if history else ())
    yield from _section("Tests, as examples", (line for file in detail.examples for line in _examples(file)))
    yield from _section("Other agents' tests", _written_tests(detail, most_lines))
    for heading, said in summary.gaps:
        yield from _section(heading, _block(said))
    yield from _section("Checks", (row for check in summary.checks for row in _check(summary, check)))
    yield from _section("Files", _files(summary.files, most_files))
    yield from _section("Deltas", delta_lines(summary))


def delta_lines(summary: WorkOrderSummary) -> Iterator[Line]:
    """Yield each delta of a proposal, with the number by which it can be approved."""
    for row in summary.deltas:
        yield [Styled(f"{row.number} ", "bold"), Styled(f"{row.label:<8}", "cyan"), row.says]
        yield from ([" " * 10, *line] for line in _block(row.text))


def diff_lines(detail: WorkOrderDetail) -> Iterator[Line]:
    """Yield what changed since the last attempt, and then each file that `summary_lines` doesn't print whole."""
    summary, history = detail.summary, detail.history
    if history and history.last and history.since:
        since = list(patch_lines(history.since.diffs)) or [["Nothing."]]
        mixed = ", with the branch's own changes to these files" * history.since.mixed
        yield from _section(f"Changed since attempt {history.last.id[:12]}{mixed}", since)
        yield from ([], [Styled("The whole change", "bold")])
    for row in detail.diff_files:
        yield []
        yield from file_lines(summary, row, row.diff.lines())


def _written_tests(detail: WorkOrderDetail, most: int | None) -> Iterator[Line]:
    summary = detail.summary
    if summary.tests_withheld:
        yield [Styled("They are withheld from this copy. `sowloop export --private` includes them.", "yellow")]
    lines = [line for row in detail.test_files for line in file_lines(summary, row, row.diff.readable())]
    yield from lines[:most]
    if most and len(lines) > most:
        yield [Styled(f"and {len(lines) - most:,} more; press v to see them all", "yellow")]


def _examples(file: Examples) -> Iterator[Line]:
    yield [Styled(f"{file.row.diff.path}: {file.row.says}", "dim")]
    for example in file.shown:
        tone = {"passes": "green", "fails": "red", "is skipped": "yellow"}.get(example.result, "dim")
        yield [Styled(example.title, "bold"), "  ", Styled(example.result, tone)]
        for step in example.steps:
            said = f"{step.code}  {example.verb}  {step.gives}" if step.gives else step.code
            yield from (["  ", *line] for line in _block(said))
    if file.more:
        yield [Styled(f"and {file.more:,} more, which the diff has", "dim")]


def _earlier(history: History) -> Iterator[Line]:
    for attempt in history.earlier:
        yield [Styled(f"{attempt.id[:12]} ", "dim"), Styled(*attempt.label), f": {shorten(attempt.meaning, 300)}"]
        yield from (["  ", *line] for line in _reply(attempt))


def _reply(attempt: Attempt) -> Iterator[Line]:
    if attempt.reply:
        yield [Styled(f"It was {attempt.replied}{':' if attempt.words else '.'}", "bold")]
        yield from (["  ", *line] for line in _block(attempt.words))


def _check(summary: WorkOrderSummary, row: CheckRow) -> Iterator[Line]:
    grade = row.grade
    width = max(len(check.grade.id) for check in summary.checks)
    tests = " -> ".join(filter(None, (row.tests_before, row.tests_after)))
    yield [
        Styled(f"{grade.id:<{width}}", "bold"),
        f"  {grade.role:<5}  ",
        toned(row.before),
        " -> ",
        Styled(row.after, "yellow") if row.after == "in doubt" else toned(row.after),
        Styled(f"  {row.seal_state}" + (f"; {tests}" if tests else ""), "dim"),
    ]
    command = " ".join(grade.run.split())
    if command:
        # An owner has read a sealed command. Anyone may have written another, so that one is shown whole.
        yield [Styled(f"  $ {shorten(command, 100) if grade.sealed else command}", "dim")]
    for note in grade.notes:
        yield ["  ", Styled(note, "yellow" if grade.reason else "")]
    yield from ([Styled("  | ", "dim"), *line] for line in list(_block(summary.output(grade)))[-12:])


def _files(files: list[FileRow], most: int | None) -> Iterator[Line]:
    listed = sorted(files, key=lambda row: row.coverage in ("covered", "test"))[:most]  # what no check saw comes first
    width = min(max((len(render(row.diff.path)) for row in listed), default=0), 60)
    for row in listed:
        file = row.diff
        size = "binary" if file.binary else f"+{file.added:,} -{file.removed:,}"
        yield [f"{file.status[0].upper()} {file.path:<{width}}  {size:<9} ", Styled(row.says, COVERAGE[row.coverage])]
    if len(files) > len(listed):
        yield [Styled(f"and {len(files) - len(listed):,} more", "dim")]


def _flag(flag: Flag) -> Styled:
    where = f"{flag.path}:{flag.line}: " if flag.line else f"{flag.path}: "
    return Styled(f"{cause(flag.kind)}: {where if flag.path else ''}{flag.message}", "yellow")


def _section(title: str, rows: Iterable[Line]) -> Iterator[Line]:
    """Yield a heading and its rows, if any. They are indented, so that nothing in them can pass for a heading."""
    listed = list(rows)
    if listed:
        yield []
        yield [Styled(title, "bold")]
        yield from (["  ", *row] for row in listed)


def _block(said: str) -> Iterator[Line]:
    return (text(line.expandtabs(4)) for line in said.strip("\n").split("\n") if said.strip())
