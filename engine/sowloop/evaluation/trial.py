"""Run one trial: a real tick in a scratch repository with a key and a log of its own, and then the grader."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from sowloop.agents.trace import ms_since
from sowloop.checks.execution import run_check
from sowloop.core.globs import matches
from sowloop.core.paths import SETTINGS
from sowloop.core.records.kinds import Refusal, WorkOrder
from sowloop.core.terms.check import Check
from sowloop.core.usage import Usage
from sowloop.evaluation.plan import PlannedTrial, Trial
from sowloop.evaluation.scratch import govern
from sowloop.evaluation.suite import SOW, Exercise
from sowloop.executor.job import Executor
from sowloop.executor.local import LocalExecutor
from sowloop.log.index import LogIndex
from sowloop.scheduler.tick import tick
from sowloop.settings import Settings
from sowloop.store.git import Git
from sowloop.store.project import Project
from sowloop.store.project_files import HIDDEN
from sowloop.store.trees import Trees
from sowloop.store.witness_loader import WitnessLoader
from sowloop.store.yaml_writer import dump
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager

# Only what shapes a run. Notifications, hours, the fleet and publishing belong to the real loop.
_CARRIED = {"agents", "test_writer", "reviewer", "path", "env", "limits", "permissions"}


def run_trial(planned: PlannedTrial, folder: Path, attach: Callable[[str, bytes], None]) -> Trial:
    """Run a trial in `folder`, which will be removed. `attach` is given each file that is worth keeping."""
    exercise = planned.exercise
    path = os.pathsep.join(planned.settings.path)
    missing = [program for program in exercise.task.needs if not shutil.which(program, path=path)]
    if missing:
        return planned.trial("skipped", f"{', '.join(missing)} is not installed")
    project = _scratch_repository(planned, folder)
    began = time.monotonic()
    problems = tick(project, open_executor=partial(_executor, exercise))
    ms = ms_since(began)
    with closing(LogIndex(project)) as index:
        bodies = [entry.body for entry in index.entries()]
    orders = [body for body in bodies if isinstance(body, WorkOrder)]
    if not orders:
        refusals = [body.message for body in bodies if isinstance(body, Refusal)]
        return planned.trial("unusable", "; ".join(refusals or map(str, problems)))
    ruling = orders[-1].ruling
    evidence = orders[-1].evidence
    attach("change.patch", project.blobs.get(evidence.change.patch))
    runs = (run for order in orders for run in (order.evidence.independent, order.evidence) if run)
    traces = (run.conduct.trace for run in runs)
    attach("trace.jsonl", b"".join(project.blobs.get(trace) for trace in traces if trace))
    visible = [run for run in evidence.runs if run.check not in {grade.id for grade in ruling.checks if grade.hidden}]
    told = (f"== {run.check} on {run.on}: exit {run.exit}\n{project.blobs.text(run.output)}" for run in evidence.runs)
    attach("checks.txt", "\n".join(told).encode())
    exits = [run.exit for run in visible if run.on == "deliverable"]
    usable = any(order.ruling.uses_attempt for order in orders)
    notes = [evidence.conduct.message, *(note for grade in ruling.checks if grade.reason for note in grade.notes)]
    return planned.trial("finished" if usable else "unusable", "; ".join(filter(None, notes))[:1000]).replace(
        verdict=ruling.verdict,
        reason=ruling.reason,
        stop=evidence.conduct.stop,
        flags=evidence.flags,
        green=not any(exits) if exits else None,
        correct=usable and _graded(exercise, project, orders[-1], attach),
        attempts=len(orders),
        usage=sum((order.evidence.usage for order in orders), Usage()),
        ms=ms,
    )


def _scratch_repository(planned: PlannedTrial, folder: Path) -> Project:
    """Make the trial's governed repository. It has one commit, so no later fix can be found in its history."""
    exercise = planned.exercise
    task = exercise.task
    script = planned.script
    root = folder / "repository"
    trees = _trees(exercise, folder / "trees")
    base = trees.without_governed(task.commit) if task.commit else trees.empty()
    base = _with_tests(exercise, trees, base, trees.without_governed(task.tests_from) if task.tests_from else None)
    base = trees.write(base, {path: text.encode() for path, text in task.files.items()})
    commit = trees.commit(base, task.id)
    root.mkdir()
    git = Git.in_checkout(root)
    git.run("init", "-q", "-b", "main", "--template=", f"--object-format={trees.object_format}")
    git.run("index-pack", "--stdin", stdin=trees.pack(commit))
    git.run("update-ref", "refs/heads/main", commit)

    sow = exercise.sow.as_written()
    settings = planned.settings.as_written(include=_CARRIED)
    sow["contract"] = [check for check in sow["contract"] if planned.hidden or not check.get("hidden")]
    sow = {name: value for name, value in sow.items() if name not in ("agents", "expires", "goal", "items")}
    if script:
        command = script.run
        if script.commit:
            patch = folder / "commit.patch"
            patch.write_bytes(trees.patch(base, trees.without_governed(script.commit)))
            command = f"git apply --whitespace=nowarn {shlex.quote(str(patch))}"
            sow["grants"] = {**sow.get("grants", {}), "read": [*exercise.sow.grants.read, str(patch)]}
        settings["agents"] = {**settings.get("agents", {}), planned.agent: {"command": command}}
        sow["budget"] = {**sow.get("budget", {}), "attempts": 1}  # a script would only do the same again
    files = {
        SETTINGS: dump({**settings, "agent": planned.agent}),
        f"sow/{SOW}.yaml": dump(sow),
        f"backlog/{SOW}.yaml": dump(task.item.as_written()),
        **{f"{HIDDEN}/{name}": text for name, text in task.hidden.items()},
    }
    return govern(root, files)


def _with_tests(exercise: Exercise, trees: Trees, tree: str, source: str | None) -> str:
    """Return the tree with its tests as they are in `source`."""
    changed = trees.changed(tree, source) if source else ()
    return trees.graft(tree, source or tree, [path for path in changed if matches(exercise.sow.scope.tests, path)])


def _trees(exercise: Exercise, folder: Path) -> Trees:
    """Open a store of trees for the trial, apart from the one that the repository's real loop uses."""
    return exercise.repository.trees_in(folder) if exercise.repository else Trees(folder)


def _workspaces(exercise: Exercise, project: Project, settings: Settings) -> WorkspaceManager:
    """Open the workspaces. A task from history is seen at its repository's path, where its `.venv` expects it."""
    seen = exercise.repository or project
    return WorkspaceManager(seen.root, project.state, project.trees, project.blobs, settings, seen.git)


@contextmanager
def _executor(exercise: Exercise, project: Project, settings: Settings) -> Iterator[Executor]:
    with _workspaces(exercise, project, settings) as workspaces:
        yield LocalExecutor(workspaces)


def _graded(exercise: Exercise, project: Project, order: WorkOrder, attach: Callable[[str, bytes], None]) -> bool:
    grader = exercise.task.grader
    trees = project.trees
    base = order.start.base.tree
    tree = _with_tests(exercise, trees, order.evidence.change.tree, base if exercise.task.tests_from else None)
    tree = trees.write(tree, {path: text.encode() for path, text in grader.files.items()})
    hidden = {name: project.blobs.put(text.encode()) for name, text in grader.hidden.items()}
    check = Check("grader", "goal", "sow", True, (), grader.run, grader.report, grader.timeout, hidden=tuple(hidden))
    contract = WitnessLoader(project.blobs).contract(order.start.terms)
    with (
        _workspaces(exercise, project, project.settings()) as workspaces,
        RunEnvironment(workspaces, contract, base, hidden.items()) as environment,
    ):
        seen = run_check(environment, check, tree, "deliverable")
    attach("grader.txt", project.blobs.text(seen.run.output).encode())
    return seen.green
