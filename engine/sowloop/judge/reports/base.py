"""What the formats share: the limits, the tally, and reading output by the line."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from hashlib import sha256
from typing import ClassVar, Literal

from sowloop.model.evidence import Report
from sowloop.model.text import one_line

MAX_REPORT = 64 * 1024 * 1024  # bytes of $SOWLOOP_REPORT
MAX_TESTS = 500_000
MAX_ID = 400  # characters; a longer id ends in a digest of the whole
MAX_LINE = 64 * 1024  # bytes of one line of output; the rest of it is dropped
WHOLE_MODULE = "*"  # the name under which a result of the module itself stands

Result = Literal["passed", "skipped", "failed"]
Tidy = Callable[[str], str]  # takes out of an id what the caller knows has no place there
_WORSE: dict[Result, int] = {"passed": 0, "skipped": 1, "failed": 2}
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-f]{6,}|(?<=0x)c[0-9a-f]{9}\b")  # of a Python object; on Go's heap
_COLOUR = re.compile(rb"\r|\x1b(\[[0-9;]*m|\(B)")


class Tally:
    """Each test's worst result."""

    def __init__(self, tidy: Tidy) -> None:
        self.partial = False
        self._tidy = tidy
        self._results: dict[str, Result] = {}
        self._unloaded: set[str] = set()

    @property
    def overfull(self) -> bool:
        return len(self._results) + len(self._unloaded) > MAX_TESTS

    def add(self, module: str, name: str, result: Result) -> None:
        if not self.overfull:
            id = self._stable(f"{module}::{name}")
            self._results[id] = max(result, self._results.get(id, result), key=_WORSE.__getitem__)

    def add_unloaded(self, module: str) -> None:
        if not self.overfull:
            self._unloaded.add(self._stable(module))

    def report(self) -> Report | None:
        if self.overfull:
            return None
        ids = {result: tuple(sorted(id for id, its in self._results.items() if its == result)) for result in _WORSE}
        return Report(
            passed=ids["passed"],
            failed=ids["failed"],
            skipped=ids["skipped"],
            unloaded=tuple(sorted(self._unloaded)),
            partial=self.partial,
        )

    def _stable(self, id: str) -> str:
        """Without what differs from one run to the next."""
        id = one_line(_ADDRESS.sub("", self._tidy(id)))
        return id if len(id) <= MAX_ID else f"{id[: MAX_ID - 17]}…{sha256(id.encode()).hexdigest()[:16]}"


class Reader(ABC):
    def __init__(self, tidy: Tidy) -> None:
        self._tidy = tidy
        self._tally = Tally(tidy)

    def feed(self, chunk: bytes) -> None:  # noqa: B027
        """Take the check's output, all of it, as it comes."""

    @abstractmethod
    def finish(self, file: bytes | None) -> Report | None:
        """`file` is what the check left at $SOWLOOP_REPORT. None if there is no report to be read."""

    def legible(self, output: bytes) -> bytes:
        """The check's output, as a person or an agent should read it."""
        return output


class LineReader(Reader):
    """A format that is the runner's own output, or a copy of it in the report file."""

    _RELEVANT: ClassVar[re.Pattern[bytes]]  # found in each line that matters, so that a flood of others costs little

    def __init__(self, tidy: Tidy) -> None:
        super().__init__(tidy)
        self._rest = b""

    @abstractmethod
    def _line(self, line: str) -> None: ...

    @abstractmethod
    def _end(self) -> Report | None: ...

    def feed(self, chunk: bytes) -> None:
        lines, _, rest = (self._rest + chunk).rpartition(b"\n")
        self._rest = rest[:MAX_LINE]
        lines = _COLOUR.sub(b"", lines) + b"\n"
        end = 0
        while found := self._RELEVANT.search(lines, end):
            start, end = lines.rfind(b"\n", 0, found.start()) + 1, lines.index(b"\n", found.start()) + 1
            self._line(lines[start : end - 1][:MAX_LINE].decode(errors="replace"))

    def finish(self, file: bytes | None) -> Report | None:
        if not file:
            self.feed(b"\n")
            return self._end()
        if len(file) > MAX_REPORT:
            return None
        fresh = type(self)(self._tidy)
        fresh.feed(file)
        return fresh.finish(None)
