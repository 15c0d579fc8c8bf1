"""What `python -m unittest -v` prints, and Django's runner with `--verbosity 2`. A test's module is its class.

    test_adds (tests.test_calc.Sums.test_adds) ... ok           before Python 3.11, only the class is in the brackets
    test_divides (tests.test_calc.Sums.test_divides)
    The first line of its docstring. ... FAIL

    ======================================================================
    FAIL: test_divides (tests.test_calc.Sums.test_divides)
    ----------------------------------------------------------------------
    Ran 2 tests in 0.001s

    FAILED (failures=1)

Whatever a test prints stands between its name and its result. So failures are taken from the list at the end, and the
word after the name counts only for a skip, or in a run that never reached its end.
"""

import re

from sowloop.checks.reports.base import MAX_TESTS, WHOLE_MODULE, LineReader, Result, Tidy
from sowloop.core.records.evidence import Report

_FIXTURES = ("setUpClass", "setUpModule", "tearDownClass", "tearDownModule")
_NAMED_TWICE = re.compile(r" {0,2}(?P<name>\S.{0,300}?) \((?P<place>[\w.<>]{1,300}?)\.(?P=name)\)")
_NAMED = re.compile(r"(?<!\S)(?P<name>[\w.]{1,300}+) \((?P<place>[\w.<>]{1,600}+)\)(?= \.\.\. |$| [(\[])")
_DOCTEST = re.compile(r"Doctest: (\S+)")
_LISTED = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.*)")
_WORD = re.compile(r"""(ok|FAIL|ERROR|expected failure|unexpected success)$|(skipped) ['"].{0,1000}['"]$""")
_RESULTS: dict[str, Result] = {"ok": "passed", "skipped": "skipped", "expected failure": "skipped"}
_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_FAILURES = re.compile(r"(?:\(|, )(?:failures|errors)=(\d{1,9})")
_RULE = "=" * 70
_UNLOADED, _SKIPPED_MODULE = "unittest.loader._FailedTest", "unittest.loader.ModuleSkipped"

_Test = tuple[str, str]  # its class or module, and its name


class UnittestReader(LineReader):
    """Follows the verbose output of unittest's text runner, through one run or several."""

    _RELEVANT = re.compile(rb"\)|ok\n|FAIL|ERROR|skipped |xpected |Doctest: |Ran |={70}")

    def __init__(self, tidy: Tidy, rules: int) -> None:
        super().__init__(tidy, rules)
        self._recognised = False
        self._terse = False  # without -v, it prints a dot for each test
        self._words: dict[_Test, str] = {}  # the last that followed each test of this run
        self._current: _Test | None = None
        self._failed: set[_Test] = set()
        self._ruled = False  # the last line was the rule above a failure
        self._listed = 0

    def _line(self, line: str) -> None:
        listed, ran = _LISTED.fullmatch(line), _RAN.fullmatch(line)
        if line == _RULE:
            self._ruled = True
            return
        if listed and (self._ruled or line.startswith("UNEXPECTED")):
            self._listed += 1
            self._failed.update(_tests_in(listed[1])[:1])
        elif ran:
            self._terse |= ran[1] != "0" and not self._words
            self._end_run(whole=True)
        elif line.startswith("FAILED (") and not self._words:
            if sum(map(int, _FAILURES.findall(line))) > self._listed:
                self._tally.add_error("a test fails, and the output doesn't say which")
            self._listed = 0
        elif self._listed and self._words:  # in the list of failures, whose messages may quote anything
            doctest = _DOCTEST.fullmatch(line)
            self._failed.update([("doctest", doctest[1])] if doctest else [])
        else:
            self._progress(line)
        self._ruled = False

    def _progress(self, line: str) -> None:
        doctest = _DOCTEST.match(line)
        for test in [("doctest", doctest[1])] if doctest else _tests_in(line):
            self._listed, self._current = 0, test
            if len(self._words) <= MAX_TESTS:
                self._words.setdefault(test, "")
        word = _WORD.search(line[-1100:])
        if word and self._current in self._words:
            self._words[self._current] = word[1] or word[2]
            if line.endswith(f"({self._current[0]}) ... ok"):  # before 3.11, a class's skip may follow with no name
                self._current = None

    def _end_run(self, *, whole: bool) -> None:
        self._recognised |= whole or bool(self._words)
        for test in {**self._words, **dict.fromkeys(self._failed)}:
            word = self._words.get(test, "")
            ran_through = whole and word != "unexpected success"  # which Python lists only since 3.11
            result = _RESULTS.get(word, "passed" if ran_through else "failed")
            self._count(*test, "failed" if test in self._failed else result)
        self._words, self._failed, self._current = {}, set(), None

    def _count(self, place: str, name: str, result: Result) -> None:
        if place == _UNLOADED:
            self._tally.add_unloaded(name)
        elif place == _SKIPPED_MODULE:
            self._tally.add(name, WHOLE_MODULE, "skipped", unique=True)
        elif name in _FIXTURES:
            self._tally.add(place, WHOLE_MODULE, "skipped" if result == "skipped" else "failed", unique=True)
        else:
            self._tally.add(place, name, result, unique=True)

    def _end(self) -> Report | None:
        if self._words:
            self._tally.partial = True
            self._end_run(whole=False)
        return self._tally.report() if self._recognised and not self._terse else None


def _tests_in(line: str) -> list[_Test]:
    """Return the tests that a line names. Before Python 3.11, one with a failed subtest doesn't end its line."""
    twice = _NAMED_TWICE.match(line[:1000])
    if twice:
        return [(twice["place"], twice["name"])]
    tests = []
    for name, place in _NAMED.findall(line):
        owner, _, last = place.rpartition(".")
        if owner and name.endswith(last) and last.startswith("test"):  # after output that had no newline
            tests.append((owner, last))
        elif name in _FIXTURES or place.startswith("unittest.loader.") or (owner and name.startswith(("test", "run"))):
            tests.append((place, name))
    return tests
