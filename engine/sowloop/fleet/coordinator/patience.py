"""End a wait that can't succeed. Waiting for a worker that is busy has no limit."""

import time
from collections.abc import Mapping

from sowloop.fleet.coordinator.service import Service
from sowloop.harness.assignment import MAX_MESSAGE
from sowloop.model.errors import MachineFault
from sowloop.model.evidence import Conduct, Halt
from sowloop.model.text import clip


class Halted(Exception):
    """A step can't be done now, through no fault of the coordinator's machine."""

    def __init__(self, halt: Halt, message: str) -> None:
        super().__init__(halt, message)
        self.conduct = Conduct(halt=halt, message=clip(message, MAX_MESSAGE))


class Patience:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._hopeful = time.monotonic()

    def look(self, declined: Mapping[str, str]) -> bool:
        """Whether a worker is there that has not been declined. Raises MachineFault or Halted once patience is out."""
        overdue = time.monotonic() - self._hopeful > self._service.fleet.patience
        try:
            online = self._service.online()
        except MachineFault:
            if overdue:
                raise
            return False
        if online - declined.keys():
            self._hopeful = time.monotonic()
            return True
        if overdue and online:
            reasons = (f"{name}: {declined[name]}" for name in sorted(online))
            raise Halted("agent_fault", f"no worker can take it; {'; '.join(reasons)}")
        if overdue:
            raise self._service.deserted()
        return False
