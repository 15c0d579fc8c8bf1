"""Carry out decisions on a thread, since one may run a test suite, and keep each result for the tab that asked."""

import secrets
import sqlite3
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import NamedTuple

from sowloop.core.errors import Denied, SowloopError
from sowloop.core.records.kinds import Decision
from sowloop.core.records.warrant import Choice, Release
from sowloop.log.writer import LogWriter
from sowloop.review.applying import DecisionOutcome
from sowloop.review.decide import decide, reply
from sowloop.review.markdown import push_commands
from sowloop.scheduler.inbox import report, report_reply
from sowloop.store.ssh import OwnerKey

EXPECTED = (SowloopError, OSError, sqlite3.OperationalError)
"""The errors that a page explains."""

PATIENCE = 2.0  # seconds that a page waits for a result, before it says that the work goes on
_DOUBLE_CLICK = 10.0  # seconds within which the same form again is taken for the same decision
_LAST_POLL = 2.0  # seconds for which a server that is stopping waits for a tab to fetch its result

Subjects = Mapping[str, Choice | Release]  # by the work order that each is about


class Notice(NamedTuple):
    """The result of one decision."""

    ok: bool
    text: str
    order: str = ""
    commands: tuple[str, ...] = ()  # that are left for the owner to run


@dataclass
class Task:
    """What one form asked for, and what came of it."""

    subjects: Subjects
    then: str = "/"  # the page to go on to
    typed: str = ""  # the form's text, to be put back if it fails
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    activity: str = "waiting for an earlier decision"
    notices: list[Notice] = field(default_factory=list)
    ended: float | None = None  # by the monotonic clock
    done: Event = field(default_factory=Event)
    fetched: Event = field(default_factory=Event)  # a page has shown its end

    @property
    def failed(self) -> bool:
        """Whether it has ended, and some of it was not carried out."""
        return self.done.is_set() and not all(notice.ok for notice in self.notices)

    def end(self, notices: list[Notice]) -> None:
        """Keep its result."""
        self.notices, self.ended = notices, time.monotonic()
        self.done.set()


class Decider:
    """Takes decisions one after another, in the order in which they were sent."""

    def __init__(self, writer: LogWriter, tell: Callable[[Notice], object]) -> None:
        """`tell` is called with each result, from another thread."""
        self._writer, self._tell, self._lock = writer, tell, Lock()
        self._last: Task | None = None
        self.tasks: dict[str, Task] = {}
        self.refusals: dict[str, str] = {}  # by work order: why the last decision on it was not carried out
        self.closing = False

    @property
    def busy(self) -> set[str]:
        """The work orders whose decisions have yet to be carried out."""
        return {id for task in list(self.tasks.values()) if not task.done.is_set() for id in task.subjects}

    def submit(self, task: Task, key: OwnerKey) -> Task:
        """Start a task and wait a moment for it. If it repeats another, return that one. Raises Denied."""
        with self._lock:
            earlier = next((other for other in list(self.tasks.values()) if _repeats(task, other)), None)
            if not earlier:
                if self.closing:
                    raise Denied("the review has been ended in its terminal; run `sowloop review --web` again")
                if not self.busy.isdisjoint(task.subjects):
                    raise Denied("another decision on it is being carried out")
                self.tasks[task.id] = task
                # A daemon, so that a second Ctrl-C ends it. An approval that is cut short is finished or undone later.
                Thread(target=self._run, args=(task, key, self._last), daemon=True).start()
                self._last = task
        (earlier or task).done.wait(PATIENCE)
        return earlier or task

    def refuse(self, why: str, typed: str) -> Task:
        """Keep the reason why a form was turned away, for the page that it came from."""
        task = Task({}, typed=typed)
        task.end([Notice(False, f"Nothing was signed: {why}")])
        self.tasks[task.id] = task
        return task

    def close(self) -> None:
        """Take no more decisions, and wait for those under way."""
        with self._lock:
            self.closing = True
        if self._last and not self._last.done.is_set():
            self._last.done.wait()
            self._last.fetched.wait(_LAST_POLL)

    def _run(self, task: Task, key: OwnerKey, before: Task | None) -> None:
        notices = [Notice(False, "It was stopped by a fault, which the terminal shows.")]
        try:
            if before:
                before.done.wait()
            task.activity = "signing"
            notices = self._carry_out(task, key)
        except EXPECTED as error:
            notices = [Notice(False, f"Nothing was done: {error}", next(iter(task.subjects)))]
        finally:
            kept = {id: why for id, why in self.refusals.items() if id not in task.subjects}
            self.refusals = kept | {notice.order: notice.text for notice in notices if not notice.ok}
            task.end(notices)
        for notice in notices:
            self._tell(notice)

    def _carry_out(self, task: Task, key: OwnerKey) -> list[Notice]:
        writer, notices = self._writer, []
        for id, release in task.subjects.items():
            if isinstance(release, Release):
                reply(writer, id, release, key)
                notices.append(Notice(True, report_reply(writer.index, id, release), id))
        choices = [choice for choice in task.subjects.values() if isinstance(choice, Choice)]
        outcomes = decide(writer, choices, key, lambda doing: setattr(task, "activity", doing)) if choices else []
        return [*notices, *map(self._notice, outcomes)]

    def _notice(self, outcome: DecisionOutcome) -> Notice:
        id, result = outcome.choice.proposal, outcome.result
        landing = result.landing if isinstance(result, Decision) else None
        commands = push_commands(self._writer.project, id, landing.branch) if landing and landing.pending else []
        return Notice(isinstance(result, Decision), report(self._writer.index, outcome), id, tuple(commands))


def _repeats(task: Task, other: Task) -> bool:
    recent = other.ended is None or time.monotonic() - other.ended < _DOUBLE_CLICK
    return recent and not other.failed and other.subjects == task.subjects
