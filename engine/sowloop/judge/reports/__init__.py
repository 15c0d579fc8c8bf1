"""Read a test runner's report. The code under test can write into one, so each is hostile input."""

from pathlib import Path

from sowloop.judge.reports.base import MAX_REPORT, Reader, Tidy
from sowloop.judge.reports.cargo import CargoReader
from sowloop.judge.reports.go import GoReader
from sowloop.judge.reports.jest import JestReader
from sowloop.judge.reports.junit import JUnitReader
from sowloop.model.terms import ReportFormat

__all__ = ["MAX_REPORT", "Reader", "reader"]

_READERS: dict[ReportFormat, type[Reader]] = {
    "junit": JUnitReader,
    "jest": JestReader,
    "go": GoReader,
    "cargo": CargoReader,
}


def reader(format: ReportFormat, folder: Path | None = None, redact: Tidy = str) -> Reader:
    """A reader for one run of one check. `folder` is the check's working directory, which is left out of ids."""
    return _READERS[format](lambda id: redact(id).replace(f"{folder}/", "") if folder else redact(id))
