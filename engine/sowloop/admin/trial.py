"""Try a draft in the sandbox before its owner is asked to sign it, and revise it by what is seen.

    setup fails, or a suite fails under it    the draft does without `setup`, if the checkout's dependencies do better
    a check can't pass on the base            it becomes a comment, unless it is the last suite
    a build rewrites tracked files            the check does without it, if its tests still notice the source
    a check with no report prints one         it gets that report
    `select` gives other results or ids       the check has no `select`
    a check outlasts the trial                it gets a longer timeout, and `doctor` is left to see it through

Nothing runs on the host.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from sowloop.admin.detect.found import PLACEHOLDER, Detected, DraftCheck
from sowloop.admin.draft import DRAFT, draft
from sowloop.checks import wording
from sowloop.checks.execution import run_check
from sowloop.checks.reports import reader
from sowloop.core.globs import matches
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import ReportFormat, Sow
from sowloop.doctor.finding import DoctorFinding, last_lines
from sowloop.doctor.suite import NO_ITEM, assess, output_of, try_setup
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager

_PRINTED: tuple[ReportFormat, ...] = ("tap", "unittest")


@dataclass
class Trial:
    """One draft, and how it fared."""

    found: Detected
    seconds: float  # for each check
    on_progress: Callable[[str], None]
    findings: list[DoctorFinding] = field(default_factory=list)
    working: int = 0  # suites that can judge work, or that were still running
    unfinished: bool = False

    @property
    def ready(self) -> bool:
        """Whether the draft was seen to be fit to sign."""
        return self.working > 0 and not self.unfinished

    def run(self, workspaces: WorkspaceManager, base: str) -> None:
        """Try `setup`, the services and each check on the base."""
        if self.found.suites[0].run == PLACEHOLDER:
            return
        sow = Sow.load(DRAFT, draft("trial", self.found, login=False))
        brief = [check.model_copy(update={"timeout": self.seconds}) for check in sow.contract]
        contract = Contract(sow.model_copy(update={"contract": tuple(brief)}), NO_ITEM)
        pairs = list(zip(self.found.checks, contract.checks, strict=True))
        with RunEnvironment(workspaces, contract, base, hidden=()) as environment:
            if sow.setup or sow.services:
                self.on_progress("installing the dependencies" if sow.setup else "starting the services")
            setup = try_setup(environment)
            self.findings += [setup] if setup else []
            if setup and setup.status == "failed":
                return
            suites = [(drafted, self._try(environment, drafted, check)) for drafted, check in pairs if drafted.covers]
            self.working = sum(finding.status != "failed" for _, finding in suites)
            for drafted, finding in suites:
                self._settle(drafted, finding)
            for drafted, check in ((drafted, check) for drafted, check in pairs if not drafted.covers and self.working):
                if any(suite.language == drafted.language for suite in self.found.suites):
                    self._settle(drafted, self._try(environment, drafted, check))
                else:
                    drafted.left_out = "no test covers the code that it checks."

    def _try(self, environment: RunEnvironment, drafted: DraftCheck, check: Check) -> DoctorFinding:
        self.on_progress(f"running {check.id}")
        seen = run_check(environment, check, environment.base, "base")
        if seen.run.altered and drafted.unbuilt:
            unbuilt = DraftCheck(drafted.id, drafted.language, drafted.unbuilt, drafted.report, drafted.covers)
            finding = self._try(environment, unbuilt, replace(check, run=unbuilt.run))
            if finding.status == "ok":
                drafted.run, drafted.select = unbuilt.run, None
                return finding
        output = output_of(environment, seen.run)
        printed = _printed_report(output) if drafted.covers and not check.report else None
        if printed:
            drafted.report = printed
            return self._try(environment, drafted, replace(check, report=printed))
        if seen.run.cut == "time":
            self.unfinished, drafted.timeout = True, "1h"
            so_far = f", with {wording.summary(seen.report)} so far" if seen.report else ""
            message = f"{check.id}: it was still running after {self.seconds:g} s{so_far}, so it gets an hour"
            return DoctorFinding("check", "warning", message)
        if drafted.select and seen.tests.passed and not _selects(environment, seen):
            drafted.select = None
        return _failing(seen, output) or assess(environment, seen, on_host=False)

    def _settle(self, drafted: DraftCheck, finding: DoctorFinding) -> None:
        if finding.status == "failed" and self.working:
            why = finding.message.removeprefix(f"{drafted.id}: ")
            drafted.left_out = f"on the base, {why}." + "".join(f" It said: {line}" for line in finding.details[-1:])
            finding = DoctorFinding("check", "warning", f"{finding.message}; it is left out", "", finding.details[-3:])
        self.findings.append(finding)


def try_draft(workspaces: WorkspaceManager, base: str, trial: Trial, without_setup: Callable[[], Detected]) -> Trial:
    """Run a trial and, if it has a `setup` and falls short, that of a draft without. Return the better one."""
    suites, had_setup = len(trial.found.suites), bool(trial.found.setup)
    trial.run(workspaces, base)
    if had_setup and trial.working < suites:
        second = Trial(without_setup(), trial.seconds, trial.on_progress)
        second.run(workspaces, base)
        if second.working > trial.working:
            fault = next(finding for finding in trial.findings if finding.status != "ok")
            run = " && ".join(install.run for install in trial.found.installs)
            said = "".join(f" ({line.strip()})" for line in fault.details[-1:])
            result = "So runs use the dependencies of your checkout, and agents may not change them."
            second.found.notes.append(f"With `{run}` as `setup`, {fault.message}{said}. {result}")
            return second
    return trial


def _printed_report(output: bytes) -> ReportFormat | None:
    """Return the format of a whole report that a check's output holds, if it holds one."""
    reports = ((format, reader(format).finish(output)) for format in _PRINTED)
    return next((format for format, report in reports if report and report.passed and not report.partial), None)


def _selects(environment: RunEnvironment, whole: Observation) -> bool:
    """Say whether a check's `select`, given one file, reports nothing that the whole suite did not."""
    files = [path for path in environment.trees.files(environment.base) if matches(whole.check.selectable, path)]
    some = run_check(environment, whole.check, environment.base, "written", only=tuple(files[:1])) if files else whole
    lists = ((getattr(some.tests, name), getattr(whole.tests, name)) for name in ("passed", "failed", "unloaded"))
    return not some.mishap and all(set(part) <= set(everything) for part, everything in lists)


def _failing(seen: Observation, output: bytes) -> DoctorFinding | None:
    """Return a fault if a suite ran and no test passed, as when it lacks a dependency or a server."""
    if seen.report and not seen.mishap and not seen.tests.passed and (seen.tests.failed or seen.tests.unloaded):
        message = f"{seen.check.id}: no test passes in the sandbox ({wording.summary(seen.report)})"
        return DoctorFinding("check", "failed", message, details=last_lines(output))
    return None
