"""Run checks. `run_check` runs one, once, in a sandbox; `CheckRunner` makes the runs that the rules ask for."""

import hmac
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sowloop.checks.bail import stopped_early
from sowloop.checks.lcov import Coverage
from sowloop.checks.phrasing import forbidden_lines
from sowloop.checks.reports import read_file, reader
from sowloop.core.errors import BadEvidence
from sowloop.core.globs import matches
from sowloop.core.records.evidence import Evidence, Report, Run, Tree
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.core.text import clip, one_line
from sowloop.sandbox.launch import INSIDE, Mount
from sowloop.sandbox.script import script_for
from sowloop.store.clock import now
from sowloop.store.files import read_untrusted
from sowloop.store.trees import Leaf
from sowloop.workspace.capture import altered
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.session import Cancelled, Session

MAX_FAILED = 64 * 1024  # bytes of the list of commands that failed
SLOWDOWN, GRACE = 5, 10  # an altered tree may take this many times as long as the deliverable, and these seconds more

OnProgress = Callable[[str], None]
"""Is called with a few words on what is being done now."""

_PLACES = {
    "base": "on the base",
    "deliverable": "on the deliverable",
    "base_tests": "with the base's tests",
    "base_source": "on the base's source",
    "emptied": "with the source emptied",
    "edits_emptied": "with the edited files emptied",
    "written": "with the independent tests on the base",
    "with_written": "with the independent tests",
    "writers_fix": "on the test writer's fix",
    "with_objection": "with the reviewer's tests",
    "instrumented": "for its coverage",
    "mutant": "with a fault planted",
}


class CheckRunner:
    """Runs checks as the rules ask for them, each only once. It is the live kind of `Observe`.

    `known` are runs that an earlier stage made. Results on a base are cached between work orders.
    """

    def __init__(
        self,
        environment: RunEnvironment,
        deliverable: str,
        known: Iterable[Run] = (),
        on_progress: OnProgress | None = None,
        denied_paths: tuple[str, ...] = (),
    ) -> None:
        self.environment = environment
        self.deliverable = deliverable
        self._on_progress = on_progress
        self._denied_paths = denied_paths
        # With paths hidden, an earlier run saw what these may not, and its report could name them.
        self._known = {(run.check, run.on, run.number): run for run in known if not denied_paths}
        self._seen: dict[tuple[str, Tree, int], Observation] = {}
        self._patched: dict[tuple[Tree, int], tuple[str, str]] = {}  # each tree's origin, and its patch from there
        self._coverage: dict[tuple[str, Tree, int], Coverage] = {}

    def learn(self, evidence: Evidence) -> None:
        """Take note of the patches in the evidence, which give the trees of other agents' tests and of its measures."""
        base, written, measures = self.environment.base, evidence.independent, evidence.measures
        if written and written.tests:
            self._patched["written", 0] = base, written.tests
        if written and written.fix:
            self._patched["writers_fix", 0] = base, written.fix
        if evidence.review and evidence.review.tests:
            self._patched["with_objection", 0] = self.deliverable, evidence.review.tests
        if measures and measures.instrumented:
            self._patched["instrumented", 0] = self.deliverable, measures.instrumented
        for number, fault in enumerate(measures.faults if measures else ()):
            self._patched["mutant", number] = self.deliverable, fault.patch

    def lacks(self, on: Tree, number: int) -> bool:
        """Say whether a tree can't be made here, because the patch that gives it was withheld or pruned."""
        key = _patch_key(on, number)
        return key in self._patched and self._patched[key][1] not in self.environment.blobs

    @property
    def runs(self) -> tuple[Run, ...]:
        """Every run that is known or was asked for, as the witness will list them."""
        return tuple({**self._known, **{key: seen.run for key, seen in self._seen.items()}}.values())

    def __call__(self, check: Check, on: Tree, number: int) -> Observation:
        """Return the run of a check on a tree, making it if it is neither known nor cached."""
        key = check.id, on, number
        if key not in self._seen:
            run = self._known.get(key)
            known = self._load(check, run) if run else self._recall(check, on, number)
            self._seen[key] = known or self._run(check, on, number)
        return self._seen[key]

    def coverage(self, check: Check, on: Tree, number: int = 0) -> Coverage:
        """Return what a run that was made here left at `$SOWLOOP_COVERAGE`."""
        return self._coverage.get((check.id, on, number), Coverage())

    def run_variant(self, check: Check, files: Mapping[str, bytes], tree: str = "") -> Observation:
        """Run a check with these files written over a tree, or over the deliverable. No witness lists the run."""
        tree = self.environment.trees.write(tree or self.deliverable, files)
        return run_check(self.environment, check, tree, "deliverable")

    def remember(self) -> None:
        """Keep the results on the base for later work orders. Only call it if they gave no cause for doubt."""
        for (_, on, number), seen in self._seen.items():
            _keep(seen.run, self._entry(seen.check, on, number))

    def remember_as_base(self) -> None:
        """Keep the guards' results on a deliverable that is about to land, and so to be the next base."""
        for (_, on, number), seen in self._seen.items():
            if on == "deliverable" and seen.check.role == "guard" and seen.check.origin != "closed":
                _keep(seen.run.replace(on="base"), self._entry(seen.check, "base", number, self.deliverable))

    def forget(self) -> None:
        """Drop the cached results on the base, so that the next work order runs the checks again."""
        for (_, on, number), seen in self._seen.items():
            entry = self._entry(seen.check, on, number)
            if entry:
                entry.unlink(missing_ok=True)

    def tree(self, check: Check, on: Tree, number: int = 0) -> str:
        """Return the git tree that `on` names for this check. `Tree` says what each is."""
        environment, contract, trees = self.environment, self.environment.contract, self.environment.trees
        base = environment.start if check.origin == "item" else environment.base
        if on in ("base", "deliverable"):
            return base if on == "base" else self.deliverable
        if on in ("emptied", "edits_emptied"):
            empty = trees.put(b"")
            files = trees.files(base)
            paths = files if on == "emptied" else files.keys() & trees.changed(base, self.deliverable)
            source = (path for path in paths if matches(check.covers, path) and contract.is_source(path))
            return trees.edit(base, {path: Leaf(files[path].mode, empty) for path in source})
        if on in ("base_tests", "base_source"):
            return (
                self._crossed(self.deliverable, base) if on == "base_tests" else self._crossed(base, self.deliverable)
            )
        origin, patch = self._patched[_patch_key(on, number)]
        patched = trees.apply(origin, environment.blobs.get(patch))
        if on == "with_written":
            return self._crossed(self.deliverable, patched)
        return self._crossed(patched, self.deliverable) if on == "writers_fix" else patched

    def _crossed(self, source: str, tests: str) -> str:
        """Return the source of one tree, with the tests of another."""
        trees, is_test = self.environment.trees, self.environment.contract.is_test
        return trees.graft(source, tests, filter(is_test, trees.changed(source, tests)))

    def _run(self, check: Check, on: Tree, number: int) -> Observation:
        if self._on_progress:
            self._on_progress(f"checking {check.id} {_PLACES[on]}")
        tree = self.tree(check, on, number)
        twin = self._seen.get((check.id, "with_written", 0))
        if twin and (on, number) == ("deliverable", 0) and tree == self.tree(check, "with_written"):
            self._coverage[check.id, on, number] = self.coverage(check, "with_written")
            return Observation(check, twin.run.replace(on=on), twin.report)  # the worker wrote no test of its own
        if on in ("emptied", "edits_emptied") and tree == self.tree(check, "base"):
            return Observation(check, Run(check=check.id, on=on, number=number, exit=1, cut="no_source"), None)
        if on in ("instrumented", "mutant"):  # a planted fault may hang
            limit = SLOWDOWN * self(check, "deliverable", 0).run.ms / 1000 + GRACE
            check = replace(check, timeout=min(check.timeout, limit))
        measured = on in ("deliverable", "with_written", "instrumented", "mutant") and not check.hidden
        keep = partial(self._coverage.__setitem__, (check.id, on, number)) if measured else None
        return run_check(self.environment, check, tree, on, number, self._denied_paths, keep)

    def _recall(self, check: Check, on: Tree, number: int) -> Observation | None:
        entry = self._entry(check, on, number)
        try:
            return self._load(check, Run.decode(entry.read_bytes()).replace(reused=True)) if entry else None
        except (FileNotFoundError, BadEvidence):
            return None

    def _load(self, check: Check, run: Run) -> Observation:
        return Observation(check, run, Report.decode(self.environment.blobs.get(run.report)) if run.report else None)

    def _entry(self, check: Check, on: Tree, number: int, tree: str | None = None) -> Path | None:
        """Return where a result is cached, if it may be reused. A second look at the base must be a fresh one."""
        first_round = number < (check.repeat if check.role == "goal" else 1)
        if not (on == "written" or (on in ("base", "emptied") and first_round)) or self._denied_paths:
            return None
        environment = self.environment
        hidden = [environment.hidden[name] for name in check.hidden]
        tree = tree or self.tree(check, on)
        return environment.workspaces.cache_entry("results", tree, on, number, check, hidden, environment.conditions)


def _patch_key(on: Tree, number: int) -> tuple[Tree, int]:
    """Return which patch gives a tree. Each planted fault has its own, and the writer's tests give two trees."""
    return "written" if on == "with_written" else on, number if on == "mutant" else 0


def _keep(run: Run, entry: Path | None) -> None:
    if entry and not (run.reused or run.cut):
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(run.encode())


def run_check(
    environment: RunEnvironment,
    check: Check,
    tree: str,
    on: Tree,
    number: int = 0,
    denied_paths: tuple[str, ...] = (),
    on_coverage: Callable[[Coverage], None] | None = None,
) -> Observation:
    """Run a check on a fresh checkout of a tree, and store its output and its report. Raises Cancelled.

    `on` and `number` only label the run.
    """
    blobs, rules = environment.blobs, environment.contract.rules
    run = Run(check=check.id, on=on, number=number, exit=1)
    if check.forbids:
        found = forbidden_lines(environment.trees, environment.base, tree, check.forbids, check.covers)
        return Observation(
            check, run.replace(exit=1 if found else 0, output=blobs.put("\n".join(found).encode())), None
        )
    setup = environment.installed(tree, denied_paths)
    if setup.failed:
        return Observation(check, run.replace(cut="setup", output=setup.run.output, hosts=setup.run.hosts), None)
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
        script = script_for(check.run, rules)
        outcome = session.run(
            script, timeout=check.timeout, env=env, mounts=mounts, isolate=True, needs_services=True, watch=watch
        )
        if outcome.cut == "cancelled":
            raise Cancelled
        if on_coverage:
            on_coverage(Coverage.read(session.scratch, folder))
        report = reading.finish(read_file(session.scratch / "report")) if reading else None
        if report and outcome.exit:
            early = report.partial or stopped_early(check.run, len(report.failed), environment.trees, tree)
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
