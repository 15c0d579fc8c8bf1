"""What the machine's, the SOW's and the item's permissions say together.

Within a scope: deny, then ask, then allow. Across scopes the most restrictive wins. Paths are open until a rule closes
them, within the SOW's scope. Commands are closed until the machine or the SOW opens them, and a scope that lists
commands to allow closes all others. So no scope can loosen the one above it, and an item can open nothing.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, Self

from sowloop.harness.shell import MAX_DEPTH, UNKNOWN, Unreadable, Words, commands
from sowloop.model.globs import matches
from sowloop.model.permissions import DECISIONS, Decision, Effect, Permissions
from sowloop.model.terms import Item, Sow
from sowloop.settings import Settings

MAX_WRAPPED = 64  # how far into a wrapper's arguments the command that it starts is looked for

WRAPPERS = frozenset(
    "builtin busybox command doas env exec find flock ionice nice nohup setsid stdbuf sudo time timeout xargs".split()  # noqa: SIM905
)
SHELLS = frozenset({"sh", "bash", "dash", "ksh", "zsh"})
EVALUATORS = frozenset({"eval", "trap", "watch"})

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    why: str = ""


def _strictest(rulings: list[Ruling]) -> Ruling:
    return min(rulings, key=lambda ruling: DECISIONS.index(ruling.decision), default=Ruling("allow"))


@dataclass(frozen=True)
class Policy:
    scopes: dict[str, Permissions]  # from the highest down
    allowed: tuple[str, ...] = ()  # calls that an owner allowed; that answers an `ask`, never a `deny`

    @classmethod
    def of(cls, settings: Settings, sow: Sow, item: Item | None = None, allowed: tuple[str, ...] = ()) -> Self:
        scopes = {"machine": settings.permissions, "SOW": sow.permissions}
        return cls(scopes | {"item": item.permissions} if item else scopes, allowed)

    def rules(self, decision: Decision, effect: Effect) -> list[tuple[str, str]]:
        """Each rule of one kind, as its scope and its glob or pattern."""
        return [(name, subject) for name, scope in self.scopes.items() for subject in scope.subjects(decision, effect)]

    def path(self, effect: Literal["read", "write"], path: str) -> Ruling:
        # What can't be read is absent, so it can't be written either.
        effects: tuple[Effect, ...] = ("read", "write") if effect == "write" else ("read",)
        return _strictest(
            [
                Ruling(decision, f"the {name}'s rule {decision}: {about}({glob})")
                for decision in DECISIONS[:2]
                for about in effects
                for name, glob in self.rules(decision, about)
                if matches((glob,), path) and (decision == "deny" or f"{about}({path})" not in self.allowed)
            ]
        )

    @property
    def can_run(self) -> bool:
        """Whether some command could be allowed."""
        opened = any(name != "item" for decision in DECISIONS[1:] for name, _ in self.rules(decision, "run"))
        return opened and all(pattern != "*" for _, pattern in self.rules("deny", "run"))

    def command(self, line: str) -> Ruling:
        try:
            parts = commands(line) or [("",)]
            ruling = _strictest([self._part(words) for words in parts])
        except Unreadable as error:
            ruling = self._part((UNKNOWN,))
            if ruling.decision == "deny":
                return Ruling("deny", f"the command can't be judged, since {error}; write it more simply")
        return Ruling("allow") if ruling.decision == "ask" and f"run({line})" in self.allowed else ruling

    def _part(self, words: Words) -> Ruling:
        forms = list(_forms(words))
        rulings = {name: _scope_ruling(name, scope, words, forms) for name, scope in self.scopes.items()}
        spoken = [ruling for ruling in rulings.values() if ruling]
        if not (rulings["machine"] or rulings["SOW"]):
            spoken.append(Ruling("deny", f"no rule allows `{_shown(words)}`"))
        return _strictest(spoken)


def _scope_ruling(name: str, scope: Permissions, words: Words, forms: list[Words]) -> Ruling | None:
    for decision in DECISIONS[:2]:
        for pattern in scope.subjects(decision, "run"):
            if any(_could_match(pattern, form) for form in forms):
                doubt = "" if any(fits(pattern, form) for form in forms) else ", which an expansion could come to match"
                return Ruling(decision, f"the {name}'s rule {decision}: run({pattern}){doubt}")
    patterns = scope.subjects("allow", "run")
    if any(fits(pattern, words) for pattern in patterns):
        return Ruling("allow")
    return Ruling("deny", f"the {name}'s rules don't allow `{_shown(words)}`") if patterns else None


def fits(pattern: str, words: Words) -> bool:
    """`*` is any text. As a last word of its own it may also be nothing, so `ls *` fits `ls` but not `lsof`."""
    wanted = " ".join(shlex.split(pattern)).replace("[", "[[]").replace("?", "[?]")
    line = " ".join(word.replace(" ", "\x1f") if not index else word for index, word in enumerate(words))
    return fnmatchcase(line, wanted) or (wanted.endswith(" *") and fnmatchcase(line, wanted[:-2]))


def _could_match(pattern: str, words: Words) -> bool:
    """As `fits`, but giving the rule the benefit of the doubt wherever the shell has yet to fill something in."""
    if fits(pattern, words) or (words[0] != "[" and re.search(r"[\0*?\[{]", words[0])):
        return True
    known, unknown, _ = " ".join(words).partition(UNKNOWN)
    fixed, wild, _ = " ".join(shlex.split(pattern)).partition("*")
    return bool(unknown) and (fixed.startswith(known.rstrip()) or (bool(wild) and known.startswith(fixed)))


def _forms(words: Words, depth: int = 1) -> Iterator[Words]:
    """A command, and each that it visibly starts: a rule against `rm` holds for `X=1 env /bin/rm` too."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"it nests deeper than {MAX_DEPTH} levels")
    first = next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    yield from [words] if first else []
    wrapped = first < len(words) and words[first].rpartition("/")[2] in WRAPPERS
    for start in range(first, min(len(words), first + (MAX_WRAPPED if wrapped else 1))):
        program, rest = words[start].rpartition("/")[2], words[start + 1 :]
        if start > first and re.search(r"[*?\[{]", program):  # such as the -name '*.py' and the {} of find
            continue
        yield words[start:]
        yield program, *rest
        if program in EVALUATORS or (program in SHELLS and any(re.fullmatch(r"-\w*c\w*", word) for word in rest)):
            for script in {" ".join(rest), *rest} if program == "eval" else rest:
                for inner in commands(script, depth):
                    yield from _forms(inner, depth + 1)


def _shown(words: Words) -> str:
    return " ".join(words).replace(UNKNOWN, "$…")[:200]
