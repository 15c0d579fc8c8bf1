"""JUnit XML, as pytest, `node --test`, Vitest, jest-junit, Surefire and others write it.

A <testcase> passed unless it holds <failure>, <error> or <skipped>. The format has no standard, so each runner has its
own way to name a module, and to say that one didn't load.
"""

import json
import re
from dataclasses import dataclass
from xml.parsers import expat

from sowloop.judge.reports.base import MAX_REPORT, WHOLE_MODULE, Reader, Result, Tidy
from sowloop.model.evidence import Report

MAX_DEPTH = 100

_NODE = "test"  # the class of every test; only newer versions give the file
_JEST_UNLOADED = "Test suite failed to run"
_SOURCE_FILE = re.compile(r".*\.[cm]?[jt]sx?")
# pytest says only in its output that it stopped early.
_STOPPED = re.compile(
    rb"!! (?:Interrupted: |stopping after \d+ fail|KeyboardInterrupt|_pytest\.outcomes\.Exit|xdist\.)"
)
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
    def __init__(self, tidy: Tidy) -> None:
        super().__init__(tidy)
        self._recent = b""
        self._open: list[tuple[str, dict[str, str]]] = []
        self._case: _Case | None = None

    def feed(self, chunk: bytes) -> None:
        text = self._recent + chunk
        self._tally.partial |= bool(_STOPPED.search(text))
        self._recent = text[-64:]

    def finish(self, file: bytes | None) -> Report | None:
        if not file or len(file) > MAX_REPORT:
            return None
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = _refuse  # no entity can be declared, so none can expand or be fetched
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._close
        try:
            parser.Parse(_as_xml(file), True)
        except (expat.ExpatError, _Unreadable):
            return None
        return self._tally.report()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH or self._tally.overfull or not (self._open or tag.startswith("testsuite")):
            raise _Unreadable
        if tag == "testcase" and not self._case:
            ran = attributes.get("status") not in ("notrun", "disabled", "skipped")
            self._case = _Case(attributes, "passed" if ran else "skipped")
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
        suites = [attributes.get("name", "") for tag, attributes in self._open if tag == "testsuite"]
        collected = ".".join(filter(None, (module, name)))
        failed = case.result == "failed"
        if not name or (module, name) == ("pytest", "internal"):  # pytest was stopped within a test, or crashed
            self._tally.partial = True
        elif failed and case.message == "collection failure":
            self._tally.add_unloaded(collected)
        elif not failed and case.message == "collection skipped":
            self._tally.add(collected, WHOLE_MODULE, "skipped")
        elif failed and _SOURCE_FILE.fullmatch(name) and module in (name, _NODE, _JEST_UNLOADED):
            self._tally.add_unloaded(name)
        elif module == _NODE and suites[:1] != ["pytest"]:
            self._tally.add(case.attributes.get("file", module), " > ".join((*suites, name)), case.result)
        else:
            self._tally.add(module or (suites[-1] if suites else ""), name, case.result)


def _as_xml(file: bytes) -> str:
    """Runners copy a test's output into the file, colour codes and all, and XML allows no control character."""

    def allowed(reference: re.Match[str]) -> str:
        letter = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
        return letter if _FORBIDDEN.match(letter) else reference[0]

    text = _REFERENCE.sub(allowed, file.decode(json.detect_encoding(file), errors="replace").lstrip())
    return _FORBIDDEN.sub(lambda letter: ascii(letter[0])[1:-1], text)


def _refuse(*_: object) -> None:
    raise _Unreadable
