"""Show the loop at work: live on a terminal, and one plain line for each record in a pipe."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from sowloop.api.records import as_json
from sowloop.cli.output import Styled, complain, discard_output, say, say_json, show_footer
from sowloop.cli.records import as_words, shown_id
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Started, WorkOrder
from sowloop.scheduler.control import Listener


class LinePrinter(Listener):
    """A listener that prints each new record, and counts what the tick's last hint depends on."""

    def __init__(self, *, json: bool = False, quiet: bool = False) -> None:
        self.json, self.quiet = json, quiet
        self.proposed = 0
        self.unfit = False  # a contract could not judge work on this machine

    def recorded(self, entry: Entry) -> None:
        """Count a new record, and print it."""
        order = entry.body
        if isinstance(order, WorkOrder):
            self.proposed += bool(order.deltas)
            self.unfit |= order.ruling.reason in ("setup_failed", "check_broken", "base_red")
        with _outliving_the_pipe():
            self.show(entry)

    def show(self, entry: Entry) -> None:
        """Print a record as JSON or, unless it is routine, as a line of text."""
        if self.quiet:
            return
        if self.json:
            say_json(as_json(entry))
        elif not _routine(entry):
            say(Styled(shown_id(entry), "dim"), " ", *as_words(entry))
        sys.stdout.flush()

    def notice(self, message: str) -> None:
        """Print a message on standard error."""
        with _outliving_the_pipe():
            complain(message)


class LivePrinter(LinePrinter):
    """A listener that also gives each running work order a line at the bottom of the screen."""

    def __init__(self, *, quiet: bool = False) -> None:
        super().__init__(quiet=quiet)
        self._rows: dict[str, _RunningRow] = {}
        self._lock = threading.RLock()

    def show(self, entry: Entry) -> None:
        """Add a line to the footer for a start, and print any other record above it."""
        with self._lock:
            start = entry.body
            if isinstance(start, Started):
                self._rows[start.terms.item] = _RunningRow(f"{start.terms.item}, attempt {start.attempt}")
            else:
                if isinstance(entry.body, WorkOrder):
                    self._rows.pop(entry.body.item, None)
                if not self.quiet:
                    say(Styled(shown_id(entry), "dim"), " ", *as_words(entry))
            self.draw()

    def doing(self, item: str, activity: str) -> None:
        """Show what a running item is doing now."""
        with self._lock:
            self._rows.setdefault(item, _RunningRow(item)).activity = activity
            if not activity:
                del self._rows[item]
            self.draw()

    def draw(self) -> None:
        """Draw the footer again, with the current running times."""
        with self._lock:
            show_footer(*map(str, self._rows.values()))


@dataclass
class _RunningRow:
    label: str
    activity: str = "starting"
    began: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        return f"{timedelta(seconds=int(time.monotonic() - self.began))} {self.label}: {self.activity}"


@contextmanager
def _outliving_the_pipe() -> Iterator[None]:
    """Carry on silently if the pipe closes, so that paid work doesn't stop because `head` has seen enough."""
    try:
        yield
    except BrokenPipeError:
        discard_output()


def _routine(entry: Entry) -> bool:
    """Say whether a record is a recurring item's start, or finds its goal met. Cron would mail each such line."""
    order = entry.body
    if isinstance(order, WorkOrder):
        return bool(order.start.due) and order.ruling.reason == "already_met"
    return isinstance(entry.body, Started) and bool(entry.body.due)


@contextmanager
def showing(*, json: bool = False, quiet: bool = False) -> Iterator[LinePrinter]:
    """Yield the listener that suits standard output, and keep a terminal's footer up to date meanwhile.

    A `quiet` one prints no record.
    """
    if json or not sys.stdout.isatty():
        yield LinePrinter(json=json, quiet=quiet)
        return
    live = LivePrinter(quiet=quiet)
    over = threading.Event()

    def keep_time() -> None:
        while not over.wait(1):
            live.draw()

    clock = threading.Thread(target=keep_time, daemon=True)
    clock.start()
    try:
        yield live
    finally:
        over.set()
        clock.join()
        show_footer()
