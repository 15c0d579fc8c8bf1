"""Make the runs that the rules ask for: each on its tree, only once, and with no more tests than it needs."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sowloop.checks import selection
from sowloop.checks.execution import run_check
from sowloop.checks.lcov import Coverage
from sowloop.checks.selection import Selection, TestSelector
from sowloop.core.errors import BadEvidence
from sowloop.core.globs import matches
from sowloop.core.records.evidence import Evidence, Report, Run, Tree
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.check import Check
from sowloop.store.trees import Leaf
from sowloop.workspace.environment import RunEnvironment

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
_OF_NEW_TESTS: tuple[Tree, ...] = ("written", "with_written", "writers_fix", "with_objection", "base_source")
_TWINS: dict[Tree, Tree] = {
    "deliverable": "with_written",  # if the worker wrote no test
    "base_tests": "base",  # if only tests changed
    "base_source": "deliverable",  # likewise
    "with_written": "written",  # likewise
    "edits_emptied": "emptied",  # if every source file was edited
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
        self._usual_ms: dict[tuple[str, Selection], int] = {}
        self._selectors: dict[Check, TestSelector] = {}
        self._escalates = False  # the work can't be accepted, however its checks come out

    def learn(self, evidence: Evidence) -> None:
        """Take note of the patches in the evidence, which give the trees of other agents' tests and of its measures."""
        base, written, measures = self.environment.base, evidence.independent, evidence.measures
        has_goal = any(check.role == "goal" for check in self.environment.contract.checks)
        self._escalates = not (has_goal or (written and written.ratified))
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
            self._seen[key] = known or self._run_what_matters(check, on, number)
        return self._seen[key]

    def run_only(self, check: Check, on: Tree, number: int, only: Selection) -> Observation:
        """Run these test files, or the whole check if none of them runs. The run replaces any of the same number."""
        seen = self._run(check, on, number, only)
        if only and not (seen.executed or seen.tests.unloaded or seen.run.cut):
            seen = self._run(check, on, number, ())
        self._seen[check.id, on, number] = seen
        return seen

    def selections(self, check: Check) -> list[Selection]:
        """Return ever larger selections of a check's tests on the deliverable. The last is the whole check."""
        selector = self._selector(check)
        return selector.widening() if selector else [()]

    def coverage(self, check: Check, on: Tree, number: int = 0) -> Coverage:
        """Return what a run that was made here left at `$SOWLOOP_COVERAGE`."""
        return self._coverage.get((check.id, on, number), Coverage())

    def run_variant(
        self, check: Check, files: Mapping[str, bytes], tree: str = "", *, select: bool = False
    ) -> Observation:
        """Run a check with these files written over a tree, or over the deliverable. No witness lists the run.

        With `select`, only the test files that differ from the base's need run.
        """
        tree = self.environment.trees.write(tree or self.deliverable, files)
        selector = self._selector(check) if select else None
        if selector and all(matches(check.selectable, path) for path in files):
            seen = run_check(self.environment, check, tree, "mutant", only=selector.changed(tree))
            if seen.executed:
                return seen
        return run_check(self.environment, check, tree, "mutant")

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

    def _selector(self, check: Check) -> TestSelector | None:
        if not check.selectable or self(check, "base", 0).run.ms < selection.QUICK_MS:
            return None
        return self._selectors.setdefault(check, TestSelector(self.environment, self.deliverable, check))

    def _run_what_matters(self, check: Check, on: Tree, number: int) -> Observation:
        twin = self._twin(check, on) if number == 0 else None
        if twin:
            self._coverage[check.id, on, number] = self.coverage(check, twin.run.on)
            return Observation(check, twin.run.replace(on=on), twin.report)
        selector = self._selector(check) if on in _OF_NEW_TESTS or (on == "base_tests" and self._escalates) else None
        if not selector:
            return self._run(check, on, number, ())
        if on == "base_tests":
            return self._run_old_tests(check, number, selector)
        return self.run_only(check, on, number, selector.changed(self.tree(check, on)))

    def _run_old_tests(self, check: Check, number: int, selector: TestSelector) -> Observation:
        """Run the base's tests that the change may bear on. At any cause for doubt, the whole suite decides."""
        base = self(check, "base", 0).tests
        only = () if base.unloaded or base.partial else selector.old_tests(self.tree(check, "base_tests"))
        if only is None:
            return Observation(
                check, Run(check=check.id, on="base_tests", number=number, exit=0, cut="unaffected"), None
            )
        seen = self.run_only(check, "base_tests", number, only)
        known = {*seen.tests.passed} <= {*base.passed, *base.failed} and {*seen.tests.skipped} <= {*base.skipped}
        return seen if not seen.run.only or (seen.green and known) else self._run(check, "base_tests", number, ())

    def _twin(self, check: Check, on: Tree) -> Observation | None:
        """Return a run of the whole check that was made on an equal tree."""
        seen = self._seen.get((check.id, _TWINS[on], 0)) if on in _TWINS else None
        if seen and not (seen.run.only or seen.run.cut) and self.tree(check, on) == self.tree(check, seen.run.on):
            return seen
        return None

    def _run(self, check: Check, on: Tree, number: int, only: Selection) -> Observation:
        if self._on_progress:
            self._on_progress(f"checking {check.id} {_PLACES[on]}")
        tree = self.tree(check, on, number)
        if on in ("emptied", "edits_emptied") and tree == self.tree(check, "base"):
            return Observation(check, Run(check=check.id, on=on, number=number, exit=1, cut="no_source"), None)
        if on in ("instrumented", "mutant"):  # a planted fault may hang
            limit = SLOWDOWN * self._usual_ms.get((check.id, only), self(check, "deliverable", 0).run.ms) / 1000 + GRACE
            check = replace(check, timeout=min(check.timeout, limit))
        measured = on in ("deliverable", "with_written", "instrumented", "mutant") and not check.hidden
        keep = partial(self._coverage.__setitem__, (check.id, on, number)) if measured else None
        seen = run_check(self.environment, check, tree, on, number, self._denied_paths, keep, only)
        if on == "instrumented" and only and seen.green:
            self._usual_ms[check.id, only] = seen.run.ms
        return seen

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
