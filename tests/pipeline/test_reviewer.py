"""Under `validation: reviewer` any agent reviews the work, and may prove its objection with a test."""

import pytest

from operating import reasons
from sowloop.core.rules.objection import GRADE
from world import FIX, check, outbox, outcome, suite

PROOF = "echo 'test -f src/edge.txt # quince' > tests/edge.sh"
OBJECTS = f"{PROOF}; echo x > src/mine.txt; {outbox(object='It forgets the edge.')}"
APPROVES = outbox(approve="It is spelt.")
CRITIC = f"if test -f src/edge.txt; then {APPROVES}; else {OBJECTS}; fi"


def reviewed(world, reviewer, worker=FIX, attempts=1, prose=False, **more):
    terms = {"scope": {"write": ["src/**"], "tests": ["tests/**"]}, "contract": [suite()], **more}
    world.sow(**terms, budget={"attempts": attempts}, validation="reviewer")
    world.item(**({"checks": None} if prose else {}))
    writer = "echo 'grep -qx hello src/greeting.txt' > tests/hello.sh"
    return world.attempt(f"case $SOWLOOP_ROLE in reviewer) {reviewer} ;; test_writer) {writer} ;; *) {worker} ;; esac")


@pytest.mark.parametrize(
    ("reviewer", "reason"),
    [
        (f"grep -qx hello src/greeting.txt && echo x > src/mine.txt && {APPROVES}", "contract_met"),
        ("true", "reviewer_objects"),
        (f"{APPROVES}; exit 1", "reviewer_objects"),
        (outbox(approve=False), "reviewer_objects"),
        (outbox(approve="Fine.", object="But no."), "reviewer_objects"),
        (f"echo true > tests/edge.sh; {outbox(object='A test that passes proves nothing.')}", "reviewer_objects"),
    ],
)
def test_only_a_plain_approval_lets_the_work_by(bare, reviewer, reason):
    order = reviewed(bare, reviewer, attempts=2)
    assert (reasons(bare), order.evidence.change.changed) == ([reason], ("src/greeting.txt",))


@pytest.mark.parametrize("prose", [False, True])
def test_a_proven_objection_goes_back_to_the_worker_and_its_test_lands(bare, prose):
    mends = f'{FIX}; test -f tests/edge.sh && grep -q "forgets the edge" "$SOWLOOP_PROMPT" && touch src/edge.txt'
    order = reviewed(bare, CRITIC, f"{mends}; true", attempts=2, prose=prose, independent_tests="blind")
    assert reasons(bare)[0] == "goal_failed"
    assert (order.ruling.then, order.evidence.review.approves) == ("propose", True)
    assert (
        order.evidence.change.changed
        == ("src/edge.txt", "src/greeting.txt", "tests/edge.sh", "tests/hello.sh")[: 3 + prose]
    )
    bare.run("replay", bare.orders()[0].run)
    bare.run("audit")


def test_a_worker_that_deletes_the_test_is_still_held_to_it_and_may_dispute_it(bare):
    disputes = f"if test $SOWLOOP_ATTEMPT = 3; then {outbox(dispute='No edge was asked for.')}; fi"
    order = reviewed(bare, CRITIC, f"{FIX}; rm -f tests/edge.sh; echo > src/$SOWLOOP_ATTEMPT; {disputes}", attempts=5)
    assert reasons(bare) == ["goal_failed", "goal_failed", "disputed"]
    assert "tests/edge.sh" not in order.evidence.change.changed
    assert (order.evidence.review.trace, order.ruling.checks[-1].id) == (None, GRADE)  # no reviewer was paid again
    shown = bare.run("show", "spell").out
    assert all(words in shown for words in ("No edge was asked for.", "It forgets the edge."))
    bare.run("approve", "spell", "--key", bare.owner)
    bare.run("gate")
    bare.run("audit")


def test_with_no_attempt_left_the_work_reaches_a_person(bare):
    assert outcome(reviewed(bare, CRITIC, f"{FIX}; {outbox(dispute='Unseen.')}")) == ("escalated", "disputed")


def test_a_reviewer_is_not_paid_for_work_that_fails_its_checks(bare):
    order = reviewed(bare, APPROVES, contract=[suite(), check("no", "! grep hello src/greeting.txt")])
    assert (order.ruling.reason, order.evidence.review) == ("guard_failed", None)
