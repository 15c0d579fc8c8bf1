"""How the proposals in the queue bear on each other: which are built on which, and which won't merge together."""

from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property

from sowloop.core.errors import BadEvidence, BadUsage
from sowloop.core.records.kinds import Stacked, WorkOrder
from sowloop.log.index import LogIndex
from sowloop.review.diff import FileDiff, read_patch
from sowloop.review.stack import merge_work, stacked_tree, unlanded
from sowloop.store.git import GitFailed
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader

MAX_COMPARED = 10
"""In one file, a proposal is compared with this many before it and after it, since each comparison is a merge."""


class Relations:
    """The queue as it is when first asked about. Make one for each listing, since it keeps its answers."""

    def __init__(self, index: LogIndex) -> None:
        self._index = index
        self._clash = cache(self._merges_badly)
        self._tree = cache(self._with_stack)
        self._diffs = cache(self._read_diffs)
        self._loader = WitnessLoader(index.project.blobs)

    def stacked_on(self, id: str) -> tuple[Stacked, ...]:
        """Return the proposals below this one that must be approved before it, bottom first."""
        order = self._orders.get(id)
        return tuple(below for below in order.start.base.stack if below.proposal in self._orders) if order else ()

    def conflicts_with(self, id: str) -> tuple[Stacked, ...]:
        """Return the open proposals that this one won't merge with. Whichever is approved second will be redone."""
        others: set[str] = set()
        for path in self._orders[id].evidence.change.changed if id in self._orders else ():
            sharing = self._by_path[path]
            place = sharing.index(id) if id in sharing else -MAX_COMPARED - 1
            near = sharing[max(place - MAX_COMPARED, 0) : place + MAX_COMPARED + 1]
            others.update(other for other in near if other != id and not self._plainly_apart(id, other, path))
        ids = list(self._orders)
        found = (other for other in ids if other in others and self._clash(*sorted((id, other), key=ids.index)))
        return tuple(Stacked(item=self._orders[other].item, proposal=other) for other in found)

    def _plainly_apart(self, first: str, second: str, path: str) -> bool:
        """Say whether the patches alone show that a file merges. Most pairs do, and a merge takes many processes."""
        orders = [self._orders[id] for id in (first, second)]
        with suppress(BadEvidence, BadUsage, GitFailed, KeyError):
            one, other = self._diffs(first)[path], self._diffs(second)[path]
            if one.status != "modified" or other.status != "modified" or one.binary or other.binary:
                return False
            if not (one.removed or other.removed) and all(
                self._loader.contract(order.start.terms).is_prose(path) for order in orders
            ):
                return True
            if orders[0].start.base.tree == orders[1].start.base.tree and path in self._merged_by_line:
                ours, theirs = ({line.old for line in diff.lines() if line.old} for diff in (one, other))
                return bool(ours and theirs) and ours.isdisjoint(theirs)  # each with the lines around it
        return False

    def _read_diffs(self, id: str) -> dict[str, FileDiff]:
        return {diff.path: diff for diff in read_patch(self._loader.blobs.get(self._orders[id].evidence.change.patch))}

    @cached_property
    def _merged_by_line(self) -> set[str]:
        merges = self._index.project.trees.attribute(self._tip, "merge", self._by_path)
        return {path for path, how in merges.items() if how == "unspecified"}

    def _merges_badly(self, first: str, second: str) -> bool:
        """Say whether the later of two proposals conflicts once the earlier is on the branch."""
        order, below = self._orders[second], self._below(second)
        if any(each.proposal == first for each in below):
            return False
        with suppress(BadEvidence, BadUsage, GitFailed):  # the queue says that a proposal is damaged
            try:
                self._tree(second)
                tree = stacked_tree(self._index, self._tree(first), (b for b in below if b not in self._below(first)))
            except Conflict:
                return False  # the fault lies with the branch, or with a proposal below
            try:
                merge_work(self._index.project, order, tree)
            except Conflict:
                return True
        return False

    def _with_stack(self, id: str) -> str:
        tree = stacked_tree(self._index, self._tip, self._below(id))
        return merge_work(self._index.project, self._orders[id], tree)

    def _below(self, id: str) -> list[Stacked]:
        with self._index as index:
            return unlanded(index.state, self._orders[id].start.base.stack)

    @cached_property
    def _tip(self) -> str:
        project = self._index.project
        return project.base(project.settings().branch).tree

    @cached_property
    def _orders(self) -> dict[str, WorkOrder]:
        with self._index as index:
            proposals = sorted(index.state.proposals.values(), key=lambda proposal: proposal.index)
            return dict(index.order(proposal.id) for proposal in proposals)

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        by_path = defaultdict(list)
        for id, order in self._orders.items():
            for path in order.evidence.change.changed if any(d.kind == "code" for d in order.deltas) else ():
                by_path[path].append(id)
        return by_path
