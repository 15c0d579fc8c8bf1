"""Rule on a reviewer's objection that comes with tests.

As with the test writer's, such a test is evidence and never the last word. If it fails twice on the deliverable, the
worker is sent back to it. If the worker then disputes it, or has no attempt left, a person decides.
"""

from sowloop.core.records.evidence import Evidence
from sowloop.core.records.ruling import TABLE, Grade, Ruling
from sowloop.core.rules.grading import MAX_NOTES
from sowloop.core.rules.observation import Observe
from sowloop.core.terms.contract import Contract
from sowloop.core.text import clip

GRADE = "(reviewer's tests)"


def proofs(contract: Contract, evidence: Evidence, observe: Observe) -> list[str]:
    """Return the tests that fail twice with the reviewer's changes to the tests, and don't fail without them."""
    found: set[str] = set()
    for check in contract.test_runners if evidence.review and evidence.review.tests else ():
        first = observe(check, "with_objection", 0)
        failed = set(first.tests.failed).difference(observe(check, "deliverable", 0).tests.failed)
        if failed and not first.mishap:
            found |= failed.intersection(observe(check, "with_objection", 1).tests.failed)
    return sorted(found)


def ruling_on(objected: Ruling, contract: Contract, evidence: Evidence, observe: Observe) -> Ruling:
    """Return the ruling that takes the place of `reviewer_objects`, which stands if no test bears the reviewer out."""
    failed = proofs(contract, evidence, observe)
    if not (failed and evidence.review):
        return objected
    notes = tuple(clip(f"{test} fails", 500) for test in failed[:MAX_NOTES])
    grade = Grade(id=GRADE, role="goal", passed=False, reason="goal_failed", notes=notes)
    reason = "disputed" if evidence.final or (evidence.review.seen and evidence.conduct.dispute) else "goal_failed"
    return Ruling(verdict=TABLE[reason].verdict, reason=reason, checks=(*objected.checks, grade))


def proven(ruling: Ruling) -> bool:
    """Say whether a ruling rests on a failing test of the reviewer's."""
    return any(grade.id == GRADE for grade in ruling.checks)
