"""Name a proposal's deltas for a person, and choose some of them by those names."""

from collections.abc import Sequence
from typing import NamedTuple

from sowloop.core.errors import BadUsage, Denied
from sowloop.core.records.kinds import Delta
from sowloop.core.terms.document import parse
from sowloop.core.text import abbreviate, count
from sowloop.store.yaml_writer import dump


def label(delta: Delta) -> str:
    """Return the word by which `approve --only` takes a delta: its kind, but `close` or `add` for the backlog's."""
    return delta.action if delta.kind == "backlog" else delta.kind


def describe(delta: Delta) -> str:
    """Return what approving a delta does, as an order: "close fix-add"."""
    match label(delta):
        case "code":
            return "apply the change"
        case "close":
            return f"close {delta.target}"
        case "add":
            return f"add the item {delta.target}"
        case "proof":
            return f"record that {count(len(delta.about), 'check')} passed"
        case "state":
            return f"move {delta.target} to {delta.value}"
    about = f", about {abbreviate(delta.about)}" if delta.about else ""
    return f"keep the {delta.action} {delta.target}".strip() + about


class NewItem(NamedTuple):
    """An item that a delta would add."""

    title: str
    task: str
    after: list[str]
    rest: str  # every other field but its SOW, as YAML


def new_item(delta: Delta) -> NewItem:
    """Read the item of an `add` delta, which the engine wrote."""
    fields = parse("the new item", delta.value).value
    title, task, after, _ = (fields.pop(key, "") for key in ("title", "task", "after", "sow"))
    return NewItem(title, task, list(after), dump(fields).strip() if fields else "")


def choose(deltas: Sequence[Delta], only: Sequence[str]) -> list[Delta]:
    """Return the deltas that `only` names, by label, kind or number; with no names, all. Raises BadUsage or Denied."""
    names = {delta: {label(delta), str(number)} for number, delta in enumerate(deltas, 1)}
    known = {name for delta in deltas for name in (delta.kind, *names[delta])}
    for word in only:
        if word not in known:
            labels = ", ".join(dict.fromkeys(map(label, deltas)))
            raise BadUsage(f"the proposal has no delta {word!r}; name some of {labels}, or numbers from `sowloop show`")
    named = {delta for delta in deltas if not only or not names[delta].isdisjoint(only)}
    with_code = named.issuperset(delta for delta in deltas if delta.kind == "code")
    # The kind `backlog` stands for all of them that can be had.
    chosen = [d for d in deltas if d in named or (d.kind in only and (with_code or not d.needs_code))]
    if not chosen or (not with_code and any(delta.needs_code for delta in chosen)):
        raise Denied("that would be untrue without the code; choose the code too, or decline")
    return chosen


def taken(deltas: Sequence[Delta], chosen: Sequence[str]) -> str:
    """Return sentences on what an approval of the deltas with these digests took and left. Empty if it took all."""
    took = [describe(delta) for delta in deltas if delta.digest in chosen]
    left = [describe(delta) for delta in deltas if delta.digest not in chosen]
    return f"Taken: {'; '.join(took)}. Left out: {'; '.join(left)}." if left else ""
