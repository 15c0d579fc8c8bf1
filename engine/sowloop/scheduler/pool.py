"""Run work orders in threads, and hold them to their budgets of tokens and money."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from threading import Event

from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Halt
from sowloop.core.terms.budget import Budget
from sowloop.core.usage import Usage
from sowloop.executor.job import Executor, Job, JobControl
from sowloop.executor.local import OpenExecutor
from sowloop.log.writer import LogWriter
from sowloop.pipeline.order import FAULTS, Pipeline
from sowloop.scheduler.control import Listener
from sowloop.settings import Settings
from sowloop.workspace.manager import sweep


class Spend:
    """What has been spent, counting calls that no witness holds yet. Threads may share one."""

    def __init__(self, spent: Usage) -> None:
        self.spent = spent
        self._lock = threading.Lock()

    def charge(self, usage: Usage) -> None:
        """Add the usage of one model call."""
        with self._lock:
            self.spent += usage


@dataclass(frozen=True)
class OrderMeter:
    """A work order's meter. A SOW's running orders share `day`, so they pass its cap by at most a call each."""

    budget: Budget
    item: Spend
    day: Spend

    def allows(self) -> bool:
        """Say whether both the item and the day have budget for another model call."""
        return not (self.budget.item_spent(self.item.spent) or self.budget.day_spent(self.day.spent))

    def charge(self, usage: Usage) -> None:
        """Count a model call against the item and the day."""
        self.item.charge(usage)
        self.day.charge(usage)


@dataclass(frozen=True)
class OrderResult:
    """How a work order ended: its witness, and any fault of the machine."""

    item: str
    witness: Entry | None  # None if even that couldn't be written; the run is then salvaged later
    fault: Exception | None = None


@dataclass(frozen=True)
class _RunningOrder:
    order: Pipeline
    meter: OrderMeter
    result: Future[OrderResult]
    cancel: Event


@dataclass
class _CachedExecutor:
    settings: Settings
    executor: Executor
    stack: ExitStack
    used: float = field(default_factory=time.monotonic)


class JobPool:
    """The running work orders, and their executors. One thread uses it, and `wake` is called when a run ends."""

    def __init__(
        self, writer: LogWriter, open_executor: OpenExecutor, listener: Listener, wake: Callable[[], None]
    ) -> None:
        self._writer, self._open_executor, self._listener, self._wake = writer, open_executor, listener, wake
        self._threads = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="order")  # made as they are needed
        self._runs: dict[str, _RunningOrder] = {}  # by item
        self._executors: list[_CachedExecutor] = []
        self.lent: list[Executor] = []  # once for each recheck that uses it

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, item: str) -> bool:
        return item in self._runs

    @property
    def orders(self) -> dict[str, Pipeline]:
        """The running work orders, by item."""
        return {item: run.order for item, run in self._runs.items()}

    @property
    def by_sow(self) -> Counter[str]:
        """The number of running work orders of each SOW."""
        return Counter(run.order.job.start.terms.sow for run in self._runs.values())

    def spend(self, sow: str, day: date) -> Spend:
        """Return what a SOW has spent on a day. Call it under the log's lock."""
        for run in self._runs.values():
            if (run.order.job.start.terms.sow, run.order.job.start.day) == (sow, day):
                return run.meter.day
        return Spend(self._writer.index.state.tally(day, sow).usage)

    def executor(self, settings: Settings) -> Executor:
        """Return the executor for these settings, and open it if need be."""
        cached = next((cached for cached in self._executors if cached.settings == settings), None)
        if cached is None:
            self.release()
            stack = ExitStack()
            cached = _CachedExecutor(
                settings, stack.enter_context(self._open_executor(self._writer.project, settings)), stack
            )
            self._executors.append(cached)
        return cached.executor

    def launch(self, job: Job, settings: Settings, meter: OrderMeter) -> None:
        """Start an admitted job in a thread of its own."""
        item, cancel = job.start.terms.item, Event()
        order = Pipeline(job, self._writer, self.executor(settings), settings)
        control = JobControl(meter, cancel, partial(self._listener.doing, item))
        self._runs[item] = _RunningOrder(order, meter, self._threads.submit(self._carry_out, order, control), cancel)
        self._runs[item].result.add_done_callback(lambda _: self._wake())

    def halt(self, item: str, how: Halt) -> None:
        """Tell an item's run to stop. A cancellation overrides an earlier pause."""
        run = self._runs[item]
        if how == "cancelled" or not run.cancel.is_set():
            run.order.halt_reason = how
            run.cancel.set()

    def collect(self) -> Iterator[OrderResult]:
        """Remove the runs that have ended, and yield their results."""
        for item in [item for item, run in self._runs.items() if run.result.done()]:
            for cached in self._executors:
                cached.used = time.monotonic()
            yield self._runs.pop(item).result.result()

    def salvage(self, settings: Settings) -> Iterator[Entry]:
        """Witness each run that the log has open and that isn't ours. Only the loop starts work, so its engine died."""
        with self._writer.index as index:
            orphans = [
                Job(run=run.id, start=run.start, allowed=index.state.progress(item).allowed)
                for item, run in index.state.running.items()
                if item not in self._runs
            ]
        for job in orphans:
            yield Pipeline(job, self._writer, self.executor(settings), settings).salvage()
        sweep(self._writer.project.state)

    def release(self, idle_for: float = 0) -> None:
        """Close the executors that no run uses, which removes their workspaces."""
        busy = [*self.lent, *(run.order.executor for run in self._runs.values())]
        for cached in list(self._executors):
            if cached.executor not in busy and time.monotonic() - cached.used >= idle_for:
                self._executors.remove(cached)
                cached.stack.close()

    def close(self) -> None:
        """Suspend whatever still runs, and wait for its witness."""
        for item in self._runs:
            self.halt(item, "paused")
        self._threads.shutdown()
        self._runs.clear()
        self.release()

    def _carry_out(self, order: Pipeline, control: JobControl) -> OrderResult:
        item = order.job.start.terms.item
        try:
            return OrderResult(item, order.run(control))
        except FAULTS as fault:
            try:
                with self._writer.index as index:
                    if item not in index.state.running:  # the fault came after the witness
                        return OrderResult(item, index.entry(index.state.progress(item).last or ""), fault)
                afresh = Pipeline(order.job, self._writer, order.executor, order.settings)
                return OrderResult(item, afresh.salvage(str(fault)), fault)
            except FAULTS:
                return OrderResult(item, None, fault)
