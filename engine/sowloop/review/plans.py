"""Check that the new items which an owner chooses from a proposal can run without those that are left out."""

from collections.abc import Sequence

from sowloop.core.errors import Denied
from sowloop.core.records.kinds import Delta
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.schema import Item


def require_whole(proposed: Sequence[Delta], chosen: Sequence[Delta]) -> None:
    """Raise Denied if a chosen item comes after one that is proposed with it, and is not chosen."""
    numbers = {delta.target: number for number, delta in enumerate(proposed, 1) if _adds(delta) and delta not in chosen}
    for delta in filter(_adds, chosen if numbers else ()):
        item = ParsedFile.of(Item, "", delta.value.encode()).form
        for other in (other for other in (item.after if item else ()) if other in numbers):
            raise Denied(f"{delta.target} comes after {other}; choose delta {numbers[other]} too, or leave both out")


def _adds(delta: Delta) -> bool:
    return (delta.kind, delta.action) == ("backlog", "add")
