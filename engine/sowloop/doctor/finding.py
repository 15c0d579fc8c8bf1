"""The result of one of the doctor's probes."""

from dataclasses import dataclass
from typing import Literal

from sowloop.core.text import clip

Status = Literal["ok", "warning", "failed"]  # failed: a tick would do no work because of it


@dataclass(frozen=True)
class DoctorFinding:
    """What was tried, how it went, and how to mend it."""

    topic: Literal["sandbox", "key", "terms", "agent", "setup", "check", "fleet", "forge"]
    status: Status
    message: str
    remedy: str = ""
    details: tuple[str, ...] = ()  # such as each test that differs, or the end of a command's output


def last_lines(output: bytes, number: int = 12) -> tuple[str, ...]:
    """Return the last lines of a command's output that are not blank, each cut to a readable length."""
    lines = filter(str.strip, output.decode(errors="replace").splitlines()[-200:])
    return tuple(clip(line, 300) for line in list(lines)[-number:])
