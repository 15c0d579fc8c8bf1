"""One trial: a real tick in a scratch repository, and then the grader."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from sowloop.evaluation.plan import Planned, Trial
from sowloop.evaluation.scratch import govern, with_tests
from sowloop.evaluation.suite import Exercise
from sowloop.harness.tracer import ms_since
from sowloop.judge.bench import Bench
from sowloop.judge.checks import run_check
from sowloop.judge.workshop import Workshop
from sowloop.ledger.ledger import Ledger
from sowloop.loop.tick import tick
from sowloop.model.check import Check
from sowloop.model.records import Refusal, WorkOrder
from sowloop.model.usage import Usage
from sowloop.runner.job import Executor
from sowloop.runner.local import LocalExecutor
from sowloop.settings import Settings
from sowloop.store.project import Project
from sowloop.store.witnessed import Witnessed


def run_trial(planned: Planned, folder: Path, attach: Callable[[str, bytes], None]) -> Trial:
    """`attach` keeps a file of the trial, whose folder will be removed."""
    exercise, path = planned.exercise, os.pathsep.join(planned.settings.path)
    if missing := [program for program in exercise.task.needs if not shutil.which(program, path=path)]:
        return planned.trial("skipped", f"{', '.join(missing)} is not installed")
    project = govern(planned, folder)
    began = time.monotonic()
    problems = tick(project, open_executor=partial(_executor, exercise))
    ms = ms_since(began)
    with closing(Ledger(project)) as ledger:
        bodies = [entry.body for entry in ledger.entries()]
    orders = [body for body in bodies if isinstance(body, WorkOrder)]
    if not orders:
        refusals = [body.message for body in bodies if isinstance(body, Refusal)]
        return planned.trial("unusable", "; ".join(refusals or map(str, problems)))
    ruling, evidence = orders[-1].ruling, orders[-1].evidence
    attach("change.patch", project.blobs.get(evidence.change.patch))
    attach("trace.jsonl", b"".join(project.blobs.get(t) for order in orders if (t := order.evidence.conduct.trace)))
    visible = [run for run in evidence.runs if run.check not in {grade.id for grade in ruling.checks if grade.hidden}]
    told = (f"== {run.check} on {run.on}: exit {run.exit}\n{project.blobs.text(run.output)}" for run in evidence.runs)
    attach("checks.txt", "\n".join(told).encode())
    exits = [run.exit for run in visible if run.on == "deliverable"]
    usable = any(order.ruling.uses_attempt for order in orders)
    notes = [evidence.conduct.message, *(note for grade in ruling.checks if grade.reason for note in grade.notes)]
    return planned.trial("finished" if usable else "unusable", "; ".join(filter(None, notes))[:1000]).but(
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


def _workshop(exercise: Exercise, project: Project, settings: Settings) -> Workshop:
    """A task from a repository's history is seen at that repository's path, where its `.venv` expects it."""
    seen = exercise.repository or project
    return Workshop(seen.root, project.state, project.trees, project.blobs, settings, seen.git)


@contextmanager
def _executor(exercise: Exercise, project: Project, settings: Settings) -> Iterator[Executor]:
    with _workshop(exercise, project, settings) as workshop:
        yield LocalExecutor(workshop)


def _graded(exercise: Exercise, project: Project, order: WorkOrder, attach: Callable[[str, bytes], None]) -> bool:
    grader, trees, base = exercise.task.grader, project.trees, order.start.base.tree
    tree = with_tests(exercise, trees, order.evidence.change.tree, base if exercise.task.tests_from else None)
    tree = trees.write(tree, {path: text.encode() for path, text in grader.files.items()})
    hidden = {name: project.blobs.put(text.encode()) for name, text in grader.hidden.items()}
    check = Check("grader", "goal", "sow", True, (), grader.run, grader.report, grader.timeout, hidden=tuple(hidden))
    contract = Witnessed(project.blobs).contract(order.start.terms)
    with (
        _workshop(exercise, project, project.settings()) as workshop,
        Bench(workshop, contract, base, hidden.items()) as bench,
    ):
        seen = run_check(bench, check, tree, "deliverable")
    attach("grader.txt", project.blobs.text(seen.run.output).encode())
    return seen.green
