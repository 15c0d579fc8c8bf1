"""Choose the goals of closed items that a change must not undo.

An item's checks leave the contract when it is closed, so nothing else would notice. Only a few are run, from a bounded
stretch of the log, so that the cost of a verdict doesn't grow with history.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from sowloop.core.globs import matches
from sowloop.core.records.evidence import Change
from sowloop.core.records.forge import PullEvent
from sowloop.core.records.kinds import Decision, Stacked, WorkOrder
from sowloop.core.terms.check import ClosedGoal
from sowloop.core.terms.contract import Contract
from sowloop.log.index import LogIndex
from sowloop.store.witness_loader import WitnessLoader

RECENT_RECORDS = 2000
RECENT_ITEMS = 100
MAX_GOALS = 10


def closed_goals(
    index: LogIndex, contract: Contract, change: Change, stack: Sequence[Stacked] = ()
) -> tuple[ClosedGoal, ...]:
    """Return the goals that the change may touch: those of items that changed the same files, and then the newest.

    The items of its `stack` count as closed, since they will be before it lands.
    """
    if not change.changed:
        return ()
    loader, changed = WitnessLoader(index.project.blobs), set(change.changed)
    near: list[ClosedGoal] = []
    far: list[ClosedGoal] = []
    commands = {check.run for check in contract.checks}
    below = (index.order(each.proposal)[1] for each in reversed(stack))
    for order in islice(chain(below, _closed_lately(index)), RECENT_ITEMS):
        terms = order.start.terms
        if contract.sow.grants.unsandboxed and not terms.item_seal:
            continue  # anyone may have written its command, which would run on the host
        overlaps = not changed.isdisjoint(order.evidence.change.changed)
        for check in loader.item(terms).valid().checks:
            touched = overlaps or any(path in check.run for path in changed)
            covered = not check.covers or any(matches(check.covers, path) for path in changed)
            if check.role == "goal" and check.run not in commands and (touched or covered):
                commands.add(check.run)
                sealed = bool(terms.item_seal) and terms.sow == contract.item.sow
                id, ms = f"{terms.item}/{check.id}", round(check.timeout * 1000)
                goal = ClosedGoal(id=id, run=check.run, report=check.report, timeout_ms=ms, sealed=sealed)
                (near if touched else far).append(goal)
    return (*near, *far)[:MAX_GOALS]


def _closed_lately(index: LogIndex) -> Iterator[WorkOrder]:
    """Yield the work orders that closed the items which are still closed, newest first."""
    with index:
        recent = range(index.size - RECENT_RECORDS, index.size)
        endings = (entry for kind in (Decision, PullEvent) for entry in index.entries(kind, span=recent))
        decisions = sorted(endings, key=lambda entry: entry.place.index)
        items = [item for item in dict.fromkeys(entry.item for entry in reversed(decisions)) if item]
        closed = [item for item in items if index.state.progress(item).closed]
    return (index.order(index.state.progress(item).applied or item)[1] for item in closed)
