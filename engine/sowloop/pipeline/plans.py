"""Make items of the `backlog` entries in an agent's outbox.

Beside a change they are follow-ups, and a bad one is dropped. With no change they are a plan: the parts of the item,
which stands or falls as a whole. Either way the engine names them, and they stay under the same SOW.
"""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sowloop.agents.outbox import FollowUp, Outbox
from sowloop.core.errors import InvalidFile
from sowloop.core.records.kinds import Delta
from sowloop.core.terms.config import FieldError, nearest
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item
from sowloop.core.text import slug
from sowloop.executor.job import AgentOutput
from sowloop.pipeline.attempt import Attempt
from sowloop.store.yaml_writer import dump

_INHERITED = {"priority", "scope", "validation", "permissions", "agent", "view"}  # a split loosens nothing


def new_items(attempt: Attempt, *, as_plan: bool) -> list[Delta]:
    """Return a delta for each entry that makes a valid item. The outbox gets a note on each that is dropped."""
    outbox, contract = attempt.outbox, attempt.contract
    listed = enumerate(outbox.entries("backlog", FollowUp), 1)
    entries = {f"{slug(entry.title)}-{attempt.job.run[:4]}{number}": entry for number, entry in listed}
    inherited = contract.item.as_written(exclude=set(Item.model_fields) - _INHERITED) if as_plan else {}
    texts: dict[str, str] = {}
    for name, after in _in_order(entries, outbox):
        try:
            if not texts.keys() >= set(after):
                raise FieldError(("after",), "it comes after an entry that was dropped")
            texts[name] = _item_text(contract, entries[name], inherited | ({"after": after} if after else {}))
        except (InvalidFile, FieldError) as fault:
            outbox.drop(entries[name].title, str(fault))
    given = outbox.content.get("backlog")
    if as_plan and len(texts) < (len(given) if isinstance(given, list) else bool(given)):
        outbox.drop("the whole plan", "one of its parts is invalid")
        return []
    return [Delta(kind="backlog", action="add", target=name, value=texts[name]) for name in entries if name in texts]


def is_plan_only(attempt: Attempt, output: AgentOutput) -> bool:
    """Say whether an agent that changed nothing more, after an attempt that failed its checks, offers a plan."""
    if output.conduct.halt or output.conduct.asked or not output.outbox:
        return False
    with attempt.writer.index as index:
        judged = index.state.progress(attempt.job.start.terms.item).judged
        failed = judged and index.order(judged)[1].ruling.reason in ("goal_failed", "guard_failed")
    offered = attempt.with_output(output)
    named = any(entry.id for entry in offered.outbox.entries("backlog", FollowUp))  # so they are no mere follow-ups
    said = offered.evidence.conduct
    return bool(failed and named and not (said.asked or said.dispute) and new_items(offered, as_plan=True))


def parts_done(attempt: Attempt) -> tuple[str, ...]:
    """Return the parts of the item's plan that an approval has closed. The scheduler waits until no other is open."""
    if attempt.job.start.supplied:
        return ()
    with attempt.writer.index as index:
        parts = index.state.progress(attempt.job.start.terms.item).parts
        return tuple(part for part in parts if index.state.progress(part).closed)


def _in_order(entries: dict[str, FollowUp], outbox: Outbox) -> Iterator[tuple[str, list[str]]]:
    """Yield each entry's name, after those that it needs and with theirs. Drop any whose links can't be followed."""
    names: dict[str, str] = {}
    for name, entry in entries.items():
        names.setdefault(entry.id or name, name)
    graph = {}
    for name, entry in entries.items():
        unknown = [id for id in entry.after if id not in names]
        if names[entry.id or name] != name:
            outbox.drop(entry.title, f"two entries have the id {entry.id}")
        elif unknown:
            outbox.drop(entry.title, f"no entry has the id {unknown[0]}; {nearest(unknown[0], names)}")
        else:
            graph[name] = [names[id] for id in dict.fromkeys(entry.after)]
    sorter = TopologicalSorter(graph)
    try:
        sorter.prepare()
    except CycleError as error:  # the sorter still gives all that the cycle doesn't block
        cycle = " -> ".join(entries[name].id or name for name in reversed(error.args[1]))
        outbox.drop(cycle, "these entries wait for each other")
    while ready := sorter.get_ready():
        yield from ((name, graph[name]) for name in ready if name in graph)
        sorter.done(*ready)


def _item_text(contract: Contract, entry: FollowUp, more: dict[str, Any]) -> str:
    """Return an entry as an item's YAML. Raises InvalidFile or FieldError if the SOW would not take that item."""
    sow = contract.sow
    fields = {"title": entry.title, "sow": contract.item.sow, **entry.as_written(exclude={"id", "after"}), **more}
    if sow.independent_tests == "off" and not any(check.role == "goal" for check in entry.checks):
        fields |= {"new_tests": True} if sow.scope.tests and contract.test_runners else {"validation": "human"}
    text = dump(fields)
    replace(contract, item=Item.load("item", text)).validate()
    return text
