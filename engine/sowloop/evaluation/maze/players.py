"""Two scripted stand-ins for a model, to compare a real one with."""

import json
import random
import re

from sowloop.harness.allowance import Allowance
from sowloop.harness.models.model import Reply, Request
from sowloop.harness.trace import Call


def _calling(tool: str, **arguments: object) -> Reply:
    return Reply(calls=(Call(id="", tool=tool, arguments=json.dumps(arguments)),))


class RandomPlayer:
    """Takes any move that it is offered. As an orchestrator, it gives no advice."""

    name, window = "random", 1_000_000

    def __init__(self, seed: int) -> None:
        self._chance = random.Random(f"player {seed}")

    def reply(self, request: Request, allowance: Allowance) -> Reply:
        move = self._chance.choice(request.moves)
        if steps := move.parameters["properties"].get("steps"):
            return _calling(move.name, steps=self._chance.choices(steps["items"]["enum"], k=steps["maxItems"]))
        return _calling(move.name)


class ScriptedGuide:
    """An orchestrator that offers only the least visited of the open neighbours."""

    name, window = "scripted", 1_000_000

    def reply(self, request: Request, allowance: Allowance) -> Reply:
        visits = {way: int(n) for way, n in re.findall(r"(\w+) \(visited (\d+)", request.messages[-1].text)}
        best = [way for way in visits if visits[way] == min(visits.values())]
        return _calling("guide", guidance=f"Go {' or '.join(best)}.", moves=best)
