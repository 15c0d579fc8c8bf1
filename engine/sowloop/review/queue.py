"""The proposals that await a decision, and what became of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sowloop.core.errors import BadUsage, Denied
from sowloop.core.records.kinds import Decision, Delta, Recheck, WorkOrder
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.rules.verdict import holds
from sowloop.core.text import abbreviate
from sowloop.log.index import LogIndex
from sowloop.review.deltas import choose
from sowloop.review.staleness import Current
from sowloop.review.wording import meaning_of

MAX_REASON = 4000
_RETURNED: dict[str | None, str] = {
    "checks": "no longer passed on the branch",
    "stack": "was built on a proposal that is gone",
}


@dataclass(frozen=True)
class Pending:
    """A work order with the id of its witness, which is also the id of its proposal."""

    id: str
    order: WorkOrder

    def approval(self, only: Sequence[str] = ()) -> Choice:
        """Return what an owner signs to apply the deltas that `only` names, by label or number. By default, all."""
        chosen = choose(self._proposed, only)
        return Choice(proposal=self.id, outcome="approved", deltas=tuple(delta.digest for delta in chosen))

    def decline(self, reason: str) -> Choice:
        """Return what an owner signs to decline the proposal."""
        if not (self._proposed and reason.strip()):
            raise BadUsage("give a reason: the agent is told it on its next attempt")
        if len(reason) > MAX_REASON:
            raise BadUsage(f"a reason can have at most {MAX_REASON:,} characters; put the rest in the item's task")
        return Choice(proposal=self.id, outcome="declined", reason=reason.strip())

    @property
    def _proposed(self) -> tuple[Delta, ...]:
        if not self.order.deltas:
            raise Denied(f"{self.id[:12]} proposes nothing: {meaning_of(self.order)}")
        return self.order.deltas


@dataclass(frozen=True)
class Fate:
    """What has become of a work order's proposal."""

    state: Literal[
        "open", "stale", "revoked", "approved", "reverted", "declined", "returned", "superseded", "unknown", "none"
    ]
    detail: str = ""  # completes "it ..."
    recheck: Recheck | None = None  # the last time that it was merged onto a newer base
    fails: bool = False  # that recheck failed, and the branch has not moved since
    parked: bool = False  # its item is parked for the cause that it gives

    @property
    def undecided(self) -> bool:
        """Whether the proposal is still in the queue."""
        return self.state in ("open", "stale", "revoked")


def queue(index: LogIndex) -> list[Pending]:
    """Return the proposals that await a decision, oldest first."""
    with index:
        _ = index.keyring  # it raises where there is no log, which is not the same as an empty queue
        proposals = sorted(index.state.proposals.values(), key=lambda proposal: proposal.index)
        return [Pending(*index.order(proposal.id)) for proposal in proposals]


def pending(index: LogIndex, name: str) -> Pending:
    """Find a proposal by its id or its item. Raises Denied unless it awaits a decision."""
    with index:
        proposal = Pending(*index.order(name))
        fate = fate_of(index, proposal)
        if not fate.undecided:
            raise Denied(f"{proposal.id[:12]} awaits no decision: it {fate.detail}")
        return proposal


def fate_of(index: LogIndex, proposal: Pending, current: Current | None = None) -> Fate:
    """Find out what became of a proposal. Only with `current` can it be found stale or reverted."""
    id, order = proposal.id, proposal.order
    with index:
        progress = index.state.progress(order.item)
        if not order.deltas:
            parked = progress.last == id and bool(progress.parked)
            return Fate("none", f"proposes nothing: {meaning_of(order)}", parked=parked)
        rechecks = [entry.body for entry in index.entries(Recheck, item=order.item)]
        last = next((body for body in reversed(rechecks) if isinstance(body, Recheck) and body.proposal == id), None)
        awaiting = index.state.proposals.get(id)
        if awaiting:
            if index.state.revoked(awaiting):
                return Fate("revoked", "was done under a seal that has been revoked, so it can only be declined")
            why = current and current.stale(awaiting)
            if why:
                return Fate("stale", f"is stale, and can't be approved: {why}", last)
            failed = last and last.ruling and not holds(order.ruling, last.ruling)
            tip = current and current.base
            fails = failed and last and tip and (tip.tree == last.base.tree or tip.commit == last.base.commit)
            return Fate("open", "awaits a decision", last, bool(fails))
        decisions = [entry.body for entry in index.entries(Decision, item=order.item)]
    for decision in decisions:
        assert isinstance(decision, Decision)
        choice = Warrant.parse(decision.warrant).subject(Choice)
        if choice.proposal == id:
            if not decision.landing:
                return Fate("declined", f"was declined: {choice.reason}")
            part = "" if len(choice.deltas) == len(order.deltas) else " in part"
            where = f"commit {decision.landing.commit[:12]} on {decision.landing.branch}"
            if current and progress.landed and progress.landed.proposal == id and order.item in current.undone:
                return _reverted(order.item, where, current)
            return Fate("approved", f"was approved{part}, as {where}", last)
    if last and last.lapses:
        why = _RETURNED.get(last.returned) or f"no longer merged ({abbreviate(last.conflicts)})"
        return Fate("returned", f"{why}, and went back to the loop to be redone")
    return Fate("superseded", "gave way to a later run of the item")


def _reverted(item: str, where: str, current: Current) -> Fate:
    detail = f"was approved as {where}, but the branch no longer has that change"
    source = current.authority.project_files.items.get(item)
    if source is None:  # the approval's commit was the first to hold the file
        remedy = "restore its item from that commit without `status`, and retry it"
        return Fate("reverted", f"{detail}. To have it redone, {remedy}")
    if source.form and source.form.status != "open":
        return Fate("reverted", f"{detail}. To have it redone, remove `status` from {source.path}, and retry it")
    return Fate("reverted", detail, parked=True)
