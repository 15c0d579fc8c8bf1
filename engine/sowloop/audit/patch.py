"""Read the paths that a patch touches, without git.

A witness's patch is what `git diff-tree -p --binary --full-index --no-renames` writes. `git apply` takes more than
that, such as a rename or a second file under one heading, and any of it could touch a path that no heading names. So
all else is refused.

The reader is written by hand because a general one accepts those other forms, and because unidiff fails on some valid
git patches.
"""

import re

from sowloop.core.errors import BadEvidence

_HEADING = re.compile(
    rb"""(?x)
    ("?)a/(.{1,16384})\1\ \1b/\2\1\n
    (?:(?:old|new|new\ file|deleted\ file)\ mode\ [0-7]{6}\n){0,2}
    (?:index\ [0-9a-f]+\.\.[0-9a-f]+(?:\ [0-7]{6})?\n)?
    (?: \Z
      | GIT\ binary\ patch\n
      | ---\ (?:/dev/null|\1a/\2\1\t?)\n\+\+\+\ (?:/dev/null|\1b/\2\1\t?)\n(?=@@\ -)
    )"""
)
_UNHEADED = re.compile(rb"(?m)^--- .*\n\+\+\+ .*\n@@ -")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[abtnvfr"\\])')
_ESCAPED = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))


def paths_of(patch: bytes) -> set[str]:
    """Return the paths that a patch touches. Raises BadEvidence unless it is in the engine's form."""
    before, *files = (b"\n" + patch).removesuffix(b"\n").split(b"\ndiff --git ")
    headings = [_HEADING.match(file + b"\n") for file in files]
    if before or not all(found and not _UNHEADED.search(found.string, found.end()) for found in headings):
        raise BadEvidence("scope", "the patch is not in the form that the engine writes")
    names = (unquoted(found[2]) if found[1] else found[2] for found in headings if found)
    return {name.decode(errors="surrogateescape") for name in names}


def unquoted(name: bytes) -> bytes:
    """Return the path that git wrote between quotes, with its escapes undone."""
    return _ESCAPE.sub(_unescape, name)


def _unescape(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 8) if len(found[1]) == 3 else _ESCAPED[found[1][0]]])
