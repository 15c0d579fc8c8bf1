"""The auditor's commands: log, audit, export, verify, replay, gate and publish."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import get_args

import click
from click import argument, option

from sowloop.api.auditing import audit_json, findings_json, read_checkpoint, read_owner, verified_json
from sowloop.api.records import as_json
from sowloop.audit.auditor import Audit
from sowloop.audit.bundle import PATCH
from sowloop.audit.findings import Finding
from sowloop.audit.owner import audit_for_owner, verify_for_owner
from sowloop.cli.options import FILE, PATH, command, id_argument, json_option, past
from sowloop.cli.output import Styled, complain, say, say_json, say_next, say_table, show_footer
from sowloop.cli.records import as_words, shown_id
from sowloop.core.errors import BadUsage
from sowloop.core.records.entry import KINDS, Entry
from sowloop.core.records.kinds import Recheck, Sealing, Started, WorkOrder
from sowloop.core.records.ruling import Verdict
from sowloop.core.records.warrant import Seal, Warrant
from sowloop.core.state.authority import sow_file
from sowloop.core.text import abbreviate, count
from sowloop.log.index import LogIndex
from sowloop.log.location import signs_here
from sowloop.log.published import BRANCH, is_mirror, published_log, published_ref
from sowloop.provenance.export import export, publish
from sowloop.provenance.gate import Approvals, GateAnswer, MergeGate
from sowloop.review.signers import Signers
from sowloop.settings import Settings
from sowloop.store.log import SEGMENT, LogFolder
from sowloop.store.project import Project

_MAX_SHOWN = 50  # findings
_RESTORE = "git restore --source origin/sowloop-witnesses witnesses"
_KINDS = {kind.KIND: kind for kind in KINDS}
_TONES = {"same": "green", "differs": "red", "withheld": "yellow"}

_owner_option = option(
    "--owner",
    metavar="KEY.pub",
    type=FILE,
    help="the owner's public key, from somewhere that you trust; needed anywhere but in the loop's repository",
)
_since_option = option(
    "--since", metavar="CHECKPOINT", type=FILE, help="a checkpoint that you kept: the log must have grown from it"
)
_ref_option = option(
    "--ref", metavar="REF", help=f"read the log from this commit, such as origin/{BRANCH}, not from witnesses/"
)
_private_option = option(
    "--private",
    is_flag=True,
    help="add traces, output, hidden files, and the patches that were not proposed or may hold a secret",
)


@command(example="log --item fix-add")
@option("--item", metavar="ITEM", help="only records about this item")
@option("--sow", metavar="SOW", help="only this SOW's seals, and the work under it")
@option("--verdict", type=click.Choice(get_args(Verdict)), help="only witnesses with this verdict")
@option("--kind", metavar="KIND", type=click.Choice(_KINDS), help=", ".join(_KINDS))
@option("--since", metavar="TIME", type=past, help="from 2027-06-30, 2027-06-30T09:00Z, or 12h ago")
@option("--until", metavar="TIME", type=past, help="up to, and not at, this time")
@json_option
def log_command(
    item: str | None,
    sow: str | None,
    verdict: str | None,
    kind: str | None,
    since: datetime | None,
    until: datetime | None,
    json: bool,
) -> None:
    """List the log's records, oldest first."""
    index = LogIndex(Project.find())
    with index:
        if not index.size:
            raise BadUsage(f"there is no log in witnesses/; run `sowloop init` or, in a clone, `{_RESTORE}`")
    entries, zone = index.entries(_KINDS[kind] if kind else None, item=item), index.project.zone
    signers = Signers(index.project.git)
    for entry in entries if sow is None else _under(sow, index, entries):
        time = entry.place.time
        if verdict not in (None, _verdict(entry)) or (since and time < since) or (until and time >= until):
            continue
        if json:
            say_json(as_json(entry))
        else:
            when = f"{time.astimezone(zone):%Y-%m-%d %H:%M %Z}"
            head = f"{entry.place.index:>4} {shown_id(entry)} {when} {entry.body.KIND:<11} "
            say(Styled(head, "dim"), *as_words(entry, signers))


def _verdict(entry: Entry) -> Verdict | None:
    body = entry.body
    return body.ruling.verdict if isinstance(body, WorkOrder | Recheck) and body.ruling else None


def _under(sow: str, index: LogIndex, entries: Iterator[Entry]) -> Iterator[Entry]:
    """Keep a SOW's seals, and the records of each item whose latest start was under it."""
    starts = index.entries(Started)
    sows = {}
    start = next(starts, None)
    for entry in entries:
        while start and isinstance(start.body, Started) and start.place.index <= entry.place.index:
            sows[start.item] = start.body.terms.sow
            start = next(starts, None)
        sealed = Warrant.parse(entry.body.warrant).subject(Seal).file if isinstance(entry.body, Sealing) else None
        if sows.get(entry.item) == sow or sealed == sow_file(sow):
            yield entry


@command(example="audit --owner id_ed25519.pub")
@_owner_option
@_since_option
@option("--keep", metavar="FILE", type=PATH, help="keep what was verified in this file, and read only newer records")
@_ref_option
@json_option
def audit_command(owner: str | None, since: str | None, keep: Path | None, ref: str | None, json: bool) -> int:
    """Verify every signature and hash in the log, and compute each verdict again."""
    with _opened_log(ref) as log:
        result = _audited(log, owner, since, keep=keep)
    if json:
        say_json(audit_json(result))
    elif result.ok:
        read = count(result.records - result.earlier, "new record" if result.earlier else "record")
        say(Styled("Verified", "green"), f" {read}, and computed each verdict again.")
        if result.earlier:
            say(f"They follow the {result.earlier:,} that {keep} vouches for, which were not read again.")
        if since:
            say(f"The log has only grown since {since}.")
        if result.running:
            say(f"Started, with no ending yet: {abbreviate(result.running)}.")
        if result.withheld:
            say(f"Withheld: {count(result.withheld, 'private blob')}, such as traces and rejected patches.")
        _say_pin(owner)
    else:
        _say_findings(result.findings)
    return 0 if result.ok else 1


@command(example="export fix-add bundle")
@id_argument
@argument("folder", metavar="DIR", type=PATH, help="a folder that is new or empty")
@option(
    "--since",
    metavar="CHECKPOINT",
    type=FILE,
    help="a checkpoint that the reader kept: add the proof that the log grew from it",
)
@_private_option
@json_option
def export_command(id: str, folder: Path, since: str | None, private: bool, json: bool) -> None:
    """Write one witness into a folder, with the proofs that `sowloop verify` needs."""
    witness = export(LogIndex(Project.find()), id, folder, read_checkpoint(since), private=private)
    if json:
        say_json({"id": witness.id, "index": witness.place.index, "item": witness.item, "path": folder})
    else:
        say(f"Exported witness {witness.id[:12]} of {witness.item} to {folder}.")
        if not (folder / PATCH).exists():
            say("Its patch is withheld, since it was not proposed or may hold a secret. --private adds it.")
        say_next(f"verify {shlex.quote(str(folder))} --owner KEY.pub")


@command(example="verify bundle --owner id_ed25519.pub")
@argument("folder", metavar="DIR", type=PATH, help="what `sowloop export` wrote")
@_owner_option
@_since_option
@json_option
def verify_command(folder: Path, owner: str | None, since: str | None, json: bool) -> int:
    """Verify an exported witness, without the repository or the rest of the log."""
    if not folder.is_dir():
        raise BadUsage(f"{folder} is not a folder; name one that `sowloop export` wrote")
    result = verify_for_owner(folder, Project.holding("."), read_owner(owner), read_checkpoint(since))
    if json:
        say_json(verified_json(result))
    elif result.ok and result.witness:
        witness = result.witness
        say(Styled("Verified", "green"), f" witness {witness.id[:12]}, record {witness.place.index} of its log.")
        say(*as_words(witness))
        _say_pin(owner)
    else:
        _say_findings(result.findings)
    return 0 if result.ok else 1


@command(example="replay fix-add")
@id_argument
@option(
    "--trust-grants",
    is_flag=True,
    help="in a clone: give the checks the files, variables and hosts of this machine that their SOW grants",
)
@json_option
def replay_command(id: str, trust_grants: bool, json: bool) -> int:
    """Run a witness's checks again, and compare the results with those that it records."""
    from sowloop.provenance.replay import replay  # it loads the sandbox, which would slow every audit

    project = Project.find()
    id, order = LogIndex(project).order(id)
    governed = project.has_settings()
    path = tuple(filter(os.path.isabs, os.get_exec_path()))
    settings = project.settings() if governed else Settings(path=path)
    on_progress = complain if sys.stderr.isatty() else None
    runs = replay(project, settings, order, on_progress, trusted=signs_here(project) or trust_grants)
    ok = all(run.outcome == "same" for run in runs)
    if json:
        say_json({"ok": ok, "id": id, "item": order.item, "runs": [asdict(run) for run in runs]})
        return 0 if ok else 1
    for run in runs:
        again = f", run {run.number + 1}" if run.number else ""
        say(Styled(f"{run.outcome:<9}", _TONES[run.outcome]), Styled(run.check, "bold"), f" on {run.on}{again}")
        for difference in run.differences:
            say(" " * 9, difference)
    same = sum(run.outcome == "same" for run in runs)
    say(f"{same} of {count(len(runs), 'run')} gave what witness {id[:12]} records.")
    return 0 if ok else 1


@command(example="gate origin/main..HEAD")
@argument("rev", default="HEAD", help="a commit, or OLD..NEW (default: HEAD)")
@option("--only-witnessed", is_flag=True, help="let by the commits that have no Witness: trailer")
@_owner_option
@_since_option
@_ref_option
@json_option
def gate_command(
    rev: str, only_witnessed: bool, owner: str | None, since: str | None, ref: str | None, json: bool
) -> int:
    """Audit the log, and fail unless an owner approved each of these commits."""
    project = Project.find()
    with _opened_log(ref) as log:
        approvals = Approvals(project.trees, log.blobs)
        result = _audited(log, owner, since, approvals.hear)
        answers = MergeGate(project, approvals, only_witnessed=only_witnessed).answers(rev) if result.ok else []
    ok = result.ok and all(answer.ok for answer in answers)
    if json:
        commits = [{"ok": answer.ok, **asdict(answer)} for answer in answers]
        say_json({"ok": ok, "pinned": result.pinned, "findings": findings_json(result.findings), "commits": commits})
    elif result.ok:
        _say_gate(answers)
        if ok:
            _say_pin(owner)
    else:
        _say_findings(result.findings)
        say("The gate is ", Styled("closed", "red"), ", since the log fails its audit.")
    return 0 if ok else 1


def _say_gate(answers: list[GateAnswer]) -> None:
    say_table(
        (Styled(answer.commit[:12], "dim"), Styled(answer.reason, "green" if answer.ok else "red"), answer.message)
        for answer in answers
    )
    refused = sum(not answer.ok for answer in answers)
    if refused:
        say("The gate is ", Styled("closed", "red"), f" to {refused} of {count(len(answers), 'commit')}.")
    else:
        say("The gate is ", Styled("open", "green"), f" to {count(len(answers), 'commit')}.")


@command(example="publish")
@_private_option
@json_option
def publish_command(private: bool, json: bool) -> None:
    """Commit the log to a branch of its own, which you can push for others to audit."""
    done = publish(Project.find(), private=private)
    if json:
        say_json({"branch": BRANCH, **asdict(done)})
    else:
        say(f"{BRANCH} {'now' if done.changed else 'already'} holds {count(done.records, 'record')}.")
        if done.withheld:
            say(f"Patches withheld, since they were not proposed or may hold a secret: {done.withheld:,}.")
        if done.exposed:
            say(
                Styled(f"Patches of that kind in commits that were pushed earlier: {done.exposed:,}.", "yellow"),
                " Revoke any secret in them. To remove them, delete the branch everywhere, and publish again.",
            )
        say("Next: ", Styled(f"git push origin {BRANCH}", "bold"))


@contextmanager
def _opened_log(ref: str | None) -> Iterator[LogFolder]:
    """Open the log at a commit, or else the nearest one. A clone that has none reads the published branch."""
    log, project = _nearest_log()
    # Where the engine runs, a log that is gone is a finding, whatever was published.
    own = log.checkpoint_file.exists() or (project and project.git_dir.joinpath("sowloop/spare").exists())
    if project and (is_mirror(project) or not own) and ref is None:
        ref = published_ref(project)
        if ref:
            complain(f"reading the log from {ref}")
    if ref is None:
        yield log
    else:
        with published_log(Project.find(), ref) as published:
            yield published


def _nearest_log() -> tuple[LogFolder, Project | None]:
    here = Path.cwd()
    if not (here / ".git").exists():
        for log in map(LogFolder, (here / "witnesses", here)):
            if log.checkpoint_file.is_file() or log.segments():
                return log, None
    project = Project.holding(here)  # an audit needs no repository
    return project.log if project else LogFolder(here / "witnesses"), project


def _audited(
    log: LogFolder,
    owner: str | None,
    since: str | None,
    on_entry: Callable[[Entry], None] | None = None,
    keep: Path | None = None,
) -> Audit:
    """Run an audit, and show the progress of a long one on the terminal."""

    def watch(entry: Entry, total: int) -> None:
        if total > SEGMENT and not entry.place.index % 250:
            show_footer(f"auditing: {entry.place.index:,} of {total:,} records")
        if on_entry:
            on_entry(entry)

    try:
        return audit_for_owner(log, Project.holding("."), read_owner(owner), read_checkpoint(since), watch, keep)
    finally:
        show_footer()


def _say_findings(findings: Sequence[Finding]) -> None:
    for finding in findings[:_MAX_SHOWN]:
        where = "" if finding.index is None else f"record {finding.index}: "
        say(where, Styled(finding.code, "red"), f": {finding.message}")
    rest = f" The first {_MAX_SHOWN} are above; --json has them all." if len(findings) > _MAX_SHOWN else ""
    say(Styled("Failed", "red"), f", with {count(len(findings), 'finding')}.{rest}")


def _say_pin(owner: str | None) -> None:
    key = read_owner(owner)
    if key:
        say(f"Pinned to the owner's key, {key.fingerprint}.")
    else:
        say("Pinned to the owner who began this repository's log.")
