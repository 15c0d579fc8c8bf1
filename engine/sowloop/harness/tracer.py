"""Writes a trace, and keeps secrets out of it."""

import threading
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sowloop.harness.trace import Call, Kind, State, Step, read_steps

TRACE = "trace.jsonl"  # in an attempt's journal
MIN_SECRET = 8  # shorter keys are the stand-ins that local servers take, and would match ordinary words


class Tracer:
    """The steps of one run. Given a file, it starts from the steps in it, and appends each new one at once."""

    def __init__(self, path: Path | None = None, secrets: Iterable[str] = ()) -> None:
        self.state: State | None = None
        self._path = path
        self._secrets: list[str] = []
        self.conceal(secrets)
        self._lock = threading.Lock()
        data = path.read_bytes() if path and path.exists() else b""
        self.steps: list[Step] = read_steps(data)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.truncate(data.rfind(b"\n") + 1)

    def add(self, kind: Kind, **fields: Any) -> Step:
        step = Step(kind=kind, time=datetime.now(UTC), state=self.state, **self._clean(fields))
        with self._lock:
            self.steps.append(step)
            if self._path:
                with self._path.open("ab") as file:
                    file.write(step.encode() + b"\n")
        return step

    def conceal(self, secrets: Iterable[str]) -> None:
        known = {*self._secrets, *(secret for secret in secrets if len(secret) >= MIN_SECRET)}
        self._secrets = sorted(known, key=len, reverse=True)  # one may hold another

    def sitting(self) -> list[Step]:
        """The steps since the run last began or resumed."""
        starts = [index for index, step in enumerate(self.steps) if step.kind == "start"]
        return self.steps[starts[-1] if starts else 0 :]

    def encode(self) -> bytes:
        return b"".join(step.encode() + b"\n" for step in self.steps)

    def scrub(self, text: str) -> str:
        """Text with no secret in it, and no lone surrogate, which JSON can carry and UTF-8 can't."""
        return self.scrub_bytes(text.encode(errors="replace")).decode()

    def scrub_bytes(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret.encode(errors="replace"), b"REDACTED")
        return data

    def _clean(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, Call):
            return Call(**self._clean(value.whole()))
        if isinstance(value, dict):
            return {key: self._clean(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return tuple(map(self._clean, value))
        return value


def ms_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
