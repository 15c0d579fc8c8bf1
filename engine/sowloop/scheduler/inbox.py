"""All that waits for an owner, in the order in which to take it, and what follows from their decisions.

Questions come first, since a sentence from the owner frees a night's work. Then come tests to ratify and plans, which
also hold work up; then proposals, the most doubtful first; and last the items that have stopped. A stack stands
together, bottom first, where its most doubtful proposal would.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal, get_args

from sowloop.core.errors import BadUsage, MachineFault, SowloopError
from sowloop.core.records.kinds import Decision, Stacked
from sowloop.core.records.warrant import Release
from sowloop.log.index import LogIndex
from sowloop.review.applying import DecisionOutcome
from sowloop.review.history import Attempt
from sowloop.review.queue import Fate, Pending
from sowloop.review.relations import Relations
from sowloop.review.risk import Risk, risk_of, riskiest_first
from sowloop.review.stack import bottom_first
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.wording import awaits_ratification
from sowloop.scheduler.scan import BacklogScan, Candidate
from sowloop.scheduler.status import ItemStatus
from sowloop.store.witness_loader import WitnessLoader

Section = Literal["question", "tests", "plan", "proposal", "parked"]
SECTIONS: dict[Section, tuple[str, str]] = {
    "question": ("question", "questions"),
    "tests": ("set of tests to ratify", "sets of tests to ratify"),
    "plan": ("plan", "plans"),
    "proposal": ("proposal", "proposals"),
    "parked": ("parked item", "parked items"),
}


@dataclass(frozen=True)
class InboxEntry:
    """One thing to decide, with the work order that led to it."""

    section: Section
    summary: WorkOrderSummary
    risk: Risk
    status: ItemStatus | None = None  # of an item that is parked; a proposal has none
    retries: int = 0  # that its item had had since this work order
    below: tuple[Stacked, ...] = ()  # the open proposals that it is built on, bottom first
    stack: str = ""  # the id of the first proposal of its stack, if it is in one
    overlaps: bool = False  # another proposal changes one of its files, so the two may conflict

    @property
    def id(self) -> str:
        """The id of the work order's witness."""
        return self.summary.id

    @property
    def approvable(self) -> bool:
        """Whether it is a proposal that is neither stale nor damaged."""
        return self.summary.fate.state == "open" and self.risk.readable

    @property
    def why(self) -> str:
        """What it asks of the owner, or why it stopped. Empty for a proposal."""
        conduct = self.summary.order.evidence.conduct
        if self.status is None:
            return ""
        if self.section == "question":
            return f"it asks permission for {conduct.call}" if conduct.call else conduct.message or self.status.detail
        if self.section == "tests":
            return "do these tests say what you want?"
        if self.status.reason == "attempts_spent" and not self.summary.order.deltas:
            return f"{self.status.detail}; in the last, {self.summary.meaning}"
        return self.summary.meaning if self.status.reason == self.summary.order.ruling.reason else self.status.detail


@dataclass(frozen=True)
class Inbox:
    """The entries, and the items that need an owner though they have no work order to show."""

    entries: list[InboxEntry]
    unstarted: list[Candidate]  # refused, or cancelled before any run

    @classmethod
    def of(cls, index: LogIndex) -> "Inbox":
        """Read the queue and the backlog as they are now."""
        with index:
            rated = riskiest_first(index)
            entries = _proposals(rated, Relations(index))
            queued, unstarted = {summary.order.item for summary, _ in rated}, []
            loader, scan = WitnessLoader(index.project.blobs), _scan(index)
            for found in scan.candidates() if scan else ():
                progress = index.state.progress(found.name)
                if found.name in queued or found.status.state not in ("parked", "refused"):
                    continue
                if found.status.state == "refused" or not progress.last:
                    unstarted.append(found)
                    continue
                summary = WorkOrderSummary(Pending(*index.order(progress.last)), loader, Fate("none", parked=True))
                section = _section(summary, found.status)
                entries.append(InboxEntry(section, summary, risk_of(summary), found.status, len(progress.retries)))
        return cls(sorted(entries, key=lambda entry: get_args(Section).index(entry.section)), unstarted)

    def section(self, name: Section) -> list[InboxEntry]:
        """Return the entries of one section."""
        return [entry for entry in self.entries if entry.section == name]

    def heading(self, name: Section) -> str:
        """Return a section's size in words, such as "2 questions"."""
        size = len(self.section(name))
        return f"{size:,} {SECTIONS[name][size != 1]}"

    @property
    def contents(self) -> str:
        """The size of each section that has entries, as a list in words."""
        return ", ".join(self.heading(name) for name in SECTIONS if self.section(name))


def status_now(index: LogIndex, item: str) -> ItemStatus | None:
    """Return where an item stands. None if it has been deleted, or this is not the loop's machine."""
    scan = _scan(index)
    return scan.candidate(item).status if scan and item in scan.authority.project_files.items else None


def outlook(index: LogIndex, item: str) -> str:
    """Return a sentence on what will happen to an item that has just been declined or retried."""
    status = status_now(index, item)
    if status is None:
        return "It is no longer in the backlog, so it will not run again."
    if status.reason == "attempts_spent":
        return f"That was its last attempt, so it is now parked; `sowloop retry {item}` runs it again."
    if status.state in ("ready", "running"):
        return "The next tick runs it."
    if status.state in ("done", "dropped"):
        return f"It is {status.state}, so it will not run again."
    until = f", until {when(status.until, index.project.zone)}" if status.until else ""
    return f"It is {'now ' * (status.state == 'parked')}{status.state}: {status.detail}{until}."


def report(index: LogIndex, outcome: DecisionOutcome) -> str:
    """Return what to tell an owner of a decision: what happened and, if the item is still open, what follows."""
    result = outcome.result
    if isinstance(result, Decision) and not result.landing:
        try:
            return f"{outcome.says} {outlook(index, result.item)}"
        except SowloopError:  # the decision stands, whatever is wrong with the backlog
            pass
    return outcome.says


def report_reply(index: LogIndex, id: str, release: Release) -> str:
    """Return what to tell an owner who has answered, or retried, the work order with this id."""
    return f"{release.item} was {Attempt(*index.order(id), release).replied}. {outlook(index, release.item)}"


def when(moment: datetime, zone: tzinfo) -> str:
    """Format a moment with its zone."""
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _proposals(rated: list[tuple[WorkOrderSummary, Risk]], relations: Relations) -> list[InboxEntry]:
    below = {summary.id: summary.order.start.base.stack and relations.stacked_on(summary.id) for summary, _ in rated}
    stacks = {id: {id} for id in below}
    for id, lower in below.items():
        joined = stacks[id].union(*(stacks[each.proposal] for each in lower))
        stacks.update(dict.fromkeys(joined, joined))
    changers = Counter(path for summary, _ in rated for path in summary.order.evidence.change.changed)
    by_id, entries = {pair[0].id: pair for pair in rated}, dict[str, InboxEntry]()
    for riskiest in (id for id in below if id not in entries):
        ids = bottom_first({id: lower for id, lower in below.items() if id in stacks[riskiest]})
        for summary, risk in map(by_id.__getitem__, ids):
            overlaps = any(changers[path] > 1 for path in summary.order.evidence.change.changed)
            stack = ids[0] if len(ids) > 1 else ""
            entries[summary.id] = InboxEntry(
                _section(summary), summary, risk, below=below[summary.id], stack=stack, overlaps=overlaps
            )
    return list(entries.values())


def _scan(index: LogIndex) -> BacklogScan | None:
    try:
        return BacklogScan.of(index, index.project.settings())
    except (BadUsage, MachineFault):  # a clone has no settings, and no loop to park an item
        return None


def _section(summary: WorkOrderSummary, status: ItemStatus | None = None) -> Section:
    if status is None:
        return "plan" if summary.order.ruling.reason == "plan_proposed" else "proposal"
    if status.reason not in ("agent_asked", "permission_asked"):
        return "parked"
    return "tests" if awaits_ratification(summary.order) else "question"
