"""What the ontology and approved memory have to say about an item, and what its work would add to them."""

from collections.abc import Iterator

from sowloop.context import memory
from sowloop.context.outbox import Outbox
from sowloop.context.view import Viewer
from sowloop.harness.permissions.enforcement import unreadable
from sowloop.model.contract import Contract
from sowloop.model.evidence import Change
from sowloop.model.fold import Fold
from sowloop.model.form import nearest
from sowloop.model.ontology.position import Position
from sowloop.model.ontology.views import DEFAULT
from sowloop.model.records import Delta
from sowloop.settings import Settings
from sowloop.store.trees import Trees


def background(contract: Contract, fold: Fold, trees: Trees, base: str, settings: Settings) -> str:
    """For the prompt: the item's view."""
    position, view = (
        Position(contract.ontology, fold.knowledge),
        contract.ontology.all_views[contract.item.view or DEFAULT],
    )
    return Viewer(position, view, trees, base, contract, unreadable(settings, contract)).mount().text


def learnt(contract: Contract, fold: Fold, outbox: Outbox, change: Change) -> Iterator[Delta]:
    """The `state` and `memory` deltas of a proposal."""
    yield from _transitions(contract, Position(contract.ontology, fold.knowledge), outbox)
    yield from memory.proposed(contract, fold.knowledge, outbox, change)


def _transitions(contract: Contract, position: Position, outbox: Outbox) -> Iterator[Delta]:
    """At most one for each dimension: the item's word comes before the agent's."""
    dimensions = contract.ontology.dimensions
    for name, state in (dict(outbox.states()) | contract.item.advances).items():
        if name not in dimensions:
            outbox.drop(f"state.{name}", f"no dimension is called that; {nearest(name, dimensions)}")
        elif state == position.current(name):
            continue
        elif objection := position.objection(name, state):
            outbox.drop(f"state.{name}", objection[1])
        else:
            logged = position.knowledge.states.get(name)
            yield Delta(
                kind="state", action="advance", target=name, value=state, about=(logged.state,) if logged else ()
            )
