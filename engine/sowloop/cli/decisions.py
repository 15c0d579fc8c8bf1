"""The commands that sign an owner's decision: approve, decline and retry.

Each acts at once on the loop's machine. Elsewhere, --push sends the signed decision through git for the next tick, and
--out signs it into a file, for --from to carry out.
"""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click import argument, option

from sowloop.audit.bundle import WITNESS
from sowloop.cli.options import PATH, command, json_option, key_option
from sowloop.cli.output import Styled, complain, say, say_json, say_next, toned
from sowloop.core.errors import BadUsage, Denied, InvalidFile, Problem, SowloopError
from sowloop.core.records.kinds import Decision, Retry
from sowloop.core.records.warrant import Choice, Release, Subject
from sowloop.core.text import count
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter, require_owner
from sowloop.review.applying import DecisionOutcome, carry_out, finish_interrupted
from sowloop.review.comments import Comment, decline
from sowloop.review.decide import (
    decide,
    read_exported,
    read_signed,
    release_item,
    release_of,
    retry,
    sign_to_file,
    signed_text,
)
from sowloop.review.detail import WorkOrderDetail
from sowloop.review.markdown import description_file, push_commands
from sowloop.review.queue import Fate, Pending, pending, queue
from sowloop.review.risk import riskiest_first
from sowloop.review.sending import remote_of_the_log, send
from sowloop.review.summary import WorkOrderSummary
from sowloop.scheduler.inbox import outlook, report
from sowloop.store.git import Git
from sowloop.store.project import Project
from sowloop.store.ssh import OwnerKey
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class Located:
    """A work order, with the origin of the log that it is in."""

    summary: WorkOrderSummary
    origin: str
    index: LogIndex | None = None  # None if it was exported

    @property
    def detail(self) -> WorkOrderDetail:
        """All that can be shown of it here."""
        return WorkOrderDetail(self.summary, self.index)


@dataclass(frozen=True)
class _Signing:
    """The options that `_signing_options` adds."""

    key: str | None
    out: Path | None
    signed: Path | None
    push: bool
    json: bool

    def __post_init__(self) -> None:
        given = [flag for flag, value in (("--out", self.out), ("--from", self.signed), ("--push", self.push)) if value]
        if len(given) > 1:
            raise click.UsageError(f"{given[0]} and {given[1]} can't be given together")

    @property
    def elsewhere(self) -> bool:
        """Whether the decision is only signed here, and carried out on the loop's machine."""
        return bool(self.out or self.push)


def _signing_options(function: Callable[..., int]) -> Callable[..., int]:
    out = option("--out", metavar="FILE", type=PATH, help="only sign, into FILE; ID may be an exported folder")
    signed = option("--from", "signed", metavar="FILE", type=PATH, help="carry out what was signed into FILE")
    push = option("--push", is_flag=True, help="in a clone: sign, and push the decision for the loop's next tick")
    return key_option(push(out(signed(json_option(function)))))


_ids_argument = argument("ids", metavar="[ID...]", nargs=-1, help="an item's name, or the start of a proposal's id")


@command(example="approve fix-add fix-neg")
@_ids_argument
@option("--all", "routine", is_flag=True, help="every proposal that is accepted and unflagged")
@option("--only", metavar="DELTAS", help="labels or numbers of deltas, such as code,close or 1,3")
@_signing_options
def approve_command(ids: tuple[str, ...], routine: bool, only: str | None, **options: Any) -> int:
    """Sign an approval of each proposal, and apply it."""
    signing = _Signing(**options)
    if sum(map(bool, (ids, routine, signing.signed))) != 1 or (only is not None and not ids):
        raise BadUsage(
            "name proposals (with --only, if you like), or pass --all, or --from FILE; see `sowloop proposals`"
        )
    if signing.signed:
        return _carry_out_file(signing.signed, "approved", json=signing.json)
    if routine:
        return _approve_routine(signing)
    deltas = [] if only is None else [word.strip() for word in only.split(",")]
    return _decide_named(ids, signing, "approve", lambda found: found.summary.proposal.approval(deltas))


@command(example='decline fix-add --reason "Needs a docstring"')
@_ids_argument
@option("--reason", metavar="REASON", default="", help="the agent is told this on its next attempt")
@option(
    "--comment",
    "remarks",
    metavar="PATH:LINE TEXT",
    nargs=2,
    multiple=True,
    help="told to the agent with that line, or with FIRST-LAST; -LINE is one that was removed; may be repeated",
)
@_signing_options
def decline_command(ids: tuple[str, ...], reason: str, remarks: tuple[tuple[str, str], ...], **options: Any) -> int:
    """Send proposals back to the agent, with a reason or with comments on lines."""
    signing = _Signing(**options)
    if signing.signed and not (ids or reason or remarks):
        return _carry_out_file(signing.signed, "declined", json=signing.json)
    if signing.signed or not (ids and (reason or remarks)):
        raise BadUsage(
            "name proposals and give a --reason or a --comment, which the agent is told; or pass only --from FILE"
        )
    if remarks and len(set(ids)) > 1:
        raise BadUsage("comments are about the lines of one proposal; decline each by itself")
    comments = [Comment.at(*remark) for remark in remarks]
    return _decide_named(
        ids, signing, "decline", lambda found: decline(found.summary, reason, comments, found.detail.sources)
    )


@command(example="retry fix-add")
@argument("items", metavar="[ITEM...]", nargs=-1, help="an item's name")
@option("--allow", metavar="CALL", default="", help="the call or the step that it is parked to ask for, or `tests`")
@option("--note", metavar="NOTE", default="", help="what to tell the agent, such as the answer to its question")
@_signing_options
def retry_command(items: tuple[str, ...], allow: str, note: str, **options: Any) -> int:
    """Let a parked item run again, with its whole budget."""
    signing = _Signing(**options)
    if bool(items) == bool(signing.signed) or (signing.signed and (allow or note)):
        raise BadUsage("name items, or pass only --from FILE; see `sowloop status`")
    if signing.elsewhere:
        found = [locate(name) for name in items]
        summaries = [each.summary for each in found]
        for summary in summaries:
            if allow and summary.ratifying and summary.tests_withheld:
                raise _withheld("test patch", summary.order.item)
        releases = [
            (release_of(summary.order.item, summary.order.evidence.conduct.call, allow, note), summary.id)
            for summary in summaries
        ]
        return _sign_for_elsewhere(signing, "retry", {each.origin for each in found}, releases)
    writer = open_writer()
    records = _release(writer, items, allow, note, signing)
    if signing.json:
        say_json({"items": [record.item for record in records]})
    else:
        for record in records:
            say(f"{record.item} has its budget afresh. {outlook(writer.index, record.item)}")
        say_next("tick")
    return 0


def locate(name: str, *, undecided: bool = False) -> Located:
    """Find a work order in this repository's log, or in an exported folder, which needs no repository."""
    if os.path.isfile(os.path.join(name, WITNESS)):
        return Located(*read_exported(Path(name)))
    with LogIndex(Project.find()) as index:
        proposal = pending(index, name) if undecided else Pending(*index.order(name))
        return Located(WorkOrderSummary.of(index, proposal), index.keyring.origin, index)


def find_key(given: str | None) -> OwnerKey:
    """Return the owner's key, as --key or the defaults name it. It needs no governed repository."""
    return OwnerKey.find(given, Git.in_checkout(Path.cwd()))


def open_writer() -> LogWriter:
    """Open the log for decisions, and first finish any approval that a crash interrupted."""
    writer = LogWriter(LogIndex(Project.find()))
    finish_interrupted(writer)
    return writer


def settle(writer: LogWriter, choices: Sequence[Choice], key: OwnerKey, *, json: bool = False) -> int:
    """Sign these choices, carry them out, report how each ended, and return the exit code."""
    return _report(writer.index, decide(writer, choices, key, None if json else _on_progress), json=json)


def _release(writer: LogWriter, items: Sequence[str], allow: str, note: str, signing: _Signing) -> Iterator[Retry]:
    if signing.signed:
        yield from (release_item(writer, warrant) for warrant in read_signed(signing.signed, Release))
        return
    with find_key(signing.key).held(len(items)) as key:
        for name in dict.fromkeys(items):
            with writer.index as index:
                asked = index.state.progress(name).parked == "agent_asked"
            yield retry(writer, name, key, allow, note)
            if asked and not note.strip():
                complain(f"{name} asked a question, and has no answer; to give one, retry it again with --note ANSWER")


def _approve_routine(signing: _Signing) -> int:
    """Approve each proposal that is accepted, unflagged and up to date."""
    writer = open_writer()
    with writer.index as index:
        waiting = queue(index)
        rated = riskiest_first(index)
        origin = index.keyring.origin
    routine = {summary.id for summary, risk in rated if risk.routine}
    choices = [proposal.approval() for proposal in waiting if proposal.id in routine]
    for summary, _ in rated:
        if summary.fate.state != "open" and not signing.json:
            say(f"Left out {summary.order.item}: it {summary.fate.detail}.")
    if choices and signing.elsewhere:
        return _sign_for_elsewhere(signing, "approve", {origin}, [(choice, None) for choice in choices])
    code = 0
    if choices:
        code = settle(writer, choices, find_key(signing.key), json=signing.json)
    elif signing.json:
        say_json({"decisions": []})
    else:
        say("No proposal is accepted, unflagged and up to date.")
    left = len(queue(writer.index))
    if left and not signing.json:
        say_next("review", f"{count(left, 'proposal')} to read")
    return code


def _decide_named(ids: Sequence[str], signing: _Signing, verb: str, choose: Callable[[Located], Choice]) -> int:
    """Make one choice on each proposal that was named, and sign it into a file or carry it out."""
    if signing.elsewhere:
        found = [locate(name, undecided=True) for name in ids]
        choices = dict.fromkeys(map(choose, found))
        if verb == "approve":
            for each in found:
                _require_approvable(each.summary)
        return _sign_for_elsewhere(
            signing, verb, {each.origin for each in found}, [(choice, None) for choice in choices]
        )
    writer = open_writer()
    with writer.index as index:
        loader, origin = WitnessLoader(index.project.blobs), index.keyring.origin
        summaries = [WorkOrderSummary(pending(index, name), loader, Fate("open")) for name in ids]
    choices = dict.fromkeys(choose(Located(summary, origin, writer.index)) for summary in summaries)
    return settle(writer, list(choices), find_key(signing.key), json=signing.json)


def _require_approvable(summary: WorkOrderSummary) -> None:
    item = summary.order.item
    if summary.fate.state in ("stale", "revoked"):
        raise Denied(f"the proposal of {item} {summary.fate.detail}")
    if summary.withheld:
        raise _withheld("patch", item)


def _withheld(what: str, item: str) -> Denied:
    """Return the error for signing what one can't see."""
    return Denied(
        f"the {what} of {item} was withheld, since it may hold a secret; on the loop's machine,"
        f" run `sowloop export {shlex.quote(item)} DIR --private`, and decide on DIR"
    )


def _sign_for_elsewhere(
    signing: _Signing, verb: str, origins: set[str], subjects: Sequence[tuple[Subject, str | None]]
) -> int:
    if len(origins) != 1:
        raise BadUsage("these come from different logs; sign a file for each")
    if not signing.out:
        return _push(signing, origins.pop(), subjects)
    sign_to_file(signing.out, find_key(signing.key), origins.pop(), subjects)
    if signing.json:
        say_json({"path": str(signing.out), "signed": [subject.whole() for subject, _ in subjects]})
    else:
        say(f"Signed into {signing.out}. Nothing has been applied.")
        say("On the loop's machine: ", Styled(f"sowloop {verb} --from {shlex.quote(signing.out.name)}", "bold"))
    return 0


def _push(signing: _Signing, origin: str, subjects: Sequence[tuple[Subject, str | None]]) -> int:
    project, key = Project.find(), find_key(signing.key)
    remote = remote_of_the_log(project)
    with LogIndex(project) as index:
        if origin != index.keyring.origin:
            raise BadUsage("that was exported from another log than this repository's; sign it into a file, with --out")
        require_owner(key, index.keyring)
    ref = send(project, remote, signed_text(key, origin, subjects))
    if signing.json:
        say_json({"ref": ref, "signed": [subject.whole() for subject, _ in subjects]})
    else:
        say(f"Signed, and pushed to {remote.remote}. The loop's next tick carries it out.")
    return 0


def _carry_out_file(file: Path, outcome: str, *, json: bool) -> int:
    """Carry out the decisions of a file, all of which must have this outcome."""
    warrants = read_signed(file, Choice)
    if any(warrant.subject(Choice).outcome != outcome for warrant in warrants):
        other = "decline" if outcome == "approved" else "approve"
        raise InvalidFile(Problem(str(file), 1, f"this was signed to {other}; use `sowloop {other} --from`"))
    writer = open_writer()
    return _report(writer.index, carry_out(writer, warrants, None if json else _on_progress), json=json)


def _report(index: LogIndex, outcomes: Sequence[DecisionOutcome], *, json: bool) -> int:
    """Print how each decision ended, and return the exit code."""
    project = index.project
    if json:
        say_json({"decisions": [_as_json(project, outcome) for outcome in outcomes]})
    for outcome in outcomes:
        if isinstance(outcome.result, SowloopError):
            complain(outcome.says)
        elif not json:
            word, _, rest = report(index, outcome).partition(" ")
            say(Styled(word, toned(word.lower()).style), " ", rest)
            landing = outcome.result.landing
            if landing and landing.pending:
                for line in push_commands(project, outcome.choice.proposal, landing.branch):
                    say("  ", Styled(line, "bold"))
    return max((each.result.exit_code for each in outcomes if isinstance(each.result, SowloopError)), default=0)


def _as_json(project: Project, outcome: DecisionOutcome) -> dict[str, Any]:
    result = outcome.result
    choice = outcome.choice
    landing = result.landing if isinstance(result, Decision) else None
    return {
        "proposal": choice.proposal,
        "item": outcome.proposal.order.item if outcome.proposal else None,
        "outcome": choice.outcome if isinstance(result, Decision) else "refused",
        "message": outcome.says,
        "commit": landing.commit if landing else None,
        "branch": landing.branch if landing else None,
        "description": str(description_file(project, choice.proposal)) if landing and landing.pending else None,
    }


def _on_progress(activity: str) -> None:
    say(Styled(f"{activity[0].upper()}{activity[1:]}...", "dim"))
