"""Run each check of a SOW in the sandbox and on the host, and compare the two."""

import os
from collections.abc import Iterator

from sowloop.checks import wording
from sowloop.checks.execution import run_check
from sowloop.checks.reports import read_file, reader
from sowloop.checks.runner import CheckRunner
from sowloop.core.records.evidence import Run
from sowloop.core.rules.grading import notices
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item, Sow
from sowloop.doctor.finding import DoctorFinding, last_lines
from sowloop.doctor.remedy import remedy
from sowloop.sandbox import open_sandbox
from sowloop.sandbox.launch import Launch
from sowloop.sandbox.script import strict
from sowloop.workspace.environment import SERVICES, RunEnvironment
from sowloop.workspace.manager import WorkspaceManager

NO_ITEM = Item.model_construct(title="", sow="", task="")


def try_contract(workspaces: WorkspaceManager, sow: Sow, base: str, *, on_host: bool = True) -> Iterator[DoctorFinding]:
    """Run a SOW's setup and then each visible check on the base, and yield a finding for each."""
    contract = Contract(sow, NO_ITEM)
    with RunEnvironment(workspaces, contract, base, hidden=()) as environment:
        setup = try_setup(environment)
        if setup:
            yield setup
            if setup.status == "failed":
                return
        for check in contract.checks:
            if not check.hidden:
                yield assess(environment, run_check(environment, check, base, "base"), on_host=on_host)


def try_setup(environment: RunEnvironment) -> DoctorFinding | None:
    """Run a SOW's setup and start its services, if it has either."""
    sow, run = environment.contract.sow, environment.set_up()
    if not run:
        return None
    if not (run.exit or run.cut):
        done = ["it ran"] if sow.setup else []
        return DoctorFinding("setup", "ok", ", and ".join([*done, *(f"{name} started" for name in sow.services)]))
    if run.check == SERVICES:
        said = output_of(environment, run).partition(b"\n")
        message = (
            said[0].decode(errors="replace").removeprefix("sowloop: ") or f"the services were cut short: {run.cut}"
        )
        return DoctorFinding("setup", "failed", message, details=last_lines(said[2]))
    refused = ", ".join(run.hosts.refused)
    advice = f"it was refused {refused}; add what it needs to `setup.network`" if refused else ""
    return DoctorFinding("setup", "failed", f"it exited {run.exit}", advice, last_lines(output_of(environment, run)))


def assess(environment: RunEnvironment, inside: Observation, *, on_host: bool) -> DoctorFinding:
    """Say whether a check could judge work, from its run on the base and, with `on_host`, one in the checkout."""
    check, output = inside.check, output_of(environment, inside.run)
    if inside.run.altered:  # on the host, it would rewrite the user's files
        advice = "make it report faults and not mend them (`ruff check --no-fix`), or have git ignore what it writes"
        return DoctorFinding("check", "failed", f"{check.id}: {inside.mishap}", advice)
    # On the host, it would find the user's own database, and tests empty their tables.
    outside = _on_host(environment.workspaces, check) if on_host and not environment.contract.sow.services else None
    unusable = _unusable(inside)
    if unusable:
        message = f"{check.id}: {unusable} in the sandbox"
        if outside:
            message += ", on the host too" if _unusable(outside) else f", while on the host {_summary(outside)}"
        advice = remedy(environment, inside, output, works_on_host=not (outside and _unusable(outside)))
        return DoctorFinding("check", "failed", message, advice, last_lines(output))
    if check.report and inside.tests.passed and _blind(environment, inside):
        message = f"{check.id}: it passes the same tests with the source that it covers emptied"
        advice = "it tests an installed or built copy; put the source first on the import path, or build in the check"
        return DoctorFinding("check", "failed" if check.role == "guard" else "warning", message, advice)
    if inside.tests.partial and check.role == "guard":
        message = f"{check.id}: it stops early, so it vouches for no test that it didn't reach"
        return DoctorFinding("check", "warning", message, "turn early stopping off, as with --maxfail=0 or --bail=0")
    if not outside:
        return DoctorFinding("check", "ok", f"{check.id}: {_summary(inside)} in the sandbox")
    if _unusable(outside):  # with `setup`, the checkout need not have the dependencies at all
        message = f"{check.id}: {_summary(inside)} in the sandbox; it doesn't run on the host"
        return DoctorFinding("check", "ok", message)
    differences = _differences(outside, inside)
    if differences:
        message = f"{check.id}: {_summary(inside)} in the sandbox, and {_summary(outside)} on the host"
        worse = set(outside.tests.passed).difference(inside.tests.passed) or (outside.green and not inside.green)
        advice = remedy(environment, inside, output) if worse else ""
        return DoctorFinding("check", "warning", message, advice, differences)
    return DoctorFinding("check", "ok", f"{check.id}: {_summary(inside)}, in the sandbox as on the host")


def _on_host(workspaces: WorkspaceManager, check: Check) -> Observation:
    """Run a check as the user would: in the checkout, with their environment."""
    reading = reader(check.report, workspaces.root) if check.report else None
    with workspaces.scratch() as scratch:
        env = {**workspaces.settings.env, **os.environ, "SOWLOOP_REPORT": str(scratch / "report")}
        watch = reading.feed if reading else None
        root = workspaces.root
        limits = workspaces.settings.limits
        launch = Launch(strict(check.run), root, root, check.timeout, limits, env=env, isolate=True, watch=watch)
        outcome = open_sandbox(workspaces.settings.path, unsandboxed=True).run(launch)
        report = reading.finish(read_file(scratch / "report")) if reading else None
    return Observation(check, Run(check=check.id, on="base", exit=outcome.exit, cut=outcome.cut), report)


def _unusable(seen: Observation) -> str | None:
    """Return why this result would keep work from starting, if it would. A goal is meant to fail."""
    if seen.run.exit in (126, 127):
        return f"it exited {seen.run.exit}"
    if seen.check.role == "goal":
        return None
    if seen.mishap:
        return seen.mishap
    if seen.check.report:
        return None if seen.executed else "it ran no test"
    return f"it exited {seen.run.exit}" if seen.run.exit else None


def _blind(environment: RunEnvironment, seen: Observation) -> bool:
    """Say whether a check passes the same tests when the source that it covers is emptied."""
    emptied = CheckRunner(environment, environment.base)(seen.check, "emptied", 0)
    return not notices(seen, emptied)


def _differences(outside: Observation, inside: Observation) -> tuple[str, ...]:
    tests = wording.differences(outside.tests, inside.tests)
    lines = tuple(f"{test}: {host} on the host, {sandbox} in the sandbox" for test, host, sandbox in tests)
    if lines or bool(outside.run.exit) == bool(inside.run.exit):
        return lines
    return (f"it exited {outside.run.exit} on the host, and {inside.run.exit} in the sandbox",)


def _summary(seen: Observation) -> str:
    return wording.summary(seen.report) if seen.report else f"it exited {seen.run.exit}"


def output_of(environment: RunEnvironment, run: Run) -> bytes:
    """Return what a run printed."""
    return environment.blobs.get(run.output) if run.output else b""
