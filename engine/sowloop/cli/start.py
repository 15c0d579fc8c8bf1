"""The commands for getting started: demo, init, add, check, doctor and schema."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain
from json import dumps
from pathlib import Path
from typing import Any, get_args

import click
from click import argument, option

from sowloop.admin.add import add
from sowloop.admin.init import TRIAL_SECONDS, InitResult, init
from sowloop.admin.tasks import read_task
from sowloop.cli.app import dispatch
from sowloop.cli.options import FILE, command, json_option, key_option
from sowloop.cli.output import Styled, say, say_block, say_json, say_next, say_table, show_footer, without_hints
from sowloop.core.errors import InvalidFile, MachineFault, needing
from sowloop.core.paths import SETTINGS
from sowloop.core.terms.schema import ItemKind
from sowloop.core.text import abbreviate, count
from sowloop.demo.tour import tour
from sowloop.doctor import Doctor, DoctorFinding
from sowloop.scheduler.inspection import inspect_files
from sowloop.store.project import Project
from sowloop.store.project_files import FILE_KINDS, schema
from sowloop.store.ssh import OwnerKey

MAX_DETAILS = 50  # lines under one of the doctor's findings; --json has them all

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}
_INDENT = " " * 18


@command(example="demo")
@argument("folder", metavar="[DIR]", type=FILE, required=False, help="where to make it (default: a temporary folder)")
def demo_command(folder: str | None) -> None:
    """Make a small repository, and watch scripted agents fix a bug, cheat, and make an honest mistake."""
    root = Path(folder or tempfile.mkdtemp(prefix="sowloop-demo-")).resolve()
    os.environ.pop("SOWLOOP_KEY", None)  # the demo's owner has a key of its own
    tour(root, _Terminal())
    say()
    say(Styled("The repository is yours to explore:", "bold"))
    say_block(f"cd {shlex.quote(str(root))}\nsowloop status\nsowloop show bender\nsowloop log", indent="  ")


class _Terminal:
    def narrate(self, headline: str, *details: str) -> None:
        say()
        say(Styled(headline, "bold"))
        for detail in details:
            say_block(detail, indent="  ")

    def run(self, folder: Path, *words: str) -> int:
        say(Styled(f"$ sowloop {shlex.join(words)}", "cyan"))
        with contextlib.chdir(folder), without_hints():
            return dispatch(list(words))


@command(example="init --agent claude")
@option("--owner", metavar="KEY", type=FILE, help="the owner's SSH key (default: as for `sign --key`)")
@option(
    "--agent",
    metavar="CLI_OR_COMMAND",
    help="claude, codex, gemini, opencode, or any command (default: the first of those that is installed)",
)
@option("--new-log", is_flag=True, help="start a new log, though there are seals for another")
@option(
    "--trial",
    metavar="SECONDS",
    type=click.IntRange(0, 86400),
    default=TRIAL_SECONDS,
    help=f"how long each drafted check may run when it is tried; 0 tries none (default: {TRIAL_SECONDS})",
)
@json_option
def init_command(owner: str | None, agent: str | None, new_log: bool, trial: int, json: bool) -> None:
    """Start this repository's log, write its settings, and draft a SOW from what its CI runs, which it then tries."""
    project = Project.find()
    key = OwnerKey.find(owner, project.git)
    try:
        result = init(project, key, agent, anew=new_log, trial_seconds=trial, on_progress=_show_trial)
    finally:
        show_footer()
    findings = result.trial.findings if result.trial else []
    ready = bool(result.trial and result.trial.ready)
    if json:
        tried = {"ready": ready, "findings": list(map(asdict, findings))}
        say_json({"written": result.written, "unsigned": result.unsigned, "notes": result.notes, **tried})
        return
    say(f"Wrote {', '.join(result.written)}." if result.written else f"{project.root} is already governed.")
    say_table(_init_rows(result), indent="  ")
    for finding in findings:
        _say_finding(finding)
    for note in result.notes:
        say(Styled("Note: ", "yellow"), note)
    unsigned = " ".join(result.unsigned)
    if not unsigned:
        say_next('add "what to do"')
    elif ready:
        say_next(f"sign {unsigned}", "read it first")
    elif not result.settings.agents:
        say_next("init --agent CLI_OR_COMMAND", "it then tries the draft")
    else:
        mend = "once you have mended what failed" if result.trial and not result.trial.working else "to try it in full"
        say_next("doctor", f"{mend}; then sign {unsigned}")


def _show_trial(doing: str) -> None:
    show_footer(f"Trying the draft in the sandbox: {doing}")


def _init_rows(result: InitResult) -> list[tuple[Styled, str]]:
    settings = result.settings
    rows = []
    if SETTINGS in result.written:
        agent = settings.agents.get(settings.agent or "")
        rows += [("branch", settings.branch), ("agent", (agent and (agent.cli or agent.command)) or "")]
        rows += [("forge", f"{settings.forge.home}/{settings.forge.repository}" if settings.forge else "")]
    sow = result.draft
    if sow:
        rows += [("may write", abbreviate(sow.scope.write)), ("tests", abbreviate(sow.scope.tests))]
        rows += [("prose", abbreviate(sow.scope.prose)), *(("check", check.run) for check in sow.contract)]
        services = [f"{name} ({service.use})" for name, service in sow.services.items()]
        rows += [("setup", sow.setup.run if sow.setup else ""), ("services", ", ".join(services))]
        rows += [("may read", abbreviate(sow.grants.read)), ("caches", abbreviate(sow.grants.cache))]
    return [(Styled(label, "dim"), text) for label, text in rows if text]


@command(example='add "Make add() add" --check "pytest -k add"')
@argument("task", help="what to do: your own words, an issue's address, a file, or - for standard input")
@option("--check", "checks", metavar="COMMAND", multiple=True, help="a goal: it fails now, and must pass")
@option("--human", is_flag=True, help="a person judges it; with no --check or --human, an agent writes tests")
@option("--kind", type=click.Choice(get_args(ItemKind)), help="what sort of work it is (default: the test writer says)")
@option("--sow", metavar="SOW", help="the SOW that it is under, where there are several")
@option("--id", "name", metavar="ID", help="its name (default: the first words of the task)")
@option("--priority", metavar="PRIORITY", type=int, help="1 runs first")
@option("--after", metavar="ITEM", multiple=True, help="an item that must be done first")
@json_option
def add_command(task: str, priority: int | None, after: tuple[str, ...], json: bool, **fields: Any) -> None:
    """Write a task into backlog/, as a new item."""
    project = Project.find()
    text, trusted, name = read_task(project, task)
    fields["name"] = fields["name"] or name
    added = add(project, text, trusted=trusted, priority=priority, after=list(after), **fields)
    if json:
        say_json({"id": Path(added.path).stem, "path": added.path})
    else:
        say(f"Added {added.path}.")
        say_next(f"sign {shlex.join(added.unsigned)}" if added.unsigned else "tick")


@command(example="check")
@json_option
def check_command(json: bool) -> int:
    """Read every SOW, item and ontology file, and name each fault with its line."""
    inspection = inspect_files(Project.find())
    if json:
        problems = [asdict(problem) for problem in inspection.problems]
        say_json({"ok": not problems, "problems": problems, "warnings": inspection.warnings})
        return InvalidFile.exit_code if problems else 0
    for warning in inspection.warnings:
        say(warning)
    if inspection.problems:
        raise InvalidFile(*inspection.problems)
    project_files = inspection.project_files
    say(f"{count(len(project_files.sows), 'SOW')} and {count(len(project_files.items), 'item')} are valid.")
    return 0


@command(example="doctor")
@argument("sow", required=False, help="the SOW to try (default: the signed ones, or the drafts)")
@option("--no-checks", is_flag=True, help="don't run the checks, in the sandbox or the checkout")
@key_option
@json_option
def doctor_command(sow: str | None, no_checks: bool, key: str | None, json: bool) -> int:
    """Try the sandbox, the keys, the agents and the checks, and say how to mend what fails."""
    doctor = Doctor.of(Project.find(), sow)
    findings = []
    here = doctor.findings(key, checks=not no_checks)
    for finding in chain(here, _fleet_findings(doctor)):
        findings.append(finding)
        if not json:
            _say_finding(finding)
    failed = sum(finding.status == "failed" for finding in findings)
    surfaces = [(name, surface) for name, its in doctor.surfaces().items() for surface in its]
    if json:
        permissions = [{"sow": name, **surface.plain()} for name, surface in surfaces]
        say_json({"ok": not failed, "findings": list(map(asdict, findings)), "permissions": permissions})
    else:
        for name, surface in surfaces:
            say()
            say(Styled(f"Permission surface of {surface.agent} under {name}", "bold"))
            for line in surface.lines():
                say("  ", line)
        say()
        say(f"{count(failed, 'fault')} would keep work from starting." if failed else "This machine can run work.")
    return MachineFault.exit_code if failed else 0


def _say_finding(finding: DoctorFinding) -> None:
    say(Styled(f"{finding.status:9}", _STYLES[finding.status]), f"{finding.topic:9}", finding.message)
    for line in finding.details[:MAX_DETAILS]:
        say(_INDENT, Styled(line, "dim"))
    if len(finding.details) > MAX_DETAILS:
        say(_INDENT, Styled(f"and {len(finding.details) - MAX_DETAILS:,} more, which --json lists", "dim"))
    if finding.remedy:
        say_block(finding.remedy, _INDENT, "bold")


def _fleet_findings(doctor: Doctor) -> Iterable[DoctorFinding]:
    if not doctor.settings.fleet:
        return ()
    with needing("fleet"):
        from sowloop.fleet.coordinator.executor import try_fleet
    return try_fleet(doctor.project, doctor.settings.fleet)


@command(example="schema item")
@argument("kind", type=click.Choice(FILE_KINDS), required=False, help="default: all of them, by kind")
def schema_command(kind: str | None) -> None:
    """Print the JSON Schema of a kind of file, for an editor or a validator."""
    print(dumps(schema(kind) if kind else {each: schema(each) for each in FILE_KINDS}, indent=2))
