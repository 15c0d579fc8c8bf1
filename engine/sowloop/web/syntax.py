"""Mark up a line of code with its syntax colours, the words that changed, and any characters that can't be seen.

The lexer gives only positions. The text always comes from the diff, so no lexer can drop or alter any of it.
"""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

from sowloop.review.diff import spans
from sowloop.review.words import Ranges

Colours = list[tuple[int, int, str]]  # ranges of characters, each with a CSS class

MAX_WIDTH = 5000  # characters of a line that are shown
_MAX_LEXED, _SECONDS = 500, 0.5  # characters of a line that are coloured; time for one chunk
_CHUNK, _BEFORE, _AFTER = 400, 150, 40  # lines that are lexed together; and around them, for strings and comments
_CLASSES = {
    Token.Comment: "c",
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.String: "s",
    Token.Number: "v",
    Token.Keyword.Constant: "v",
    Token.Keyword.Type: "v",
    Token.Name.Builtin: "v",
    Token.Name.Exception: "v",
    Token.Name.Attribute: "v",
    Token.Name.Tag: "v",
    Token.Name.Function: "f",
    Token.Name.Class: "f",
    Token.Name.Decorator: "f",
    Token.Generic.Heading: "f",
    Token.Generic.Subheading: "f",
}


class Syntax:
    """The colours of one text, worked out a chunk at a time, so that a long file costs only what is shown of it."""

    def __init__(self, path: str, lines: Sequence[str]) -> None:
        name = PurePosixPath(path)
        self._lexer, self._lines = _lexer_for(f"a{name.suffix}" if name.suffix else name.name), lines
        self._chunks: dict[int, dict[int, Colours]] = {}

    def colours(self, number: int) -> Colours:
        """Return the colours of the line at this position."""
        chunk = number // _CHUNK
        if chunk not in self._chunks:
            self._chunks[chunk] = self._lex(chunk * _CHUNK)
        return self._chunks[chunk].get(number, [])

    def _lex(self, first: int) -> dict[int, Colours]:
        if self._lexer is None:
            return {}
        lines, earliest = self._lines, max(first - _BEFORE, 0)
        # A line that is not indented, after an empty one, is seldom inside a string.
        tops = (at for at in range(earliest, first) if not lines[at - 1] and lines[at][:1].isalpha())
        number = next(tops, earliest) if earliest else 0
        text = "".join(f"{line * (len(line) <= _MAX_LEXED)}\n" for line in lines[number : first + _CHUNK + _AFTER])
        found: dict[int, Colours] = {}
        column, deadline = 0, time.monotonic() + _SECONDS
        for _, kind, value in self._lexer.get_tokens_unprocessed(text):
            name = next((_CLASSES[each] for each in reversed(kind.split()) if each in _CLASSES), "")
            for place, piece in enumerate(value.split("\n")):
                if place:
                    number, column = number + 1, 0
                if name and piece:
                    found.setdefault(number, []).append((column, column + len(piece), name))
                column += len(piece)
            if time.monotonic() > deadline:
                break
        return found


def marked_up(text: str, colours: Colours = [], changed: Ranges = []) -> Markup:  # noqa: B006 (never altered)
    """Return text as HTML."""
    ranges = [*colours, *((start, end, "w") for start, end in changed)]
    cuts = sorted({0, len(text), *(at for start, end, _ in ranges for at in (start, end))})
    return Markup("").join(
        piece
        for start, end in pairwise(cuts)
        for piece in _pieces(text[start:end], " ".join(name for first, last, name in ranges if first <= start < last))
    )


def _pieces(text: str, classes: str) -> Iterator[Markup]:
    for piece, unseen in spans(text):
        if unseen:
            yield Markup('<mark title="An invisible character">{}</mark>').format(piece)
        else:
            yield Markup(f'<span class="{classes}">{escape(piece)}</span>') if classes else escape(piece)


@lru_cache(maxsize=256)
def _lexer_for(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None
