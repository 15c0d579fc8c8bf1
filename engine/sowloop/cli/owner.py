"""The owner's commands that sign terms, read proposals and change keys. `decisions` and `review` have the rest."""

import os
import shlex
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import cast

import click
from click import argument, option

from sowloop.admin import keys
from sowloop.admin.sign import revoke, sign
from sowloop.api.records import as_json
from sowloop.audit.bundle import WITNESS
from sowloop.cli.decisions import locate
from sowloop.cli.options import FILE, PATH, command, json_option, key_option
from sowloop.cli.output import Part, Styled, complain, say, say_block, say_json, say_next, say_table, shorten
from sowloop.cli.records import as_words
from sowloop.cli.summary import RISKS, diff_lines, summary_json, summary_lines
from sowloop.core.errors import BadUsage
from sowloop.core.records.kinds import Stacked
from sowloop.core.state.progress import RATIFY
from sowloop.core.text import abbreviate
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.review.markdown import description
from sowloop.review.queue import Pending
from sowloop.review.relations import Relations
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.wording import relations_in_words
from sowloop.review.worktree import check_out, clean
from sowloop.scheduler.inbox import Inbox, InboxEntry
from sowloop.store.project import Project
from sowloop.store.ssh import OwnerKey

MAX_TITLE = 50  # characters, in the list of proposals

_CHANGES = {
    "add-owner": "is now an owner",
    "remove-owner": "is no longer an owner",
    "add-worker": "is now a worker",
    "remove-worker": "is no longer a worker",
}


_files_argument = argument(
    "files", metavar="FILE...", type=FILE, nargs=-1, required=True, help="a file of sow/, sow/ontology/ or backlog/"
)
_origin_option = option(
    "--origin", metavar="ORIGIN", help="on a machine with no log and no seal: the first line of the log's checkpoint"
)


@command(example="sign sow/main.yaml")
@_files_argument
@key_option
@_origin_option
def sign_command(files: tuple[str, ...], key: str | None, origin: str | None) -> None:
    """Put a SOW, an item or an ontology file in force, by signing it with an owner's key."""
    project = Project.find()
    for warning in sign(project, files, OwnerKey.find(key, project.git), origin):
        complain(warning)
    say(f"Signed {', '.join(files)}.")
    say_next("tick" if any(project.root.glob("backlog/*.y*ml")) else 'add "what you want done"')


@command(example="revoke sow/main.yaml")
@_files_argument
@key_option
@_origin_option
def revoke_command(files: tuple[str, ...], key: str | None, origin: str | None) -> None:
    """Take a signed file out of force, so that no work starts or is approved under it."""
    project = Project.find()
    revoke(project, files, OwnerKey.find(key, project.git), origin)
    say(f"Revoked {', '.join(files)}. No work starts under it, and none done under it can be approved.")


@command(example="proposals")
@json_option
def proposals_command(json: bool) -> None:
    """List the proposals that await a decision, riskiest first."""
    project = Project.find()
    index = LogIndex(project)
    inbox, relations = Inbox.of(index), Relations(index)
    waiting = [entry for entry in inbox.entries if not entry.status]
    related = [(entry, relations.conflicts_with(entry.id) if entry.overlaps else ()) for entry in waiting]
    if json:
        say_json({"proposals": [summary_json(each.summary, each.risk, each.below, rivals) for each, rivals in related]})
        return
    if not waiting:
        say("No proposal awaits a decision." if inbox.entries else "Nothing awaits a decision.")
        if inbox.entries:
            say_next("review", inbox.contents)
        return
    say_table(map(_proposal_row, waiting), notes=[_proposal_note(*each) for each in related])
    say()
    if project.engine_key.exists():
        routine = sum(entry.risk.routine for entry in waiting)
        at_once = f"; `sowloop approve --all` takes the {routine} accepted and unflagged" if routine > 1 else ""
        say_next("review", inbox.contents + at_once)
    else:
        say_next("approve ID --out FILE", "after `show ID`; only the loop's machine can carry a decision out")


def _proposal_note(entry: InboxEntry, conflicts: Sequence[Stacked]) -> str:
    related = (f"{clause[0].upper()}{clause[1:]}." for clause in relations_in_words(entry.below, conflicts))
    return " ".join([entry.summary.assessment.sentence if entry.risk.readable else "", *related]).strip()


def _proposal_row(entry: InboxEntry) -> list[Part]:
    summary, risk = entry.summary, entry.risk
    order = summary.order
    return [
        Styled(summary.id[:12], "dim"),
        Styled(risk.level, RISKS[risk.level]),
        Styled(*summary.label) if summary.fate.state == "open" else Styled(summary.fate.state, "red"),
        Styled("\\_ " * bool(entry.below) + order.item, "bold"),
        shorten(order.start.title, MAX_TITLE),
        Styled(summary.size if risk.readable else "", "dim"),
        risk.concerns[0] if risk.concerns else "",
    ]


@command(example="show fix-add")
@argument("id", help="an item's name, the start of a record's id, or an exported folder")
@option("--summary", "no_diff", is_flag=True, help="leave out the diff")
@option("--markdown", is_flag=True, help="print a description for a pull request")
@json_option
def show_command(id: str, no_diff: bool, markdown: bool, json: bool) -> None:
    """Show a work order: its evidence, verdict, checks, files and diff."""
    if no_diff and markdown:
        raise click.UsageError("--summary and --markdown can't be given together")
    try:
        detail = locate(id).detail
    except BadUsage as error:
        _show_record(id, error, json=json)
        return
    summary, risk = detail.summary, detail.risk
    if json:
        fields = summary_json(summary, risk, detail.below, detail.conflicts)
        say_json({**fields, "diff": summary.patch.decode(errors="replace")})
    elif markdown:
        say_block(description(summary))
    else:
        for line in chain(summary_lines(detail), () if no_diff else diff_lines(detail)):
            say(*line)
        step = _next_step(summary, id)
        if step:
            say()
            say_next(*step)


def _show_record(id: str, error: BadUsage, *, json: bool) -> None:
    """Show a record that is no work order, or raise the error if there is none with this id."""
    try:
        entry = LogIndex(Project.find()).entry(id)
    except BadUsage:
        raise error from None
    if json:
        say_json(as_json(entry))
    else:
        say(Styled(f"{entry.body.KIND} ", "dim"), *as_words(entry))


def _next_step(summary: WorkOrderSummary, name: str) -> tuple[str, str] | None:
    """Return the command to suggest after showing a work order, and the reason for it."""
    fate, ruling = summary.fate, summary.order.ruling
    exported = os.path.isfile(os.path.join(name, WITNESS))
    id = shlex.quote(name if exported else summary.id[:12])
    item = shlex.quote(name if exported else summary.order.item)
    elsewhere = exported or not Project.find().engine_key.exists()  # than on the loop's machine
    out = " --out FILE" if elsewhere else ""
    if fate.state == "stale":
        return f"decline {id} --reason REASON{out}", "or put the cause right"
    if fate.state == "revoked" or fate.fails:
        return f"decline {id} --reason REASON{out}", "to have it redone"
    if fate.state in ("open", "unknown"):
        if summary.withheld:
            return f"export {summary.id[:12]} DIR --private", "on the loop's machine, to see the patch"
        return (
            f"approve {id}{out}",
            "or `decline`; then hand FILE back" if out else "or `try` it, or `decline` it with a --reason",
        )
    if fate.state == "reverted":
        return (f"retry {item}", "to have it redone") if fate.parked else None
    if fate.parked and summary.ratifying:
        if summary.tests_withheld:
            return f"export {summary.id[:12]} DIR --private", "on the loop's machine, to see the tests"
        return f"retry {item} --allow {RATIFY}{out}", "to make them your goal; or give a --note, to have them rewritten"
    if fate.parked and ruling.reason == "permission_asked":
        return f"retry {item} --allow {shlex.quote(summary.order.evidence.conduct.call)}{out}", "to allow that, once"
    if fate.parked and ruling.reason == "agent_asked":
        return f"retry {item} --note ANSWER{out}", ""
    if fate.parked and ruling.then == "park":
        return f"retry {item}{out}", "once the cause is mended"
    return (f"trace {id}", "what the agent did, step by step") if fate.state == "none" and not out else None


@command(example="try fix-add")
@argument("id", required=False, help="an item's name, or the start of a record's id")
@argument("folder", metavar="[DIR]", type=PATH, required=False, help="default: a scratch folder")
@option("--clean", "cleaning", is_flag=True, help="remove the scratch worktrees that you haven't worked in")
@json_option
def try_command(id: str | None, folder: Path | None, cleaning: bool, json: bool) -> None:
    """Check a proposal out in a scratch worktree, and print its path."""
    if bool(id) == cleaning:
        raise BadUsage("name a proposal, or pass --clean; see `sowloop proposals`")
    project = Project.find()
    if not id:
        _clean_worktrees(project, json=json)
        return
    proposal = Pending(*LogIndex(project).order(id))
    worktree = check_out(project, proposal, folder)
    if json:
        say_json({"id": proposal.id, "item": proposal.order.item, "path": str(worktree)})
    else:
        say(str(worktree))  # alone on standard output, for `cd "$(sowloop try ID)"`
        remove = "git worktree remove" if folder else "sowloop try --clean"
        complain(f"what you run there has no sandbox, so read it first. `{remove}` removes it")


def _clean_worktrees(project: Project, *, json: bool) -> None:
    removed, kept = clean(project)
    if json:
        say_json({"removed": removed, "kept": kept})
        return
    for folder in removed:
        say(f"Removed {folder}.")
    for folder in kept:
        say(f"Kept {folder}, which has been worked in; `git worktree remove --force` discards that.")
    if not (removed or kept):
        say("There is no scratch worktree.")


@command(example="keys rotate")
@argument(
    "action",
    metavar="[ACTION]",
    type=click.Choice(("list", "rotate", "take-over", *_CHANGES)),
    default="list",
    help="list (the default); rotate, which replaces the engine's key, even a lost one; take-over, which lets a"
    f" copy or a clone sign, once the original has stopped for good; {', '.join(_CHANGES)}",
)
@argument("public", metavar="[KEY.pub]", type=FILE, default="", help="the key to add or remove, or its fingerprint")
@key_option
@json_option
def keys_command(action: str, public: str, key: str | None, json: bool) -> None:
    """List the log's keys, replace the engine's, or add or remove an owner or a worker."""
    if (action in _CHANGES) != bool(public):
        raise BadUsage(f"`keys {action}` takes {'no' if public else 'a'} public key; see `sowloop keys -h`")
    writer = LogWriter(LogIndex(Project.find()))
    news = [] if action == "list" else _change_keys(writer, action, public, key)
    with writer.index as index:
        keyring = index.keyring
    if json:
        listed = [{"role": role, "fingerprint": each.fingerprint, "key": str(each)} for role, each in keyring.roles]
        say_json({"origin": keyring.origin, "keys": listed})
    elif news:
        for line in news:
            say(line)
    else:
        say_table((role, each.fingerprint, Styled(each.type, "dim")) for role, each in keyring.roles)


def _change_keys(writer: LogWriter, action: str, public: str, owner_key: str | None) -> list[str]:
    """Make a change to the keys, and return the sentences that report it."""
    if action == "take-over":
        keys.take_over(writer, lambda: OwnerKey.find(owner_key, writer.project.git))
        return ["This repository now signs the log. The one that did before must never run again."]
    owner = OwnerKey.find(owner_key, writer.project.git)
    if action == "rotate":
        return [f"The engine's key is now {keys.rotate(writer, owner).fingerprint}. Earlier records still verify."]
    key = keys.change(writer, cast(keys.Membership, action), public, owner)
    news = [f"{key.fingerprint} {_CHANGES[action]}."]
    lapsed = keys.sealed_by(writer, key) if action == "remove-owner" else []
    if lapsed:
        news.append(f"Its seals no longer count. An owner must sign these again: {abbreviate(lapsed)}")
    return news
