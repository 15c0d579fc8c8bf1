"""Put the results of checks into words, for an agent or a person."""

from collections.abc import Iterable, Iterator

from sowloop.core.records.evidence import Report, Run
from sowloop.core.records.ruling import Grade
from sowloop.core.rules import independent, objection
from sowloop.core.text import clip, count
from sowloop.store.blobs import Blobs

MAX_OUTPUT = 6000  # characters, for each check

_TREES = {independent.GRADE: "with_written", objection.GRADE: "with_objection"}


def failures(grades: Iterable[Grade], runs: Iterable[Run], blobs: Blobs) -> str:
    """Tell an agent why its work did not pass. Of a hidden check, say only that it failed."""
    told, runs = [], list(runs)
    for grade in grades:
        if grade.hidden and grade.passed is False:
            told.append(f"The hidden check {grade.id} failed.")
        elif grade.reason and not grade.hidden:
            own = [run for run in runs if (run.check, run.on) == (grade.id, "deliverable")]
            if grade.id in _TREES:
                own = [run for run in runs if run.on == _TREES[grade.id]]
            shown = next((run for run in own if run.exit), own[0] if own else None)
            output = clip(blobs.text(shown.output), MAX_OUTPUT).strip() if shown else ""
            notes = "".join(f"\n- {note}" for note in grade.notes)
            told.append(f"Check {grade.id} ({grade.reason}):{notes}" + (f"\n\nIts output:\n{output}" if output else ""))
    return "\n\n".join(told)


def summary(report: Report) -> str:
    """Return a report's totals, such as "12 passed, 1 failed"."""
    lists = {"passed": report.passed, "failed": report.failed, "skipped": report.skipped}
    parts = [f"{len(tests):,} {result}" for result, tests in lists.items() if tests]
    if report.unloaded:
        parts.append(f"{count(len(report.unloaded), 'module')} not loaded")
    return ", ".join(parts) or "no test"


def differences(one: Report, other: Report) -> Iterator[tuple[str, str, str]]:
    """Yield each test or module whose results differ, with its result in the one report and in the other."""
    first, second = _results(one), _results(other)
    for test in sorted({test for test, _ in first.items() ^ second.items()}):
        yield test, first.get(test, "absent"), second.get(test, "absent")


def _results(report: Report) -> dict[str, str]:
    lists = {"passed": report.passed, "failed": report.failed, "skipped": report.skipped, "not loaded": report.unloaded}
    return {test: result for result, tests in lists.items() for test in tests}
