"""What a job spends on other machines. The meter stays with the coordinator, so that budgets hold across the fleet."""

import threading
from collections.abc import Callable

from sowloop.model.usage import Meter, Usage

UNKNOWN = Usage(unpriced=True)  # a lost worker may have spent more than it had the time to report


class Spending:
    """`on_open` is called before a worker is let spend."""

    def __init__(self, meter: Meter, on_open: Callable[[], None]) -> None:
        self._meter, self._on_open = meter, on_open
        self._lease: str | None = None  # the only one that may spend
        self._turn = threading.Lock()

    def open(self, lease: str) -> None:
        self._on_open()
        self._lease = lease

    def allows(self, lease: str) -> bool:
        with self._turn:
            return lease == self._lease and self._meter.allows()

    def charge(self, lease: str, usage: Usage) -> None:
        with self._turn:
            if lease == self._lease:
                self._meter.charge(usage)

    def close(self, *, lost: bool) -> None:
        with self._turn:
            if self._lease and lost:
                self._meter.charge(UNKNOWN)
            self._lease = None
