"""Decide whether an item must wait for others: those in its `after`, and the parts of its plan.

It need not wait for an item whose proposal is sound enough to build on. It is then stacked on that proposal, and on all
that lie below it.
"""

from collections.abc import Callable, Iterator
from functools import cache

from sowloop.core.errors import BadEvidence, BadUsage, Denied, InvalidFile
from sowloop.core.records.kinds import Base, Stacked, WorkOrder
from sowloop.core.rules.verdict import is_sound
from sowloop.core.state.progress import Progress
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item
from sowloop.core.text import abbreviate, count
from sowloop.review.stack import stacked_base, stacked_tree, unlanded
from sowloop.review.staleness import Current
from sowloop.scheduler.status import Hold, ItemStatus
from sowloop.store.git import GitFailed
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader


class _MustWait(Denied):
    """An item can't start on what comes before it. The message says why."""


class Chains:
    """The links between items, under one reading of the files. Call it under the log's lock.

    Args:
        ended: Gives the status of an item that is approved or closed, and None for any other.
    """

    def __init__(self, current: Current, ended: Callable[[ParsedFile[Item], Progress], ItemStatus | None]) -> None:
        self._current, self._ended, self._index = current, ended, current.index
        self._items = current.authority.project_files.items
        self._loader = WitnessLoader(current.index.project.blobs)
        self._order: Callable[[str], WorkOrder] = cache(lambda id: self._index.order(id)[1])
        self._place: Callable[[str], int] = cache(lambda id: self._index.entry(id).place.index)
        self._tree = cache(self._merged)

    def holds(self, name: str, contract: Contract) -> Iterator[Hold]:
        """Yield each reason for which the item must wait for another."""
        left = [part for part in self._index.state.progress(name).parts if not self._over(part)]
        lost = [part for part in left if part not in self._items]
        if lost:
            how = f"restore it, or run `sowloop retry {name}` to go on without the plan"
            yield Hold("parts", f"{abbreviate(lost)}, of its plan, is not in backlog/; {how}")
        elif left:
            yield Hold("parts", f"it waits for {count(len(left), 'part')} of its plan: {abbreviate(left)}")
        try:
            self._stack(contract)
        except _MustWait as wait:
            yield Hold("after", str(wait))

    def base(self, contract: Contract) -> Base:
        """Return the base of an item that nothing holds."""
        stack, tip = self._stack(contract), self._tip
        return stacked_base(self._index.project, tip, stack, self._tree(stack)) if stack else tip

    @property
    def _tip(self) -> Base:
        return self._current.base or self._index.project.base(
            self._current.settings.branch
        )  # which says that it's gone

    def _over(self, item: str) -> bool:
        progress = self._index.state.progress(item)
        if item not in self._items:
            return bool(progress.closed) and item not in self._current.undone
        status = self._ended(self._items[item], progress)
        return bool(status and status.state in ("done", "dropped"))

    def _stack(self, contract: Contract) -> tuple[Stacked, ...]:
        """Return the proposals that the item would be built on, bottom first. Raises _MustWait."""
        tops = [top for top in map(self._proposal_of, contract.item.after) if top]
        if not tops:
            return ()
        limit, members = contract.sow.budget.stack, set[Stacked]()
        for top in tops:
            if limit == 1:
                raise _MustWait(f"it comes after {top.item}")
            try:
                below = self._below(top)
                doubts = (self._doubt(each, contract) for each in (top, *below))
                why = self._lapsed(top) or next(filter(None, doubts), None)
            except (BadEvidence, InvalidFile):
                why = "has damaged evidence"
            if why:
                raise _MustWait(f"it comes after {top.item}, whose proposal {why}")
            members.update([top], below)
        stack = tuple(sorted(members, key=lambda each: self._place(each.proposal)))
        before = abbreviate([top.item for top in tops])
        if self._depth(stack) >= limit:
            raise _MustWait(f"it comes after {before}, and a stack may be {limit} deep; see `sowloop review`")
        try:
            self._tree(stack)
        except Conflict as conflict:
            raise _MustWait(f"it comes after {before}, and {conflict}; see `sowloop review`") from None
        except (BadEvidence, BadUsage, GitFailed) as fault:
            raise _MustWait(f"it comes after {before}, which can't be put on the branch: {fault}") from None
        return stack

    def _proposal_of(self, item: str) -> Stacked | None:
        """Return the proposal of an item that is not done, or None if it is done. Raises _MustWait if it has none."""
        progress = self._index.state.progress(item)
        if progress.landed and item in self._current.undone:  # the revert may have taken its file too
            raise _MustWait(f"it comes after {item}, whose change is no longer on the branch")
        over = self._ended(self._items[item], progress) if item in self._items else None
        if item not in self._items or (over and over.state == "done"):
            return None
        if over and over.state == "dropped":
            raise _MustWait(f"it comes after {item}, which was dropped")
        id = progress.applied if progress.pending and progress.closed else progress.proposal
        if not id or not any(delta.action == "close" for delta in self._order(id).deltas):
            raise _MustWait(f"it comes after {item}")
        return Stacked(item=item, proposal=id)

    def _lapsed(self, top: Stacked) -> str | None:
        lapsed = map(self._current.lapsed, self._order(top.proposal).start.base.stack)
        return self._current.lapsed(top) or ("is to be rebuilt" if any(lapsed) else None)

    def _doubt(self, below: Stacked, contract: Contract) -> str | None:
        """Return why a person should see a proposal before work under this contract is built on it."""
        order = self._order(below.proposal)
        its, ruling = self._loader.contract(order.start.terms), order.ruling
        # A base's patch is published, so it may hold nothing that could be a secret.
        if any(its.escalates(flag.kind) or flag.kind in ("secret", "unread") for flag in order.evidence.flags):
            return "is flagged"
        if its.validation == "human" or not is_sound(its, order.evidence, ruling):
            return "needs a person first"
        # Its code would run with whatever this SOW lends, which its own SOW's signer never agreed to.
        if its.item.sow != contract.item.sow and (its.sow.grants, its.sow.setup) != (
            contract.sow.grants,
            contract.sow.setup,
        ):
            return "is under a SOW with other grants"
        return None

    def _below(self, top: Stacked) -> list[Stacked]:
        return unlanded(self._index.state, self._order(top.proposal).start.base.stack)

    def _depth(self, stack: tuple[Stacked, ...]) -> int:
        """Return how many of these proposals stand one on another."""
        depths: dict[Stacked, int] = {}
        for each in stack:
            depths[each] = 1 + max((depths[below] for below in self._below(each)), default=0)
        return max(depths.values())

    def _merged(self, stack: tuple[Stacked, ...]) -> str:
        return stacked_tree(self._index, self._tree(stack[:-1]), stack[-1:]) if stack else self._tip.tree
