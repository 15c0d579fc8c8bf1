"""The command line. Each command is a module of `commands`, imported only when it is run."""

import gc
import sys

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    # Start-up makes many objects and next to no garbage, so looking for garbage there is time lost.
    if argv is None:
        gc.set_threshold(50_000, 20, 20)
    try:
        if _is_idle_tick(words):
            return 0
        from sowloop.cli.dispatch import dispatch

        code = dispatch(words)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        from sowloop.cli.output import discard_output

        discard_output()
        return _PIPE_CLOSED
    if argv is None:
        gc.freeze()  # nor is there any need to as the process ends
    return code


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
