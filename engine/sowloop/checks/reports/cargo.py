"""The text that `cargo test` prints, since stable Rust has no other report. A test's module is its target.

         Running unittests src/lib.rs (target/debug/deps/calc-5c0f…)     module `calc`
         Running tests/api.rs (target/debug/deps/api-91be…)              module `api`
       Doc-tests calc                                                    module `calc.doc`
    running 2 tests
    test tests::adds ... ok
    test src/lib.rs - add (line 3) ... FAILED
    test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

Cargo doesn't say which package a target is of, so targets of one name in a workspace are one module, in which
namesakes are numbered.
"""

import re

from sowloop.checks.reports.base import MAX_TESTS, LineReader, Result, Tidy
from sowloop.core.records.evidence import Report

# The program lies in `deps/` or in `build/PACKAGE/HASH/out/`. With --verbose, the compiler's runs are listed too.
_TARGET = re.compile(r" *Running (?!.* --crate-name ).*?/([^/\s]+)-[0-9a-f]{16}(?![/\w-]).*")
_TARGET_OF_RULES_1 = re.compile(r" *Running .*deps/([^/]+)-[0-9a-f]{16}\b.*")
_DOCTESTS = re.compile(r" *Doc-tests (\S+)")
_BEGIN = re.compile(r"running \d+ tests?")
_RESULT = re.compile(r"^(ignored)(?:,|$)|(ok|FAILED)$")
_RESULTS: dict[str, Result] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; .*")
_UNCOMPILED = re.compile(
    r'error: (?:could not compile|failed to run custom build command for) `([\w-]++)[^`]*+`(?: \(\w+ "([^"]+)")?'
)
_WENT_ON = re.compile(r"error: \d+ targets? failed")
_LINE = re.compile(r" \(line (\d{1,9})\)")
_NOT_THE_NAME = re.compile(r" \(line \d+\)| - (?:should panic|compile fail|compile)$")


class CargoReader(LineReader):
    """Follows `cargo test` through its targets and their tests."""

    _RELEVANT = re.compile(rb"test|unning |ok\n|FAILED\n|ignored|error: |failures:|successes:")

    def __init__(self, tidy: Tidy, rules: int) -> None:
        super().__init__(tidy, rules)
        self._recognised = False
        self._terse = False  # `--quiet` prints a dot for each test, and no name
        self._gave_up = False  # without --no-fail-fast, no target runs after one that failed
        self._module = ""
        self._depth = 0  # of "running N tests"; a test may start a test program of its own
        self._named = False
        self._listing = False  # past the results, where the output of failed tests is shown
        self._pending: str | None = None  # with one thread, a test's output stands between its name and its result
        self._result: Result = "failed"
        self._settled: list[tuple[int, str, Result]] = []  # of this target: each test's line, name and result

    def _line(self, line: str) -> None:
        running = _TARGET if self._rules > 1 else _TARGET_OF_RULES_1
        target, summary = running.fullmatch(line) or _DOCTESTS.fullmatch(line), _SUMMARY.fullmatch(line)
        if target and not self._listing:
            self._end_target(crashed=self._depth > 0)
            self._named = self._gave_up = False
            self._module = target[1].replace("-", "_") + (".doc" if target.re is _DOCTESTS else "")
        elif _BEGIN.fullmatch(line):
            self._recognised = True
            self._depth += 1
        elif not self._depth:
            self._outside(line)
        elif summary:
            self._depth -= 1
            if not self._depth:
                self._terse |= not self._named and summary.groups() != ("0", "0")
                self._end_target(crashed=False)
        elif self._depth == 1 and not self._listing:
            self._inside(line)

    def _outside(self, line: str) -> None:
        uncompiled = _UNCOMPILED.match(line)
        if uncompiled:
            # Cargo then runs no target at all.
            self._recognised = self._tally.partial = True
            self._tally.add_unloaded((uncompiled[2] or uncompiled[1]).replace("-", "_"))
        elif line.startswith("error: test failed, to rerun"):
            self._gave_up = True
            if not self._named:
                self._tally.add_unloaded(self._module)  # it died before its first test
        elif _WENT_ON.match(line):
            self._gave_up = False

    def _inside(self, line: str) -> None:
        if line in ("failures:", "successes:"):
            self._listing = True
            return
        # What a test's child process prints is not captured, and can stand before the name or the result.
        before, dots, after = line.partition(" ... ")
        if dots and "test " in before:
            self._settle()
            self._named = True
            self._pending = before.partition("test ")[2]
        found = _RESULT.search(after if dots else line)
        if self._pending and found:
            self._result = _RESULTS[found[1] or found[2]]

    def _settle(self) -> None:
        """Keep the last result seen for a test. It is the runner's own; any earlier one was the test's output."""
        if self._pending and len(self._settled) <= MAX_TESTS:
            line = _LINE.search(self._pending)
            self._settled.append((int(line[1]) if line else 0, _NOT_THE_NAME.sub("", self._pending), self._result))
        self._pending, self._result = None, "failed"

    def _end_target(self, *, crashed: bool) -> None:
        self._settle()
        # The doctests of one item share a name, and end in any order. They are numbered as they stand in the file.
        for _, name, result in sorted(self._settled):
            self._tally.add(self._module, name, result)
        self._settled.clear()
        self._tally.partial |= crashed
        self._depth, self._listing = 0, False

    def _end(self) -> Report | None:
        self._end_target(crashed=self._depth > 0 or self._gave_up)
        return self._tally.report() if self._recognised and not self._terse else None
