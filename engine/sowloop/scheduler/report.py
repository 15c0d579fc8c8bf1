"""What happened lately, what it cost, and what needs a person."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from sowloop.core.errors import Problem
from sowloop.core.records.kinds import Decision, WorkOrder
from sowloop.core.state.cost import Cost
from sowloop.core.state.progress import Progress
from sowloop.core.text import count
from sowloop.core.usage import Usage
from sowloop.log.index import LogIndex
from sowloop.scheduler.control import is_alive, last_seen
from sowloop.scheduler.notify.queue import NotificationQueue
from sowloop.scheduler.scan import BacklogScan, Candidate
from sowloop.settings import Settings
from sowloop.store.upstream import upstream_of

SILENCE = timedelta(minutes=15)  # with no tick for so long, something is wrong with cron or the daemon


@dataclass(frozen=True)
class StatusReport:
    """All that `sowloop status` shows."""

    now: datetime
    since: datetime
    candidates: list[Candidate]
    problems: list[Problem]
    verdicts: Counter[str]  # of the work orders since then
    usage: Usage
    agent_ms: int
    alive: bool
    paused: bool
    last_tick: datetime | None
    warnings: list[str]
    costs: dict[str, Cost]  # of each item that has cost anything, over all its attempts
    unpushed: dict[str, str]  # for each item whose approval no remote has, the command that pushes it

    @classmethod
    def of(cls, index: LogIndex, settings: Settings, span: timedelta) -> Self:
        """Report on the backlog as it is now, and on the work orders of the last `span`."""
        project, scan = index.project, BacklogScan.of(index, settings)
        with index:
            candidates, paused = scan.candidates(), "" in index.state.pauses
            progress = {each.name: index.state.progress(each.name) for each in candidates}
            approved = [progress[each.name] for each in candidates if each.status.reason == "merge"]
            unpushed = {} if settings.forge else dict(_unpushed(index, settings.branch, approved))
        costs = {name: its.cost for name, its in progress.items() if its.cost != Cost()}
        verdicts, usage, agent_ms = Counter[str](), Usage(), 0
        for entry in index.entries(WorkOrder, since=scan.now - span):
            order = entry.body
            assert isinstance(order, WorkOrder)
            verdicts[order.ruling.verdict] += 1
            usage += order.evidence.usage
            agent_ms += order.evidence.agent_ms
        alive = is_alive(project)
        last_tick = scan.now if alive else last_seen(project)
        warnings = []
        if last_tick is None or scan.now - last_tick > SILENCE:
            when = f"for {duration(scan.now - last_tick)}" if last_tick else "yet"
            warnings.append(f"no tick has run {when}; run `sowloop tick`, or see `sowloop service`")
        unsent = NotificationQueue(project.state).unsent() if settings.notify else []
        error = next((queued.error for queued in unsent if queued.error), None)
        if error:
            warnings.append(f"{count(len(unsent), 'notification')} unsent; {error}")
        problems = scan.problems(candidates)
        since = scan.now - span
        return cls(
            scan.now,
            since,
            candidates,
            problems,
            verdicts,
            usage,
            agent_ms,
            alive,
            paused,
            last_tick,
            warnings,
            costs,
            unpushed,
        )


def _unpushed(index: LogIndex, branch: str, approved: list[Progress]) -> Iterator[tuple[str, str]]:
    """Yield each item whose approval is on no remote-tracking branch, with the command that pushes it."""
    git = index.project.git
    upstream = upstream_of(git, branch) if approved else None
    for progress in approved:
        decision = index.entry(progress.approval).body if progress.approval else None
        if upstream and isinstance(decision, Decision) and decision.landing:
            holding = git.attempt("for-each-ref", "--count=1", "--contains", decision.landing.commit, "refs/remotes")
            if not (holding.stdout or holding.returncode):
                yield decision.item, shlex.join(["git", "push", upstream.remote, decision.landing.branch])


def duration(span: timedelta) -> str:
    """Describe a span roughly, as in "3 hours"."""
    seconds = max(span.total_seconds(), 0)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(round(seconds / size), unit)
    return count(round(seconds), "second")
