"""Check proposals again once the branch has moved, so that the queue is true when an owner comes to it.

A recheck calls no model, and takes only a slot that no work order wants. One that is cut short leaves no record. Work
that is now rejected goes back to the loop; any other verdict is logged, and the proposal stays.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Event

from sowloop.core.errors import BadEvidence, Denied
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Base, Recheck
from sowloop.core.state.fold import Proposal
from sowloop.core.terms.contract import RULES
from sowloop.core.usage import Usage
from sowloop.executor.job import Executor, Job, JobControl
from sowloop.log.writer import LogWriter
from sowloop.pipeline.order import FAULTS
from sowloop.review import landing
from sowloop.review.queue import Pending
from sowloop.review.recheck import ruled, unchecked
from sowloop.review.stack import merge_work, stacked_base, stacked_tree, unlanded
from sowloop.scheduler.control import Listener
from sowloop.scheduler.pool import JobPool
from sowloop.settings import Settings
from sowloop.store.git import GitFailed
from sowloop.store.trees import Conflict
from sowloop.workspace.session import Cancelled


@dataclass(frozen=True)
class _Running:
    proposal: Pending
    onto: Base
    executor: Executor
    cancel: Event
    record: Future[Recheck | None]


class _NoSpending:
    def allows(self) -> bool:
        return False

    def charge(self, usage: Usage) -> None:
        pass


class Rechecks:
    """The rechecks that are due, and those that run. The loop's thread alone calls it."""

    def __init__(self, writer: LogWriter, job_pool: JobPool, listener: Listener, wake: Callable[[], None]) -> None:
        self._writer, self._job_pool, self._listener, self._wake = writer, job_pool, listener, wake
        self._threads = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="recheck")
        self._running: dict[str, _Running] = {}  # by proposal
        self._due: list[tuple[str, Base]] = []  # each proposal, and the tip that it is behind
        self._put_off: set[tuple[str, str]] = set()  # by proposal and commit: those that met a fault or an approval

    def __len__(self) -> int:
        return len(self._running)

    @property
    def settled(self) -> bool:
        """Whether another tick would find none to try."""
        return not (self._due or self._running or self._put_off)

    def plan(self, proposals: list[Proposal], tip: Base | None) -> None:
        """Take note of the proposals that may be checked now, and stop any recheck that is no longer wanted."""
        wanted = {each.id for each in proposals}
        for id, run in self._running.items():
            if id not in wanted or not tip or run.onto.commit != tip.commit:
                run.cancel.set()
        self._put_off = {(id, commit) for id, commit in self._put_off if tip and commit == tip.commit and id in wanted}
        newest_first = sorted(proposals, key=lambda each: -each.index)
        self._due = [(each.id, tip) for each in newest_first if tip and _may_be_behind(each, tip)]

    def begin(self, settings: Settings, slots: int) -> None:
        """Start those that are due, oldest first, until they fill this many slots."""
        while self._due and len(self._running) < slots:
            id, tip = self._due.pop()
            if id in self._running or (id, tip.commit) in self._put_off:
                continue
            with suppress(BadEvidence, Denied, GitFailed):  # the queue says what is wrong with it, or with one below
                self._begin(settings, id, tip)

    def collect(self) -> Iterator[Entry | None]:
        """Log the rechecks that have ended. Yield the record of each, or None if it was cut short."""
        for id in [id for id, run in self._running.items() if run.record.done()]:
            run = self._running.pop(id)
            self._job_pool.lent.remove(run.executor)
            try:
                record = run.record.result()
            except FAULTS as fault:
                self._listener.notice(f"{run.proposal.order.item} could not be checked again: {fault}")
                record = None
            entry = self._log(record) if record and not run.cancel.is_set() else None
            if not (entry or run.cancel.is_set()):
                self._put_off.add((id, run.onto.commit))
            yield entry

    def halt(self) -> None:
        """Cancel those that run, and start no more."""
        self.plan([], None)

    def close(self) -> None:
        """Cancel those that run, and wait for them to end."""
        self.halt()
        self._threads.shutdown()
        self._job_pool.lent.clear()

    def _begin(self, settings: Settings, id: str, tip: Base) -> None:
        with self._writer.index as index:
            awaiting = index.state.proposals.get(id)
            if not awaiting:
                return
            stack, proposal = unlanded(index.state, awaiting.stack), Pending(*index.order(id))
        tree = stacked_tree(index, tip.tree, stack)
        if tree in (awaiting.base, awaiting.rechecked_on):
            return
        index.project.keep(tip.commit)
        onto, executor, cancel = (
            stacked_base(index.project, tip, stack, tree),
            self._job_pool.executor(settings),
            Event(),
        )
        self._job_pool.lent.append(executor)
        record = self._threads.submit(self._check, proposal, onto, executor, cancel)
        self._running[id] = _Running(proposal, onto, executor, cancel, record)
        record.add_done_callback(lambda _: self._wake())

    def _check(self, proposal: Pending, onto: Base, executor: Executor, cancel: Event) -> Recheck | None:
        index, order = self._writer.index, proposal.order
        try:
            merged = merge_work(index.project, order, onto.tree)
        except Conflict as conflict:
            return Recheck(
                proposal=proposal.id, item=order.item, base=onto, rules=RULES, conflicts=conflict.paths[:100]
            )
        given = unchecked(index, proposal, onto.tree, merged, onto)
        job = Job(run=secrets.token_hex(32), start=order.start.replace(base=onto, supplied=None))
        control = JobControl(_NoSpending(), cancel, partial(self._listener.doing, f"{order.item}, on the moved branch"))
        try:
            with executor.take(job, control) as steps:
                evidence = steps.recheck(given, tuple(signed.worker for signed in order.evidence.ran))
        except Cancelled:
            return None
        finally:
            control.on_progress("")
            executor.finish(job, suspended=True)
        record, ruling = ruled(index.project, proposal, onto, evidence)
        returned = "checks" if ruling.verdict == "rejected" else None
        return record.replace(run=job.run if evidence.checked else None, returned=returned)

    def _log(self, record: Recheck) -> Entry | None:
        """Append the record, unless an owner is deciding, or has decided."""
        with landing.deciding(self._writer.project, wait=False) as alone, self._writer.index as index:
            return self._writer.append(record) if alone and record.proposal in index.state.proposals else None


def _may_be_behind(proposal: Proposal, tip: Base) -> bool:
    rests_on_code = any(delta.kind == "code" or delta.needs_code for delta in proposal.deltas)
    return rests_on_code and proposal.commit != tip.commit and tip.tree not in (proposal.base, proposal.rechecked_on)
