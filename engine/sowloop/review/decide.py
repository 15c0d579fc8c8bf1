"""Sign an owner's decisions: approve, decline and retry.

A decision is carried out at once, or written to a file of warrants that is carried out on the loop's machine.
"""

from collections.abc import Sequence
from pathlib import Path

from sowloop.audit.bundle import BundleBlobs, verify
from sowloop.checks.runner import OnProgress
from sowloop.core.errors import BadEvidence, BadUsage, Denied, InvalidFile, Problem
from sowloop.core.records.kinds import Retry, WorkOrder
from sowloop.core.records.warrant import Choice, Release, Subject, Warrant
from sowloop.core.terms.config import nearest
from sowloop.core.terms.document import MAX_BYTES, decode
from sowloop.log.writer import LogWriter, issue, require_owner
from sowloop.review.applying import DecisionOutcome, carry_out
from sowloop.review.queue import MAX_REASON, Fate, Pending
from sowloop.review.staleness import Current
from sowloop.review.summary import WorkOrderSummary
from sowloop.store.project_files import current_project_files
from sowloop.store.ssh import OwnerKey
from sowloop.store.witness_loader import WitnessLoader


def decide(
    writer: LogWriter, choices: Sequence[Choice], key: OwnerKey, on_progress: OnProgress | None = None
) -> list[DecisionOutcome]:
    """Sign every choice first, so that the owner need not stay while checks run. Then carry them out."""
    with writer.index as index:
        keyring = index.keyring
    with key.held(len(choices)) as held:
        require_owner(held, keyring)
        warrants = [issue(held, keyring.origin, choice) for choice in choices]
    return carry_out(writer, warrants, on_progress)


def retry(writer: LogWriter, name: str, key: OwnerKey, allow: str = "", note: str = "") -> Retry:
    """Give an item its attempts and its money afresh."""
    project = writer.project
    items = current_project_files(project, project.settings(), fetch=False).items
    with writer.index as index:
        if name not in items and len(name) >= 4 and set(name) <= set("0123456789abcdef"):
            name = index.order(name)[1].item
        if name not in items:
            raise BadUsage(f"no item is called {name}; {nearest(name, items)}")
        _require_idle(writer, name)
        progress, keyring = index.state.progress(name), index.keyring
    release = release_of(name, progress.call, allow, note)
    require_owner(key, keyring)
    return release_item(writer, issue(key, keyring.origin, release, progress.last))


def release_of(item: str, asked: str, allow: str, note: str) -> Release:
    """Return what an owner signs for a retry. `asked` is the tool call that the item is parked for."""
    if allow and allow != asked:
        raise BadUsage(f"{item} is not parked to ask for that" + (f"; it asks for {asked}" if asked else ""))
    if len(note) > MAX_REASON:
        raise BadUsage(f"a note can have at most {MAX_REASON:,} characters; put the rest in the item's task")
    return Release(item=item, allow=allow, note=note.strip())


def reply(writer: LogWriter, id: str, release: Release, key: OwnerKey) -> Retry:
    """Sign and log a retry in reply to the work order with this id. Raises Denied if a later one has ended."""
    with writer.index as index:
        origin = index.keyring.origin
        if index.state.progress(release.item).last != id:
            raise Denied(f"{release.item} has run again since; see `sowloop show {release.item}`")
        _require_idle(writer, release.item)
    return release_item(writer, issue(key, origin, release, id))


def release_item(writer: LogWriter, warrant: Warrant) -> Retry:
    """Log a signed retry. Raises Denied if the item is closed, running or awaiting review."""
    record = Retry(warrant=warrant.text, item=warrant.subject(Release).item)
    with writer.index:
        _require_idle(writer, record.item)
        writer.append(record)
    return record


def read_exported(folder: Path) -> tuple[WorkOrderSummary, str]:
    """Verify a work order that `export` wrote, and return its summary and its log's origin. Raises BadEvidence.

    An owner signs the witness's id, so what is shown must be what that id covers.
    """
    verified = verify(folder)
    for finding in verified.findings:
        raise BadEvidence(finding.code, f"{folder} doesn't verify: {finding.message}; export it again")
    witness = verified.witness
    assert witness
    order = witness.body
    assert isinstance(order, WorkOrder)
    loader = WitnessLoader(BundleBlobs(folder, order.evidence.change.patch))
    fate = Fate("unknown", "was exported, so only the loop's machine knows whether it has been decided")
    summary = WorkOrderSummary(Pending(witness.id, order), loader, fate if order.deltas else Fate("none", parked=True))
    return summary, witness.place.origin


def sign_to_file(path: Path, key: OwnerKey, origin: str, subjects: Sequence[tuple[Subject, str | None]]) -> None:
    """Sign each subject, with the id of the record that it follows, into a new file. Nothing is applied."""
    if path.exists() or not path.parent.is_dir():
        raise BadUsage(f"{path} {'exists' if path.exists() else 'is in no folder'}; name a new file")
    path.write_text(signed_text(key, origin, subjects), encoding="utf-8")


def signed_text(key: OwnerKey, origin: str, subjects: Sequence[tuple[Subject, str | None]]) -> str:
    """Return a warrant for each subject, one after another."""
    with key.held(len(subjects)) as held:
        return "".join(issue(held, origin, *subject).text for subject in subjects)


def read_signed(path: Path, kind: type[Subject]) -> list[Warrant]:
    """Return a file's warrants, unverified. Mail and editors may have changed its encoding and its line ends."""
    try:
        with path.open("rb") as file:
            warrants = Warrant.parse_all(decode(str(path), file.read(MAX_BYTES + 1)))
        for warrant in warrants:
            warrant.subject(kind)
    except OSError as error:
        raise BadUsage(f"{path}: {error.strerror}") from None
    except BadEvidence as fault:
        raise InvalidFile(Problem(str(path), 1, f"{fault}; make the file again with --out")) from None
    if not warrants:
        raise InvalidFile(Problem(str(path), 1, "there is no signed decision in this file; make one with --out"))
    return warrants


def _require_idle(writer: LogWriter, item: str) -> None:
    state, current = writer.index.state, Current.of(writer.index)
    source = current.authority.project_files.items.get(item) if current else None
    if current and not source:
        raise Denied(f"{item} has been deleted from backlog/; to run it again, restore its file first")
    if source and source.form and source.form.status != "open":
        raise Denied(f"{item} is {source.form.status}; to run it again, remove `status` from {source.path} first")
    if item in state.running:
        raise Denied(f"{item} is running")
    proposal = state.progress(item).proposal
    if proposal and not (current and current.stale(state.proposals[proposal])):
        raise Denied(f"{item} is awaiting review; approve or decline it")
