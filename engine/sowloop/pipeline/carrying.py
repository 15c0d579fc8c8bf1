"""Carry an earlier work order's deliverable onto today's base: for an agent to go on with, or to be judged as it is."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sowloop.core.errors import BadEvidence
from sowloop.core.records.kinds import Base, Supplied, WorkOrder
from sowloop.core.terms.contract import Contract
from sowloop.log.index import LogIndex
from sowloop.store.git import GitFailed
from sowloop.store.project import Project
from sowloop.store.trees import Conflict, Trees
from sowloop.store.union import merge_additions
from sowloop.store.witness_loader import WitnessLoader


class Carried(NamedTuple):
    """Today's base with as much of the earlier work as merges, and the patch of the rest."""

    tree: str
    unmerged: bytes = b""


def carry(project: Project, contract: Contract, order: WorkOrder, fresh: str) -> Carried:
    """Merge the part of an order's work that is in scope onto `fresh`, which is today's base with the item's files."""
    trees, change = project.trees, order.evidence.change
    if not trees.holds(order.start.base.commit):
        return Carried(fresh)
    work = WitnessLoader(project.blobs).deliverable(trees, order.start.base, change)
    old = trees.write(order.start.base.tree, contract.files)
    # The scope may also have narrowed since, and the agent may have no way to undo what it may not touch.
    strays = [path for path in trees.changed(old, work) if path in change.barred or not contract.writable(path)]
    work = trees.graft(work, old, strays)
    # Two items often add tests at the end of one file. Whether both belong there is for the checks to say.
    tree, merged = _merge(trees, old, fresh, work, lambda path: contract.is_prose(path) or contract.is_test(path))
    if merged != work and contract.item.mode:  # its steps begin afresh
        tree, merged = fresh, old
    outside = [path for path in trees.changed(fresh, tree) if not contract.writable(path)]  # moved there by a rename
    return Carried(trees.graft(tree, fresh, outside), trees.patch(merged, work))


def rebuilt(index: LogIndex, contract: Contract, proposal: str, base: Base) -> Supplied | None:
    """Return the work of a proposal that went back to the loop, on a new base. None if that takes an agent."""
    project, order = index.project, index.order(proposal)[1]
    if contract.item.mode:  # a mode's verdict rests on its steps, which were taken on the old base
        return None
    tree = fresh = project.trees.write(base.tree, contract.files)
    if not order.evidence.conduct.planned:
        with suppress(BadEvidence, GitFailed):  # the agent's run reports that, and it must stop no other item
            tree, unmerged = carry(project, contract, order, fresh)
            tree = fresh if unmerged else tree
        if tree == fresh:
            return None
    patch = project.blobs.put(project.trees.patch(base.tree, tree))
    return (order.start.supplied or Supplied(patch=patch)).replace(patch=patch, rebuilds=proposal)


def _merge(trees: Trees, old: str, fresh: str, work: str, joinable: Callable[[str], bool]) -> tuple[str, str]:
    """Return the merge, and the work as it went into it: without its changes to the files that conflict."""
    for _ in range(2):
        try:
            return merge_additions(trees, old, fresh, work, joinable), work
        except Conflict as conflict:
            work = trees.graft(work, old, conflict.paths)
    return fresh, old
