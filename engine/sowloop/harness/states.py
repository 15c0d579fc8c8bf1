"""The life of a run. A transition that is absent here is a bug, and is refused.

preparing  read the trace: is this a new run, or one to resume?
ready      read the world, and see whether to go on
calling    ask the orchestrator, if there is one, then the player
acting     take the reply's calls one by one
verifying  make a move that checks the work
completed  the world says that the run is done
failed     anything else ended it: a limit, a fault, a question for the owner
"""

from sowloop.harness.trace import State

TRANSITIONS: dict[State, tuple[State, ...]] = {
    "preparing": ("acting", "completed", "failed"),
    "ready": ("calling", "failed"),
    "calling": ("acting", "ready", "failed"),
    "acting": ("acting", "verifying", "ready", "completed", "failed"),
    "verifying": ("acting", "completed", "failed"),
    "completed": (),
    "failed": (),
}


def advance(state: State, following: State) -> State:
    if following not in TRANSITIONS[state]:
        raise RuntimeError(f"a run can't go from {state} to {following}")
    return following
