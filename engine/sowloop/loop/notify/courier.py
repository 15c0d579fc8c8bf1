"""Empty the postbag, in a thread of its own."""

import math
import sqlite3
import threading
import time

from sowloop.loop.listener import Listener
from sowloop.loop.notify.postbag import Postbag
from sowloop.loop.notify.send import send
from sowloop.model.errors import MachineFault
from sowloop.settings import Settings
from sowloop.settings.notify import Target
from sowloop.store.files import locked
from sowloop.store.project import Project

FIRST_WAIT, LONGEST_WAIT = 5.0, 300.0  # seconds after a target's failure; a new tick doesn't wait
GRACE = 10  # seconds in which a loop that has ended may still begin to send


class Courier:
    def __init__(self, project: Project, listener: Listener, settings: Settings) -> None:
        self.settings = settings
        self._project, self._listener, self._postbag = project, listener, Postbag(project.state)
        self._waits: dict[str, tuple[float, float]] = {}  # by target: how long, and until when
        self._deadline = math.inf
        self._called = threading.Event()
        self._called.set()
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self._thread.start()

    def call(self) -> None:
        self._called.set()

    def close(self) -> None:
        """Send what is left, for a while."""
        self._deadline = time.monotonic() + GRACE
        self.call()
        self._thread.join(GRACE + max((target.timeout for target in self.settings.notify), default=0) + 1)

    def _run(self) -> None:
        last = False
        while not last:
            self._called.wait(FIRST_WAIT)
            self._called.clear()
            last = self._deadline < math.inf
            try:
                with locked(self._project.state / "notify.lock", wait=False) as alone:
                    if alone:
                        self._round(self.settings)
            except (OSError, sqlite3.OperationalError):
                continue  # the loop reports a disk that fails, and the letters keep

    def _round(self, settings: Settings) -> None:
        for number, target in enumerate(settings.notify):
            wait, until = self._waits.get(target.id, (FIRST_WAIT / 2, 0))
            if time.monotonic() < until:
                continue
            if self._deliver(target, f"notify[{number}]", settings):
                self._waits.pop(target.id, None)
            else:
                wait = min(2 * wait, LONGEST_WAIT)
                self._waits[target.id] = wait, time.monotonic() + wait
        self._postbag.settle(settings.notify)

    def _deliver(self, target: Target, name: str, settings: Settings) -> bool:
        for letter in self._postbag.unsent():
            if not letter.awaited_by(target) or time.monotonic() > self._deadline:
                continue
            try:
                send(letter.notification, target, self._project.root, settings.path)
            except MachineFault as fault:
                if not letter.error:  # or cron would mail it every minute
                    self._listener.notice(f"{name} failed, and will be tried again: {fault}")
                self._postbag.failed(letter, f"{name}: {fault}")
                return False
            self._postbag.sent(letter, target)
        return True
