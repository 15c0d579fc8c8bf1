"""Put a report, or the difference between two, into words."""

from collections.abc import Iterator

from sowloop.model.evidence import Report
from sowloop.model.text import count


def summary(report: Report) -> str:
    """Such as "12 passed, 1 failed"."""
    lists = {"passed": report.passed, "failed": report.failed, "skipped": report.skipped}
    parts = [f"{len(tests):,} {result}" for result, tests in lists.items() if tests]
    parts += [f"{count(len(report.unloaded), 'module')} not loaded"] * bool(report.unloaded)
    return ", ".join(parts) or "no test"


def differences(one: Report, other: Report) -> Iterator[tuple[str, str, str]]:
    """Each test or module whose results differ, with its result in the one and in the other."""
    first, second = _results(one), _results(other)
    for test in sorted({test for test, _ in first.items() ^ second.items()}):
        yield test, first.get(test, "absent"), second.get(test, "absent")


def _results(report: Report) -> dict[str, str]:
    lists = {"passed": report.passed, "failed": report.failed, "skipped": report.skipped, "not loaded": report.unloaded}
    return {test: result for result, tests in lists.items() for test in tests}
