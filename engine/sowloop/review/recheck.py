"""Merge a proposal onto a branch that has moved, and judge it again."""

from sowloop.checks.merged import check_merged
from sowloop.checks.runner import OnProgress
from sowloop.core.errors import Denied
from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Change, Evidence, Review
from sowloop.core.records.kinds import Base, Recheck
from sowloop.core.records.ruling import Ruling
from sowloop.core.rules.verdict import decide, holds
from sowloop.core.terms.contract import RULES
from sowloop.core.text import abbreviate
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.review.closed import closed_goals
from sowloop.review.queue import Pending
from sowloop.review.stack import merge_work
from sowloop.store.project import Project
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager


def recheck(
    writer: LogWriter, workspaces: WorkspaceManager, proposal: Pending, onto: Base, on_progress: OnProgress | None
) -> tuple[str, str]:
    """Return the merged tree, and the id of the record that judges it. A failure is logged, and raises Denied."""
    project, order = writer.project, proposal.order
    project.keep(onto.commit)
    try:
        merged = merge_work(project, order, onto.tree)
    except Conflict as conflict:
        send_back(writer, proposal, onto, conflict)
        raise Denied(
            f"it no longer merges: {conflict}. The next tick redoes it on the new base, using no attempt"
        ) from None
    logged = _logged(writer.index, proposal, onto.tree, merged)
    if logged:
        return merged, logged
    if on_progress:
        on_progress(f"checking {order.item} again, on the branch as it is now")
    with environment_of(workspaces, proposal, onto.tree) as environment:
        evidence = check_merged(environment, unchecked(writer.index, proposal, onto.tree, merged))
    record, ruling = ruled(project, proposal, onto, evidence)
    entry = writer.append(record)
    if not holds(order.ruling, ruling):
        redone = ruling.verdict == "rejected"
        then = "The next tick has it redone; to add a reason, decline it" if redone else "To have it redone, decline it"
        raise Denied(f"the branch has moved, and merged onto it the work no longer holds: {why(ruling)}. {then}")
    return merged, entry.id


def send_back(writer: LogWriter, proposal: Pending, onto: Base, conflict: Conflict) -> Entry:
    """Have the loop redo a proposal on the new base. It uses no attempt."""
    writer.project.keep(onto.commit)
    record = Recheck(proposal=proposal.id, item=proposal.order.item, base=onto, rules=RULES)
    return writer.append(record.replace(conflicts=conflict.paths[:100]))


def environment_of(workspaces: WorkspaceManager, proposal: Pending, base: str) -> RunEnvironment:
    """Return the environment in which an approval checks a proposal on this tree."""
    terms = proposal.order.start.terms
    contract = WitnessLoader(workspaces.blobs).contract(terms)
    return RunEnvironment(workspaces, contract, base, terms.hidden, reuse_caches=True)


def unchecked(index: LogIndex, proposal: Pending, onto: str, merged: str, below: Base | None = None) -> Evidence:
    """Return what is known of a merge before any check has run. `below` is a base with proposals stacked on it."""
    project, first = index.project, proposal.order.evidence
    contract, changed = (
        WitnessLoader(project.blobs).contract(proposal.order.start.terms),
        project.trees.changed(onto, merged),
    )
    brought = set(contract.files).difference(first.change.edited)  # the item's own files, where the agent left them be
    patch = project.blobs.put(project.trees.patch(onto, merged))
    change = Change(tree=merged, patch=patch, changed=changed, edited=tuple(p for p in changed if p not in brought))
    closed = closed_goals(index, contract, change, below.stack if below else ())
    review = first.review and Review(approves=first.review.approves, message=first.review.message)
    return Evidence(sandbox="", change=change, review=review, flags=first.flags, closed=closed)


def ruled(project: Project, proposal: Pending, onto: Base, evidence: Evidence) -> tuple[Recheck, Ruling]:
    """Return the record of a recheck that found this evidence, and its ruling."""
    loader, order = WitnessLoader(project.blobs), proposal.order
    ruling = decide(loader.contract(order.start.terms), evidence, loader.observed(evidence), merged=True)
    record = Recheck(proposal=proposal.id, item=order.item, base=onto, rules=RULES, evidence=evidence, ruling=ruling)
    return record, ruling


def why(ruling: Ruling) -> str:
    """Describe a ruling in a phrase, with the first few of its details."""
    details = [f"{grade.id}: {note}" for grade in ruling.checks if grade.reason for note in grade.notes[:2]]
    return ruling.meaning + (f" ({abbreviate(details or ruling.paths)})" if details or ruling.paths else "")


def _logged(index: LogIndex, proposal: Pending, onto: str, merged: str) -> str | None:
    """Return the id of a recheck in the log which shows that this same merge holds."""
    with index:
        awaiting = index.state.proposals.get(proposal.id)
        if not (awaiting and awaiting.recheck and awaiting.rechecked_on == onto):
            return None
        body = index.entry(awaiting.recheck).body
    assert isinstance(body, Recheck)
    same = body.rules == RULES and body.evidence and body.evidence.change.tree == merged
    return awaiting.recheck if same and body.ruling and holds(proposal.order.ruling, body.ruling) else None
