"""What `jest --json --outputFile=FILE` writes. A test's module is its file."""

import json
import re

from msgspec import Struct, ValidationError, convert

from sowloop.checks.reports.base import MAX_REPORT, WHOLE_MODULE, Reader, Result
from sowloop.core.records.evidence import Report

_RESULTS: dict[str, Result] = {"passed": "passed", "failed": "failed"}  # the rest are ways of not running


class _Test(Struct, rename="camel"):
    full_name: str
    status: str


class _File(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_Test]


class _Run(Struct, rename="camel"):
    test_results: list[_File]
    num_total_test_suites: int = 0
    was_interrupted: bool = False


class JestReader(Reader):
    """Reads Jest's JSON file."""

    _RELEVANT = re.compile(rb"Jest: .{0,300}threshold.{0,100} not met")

    def _line(self, line: str) -> None:
        self._tally.add_error("the coverage is below its threshold")

    def finish(self, file: bytes | None) -> Report | None:
        """Return the report, or None if the file is missing or is not Jest's."""
        if not file or len(file) > MAX_REPORT:
            return None
        try:
            run = convert(json.loads(file), _Run)  # msgspec's own parser refuses the lone surrogates that JS allows
        except (ValueError, ValidationError, RecursionError):
            return None
        self._tally.partial = run.was_interrupted or len(run.test_results) < run.num_total_test_suites
        for module in run.test_results:
            self._count(module)
        return self._tally.report()

    def _count(self, module: _File) -> None:
        tests = module.assertion_results
        for test in tests:
            self._tally.add(module.name, test.full_name, _RESULTS.get(test.status, "skipped"))
        if module.status == "failed" and not tests:
            self._tally.add_unloaded(module.name)
        elif module.status == "failed" and all(test.status != "failed" for test in tests):  # as when `afterAll` throws
            self._tally.add(module.name, WHOLE_MODULE, "failed")
