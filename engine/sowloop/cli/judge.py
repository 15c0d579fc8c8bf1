"""The command that judges a change which was made outside the loop."""

import sys
from typing import get_args

import click
from click import argument, option

from sowloop.admin.by_hand import commit_named, item_for, refuse_own_terms
from sowloop.api.records import as_json
from sowloop.cli.decisions import locate
from sowloop.cli.operator import executor_for, stopping_on_signals
from sowloop.cli.options import command, json_option
from sowloop.cli.output import say, say_json, say_next
from sowloop.cli.progress import showing
from sowloop.cli.summary import summary_lines
from sowloop.core.rules.verdict import is_sound
from sowloop.core.terms.document import MAX_BYTES, decode
from sowloop.core.terms.schema import ItemKind
from sowloop.scheduler.tick import judge_commit
from sowloop.store.project import Project


@command(example='judge --task "parse() keeps a last line that has no newline"')
@argument("revision", metavar="[REV]", required=False, help="a commit or a branch (default: the working tree)")
@option("--item", metavar="ID", help="the item that it is the work of")
@option("--task", metavar="TEXT", help="what it is meant to do; - reads it from standard input")
@option("--check", "checks", metavar="COMMAND", multiple=True, help="with --task, a goal: it fails on the base")
@option("--kind", type=click.Choice(get_args(ItemKind)), help="with --task, what sort of work it is")
@option("--sow", metavar="SOW", help="with --task, the SOW that it is under, where there are several")
@option("--reviewable", is_flag=True, help="exit 0 also if it passes every check, has no flag, and awaits a review")
@json_option
def judge_command(
    revision: str | None,
    item: str | None,
    task: str | None,
    checks: tuple[str, ...],
    kind: ItemKind | None,
    sow: str | None,
    reviewable: bool,
    json: bool,
) -> int:
    """Give a change the verdict, the witness and the proposal that an agent's would get. Exit 0 if it is accepted."""
    if (item is None) == (task is None):
        raise click.UsageError("say what the change is for, with either --task or --item")
    if item is not None and (checks or kind or sow):
        raise click.UsageError("--check, --kind and --sow go with --task, since an item states its own")
    project = Project.find()
    if item is not None:
        refuse_own_terms(project, item)
    commit = commit_named(project, revision)
    if task == "-":
        task = decode("standard input", sys.stdin.buffer.read(MAX_BYTES + 1))
    name = item_for(project, task, checks, kind, sow) if task is not None else item or ""
    with stopping_on_signals() as signals, showing(json=json, quiet=True) as listener:
        entry = judge_commit(project, name, commit, listener, executor_for, signals.control)
    detail = locate(entry.id).detail
    order = detail.summary.order
    if json:
        say_json(as_json(entry))
    else:
        for line in summary_lines(detail):
            say(*line)
        if order.deltas:
            say()
            say_next(f"show {name}", "it adds the diff; `sowloop approve` lands it")
    sound = is_sound(detail.summary.contract, order.evidence, order.ruling)
    return 0 if order.ruling.verdict == "accepted" or (reviewable and sound) else 1
