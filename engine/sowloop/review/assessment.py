"""Say how well a work order was tested: whose tests it passes, and what those leave untested.

Every front end shows this first, and the queue is ordered by it. It is read from the witness, and decides nothing.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sowloop.core.records.kinds import WorkOrder
from sowloop.core.records.measures import Measures, PlantedFault
from sowloop.core.records.ruling import Grade
from sowloop.core.rules import independent, measures, objection
from sowloop.core.rules.grading import NEW_TESTS
from sowloop.core.rules.observation import Observe
from sowloop.core.terms.contract import Contract
from sowloop.core.text import count
from sowloop.review.wording import attributed, awaits_ratification

Tester = Literal["owner", "item", "independent", "self", "nobody"]
_STRONGEST_FIRST: tuple[Tester, ...] = ("owner", "item", "independent", "self")


@dataclass(frozen=True)
class Assessment:
    """The testing of one work order. Its properties raise BadEvidence if a run or a report is missing."""

    order: WorkOrder
    contract: Contract
    observe: Observe

    @property
    def judged(self) -> bool:
        """Whether any check ran on a change."""
        return any(run.on in ("deliverable", "with_written") for run in self.order.evidence.runs)

    @property
    def written(self) -> Grade | None:
        """The grade by the test writer's tests, if any of them counted."""
        return next((grade for grade in self.order.ruling.checks if grade.id == independent.GRADE), None)

    @cached_property
    def tested_by(self) -> Tester:
        """Whose goal the work was held to, whether or not it met it. Of several, the one that shows most."""
        testers = {self._tester(grade) for grade in self.order.ruling.checks if self.judged}
        return next((tester for tester in _STRONGEST_FIRST if tester in testers), "nobody")

    @property
    def goals(self) -> list[Grade]:
        """The grades that `tested_by` speaks of."""
        return [grade for grade in self.order.ruling.checks if self._tester(grade) == self.tested_by != "nobody"]

    @property
    def blind(self) -> bool:
        """Whether the worker was never shown those tests."""
        tests = self.order.evidence.independent
        if tests and self.written in self.goals:
            return not tests.seen
        return bool(self.goals) and all(grade.hidden for grade in self.goals)

    @property
    def measures(self) -> Measures:
        """What was measured. A change to the source that nothing measured says so in `unmeasured`."""
        evidence = self.order.evidence
        missed = self.judged and any(map(self.contract.is_source, evidence.change.changed))
        return evidence.measures or Measures(unmeasured="coverage and planted faults" if missed else "")

    @cached_property
    def caught(self) -> list[PlantedFault]:
        """The planted faults that a check caught."""
        return measures.caught(self.contract, self.order.evidence, self.observe)

    @cached_property
    def survived(self) -> list[PlantedFault]:
        """The planted faults that no check noticed."""
        return measures.survived(self.contract, self.order.evidence, self.observe)

    @cached_property
    def disagreements(self) -> list[str]:
        """The worker's own tests that fail on the test writer's fix."""
        return independent.disagreements(self.contract, self.order.evidence, self.observe)

    @cached_property
    def sentence(self) -> str:
        """The evidence in plain words. It quotes no user or agent, so it needs no escaping. Empty if there is none."""
        if awaits_ratification(self.order):
            return "Another agent wrote tests for this item. No work starts until an owner has read them."
        if not self.judged:
            return ""
        goal = attributed(self.order, self._goal_clause())
        return f"{goal}{self._doubt_clause()}. {self._measures_sentence()}".strip()

    def _tester(self, grade: Grade) -> Tester:
        tests = self.order.evidence.independent
        if grade.id == independent.GRADE and tests:
            # Tests that pass on the base show nothing of a change, but they are just what a refactoring needs.
            if grade.role == "guard" and self._kind == "change":
                return "nobody"
            return "owner" if tests.ratified else "independent"
        if grade.role != "goal" or grade.before is not False:
            return "nobody"
        if grade.id == NEW_TESTS:
            return "self" if grade.passed else "nobody"
        return "owner" if grade.sealed else "item"

    def _goal_clause(self) -> str:
        if self.written in self.goals:
            return self._written_clause()
        if self.tested_by == "self":
            return "Only the worker's own tests show that it does what was asked"
        if self.tested_by == "nobody":
            return "No test shows that it does what was asked"
        outcome = _outcome(sum(not grade.passed for grade in self.goals), len(self.goals), "goal")
        whose = "an owner signed" if self.tested_by == "owner" else "came with the item, unsigned"
        return f"{outcome} that {whose}" + (" and the worker never saw" if self.blind else "")

    def _written_clause(self) -> str:
        qualified = independent.qualify(self.contract, self.order.evidence.independent, self.observe)
        counted: set[str] = set()
        failed: set[str] = set()
        for tests in qualified:
            report = self.observe(tests.check, "with_written", 0).tests
            own = tests.guards | (tests.goals_in(report) if self._kind == "change" else set())
            counted |= own
            failed |= own.intersection(report.failed)
        passed = self.written and self.written.passed
        outcome = _outcome(len(failed), len(counted), "test") if passed or failed else "Does not pass the tests"
        what = "" if self._kind == "change" else " of today's behaviour"
        how = " and an owner ratified" if self.tested_by == "owner" else " without seeing it" if self.blind else ""
        return f"{outcome}{what} that another agent wrote{how}" + ("" if self.blind else ", which the worker had seen")

    def _doubt_clause(self) -> str:
        """Keep a goal that passes from reading as if all were well."""
        reasons = {grade.reason for grade in self.order.ruling.checks if grade.reason}
        if not reasons or not self.goals or not all(grade.passed for grade in self.goals):
            return ""
        if objection.proven(self.order.ruling):
            return ", but fails a test by the reviewer"
        return ", but " + (
            "another check fails" if reasons & {"goal_failed", "guard_failed"} else "a check is in doubt"
        )

    def _measures_sentence(self) -> str:
        found, planted = self.measures, len(self.caught) + len(self.survived)
        parts = []
        if found.statements:
            parts.append(f"{_share(found.statements - len(found.unrun), found.statements, 'changed statement')} ran")
        if planted:
            caught = f"{'was' if planted == 1 else 'were'} caught" + " by its new tests alone" * (self._kind == "tests")
            parts.append(f"{_share(len(self.caught), planted, 'planted fault')} {caught}")
        elif parts and not found.unmeasured:
            parts.append("no fault could be planted")
        text = ", and ".join(parts)
        if found.unmeasured:
            return f"Part of it was not measured; of the rest, {text}." if text else "Its coverage was not measured."
        return text and f"{text[0].upper()}{text[1:]}."

    @property
    def _kind(self) -> str:
        return independent.kind_of(self.contract, self.order.evidence)


def _outcome(failed: int, total: int, noun: str) -> str:
    return f"Fails {failed:,} of {count(total, noun)}" if failed else f"Passes {count(total, noun)}"


def _share(part: int, whole: int, noun: str) -> str:
    return f"all {count(whole, noun)}" if part == whole > 1 else f"{part:,} of {count(whole, noun)}"
