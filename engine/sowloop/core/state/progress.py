"""What the log says of one item, and how each record changes that."""

from datetime import datetime
from typing import Self

from sowloop.core.encoding import Digest, GitId, Record, Time, digest
from sowloop.core.errors import BadEvidence
from sowloop.core.records.evidence import Change, Evidence
from sowloop.core.records.kinds import Stacked, Started, Terms, WorkOrder
from sowloop.core.records.ruling import Ruling
from sowloop.core.records.warrant import Release
from sowloop.core.state.cost import Cost
from sowloop.core.usage import Usage

MAX_INTERRUPTIONS = 3
RATIFY = "tests"  # what `retry --allow` names to ratify an item's independent tests


class Landed(Record):
    """The code with which an approval closed an item."""

    proposal: Digest
    patch: str
    commit: GitId  # the one that brought it to the branch
    parent: GitId  # the branch, when it was approved
    index: int  # of the decision


class WrittenTests(Record):
    """Where an item's independent tests are, and what has happened to them."""

    order: Digest  # the last work order that holds them
    run: Digest  # the start of the one that they were written in
    seen: bool = False  # they have judged a deliverable, so the next worker is shown them
    ratified: bool = False


class Progress(Record):
    """One item's attempts, spending and proposal. Each method returns a new value."""

    terms: Terms | None = None  # at its last start
    due: Time | None = None  # the occurrence that it last ran for
    settled: bool = False  # that occurrence is over
    attempts: int = 0
    spent: Usage = Usage()  # since its budget was last renewed
    cost: Cost = Cost()  # since it first ran
    interruptions: int = 0  # in a row
    faults: int = 0  # of the agent, in a row
    ended: Time | None = None
    retry_at: Time | None = None  # when the agent's usage limit resets
    parked: str = ""  # the reason
    call: str = ""  # the call or step that it needs an owner to allow
    allowed: tuple[str, ...] = ()
    last: Digest | None = None  # its last work order
    judged: Digest | None = None  # its last work order that used an attempt
    kept: Digest | None = None  # its last work order whose deliverable could be stored
    failure: str = ""  # a digest of the tree and the failure of its last attempt, if that was rejected
    repeated: str = ""  # the agent, if the attempt before that left the same
    stack: tuple[Stacked, ...] = ()  # what its last run was built on
    redo: Digest | None = None  # its proposal that went back to the loop, until that work has been judged again
    free: bool = False  # the work that it last proposed used no attempt
    parts: tuple[str, ...] = ()  # the items of its approved plan
    applied: Digest | None = None  # its last proposal whose code or closing was approved
    tests: WrittenTests | None = None
    word: str = ""  # the owner's reason for a decline, or note with a retry
    answers: tuple[Digest, ...] = ()  # private blobs: what writers replied on its issue
    reviews: tuple[Digest, ...] = ()  # and what they or CI said against its last proposal
    merged_by: str = ""  # who ended it by a merge that no owner had approved
    proposal: Digest | None = None
    closed: Digest | None = None  # the text of the item that an approval closed
    landed: Landed | None = None
    pending: str = ""  # the branch that holds that approval, until it is merged
    approval: Digest | None = None  # the decision that left it there
    retries: tuple[Digest, ...] = ()  # the warrants that have released it since its last work order
    noted: str = ""  # the last refusal or unwitnessed status, so that it is logged once

    def under(self, terms: Terms, due: datetime | None = None) -> Self:
        """Return the progress that still counts under these terms, for this occurrence.

        A new seal or occurrence renews the attempts and the money. An edit of the item renews only the attempts.
        """
        old, progress = self.terms, self
        if old is None:
            return self
        resealed = terms.sow_seal != old.sow_seal or terms.item_seal not in (None, old.item_seal)
        recurred = due is not None and due != self.due
        if resealed or recurred:
            progress = progress._reset().replace(spent=Usage())
        if terms.item_text != old.item_text:
            progress = progress._reset()
        if terms.revision != old.revision or recurred:
            progress = progress.replace(judged=None, kept=None, tests=None, word="", allowed=(), proposal=None)
            progress = progress.replace(redo=None, answers=(), reviews=(), parts=() if recurred else progress.parts)
        return progress

    def started(self, start: Started) -> Self:
        """Return the progress after a `started` record. Raises BadEvidence."""
        fresh, rebuilds = self.under(start.terms, start.due), start.supplied and start.supplied.rebuilds
        if rebuilds and rebuilds != fresh.redo:
            raise BadEvidence("budget", "it takes no attempt, as a rebuild of a proposal that has not been sent back")
        replaced = (self.proposal or self.redo) and not start.supplied
        return fresh.replace(
            cost=self.cost.lost() if replaced else self.cost,
            stack=start.base.stack,
            applied=None if self.pending else self.applied,
            terms=start.terms,
            due=start.due,
            settled=False,
            proposal=fresh.proposal if start.from_outside else None,
            closed=None,
            landed=None,
            pending="",
            merged_by="",
            noted="",
        )

    def after_order(self, id: str, order: WorkOrder, time: datetime) -> Self:
        """Return the progress after the work order with this id ended. Raises BadEvidence."""
        ruling, evidence, supplied = order.ruling, order.evidence, order.start.supplied
        if evidence.parts and not set(evidence.parts) <= set(self.parts):
            raise BadEvidence("verdict", "it counts on parts that no approved plan of the item has")
        conduct, change = evidence.conduct, evidence.change
        interruptions = self.interruptions + 1 if conduct.halt == "interrupted" else 0
        only_said = ruling.suspends and conduct.stop and conduct.outbox  # such as a plan, which has yet to be read
        rebuilt = bool(supplied and supplied.rebuilds)
        # A proposal's attempt is given back with it, and is taken again if the same work is proposed again.
        charged = order.uses_attempt or (rebuilt and bool(order.deltas) and not self.free)
        failure = failure_of(order.start, change, ruling) if ruling.uses_attempt else self.failure
        again = order.start.agent if failure and failure == self.failure else ""
        settled = ruling.then == "propose" and not ruling.agent_ran and not order.deltas
        parked = ruling.reason if ruling.then == "park" or interruptions >= MAX_INTERRUPTIONS else ""
        stays = order.start.from_outside and not (parked or order.deltas)  # only an owner releases a parked item
        return self.replace(
            last=id,
            retries=(),
            ended=time,
            attempts=self.attempts + charged,
            spent=self.spent + evidence.usage,
            cost=self.cost.after(order),
            interruptions=interruptions,
            faults=self.faults + 1 if ruling.then == "wait" else 0,
            retry_at=conduct.retry_at,
            parked=self.parked if stays else parked,
            call=self.call if stays else conduct.call,
            judged=id if ruling.uses_attempt else self.judged,
            kept=id if (change.edited or only_said) and not change.unstorable else self.kept,
            failure=failure,
            repeated=again if ruling.uses_attempt else self.repeated,
            redo=None if ruling.uses_attempt or ruling.then == "propose" else self.redo,
            free=self.free if rebuilt or not order.deltas else not charged,
            tests=self._tests_after(id, evidence),
            reviews=() if order.deltas and order.uses_attempt else self.reviews,
            proposal=id if order.deltas else self.proposal,
            settled=settled,
        )

    def approved(self, id: str, proposal: str, closed: str | None, pending: str, landed: Landed | None) -> Self:
        """Return the progress after the decision with this id approved the item's code or closed it."""
        return self._reset().replace(
            attempts=self.attempts,
            proposal=None,
            judged=None,
            kept=None,
            tests=self.tests if pending else None,  # its pull request may yet be sent back
            word="",
            settled=True,
            cost=self.cost.used(),
            parts=(),
            applied=proposal,
            closed=closed,
            landed=landed if closed else None,
            pending=pending,
            approval=id if pending else None,
        )

    def planned(self, id: str, parts: tuple[str, ...], pending: str) -> Self:
        """Return the progress after the decision with this id approved these parts of a plan. Attempts are renewed."""
        fresh = self._reset().replace(proposal=None, judged=None, kept=None, word="", cost=self.cost.used())
        return fresh.replace(parts=parts, applied=None, pending=pending, approval=id if pending else None)

    def declined(self, reason: str) -> Self:
        """Return the progress after an owner declined the proposal."""
        # Work that no agent ran for has used no attempt, and would be proposed again for ever.
        attempts = self.attempts + (self.judged != self.last)
        return self.replace(proposal=None, word=reason, attempts=attempts, parts=(), cost=self.cost.lost())

    def returned(self) -> Self:
        """Return the progress after the proposal went back to the loop. Its attempt is given back."""
        attempts = self.attempts if self.free else max(self.attempts - 1, 0)
        return self.replace(proposal=None, redo=self.proposal, attempts=attempts, judged=None)

    def released(self, warrant: str, release: Release) -> Self:
        """Return the progress after an owner's retry, with the attempts and the money renewed."""
        allowed = (*self.allowed, release.allow) if release.allow else self.allowed
        fresh = self._reset().replace(spent=Usage(), settled=False, closed=None, landed=None, pending="", noted="")
        fresh = fresh.replace(applied=None if self.pending else self.applied)
        # A note is for an agent, and a retry of an item that is not parked means that it should stop waiting.
        fresh = fresh.replace(redo=None if release.note else self.redo, parts=self.parts if self.parked else ())
        if self.tests and self.call == RATIFY and (release.allow or release.note):
            # A note alone sends the tests back to be written again.
            fresh = fresh.replace(tests=self.tests.replace(ratified=True) if release.allow == RATIFY else None)
        return fresh.replace(allowed=allowed, word=release.note or self.word, retries=(*self.retries, warrant))

    def _tests_after(self, id: str, evidence: Evidence) -> WrittenTests | None:
        """Raises BadEvidence if a work order says more of its independent tests than the log bears out."""
        used = evidence.independent
        if used is None:
            return self.tests
        known = self.tests if self.tests and self.tests.run == used.run else WrittenTests(order=id, run=used.run)
        if used.ratified and not known.ratified:
            raise BadEvidence("decision", "it takes its independent tests as ratified, and no owner ratified them")
        if known.seen and not used.seen:
            raise BadEvidence("verdict", "it says that its worker was blind to tests that an earlier attempt held")
        return known.replace(order=id, seen=used.seen or any(run.on == "with_written" for run in evidence.runs))

    def _reset(self) -> Self:
        return self.replace(
            attempts=0, interruptions=0, faults=0, retry_at=None, parked="", call="", failure="", repeated=""
        )


def failure_of(start: Started, change: Change, ruling: Ruling) -> str:
    """Return a digest by which an agent's repeat of a rejected attempt is known. Empty for any other work order."""
    if ruling.verdict != "rejected" or start.supplied:
        return ""
    failed = [(grade.id, grade.reason) for grade in ruling.checks if grade.reason]
    return digest(ascii((start.agent, change.tree, ruling.reason, ruling.paths, failed)).encode())
