"""JUnit XML, as pytest, `node --test`, Vitest, jest-junit, Surefire and others write it.

A <testcase> passed unless it holds <failure>, <error> or <skipped>. The format has no standard, so each runner has its
own way to name a module, and to say that one didn't load. Some tell of an early stop, or of a failure outside any test,
only in their output. The file may hold several documents, one after another.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from xml.parsers import expat

from sowloop.checks.reports.base import MAX_REPORT, MAX_TESTS, WHOLE_MODULE, Reader, Result, Tidy
from sowloop.core.records.evidence import Report

MAX_DEPTH = 100
MAX_SUITE = 1000  # characters of a suite's name, which each of its tests repeats

_NODE = "test"  # the class of every test; only newer versions give the file
_JEST_UNLOADED = "Test suite failed to run"
_SOURCE_FILE = re.compile(r".*\.[cm]?[jt]sx?")
_STOPPED = re.compile(r"!! (?:Interrupted: |stopping after \d+ fail|KeyboardInterrupt|_pytest\.outcomes\.Exit|xdist\.)")
_JVM_DIED = re.compile(r"The forked VM terminated without|Process 'Gradle Test Executor \d+' finished with non-zero")
# As Maven, javac under Gradle, and Kotlin's compiler name a file at fault.
_UNCOMPILED = re.compile(
    r"(?:\[ERROR\] |e: |(?=.*: error: )).*?/src/\w+/(?:java|kotlin|groovy|scala)/([\w/]{1,300})\.\w+:"
)
_UNHANDLED = re.compile(r"Vitest caught (\d{1,3}) unhandled error")
_LOW_COVERAGE = re.compile(r"FAIL Required test coverage|ERROR: Coverage for |Jest: .{0,300}threshold.{0,100} not met")
_NODE_LISTED = re.compile(r"✖ (.*) \([\d.]+m?s\)")  # after "✖ failing tests:"
_NODE_COUNT = re.compile(r" (?:fail|cancelled) (\d{1,3}) ")  # in comments at the end of the file
_DECLARATION = re.compile(r"<\?xml[^>]{0,200}>")
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML 1.0, section 2.2
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,4})|([0-9]{1,5}));")


class _Unreadable(Exception):
    pass


@dataclass
class _Case:
    attributes: dict[str, str]
    result: Result = "passed"
    message: str = ""
    excused: bool = False  # Node reports a `todo` test that fails as both skipped and failed


class JUnitReader(Reader):
    """Reads JUnit XML, with what the runner's output adds to it."""

    _RELEVANT = re.compile("!! |✖ |unhandled error|[Cc]overage|threshold|/src/|forked VM|Test Executor".encode())

    def __init__(self, tidy: Tidy, rules: int) -> None:
        super().__init__(tidy, rules)
        self._open: list[tuple[str, dict[str, str]]] = []
        self._case: _Case | None = None
        self._recognised = False
        self._failed: Counter[str] = Counter()  # by name
        # Node's file has no result for a test with subtests. Its output lists those that fail, and a comment counts.
        self._listed: Counter[str] | None = None
        self._counted = 0
        self._uncompiled = False  # then Maven and Gradle leave no file

    def finish(self, file: bytes | None) -> Report | None:
        """Return the report, or None if the file is missing, malformed or too large."""
        self.feed(b"\n")
        if not file:
            return self._tally.report() if self._uncompiled else None
        if len(file) > MAX_REPORT:
            return None
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._close
        parser.CommentHandler = self._comment
        try:
            # Within an element no entity can be declared, so none can expand or be fetched.
            parser.Parse(f"<reports>{_DECLARATION.sub('', _as_xml(file))}</reports>", True)
        except (expat.ExpatError, _Unreadable):
            return None
        if self._listed is None:
            self._tally.add_error("a test that has subtests fails", self._counted - self._failed.total())
        else:
            for name in (self._listed - self._failed).elements():
                self._tally.add_error(f"{name} fails, outside its subtests")
        return self._tally.report() if self._recognised else None

    def _line(self, line: str) -> None:
        unhandled, listed = _UNHANDLED.search(line), _NODE_LISTED.fullmatch(line)
        self._tally.partial |= bool(_STOPPED.search(line))
        uncompiled = _UNCOMPILED.match(line[:1000]) if self._rules > 1 else None
        if uncompiled:
            self._uncompiled = self._tally.partial = True
            self._tally.add_unloaded(uncompiled[1].replace("/", "."))
        elif self._rules > 1 and _JVM_DIED.search(line):
            self._tally.partial = True
        elif unhandled:
            self._tally.add_error("an error is unhandled", int(unhandled[1]))
        elif _LOW_COVERAGE.match(line):
            self._tally.add_error("the coverage is below its threshold")
        elif line == "✖ failing tests:":
            self._listed = Counter()
        elif listed and self._listed is not None and len(self._listed) < MAX_TESTS:
            self._listed[listed[1]] += 1

    def _comment(self, text: str) -> None:
        counted = _NODE_COUNT.fullmatch(text)
        self._counted += int(counted[1]) if counted else 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        root = len(self._open) == 1
        if len(self._open) > MAX_DEPTH or self._tally.overfull or (root and not tag.startswith("testsuite")):
            raise _Unreadable
        self._recognised |= root
        if tag == "testcase" and not self._case:
            ran = attributes.get("status") not in ("notrun", "disabled", "skipped")
            self._case = _Case(attributes, "passed" if ran else "skipped")
        elif tag in ("failure", "error") and not self._case:
            self._tally.add_error(f"{self._open[-1][1].get('name', 'a suite')} fails, outside its tests")
        elif self._case and tag in ("failure", "error") and not self._case.excused:
            self._case.result, self._case.message = "failed", attributes.get("message", "")
        elif self._case and tag == "skipped" and self._case.result == "passed":
            self._case.result, self._case.message = "skipped", attributes.get("message", "")
            self._case.excused = attributes.get("type") == "todo"
        self._open.append((tag, attributes))

    def _close(self, tag: str) -> None:
        self._open.pop()
        if tag == "testcase" and self._case:
            self._count(self._case)
            self._case = None

    def _count(self, case: _Case) -> None:
        module, name = (case.attributes.get(key, "").strip() for key in ("classname", "name"))
        suites = [attributes.get("name", "")[:MAX_SUITE] for tag, attributes in self._open if tag == "testsuite"]
        collected = ".".join(filter(None, (module, name)))
        failed, pytest = case.result == "failed", suites[:1] == ["pytest"]
        nameless = "name" not in case.attributes if self._rules > 1 else not name
        self._failed[name] += failed
        if nameless or (module, name) == ("pytest", "internal"):  # pytest was stopped within a test, or crashed
            self._tally.partial = True
        elif failed and case.message == "collection failure":
            self._tally.add_unloaded(collected)
        elif not failed and case.message == "collection skipped":
            self._tally.add(collected, WHOLE_MODULE, "skipped")
        elif failed and _SOURCE_FILE.fullmatch(name) and self._is_module(case, module, name, suites):
            self._tally.add_unloaded(name)
        elif module == _NODE and not pytest:
            self._tally.add(case.attributes.get("file", module), " > ".join((*suites, name)), case.result)
        else:
            self._tally.add(module or (suites[-1] if suites else ""), name, case.result, unique=pytest)

    def _is_module(self, case: _Case, module: str, name: str, suites: list[str]) -> bool:
        """Tell a file that didn't load from a test whose title ends as a file's name does."""
        if self._rules == 1:
            return module in (name, _NODE, _JEST_UNLOADED)
        of_node = module == _NODE and not suites and case.message == "test failed"
        of_vitest = module == name and suites[-1:] == [name]
        return of_node or of_vitest or module == _JEST_UNLOADED


def _as_xml(file: bytes) -> str:
    """Decode a file, and escape the control characters that runners copy into it and XML forbids."""

    def allowed(reference: re.Match[str]) -> str:
        letter = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
        return letter if _FORBIDDEN.match(letter) else reference[0]

    text = _REFERENCE.sub(allowed, file.decode(json.detect_encoding(file), errors="replace").lstrip())
    return _FORBIDDEN.sub(lambda letter: ascii(letter[0])[1:-1], text)
