"""Parse a witness's patch for display.

The reader is written by hand because unidiff fails on some valid git patches. It can be short because git made the
patch with no renames, so each section names one path.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from sowloop.audit.patch import unquoted
from sowloop.core.text import visible

Status = Literal["added", "deleted", "modified"]
_MODES = {b"100755": "executable", b"120000": "a symbolic link", b"160000": "a submodule"}
_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")


class DiffLine(NamedTuple):
    """One line of a diff, with its numbers in the old file and the new."""

    kind: Literal["hunk", "add", "del", "same", "note"]
    old: int | None
    new: int | None
    text: str  # raw: pass it through `spans` before showing it


@dataclass(frozen=True)
class FileDiff:
    """The section of a patch that changes one file."""

    path: str
    header: bytes
    body: bytes

    @property
    def status(self) -> Status:
        """What the patch does to the file as a whole."""
        if b"\nnew file" in self.header:
            return "added"
        return "deleted" if b"\ndeleted file" in self.header else "modified"

    @property
    def binary(self) -> bool:
        """Whether the change is stored as binary data, and so has no lines."""
        return self.body.startswith(b"GIT binary patch")

    @property
    def added(self) -> int:
        """The number of lines added."""
        return 0 if self.binary else self.body.count(b"\n+")

    @property
    def removed(self) -> int:
        """The number of lines removed."""
        return 0 if self.binary else self.body.count(b"\n-")

    @property
    def length(self) -> int:
        """The number of lines that `lines` yields."""
        return 0 if self.binary else self.body.count(b"\n")

    @cached_property
    def crlf(self) -> bool:
        """Whether every line ends in CRLF. That is then said once; otherwise each carriage return is spelt out."""
        return not self.binary and b"\r\n" in self.body and not re.search(rb"(?m)^[ +-].*(?<!\r)\n(?!\\)", self.body)

    @property
    def remarks(self) -> list[str]:
        """Facts that the lines don't show, such as the file's mode or a binary file's size."""
        remarks = []
        mode = re.search(rb"\n(new file mode|new mode|index \S+) (\d+)", self.header)
        if mode:
            if mode[1] == b"new mode":
                remarks.append(f"now {_MODES.get(mode[2], 'not executable')}")
            elif mode[2] in _MODES and (mode[1] == b"new file mode" or mode[2] != b"100755"):
                remarks.append(_MODES[mode[2]])
        if self.binary:
            size = re.match(rb"GIT binary patch\nliteral (\d{1,15})", self.body)
            remarks.append(f"binary, {int(size[1]):,} bytes" if size and self.status != "deleted" else "binary")
        elif not self.body and self.status != "modified":
            remarks.append("empty")
        return [*remarks, "lines end in CRLF"] if self.crlf else remarks

    @cached_property
    def conceals(self) -> bool:
        """Whether it adds a character that is invisible, or that changes the direction of text."""
        added = b"".join(re.findall(rb"(?m)^\+(.*?)\r?$", b"" if self.binary else self.body)).decode(errors="replace")
        return visible(added) != added

    def readable(self) -> Iterator[DiffLine]:
        """Yield a new file as its plain text, and any other as `lines` does."""
        if self.status != "added":
            return self.lines()
        return (line._replace(kind="same") for line in self.lines() if line.kind == "add")

    def lines(self) -> Iterator[DiffLine]:
        """Yield the lines of each hunk, numbered."""
        old = new = 0
        for raw in () if self.binary else self.body.split(b"\n")[:-1]:
            text = (raw.removesuffix(b"\r") if self.crlf else raw).decode(errors="backslashreplace")
            hunk = _HUNK.match(text)
            if hunk:
                old, new = int(hunk[1]), int(hunk[2])
                yield DiffLine("hunk", None, None, text)
            elif text.startswith("\\"):
                yield DiffLine("note", None, None, text[2:])
            elif text.startswith("+"):
                yield DiffLine("add", None, new, text[1:])
                new += 1
            elif text.startswith("-"):
                yield DiffLine("del", old, None, text[1:])
                old += 1
            else:
                yield DiffLine("same", old, new, text[1:])
                old, new = old + 1, new + 1


def read_patch(patch: bytes) -> list[FileDiff]:
    """Split a git patch into its files."""
    files = []
    for section in (b"\n" + patch.removesuffix(b"\n")).split(b"\ndiff --git ")[1:]:
        text = section + b"\n"
        body = re.search(rb"(?m)^(@@ -|GIT binary patch$)", text)
        start = body.start() if body else len(text)
        files.append(FileDiff(_path(text.partition(b"\n")[0]), text[:start], text[start:]))
    return files


def _path(both: bytes) -> str:
    """Take the path from `a/PATH b/PATH`, in which each may be quoted as in C."""
    name = both[len(both) // 2 + 1 :]
    if name.startswith(b'"'):
        name = unquoted(name[1:-1])
    return name[2:].decode(errors="backslashreplace")


def spans(text: str) -> list[tuple[str, bool]]:
    """Split text into pieces, each with whether it spells out characters that are invisible."""
    if visible(text) == text:
        return [(text, False)]
    runs = groupby(text, key=lambda character: visible(character) != character)
    return [(visible("".join(run)), unseen) for unseen, run in runs]
