"""Merge trees so that lines added at one place of a file, such as the top of a changelog, don't conflict.

Git's own union merge keeps both sides of every conflict, even two edits of one line. Here a conflict is resolved only
if one side did nothing there but add lines.
"""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from sowloop.store.trees import Conflict, Trees

_MARKER = 201  # characters: longer than any rule or underline that a document has
_HUNK = re.compile(rb"(?ms)^<{201} [^\n]*\n(.*?)^\|{201} [^\n]*\n(.*?)^={201}\r?\n(.*?)^>{201} [^\n]*\n")
_LOOKALIKE = re.compile(rb"(?m)^(<{201}|\|{201}|={201}|>{201})")


def merge_additions(
    trees: Trees, base: str, ours: str, theirs: str, joinable: Callable[[str], bool], *, lenient: bool = False
) -> str:
    """Merge as `Trees.merge` does. In a `joinable` file, their added lines go after ours. Raises Conflict."""
    try:
        return trees.merge(base, ours, theirs, lenient=lenient)
    except Conflict as conflict:
        files = trees.files(ours).keys() & trees.files(theirs).keys()
        paths = [path for path in conflict.paths if path in files and joinable(path)]
        old, first, second = (trees.read(tree, paths) for tree in (base, ours, theirs))
        joined = {path: _join(trees, first[path], old.get(path, b""), second[path]) for path in paths}
        resolved = {path: text for path, text in joined.items() if text is not None}
        if not resolved:
            raise
    return trees.merge(base, trees.write(ours, resolved), trees.write(theirs, resolved), lenient=lenient)


def _join(trees: Trees, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Return the merged text, or None if both sides changed the same lines."""
    if any(b"\0" in text or _LOOKALIKE.search(text) for text in (ours, base, theirs)):
        return None
    with tempfile.TemporaryDirectory(dir=trees.folder, prefix="index-") as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, text in zip(files, (ours, base, theirs), strict=True):
            file.write_bytes(text)
        options = ("-p", "--diff3", f"--marker-size={_MARKER}", "-L", "ours", "-L", "base", "-L", "theirs")
        marked = trees.git.run("merge-file", *options, *files, ok=tuple(range(128)))  # it exits with their number
    joined, rest = b"", 0
    for hunk in _HUNK.finditer(marked):
        lines = _resolve(*hunk.groups())
        if lines is None:
            return None
        joined, rest = joined + marked[rest : hunk.start()] + lines, hunk.end()
    return joined + marked[rest:]


def _resolve(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    for adding, other in ((theirs, ours), (ours, theirs)):
        if adding.startswith(base):
            return other + adding.removeprefix(base)
        if adding.endswith(b"\n" + base):
            return adding.removesuffix(base) + other
    return None
