"""Run one check, once, in a sandbox, and store what it leaves."""

import hmac
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from sowloop.checks.bail import stopped_early
from sowloop.checks.lcov import Coverage
from sowloop.checks.phrasing import forbidden_lines
from sowloop.checks.reports import read_file, reader
from sowloop.core.records.evidence import Report, Run, Tree
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.core.text import clip, one_line
from sowloop.sandbox.launch import INSIDE, Mount
from sowloop.sandbox.script import script_for
from sowloop.store.clock import now
from sowloop.store.files import read_untrusted
from sowloop.workspace.capture import altered
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.session import Cancelled, Session

MAX_FAILED = 64 * 1024  # bytes of the list of commands that failed


def run_check(
    environment: RunEnvironment,
    check: Check,
    tree: str,
    on: Tree,
    number: int = 0,
    denied_paths: tuple[str, ...] = (),
    on_coverage: Callable[[Coverage], None] | None = None,
    only: tuple[str, ...] = (),
) -> Observation:
    """Run a check on a fresh checkout of a tree, and store its output and its report. Raises Cancelled.

    `on` and `number` only label the run. With `only`, the check's `select` runs those test files.
    """
    blobs, rules = environment.blobs, environment.contract.rules
    run = Run(check=check.id, on=on, number=number, exit=1, only=only)
    if check.forbids:
        found = forbidden_lines(environment.trees, environment.base, tree, check.forbids, check.covers)
        return Observation(
            check, run.replace(exit=1 if found else 0, output=blobs.put("\n".join(found).encode())), None
        )
    setup = environment.installed(tree, denied_paths)
    if setup.failed:
        return Observation(check, run.replace(cut="setup", output=setup.run.output, hosts=setup.run.hosts), None)
    command = check.run_selected if only else check.run
    online = check.sealed and not check.hidden
    with ExitStack() as stack:
        session = stack.enter_context(
            environment.session(tree, secrets=check.sealed, network=online, denied_paths=denied_paths)
        )
        env = session.outputs
        if rules > 1:
            env["SOWLOOP_FAILED"] = f"{session.seen_scratch}/failed"
        if on == "mutant":  # a fault may fail hundreds of tests, whose tracebacks take far longer than the suite
            env["PYTEST_ADDOPTS"] = f"{environment.workspaces.settings.env.get('PYTEST_ADDOPTS', '')} --tb=no"
        mounts: tuple[Mount, ...] = ()
        if check.hidden:
            mounts = (_hidden(environment, check, stack.enter_context(environment.workspaces.scratch())),)
            env["SOWLOOP_HIDDEN"] = str(session.seen(mounts[0]))
        folder = session.folder if environment.contract.sow.grants.unsandboxed else session.root
        reading = reader(check.report, folder, session.redact, rules) if check.report else None
        watch = reading.feed if reading else None
        began = now()
        script = script_for(command, rules, only)
        outcome = session.run(
            script, timeout=check.timeout, env=env, mounts=mounts, isolate=True, needs_services=True, watch=watch
        )
        if outcome.cut == "cancelled":
            raise Cancelled
        if on_coverage:
            on_coverage(Coverage.read(session.scratch, folder))
        report = reading.finish(read_file(session.scratch / "report")) if reading else None
        if report and outcome.exit:
            early = report.partial or stopped_early(command, len(report.failed), environment.trees, tree)
            report = report.replace(partial=early, commands=_failed_commands(session))
        unserved = outcome.exit and session.access.services.failed
        drift = session.workspace.drift(final=True)
        created = session.created(drift) if on in ("base", "deliverable", "with_written") and not check.hidden else ()
        changed = altered(session.workspace, drift)
    # Redacted again, since a secret that the runner split or escaped may now be whole.
    output = session.redact(reading.legible(outcome.output)) if reading else outcome.output
    if report and check.hidden:
        report = _disguised(report, b"".join(blobs.get(environment.hidden[name]) for name in check.hidden))
    own_setup = on == "deliverable" and not setup.run.reused
    run = run.replace(
        exit=outcome.exit,
        cut=outcome.cut or ("service" if unserved else None),
        altered=changed,
        created=created,
        report=blobs.put(report.encode()) if report else None,
        output=blobs.put(output) if output else None,
        ms=outcome.ms,
        began=began,
        hosts=outcome.hosts | setup.run.hosts if own_setup else outcome.hosts,
    )
    return Observation(check, run, report)


def _failed_commands(session: Session) -> tuple[str, ...]:
    listed = session.redact(read_untrusted(session.scratch / "failed", MAX_FAILED) or b"").decode(errors="replace")
    return tuple(sorted({clip(one_line(command), 200) for command in listed.split("\0") if command}))


def _hidden(environment: RunEnvironment, check: Check, folder: Path) -> Mount:
    for name in check.hidden:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(environment.blobs.get(environment.hidden[name]))
        (folder / name).chmod(0o755)
    return Mount(folder, INSIDE / "hidden", secret=True)


def _disguised(report: Report, secret: bytes) -> Report:
    """Replace a report's names with digests. It is published, and a hidden test's name can give its case away."""
    key = hmac.digest(b"sowloop test names", secret, "sha256")

    def disguise(name: str) -> str:
        # Part by part, so that a test still starts with its module.
        return ".".join(hmac.digest(key, part.encode(), "sha256")[:8].hex() for part in re.split(r"::|\.", name))

    fields = ("passed", "failed", "skipped", "unloaded", "errors")
    return report.replace(**{field: tuple(sorted(set(map(disguise, getattr(report, field))))) for field in fields})
