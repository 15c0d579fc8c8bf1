"""Readers of test runners' reports, one for each format. Read `base.py` first.

The code under test can write into a report, so each is hostile input.
"""

import os
from pathlib import Path

from sowloop.checks.reports.base import MAX_REPORT, Reader, Tidy
from sowloop.checks.reports.cargo import CargoReader
from sowloop.checks.reports.go import GoReader
from sowloop.checks.reports.jest import JestReader
from sowloop.checks.reports.junit import JUnitReader
from sowloop.checks.reports.tap import TapReader
from sowloop.checks.reports.unittest import UnittestReader
from sowloop.core.terms.contract import RULES
from sowloop.core.terms.schema import ReportFormat
from sowloop.store.files import read_untrusted

__all__ = ["MAX_REPORT", "Reader", "read_file", "reader"]

_READERS: dict[ReportFormat, type[Reader]] = {
    "junit": JUnitReader,
    "jest": JestReader,
    "go": GoReader,
    "cargo": CargoReader,
    "unittest": UnittestReader,
    "tap": TapReader,
}


def reader(format: ReportFormat, folder: Path | None = None, redact: Tidy = str, rules: int = RULES) -> Reader:
    """Return a reader for one run of one check. `folder` is where the check runs, which is left out of ids."""
    return _READERS[format](lambda id: redact(id).replace(f"{folder}/", "") if folder else redact(id), rules)


def read_file(path: Path) -> bytes | None:
    """Return what a check left at $SOWLOOP_REPORT. For a folder, that is its JUnit files, one after another."""
    if path.is_symlink() or not path.is_dir():
        return read_untrusted(path, MAX_REPORT)
    whole = bytearray()
    for file in sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names):
        if file.suffix == ".xml" and len(whole) <= MAX_REPORT:
            content = read_untrusted(file, MAX_REPORT) or b""
            whole += content if b"<testsuite" in content else b""
    return bytes(whole)
