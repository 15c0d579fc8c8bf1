"""Work out an item's status from its file, its authority, the log, the stop rules and the time. It does no I/O."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

from sowloop.core.records.ruling import TABLE
from sowloop.core.schedule import end_of, latest, occurrences, opening
from sowloop.core.state.authority import Authorised, Refused
from sowloop.core.state.fold import DailyTotals, ProjectState, Proposal
from sowloop.core.state.links import PARKED
from sowloop.core.state.progress import RATIFY, Progress
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.budget import Budget
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item
from sowloop.core.text import count
from sowloop.settings import Settings, hands_over

State = Literal["ready", "running", "waiting", "review", "parked", "refused", "done", "dropped"]

MAX_COOLDOWN = timedelta(hours=6)
_FOR_A_PERSON = ("agent_asked", "permission_asked", "cancelled", *PARKED)  # a schedule doesn't end these waits


@dataclass(frozen=True)
class ItemStatus:
    """An item's state, and the reason for it."""

    state: State
    reason: str | None = None
    detail: str = ""  # for a person
    attempts: int = 0
    until: datetime | None = None  # when a wait ends by itself


@dataclass(frozen=True)
class Hold:
    """Something outside an item that keeps it from starting."""

    reason: str
    detail: str
    until: datetime | None = None


def ended(
    source: ParsedFile[Item], progress: Progress, *, undone: bool = False, rewritten: bool = False
) -> ItemStatus | None:
    """Return the status of an item that was approved or closed, or None. Such an item needs no authority.

    `undone` says that its approved change has left the branch, and `rewritten` that it now asks for something else.
    """
    status = source.form.status if source.form else "open"
    if progress.pending and status != "dropped" and not rewritten:
        return ItemStatus("waiting", "merge", f"approved; {progress.pending} has yet to be merged", progress.attempts)
    # Whoever reverted it may not want it again, so nothing is spent on it until they say so.
    if undone and (status == "done" or progress.closed == source.digest):
        first = "remove `status: done` from its file, and " if status == "done" else ""
        detail = f"its approved change is no longer on the branch; {first}retry it, or mark it dropped"
        return ItemStatus("parked", "reverted", detail, progress.attempts)
    done = ItemStatus("done", "approved", attempts=progress.attempts)
    if progress.merged_by:
        done = ItemStatus("done", "merged", f"merged by {progress.merged_by}, with no approval", progress.attempts)
    if status == "done" and progress.closed:
        return done
    if status != "open":
        return ItemStatus(status, "unwitnessed", "its status was set by hand", progress.attempts)
    return done if progress.closed == source.digest else None


def status_of(
    name: str,
    authority: Authorised | Refused,
    state: ProjectState,
    holds: Iterable[Hold],
    settings: Settings,
    now: datetime,
    due: datetime | None = None,
    *,
    awaited: bool,
    submitted: bool = False,
) -> ItemStatus:
    """Return the status of an item that has not `ended`. The first rule that applies is the answer.

    `due` is the `occurrence` of a recurring item. `awaited` says that it has a proposal which is not stale, and
    `submitted` that a commit waits to be judged, which takes no attempt and no turn of a schedule.
    """
    progress = state.progress(name)
    if name in state.running:
        return ItemStatus("running", attempts=progress.attempts)
    proposal = progress.proposal  # `under` drops it for any new spelling of the item
    if isinstance(authority, Authorised):
        progress = progress.under(authority.terms, due)
    attempts = progress.attempts
    if awaited and proposal and not (submitted and isinstance(authority, Authorised)):
        return ItemStatus("review", "proposed", f"see `sowloop show {proposal[:12]}`", attempts)
    if isinstance(authority, Refused):
        return ItemStatus("refused", authority.reason, str(authority), attempts)
    cron = None if submitted else authority.contract.item.schedule
    again = next(occurrences(cron, settings.zone, now), None) if cron else None
    if cron and not progress.parked and (due is None or (progress.settled and due == progress.due)):
        return ItemStatus("waiting", "schedule", f"it runs at {cron}", attempts, again)
    parked = _parked(progress, authority.contract.sow.budget, settings)
    if parked and not submitted:
        return ItemStatus("parked", *parked, attempts, None if progress.parked in _FOR_A_PERSON else again)
    until = _cooldown(progress, settings)
    if until and until > now:
        return ItemStatus("waiting", "agent_fault", TABLE["agent_fault"][2], attempts, until)
    for hold in holds:
        return ItemStatus("waiting", hold.reason, hold.detail, attempts, hold.until)
    return ItemStatus("ready", attempts=attempts)


def occurrence(
    authorised: Authorised, state: ProjectState, written: datetime, settings: Settings, now: datetime, *, awaited: bool
) -> datetime | None:
    """Return which time of its schedule a recurring item is at. No time before it was `written` counts.

    An item moves on only when it is done with the last time, and then to the latest. So missed runs collapse into one,
    and proposals don't pile up.
    """
    cron, progress = authorised.contract.item.schedule, state.progress(authorised.terms.item)
    if not cron:
        return None
    current = progress.under(authorised.terms)
    over = current.settled or _parked(current, authorised.contract.sow.budget, settings)
    if progress.due and (awaited or not over or current.parked in _FOR_A_PERSON):
        return progress.due
    # The minute in which it was written counts, since cron's unit is the minute.
    after = min(written, now) - timedelta(minutes=1)
    if progress.due and progress.terms:
        after = progress.due if progress.terms.revision == authorised.terms.revision else max(after, progress.due)
    return latest(cron, settings.zone, after, now) or progress.due


@dataclass(frozen=True)
class StopRules:
    """The pauses, hours and caps that hold items back, at one moment of the log."""

    state: ProjectState
    settings: Settings
    now: datetime
    stale: Callable[[Proposal], object] = lambda _: None  # why a proposal can no longer be approved, if it can't

    def holds(self, name: str, contract: Contract, *, submitted: bool = False) -> Iterator[Hold]:
        """Yield each rule that keeps the item from starting. A `submitted` commit waits only where it costs money."""
        if name in self._paused:
            yield Hold("paused", f"it is paused; see `sowloop resume {name}`")
        if "" in self._paused:
            yield Hold("paused", "the loop is paused; see `sowloop resume`")
        if not submitted or contract.needs_test_writer:
            yield from self._daily(contract.item.sow, contract.sow.budget)
        if submitted:
            return
        if contract.item.by_hand:
            yield Hold("by_hand", f"it is worked by hand; see `sowloop judge --item {name}`")
        if self._opening:
            yield Hold("hours", f"work starts only within {self.settings.hours}", self._opening)
        cap = self.settings.max_proposals
        if cap and self._promised >= cap:
            yield Hold("max_proposals", f"at most {count(cap, 'proposal')} may await review; see `sowloop review`")

    def _daily(self, sow: str, budget: Budget) -> Iterator[Hold]:
        day = self.settings.day_of(self.now)
        tally, running = self.state.tally(day, sow), self._running[sow]
        # Until a run ends, it counts as having used all that it may.
        reserved = tally.replace(attempts=tally.attempts + running, ms=tally.ms + running * budget.time * 1000)
        spent, cap = _reached(budget, tally), _reached(budget, reserved)
        if spent:
            midnight = end_of(day, self.settings.zone)
            yield Hold("daily_budget", f"the SOW {sow} has spent its {spent} for {day}", midnight)
        elif cap:
            yield Hold("budget_reserved", f"work that is running may use the rest of the SOW's {cap}")

    @cached_property
    def _paused(self) -> set[str]:
        return set(self.state.pauses)

    @cached_property
    def _opening(self) -> datetime | None:
        return opening(self.settings.hours, self.settings.zone, self.now) if self.settings.hours else None

    @cached_property
    def _running(self) -> Counter[str]:
        today = self.settings.day_of(self.now)
        return Counter(run.start.terms.sow for run in self.state.running.values() if run.start.day == today)

    @cached_property
    def _promised(self) -> int:
        """The number of proposals that await review, and of runs that may each make one."""
        void = (self.state.revoked(each) or self.stale(each) for each in self.state.proposals.values())
        return len(self.state.running) + sum(not each for each in void)


def _parked(progress: Progress, budget: Budget, settings: Settings) -> tuple[str, str] | None:
    if progress.parked == "permission_asked" and progress.call == RATIFY and progress.tests and progress.terms:
        how = f"`sowloop retry {progress.terms.item} --allow {RATIFY}`, or give a `--note` to have them rewritten"
        return progress.parked, f"read the tests that another agent wrote, then {how}"
    if progress.parked in PARKED:
        return progress.parked, PARKED[progress.parked]
    if progress.parked:
        call = f" for {progress.call}" if progress.parked == "permission_asked" and progress.call else ""
        return progress.parked, TABLE[progress.parked][2] + call
    if budget.item_spent(progress.spent):
        return "budget_spent", "it has spent its tokens or its money; `budget.usd` in the SOW sets the cap"
    if progress.attempts >= budget.attempts:
        return "attempts_spent", f"it has used its {count(progress.attempts, 'attempt')}"
    if progress.repeated in settings.agents and not hands_over(settings.agents, progress.repeated, progress.attempts):
        return "repeating", "its agent left the same files and the same failure twice running"
    return None


def _cooldown(progress: Progress, settings: Settings) -> datetime | None:
    if not (progress.faults and progress.ended):
        return None
    first = timedelta(seconds=settings.cooldown)
    doubled = min(first * 2 ** min(progress.faults - 1, 10), MAX_COOLDOWN)
    return progress.retry_at or progress.ended + max(first, doubled)


def _reached(budget: Budget, tally: DailyTotals) -> str | None:
    caps = {
        "daily_attempts": budget.daily_attempts and tally.attempts >= budget.daily_attempts,
        "daily_time": budget.daily_time and tally.ms >= budget.daily_time * 1000,
        "daily_tokens": tally.usage.reaches(budget.daily_tokens, None),
        "daily_usd": tally.usage.reaches(None, budget.day_cap),
    }
    return next((cap for cap, reached in caps.items() if reached), None)
