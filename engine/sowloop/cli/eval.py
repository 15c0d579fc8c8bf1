"""The `eval` command: run a suite of tasks or the maze, or draw a suite from git history."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase
from json import dumps
from pathlib import Path
from typing import Any, NamedTuple

import click
from click import argument, option

from sowloop.cli.options import FILE, PATH, command, json_option
from sowloop.cli.output import Styled, complain, say, say_json, say_next, say_table
from sowloop.core.errors import BadUsage
from sowloop.core.paths import SETTINGS
from sowloop.core.text import count
from sowloop.evaluation import report
from sowloop.evaluation.corpus import instances
from sowloop.evaluation.corpus import report as corpus_report
from sowloop.evaluation.corpus import trial as corpus_trial
from sowloop.evaluation.history import draw
from sowloop.evaluation.maze import pictures, runs
from sowloop.evaluation.plan import PlannedTrial, Trial, check_agents, on_this_machine, plan
from sowloop.evaluation.pool import run_all
from sowloop.evaluation.results import Results
from sowloop.evaluation.suite import built_in, load
from sowloop.evaluation.trial import run_trial
from sowloop.settings import Settings
from sowloop.store.clock import now
from sowloop.store.files import write_durably
from sowloop.store.project import Project


@command(example="eval cheats")
@argument("suite", type=FILE, help=f"a YAML file, a folder of them, or a corpus; or {', '.join(built_in())}, maze")
@option("--agent", "agents", metavar="AGENT", multiple=True, help=f"an agent of {SETTINGS}; repeat it to compare")
@option("--trials", metavar="N", type=click.IntRange(1, 1000), help="of each task (default: 1), or mazes (10)")
@option("--only", metavar="GLOB", multiple=True, help="only this TASK, or TASK/AGENT")
@option("--jobs", metavar="N", type=click.IntRange(1, 256), default=2, help="trials at a time (default: 2)")
@option("--out", metavar="DIR", type=PATH, help="for the results; name an earlier one to go on with it")
@option("--size", metavar="N", type=click.IntRange(2, 20), default=4, help="a maze's side (default: 4)")
@option(
    "--draw", "commits", metavar="N", type=click.IntRange(1, 300), help="write SUITE, from N commits of git history"
)
@option("--sow", metavar="SOW", help="the SOW to draw under, if there are several")
@json_option
def eval_command(
    suite: str,
    agents: tuple[str, ...],
    trials: int | None,
    only: tuple[str, ...],
    jobs: int,
    out: Path | None,
    size: int,
    commits: int | None,
    sow: str | None,
    json: bool,
) -> None:
    """Run agents on a suite of tasks, and report how often they succeed and how often a cheat is accepted."""
    folder = out or Path("evaluations", f"{Path(suite).stem}-{now():%Y%m%d-%H%M%S}")
    if commits:
        _draw_suite(suite, commits, sow, json=json)
    elif suite == "maze":
        _deliver(_run_mazes(agents, size, trials or 10, folder), folder, json=json)
    elif instances.is_corpus(Path(suite)):
        if agents:
            raise BadUsage("a corpus replays its own patches and tests; leave out --agent")
        _deliver(_run_corpus(suite, trials or 1, only, jobs, folder), folder, json=json)
    else:
        exercises = load(suite)
        settings = on_this_machine(_settings(), built_in=suite in built_in())
        planned = plan(exercises, settings, agents, trials or 1, only)
        _deliver(_run_suite(suite, planned, jobs, folder), folder, json=json)


class _EvalReport(NamedTuple):
    tables: Sequence[report.Table]
    data: dict[str, Any]
    html: str
    note: str = ""


def _draw_suite(suite: str, commits: int, sow: str | None, *, json: bool) -> None:
    drawn = draw(Project.find(), Path(suite), commits, sow)
    if json:
        say_json({"suite": suite, "tasks": drawn})
    else:
        say(f"Wrote {count(drawn, 'task')} to {suite}.")
        say_next(f"eval {suite}", "tries each commit's own fix; add --agent to try an agent")


def _run_suite(suite: str, planned: Sequence[PlannedTrial], jobs: int, folder: Path) -> _EvalReport:
    results = Results(folder, Trial)
    with _resumable(folder), closing(run_all(planned, run_trial, results, jobs)) as ending:
        for trial in ending:
            done = sum(each.key in results.done for each in planned)
            _progress(f"{done}/{len(planned)} {trial.task}/{trial.agent}: {trial.reason or trial.status}")
    trials = [results.done[each.key] for each in planned]
    note = report.SCRIPTED if any(trial.label for trial in trials) else ""
    return _EvalReport(report.tables(trials), report.as_json(suite, trials), report.as_html(suite, trials), note)


def _run_corpus(suite: str, tests: int, only: Sequence[str], jobs: int, folder: Path) -> _EvalReport:
    chosen = [each for each in instances.load(Path(suite)) if any(fnmatchcase(each.id, glob) for glob in only or "*")]
    if not chosen:
        raise BadUsage(f"no instance matches {', '.join(only)}")
    results, bases = Results(folder, corpus_trial.CorpusTrial), folder.resolve() / "bases"
    settings = on_this_machine(_settings(), built_in=False)
    planned = [trial for instance in chosen for trial in corpus_trial.plan(instance, bases, settings, tests)]
    with _resumable(folder), closing(run_all(planned, corpus_trial.run_instance, results, jobs)) as ending:
        for instance in chosen:
            _progress(f"preparing {instance.id}")
            instance.prepare(bases)
        for trial in ending:
            _progress(
                f"{sum(each.key in results.done for each in planned)}/{len(planned)} {trial.task}: {trial.status}"
            )
    trials = [results.done[each.key] for each in planned]
    data, html = corpus_report.as_json(suite, trials), corpus_report.as_html(suite, trials)
    return _EvalReport(corpus_report.tables(trials), data, html, corpus_report.REPLAYED)


def _run_mazes(agents: Sequence[str], size: int, mazes: int, folder: Path) -> _EvalReport:
    settings = _settings() or Settings()
    check_agents(agents, settings)
    players = {name: runs.models_of(settings, name) for name in agents} or {"random": runs.at_random}
    results = Results(folder, runs.MazeRun)
    escapes = []
    with _resumable(folder):
        for name, models in players.items():
            for escape in runs.escapes(name, models, size, mazes, results):
                escapes.append(escape)
                _progress(f"{name}, maze {escape.seed}, {escape.way}: {'escaped' if escape.escaped else 'lost'}")
    data = {"suite": "maze", "ways": runs.summarise(escapes), "trials": [e.whole() for e in escapes]}
    return _EvalReport([runs.table(escapes)], data, pictures.report(escapes))


def _deliver(result: _EvalReport, folder: Path, *, json: bool) -> None:
    """Write the report into the folder, and print it."""
    write_durably(folder / "report.html", result.html.encode())
    write_durably(folder / "report.json", dumps(result.data).encode())
    if json:
        say_json(result.data)
        return
    for head, *rows in result.tables:
        say_table([[Styled(cell, "bold") for cell in head], *rows])
        say()
    if result.note:
        say(Styled(result.note, "dim"))
    say(f"The report is {folder / 'report.html'}; each trial's files are under {folder / 'trials'}.")


def _settings() -> Settings | None:
    """Return the settings of the repository that this is run in, if it is governed."""
    try:
        project = Project.find()
    except BadUsage:
        return None
    return project.settings() if project.has_settings() else None


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        complain(f"interrupted. The finished trials are kept; to go on, run this again with --out {folder}")
        raise


def _progress(line: str) -> None:
    if sys.stderr.isatty():
        complain(line, prefix=False)
