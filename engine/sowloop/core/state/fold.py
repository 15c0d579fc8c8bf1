"""The state of a project, as a fold over its log.

`apply` refuses a record that can't follow those before it, and changes nothing when it does. The engine applies each
record before it writes it, and the auditor after it reads it.
"""

from datetime import date
from typing import Literal

from msgspec import field

from sowloop.core.crypto.keys import VerifyOtherTypes
from sowloop.core.encoding import Digest, GitId, Record, Time
from sowloop.core.errors import BadEvidence
from sowloop.core.records import kinds
from sowloop.core.records.entry import Entry
from sowloop.core.records.forge import IssueEvent, PullEvent
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Delta, Stacked, Started, Terms
from sowloop.core.records.ruling import TABLE
from sowloop.core.records.warrant import Choice, Release, Seal, Warrant
from sowloop.core.state import links
from sowloop.core.state.authority import Sealed, sow_file
from sowloop.core.state.knowledge import Knowledge
from sowloop.core.state.progress import Landed, Progress
from sowloop.core.state.tables import Running, Tables, in_memory
from sowloop.core.usage import Usage

_UNTOUCHED = Progress()

Standing = Literal["open", "pending", "landed", "gone"]
"""A proposal awaits a decision; or is approved, and awaits a merge; or is on the branch; or never will be."""


class Proposal(Record):
    """The deltas of a work order, while they await an owner's decision."""

    id: Digest
    index: int
    start_index: int
    base: GitId  # the tree that it was judged on
    commit: GitId  # and that tree's commit
    stack: tuple[Stacked, ...] = ()  # the proposals that it is built on
    plan: bool = False
    rules: int
    terms: Terms
    deltas: tuple[Delta, ...]
    recheck: Digest | None = None  # the last one of it alone, unless that rejected it
    rechecked_on: GitId | None = None  # the tree that that one merged it onto

    def as_landed(self, published: Entry) -> Landed | None:
        """Return its code, to be followed if its pull request is merged. None unless that would close its item."""
        patch = next((delta.value for delta in self.deltas if delta.kind == "code"), None)
        if not patch or not any(delta.action == "close" for delta in self.deltas):
            return None
        return Landed(
            proposal=self.id, patch=patch, commit=self.commit, parent=self.commit, index=published.place.index
        )


class DailyTotals(Record):
    """The work of one SOW on one day."""

    attempts: int = 0
    ms: int = 0  # of agents' time
    usage: Usage = Usage()
    verdicts: dict[str, int] = field(default_factory=dict)


class Pause(Record):
    """An operator's pause, of one item or of the whole loop."""

    since: Time


class ProjectState:
    """All that is known from the records so far, as tables that `apply` updates."""

    def __init__(self, other_types: VerifyOtherTypes, tables: Tables = in_memory) -> None:
        self._other_types = other_types
        self.seals = tables("seals", Sealed)  # by file
        self.items = tables("items", Progress)
        self.running = tables("running", Running)  # by item
        self.proposals = tables("proposals", Proposal)  # by id
        self.tallies = tables("tallies", DailyTotals)  # by DAY/SOW
        self.pauses = tables("pauses", Pause)  # by item, and "" for the whole loop
        self.issues = tables("issues", links.IssueLink)  # by item
        self.pulls = tables("pulls", links.PullLink)  # by item
        self.knowledge = Knowledge(tables)

    def progress(self, item: str) -> Progress:
        """Return an item's progress, which is empty if the log has never named it."""
        progress = self.items.get(item) or _UNTOUCHED
        # What a stack kept from starting is tried again once a proposal of that stack has been decided or redone.
        by_its_stack = progress.parked and progress.stack and not TABLE[progress.parked].agent_ran
        if by_its_stack and any(below.proposal not in self.proposals for below in progress.stack):
            return progress.replace(parked="")
        return progress

    def standing(self, below: Stacked) -> Standing:
        """Return what has become of a proposal that other work is built on."""
        if below.proposal in self.proposals:
            return "open"
        progress = self.progress(below.item)
        return "gone" if progress.applied != below.proposal else "pending" if progress.pending else "landed"

    def tally(self, day: date, sow: str) -> DailyTotals:
        """Return what a SOW's items did and spent on one day."""
        return self.tallies.get(f"{day}/{sow}") or DailyTotals()

    def revoked(self, proposal: Proposal) -> bool:
        """Say whether a seal of the work has been revoked since it began, even if it was signed again."""
        terms = proposal.terms
        files = [sow_file(terms.sow), *([f"backlog/{terms.item}"] if terms.item_seal else [])]
        return any(self.seals[file].revoked_at > proposal.start_index for file in files if file in self.seals)

    def apply(self, entry: Entry, keyring: Keyring) -> None:
        """Update the state with the next record. Raises BadEvidence if that record can't come next."""
        body = entry.body
        match body:
            case kinds.Sealing():
                self._seal(entry, self._verified(body.warrant, keyring))
            case kinds.Started():
                self._start(entry, body)
            case kinds.WorkOrder():
                self._end(entry, body)
            case kinds.Recheck():
                self._recheck(entry, body)
            case kinds.Decision():
                self._decide(entry, body, self._verified(body.warrant, keyring))
            case kinds.Merged():
                self._merged(body)
            case kinds.Retry():
                self._release(entry, body, self._verified(body.warrant, keyring))
            case kinds.Refusal() | kinds.Unwitnessed():
                self.items[body.item] = self.progress(body.item).replace(noted=remark(body))
            case kinds.Control():
                self._control(entry, body)
            case IssueEvent(item=item):
                self.issues[item], self.items[item] = links.after_issue(
                    self.issues.get(item), self.progress(item), body
                )
            case PullEvent():
                self._pull(entry, body)
            case _:
                running = self.running.get(entry.item or "")
                self.knowledge.apply(entry, lambda text: self._verified(text, keyring), running)

    def _verified(self, text: str, keyring: Keyring) -> Warrant:
        warrant = Warrant.parse(text)
        keyring.verify(warrant, self._other_types)
        return warrant

    def _seal(self, entry: Entry, warrant: Warrant) -> None:
        file = warrant.subject(Seal).file
        self.seals[file] = Sealed.following(self.seals.get(file), warrant, entry.place.index)

    def _start(self, entry: Entry, start: Started) -> None:
        item = start.terms.item
        if item in self.running:
            raise BadEvidence("ending", f"{item} starts again, and its last start has no ending")
        for below in start.base.stack:
            its = self.progress(below.item)
            if below.item == item or below.proposal not in (its.proposal, its.pending and its.applied):
                raise BadEvidence("authority", f"it is built on {below.proposal[:12]}, which is no open proposal")
        progress = self.progress(item)
        self._advance(item, progress.started(start))
        self.running[item] = Running(id=entry.id, index=entry.place.index, since=entry.place.time, start=start)

    def _end(self, entry: Entry, order: kinds.WorkOrder) -> None:
        start, running = order.start, self.running.get(order.item)
        if running is None or (running.id, running.start) != (order.run, start):
            raise BadEvidence("ending", "the work order is not the ending of a run that is open")
        if order.deltas and order.ruling.then != "propose":
            raise BadEvidence("verdict", f"work that ends as {order.ruling.reason} has no proposal")
        progress = self.progress(order.item).after_order(entry.id, order, entry.place.time)
        self.knowledge.after_order(entry.id, order, self.progress(order.item).spent)
        del self.running[order.item]
        # A cancel holds even if the run ended by itself in the same instant, or its engine was dead.
        if running.cancelled and not order.deltas:
            progress = progress.replace(parked="cancelled")
        self._advance(order.item, progress)
        if order.deltas:
            self.proposals[entry.id] = Proposal(
                id=entry.id,
                index=entry.place.index,
                start_index=running.index,
                base=start.base.tree,
                commit=start.base.commit,
                stack=start.base.stack,
                plan=order.ruling.reason == "plan_proposed",
                rules=order.rules,
                terms=start.terms,
                deltas=order.deltas,
            )
        tally, verdict = self.tally(start.day, start.terms.sow), order.ruling.verdict
        self.tallies[f"{start.day}/{start.terms.sow}"] = DailyTotals(
            attempts=tally.attempts + order.uses_attempt,
            ms=tally.ms + order.evidence.agent_ms,
            usage=tally.usage + order.evidence.usage,
            verdicts={**tally.verdicts, verdict: tally.verdicts.get(verdict, 0) + 1},
        )

    def _advance(self, item: str, progress: Progress) -> None:
        """Set an item's progress, and drop the proposal that it no longer names."""
        replaced = self.progress(item).proposal
        if replaced and replaced != progress.proposal:
            del self.proposals[replaced]
        self.items[item] = progress

    def _open(self, id: str, item: str) -> Proposal:
        proposal = self.proposals.get(id)
        if proposal is None or proposal.terms.item != item:
            raise BadEvidence("decision", f"{id[:12]} is not a proposal that awaits a decision")
        return proposal

    def _recheck(self, entry: Entry, recheck: kinds.Recheck) -> None:
        proposal = self._open(recheck.proposal, recheck.item)
        if recheck.lapses:
            del self.proposals[recheck.proposal]
            self.items[recheck.item] = self.progress(recheck.item).returned()
        elif recheck.ruling and recheck.ruling.verdict != "rejected" and not recheck.batch:
            self.proposals[proposal.id] = proposal.replace(recheck=entry.id, rechecked_on=recheck.base.tree)

    def _decide(self, entry: Entry, decision: kinds.Decision, warrant: Warrant) -> None:
        choice = warrant.subject(Choice)
        proposal = self._open(choice.proposal, decision.item)
        chosen = self.chosen(proposal, choice)
        if decision.closed and not any(delta.action == "close" for delta in chosen):
            raise BadEvidence("decision", "it closes an item that the owner did not choose to close")
        for below in proposal.stack if chosen else ():
            if self.standing(below) in ("open", "gone"):
                raise BadEvidence("decision", f"it is built on a proposal of {below.item} that has not been approved")
        del self.proposals[proposal.id]
        self.knowledge.decided(entry.place.index, proposal.id, decision, chosen)
        progress, landing = self.progress(decision.item), decision.landing
        pending = landing.branch if landing and landing.pending else ""
        parts = tuple(delta.target for delta in chosen if proposal.plan and delta.action == "add")
        if parts:
            progress = progress.planned(entry.id, parts, pending)
        elif any(delta.kind == "code" or delta.action == "close" for delta in chosen):
            patch = next((delta.value for delta in chosen if delta.kind == "code"), None)
            landed = None
            if landing and patch:
                landed = Landed(
                    proposal=proposal.id,
                    patch=patch,
                    commit=landing.commit,
                    parent=landing.parent,
                    index=entry.place.index,
                )
            progress = progress.approved(entry.id, proposal.id, decision.closed, pending, landed)
        else:
            progress = progress.declined(choice.reason)
        self.items[decision.item] = progress

    def chosen(self, proposal: Proposal, choice: Choice) -> list[Delta]:
        """Return the deltas that a choice applies. Raises BadEvidence if an owner can't make that choice."""
        chosen = [delta for delta in proposal.deltas if delta.digest in choice.deltas]
        if len(chosen) != len(choice.deltas) or bool(chosen) != (choice.outcome == "approved"):
            raise BadEvidence("decision", "an approval chooses some of the proposal's deltas, and a decline none")
        if chosen and self.revoked(proposal):
            raise BadEvidence("decision", "the work was done under a seal that has been revoked")
        code_left_out = any(delta.kind == "code" and delta not in chosen for delta in proposal.deltas)
        if code_left_out and any(delta.needs_code for delta in chosen):
            raise BadEvidence("decision", "without the code, an item can't be closed, nor a proof or a state recorded")
        self.knowledge.validate(chosen)
        return chosen

    def _merged(self, merged: kinds.Merged) -> None:
        progress = self.progress(merged.item)
        if not progress.pending or progress.approval != merged.decision:
            raise BadEvidence("decision", f"no such approval of {merged.item} awaits a merge")
        landed = progress.landed and progress.landed.replace(commit=merged.commit)
        self.items[merged.item] = progress.replace(pending="", tests=None, landed=landed)

    def _pull(self, entry: Entry, event: PullEvent) -> None:
        item, link, progress = event.item, self.pulls.get(event.item), self.progress(event.item)
        if item in self.running and event.action != "reopened":
            raise BadEvidence("ending", f"the pull request of {item} changes its state while it runs")
        if event.action == "published":
            proposal = self.proposals.get(event.witness or "")
            self.pulls[item] = links.published(link, progress, event, proposal.as_landed(entry) if proposal else None)
        elif link and link.number == event.number and link.state != "merged":
            self._advance(item, links.after_pull(link, progress, event, entry.id))
            self.pulls[item] = link.after(event)
        else:
            raise BadEvidence("ending", f"{item} has no unmerged pull request {event.number}")

    def _release(self, entry: Entry, retry: kinds.Retry, warrant: Warrant) -> None:
        release, progress = warrant.subject(Release), self.progress(retry.item)
        if release.item != retry.item or warrant.claim.previous != progress.last:
            raise BadEvidence("decision", f"the retry was not signed for the last run of {retry.item}")
        if warrant.id in progress.retries:
            raise BadEvidence("decision", f"that retry of {retry.item} has been used; sign another")
        self.items[retry.item] = progress.released(warrant.id, release)
        self.knowledge.released(entry.id, release)

    def _control(self, entry: Entry, control: kinds.Control) -> None:
        if control.action == "pause":
            self.pauses[control.item] = Pause(since=entry.place.time)
        elif control.action == "resume":
            self.pauses.pop(control.item, None)
        else:
            for item in [control.item] if control.item else list(self.running):
                running = self.running.get(item)
                if running:
                    self.running[item] = running.replace(cancelled=True)
                else:
                    self.items[item] = self.progress(item).replace(parked="cancelled")


def remark(body: kinds.Refusal | kinds.Unwitnessed) -> str:
    """Return the text by which a repeat of this record is recognised, so that it is logged once."""
    return body.status if isinstance(body, kinds.Unwitnessed) else f"{body.reason}: {body.message}"
