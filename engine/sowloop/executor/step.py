"""Run one step of a mode, apart from its agent: its command, its budget and its guards."""

from dataclasses import dataclass, replace

from sowloop.checks.execution import run_check
from sowloop.checks.runner import CheckRunner, OnProgress
from sowloop.checks.wording import MAX_OUTPUT, failures
from sowloop.core.encoding import Digest, Record
from sowloop.core.records.evidence import Change, Conduct, Evidence, Run
from sowloop.core.rules.grading import Grader, on_base
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.ontology.modes import Guard, Step
from sowloop.core.text import abbreviate, clip
from sowloop.sandbox.script import strict
from sowloop.workspace.change import delivered
from sowloop.workspace.environment import RunEnvironment


class StepBudget(Record):
    """Which step is to be taken, and how much of the budget it may use."""

    name: str
    ms: int
    turns: int


class StepResult(Record):
    """Whether a step's guards held, and the runs that show it."""

    fault: str = ""
    detail: Digest | None = None  # a private blob: the output that shows the fault
    runs: tuple[Run, ...] = ()


def in_bounds(contract: Contract, change: Change) -> bool:
    """Say whether a change can be stored, holds no secret, and stays within the scope."""
    return not (change.leaked or change.unstorable or change.barred) and all(map(contract.writable, change.edited))


def visible_checks(runner: CheckRunner, change: Change) -> tuple[bool, str]:
    """Return whether the checks that an agent may see pass on this change, and what to tell it."""
    contract = runner.environment.contract
    grader = Grader(contract, change, runner)
    checks = contract.checks_for(change.changed)
    grades = [grader.grade(check) for check in checks if not check.hidden]
    if contract.item.new_tests:
        grades.append(grader.new_tests())
    green = not any(grade.reason in ("goal_failed", "guard_failed") for grade in grades)
    return green, failures(grades, runner.runs, runner.environment.blobs) or "Every visible check passes."


@dataclass(frozen=True)
class StepRunner:
    """Runs the command and the guards of one step."""

    environment: RunEnvironment
    budget: StepBudget
    given: str  # the tree that the step starts from
    baseline: Evidence
    on_progress: OnProgress

    @property
    def step(self) -> Step:
        """The step, as the mode declares it."""
        contract = self.environment.contract
        mode = contract.ontology.mode_of(contract.item)
        assert mode
        return mode.steps[self.budget.name]

    @property
    def contract(self) -> Contract:
        """The terms, with the budget cut down to this step's share."""
        whole = self.environment.contract
        budget = whole.sow.budget.model_copy(update={"time": self.budget.ms / 1000, "turns": self.budget.turns})
        return replace(whole, sow=whole.sow.model_copy(update={"budget": budget}))

    def command(self, denied_paths: tuple[str, ...]) -> tuple[Change, Conduct]:
        """Run a step that is a command, and return what it changed and how it went."""
        assert self.step.run
        self.on_progress(f"running the step {self.budget.name}")
        with self.environment.session(self.given, denied_paths=denied_paths) as session:
            outcome = session.run(strict(self.step.run), timeout=self.budget.ms / 1000, isolate=True)
            change = delivered(self.environment, self.given, session.capture(), denied_paths)
        return change, Conduct(
            stop="time_limit" if outcome.cut == "time" else "crashed" if outcome.exit or outcome.cut else "finished",
            halt="cancelled" if outcome.cut == "cancelled" else None,
            message=f"it exited {outcome.exit}",
            ms=outcome.ms,
            hosts=outcome.hosts,
            output=self.environment.blobs.put(outcome.output) if outcome.output else None,
        )

    def check_for_agent(self, change: Change, denied_paths: tuple[str, ...]) -> tuple[bool, str]:
        """Run the step's guards for an agent that asks. Return whether they hold, and what to tell it."""
        result = self._guard(change, denied_paths)
        told = f"{result.fault}.\n{self.environment.blobs.text(result.detail)}"
        return not result.fault, told if result.fault else "Every guard of this step holds."

    def conclude(self, change: Change, conduct: Conduct) -> StepResult | None:
        """Run the guards, unless how the step went settles it. Raises Cancelled."""
        failed = self.step.actor == "command" and conduct.stop != "finished"
        if failed or conduct.halt or conduct.asked or not in_bounds(self.environment.contract, change):
            return None
        return self._guard(change, ())

    def _guard(self, change: Change, denied_paths: tuple[str, ...]) -> StepResult:
        environment = self.environment
        changed = environment.trees.changed(self.given, change.tree)
        strays = [path for path in changed if not self.step.may_change(test=environment.contract.is_test(path))]
        if strays:
            return StepResult(fault=f"it may change {self.step.changes} only, and changed {abbreviate(strays)}")
        runner = CheckRunner(environment, change.tree, self.baseline.runs, self.on_progress, denied_paths)
        own: list[Run] = []
        fault = detail = ""
        for number, guard in enumerate(self.step.guards, 1):
            if guard.expect == "checks_pass":
                green, detail = visible_checks(runner, change)
                fault = "" if green else "the checks don't pass"
            elif guard.expect == "new_test_fails":
                fault = "" if self._reproduces(runner) else "no new test fails on the base's source"
                detail = ""
            else:
                run, fault = self._run(guard, number, change.tree, denied_paths)
                own.append(run)
                detail = clip(environment.blobs.text(run.output), MAX_OUTPUT)
            if fault:
                break
        return StepResult(
            fault=fault,
            detail=environment.blobs.put(detail.encode()) if fault and detail else None,
            runs=(*(run for run in runner.runs if run not in self.baseline.runs), *own),
        )

    def _run(self, guard: Guard, number: int, tree: str, denied_paths: tuple[str, ...]) -> tuple[Run, str]:
        assert guard.run
        check = Check(f"{self.budget.name}:{number}", "guard", "ontology", True, (), guard.run, timeout=guard.timeout)
        self.on_progress(f"checking {check.id}")
        seen = run_check(self.environment, check, tree, "deliverable", denied_paths=denied_paths)
        why = seen.mishap or f"it exited {seen.run.exit}"
        return seen.run, "" if seen.green else f"the guard `{clip(guard.run, 200)}` failed: {why}"

    def _reproduces(self, runner: CheckRunner) -> bool:
        """Say whether a new test fails on the base's source, where no earlier fix can hide the failure."""
        for check in self.environment.contract.test_runners:
            before, now = on_base(runner, check).tests, runner(check, "base_source", 0)
            if not now.mishap and {*now.tests.failed, *now.tests.unloaded} - {*before.failed, *before.unloaded}:
                return True
        return False
