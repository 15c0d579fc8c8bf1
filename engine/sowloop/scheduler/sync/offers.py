"""Decide what of an item's work may leave this machine, and what its pull request says of it."""

from dataclasses import dataclass

from sowloop.audit.record_blobs import private_patches
from sowloop.core.records.kinds import Decision, Landing, WorkOrder
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.rules.verdict import is_sound
from sowloop.forge.interface import StatusState
from sowloop.review.queue import Pending
from sowloop.review.staleness import Current
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class Offer:
    """Work that belongs in a pull request: a proposal, or an approval that awaits its merge."""

    proposal: Pending
    closes: bool
    sound: bool = False  # it passed every check, and has no flag
    landing: Landing | None = None  # the approval's commit
    chosen: tuple[str, ...] | None = None  # and its deltas

    @property
    def order(self) -> WorkOrder:
        """The witness."""
        return self.proposal.order

    @property
    def status(self) -> tuple[StatusState, str]:
        """The commit status and its description. With any but `success`, the pull request is a draft."""
        ruling, witness = self.order.ruling, self.proposal.id[:12]
        if self.landing:
            return "success", f"Approved by an owner ({witness})"
        if self.sound:
            return "success", f"Passed every check: {ruling.meaning} ({witness})"
        return "pending", f"Needs a person: {ruling.meaning} ({witness})"


def offer_of(current: Current, item: str) -> Offer | None:
    """Return what the item's pull request should hold, or None if nothing may be published now.

    CI runs pushed code with the repository's secrets. So code leaves before an approval only under a SOW that grants
    it, and never if it may hold a secret itself. A person's commit on a pull request is on the forge already, and one
    that `judge` was given is theirs to publish.
    """
    with current.index as index:
        state, progress = index.state, index.state.progress(item)
        source = current.authority.project_files.items.get(item)
        if progress.pending and progress.approval and progress.terms:
            if (
                source
                and source.form
                and (source.form.status == "dropped" or current.rewritten(source, progress.terms))
            ):
                return None
            decision = index.entry(progress.approval).body
            assert isinstance(decision, Decision)
            choice = Warrant.parse(decision.warrant).subject(Choice)
            return Offer(
                Pending(*index.order(choice.proposal)),
                bool(decision.closed),
                landing=decision.landing,
                chosen=choice.deltas,
            )
        awaiting = state.proposals[progress.proposal] if progress.proposal else None
        if not (source and awaiting and any(each.kind == "code" for each in awaiting.deltas)) or current.stale(
            awaiting
        ):
            return None
        proposal, link = Pending(*index.order(awaiting.id)), state.pulls.get(item)
        at_a_desk = proposal.order.start.supplied and proposal.order.start.supplied.commit and link is None
    granted = current.authority.project_files.sows[source.valid().sow].valid().grants.pull_requests
    safe = proposal.order.evidence.change.patch not in private_patches(proposal.order)
    if (granted and safe and not at_a_desk) or (link and link.state == "open" and judges(proposal.order, link.head)):
        order, contract = proposal.order, WitnessLoader(index.project.blobs).contract(awaiting.terms, awaiting.rules)
        closes = any(delta.action == "close" for delta in awaiting.deltas)
        return Offer(proposal, closes, is_sound(contract, order.evidence, order.ruling))
    return None


def judges(order: WorkOrder, commit: str | None) -> bool:
    """Say whether this is the work order that judged a commit which a person pushed."""
    supplied = order.start.supplied
    return bool(supplied and commit and supplied.commit == commit and not supplied.rebuilds)
