"""How an item must fit with the other items, and with this machine's agents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from sowloop.model.authority import Refused
from sowloop.model.contract import Contract
from sowloop.model.errors import Problem
from sowloop.model.form import nearest
from sowloop.model.paths import SETTINGS
from sowloop.model.shelf import Shelf, Source
from sowloop.model.terms import Item
from sowloop.settings import Settings


@dataclass(frozen=True)
class Backlog:
    shelf: Shelf
    closed: Callable[[str], bool]  # whether the log has an item as done; its file may be gone

    def vet_after(self, source: Source[Item]) -> None:
        """Raise Refused if the item waits for one that doesn't exist, or for itself."""
        items = self.shelf.items
        for position, other in enumerate(source.form.after if source.form else ()):
            if other not in items and not self.closed(other):
                raise Refused.invalid(
                    source.problem(("after", position), f"no item is called {other}; {nearest(other, items)}")
                )
        if ring := self._cycles.get(source.name):
            way = " -> ".join(ring if len(ring) < 20 else [*ring[:18], "...", ring[-1]])
            raise Refused.invalid(source.problem(("after",), f"a cycle: {way}; remove one of these links"))

    @cached_property
    def _cycles(self) -> dict[str, list[str]]:
        forms = {name: source.form for name, source in self.shelf.items.items()}
        graph = {name: form.after for name, form in forms.items() if form and form.after and form.status == "open"}
        found: dict[str, list[str]] = {}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return found
            except CycleError as error:
                ring = error.args[1][::-1]
                for name in ring[1:]:
                    found[name] = ring
                    del graph[name]


def agent_of(source: Source[Item], contract: Contract, settings: Settings) -> str:
    """The item's own agent; else the default, if the SOW allows it; else the first that it allows. Raises Refused."""
    permitted = contract.sow.agents
    usable = [name for name in permitted or settings.agents if name in settings.agents]
    agent = contract.item.agent or (settings.agent if settings.agent in usable else next(iter(usable), None))
    if agent is None:
        which = f" that the SOW allows ({', '.join(permitted)})" if permitted else ""
        raise Refused.invalid(Problem(SETTINGS, 1, f"there is no agent{which}; add one under `agents`"))
    if agent not in settings.agents:
        raise Refused.invalid(
            source.problem(("agent",), f"{SETTINGS} has no agent called {agent}; {nearest(agent, settings.agents)}")
        )
    if agent not in usable:
        raise Refused.invalid(source.problem(("agent",), f"the SOW allows only {', '.join(permitted)}"))
    return agent
