"""Choose the test files that a run needs, where a check says how to run only some.

The whole suite always runs on the base and on the deliverable. A selection is `()` where the whole suite must run.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from pathlib import PurePosixPath

from sowloop.core.globs import matches
from sowloop.core.terms.check import Check
from sowloop.workspace.environment import RunEnvironment

Selection = tuple[str, ...]

QUICK_MS = 3000  # a suite that takes less always runs whole, since most of that is its runner's start
MAX_FILES = 200
MAX_SHARE = 4  # tests that mention a changed file are related to it if they are at most one in this many

_ARGUMENT = re.compile(r"\w[\w./-]*")  # no runner reads such a path as an option, a pattern or a test's name
_PACKAGE_FILES = ("__init__", "index", "lib", "main", "mod")

# What lets one test file change how the others come out, in a runner that loads them all into one process.
_SHARES_STATE = re.compile(
    r"""(?x) (?<![\w.]) (?!self\.\w+\s*=) \w+ (\.\w+|\[[^\]]*\]|\([^)]*\)(?=[.\[]))+ \s* [-+*/|&:]? =(?![=>])
      | (?i: patch | mock | stub | spy | setattr | delattr | setitem | global | environ | builtins | importlib )
      | __(?!name__|init__|future__)\w+__ | \b(vars|exec|eval|open|del|delete|sys|os|fs|process|prototype)\b
      | \.(write\w*|update|clear|pop|register\w*|assign|defineProperty)\( | pytest_ | autouse | scope\s*= | Module\b"""
)
_DECLARES = re.compile(
    r"""(?x) \s | $ | [\])}#] | // | \"\"\" | @(pytest|unittest)\.
      | (import|from|def|async|class|use|fn|func|package|describe|suite|test|it)\b
      | (const\s+)? \w+ \s*=\s* [^()]* $"""
)


@dataclass(frozen=True)
class TestSelector:
    """Selects among one check's test files, for one deliverable."""

    environment: RunEnvironment
    deliverable: str
    check: Check

    def changed(self, tree: str) -> Selection:
        """Return the test files of a tree that it, or the deliverable, has added or changed."""
        trees, base = self.environment.trees, self.environment.base
        return self._among(tree, {*trees.changed(base, tree), *self._paths})

    def widening(self) -> list[Selection]:
        """Return ever larger selections on the deliverable: the changed tests, the related ones too, and all."""
        steps = self.changed(self.deliverable), self._among(self.deliverable, {*self._paths, *self._related})
        return [*dict.fromkeys(filter(None, steps)), ()]

    def old_tests(self, tree: str) -> Selection | None:
        """Return what must run again on a tree that has the base's tests, or None if nothing need.

        The other tests have passed on the deliverable. That stands only if the changed ones could not have helped them.
        """
        trees, base = self.environment.trees, self.environment.base
        tests = list(filter(self.environment.contract.is_test, self._paths))
        if not all(matches(self.check.selectable, path) for path in tests):
            return ()  # such as conftest.py
        old, new = trees.read(base, tests), trees.read(self.deliverable, tests)
        if any(_may_reach_other_tests(old.get(path, b""), new.get(path, b"")) for path in tests):
            return ()
        needed = {*old, *self._related}
        return self._among(tree, needed) if needed else None

    @cached_property
    def _paths(self) -> tuple[str, ...]:
        return tuple(self.environment.trees.changed(self.environment.base, self.deliverable))

    @cached_property
    def _related(self) -> set[str]:
        """The base's test files that are named after a changed source file, and those that mention one, if few do."""
        trees, base = self.environment.trees, self.environment.base
        names = {_module_name(path) for path in self._paths if self.environment.contract.is_source(path)}
        tests = [path for path in trees.files(base) if matches(self.check.selectable, path)]
        related: set[str] = set()
        texts = trees.read(base, tests) if names else {}
        for name in map(re.escape, names):
            named, word = (
                re.compile(rf"(^|/)(tests?_)?{name}(_tests?|Tests?)?[./]"),
                re.compile(rf"\b{name}\b".encode()),
            )
            mentioning = [path for path, text in texts.items() if word.search(text)]
            related.update(filter(named.search, tests), mentioning if len(mentioning) * MAX_SHARE <= len(tests) else ())
        return related

    def _among(self, tree: str, paths: Iterable[str]) -> Selection:
        files = self.environment.trees.files(tree)
        chosen = sorted(path for path in paths if path in files and matches(self.check.selectable, path))
        return tuple(chosen) if len(chosen) <= MAX_FILES and all(map(_ARGUMENT.fullmatch, chosen)) else ()


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0] or file.name
    return file.parent.name if stem in _PACKAGE_FILES and file.parent.name else stem


def _may_reach_other_tests(old: bytes, new: bytes) -> bool:
    """Say whether the lines that a test file gains or loses do more than declare tests which call code and compare."""
    before, after = (data.decode(errors="replace").splitlines() for data in (old, new))
    lines = [line[1:] for line in list(unified_diff(before, after, n=0))[2:] if line[0] in "+-"]
    return any(len(line) > 500 or _SHARES_STATE.search(line) or not _DECLARES.match(line) for line in lines)
