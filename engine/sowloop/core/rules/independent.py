"""Grade a deliverable by the tests that another agent wrote from the item's text alone.

A model's test is evidence, and never the last word: it can't earn `accepted` until an owner has ratified it, and it
can't throw work away. The tests are first qualified by two runs on the base. Those that fail twice are the goal, those
that pass twice are guards, and the rest count for nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sowloop.core.records.evidence import Evidence, IndependentTests, Report
from sowloop.core.records.ruling import Grade
from sowloop.core.rules.faults import within
from sowloop.core.rules.grading import MAX_NOTES
from sowloop.core.rules.observation import Observe
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import ItemKind
from sowloop.core.text import abbreviate, clip, count

GRADE = "(independent tests)"


@dataclass(frozen=True)
class QualifiedTests:
    """The writer's tests that count, under one check of the SOW."""

    check: Check
    base: Report  # without the writer's tests
    goals: frozenset[str]
    modules: tuple[str, ...]  # goals too: they don't load until the work adds a name that they import
    guards: frozenset[str]

    def goals_in(self, report: Report) -> set[str]:
        """Return the goal's tests, with those of its modules that this report shows to be new."""
        old = {*self.base.passed, *self.base.failed, *self.base.skipped}
        loaded = (test for test in (*report.passed, *report.failed) if within(test, self.modules))
        return {*self.goals, *(test for test in loaded if test not in old)}

    def failures(self, report: Report) -> Iterator[str]:
        """Yield a note on each test that doesn't pass, and on each module of the goal that passes none."""
        for test in sorted((self.goals_in(report) | self.guards).difference(report.passed)):
            yield f"{test} fails" if test in report.failed else f"{test} was skipped or not run"
        for module in self.modules:
            if not any(within(test, (module,)) for test in self.goals_in(report)):
                yield f"{module} doesn't load" if module in report.unloaded else f"{module} runs no new test"


def kind_of(contract: Contract, evidence: Evidence) -> ItemKind:
    """Return what sort of work an item is: as it says itself, or else as its test writer took it."""
    return contract.item.kind or (evidence.independent.kind if evidence.independent else "change")


def disputable(contract: Contract, evidence: Evidence) -> bool:
    """Say whether work that fails the writer's tests may still be proposed, without them.

    A refactoring is held to its tests, unless only the writer calls it one and the worker disputes that.
    """
    if not evidence.independent or evidence.independent.ratified:
        return False
    return kind_of(contract, evidence) == "change" or bool(evidence.conduct.dispute and not contract.item.kind)


def qualify(contract: Contract, independent: IndependentTests | None, observe: Observe) -> list[QualifiedTests]:
    """Return the writer's tests that gave the same result twice on the base, for each check that runs any."""
    qualified = []
    for check in contract.test_runners if independent and independent.paths else ():
        base = observe(check, "base", 0).tests
        first, second = observe(check, "written", 0), observe(check, "written", 1)
        if first.mishap or second.mishap:
            continue
        goals = frozenset(first.tests.failed).intersection(second.tests.failed).difference(base.failed)
        modules = set(first.tests.unloaded).intersection(second.tests.unloaded).difference(base.unloaded)
        guards = frozenset(first.tests.passed).intersection(second.tests.passed).difference(base.passed)
        if goals or modules or guards:
            qualified.append(QualifiedTests(check, base, goals, tuple(sorted(modules)), guards))
    return qualified


def has_goal(qualified: list[QualifiedTests]) -> bool:
    """Say whether any of the writer's tests fails on the base."""
    return any(tests.goals or tests.modules for tests in qualified)


def turned(qualified: list[QualifiedTests], observe: Observe) -> Iterator[Check]:
    """Yield the checks under which a test of the writer's goal passes with the deliverable's source."""
    for tests in qualified:
        report = observe(tests.check, "with_written", 0).tests
        if not tests.goals_in(report).isdisjoint(report.passed):
            yield tests.check


def grade(kind: ItemKind, qualified: list[QualifiedTests], observe: Observe) -> Grade:
    """Grade the deliverable's source by the writer's tests. Only a change has to turn the red ones green."""
    notes: list[str] = []
    passed: list[str] = []
    for tests in qualified:
        counted = tests if kind == "change" else QualifiedTests(tests.check, tests.base, frozenset(), (), tests.guards)
        now = observe(tests.check, "with_written", 0)
        notes += [now.mishap] if now.mishap else counted.failures(now.tests)
        passed += sorted(counted.goals_in(now.tests) | counted.guards)
    is_goal = kind == "change" and has_goal(qualified)
    graded = Grade(id=GRADE, role="goal" if is_goal else "guard", before=not is_goal, passed=not notes)
    if not notes:
        return graded.replace(notes=(clip(f"{count(len(passed), 'test')}: {abbreviate(passed)}", 500),))
    reason = "goal_failed" if kind == "change" else "guard_failed"
    return graded.replace(reason=reason, notes=tuple(clip(note, 500) for note in notes[:MAX_NOTES]))


def catches_a_fault(qualified: list[QualifiedTests], evidence: Evidence, observe: Observe) -> bool:
    """Say whether a test of the writer's goal fails when one of the planted faults is in the deliverable."""
    for number, fault in enumerate(evidence.measures.faults if evidence.measures else ()):
        for tests in qualified:
            if tests.check.id in fault.checks and not fault.void:
                report = observe(tests.check, "mutant", number).tests
                if not tests.goals_in(report).isdisjoint(report.failed):
                    return True
    return False


def disagreements(contract: Contract, evidence: Evidence, observe: Observe) -> list[str]:
    """Return the worker's own tests that pass with its fix and fail with the writer's. No verdict rests on them."""
    crossed = {run.check for run in evidence.runs if run.on == "writers_fix"}
    found: set[str] = set()
    for check in (check for check in contract.test_runners if check.id in crossed):
        theirs = observe(check, "with_written", 0).tests.passed
        own = set(observe(check, "deliverable", 0).tests.passed).difference(theirs)
        found |= own.intersection(observe(check, "writers_fix", 0).tests.failed)
    return sorted(found)
