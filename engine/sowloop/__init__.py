"""A governed loop for coding agents. No scope and contract, no start. No witness, no done.

These names are the public API, and docs/agents.md describes them. Each is imported when it is first used, so that an
idle tick loads none of them.
"""

TYPE_CHECKING = False  # as typing's, which would slow every start
if TYPE_CHECKING:
    from sowloop.harness.allowance import Allowance as Allowance
    from sowloop.harness.models.served import Served as Served
    from sowloop.harness.play import Cast as Cast
    from sowloop.harness.play import play as play
    from sowloop.harness.tracer import Tracer as Tracer
    from sowloop.harness.world import Consequence as Consequence
    from sowloop.harness.world import Move as Move
    from sowloop.harness.world import World as World
    from sowloop.harness.world import parameters as parameters
    from sowloop.model.errors import SowloopError as SowloopError
    from sowloop.settings.agents import Agent as Agent

_HOMES = {
    "Agent": "settings.agents",
    "Allowance": "harness.allowance",
    "Cast": "harness.play",
    "Consequence": "harness.world",
    "Move": "harness.world",
    "Served": "harness.models.served",
    "SowloopError": "model.errors",
    "Tracer": "harness.tracer",
    "World": "harness.world",
    "parameters": "harness.world",
    "play": "harness.play",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sowloop' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"sowloop.{_HOMES[name]}"), name)
