"""Text from users and agents, made safe to store and to show."""

import re
from collections.abc import Sequence

# C0 and C1 controls but for tab and newline; invisible and direction-changing characters; lone surrogates.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\ufeff\ud800-\udfff"
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u3164\ufe00-\ufe0e\uffa0\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0000-\U000e007f\U000e0100-\U000e01ef]"
)
_ESCAPES = re.compile(r"\x1b\[[0-9;:]*[mK]")  # colours, and the erasing of a line's end that goes with them


def uncoloured(output: str) -> str:
    """Take a terminal's colour codes out of what a program printed. `visible` spells out any other code."""
    return _ESCAPES.sub("", output)


def visible(text: str) -> str:
    """Spell out each character that could steer a terminal or hide from a reader."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Do as `visible` does, and spell out newlines and tabs too, so that the text can't forge another line."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def clip(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, where a failure's cause and summary stand."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]}\n[{len(text) - limit:,} characters cut]\n{text[head - limit :]}"


def abbreviate(names: list[str] | tuple[str, ...], limit: int = 5) -> str:
    """List the first few names, and count the rest."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(name[:200] for name in names[:limit]) + rest


def listing(lines: Sequence[str], limit: int = 20) -> str:
    """Put the first few texts on a line each, and count the rest."""
    rest = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "\n".join([*map(one_line, lines[:limit]), *rest])


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 file" or "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def slug(title: str) -> str:
    """Make a file name from the first words of a title."""
    words = re.findall(r"[^\W_]+", title.lower())[:6]
    return "-".join(words)[:40].rstrip("-") or "item"
