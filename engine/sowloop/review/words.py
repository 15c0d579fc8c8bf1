"""Find which words differ between the lines that a change removes and those that it puts in their place."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from sowloop.review.diff import DiffLine

MAX_TOKENS = 200  # of a line; comparing takes quadratic time
_ALIKE = 0.5  # the share of their characters that two lines must have in common
_LOOKAHEAD = 4  # added lines that are tried for each removed one
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)

Ranges = list[tuple[int, int]]


def changed_words(lines: Sequence[DiffLine]) -> dict[DiffLine, Ranges]:
    """Return the ranges of characters that changed, for each line that is an edit of another."""
    found: dict[DiffLine, Ranges] = {}
    for removed, added in replacements(lines):
        next_added = 0
        for old in removed:
            for position, new in enumerate(added[next_added : next_added + _LOOKAHEAD], next_added):
                ranges = _compare(old.text, new.text)
                if ranges:
                    found[old], found[new] = ranges
                    next_added = position + 1
                    break
    return found


def replacements(lines: Sequence[DiffLine]) -> Iterator[tuple[list[DiffLine], list[DiffLine]]]:
    """Yield the removed and the added lines of each unbroken run of changes."""
    for changed, run in groupby(lines, key=lambda line: line.kind in ("add", "del", "note")):
        if changed:
            block = list(run)
            yield [line for line in block if line.kind == "del"], [line for line in block if line.kind == "add"]


def _compare(old: str, new: str) -> tuple[Ranges, Ranges] | None:
    before, after = _TOKEN.findall(old[:5000]), _TOKEN.findall(new[:5000])
    if max(len(before), len(after)) > MAX_TOKENS or max(len(old), len(new)) > 5000:
        return None
    old_at, new_at = ([0, *accumulate(map(len, tokens))] for tokens in (before, after))
    removed: Ranges = []
    added: Ranges = []
    common = 0
    for action, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if action == "equal":
            common += len("".join(before[i:j]).strip())
        else:
            removed += [(old_at[i], old_at[j])] * (j > i)
            added += [(new_at[k], new_at[m])] * (m > k)
    return (removed, added) if 2 * common >= _ALIKE * (len(old.strip()) + len(new.strip())) else None
