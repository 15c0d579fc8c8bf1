"""Run the checks on an instrumented deliverable, and then on each planted fault."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from sowloop.analysis.measures.mutation import Fault
from sowloop.analysis.measures.probes import instrumented
from sowloop.analysis.measures.targets import Target, Targets
from sowloop.analysis.syntax.nodes import Node, OutOfTime, cpu_limit
from sowloop.analysis.syntax.parsing import SourceFile, UnreadableSource
from sowloop.analysis.syntax.planting import spliced
from sowloop.checks.runner import CheckRunner
from sowloop.checks.selection import Selection
from sowloop.core.records.evidence import Evidence, Tree
from sowloop.core.records.measures import MeasuredLines, Measures, PlantedFault, SourceLine
from sowloop.core.rules.independent import catches_a_fault, kind_of, qualify, turned
from sowloop.core.rules.measures import outcome
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.core.text import clip

MAX_FAULTS = 8
MAX_MORE = 4  # if the test writer's goal has caught none of those
MAX_TRIES = 16  # with the faults that turn out not to count
MAX_STATEMENTS = 5000
CPU_SECONDS = 20  # seconds of CPU for reading the change

_UNBUILT = re.compile(r"(?i)syntax ?error|compil\w+ (error|fail)|build failed|error\[E\d|\d: (fatal )?error|error TS\d")


class Measurement:
    """The measuring of one deliverable. A check runs on the instrumented tree only once its coverage is needed."""

    def __init__(self, runner: CheckRunner, evidence: Evidence) -> None:
        self.runner, self.evidence, self.environment = runner, evidence, runner.environment
        contract = self.environment.contract
        self.deadline = time.monotonic() + self.environment.workspaces.settings.coverage_time
        self.qualified = qualify(contract, evidence.independent, runner)
        self.independent = [tests.check for tests in self.qualified if tests.goals or tests.modules]
        ran = {run.check for run in runner.runs if run.on == "deliverable"}
        checks = (c for c in contract.checks_for(evidence.change.changed) if c.id in ran and c.run and not c.hidden)
        self.checks = sorted(
            (check for check in checks if (check.covers or check.origin != "sow") and not self._honest(check).mishap),
            key=lambda c: (c not in self.independent, c.role != "goal", not c.report, self._honest(c).run.ms),
        )
        self.targets = Targets(runner)
        self.probes: dict[Target, int] = {}
        self.measures = Measures()
        self.of_tests = False  # the change is only tests, and the faults are planted in what they call
        self._ran: dict[Check, dict[Target, Selection]] = {}  # with the fewest tests that run each
        self._tried: set[tuple[str, Fault]] = set()
        self._partly_tried = False  # a fault survived some of a check's tests, and the rest were not run
        self._failed: dict[str, bool] = {}  # the checks that instrumenting broke, and whether each surely runs code

    def take(self) -> Measures | None:
        """Measure as much as the time allows. Return None if the change holds no code."""
        targets, gaps = self.targets, self.targets.gaps
        try:
            with cpu_limit(CPU_SECONDS):
                self._choose()
            if not (targets.code or gaps or self.of_tests):
                return None
            self._instrument()
            unrun = [each for each in targets.found if each.traced and not any(self._running(each))]
            if not (self.of_tests or (unrun and self._broken)):
                places = tuple(SourceLine(path=each.path, line=each.line) for each in unrun)
                traced = [each for each in targets.found if each.traced]
                self._record(statements=len(traced), unrun=places, lines=_by_line(traced, set(unrun)))
            plantable = self._near([each for each in targets.found if each.faults and each not in unrun])
            self._plant_all(plantable)
            self._plant_for_the_writer(plantable)
            if all(fault.void for fault in self.measures.faults) and not unrun:
                self._undo()
        except OutOfTime:
            what = "further planted faults" if self.measures.statements or self.measures.faults else "coverage"
            gaps.append(f"{what}, since the time for measuring was up")
        except UnreadableSource as why:
            gaps.append(f"coverage, since {why}")
        if self._partly_tried:
            gaps.append("whether a test that is far from the change would catch a surviving fault")
        gaps += (f"the coverage of {id}, since it fails on the instrumented tree" for id in self._broken)
        return self.measures.replace(unmeasured=clip("; ".join(gaps), 1000))

    @property
    def _broken(self) -> list[str]:
        """The checks whose coverage is unknown. One that noted nothing, where another did, is taken for a linter."""
        return [id for id, runs_code in self._failed.items() if runs_code or not any(self._ran.values())]

    def _choose(self) -> None:
        targets, changed = self.targets, self.evidence.change.changed
        targets.add_changed(changed, [self.runner.coverage(check, "deliverable") for check in self.checks])
        if not targets.code and kind_of(self.environment.contract, self.evidence) == "tests":
            self.of_tests = True
            targets.add_called(changed)
        if len(targets.found) > MAX_STATEMENTS:
            raise UnreadableSource(f"more than {MAX_STATEMENTS:,} statements changed")

    def _instrument(self) -> None:
        by_file: defaultdict[SourceFile, dict[int, Node]] = defaultdict(dict)
        for number, target in enumerate(self.targets.found):
            if target.traced and target.source and target.node:
                by_file[target.source][number] = target.node
                self.probes[target] = number
        if by_file:
            files = {source.path: instrumented(source, nodes) for source, nodes in by_file.items()}
            self._record(instrumented=self._patch(self.environment.trees.write(self.runner.deliverable, files)))

    def _running(self, target: Target) -> Iterator[Check]:
        """Yield the checks that run a statement. If nothing can show that, yield those that look like tests."""
        if not target.traced:
            return iter(self._tests())
        return (check for check in self.checks if target in self._coverage(check))

    def _tests(self) -> list[Check]:
        return [check for check in self.checks if check.report or check.role == "goal"] or self.checks

    def _coverage(self, check: Check) -> dict[Target, Selection]:
        if check not in self._ran:
            lcov, found = self.runner.coverage(check, "deliverable"), self.targets.found
            lines = {path: lcov.lines(path) for path in {each.path for each in found if not each.source}}
            selections = self.runner.selections(check)
            ran = {each: selections[0] for each in found if not each.source and lines[each.path].get(each.line)}
            for only in selections if self.probes else ():
                seen = self._run(check, "instrumented", 0, only)
                noted = self.runner.coverage(check, "instrumented").probes
                if outcome(self._honest(check), seen) == "survived":
                    ran = {each: seen.run.only for each, number in self.probes.items() if number in noted} | ran
                elif not seen.run.only:
                    self._failed[check.id] = bool(noted or check.report)
                if not seen.run.only or self.probes.keys() <= ran.keys():
                    break
            self._ran[check] = ran
        return self._ran[check]

    def _near(self, targets: list[Target]) -> list[Target]:
        """Return the statements whose faults can be tried without the whole of a slow suite, or else just one."""
        near = [each for each in targets if not all(self._is_far(each, check) for check in self._running(each))]
        if len(targets) > max(len(near), 1):
            self.targets.gaps.append("faults in statements that only tests far from the change run")
        return near or targets[:1]

    def _plant_all(self, targets: list[Target]) -> None:
        """Plant at most one fault on a line, spread over the whole change."""
        stride = max(1, -(-len(targets) // MAX_FAULTS))
        planted: set[tuple[str, int]] = set()
        for target in (target for first in range(stride) for target in targets[first::stride]):
            for fault in target.faults[:3]:
                if len(planted) == MAX_FAULTS or len(self.measures.faults) == MAX_TRIES:
                    return
                if (target.path, fault.line) not in planted and self._plant(target, fault):
                    planted.add((target.path, fault.line))
                    break

    def _plant_for_the_writer(self, targets: list[Target]) -> None:
        """Go on to each statement's other faults until the writer's goal catches one, since a verdict turns on that.

        A sound test can miss any one fault: `== became !=` passes a test that two things differ in two ways.
        """
        if not any(turned(self.qualified, self.runner)):
            return
        untried = (
            (target, target.faults[rank])
            for rank in range(MAX_MORE)
            for target in targets
            if rank < len(target.faults) and (target.path, target.faults[rank]) not in self._tried
        )
        for target, fault in islice(untried, MAX_MORE):
            measured = self.evidence.replace(measures=self.measures)
            if len(self.measures.faults) == MAX_TRIES or catches_a_fault(self.qualified, measured, self.runner):
                return
            self._plant(target, fault)

    def _is_far(self, target: Target, check: Check) -> bool:
        """Say whether it takes the whole of a slow suite to run a statement, though the change has tests near it."""
        return target.traced and not self._coverage(check)[target] and len(self.runner.selections(check)) > 1

    def _plant(self, target: Target, fault: Fault) -> bool:
        """Try a fault, and say whether it compiled. Its statement keeps its probe, which shows that."""
        self._tried.add((target.path, fault))
        trees, tree, probe = self.environment.trees, self.runner.deliverable, self.probes.get(target)
        if target.source and target.node:
            data = instrumented(target.source, {} if probe is None else {probe: target.node}, fault.splice)
        else:
            data = spliced(trees.read(tree, [target.path])[target.path], [fault.splice])
        patch = self._patch(trees.write(tree, {target.path: data}))
        planted = PlantedFault(path=target.path, line=fault.line, fault=fault.description, patch=patch)
        return self._try(planted, self._running(target), target)

    def _undo(self) -> None:
        """Undo the change as its fault, if it has no other, as when it only deletes code."""
        code, environment = self.targets.code, self.environment
        if self.of_tests:
            self.targets.gaps.append("planted faults, since none was found that no old test catches")
        elif any(path in environment.trees.leaves(environment.base) for path in code):
            patch = self._patch(environment.trees.graft(self.runner.deliverable, environment.base, code))
            self._try(PlantedFault(path=code[0], line=0, fault="the change was undone", patch=patch), self._tests())

    def _try(self, fault: PlantedFault, checks: Iterable[Check], target: Target | None = None) -> bool:
        """Run the checks on a fault until one catches it, and say whether it compiled. It is void until the end."""
        earlier, results = self.measures.faults, dict[str, str]()
        self._record(faults=(*earlier, fault.replace(void=True)))
        always = (check for check in self.independent if check.id not in self._broken)
        old_test_fails = partly = False
        for check in (check for group in (always, checks) for check in group if check.id not in results):
            seen = self._run_on_fault(check, len(earlier), target)
            results[check.id] = self._result(seen, self.probes.get(target) if target else None)
            partly |= bool(seen.run.only)
            self._record(faults=(*earlier, fault.replace(void=True, checks=tuple(results))))
            old_test_fails = self.of_tests and results[check.id] == "caught" and not self._only_new_tests_fail(seen)
            settled = "caught" in results.values() and all(each.id in results for each in self.independent)
            if results[check.id] == "invalid" or old_test_fails or (settled and not self.of_tests):
                break
        valid = bool(results) and "invalid" not in results.values()
        self._record(faults=(*earlier, fault.replace(void=old_test_fails or not valid, checks=tuple(results))))
        self._partly_tried |= partly and {*results.values()} == {"survived"}
        return valid

    def _run_on_fault(self, check: Check, number: int, target: Target | None) -> Observation:
        """Try the fewest tests that run a fault, and then the related ones. Old tests too must miss a test item's."""
        selections = self.runner.selections(check)
        first = self._ran.get(check, {}).get(target, selections[0]) if target else selections[0]
        wider = selections[selections.index(first) : -1] or [()]
        for only in wider[-1:] if self.of_tests else wider:
            seen = self._run(check, "mutant", number, only)
            if not seen.run.only or outcome(self._honest(check), seen) != "survived":
                break
        return seen

    def _result(self, seen: Observation, probe: int | None) -> str:
        result = outcome(self._honest(seen.check), seen)
        if result == "caught" and probe is not None:
            return result if probe in self.runner.coverage(seen.check, "mutant", seen.run.number).probes else "invalid"
        if (
            result == "caught"
            and not seen.check.report
            and _UNBUILT.search(self.environment.blobs.text(seen.run.output))
        ):
            return "invalid"
        return result

    def _only_new_tests_fail(self, seen: Observation) -> bool:
        from sowloop.analysis.context import declared_name  # its patterns are slow to compile

        failed = set(seen.tests.failed).difference(self._honest(seen.check).tests.failed)
        old = failed.intersection(self.runner(seen.check, "base", 0).tests.passed) if failed else ()
        return bool(failed) and all(declared_name(test) in self.targets.tests for test in old)

    def _run(self, check: Check, on: Tree, number: int, only: Selection) -> Observation:
        if time.monotonic() + (0 if only else self._honest(check).run.ms / 1000) > self.deadline:
            raise OutOfTime
        return self.runner.run_only(check, on, number, only)

    def _honest(self, check: Check) -> Observation:
        return self.runner(check, "deliverable", 0)

    def _patch(self, tree: str) -> str:
        return self.environment.blobs.put(self.environment.trees.patch(self.runner.deliverable, tree))

    def _record(self, **found: object) -> None:
        self.measures = self.measures.replace(**found)
        self.runner.learn(self.evidence.replace(measures=self.measures))


def _by_line(traced: list[Target], unrun: set[Target]) -> tuple[MeasuredLines, ...]:
    files: defaultdict[str, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for target in traced:
        files[target.path][target in unrun].update(target.lines)
    return tuple(
        MeasuredLines(path=path, run=tuple(sorted(run - missed)), unrun=tuple(sorted(missed)))
        for path, (run, missed) in files.items()
    )
