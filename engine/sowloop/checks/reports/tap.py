"""The Test Anything Protocol, versions 12 to 14 (https://testanything.org), alone or as `prove -v` passes it on.

    t/calc.t ..                   prove names each file, which is then the module
    TAP version 13
    # add                         so is the comment that tape puts above each test's assertions
        ok 1 - inner              a subtest, named `outer > inner`
    not ok 1 - outer
    ok 2 - later # SKIP why       a TODO counts as skipped too
    1..2                          with fewer tests than its plan, or no plan, the run stopped early

A test's number is no part of its id, so that a new test renames no other.
"""

import re

from sowloop.checks.reports.base import MAX_TESTS, WHOLE_MODULE, LineReader, Result, Tidy
from sowloop.core.records.evidence import Report

MAX_INDENT = 40
MAX_PARENT = 100  # characters of a test's name that its subtests repeat
_MODULE = "tap"  # where the stream names none
_TEST = re.compile(r"(not )?ok(?: +(\d+))?(?: +(?:- *)?(.*))?")
_DIRECTIVE = re.compile(r"(?i)(?<![^ ])# *(?:(skip|todo)|time=)")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: *#.*)?")
_FILE = re.compile(r"(?:\[[\d:]+\] )?(\S*[./]\w+) \.{2,}(?: +(skipped: .*|ok|Dubious, .*|No subtests run))?")


class TapReader(LineReader):
    """Follows one TAP stream, or several in a row."""

    _RELEVANT = re.compile(rb"ok|#|\.\.|---|Bail out!|TAP version|Dubious, ")

    def __init__(self, tidy: Tidy, rules: int) -> None:
        super().__init__(tidy, rules)
        self._recognised = False
        self._terse = False  # without -v, prove names no test
        self._file = self._heading = ""
        self._has_headings = False
        self._diagnosing = False  # after a failure, comments explain it
        self._block: int | None = None  # the indent of the YAML block that is open
        self._subtests: list[tuple[int, str, Result]] = []  # with their indents, until their parent's line names them
        self._planned: int | None = None
        self._counted = self._failures = 0
        self._dubious = False

    def _line(self, line: str) -> None:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if self._block is not None and indent >= self._block:
            self._block = None if (indent, text) == (self._block, "...") else self._block
            return
        self._block = None
        test = _TEST.fullmatch(text)
        if text == "---" and indent:
            self._block, self._diagnosing = indent, False
        elif test and indent <= MAX_INDENT and not (self._file and text == "ok"):  # that is prove's word on the file
            self._test(indent, bool(test[1]), test[3] or "")
            self._recognised |= bool(test[2])
        elif text.startswith("Bail out!"):
            self._recognised = self._tally.partial = True
        elif not indent:
            self._other(text)

    def _other(self, text: str) -> None:
        plan, file = _PLAN.fullmatch(text), _FILE.fullmatch(text[:1000])
        if plan:
            self._recognised, self._planned = True, (self._planned or 0) + int(plan[1])
        elif file:
            self._end_file()
            self._file, said = file[1], file[2] or ""
            self._terse |= said == "ok"
            self._planned = 0 if said.startswith("skipped") else None
        elif text.startswith("Dubious, "):
            self._dubious = True
        elif text.startswith("TAP version "):
            self._has_headings, self._heading = True, ""
        elif text.startswith("# Subtest"):
            self._heading = ""
        elif text.startswith("# ") and self._has_headings and not self._diagnosing:
            self._heading = text[2:]

    def _test(self, indent: int, failed: bool, description: str) -> None:
        directive = _DIRECTIVE.search(description)
        name = description[: directive.start() if directive else None].strip().replace("\\#", "#")[:1000] or "(unnamed)"
        result: Result = "skipped" if directive and directive[1] else "failed" if failed else "passed"
        self._diagnosing = failed
        first = len(self._subtests)
        while first and self._subtests[first - 1][0] > indent:
            first -= 1
        self._subtests[first:] = [
            (indent, f"{name[:MAX_PARENT]} > {inner}", its) for _, inner, its in self._subtests[first:]
        ]
        if len(self._subtests) <= MAX_TESTS:
            self._subtests.append((indent, name, result))
        if not indent:
            self._counted += 1
            self._failures += result == "failed"
            self._settle()

    def _settle(self) -> None:
        for _, name, result in self._subtests:
            self._tally.add(self._file or self._heading or _MODULE, name, result)
        self._subtests.clear()

    def _end_file(self) -> None:
        self._settle()
        module = self._file or _MODULE
        if self._file and self._planned == self._counted == 0:
            self._tally.add(module, WHOLE_MODULE, "skipped")
        elif self._file and not self._counted:
            self._recognised |= self._dubious
            self._tally.add_unloaded(module)
        elif (self._counted and self._planned is None) or self._counted < (self._planned or 0):
            self._tally.partial = True
        elif self._counted > (self._planned or 0) or (self._dubious and not self._failures):
            self._tally.add_error(f"{module} fails, outside its tests")
        self._planned, self._counted, self._failures, self._dubious = None, 0, 0, False

    def _end(self) -> Report | None:
        self._end_file()
        return self._tally.report() if self._recognised and not self._terse else None
