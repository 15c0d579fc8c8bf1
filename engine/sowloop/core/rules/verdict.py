"""Decide a verdict: a pure function of the terms, the changed paths and the checks' results.

The pipeline calls `decide`, and the auditor calls it again on the witness. A change to what it returns for the same
evidence is a new version of the rules. `Contract.rules` names the version, so that an old log still audits.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from sowloop.core.globs import matches
from sowloop.core.paths import is_manifest
from sowloop.core.records.evidence import Change, Evidence, Run
from sowloop.core.records.kinds import Delta
from sowloop.core.records.ruling import TABLE, Grade, Ruling
from sowloop.core.rules import independent, objection
from sowloop.core.rules.grading import Grader, matched, notices, on_base, ungraded
from sowloop.core.rules.observation import Observation, Observe
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract

_BLIND = "it passes with the changed files emptied, so it tests some other copy of them, or none"
_SEEN_BY_THE_OWNER = ("goal_undone", "tests_changed", "flaky", "check_incomplete")
_SOUND = (
    "contract_met", "already_met", "parts_done",
    "independently_tested", "self_tested", "untested", "uncovered", "needs_judgement",
)  # fmt: skip


def decide(contract: Contract, evidence: Evidence, observe: Observe, *, merged: bool = False) -> Ruling:
    """Return the first row of the verdict table, in `core/records/ruling.py`, that applies to a work order.

    Args:
        observe: Gives each run that the rules ask for, by running the check or by reading a witness.
        merged: The work was judged before, and has been merged onto a newer base.
    """
    change, conduct = evidence.change, evidence.conduct
    unrun = tuple(map(ungraded, contract.checks))
    if conduct.halt:  # it may have come before the base was seen
        return _ruling("interrupted" if conduct.halt == "paused" else conduct.halt, unrun)
    early = decide_on_base(contract, evidence.setup, observe)
    if early and not (merged and early.reason == "already_met"):
        return early
    if evidence.parts and not merged and needs_no_more(contract, observe):
        return _ruling("parts_done", unrun)
    # Before the returns below, so that judging an unchanged tree makes the runs that qualify the writer's tests.
    qualified = independent.qualify(contract, evidence.independent, observe)
    if change.leaked:
        return _ruling("secret_leaked", unrun, change.leaked)
    if change.unstorable:
        return _ruling("bad_deliverable", unrun, change.unstorable)
    outside = {*change.barred, *filterfalse(contract.writable, {*change.changed, *change.edited})}
    if outside:
        return _ruling("out_of_scope", unrun, outside)
    if conduct.asked:
        return _ruling(conduct.asked, unrun)
    mode = None if merged else contract.ontology.mode_of(contract.item)
    if mode and not mode.walked(conduct.steps):
        return _ruling("step_failed", unrun)
    if not change.edited and not merged:
        return _ruling("plan_proposed" if conduct.planned else "no_change", unrun)
    grader = Grader(contract, change, observe, () if merged else independent.turned(qualified, observe))
    if contract.needs_test_writer and not merged:
        ruling = _decide_with_test_writer(grader, evidence, qualified, observe)
    else:
        ruling = _decide_on_checks(grader, evidence, merged)
    if ruling.verdict == "accepted" and any(run.on == "base_tests" and run.selected for run in evidence.runs):
        return _ruling("check_incomplete", ruling.checks)
    objected = ruling.reason == "reviewer_objects" and not merged
    return objection.ruling_on(ruling, contract, evidence, observe) if objected else ruling


def decide_on_base(contract: Contract, setup: Run | None, observe: Observe) -> Ruling | None:
    """Return the ruling if the base settles it, so that no agent need run."""
    if (contract.sow.setup or contract.sow.services) and (setup is None or setup.exit or setup.cut):
        return _ruling("setup_failed", map(ungraded, contract.checks))
    observe = matched(contract, observe)
    grades = [_grade_base(contract, check, observe) for check in contract.checks]
    reasons = [grade.reason for grade in grades if grade.reason]
    if reasons:
        return _ruling(min(reasons, key=list(TABLE).index), grades)
    goals = [grade.passed for grade in grades if grade.role == "goal"]
    if goals and all(goals) and not contract.item.new_tests and contract.validation != "human":
        return _ruling("already_met", grades)
    return None


def needs_no_more(contract: Contract, observe: Observe) -> bool:
    """Say whether an item whose parts are done has no goal of its own that still fails."""
    observe = matched(contract, observe)
    return all(on_base(observe, check).green for check in contract.checks if check.role == "goal")


def holds(original: Ruling, merged: Ruling) -> bool:
    """Say whether work that was merged onto a newer base is still what the owner saw proposed."""
    if merged.reason in _SEEN_BY_THE_OWNER:
        return any(grade.reason == merged.reason for grade in original.checks) or original.reason == merged.reason
    return merged.then == "propose"


def is_sound(contract: Contract, evidence: Evidence, ruling: Ruling) -> bool:
    """Say whether work passed every check, with no flag and no objection. It may still need a person's review."""
    objected = contract.validation == "reviewer" and evidence.review and not evidence.review.approves
    doubted = any(grade.reason for grade in ruling.checks) or any(contract.escalates(f.kind) for f in evidence.flags)
    return ruling.reason in _SOUND and not (objected or doubted)


def _grade_base(contract: Contract, check: Check, observe: Observe) -> Grade:
    seen = on_base(observe, check)
    grade = ungraded(check).replace(before=seen.green, passed=seen.green)
    defect = _defect(contract, seen, observe)
    if defect:
        return grade.replace(passed=False, reason="check_broken", notes=(defect,))
    if check.role == "guard" and not check.report and not seen.green:
        return grade.replace(reason="base_red", notes=(seen.mishap or f"it exited {seen.run.exit}",))
    return grade


def _defect(contract: Contract, seen: Observation, observe: Observe) -> str | None:
    """Say why this check could not tell good work from bad, if it could not."""
    check = seen.check
    if seen.run.exit in (126, 127) and not (check.role == "goal" and _names_writable_path(contract, check)):
        return f"it exited {seen.run.exit}: a command was not found, or can't be run"
    if check.role == "goal" or not check.report:
        return None
    if seen.mishap or not seen.executed:
        return seen.mishap or "it ran no test"
    probed = contract.rules > 1 or contract.sow.setup or contract.sow.grants.unsandboxed
    if not probed or notices(seen, observe(check, "emptied", 0)):
        return None
    if contract.rules > 1 and seen.tests.failed and not seen.tests.partial:
        return None  # a red test can't get worse, so the deliverable will have to show that it tests the source
    if seen.tests.partial:
        return "it stops before any test of the source that it covers; turn off its early stopping, such as pytest's -x"
    return "it passes with the source that it covers emptied, so it tests some other copy of the code, or none"


def _names_writable_path(contract: Contract, check: Check) -> bool:
    """Say whether a command names a path in scope: a goal may call a program that is yet to be written."""
    words = re.findall(r"[^\s;&|()<>'\"`=]+", check.run)
    paths = (word.removeprefix("./") for word in words if re.match(r"[^/$~-]", word) and re.search(r"[./]", word))
    return any(map(contract.writable, paths))


def _decide_with_test_writer(
    grader: Grader, evidence: Evidence, qualified: list[independent.QualifiedTests], observe: Observe
) -> Ruling:
    """Rule on an item that has no goal of its own: by the writer's tests, and by the checks as for any other."""
    contract, written = grader.contract, evidence.independent
    kind = independent.kind_of(contract, evidence)
    graded = [independent.grade(kind, qualified, observe)] if qualified else []
    failure = graded[0].reason if graded else None
    if failure and ((written and written.included) or not independent.disputable(contract, evidence)):
        return _ruling(failure, (*map(ungraded, contract.checks), *graded))
    checked = _decide_on_checks(grader, evidence, merged=False)
    grades = (*checked.checks, *graded)
    if checked.verdict == "rejected":
        return checked.replace(checks=grades)
    if failure:
        return _ruling("disputed", grades)
    if checked.reason != "self_tested":  # which is what the checks give when all is well and there is no goal
        return checked.replace(checks=grades)
    if kind != "change":
        return _ruling("needs_judgement", grades)
    if not independent.has_goal(qualified):
        own = grader.new_tests()
        return _ruling("self_tested", (*grades, own)) if own.passed else _ruling("untested", grades)
    opinion = _second_opinions(contract, evidence)
    if opinion != "contract_met" or (written and written.ratified):
        return _ruling(opinion, grades)
    caught = independent.catches_a_fault(qualified, evidence, observe)
    return _ruling("independently_tested" if caught else "untested", grades)


def _decide_on_checks(grader: Grader, evidence: Evidence, merged: bool) -> Ruling:
    """Rule on a change that is in scope, by its checks."""
    contract, change = grader.contract, grader.change
    checks = contract.checks_for(change.changed)
    grades = [grader.grade(check) for check in checks]
    if contract.item.new_tests and not merged:
        grades.append(grader.new_tests())
    reasons = {grade.reason for grade in grades}
    for failure in ("goal_failed", "guard_failed"):
        if failure in reasons:
            return _ruling(failure, grades)
    earlier = map(grader.grade, contract.checks_for(change.changed, evidence.closed)[len(checks) :])
    undone = [grade for grade in earlier if grade.reason]
    if undone:
        return _ruling("goal_undone", (*grades, *undone))
    bent = set(change.edited).intersection(contract.files)
    if bent or "tests_changed" in reasons:
        return _ruling("tests_changed", grades, filter(contract.is_test, change.changed))
    for position, check in enumerate(checks):
        if not (merged and contract.rules > 1) and grader.red_by_luck(check):  # the first verdict has looked
            grades[position] = grades[position].replace(
                reason="flaky", notes=("it failed on the base, then passed there",)
            )
    if any(grade.reason == "flaky" for grade in grades):
        return _ruling("flaky", grades)
    if "check_incomplete" in reasons:
        return _ruling("check_incomplete", grades)
    return _decide_on_coverage(grader, evidence, checks, grades, merged)


def _decide_on_coverage(
    grader: Grader, evidence: Evidence, checks: tuple[Check, ...], grades: list[Grade], merged: bool
) -> Ruling:
    """Rule on work whose checks all pass, by how much they show."""
    contract, change = grader.contract, grader.change
    vouching = [check for check in checks if grader.vouches(check)]
    for position, check in enumerate(checks):
        if check in vouching and not merged and grader.blind(check):
            vouching.remove(check)
            grades[position] = grades[position].replace(notes=(_BLIND, *grades[position].notes))
    uncovered = [path for path in change.changed if not covered(contract, vouching, path)]
    if uncovered:
        return _ruling("uncovered", grades, uncovered)
    if contract.validation == "human" or any(grade.reason == "needs_judgement" for grade in grades):
        return _ruling("needs_judgement", grades)
    if not merged and not any(map(grader.is_goal, checks)):
        return _ruling("self_tested", grades)
    return _ruling(_second_opinions(contract, evidence), grades)


def covered(contract: Contract, vouching: list[Check], path: str) -> bool:
    """Say whether a changed path is a test or prose, or is covered by a check that vouches for it."""
    if is_manifest(path) and not contract.is_setup_input(path):
        return False  # the checks ran against the old dependencies
    return contract.is_test(path) or contract.is_prose(path) or any(matches(check.covers, path) for check in vouching)


def _second_opinions(contract: Contract, evidence: Evidence) -> str:
    if any(contract.escalates(flag.kind) for flag in evidence.flags):
        return "flagged"
    if contract.validation == "reviewer" and not (evidence.review and evidence.review.approves):
        return "reviewer_objects"
    return "contract_met"


def _ruling(reason: str, grades: Iterable[Grade], paths: Iterable[str] = ()) -> Ruling:
    return Ruling(verdict=TABLE[reason].verdict, reason=reason, paths=tuple(sorted(paths)), checks=tuple(grades))


def earned(item: str, contract: Contract, change: Change, ruling: Ruling) -> Iterator[Delta]:
    """Yield the deltas that follow from the work itself. The auditor works them out again."""
    if ruling.reason == "plan_proposed":
        return
    if change.changed:
        yield Delta(kind="code", action="apply", value=change.patch)
    if not contract.item.schedule:
        yield Delta(kind="backlog", action="close", target=item)
    passed = tuple(grade.id for grade in ruling.checks if grade.passed and not grade.reason)
    if passed and change.changed:
        yield Delta(kind="proof", action="record", target=item, about=passed)
