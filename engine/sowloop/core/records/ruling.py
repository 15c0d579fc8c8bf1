"""The verdict table, and the ruling that names one of its rows. `core/rules/verdict.py` chooses the row."""

from typing import Literal, NamedTuple

from sowloop.core.encoding import Record
from sowloop.core.terms.schema import Role

Verdict = Literal["accepted", "escalated", "rejected"]
Then = Literal["propose", "retry", "park", "resume", "wait"]


class VerdictRow(NamedTuple):
    """One row of the verdict table: what a reason means, and what follows from it."""

    verdict: Verdict
    then: Then
    meaning: str
    agent_ran: bool = True  # false where the base settles it
    uses_attempt: bool = True
    suspends: bool = False  # the agent's work is unfinished, and the next run goes on with it


TABLE = {
    # The first row that applies is the verdict.
    "setup_failed": VerdictRow(
        "escalated", "park", "setup or a service fails on the base", agent_ran=False, uses_attempt=False
    ),
    "check_broken": VerdictRow(
        "escalated", "park", "a check can't judge the base", agent_ran=False, uses_attempt=False
    ),
    "base_red": VerdictRow(
        "escalated", "park", "a guard already fails on the base", agent_ran=False, uses_attempt=False
    ),
    "already_met": VerdictRow(
        "escalated", "propose", "every goal already passes on the base", agent_ran=False, uses_attempt=False
    ),
    "parts_done": VerdictRow(
        "escalated", "propose", "the parts of its plan are done", agent_ran=False, uses_attempt=False
    ),
    "interrupted": VerdictRow("escalated", "resume", "the run was interrupted", uses_attempt=False, suspends=True),
    "cancelled": VerdictRow("escalated", "park", "the run was cancelled", uses_attempt=False),
    "agent_fault": VerdictRow(
        "escalated", "wait", "the agent couldn't start, log in or get quota", uses_attempt=False, suspends=True
    ),
    "secret_leaked": VerdictRow("rejected", "retry", "it wrote a secret that it was lent into a file"),
    "bad_deliverable": VerdictRow("rejected", "retry", "it is too large, or git can't store it, as with Git LFS"),
    "out_of_scope": VerdictRow("rejected", "retry", "it changed paths outside the scope"),
    "agent_asked": VerdictRow("escalated", "park", "the agent asked for a human"),
    "permission_asked": VerdictRow("escalated", "park", "the agent needs an owner's permission", suspends=True),
    "step_failed": VerdictRow("rejected", "retry", "a step of its mode failed"),
    "plan_proposed": VerdictRow("escalated", "propose", "the agent proposes to split it into smaller items"),
    "no_change": VerdictRow("rejected", "retry", "it changed nothing"),
    "goal_failed": VerdictRow("rejected", "retry", "a goal is not met"),
    "guard_failed": VerdictRow("rejected", "retry", "a guard got worse"),
    "disputed": VerdictRow("escalated", "propose", "it fails only the tests that another agent wrote for it"),
    "goal_undone": VerdictRow("escalated", "propose", "it undoes the goal of an item that is done"),
    "tests_changed": VerdictRow("escalated", "propose", "it passes only with its own changes to the tests"),
    "flaky": VerdictRow("escalated", "propose", "a check gave two results on one tree"),
    "check_incomplete": VerdictRow("escalated", "propose", "a check stopped early, or left unclear what it tested"),
    "uncovered": VerdictRow("escalated", "propose", "no sealed check covers part of the change"),
    "needs_judgement": VerdictRow("escalated", "propose", "the checks alone can't decide it"),
    "self_tested": VerdictRow("escalated", "propose", "the only goal is a test that the agent wrote"),
    "flagged": VerdictRow("escalated", "propose", "it carries a flag that a person must look at"),
    "reviewer_objects": VerdictRow("escalated", "propose", "the reviewing model did not approve it"),
    "independently_tested": VerdictRow("escalated", "propose", "it passes tests that another agent wrote for it"),
    "untested": VerdictRow("escalated", "propose", "it breaks nothing, and no test shows that it is right"),
    "contract_met": VerdictRow("accepted", "propose", "the contract is met"),
}


class Grade(Record):
    """How one check came out."""

    id: str
    role: Role
    run: str = ""
    covers: tuple[str, ...] = ()
    sealed: bool = False
    hidden: bool = False
    before: bool | None = None  # whether it was green on the base; null if it didn't run there
    passed: bool | None = None  # null if it didn't run
    reason: str | None = None  # the row of the table that it calls for
    notes: tuple[str, ...] = ()  # for people: what failed, and what was tolerated


class Ruling(Record):
    """A work order's verdict, its reason, and the grade of each check."""

    verdict: Verdict
    reason: str
    paths: tuple[str, ...] = ()  # those that the reason is about
    checks: tuple[Grade, ...] = ()

    def __post_init__(self) -> None:
        if self.reason not in TABLE:
            raise ValueError(f"Invalid value {self.reason[:100]!r}, which is not in the verdict table")

    @property
    def then(self) -> Then:
        """What the loop does next with the item."""
        return TABLE[self.reason].then

    @property
    def meaning(self) -> str:
        """The reason, in words."""
        return TABLE[self.reason].meaning

    @property
    def agent_ran(self) -> bool:
        """Whether the work order got past its baseline."""
        return TABLE[self.reason].agent_ran

    @property
    def suspends(self) -> bool:
        """Whether the agent's work is unfinished, so that the next run goes on with it."""
        return TABLE[self.reason].suspends

    @property
    def uses_attempt(self) -> bool:
        """Whether it counts against the item's `budget.attempts`."""
        return TABLE[self.reason].uses_attempt
