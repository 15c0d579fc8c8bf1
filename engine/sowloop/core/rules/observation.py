"""How the rules learn what a check returned.

The rules ask for each run that they need, by check, tree and number. `CheckRunner` answers by running the check, and
an auditor answers from a witness. So one function both plans the runs and decides on them, and a witness that lacks
a run which the rules call for can't be made to pass.
"""

from collections.abc import Callable, Iterable

from sowloop.core.errors import BadEvidence
from sowloop.core.records.evidence import Report, Run, Tree
from sowloop.core.terms.check import Check

_NO_REPORT = Report()
_WHOLE: tuple[Tree, ...] = ("base", "deliverable", "emptied", "edits_emptied")  # here a missing test means something


class Observation:
    """One run of a check with its report. It is `green` if it passed, and has a `mishap` if it shows nothing."""

    __slots__ = ("check", "executed", "green", "mishap", "report", "run", "tests")

    def __init__(self, check: Check, run: Run, report: Report | None) -> None:
        self.check, self.run, self.report = check, run, report
        self.tests = tests = report or _NO_REPORT
        self.executed = len(tests.passed) + len(tests.failed)
        self.mishap = _mishap(check, run, report)
        clean = not check.report or (bool(tests.passed) and not (tests.failed or tests.unloaded or tests.partial))
        self.green = clean and not (self.mishap or run.exit)


def _mishap(check: Check, run: Run, report: Report | None) -> str | None:
    """Say why a run shows nothing about its tree, whatever its exit code."""
    if run.cut:
        return _CUTS[run.cut]
    if run.only and run.on in _WHOLE:
        return "it ran only some of its tests"
    if run.altered:
        return f"it altered {run.altered[0]}, so it checked another tree"
    if check.report and not report:
        return f"it exited {run.exit} and left no readable {check.report} report"
    return None


_CUTS = {
    "time": "it timed out",
    "memory": "it ran out of memory",
    "processes": "it started too many processes",
    "disk": "it wrote too much to disk",
    "cancelled": "it was cancelled",
    "setup": "setup failed",
    "service": "a service did not start",
    "no_source": "there was no source to empty",
    "unaffected": "no test needed to run again",
}

Observe = Callable[[Check, Tree, int], Observation]


def recorded(runs: Iterable[Run], report: Callable[[str], Report]) -> Observe:
    """Return an `Observe` that answers from a witness's runs. `report` loads a report by its digest."""
    by_key = {(run.check, run.on, run.number): run for run in runs}
    seen: dict[tuple[str, Tree, int], Observation] = {}

    def observe(check: Check, on: Tree, number: int) -> Observation:
        key = check.id, on, number
        if key not in seen:
            run = by_key.get(key)
            if run is None:
                raise BadEvidence("checks", f"the rules call for run {number + 1} of {check.id} on {on}; there is none")
            seen[key] = Observation(check, run, report(run.report) if run.report else None)
        return seen[key]

    return observe
