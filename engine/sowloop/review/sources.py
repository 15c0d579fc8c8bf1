"""Read the whole text of a changed file, before and after its patch, for the lines that the patch leaves out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sowloop.review.diff import DiffLine, FileDiff
from sowloop.store.git import Git

MAX_BYTES = 4_000_000  # of a file that is read whole


@dataclass(frozen=True)
class Sources:
    """The files that a patch was made on. An exported work order has no repository, so `git` is None."""

    git: Git | None
    commit: str  # or a tree
    applied: tuple[FileDiff, ...] = ()  # to the commit, in this order

    def after(self, diffs: Iterable[FileDiff]) -> "Sources":
        """Return the files as they are once these diffs are applied."""
        return replace(self, applied=(*self.applied, *diffs))

    def whole(self, diff: FileDiff) -> list[DiffLine] | None:
        """Return every line of a file, changed or not, in a diff's order. None if the base's text can't be had."""
        before = [] if diff.status != "modified" else self._before(diff)
        if before is None:
            return None
        lines: list[DiffLine] = []
        old = new = 1

        def fill(until: int) -> None:
            shift = new - old
            lines.extend(DiffLine("same", at, at + shift, text) for at, text in enumerate(before[old - 1 : until], old))

        for line in diff.lines():
            if line.kind == "hunk":
                continue
            if line.old and before and before[line.old - 1 : line.old] != [line.text]:
                return None  # better no context than that of another text
            if line.old and line.old > old:
                fill(line.old - 1)
                old, new = line.old, new + line.old - old
            lines.append(line)
            old, new = old + bool(line.old), new + bool(line.new)
        fill(len(before))
        return lines

    def _before(self, diff: FileDiff) -> list[str] | None:
        if diff.binary:
            return None
        for place, earlier in reversed(list(enumerate(self.applied))):
            if earlier.path == diff.path:
                whole = None if earlier.binary else replace(self, applied=self.applied[:place]).whole(earlier)
                return None if whole is None else [line.text for line in whole if line.new]
        if self.git is None:
            return None
        name = f"{self.commit}:{diff.path}"
        size = self.git.attempt("cat-file", "-s", name)
        if size.returncode or int(size.stdout) > MAX_BYTES:
            return None
        text = self.git.attempt("cat-file", "blob", name).stdout.decode(errors="backslashreplace")
        lines = text.removesuffix("\n").split("\n") if text else []
        return [line.removesuffix("\r") for line in lines] if diff.crlf else lines
