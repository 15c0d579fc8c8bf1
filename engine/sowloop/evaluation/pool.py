"""Run each trial in a process of its own, so that one that crashes or hangs takes no other with it.

This doesn't use pebble, whose pool forks from a thread and has workers ignore SIGINT, which agents would inherit.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from sowloop.core.errors import SowloopError
from sowloop.evaluation.plan import Status
from sowloop.evaluation.results import Keyed, Results
from sowloop.store.files import remove, write_durably

_OUTCOME = "trial.json"


class Ended(Keyed, Protocol):
    """The result of a trial."""

    @property
    def status(self) -> Status:
        """How the trial ended."""


T = TypeVar("T", bound=Ended, covariant=True)


class Planned(Protocol[T]):
    """A trial that is still to be run."""

    @property
    def key(self) -> str:
        """The key that its result will have."""

    @property
    def timeout(self) -> float:
        """The seconds that it may take."""

    def trial(self, status: Status, message: str = "") -> T:
        """Return a result that has only a status."""


P = TypeVar("P", bound=Planned[Any])

RunTrial = Callable[[P, Path, Callable[[str, bytes], None]], T]
"""Runs a trial in a folder that will be removed, and hands its last argument each file that is worth keeping."""


@dataclass(frozen=True)
class _TrialProcess(Generic[T]):
    planned: Planned[T]
    process: BaseProcess
    folder: Path
    deadline: float

    def end(self, kind: type[T]) -> T:
        """Kill the process, whose sandboxes die with it, and return its result."""
        hung = self.process.is_alive() and time.monotonic() >= self.deadline
        self.process.kill()
        self.process.join()
        try:
            return kind.decode((self.folder / _OUTCOME).read_bytes())
        except FileNotFoundError:
            if hung:
                return self.planned.trial("timed_out", f"it took more than {self.planned.timeout:g} s")
            return self.planned.trial("crashed", f"its process ended with status {self.process.exitcode}")
        finally:
            remove(self.folder)


def run_all(planned: Sequence[P], run: RunTrial[P, T], results: Results[T], jobs: int) -> Generator[T, None, None]:
    """Yield each trial as it ends. Those that finished or timed out in an earlier run are not run again."""
    kept = {key for key, trial in results.done.items() if trial.status in ("finished", "timed_out")}
    waiting = deque(each for each in planned if each.key not in kept)
    running: list[_TrialProcess[T]] = []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                # Python drops a KeyboardInterrupt that is raised in its fork hooks, so Ctrl-C waits until after them.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                try:
                    running.append(_start(waiting.popleft(), run, results))
                finally:
                    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            patience = min(each.deadline for each in running) - time.monotonic()
            ended = wait([each.process.sentinel for each in running], min(max(0, patience), 3600))
            for each in [r for r in running if r.process.sentinel in ended or time.monotonic() >= r.deadline]:
                running.remove(each)
                trial = each.end(results.kind)
                results.add(trial)
                yield trial
    finally:
        for each in running:
            each.end(results.kind)


def _start(planned: P, run: RunTrial[P, T], results: Results[T]) -> _TrialProcess[T]:
    folder = Path(tempfile.mkdtemp(prefix="sowloop-eval-")).resolve()
    # Forked, since importing the engine again would take longer than a small trial does.
    process = multiprocessing.get_context("fork").Process(target=_work, args=(planned, run, folder, results))
    process.start()
    return _TrialProcess(planned, process, folder, time.monotonic() + planned.timeout)


def _end_with_parent() -> None:
    """Kill this process group when the parent dies, or a killed evaluation's agents would go on spending."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.killpg(0, signal.SIGKILL)


def _work(planned: P, run: RunTrial[P, T], folder: Path, results: Results[T]) -> None:
    os.setpgid(0, 0)  # Ctrl-C is the parent's to handle: a trial that it broke must not be recorded as a failure
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        trial = run(planned, folder, partial(results.attach, planned.key))
    except (SowloopError, OSError) as error:
        trial = planned.trial("crashed", str(error))
    write_durably(folder / _OUTCOME, trial.encode())
