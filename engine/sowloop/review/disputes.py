"""Where the worker and another agent disagree, with what each side says and the tests that it relies on."""

from collections.abc import Iterator
from typing import NamedTuple

from sowloop.core.rules import objection
from sowloop.core.text import listing
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.wording import attributed


class Side(NamedTuple):
    """One party's case. `says` is the agent's own text, and `note` is ours."""

    who: str
    says: str
    note: str = ""
    tests: tuple[str, ...] = ()  # each starts with a test's id


class Dispute(NamedTuple):
    """One disagreement. The side whose tests fail comes first."""

    title: str
    sides: tuple[Side, ...]

    @property
    def text(self) -> str:
        """Both sides as plain text, with all that an agent wrote indented."""
        lines = []
        for side in self.sides:
            quoted = "\n".join(filter(None, (listing(side.tests), side.says.strip())))
            lines += [f"{side.who} {side.note}", *(f"  {line}" for line in quoted.split("\n") if quoted)]
        return "\n".join(lines)


def disputes_of(summary: WorkOrderSummary) -> list[Dispute]:
    """Return a work order's disputes, the gravest first."""
    order = summary.order
    return [
        Dispute(title, tuple(side._replace(who=attributed(order, side.who)) for side in sides))
        for title, sides in _disputes(summary)
    ]


def _disputes(summary: WorkOrderSummary) -> Iterator[Dispute]:
    evidence, found = summary.order.evidence, summary.assessment
    tests, review, conduct = evidence.independent, evidence.review, evidence.conduct
    if review and not review.approves and conduct.halt is None:
        proofs = next((grade.notes for grade in summary.order.ruling.checks if grade.id == objection.GRADE), ())
        note = "objects, with tests that this change fails:" if proofs else "objects, with no failing test to show it:"
        reviewer = Side("The reviewer", review.message, note, proofs)
        yield Dispute("The reviewer objects", (reviewer, _answer(conduct.dispute, seen=review.seen)))
    if tests and found.written and found.written.reason:
        writer = Side("The test writer", tests.conduct.summary, "wrote tests that it fails:", found.written.notes)
        yield Dispute("It fails the independent tests", (writer, _answer(conduct.dispute, seen=tests.seen)))
    elif tests and conduct.dispute and not (review and review.seen):
        writer = Side("The test writer", tests.conduct.summary, "wrote tests that it passes.")
        yield Dispute("The worker disputes the independent tests", (_answer(conduct.dispute, seen=True), writer))
    if tests and found.disagreements:
        note = "wrote tests that the test writer's own fix fails:"
        worker = Side("The worker", conduct.summary, note, tuple(found.disagreements))
        writer = Side("The test writer", tests.conduct.summary, "read the task otherwise, and passes its own tests.")
        yield Dispute("Two readings of the task", (worker, writer))


def _answer(dispute: str, *, seen: bool) -> Side:
    silent = "was shown this, and gave no answer." if seen else "was not shown this."
    return Side("The worker", dispute, "disputes that:" if dispute else silent)
