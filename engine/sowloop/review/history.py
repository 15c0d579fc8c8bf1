"""What came before a work order and after it: earlier attempts, what an owner said to each, and what changed since."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sowloop.core.errors import BadEvidence, BadUsage
from sowloop.core.records.kinds import Decision, Retry, WorkOrder
from sowloop.core.records.warrant import Choice, Release, Warrant
from sowloop.log.index import LogIndex
from sowloop.review.diff import FileDiff, read_patch
from sowloop.review.queue import Pending
from sowloop.review.sources import Sources
from sowloop.review.wording import Label, awaits_ratification, label_of, meaning_of
from sowloop.store.git import GitFailed
from sowloop.store.project import Project
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader

MAX_EARLIER = 10


class Attempt(NamedTuple):
    """A work order, with what an owner said to it."""

    id: str
    order: WorkOrder
    reply: Choice | Release | None

    @property
    def label(self) -> Label:
        """Its verdict."""
        return label_of(self.order)

    @property
    def meaning(self) -> str:
        """The question that it asked, or else what its verdict means."""
        conduct = self.order.evidence.conduct
        return conduct.message if conduct.asked == "agent_asked" else meaning_of(self.order)

    @property
    def replied(self) -> str:
        """What the owner did, to complete "It was ...". Empty if they have done nothing."""
        reply, order = self.reply, self.order
        if not isinstance(reply, Release):
            return reply.outcome if reply else ""
        if awaits_ratification(order) and (reply.allow or reply.note):
            return "ratified" if reply.allow else "sent back to the test writer"
        if order.ruling.reason == "agent_asked":
            return "answered" if reply.note else "retried with no answer"
        if order.ruling.reason == "permission_asked" and not awaits_ratification(order):
            return "given permission" if reply.allow else "retried without permission"
        return "retried"

    @property
    def words(self) -> str:
        """The owner's reason or note."""
        return self.reply.reason if isinstance(self.reply, Choice) else self.reply.note if self.reply else ""


class Since(NamedTuple):
    """What changed between two attempts, and the files as the first left them."""

    diffs: list[FileDiff]
    sources: Sources
    mixed: bool  # the first conflicts with what the branch did meanwhile, so the diffs hold that too


@dataclass(frozen=True)
class History:
    """One work order among its item's others, back to the last time that its work was approved."""

    project: Project
    earlier: list[Attempt]  # oldest first
    this: Attempt

    @classmethod
    def of(cls, index: LogIndex, proposal: Pending) -> "History":
        """Read the item's records."""
        orders: dict[str, WorkOrder] = {}
        replies: dict[str | None, Choice | Release] = {}
        for entry in index.entries(item=proposal.order.item):
            body = entry.body
            if isinstance(body, WorkOrder) and proposal.id not in orders:
                orders[entry.id] = body
            elif isinstance(body, Decision):
                choice = Warrant.parse(body.warrant).subject(Choice)
                replies[choice.proposal] = choice
                if body.closed and proposal.id not in orders:
                    orders.clear()
            elif isinstance(body, Retry):
                warrant = Warrant.parse(body.warrant)
                release, before = warrant.subject(Release), replies.get(warrant.claim.previous)
                if before is None or release.note:  # a bare retry after a decline leaves its reason standing
                    replies[warrant.claim.previous] = release
        *earlier, this = (Attempt(id, order, replies.get(id)) for id, order in orders.items())
        same_round = [each for each in earlier if each.order.start.due == this.order.start.due]
        told = [each for each in same_round if each.reply or each.order.ruling.uses_attempt]
        return cls(index.project, told[-MAX_EARLIER:], this)

    @cached_property
    def last(self) -> Attempt | None:
        """The attempt to compare with: the last that an owner declined, or else the last that changed anything."""
        changing = [each for each in self.earlier if each.order.evidence.change.edited]
        declined = [each for each in changing if each.order.deltas and each.reply]
        return (declined or changing)[-1] if changing and self.this.order.evidence.change.edited else None

    @cached_property
    def since(self) -> Since | None:
        """What changed since `last`, apart from what the branch did meanwhile. None if that can't be worked out."""
        if not self.last:
            return None
        then, now = self.last.order, self.this.order
        try:
            trees, loader = self.project.trees, WitnessLoader(self.project.blobs)
            old, new = (loader.deliverable(trees, order.start.base, order.evidence.change) for order in (then, now))
            mixed = then.start.base.tree != now.start.base.tree
            if mixed:
                with suppress(Conflict):
                    old, mixed = trees.merge(then.start.base.tree, now.start.base.tree, old), False
            edited = {*then.evidence.change.edited, *now.evidence.change.edited}  # not other agents' tests
            diffs = [diff for diff in read_patch(trees.patch(old, new)) if diff.path in edited]
            return Since(diffs, Sources(trees.git, old), mixed)
        except (BadEvidence, BadUsage, GitFailed):  # a patch was pruned, or a base was purged
            return None
