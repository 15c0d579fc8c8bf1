"""Show the tests of a change as examples: a title, and what each expression must give.

Every statement of a test is shown, so an example can't say less than its test. One that is no plain equality stands as
it was written.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sowloop.analysis.syntax.nodes import Node, OutOfTime, cpu_limit
from sowloop.analysis.syntax.parsing import SourceFile, UnreadableSource, language_of
from sowloop.analysis.syntax.tests import DeclaredTest, tests_in
from sowloop.core.records.evidence import Report
from sowloop.review.diff import FileDiff
from sowloop.review.sources import Sources
from sowloop.review.summary import FileRow, WorkOrderSummary

MAX_FILES, MAX_BYTES, MAX_EXAMPLES = 10, 100_000, 30
CPU_SECONDS = 1
_PLAIN = ("string", "number", "keyword", "container")


class Step(NamedTuple):
    """One statement of a test: an expression and the value that it must give, or else only its code."""

    code: str
    gives: str = ""


class Example(NamedTuple):
    """One test."""

    name: str
    title: str
    line: int
    steps: list[Step]
    result: str  # "passes", "fails", or for tests that await ratifying "fails today" or "passes today"; or empty

    @property
    def verb(self) -> str:
        """What stands between an expression and its value."""
        return "gives" if self.result.startswith("passes") else "should give"

    def among(self, tests: Iterable[str]) -> bool:
        """Say whether one of these texts starts with this test's id."""
        return any(map(_named(self.name).search, tests))


class Examples(NamedTuple):
    """The new and changed tests of one file."""

    row: FileRow
    shown: list[Example]
    more: int  # that are left to the diff


def examples_of(summary: WorkOrderSummary, sources_of: Callable[[FileRow], Sources]) -> list[Examples]:
    """Return the tests that a work order adds or changes, other agents' first, in the languages that parse."""
    written = "written" if summary.ratifying else "with_written"
    rows = [
        *((row, "with_objection") for row in summary.objection_files),
        *((row, "deliverable" if row in summary.files else written) for row in summary.written_files),
        *((row, "deliverable") for row in summary.other_files if row.coverage == "test"),
    ]
    found, room = [], MAX_EXAMPLES
    for row, tree in [each for each in rows if language_of(each[0].diff.path)][:MAX_FILES]:
        runs = (run for run in summary.order.evidence.runs if (run.on, run.number) == (tree, 0))
        reports = [summary.loader.report(run.report) for run in runs if run.report]
        try:
            with cpu_limit(CPU_SECONDS):
                declared = list(_changed_tests(row.diff, sources_of(row)))
                shown = [_example(test, _result(test, reports, today=summary.ratifying)) for test in declared[:room]]
        except (UnreadableSource, OutOfTime):
            continue  # the diff has it
        room -= len(shown)
        if declared:
            found.append(Examples(row, shown, len(declared) - len(shown)))
    return found


def _changed_tests(diff: FileDiff, sources: Sources) -> Iterator[DeclaredTest]:
    lines = sources.whole(diff) if len(diff.body) <= MAX_BYTES else None
    text = "\n".join(line.text for line in lines or () if line.new).encode()
    if not lines or len(text) > MAX_BYTES:
        return
    changed, at = set(), 0
    for line in lines:
        at = line.new or at
        if line.kind in ("add", "del"):
            changed.add(at)
    source = SourceFile(diff.path, text)
    for test in (test for unit in source.units() for test in tests_in(unit, source.language)):
        if not changed.isdisjoint(range(test.whole.line, test.whole.line + test.whole.text.count("\n") + 1)):
            yield test


def _example(test: DeclaredTest, result: str) -> Example:
    equalities = {each.node.start: each for each in test.assertions if len(each.operands) == 2}
    # A mark may skip the test, or hold the table that it runs over.
    marks = [Step(_dedented(mark)) for mark in test.whole.children if mark.kind == "mark"]
    if not marks and not re.fullmatch(r"(it|test|t\.test) |#\[(\w+::)?test\]|", test.marks):
        marks = [Step(test.marks.strip())]
    steps = []
    for statement in test.function.statements:
        claim = equalities.get(statement.start)
        alone = claim and claim.node.kind != "if" and claim.node.text == statement.text.rstrip(";")
        if claim and alone:
            actual, expected = sorted(claim.operands, key=lambda operand: operand.kind in _PLAIN)
            steps.append(Step(_dedented(actual), _dedented(expected)))
        elif matched := re.fullmatch(r"(?s)expect\((.+)\)\.to(?:Be|Equal|StrictEqual)\((.+)\);?", _dedented(statement)):
            steps.append(Step(matched[1], matched[2]))
        else:
            steps.append(Step(_dedented(statement)))
    return Example(test.name, _title(test), test.whole.line, [*marks, *steps], result)


def _title(test: DeclaredTest) -> str:
    if test.whole.kind == "call":
        words = " ".join((*reversed(test.suites), test.name))
    else:
        name = re.sub(r"^(test|Test|Fuzz)_?", "", test.name) or test.name
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_+", " ", name).strip().lower()
    return words[:1].upper() + words[1:]


def _dedented(node: Node) -> str:
    first, *rest = node.text.split("\n")
    line = node.source[node.source.rfind(b"\n", 0, node.start) + 1 : node.start].decode(errors="replace")
    indent = line[: len(line) - len(line.lstrip())]
    return textwrap.dedent("\n".join((indent + first, *rest))).strip()


def _named(name: str) -> re.Pattern[str]:
    return re.compile(rf"(::|[ .>]){re.escape(name)}($|[\[/]| #\d| fails$)")


def _result(test: DeclaredTest, reports: list[Report], *, today: bool) -> str:
    """Find a test in the reports by its name. Of several that share one, the worst counts."""
    named = _named(test.name).search
    results = {
        "fails": (id for report in reports for id in report.failed),
        "is skipped": (id for report in reports for id in report.skipped),
        "passes": (id for report in reports for id in report.passed),
    }
    result = next((word for word, ids in results.items() if any(map(named, ids))), "")
    return result and result + " today" * today
