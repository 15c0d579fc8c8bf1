"""Grade each check of a contract on a deliverable."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from sowloop.core.globs import matches
from sowloop.core.records.evidence import Change, Tree
from sowloop.core.records.ruling import Grade
from sowloop.core.rules.faults import Faults, gaps, goal_faults, guard_faults, missing, moved, vouched_faults, within
from sowloop.core.rules.matching import by_base_ids, renamed_as
from sowloop.core.rules.observation import Observation, Observe
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.text import abbreviate, clip

NEW_TESTS = "(new tests)"
MAX_NOTES = 12


def ungraded(check: Check) -> Grade:
    """Return the grade of a check that has not run."""
    return Grade(
        id=check.id, role=check.role, run=check.run, covers=check.covers, sealed=check.sealed, hidden=bool(check.hidden)
    )


def sample(observe: Observe, check: Check, on: Tree, round: int, ok: Callable[[Observation], bool]) -> Observation:
    """Return the first run of a round that isn't `ok`, or else its last. A round is `check.repeat` runs."""
    for number in range(round * check.repeat, (round + 1) * check.repeat):
        seen = observe(check, on, number)
        if not ok(seen):
            break
    return seen


def on_base(observe: Observe, check: Check, round: int = 0) -> Observation:
    """Return how a check stands on the base. A goal is green there only if a whole round is."""
    if check.role == "guard" or check.repeat == 1:
        return observe(check, "base", round)
    return sample(observe, check, "base", round, lambda seen: seen.green)


def matched(contract: Contract, observe: Observe) -> Observe:
    """Return the runs as the contract's version of the rules compares them. Version 1 goes by ids alone."""
    return by_base_ids(observe) if contract.rules > 1 else observe


def notices(base: Observation, emptied: Observation) -> bool:
    """Say whether a guard came out worse on a tree whose source was emptied."""
    return bool(guard_faults(base, emptied, renamed=False) or missing(base, emptied))


class Grader:
    """Grades checks on one change, asking `observe` for each run that it needs."""

    def __init__(self, contract: Contract, change: Change, observe: Observe, turned: Iterable[Check] = ()) -> None:
        """`turned` are the checks under which the change to the source has turned a test of the writer's green."""
        self.contract, self.change, self._turned = contract, change, frozenset(turned)
        self.observe, self._unmatched = matched(contract, observe), observe

    def grade(self, check: Check) -> Grade:
        """Return whether a check passed, and the row of the verdict table that it calls for."""
        if check.origin == "closed":
            return self._closed_goal(check)
        base = on_base(self.observe, check)
        if check.origin == "ontology" and not base.green and not base.executed:
            reason, notes = self._red_constraint(check)
        elif self.is_goal(check):
            reason, notes = self._goal(check, base)
        else:
            reason, notes = self._guard(check, base)
        unjudged = reason == "needs_judgement" and check.origin == "ontology"
        passed = not unjudged and reason not in ("goal_failed", "guard_failed")
        kept = tuple(clip(note, 500) for note in islice(notes, MAX_NOTES))
        return ungraded(check).replace(before=base.green, passed=passed, reason=reason, notes=kept)

    def is_goal(self, check: Check) -> bool:
        """Say whether a check must turn green. A goal that is already green acts as a guard."""
        return check.role == "goal" and not on_base(self.observe, check).green

    def red_by_luck(self, check: Check) -> bool:
        """Say whether a goal that failed on the base passes there on a second round."""
        return self.is_goal(check) and on_base(self.observe, check, round=1).green

    def vouches(self, check: Check) -> bool:
        """Say whether a check's `covers` count: it is the SOW's, and it passed something."""
        if check.origin != "sow":
            return False
        seen = self._unmatched(check, "deliverable", 0)
        return bool(seen.tests.passed) if check.report else seen.green

    def blind(self, check: Check) -> bool:
        """Say whether a guard tests some other copy of the files that changed.

        One test that reads the source, such as a test of its version, is enough for a suite to fail with all of the
        source emptied. So where most tests pass then, it must also notice the emptying of just these files.
        """
        if self.contract.rules == 1 or check.role == "goal" or not check.report or check in self._turned:
            return False
        if not any(matches(check.covers, path) and self.contract.is_source(path) for path in self.change.edited):
            return False
        base = self.observe(check, "base", 0)
        untouched = set(base.tests.passed).intersection(self.observe(check, "emptied", 0).tests.passed)
        if 2 * len(untouched) <= len(base.tests.passed) or self._mended(check):
            return False
        return not notices(base, self.observe(check, "edits_emptied", 0))

    def new_tests(self) -> Grade:
        """Grade the goal that the agent writes: a test that passes as delivered, and not on the base's source."""
        wrote_tests = any(map(self.contract.is_test, self.change.edited))
        proofs = [test for check in self.contract.test_runners if wrote_tests for test in self._proofs(check)]
        grade = Grade(id=NEW_TESTS, role="goal", before=False, passed=bool(proofs))
        if proofs:
            return grade.replace(notes=(f"{abbreviate(proofs)} fails without the change",))
        return grade.replace(reason="goal_failed", notes=("no new test passes with the change and fails without it",))

    def _proofs(self, check: Check) -> list[str]:
        base = on_base(self.observe, check).tests
        without = self.observe(check, "base_source", 0)
        if self.contract.rules > 1:  # the id of a new test may differ between runs too
            delivered = partial(self.observe, check, "deliverable")
            without = renamed_as(delivered(0), partial(delivered, check.repeat), without)
        old = {*base.passed, *base.failed, *base.skipped}
        reported = {*without.tests.passed, *without.tests.failed, *without.tests.skipped}
        failed, red = set(without.tests.failed), {*base.failed, *base.skipped}
        # Not every runner says which tests a module that didn't load would have held.
        broke = without.run.exit != 0 and not without.run.cut and (not without.report or without.tests.unloaded)

        def shows(test: str) -> bool:
            if test in failed or within(test, without.tests.unloaded):
                return True
            return bool(broke) and test not in old and test not in reported

        passed = self.observe(check, "deliverable", 0).tests.passed
        return [test for test in passed if test not in red and shows(test)]

    def _goal(self, check: Check, base: Observation) -> tuple[str | None, Iterable[str]]:
        renamed = self._tests_changed(check)
        now, faults = self._round(check, "deliverable", lambda seen: goal_faults(base, seen, renamed=renamed))
        if faults:
            return "goal_failed", faults.values()
        if renamed:
            now, doubts = self._with_base_tests(check, now, lambda seen: goal_faults(base, seen, renamed=False))
            if doubts:
                return "tests_changed", doubts
        elsewhere = moved(base, now)
        if elsewhere:
            return "tests_changed", [f"{abbreviate(elsewhere)} is gone, and a new test of that name passes"]
        unreached = sorted(set(now.tests.skipped).difference(base.tests.skipped))
        if unreached:
            return "needs_judgement", [f"{abbreviate(unreached)} is skipped, and was not skipped on the base"]
        return None, ()

    def _guard(self, check: Check, base: Observation) -> tuple[str | None, Iterable[str]]:
        renamed = self._tests_changed(check)
        old = None
        if renamed and base.tests.unloaded:
            old = frozenset(self.observe(check, "base_tests", 0).tests.failed)

        exact = self.contract.rules > 1

        def worse(seen: Observation, *, renamed: bool, old: frozenset[str] | None = None) -> Faults:
            faults = guard_faults(base, seen, renamed=renamed, old=old)
            return vouched_faults(base, seen, faults) if exact else faults

        def strictly(seen: Observation) -> Faults:
            gone = [] if exact and seen.tests.partial else missing(base, seen)
            return worse(seen, renamed=False) or {test: f"{test} is gone" for test in gone}

        as_delivered = partial(worse, renamed=renamed, old=old)

        now, faults = self._round(check, "deliverable", as_delivered)
        if faults:
            _, again = self._round(check, "deliverable", as_delivered, round=1)
            excused = strictly(on_base(self.observe, check, round=1))
            blamed = [note for key, note in faults.items() if key in again and key not in excused]
            if blamed or (again and not excused):
                return "guard_failed", blamed or faults.values()
            return "flaky", (f"on one run: {note}" for note in faults.values())
        doubts = self._with_base_tests(check, now, strictly)[1] if renamed else list(strictly(now).values())
        if doubts:
            return "tests_changed", doubts
        if exact and gaps(base, now):
            return "check_incomplete", gaps(base, now)
        if exact and check.origin == "sow" and check.role == "guard" and not self._tests_the_source(check):
            return "check_incomplete", ["nothing shows that it tests this tree's source, and not some other copy"]
        tolerated = [*now.tests.failed, *now.tests.unloaded]
        return None, [f"tolerated, as on the base: {abbreviate(tolerated)}"] if tolerated else ()

    def _tests_the_source(self, check: Check) -> bool:
        """Say whether emptying the source broke a guard, or else the change to the source mended a test of it."""
        base = self.observe(check, "base", 0)
        return not base.tests.failed or notices(base, self.observe(check, "emptied", 0)) or self._mended(check)

    def _mended(self, check: Check) -> bool:
        """Say whether a test that failed on the base passes now, as the base has it."""
        now = self.observe(check, "base_tests" if self._tests_changed(check) else "deliverable", 0)
        return not set(self.observe(check, "base", 0).tests.failed).isdisjoint(now.tests.passed)

    def _closed_goal(self, check: Check) -> Grade:
        """Grade a closed item's goal. A later item may be meant to undo it, so it escalates and never rejects."""
        delivered = partial(self._unmatched, check, "deliverable")
        if delivered(0).green or not self._unmatched(check, "base", 0).green or delivered(1).green:
            return ungraded(check).replace(passed=True)
        note = f"this goal of {check.id.partition('/')[0]}, which is done, passes on the base and fails now"
        return ungraded(check).replace(before=True, passed=False, reason="goal_undone", notes=(note,))

    def _red_constraint(self, check: Check) -> tuple[str | None, Iterable[str]]:
        if sample(self.observe, check, "deliverable", 0, lambda seen: seen.green).green:
            return None, ()
        return "needs_judgement", ["it fails on the base too, so it can't tell whether this change made things worse"]

    def _with_base_tests(
        self, check: Check, delivered: Observation, judge: Callable[[Observation], Faults]
    ) -> tuple[Observation, list[str]]:
        seen, faults = self._round(check, "base_tests", judge)
        doubts = [f"with the base's tests: {note}" for note in faults.values()]
        if seen.executed > delivered.executed or len(seen.tests.passed) > len(delivered.tests.passed):
            doubts.append(
                f"it passes {len(delivered.tests.passed)} of {delivered.executed} tests as delivered,"
                f" and {len(seen.tests.passed)} of {seen.executed} with the base's tests"
            )
        return seen, doubts

    def _round(
        self, check: Check, on: Tree, judge: Callable[[Observation], Faults], round: int = 0
    ) -> tuple[Observation, Faults]:
        seen = sample(self.observe, check, on, round, lambda seen: not judge(seen))
        return seen, judge(seen)

    def _tests_changed(self, check: Check) -> bool:
        # An item's files are part of the base for its own checks, and a change to the tests for every other.
        paths = self.change.edited if check.origin == "item" else self.change.changed
        return not check.forbids and any(map(self.contract.is_test, paths))
