"""The loop. Each step collects the runs that have ended, stops those that must stop, and admits what is due.

One thread makes every decision. It scans the whole backlog only when something has changed that could concern any item,
so that a tick's time is linear in the number of items.
"""

from datetime import UTC, datetime, timedelta

from sowloop.core.encoding import digest
from sowloop.core.errors import Denied, MachineFault, Problem
from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Halt
from sowloop.core.records.kinds import MAX_TITLE, Base, Refusal, Started, Supplied, Unwitnessed
from sowloop.core.schedule import end_of
from sowloop.core.state.authority import Authorised, sow_file
from sowloop.core.state.fold import ProjectState, remark
from sowloop.core.state.tables import Running
from sowloop.core.terms.contract import Contract
from sowloop.executor.job import Job
from sowloop.executor.local import OpenExecutor
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter, authority_over, log_seals, restore_hidden
from sowloop.pipeline.carrying import rebuilt
from sowloop.pipeline.order import FAULTS
from sowloop.pipeline.supplying import supplied_from
from sowloop.review.applying import finish_interrupted
from sowloop.review.reconcile import reconcile
from sowloop.review.staleness import Current
from sowloop.scheduler.control import Listener, LoopControl
from sowloop.scheduler.maintenance import Maintenance
from sowloop.scheduler.notify.alerts import Alerts
from sowloop.scheduler.pool import JobPool, OrderMeter, Spend
from sowloop.scheduler.ready_queue import ReadyQueue
from sowloop.scheduler.rechecks import Rechecks
from sowloop.scheduler.scan import BacklogScan, Candidate
from sowloop.scheduler.sources import Sources
from sowloop.scheduler.submissions import UNMERGEABLE, Submission, withdraw
from sowloop.scheduler.sync.background import Sync
from sowloop.settings import Settings

MAX_FAULTS = 3  # in a row; one may be the item's, but that many are the machine's
_OWN_KINDS = {"started", "step", "work_order", "refusal", "unwitnessed"}  # the loop knows what follows from these
_UNTIL_A_RUN_ENDS = ("max_proposals", "budget_reserved", "after")


class Scheduler:
    """The loop's state, for the process that holds the `loop_lock`. Call `step` until it is no longer `busy`."""

    def __init__(
        self, writer: LogWriter, listener: Listener, open_executor: OpenExecutor, alerts: Alerts, control: LoopControl
    ) -> None:
        self.writer, self.index, self.clock = writer, writer.index, writer.clock
        self.listener, self.alerts, self.control = listener, alerts, control
        self.job_pool = JobPool(writer, open_executor, listener, control.wake)
        self.rechecks = Rechecks(writer, self.job_pool, listener, control.wake)
        self.sources = Sources(writer.project)
        self.maintenance = Maintenance(writer, alerts, control.wake)
        self.sync = Sync(writer, listener, control)
        self.scan: BacklogScan | None = None
        self.only: Submission | None = None  # if set, nothing else is started
        self.problems: list[Problem] = []
        self.fault: Exception | None = None  # the first since `clear_faults`
        self._ready_queue = ReadyQueue()
        self._stale = True  # the backlog must be scanned again
        self._log_size = 0  # the size of the log when we last looked
        self._until = self.clock()  # when the scan goes out of date by itself
        self._run_ended = False  # a run has ended since the scan
        self._awaits_run = False  # some item can start only once a run has ended
        self._faulted: set[str] = set()  # items whose last run met a fault
        self._faults = 0  # in a row
        self._kept: str | None = None  # the last base that was kept from git's garbage collection

    @property
    def busy(self) -> bool:
        """Whether a work order, a recheck, a drill or a sync is running."""
        return bool(self.job_pool or self.rechecks) or self.maintenance.busy or self.sync.busy

    def step(self) -> None:
        """Do what is due now, without waiting for any run. A fault of the machine is kept in `fault`."""
        try:
            self._collect()
            self._supervise()
            if self._out_of_date():
                self._rescan()
            if self.scan and self._may_start and not self.only:
                self._maintain(self.scan.settings)
            while self._may_start and not self._dispatch():
                self._rescan()
            if self.scan and self._may_start and not self.sources.problems:
                self.rechecks.begin(self.scan.settings, self.scan.settings.concurrency - len(self.job_pool))
            if self._may_start:
                self.sync.begin()
        except FAULTS as fault:
            self.fault, self._faults = self.fault or fault, MAX_FAULTS

    def clear_faults(self) -> None:
        """Forget the faults so far, so that the next step tries again."""
        self.fault, self._faults, self._stale = None, 0, True
        self._faulted.clear()
        self.job_pool.release()

    def request_scan(self) -> None:
        """Have the next step scan the backlog. Any thread may call it."""
        self._stale = True
        self.control.wake()

    def idle_note(self) -> bytes | None:
        """Return the file stamps by which the next tick can tell that there is still nothing to do, if it can."""
        if not self.scan or self.fault or self.problems or self.control.stop or self._run_ended or self._stale:
            return None
        if not self.rechecks.settled:
            return None
        until = min(self._until, self.maintenance.next_due(self.scan.settings))
        with self.index as index:
            if index.kinds(self._log_size) - _OWN_KINDS:
                return None
            return self.sources.idle_note(self.scan.now.timestamp(), until.timestamp())

    def close(self) -> None:
        """Suspend whatever still runs, and wait for it."""
        self.sync.close()
        self.rechecks.close()
        self.job_pool.close()
        self.maintenance.close()

    @property
    def _may_start(self) -> bool:
        return not self.control.stop and self._faults < MAX_FAULTS

    def _maintain(self, settings: Settings) -> None:
        if not self.busy and self.clock() >= self.maintenance.pruning_due(settings):
            self.job_pool.release()
            self.maintenance.prune(settings)
        self.maintenance.begin_drill(settings)

    def _collect(self) -> None:
        rescan, fault = self.sync.collect()
        self._stale, self.fault = self._stale or rescan, self.fault or fault
        drilled = self.maintenance.drilled()
        if drilled:
            self.listener.recorded(drilled)
        for entry in self.rechecks.collect():
            self._stale = True
            if entry:
                self.listener.recorded(entry)
        for result in self.job_pool.collect():
            self._run_ended = True
            if not result.fault and self._may_start:
                self._faults = 0
            elif result.fault and self.control.stop != "suspend":  # Ctrl-C reaches git too
                self._faults += 1 if result.witness else MAX_FAULTS
                self._faulted.add(result.item)
                self.fault = self.fault or result.fault
            if result.witness:
                self.listener.recorded(result.witness)
            if self.scan and result.item in self.scan.authority.project_files.items:
                candidates = [self.scan.candidate(result.item, self.clock())]
                self._consider(self.scan, candidates)
                self.alerts.about(candidates, self.scan)

    def _supervise(self) -> None:
        """Stop the runs that may not go on."""
        if not self._may_start:
            self.rechecks.halt()
        if self.control.stop == "suspend":  # first, since the log may be what has failed
            for item in self.job_pool.orders:
                self.job_pool.halt(item, "paused")
        if not (self.busy or self._may_start):
            return
        with self.index as index:
            if index.size != self._log_size:
                self._stale |= bool(index.kinds(self._log_size) - _OWN_KINDS)
                self._log_size = index.size
            if self.maintenance.busy and (self.control.stop or "" in index.state.pauses):
                self.maintenance.halt()
            for item, order in self.job_pool.orders.items():
                run = index.state.running.get(item)
                how = run and _halt_reason(run, order.contract, index.state, self.clock())
                if how:
                    self.job_pool.halt(item, how)

    def _out_of_date(self) -> bool:
        if not self._may_start:  # a revocation may still arrive as a file
            return bool(self.job_pool) and self.sources.changed(sparingly=True)
        if self._stale or not self.scan or not self.scan.now <= self.clock() < self._until:
            return True
        if self._run_ended and not self._ready_queue and (self._awaits_run or not self.job_pool):
            return True
        return self.sources.changed(sparingly=True)

    def _rescan(self) -> None:
        self._stale = self._run_ended = self._awaits_run = False
        self._ready_queue.clear()
        finish_interrupted(self.writer)  # first, since it may write items
        settings, project_files = self.sources.read()
        self.alerts.configure(settings)
        self.index.invalidate()
        log_seals(project_files, self.writer)
        restored = restore_hidden(project_files, self.index)
        if restored:
            self.listener.notice(f"restored {', '.join(restored)} in sow/hidden/")
            settings, project_files = self.sources.read()
        current = Current(authority_over(project_files, self.index), self.index, settings, self.clock())
        for entry in (*self.job_pool.salvage(settings), *reconcile(self.writer, current)):
            self.listener.recorded(entry)
        with self.index as index:
            self.scan = scan = BacklogScan(authority_over(project_files, index), index, settings, self.clock())
            candidates, self._log_size = scan.candidates(), index.size
        self._until = end_of(scan.now.astimezone(UTC).date(), UTC)  # when a SOW may expire
        self.problems = sorted({*self.sources.problems, *scan.problems(candidates)})
        if not self.only:
            self.sync.look_at(scan)
        self._plan_rechecks(scan)
        self._withdraw_settled(scan, candidates)
        self._consider(scan, candidates)
        self.alerts.about(candidates, scan, whole=True)
        self._supervise()

    def _plan_rechecks(self, scan: BacklogScan) -> None:
        proposals, tip, opens = scan.recheckable()
        self._until = min(self._until, opens or self._until)
        self.rechecks.plan([] if self.only else proposals, tip)

    def _withdraw_settled(self, scan: BacklogScan, candidates: list[Candidate]) -> None:
        """Remove the submissions that have their answer, or whose item is no longer open."""
        unended = {each.name for each in candidates if each.status.state not in ("done", "dropped")}
        for name, submission in scan.submissions.items():
            if name not in unended or submission.answer(self.index):
                withdraw(self.index, submission)

    def _consider(self, scan: BacklogScan, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            status, name = candidate.status, candidate.name
            self._until = min(self._until, status.until or self._until)
            self._awaits_run |= status.reason in _UNTIL_A_RUN_ENDS
            entry = _log_obstacle(candidate, self.writer)
            if entry:
                self.listener.recorded(entry)
            if status.reason == "no_sandbox":
                self.fault = self.fault or MachineFault(status.detail)
            wanted = self.only in (None, candidate.submission)
            if status.state == "ready" and wanted and name not in self.job_pool and name not in self._faulted:
                item = candidate.source.valid()
                self._ready_queue.add(name, item.sow, item.priority, scan.written(candidate.source))

    def _dispatch(self) -> bool:
        """Fill the free slots. Return False if the scan proved out of date."""
        scan = self.scan
        assert scan
        if self.sources.problems:
            self._ready_queue.clear()
        # Pruning takes a moment when nothing runs, and a loop that is never idle has to make one.
        if self.job_pool and self.clock() >= self.maintenance.pruning_due(scan.settings) + timedelta(days=1):
            return True
        while (
            self._may_start
            and self._ready_queue
            and len(self.job_pool) + len(self.rechecks) < scan.settings.concurrency
        ):
            if not self._admit(scan, self._ready_queue.take(self.job_pool.by_sow)):
                return False
        return True

    def _admit(self, scan: BacklogScan, name: str) -> bool:
        """Run stage 0 of a work order, "admit": authorise the item, choose its base, and append `started`.

        The pool then runs the other stages. Return False, with nothing started, if the scan no longer holds.
        """
        project, settings = self.writer.project, scan.settings
        self.job_pool.executor(settings).reach(lambda: self.control.stop)
        if self.control.stop or self.sync.holds(name):
            return True
        # Under the log's lock, so that no revocation or pause can come between the look and the start.
        with self.index as index:
            at = self.clock()
            candidate = scan.candidate(name, at)
            if self.sources.changed_for(candidate.source) or index.kinds(self._log_size) - _OWN_KINDS:
                return False
            self._log_size = index.size
            authorised = candidate.authorised
            if candidate.status.state != "ready" or not authorised:
                return False
            sow, budget, day = authorised.terms.sow, authorised.contract.sow.budget, settings.day_of(at)
            spend = self.job_pool.spend(sow, day)
            if budget.day_spent(spend.spent) and not candidate.submission:
                return True  # by runs that have yet to end; the scan after them will say so
            base = scan.resolve_base(authorised.contract)
            if base.commit != self._kept:
                project.keep(base.commit)
                self._kept = base.commit
            try:
                supplied = _supplied(index, candidate, authorised, base)
            except Denied as fault:
                refusal = Refusal(item=name, reason=UNMERGEABLE, message=str(fault))
                self.listener.recorded(self.writer.append(refusal))
                return False
            for text in authorised.texts:
                project.blobs.put(text.encode())
            start = Started(
                terms=authorised.terms,
                attempt=candidate.status.attempts + 1,
                title=authorised.contract.item.title[:MAX_TITLE],
                base=base,
                agent=candidate.agent,
                settings=digest(settings.model_dump_json().encode()),
                day=day,
                due=candidate.due,
                supplied=supplied,
            )
            entry = self.writer.append(start)
            progress = index.state.progress(name)
        self._ready_queue.served(sow)
        self.listener.recorded(entry)
        job = Job(run=entry.id, start=start, allowed=progress.allowed)
        self.job_pool.launch(job, settings, OrderMeter(budget, Spend(progress.spent), spend))
        return True


def _supplied(index: LogIndex, candidate: Candidate, authorised: Authorised, base: Base) -> Supplied | None:
    """Return the deliverable if it needs no agent. Raises Denied if a submitted commit can't be put on the base."""
    if candidate.submission:
        return supplied_from(index.project, base, candidate.submission.commit, candidate.submission.since)
    redo = index.state.progress(candidate.name).under(authorised.terms, candidate.due).redo
    return rebuilt(index, authorised.contract, redo, base) if redo else None


def _log_obstacle(candidate: Candidate, writer: LogWriter) -> Entry | None:
    """Log that an item is refused, out of budget or closed by hand, unless the log already says so."""
    status = candidate.status
    record: Refusal | Unwitnessed
    if status.reason and (status.state == "refused" or status.reason == "daily_budget"):
        record = Refusal(item=candidate.name, reason=status.reason, message=status.detail)
    elif status.reason == "unwitnessed":
        record = Unwitnessed(item=candidate.name, status=candidate.source.valid().status)
    else:
        return None
    with writer.index as index:
        return None if index.state.progress(candidate.name).noted == remark(record) else writer.append(record)


def _halt_reason(run: Running, contract: Contract, state: ProjectState, now: datetime) -> Halt | None:
    """Return why a run must stop, if it must. An edit stops nothing, but the end of the run's seal does."""
    terms, expires = run.start.terms, contract.sow.expires
    seals = (state.seals.get(file) for file in (sow_file(terms.sow), f"backlog/{terms.item}"))
    if run.cancelled or any(sealed and sealed.revoked_at > run.index for sealed in seals):
        return "cancelled"
    if expires and now.astimezone(UTC).date() > expires:
        # If an owner has signed it again, the work is taken up under the new seal.
        return "cancelled" if state.seals[sow_file(terms.sow)].id == terms.sow_seal else "paused"
    return "paused" if "" in state.pauses or terms.item in state.pauses else None
