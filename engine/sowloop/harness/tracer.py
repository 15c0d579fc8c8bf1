"""Writes a trace, and keeps secrets out of it."""

import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sowloop.harness.trace import Kind, State, Step, read_steps
from sowloop.judge.redaction import Redactor

TRACE = "trace.jsonl"  # in an attempt's journal


class Tracer:
    """The steps of one run. Given a file, it starts from the steps in it, and appends each new one at once.

    `secrets` are by name.
    """

    def __init__(self, path: Path | None = None, secrets: Mapping[str, str] | None = None) -> None:
        self.state: State | None = None
        self.redact = Redactor(secrets or {})
        self._path = path
        self._lock = threading.Lock()
        data = path.read_bytes() if path and path.exists() else b""
        self.steps: list[Step] = read_steps(data)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.truncate(data.rfind(b"\n") + 1)

    def add(self, kind: Kind, **fields: Any) -> Step:
        step = Step(kind=kind, time=datetime.now(UTC), state=self.state, **self.redact(fields))
        with self._lock:
            self.steps.append(step)
            if self._path:
                with self._path.open("ab") as file:
                    file.write(step.encode() + b"\n")
        return step

    def conceal(self, secrets: Mapping[str, str]) -> None:
        self.redact = Redactor({**self.redact.secrets, **secrets})

    def sitting(self) -> list[Step]:
        """The steps since the run last began or resumed."""
        starts = [index for index, step in enumerate(self.steps) if step.kind == "start"]
        return self.steps[starts[-1] if starts else 0 :]

    def encode(self) -> bytes:
        return b"".join(step.encode() + b"\n" for step in self.steps)


def ms_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
