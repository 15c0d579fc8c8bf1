"""Run each sync in a thread beside the loop, so that a forge that is slow or down holds up no other work."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event

from sowloop.core.errors import SowloopError
from sowloop.core.records.entry import Entry
from sowloop.log.writer import LogWriter
from sowloop.review.sending import sent_refs
from sowloop.scheduler.control import Listener, LoopControl
from sowloop.scheduler.scan import BacklogScan
from sowloop.scheduler.sync.decisions import carry_out_sent, unhandled
from sowloop.store.upstream import upstream_of

POLL_EVERY = 60  # seconds
_NO_NEWS = {"started", "step", "issue", "pull", "control", "drill"}  # after these there is nothing to publish


@dataclass
class SyncResult:
    """How one sync went."""

    entries: list[Entry] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    fault: SowloopError | None = None  # one that a person must mend
    broke_off: bool = False  # the forge was unavailable, or refused the token


class Sync:
    """Starts a sync when one is due: at first, every minute, after news in the log, and when the branch moves."""

    def __init__(self, writer: LogWriter, listener: Listener, control: LoopControl) -> None:
        self._writer, self._listener, self._control = writer, listener, control
        self._thread, self._cancel = ThreadPoolExecutor(1, "sync"), Event()
        self._running: Future[SyncResult] | None = None
        self._scan: BacklogScan | None = None
        self._decisions: list[str] = []  # refs that have come and are yet to be tried
        self._tip = self._polled_tip = ""
        self._next_poll, self._broke_off, self._log_size = -math.inf, False, 0
        self._said: set[str] = set()
        self._in_use = self._held = False

    @property
    def busy(self) -> bool:
        """Whether a sync has begun and has yet to be collected."""
        return self._running is not None

    def look_at(self, scan: BacklogScan) -> None:
        """Take the files and the branch as the loop has just read them."""
        project, self._scan = self._writer.project, scan
        self._decisions = unhandled(self._writer, sent_refs(project))
        # `init` drafts `forge` for anyone who has a remote. It is in use once there is a token, or a remote branch.
        forge, branch = scan.settings.forge, scan.settings.branch
        self._in_use = bool(forge and (forge.token or upstream_of(project.git, branch)))
        self._tip = project.base(branch).commit if self._in_use else ""

    def holds(self, item: str) -> bool:
        """Say whether an item should await the next poll, since it may have been merged or withdrawn on the forge."""
        if not self._in_use or self._broke_off or not (self.busy or self._poll_is_due()):
            return False
        with self._writer.index as index:
            held = item in index.state.issues or item in index.state.pulls
        self._held |= held
        return held

    def begin(self) -> None:
        """Start a sync, if one is due."""
        if self.busy or not self._scan:
            return
        if self._poll_is_due() or self._has_news() or self._decisions:
            self._polled_tip, self._log_size = self._tip, self._writer.index.size
            self._running = self._thread.submit(self._run, self._scan, self._decisions, self._in_use)
            self._running.add_done_callback(lambda _: self._control.wake())
            self._decisions = []

    def collect(self) -> tuple[bool, SowloopError | None]:
        """Report a sync that has ended. Return whether the backlog must be scanned again, and any fault."""
        if self._control.stop:
            self._cancel.set()
        if not (self._running and self._running.done()):
            return False, None
        running, self._running = self._running, None
        held, self._held = self._held, False
        self._next_poll = time.monotonic() + POLL_EVERY
        result = running.result()
        self._broke_off = result.broke_off
        for notice in result.notices:
            if notice not in self._said and not self._control.stop:
                self._listener.notice(notice)
        self._said = set(result.notices)
        for entry in result.entries:
            self._listener.recorded(entry)
        return held or bool(result.entries), None if self._control.stop else result.fault

    def close(self) -> None:
        """Stop before the next request, and wait for that."""
        self._cancel.set()
        self._thread.shutdown()

    def _poll_is_due(self) -> bool:
        moved = self._tip != self._polled_tip and not self._broke_off
        return self._in_use and (moved or time.monotonic() >= self._next_poll)

    def _has_news(self) -> bool:
        if self._broke_off or not self._in_use:
            return False
        with self._writer.index as index:
            return index.size != self._log_size and bool(index.kinds(self._log_size) - _NO_NEWS)

    def _run(self, scan: BacklogScan, decisions: list[str], poll: bool) -> SyncResult:
        result = SyncResult()
        result.notices += carry_out_sent(self._writer, unhandled(self._writer, decisions))
        if poll:
            self._poll(scan, result)
        return result

    def _poll(self, scan: BacklogScan, result: SyncResult) -> None:
        # Imported here, since an HTTP client is slow to load and most ticks need none.
        from sowloop.forge import open_forge, served_branch
        from sowloop.forge.http import Unavailable
        from sowloop.scheduler.sync.cache import PollCache
        from sowloop.scheduler.sync.context import Context
        from sowloop.scheduler.sync.poll import Poll

        project, settings, files = self._writer.project, scan.settings, scan.authority.project_files
        assert settings.forge
        cache, result.broke_off = PollCache.load(project, settings.forge), True
        try:
            upstream = served_branch(project.git, settings)
            if 0 < cache.limited_until - time.time() < 3 * 3600:
                raise Unavailable(f"{settings.forge.home} is limiting requests", cache.limited_until)
            with closing(open_forge(settings.forge, cache.pages, self._cancel)) as forge:
                poll = Poll(Context(forge, self._writer, settings, upstream, cache, files, result.entries.append))
                poll.run()
            result.fault, result.broke_off = next(iter(poll.faults), None), False
        except Unavailable as outage:
            cache.limited_until = outage.until
            result.notices.append(f"{outage}; other work goes on, and the forge is tried again later")
        except SowloopError as fault:
            result.fault = fault
        cache.save(project)
