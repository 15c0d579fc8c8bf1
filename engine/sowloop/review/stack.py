"""Stacks: proposals that are built one on another, so that a chain of items is worked before any is approved.

Each proposal holds only its own change. Its base is the tip of the branch with the code of the proposals below it, and
its `started` record names those. `scheduler/chains.py` chooses them.
"""

from collections.abc import Iterable, Mapping, Sequence

from sowloop.core.records.kinds import Base, Stacked, WorkOrder
from sowloop.core.state.fold import ProjectState
from sowloop.log.index import LogIndex
from sowloop.store.project import Project
from sowloop.store.union import merge_additions
from sowloop.store.witness_loader import WitnessLoader


def merge_work(project: Project, order: WorkOrder, onto: str) -> str:
    """Merge a work order's own change onto a tree. Lines that it adds to prose never conflict. Raises Conflict."""
    trees, loader, start = project.trees, WitnessLoader(project.blobs), order.start
    work = loader.deliverable(trees, start.base, order.evidence.change)
    return merge_additions(trees, start.base.tree, onto, work, lambda path: loader.contract(start.terms).is_prose(path))


def unlanded(state: ProjectState, stack: Iterable[Stacked]) -> list[Stacked]:
    """Return the proposals of a stack that are yet to reach the branch: those that await a decision or a merge."""
    return [below for below in stack if state.standing(below) in ("open", "pending")]


def stacked_tree(index: LogIndex, tree: str, stack: Iterable[Stacked]) -> str:
    """Return a tree with each of these proposals merged onto it in turn. Raises Conflict."""
    for below in stack:
        tree = merge_work(index.project, index.order(below.proposal)[1], tree)
    return tree


def stacked_base(project: Project, tip: Base, stack: Sequence[Stacked], tree: str) -> Base:
    """Return the base whose `tree` is the tip's with this stack on it, and store the patch that gives that tree."""
    patch = project.blobs.put(project.trees.patch(tip.tree, tree)) if tree != tip.tree else None
    return Base(commit=tip.commit, tree=tree, stack=tuple(stack), patch=patch)


def bottom_first(stacks: Mapping[str, Sequence[Stacked]]) -> list[str]:
    """Order proposals, given the stack of each by its id: as they come, but each after those that it is built on."""
    ids = (id for top, stack in stacks.items() for id in (*(below.proposal for below in stack), top))
    return [id for id in dict.fromkeys(ids) if id in stacks]
