"""What the loop does on a timetable of its own: run drills, and prune what has outlived its retention."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

from sowloop.audit.record_blobs import HAVE_EVIDENCE, named_by
from sowloop.core.paths import SETTINGS
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Started
from sowloop.core.schedule import occurrences
from sowloop.core.state.authority import Refused
from sowloop.executor.journal import folder_of
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.ontology.drill import drill
from sowloop.scheduler.notify.alerts import Alerts
from sowloop.settings import DAY, Retention, Settings
from sowloop.store.files import older, remove
from sowloop.workspace.manager import WorkspaceManager, alone_in, prune_caches
from sowloop.workspace.session import Cancelled

_NEVER = datetime.max.replace(tzinfo=UTC)


class Maintenance:
    """Runs drills and pruning when they are due. A file's time in the engine's folder says when each last ran."""

    def __init__(self, writer: LogWriter, alerts: Alerts, wake: Callable[[], None]) -> None:
        self._writer, self._alerts, self._wake = writer, alerts, wake
        self._project, self._clock = writer.project, writer.clock
        self._thread = ThreadPoolExecutor(1, "drill")
        self._drill: Future[Entry | None] | None = None
        self._cancel = Event()

    @property
    def busy(self) -> bool:
        """Whether a drill has begun and has yet to be collected by `drilled`."""
        return self._drill is not None

    def next_due(self, settings: Settings) -> datetime:
        """Return when the next drill or pruning is due."""
        return min(self.pruning_due(settings), self._drill_due(settings))

    def pruning_due(self, settings: Settings) -> datetime:
        """Return when to prune next: daily, or sooner if a retention is shorter than a day."""
        last, retention = self._last("pruned") or self._mark("pruned"), settings.retention
        return last + timedelta(seconds=min(DAY, retention.private, retention.caches))

    def prune(self, settings: Settings) -> None:
        """Prune now, and note the time."""
        prune(self._writer.index, settings.retention, self._clock())
        self._mark("pruned")

    def begin_drill(self, settings: Settings) -> None:
        """Start a drill in the background, if one is due."""
        if not self._drill and self._clock() >= self._drill_due(settings):
            self._cancel.clear()
            self._drill = self._thread.submit(self._run_drill, settings)
            self._drill.add_done_callback(lambda _: self._wake())

    def drilled(self) -> Entry | None:
        """Return the record of a drill that has just ended."""
        if not (self._drill and self._drill.done()):
            return None
        ended, self._drill = self._drill, None
        return ended.result()

    def halt(self) -> None:
        """Cancel the drill that is running. It stays due."""
        self._cancel.set()

    def close(self) -> None:
        """Cancel any drill, and wait for it to end."""
        self.halt()
        self._thread.shutdown()

    def _drill_due(self, settings: Settings) -> datetime:
        if not settings.drill:
            return _NEVER
        with self._writer.index as index:
            if "" in index.state.pauses:
                return _NEVER
        # As for an item: from the minute in which the schedule was written.
        written = datetime.fromtimestamp((self._project.root / SETTINGS).stat().st_mtime, UTC)
        last = self._last("drilled") or min(written, self._clock()) - timedelta(minutes=1)
        return next(occurrences(settings.drill, settings.zone, last), _NEVER)

    def _run_drill(self, settings: Settings) -> Entry | None:
        entry = None
        try:
            with WorkspaceManager.of(self._project, settings) as workspaces:
                entry = drill(self._writer, workspaces, cancel=self._cancel).entry
        except Cancelled:
            return None  # it is still due
        except Refused as refusal:
            self._alerts.about_drill(f"the drill could not run: {refusal}")
        self._mark("drilled")
        return entry

    def _last(self, task: str) -> datetime | None:
        try:
            last = datetime.fromtimestamp((self._project.state / task).stat().st_mtime, UTC)
        except FileNotFoundError:
            return None
        return last if last <= self._clock() + timedelta(days=1) else None  # the clock was wrong, and has been set back

    def _mark(self, task: str) -> datetime:
        at, marker = self._clock(), self._project.state / task
        marker.touch()
        os.utime(marker, (at.timestamp(), at.timestamp()))
        return at


def prune(index: LogIndex, retention: Retention, now: datetime) -> None:
    """Remove old caches, journals and private blobs, but nothing that an audit, a seal or unfinished work needs.

    It does nothing while any process has workspaces open, since that process may be about to name an old blob.
    """
    project, cutoff = index.project, now - timedelta(seconds=retention.private)
    with alone_in(project.state) as alone:
        if not alone:
            return
        prune_caches(project.state, project.trees, now.timestamp() - retention.caches)
        journals = older(project.state.glob("runs/*"), cutoff.timestamp())
        if journals:
            for journal in set(journals) - {folder_of(project.state, item) for item in _unfinished(index)}:
                remove(journal)
        aged = {path.name for path in older(map(project.blobs.path, project.log.blobs), cutoff.timestamp())}
        if aged:
            for name in _unneeded(aged, index, cutoff):
                project.blobs.discard(name)


def _unfinished(index: LogIndex) -> list[str]:
    """Return the items whose last run may yet be resumed from its journal."""
    with index:
        lasts = [(item, its.last) for item, its in index.state.items.items() if not its.settled]
        return [*index.state.running, *(item for item, last in lasts if last and index.order(last)[1].ruling.suspends)]


def _unneeded(names: set[str], index: LogIndex, cutoff: datetime) -> set[str]:
    """Return those of the blobs that no record needs. An old trace may have the same content as some evidence."""
    with index:
        state = index.state
        names = names.difference(name for sealed in state.seals.values() for name in sealed.seal.hidden.values())
        names -= {name for its in state.items.values() if not its.closed for name in (*its.answers, *its.reviews)}
        awaited = {proposal.terms.item for proposal in state.proposals.values()}
        awaited.update(item for item, progress in state.items.items() if progress.parked)
    for kind in HAVE_EVIDENCE:
        for entry in index.entries(kind):
            named = named_by(entry.body)
            names -= named.evidence
            # A start names the hidden files, without which its witness could never be replayed.
            if kind is Started or entry.place.time >= cutoff or entry.item in awaited:
                names -= named.private
    return names
