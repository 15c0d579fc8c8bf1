"""What the loop does on a timetable of its own: drills, and pruning."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

from sowloop.judge.site import Cancelled
from sowloop.judge.workshop import Workshop
from sowloop.loop.notify.alerts import Alerts
from sowloop.model.authority import Refused
from sowloop.model.entry import Entry
from sowloop.model.paths import SETTINGS
from sowloop.model.schedule import occurrences
from sowloop.record.recorder import Recorder
from sowloop.settings import DAY, Settings

_NEVER = datetime.max.replace(tzinfo=UTC)


class Chores:
    """When each was last done is the time of a file in the engine's folder."""

    def __init__(self, recorder: Recorder, alerts: Alerts, wake: Callable[[], None]) -> None:
        self._recorder, self._alerts, self._wake = recorder, alerts, wake
        self._project, self._clock = recorder.project, recorder.clock
        self._thread = ThreadPoolExecutor(1, "drill")
        self._drill: Future[Entry | None] | None = None
        self._cancel = Event()

    @property
    def busy(self) -> bool:
        return self._drill is not None

    def next_due(self, settings: Settings) -> datetime:
        return min(self.pruning_due(settings), self._drill_due(settings))

    def pruning_due(self, settings: Settings) -> datetime:
        last, retention = self._last("pruned") or self._mark("pruned"), settings.retention
        return last + timedelta(seconds=min(DAY, retention.private, retention.caches))

    def prune(self, settings: Settings) -> None:
        from sowloop.loop.retention import prune

        prune(self._recorder.ledger, settings.retention, self._clock())
        self._mark("pruned")

    def begin_drill(self, settings: Settings) -> None:
        """If one is due."""
        if not self._drill and self._clock() >= self._drill_due(settings):
            self._cancel.clear()
            self._drill = self._thread.submit(self._run_drill, settings)
            self._drill.add_done_callback(lambda _: self._wake())

    def drilled(self) -> Entry | None:
        """The record of a drill that has just ended."""
        if not (self._drill and self._drill.done()):
            return None
        ended, self._drill = self._drill, None
        return ended.result()

    def halt(self) -> None:
        self._cancel.set()

    def close(self) -> None:
        self.halt()
        self._thread.shutdown()

    def _drill_due(self, settings: Settings) -> datetime:
        if not settings.drill:
            return _NEVER
        with self._recorder.ledger as ledger:
            if "" in ledger.fold.pauses:
                return _NEVER
        # As for an item: from the minute in which the schedule was written.
        written = datetime.fromtimestamp((self._project.root / SETTINGS).stat().st_mtime, UTC)
        last = self._last("drilled") or min(written, self._clock()) - timedelta(minutes=1)
        return next(occurrences(settings.drill, settings.zone, last), _NEVER)

    def _run_drill(self, settings: Settings) -> Entry | None:
        from sowloop.probe.drill import drill

        entry = None
        try:
            with Workshop.of(self._project, settings) as workshop:
                entry = drill(self._recorder, workshop, cancel=self._cancel).entry
        except Cancelled:
            return None  # it is still due
        except Refused as refusal:
            self._alerts.about_drill(f"the drill could not run: {refusal}")
        self._mark("drilled")
        return entry

    def _last(self, chore: str) -> datetime | None:
        try:
            last = datetime.fromtimestamp((self._project.state / chore).stat().st_mtime, UTC)
        except FileNotFoundError:
            return None
        return last if last <= self._clock() + timedelta(days=1) else None  # the clock was wrong, and has been set back

    def _mark(self, chore: str) -> datetime:
        at, marker = self._clock(), self._project.state / chore
        marker.touch()
        os.utime(marker, (at.timestamp(), at.timestamp()))
        return at
