"""Merge a proposal onto a branch that has moved, and judge it again."""

from sowloop.checks.runner import CheckRunner
from sowloop.core.errors import Denied
from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Evidence
from sowloop.core.records.kinds import Base, Recheck
from sowloop.core.records.ruling import Ruling
from sowloop.core.rules.verdict import decide, holds
from sowloop.core.terms.contract import RULES
from sowloop.core.text import abbreviate
from sowloop.log.writer import LogWriter
from sowloop.review.closed import closed_goals
from sowloop.review.queue import Pending
from sowloop.review.stack import merge_work
from sowloop.store.project import Project
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.change import describe
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager


def merge(project: Project, proposal: Pending, onto: str) -> str:
    """Merge the proposal's code onto a tree, and return the result. Raises Conflict."""
    return merge_work(project, proposal.order, onto)


def send_back(writer: LogWriter, proposal: Pending, onto: Base, conflict: Conflict) -> Entry:
    """Have the loop redo a proposal on the new base. It uses no attempt."""
    writer.project.keep(onto.commit)
    record = Recheck(proposal=proposal.id, item=proposal.order.item, base=onto, rules=RULES)
    return writer.append(record.replace(conflicts=conflict.paths[:100]))


def recheck(writer: LogWriter, workspaces: WorkspaceManager, proposal: Pending, onto: Base) -> tuple[str, str]:
    """Return the merged tree, and the id of the record that judges it. A failure is logged, and raises Denied."""
    project, order = writer.project, proposal.order
    trees, loader = project.trees, WitnessLoader(project.blobs)
    contract, change = loader.contract(order.start.terms), order.evidence.change
    record = Recheck(proposal=proposal.id, item=order.item, base=onto, rules=RULES)
    project.keep(onto.commit)
    try:
        merged = merge(project, proposal, onto.tree)
    except Conflict as conflict:
        send_back(writer, proposal, onto, conflict)
        raise Denied(
            f"it no longer merges: {conflict}. The next tick redoes it on the new base, using no attempt"
        ) from None
    # The item's files are now as the merge has them.
    start = trees.graft(onto.tree, merged, set(contract.files).intersection(change.changed).difference(change.edited))
    with RunEnvironment(
        workspaces, contract, onto.tree, order.start.terms.hidden, start=start, reuse_caches=True
    ) as environment:
        evidence = Evidence(
            sandbox=environment.sandbox.name, change=describe(environment, merged), setup=environment.set_up()
        )
        closed = closed_goals(writer.index, contract, evidence.change)
        evidence = evidence.replace(review=order.evidence.review, flags=order.evidence.flags, closed=closed)
        runner = CheckRunner(environment, merged)
        ruling = decide(contract, evidence, runner, merged=True)
    entry = writer.append(record.replace(evidence=evidence.replace(runs=runner.runs), ruling=ruling))
    if not holds(order.ruling, ruling):
        raise Denied(
            f"the branch has moved, and merged onto it the work is {ruling.verdict}: {why(ruling)}."
            f" To have it redone, decline it"
        )
    if not any(grade.reason == "flaky" for grade in ruling.checks):
        runner.remember_as_base()
    return merged, entry.id


def why(ruling: Ruling) -> str:
    """Describe a ruling in a phrase, with the first few of its details."""
    details = [f"{grade.id}: {note}" for grade in ruling.checks if grade.reason for note in grade.notes[:2]]
    return ruling.meaning + (f" ({abbreviate(details or ruling.paths)})" if details or ruling.paths else "")
