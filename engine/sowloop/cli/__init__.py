"""The command line. Read `app` first: it lists the commands, and says which module holds each.

`start`, `owner`, `operator`, `auditor` and `ontology` are the groups of `sowloop --help`, and a large command has a
module of its own. `options` and `output` serve them all.
"""

import atexit
import gc
import sys

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: list[str] | None = None) -> int:
    """Run a command line, by default this process's own, and return its exit code."""
    words = sys.argv[1:] if argv is None else argv
    if argv is None:
        atexit.register(gc.freeze)  # Python's last collection would take a tenth of a short command's time
    try:
        # Cron runs a tick every minute, so one with nothing to do ends before click or the engine is imported.
        if _is_idle_tick(words):
            return 0
        from sowloop.cli.app import dispatch

        return dispatch(words)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        from sowloop.cli.output import discard_output

        discard_output()
        return _PIPE_CLOSED


def _is_idle_tick(words: list[str]) -> bool:
    match [word for word in words if word != "--json"]:
        case ["tick"]:
            folder = "."
        case ["tick", "-C", folder] | ["-C", folder, "tick"]:
            pass
        case _:
            return False
    from sowloop.store.idle import is_idle

    return is_idle(folder)
