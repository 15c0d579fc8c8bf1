"""The loop's contact with the outside: requests to wake or stop, a listener for progress, and its lock.

One process at a time holds the lock. Others can tell whether one does, and when one last did.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Literal

from sowloop.core.records.entry import Entry
from sowloop.store.files import is_locked, locked
from sowloop.store.idle import HEARTBEAT, NOTE
from sowloop.store.project import Project


class LoopControl:
    """Wakes and stops a running loop. Signal handlers and other threads may call it."""

    def __init__(self) -> None:
        self.stop: Literal["drain", "suspend"] | None = None
        self._calls: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe in a signal handler

    def wake(self) -> None:
        """End the loop's present or next `wait`."""
        self._calls.put(None)

    def drain(self) -> None:
        """Start nothing more, and let what runs finish."""
        self.stop = self.stop or "drain"
        self.wake()

    def suspend(self) -> None:
        """Stop what runs, and keep its work."""
        self.stop = "suspend"
        self.wake()

    def wait(self, seconds: float | None = None) -> None:
        """Block until `wake` is called, or for at most this long."""
        try:
            self._calls.get(timeout=seconds)
            while True:
                self._calls.get_nowait()
        except Empty:
            return


class Listener:
    """Receives the loop's progress, from several threads. This base class ignores it."""

    def recorded(self, entry: Entry) -> None:
        """Report a record that the loop has appended."""

    def doing(self, item: str, activity: str) -> None:
        """Report what a work order or a recheck is doing now. A recheck ends with an empty activity."""

    def notice(self, message: str) -> None:
        """Report something that an operator should know, and that no record says."""


@contextmanager
def loop_lock(project: Project) -> Iterator[bool]:
    """Try to become the process that runs the loop, and yield whether this one did."""
    with locked(project.state / "loop.lock", wait=False) as alone:
        if not alone:
            yield False
            return
        # A second lock, for others to try: if they tried the first, a tick could take them for another tick.
        with locked(project.state / HEARTBEAT):
            (project.state / NOTE).unlink(missing_ok=True)
            try:
                yield True
            finally:
                beat(project)


def beat(project: Project) -> None:
    """Note that the loop is running now, for `last_seen`."""
    (project.state / HEARTBEAT).touch()


def is_alive(project: Project) -> bool:
    """Say whether some process is running the loop."""
    return is_locked(project.state / HEARTBEAT)


def last_seen(project: Project) -> datetime | None:
    """Return when a tick last ended, or a daemon last looked for work."""
    try:
        return datetime.fromtimestamp((project.state / HEARTBEAT).stat().st_mtime, UTC)
    except FileNotFoundError:
        return None
