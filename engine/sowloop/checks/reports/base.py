"""What the formats share: the limits, the tally, and reading output by the line."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from typing import ClassVar, Literal

from sowloop.core.records.evidence import Report
from sowloop.core.text import one_line

MAX_REPORT = 64 * 1024 * 1024  # bytes of $SOWLOOP_REPORT
MAX_TESTS = 500_000
MAX_ERRORS = 1000
MAX_ID = 400  # characters; a longer id ends in a digest of the whole
MAX_LINE = 64 * 1024  # bytes of one line of output; the rest of it is dropped
WHOLE_MODULE = "*"  # the name under which a result of the module itself stands

Result = Literal["passed", "skipped", "failed"]
Tidy = Callable[[str], str]  # takes out of an id what the caller knows has no place there
_WORSE: dict[Result, int] = {"passed": 0, "skipped": 1, "failed": 2}
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-f]{6,}|(?<=0x)c[0-9a-f]{9}\b")  # of a Python object; on Go's heap
_COLOUR = re.compile(rb"\r|\x1b(\[[0-9;]*m|\(B)")


class Tally:
    """The results of one run, as they are read. Version 1 of the `rules` counts namesakes as one, and no errors."""

    def __init__(self, tidy: Tidy, rules: int) -> None:
        self.partial = False
        self._tidy, self._rules = tidy, rules
        self._results: dict[str, Result] = {}
        self._unloaded: set[str] = set()
        self._errors: list[str] = []
        self._seen: Counter[str] = Counter()

    @property
    def overfull(self) -> bool:
        """Whether there are more tests than a report may hold."""
        return len(self._results) + len(self._unloaded) > MAX_TESTS

    def add(self, module: str, name: str, result: Result, *, unique: bool = False) -> None:
        """Count a test. If the runner's ids are `unique`, one that comes twice is one test, and its worst counts."""
        if not self.overfull:
            id = self._stable(f"{module}::{name}")
            id = id if unique or self._rules == 1 else self._numbered(id)
            self._results[id] = max(result, self._results.get(id, result), key=_WORSE.__getitem__)

    def add_unloaded(self, module: str) -> None:
        """Count a module that didn't import or compile."""
        if not self.overfull:
            self._unloaded.add(self._stable(module))

    def add_error(self, what: str, times: int = 1) -> None:
        """Count a failure that is no test's."""
        for _ in range(min(times, MAX_ERRORS - len(self._errors)) if self._rules > 1 else 0):
            self._errors.append(self._numbered(self._stable(what)))

    def report(self) -> Report | None:
        """Return the results, or None if there are too many."""
        if self.overfull:
            return None
        ids = {result: tuple(sorted(id for id, its in self._results.items() if its == result)) for result in _WORSE}
        return Report(
            passed=ids["passed"],
            failed=ids["failed"],
            skipped=ids["skipped"],
            unloaded=tuple(sorted(self._unloaded)),
            partial=self.partial,
            errors=tuple(sorted(self._errors)),
        )

    def _numbered(self, id: str) -> str:
        self._seen[id] += 1
        return id if self._seen[id] == 1 else f"{id} #{self._seen[id]}"

    def _stable(self, id: str) -> str:
        """Return an id without secrets, memory addresses or control characters, and of bounded length."""
        id = one_line(_ADDRESS.sub("", self._tidy(id)))
        return id if len(id) <= MAX_ID else f"{id[: MAX_ID - 17]}…{sha256(id.encode()).hexdigest()[:16]}"


class Reader(ABC):
    """Reads one run of one check: its output line by line as it comes, and then its report file."""

    _RELEVANT: ClassVar[re.Pattern[bytes]]  # found in each line that matters, so that a flood of others costs little

    def __init__(self, tidy: Tidy, rules: int) -> None:
        self._tidy, self._rules = tidy, rules
        self._tally = Tally(tidy, rules)
        self._rest = b""

    def feed(self, chunk: bytes) -> None:
        """Take the next piece of the check's output."""
        lines, _, rest = (self._rest + chunk).rpartition(b"\n")
        self._rest = rest[:MAX_LINE]
        lines = _COLOUR.sub(b"", lines) + b"\n"
        end = 0
        while found := self._RELEVANT.search(lines, end):
            start, end = lines.rfind(b"\n", 0, found.start()) + 1, lines.index(b"\n", found.start()) + 1
            self._line(lines[start : end - 1][:MAX_LINE].decode(errors="replace"))

    @abstractmethod
    def finish(self, file: bytes | None) -> Report | None:
        """Return the report, or None if there is none. `file` is what the check left at $SOWLOOP_REPORT."""

    def legible(self, output: bytes) -> bytes:
        """Return the check's output as a person or an agent should read it."""
        return output

    @abstractmethod
    def _line(self, line: str) -> None: ...


class LineReader(Reader):
    """A format that is the runner's own output, or a copy of it in the report file."""

    @abstractmethod
    def _end(self) -> Report | None: ...

    def finish(self, file: bytes | None) -> Report | None:
        """Return the report from the file if there is one, or else from the output."""
        if not file:
            self.feed(b"\n")
            return self._end()
        if len(file) > MAX_REPORT:
            return None
        fresh = type(self)(self._tidy, self._rules)
        fresh.feed(file)
        return fresh.finish(None)
