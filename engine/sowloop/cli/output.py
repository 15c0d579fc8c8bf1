"""Print to a terminal or a pipe, with control characters spelt out so that no text can steer the terminal.

This doesn't use rich, whose tables crop or wrap a long cell, and which exits with 1 when a pipe closes.
"""

import json
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import zip_longest
from typing import Any, NamedTuple, TextIO

from sowloop.core.text import one_line, visible

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36, "on red": "31;7", "on green": "32;7"}
_TONES = {
    **dict.fromkeys(("accepted", "approved", "done", "passed", "ok"), "green"),
    **dict.fromkeys(("escalated", "parked", "waiting"), "yellow"),
    **dict.fromkeys(("rejected", "refused", "declined", "failed"), "red"),
    **dict.fromkeys(("review", "running", "ready"), "cyan"),
}
_hints = ContextVar("hints", default=True)
_lock = threading.RLock()
_footer: list[str] = []


class Styled(NamedTuple):
    """A piece of a line, with the style that it has on a terminal."""

    text: str
    style: str  # bold, dim, red, green, yellow, cyan, on red, on green; or empty


Part = str | Styled


def toned(word: str) -> Styled:
    """Return a verdict or a state in its colour."""
    return Styled(word, _TONES.get(word, ""))


def render(*parts: Part) -> str:
    """Join parts into one line, with any line break in them spelt out."""
    return "".join(_paint(one_line(_text(part)), part) for part in parts)


def shorten(text: str, width: int) -> str:
    """Put a text on one line, and cut it to a width."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def say(*parts: Part) -> None:
    """Print one line on standard output."""
    _write(render(*parts))


def say_block(text: str, indent: str = "", style: str = "") -> None:
    """Print a text of several lines, each with this indent and style."""
    for line in visible(text).rstrip("\n").split("\n"):
        _write(indent + _paint(line, Styled(line, style)) if line else "")


def say_table(rows: Iterable[Sequence[Part]], indent: str = "", notes: Sequence[str] = ()) -> None:
    """Print rows in aligned columns, each with its note, if any, below it. No cell is cut or wrapped."""
    listed = list(rows)
    widths = [max(len(one_line(_text(cell))) for cell in column) for column in zip(*listed, strict=True)]
    for row, note in zip_longest(listed, notes):
        cells = (
            render(cell) + " " * (width - len(one_line(_text(cell)))) for cell, width in zip(row, widths, strict=True)
        )
        _write((indent + "  ".join(cells)).rstrip())
        if note:
            say(indent, " " * (widths[0] + 2), note)


def say_next(command: str, why: str = "") -> None:
    """Suggest the sowloop command to run next, unless hints are off."""
    if _hints.get():
        say("Next: ", Styled(f"sowloop {command}", "bold"), Styled(f"  ({why})" if why else "", "dim"))


@contextmanager
def without_hints() -> Iterator[None]:
    """Turn `say_next` off, for commands that the demo runs on the user's behalf."""
    token = _hints.set(False)
    try:
        yield
    finally:
        _hints.reset(token)


def say_json(value: Any) -> None:
    """Print a value as one line of JSON."""
    _write(json.dumps(value, default=str))


def complain(message: str, *, prefix: bool = True) -> None:
    """Print a message on standard error, by default after the program's name."""
    _write(("sowloop: " if prefix else "") + visible(message), sys.stderr)


def discard_output() -> None:
    """Send all further output, and any that is still buffered, to /dev/null. Call it when a pipe has closed."""
    with open(os.devnull, "wb") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere.fileno(), stream.fileno())


def show_footer(*lines: str) -> None:
    """Keep these lines at the bottom of a terminal, below all other output. With no lines, clear it."""
    with _lock:
        if _is_terminal(sys.stderr) and (lines or _footer):
            _footer[:] = lines
            _draw_footer(lines)


def _draw_footer(lines: Sequence[str]) -> None:
    """Draw the lines and leave the cursor on the first. They are not wrapped, so that their height is known."""
    shown = [one_line(line) for line in lines[: shutil.get_terminal_size().lines // 2]]
    back = f"\x1b[{len(shown)}A" if shown else ""
    print("\r\x1b[J\x1b[?7l", *(f"{line}\n" for line in shown), "\x1b[?7h", back, sep="", end="", file=sys.stderr)
    sys.stderr.flush()


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _text(part: Part) -> str:
    return part if isinstance(part, str) else part.text


def _paint(text: str, part: Part) -> str:
    coloured = _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
    if coloured and isinstance(part, Styled) and part.style:
        return f"\x1b[{_CODES[part.style]}m{text}\x1b[0m"
    return text


def _write(line: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    with _lock:
        if _footer:
            _draw_footer(())
        stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        if _footer:
            _draw_footer(_footer)
