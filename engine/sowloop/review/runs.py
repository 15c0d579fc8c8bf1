"""Say what a run of a check showed. Many are meant to fail: a goal before the work, or any check on a planted fault."""

from typing import NamedTuple

from sowloop.core.records.evidence import Run
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.records.ruling import Grade
from sowloop.core.rules import independent, objection

_GRADED_ON = {independent.GRADE: "with_written", objection.GRADE: "with_objection"}
_TREES = {
    "base": "before the change",
    "deliverable": "with the change",
    "base_tests": "with the change, and the tests as they were",
    "base_source": "with the new tests, and without the change",
    "emptied": "with the source emptied, which tries the check itself",
    "edits_emptied": "with the changed files emptied, which tries the check itself",
    "written": "with the independent tests, before the change",
    "with_written": "with the change and the independent tests",
    "writers_fix": "with the worker's tests, on the test writer's own fix",
    "with_objection": "with the change and the reviewer's tests",
    "instrumented": "while noting which lines run",
    "mutant": "with a planted fault",
}


class RunInWords(NamedTuple):
    """One run of a check, for a reader of a trace."""

    says: str  # completes "CHECK ..."
    blamed: bool  # it is a failure that the verdict rests on


def failures_of(order: WorkOrder, grade: Grade) -> list[Run]:
    """Return the runs that went wrong and earned a check its grade, in order."""
    if not grade.reason:
        return []
    trees = ("deliverable", "base_tests") if order.ruling.agent_ran else ("base",)
    went_wrong = [run for run in order.evidence.runs if (run.exit or run.cut) and run.cut != "unaffected"]
    if grade.id in _GRADED_ON:
        return [run for run in went_wrong if run.on == _GRADED_ON[grade.id]]
    return [run for run in went_wrong if run.check == grade.id and run.on in trees]


def in_words(order: WorkOrder, run: Run) -> RunInWords:
    """Describe a run of this work order, or its `setup`."""
    evidence = order.evidence
    failed = bool(run.exit or run.cut)
    says = f"{'was cut off' if run.cut else 'fails' if failed else 'passes'} {_TREES[run.on]}"
    goal = any(grade.id == run.check and grade.role == "goal" for grade in order.ruling.checks)
    if run.on == "mutant" and evidence.measures and run.number < len(evidence.measures.faults):
        fault = evidence.measures.faults[run.number]
        verb = "ran with" if fault.void else "catches" if failed else "misses"
        says = f"{verb} a planted fault: {fault.fault}, in {fault.path}" + f":{fault.line}" * bool(fault.line)
    elif run.cut:
        says += f" ({run.cut})"
    elif failed and (run.on in ("emptied", "edits_emptied", "written", "base_source") or (run.on == "base" and goal)):
        says += ", as it should"
    blamed = run == evidence.setup or any(run in failures_of(order, grade) for grade in order.ruling.checks)
    return RunInWords(says + " (from an earlier run)" * run.reused, failed and blamed)
