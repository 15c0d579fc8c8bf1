"""Find the commands that a command starts, so that a rule against `rm` holds for `X=1 env /bin/rm` too.

Where the words don't show it, as when a shell reads its standard input, the command that it starts is UNKNOWN.
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

from sowloop.agents.permissions.shell import GLOB, KEYWORDS, MAX_DEPTH, UNKNOWN, UnreadableCommand, Words, commands

MAX_FORMS = 1000

# Each runs the rest of its words as a command, after its options and this many operands.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "doas", "env", "exec", "fakeroot", "ionice", "linux64"), 0),
    **dict.fromkeys(("ltrace", "nice", "nohup", "nsenter", "prlimit", "setpriv", "setsid", "stdbuf", "strace"), 0),
    **dict.fromkeys(("sudo", "time", "unshare", "valgrind", "xargs"), 0),
    **dict.fromkeys(("chroot", "chrt", "flock", "setarch", "taskset", "timeout"), 1),
}
_SHELLS = frozenset({"sh", "ash", "bash", "dash", "ksh", "mksh", "rbash", "zsh", ".", "source"})
_EVALUATORS = frozenset({"eval", "trap", "watch"})
# With an argument that matches, each makes up a command by rules of its own.
_OPAQUE = {
    **dict.fromkeys(("alias", "parallel", "runuser", "script", "sg", "su"), r".*"),
    "env": r"-[0iv]*S.*|--s.*",
    "flock": r"-\w*c|--command",
    "hash": rf"-\w*p.*|.*{UNKNOWN}.*",
}
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_MAY_TAKE_A_VALUE = re.compile(r"-\w*[A-Za-z]|--[^=]+")


def forms(words: Words) -> list[Words]:
    """Return the command, and each that it starts. Raises UnreadableCommand."""
    found = list(islice(_forms(words, 1), MAX_FORMS + 1))
    if len(found) > MAX_FORMS:
        raise UnreadableCommand(f"it can be read in over {MAX_FORMS} ways")
    return found


def scripts(line: str) -> list[str]:
    """Return the relative paths that a line of shell runs, by itself or with an interpreter, as far as it shows."""
    try:
        started = [words for command in commands(line) for words in forms(command)]
    except UnreadableCommand:
        return []
    programs = [words[0] for words in started if "/" in words[0]]
    programs += [words[1] for words in started if words[1:] and _runs_a_file(words[0].rpartition("/")[2])]
    paths = [posixpath.normpath(word) for word in programs if re.fullmatch(r"(?=.*[./])[\w.][\w./-]*", word)]
    return [path for path in paths if path.split("/")[0].strip(".")]


def _runs_a_file(program: str) -> bool:
    return program in _SHELLS or bool(re.fullmatch(r"python[\d.]*|node|ruby|perl|php", program))


def _forms(words: Words, depth: int) -> Iterator[Words]:
    yield words
    if any(word.startswith(("PS4=", "BASH_ENV=")) for word in words):  # a shell expands their values later
        yield (UNKNOWN,)
    bare = tuple(dropwhile(ASSIGNMENT.match, words))
    if not bare:
        return
    program, rest = bare[0].rpartition("/")[2], bare[1:]
    yield bare
    yield from ((bare[0], *rest[start:]) for start in _starts(rest) if start)  # `git -C . push` is `git push`
    if depth > MAX_DEPTH:
        raise UnreadableCommand(f"it nests deeper than {MAX_DEPTH} levels")
    for started in _started(program, rest, depth):
        yield from _forms(started, depth + 1) if started else ()


def _started(program: str, rest: Words, depth: int) -> Iterator[Words]:
    if len(rest) > MAX_FORMS and program in ("find", "xargs", *_EVALUATORS):  # each word may start a command
        raise UnreadableCommand(f"it gives {program} over {MAX_FORMS} words")
    opaque = program in _OPAQUE and any(re.fullmatch(_OPAQUE[program], word, re.DOTALL) for word in rest)
    if opaque or GLOB in program:
        yield (UNKNOWN,)
    elif program in _WRAPPERS:
        rest = _filled_in(rest) if program == "xargs" else rest
        starts = list(_starts(rest, _WRAPPERS[program]))
        yield from _unless_plain(rest[: max(starts, default=len(rest))])
        yield from (rest[start:] for start in starts)
    elif program in _EVALUATORS:
        for start in {0, *_starts(rest)}:
            yield from commands(" ".join(rest[start : start + 1 if program == "trap" else None]), depth)
    elif program in _SHELLS:
        yield from _scripts(rest, depth)
    elif program == "find":
        yield from _unless_plain(tuple(word for word in rest if UNKNOWN in word))
        for start in (at + 1 for at, word in enumerate(rest) if word in ("-exec", "-execdir", "-ok", "-okdir")):
            yield tuple(word.replace("{}", UNKNOWN) for word in takewhile(lambda word: word != ";", rest[start:]))


def _unless_plain(options: Words) -> Iterator[Words]:
    """Yield UNKNOWN if a launcher's options hold an expansion, which could become a command."""
    if any(UNKNOWN in word or GLOB in word for word in options):
        yield (UNKNOWN,)


def _starts(words: Words, operands: int = 0) -> Iterator[int]:
    """Yield where a command or a subcommand may start. The word after an option may be that, or its value."""
    for at, word in enumerate(words):
        if word.startswith("-") or word in KEYWORDS or ASSIGNMENT.match(word):
            continue
        yield at
        doubtful = "=" in word or (at and _MAY_TAKE_A_VALUE.fullmatch(words[at - 1]))  # env assigns to any name
        if not doubtful:
            operands -= 1
        if operands < 0:
            return


def _filled_in(words: Words) -> Words:
    """Put UNKNOWN where xargs puts its input: at the end, or in place of the text that -I names."""
    for at, word in enumerate(words):
        found = re.fullmatch(r"-[0oprtx]*(?:(I)|i)(.*)|--r[a-z]*=?(.*)", word, re.DOTALL)
        if found:
            apart = bool(found[1] and not found[2])
            text = "".join(words[at + 1 : at + 2]) if apart else found[2] or found[3] or "{}"
            after = at + 1 + apart
            words = (*words[:after], *(later.replace(text, UNKNOWN) for later in words[after:]))
    return (*words, UNKNOWN)


def _scripts(words: Words, depth: int) -> Iterator[Words]:
    """Yield what a shell runs: the text after -c, a file, or else its standard input."""
    options, operands = "", words
    while operands and operands[0].startswith(("-", "+")):
        options += "" if operands[0].startswith("--") else operands[0]
        operands = operands[2 if re.fullmatch(r"[-+](?=\w*[oO])\w*+|--(rcfile|init-file)", operands[0]) else 1 :]
    yield from _unless_plain(words[: len(words) - len(operands)])
    if operands and "c" in options:
        yield from commands(operands[0], depth)
    elif operands and "s" not in options and not re.search(r"(^|/)(dev|proc|fd)/|stdin$", operands[0]):
        yield operands
    else:
        yield (UNKNOWN,)
