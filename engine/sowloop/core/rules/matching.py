"""Match the tests of one run with those of another, where their ids alone don't.

An id may hold a UUID, a time or a temporary path, so that it is new on each run. Tests that share a name are numbered
in the order that they ran, so that one more of them renumbers the rest. In both cases the tests fall into groups by
what stays of their ids, and are paired within a group: failures first, so that only one failure more is a new failure.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import takewhile

from sowloop.core.records.evidence import Report, Tree
from sowloop.core.rules.observation import Observation, Observe
from sowloop.core.terms.check import Check

_WORD = re.compile(r"[^\W_]+")
_GENERATED = re.compile(r"[a-fA-F]{4,}|\D*\d.*")
_NUMBERED = re.compile(r" #\d+$")


def by_base_ids(observe: Observe) -> Observe:
    """Return an `Observe` whose reports call each test what the first run on the base called it."""

    @cache
    def matched(check: Check, on: Tree, number: int) -> Observation:
        seen = observe(check, on, number)
        if on == "base_tests" and seen.run.selected:
            return _completed(seen, observe(check, "base", 0), matched(check, "deliverable", 0))
        if not seen.report or seen.run.only or (on, number) == ("base", 0):
            return seen
        second = check.repeat if check.role == "goal" else 1  # a run that is never taken from a cache
        return renamed_as(observe(check, "base", 0), lambda: observe(check, "base", second), seen)

    return matched


def _completed(selected: Observation, base: Observation, delivered: Observation) -> Observation:
    """Return a run of some of the base's tests, with the results that the others had on the deliverable."""
    if selected.mishap and selected.run.cut != "unaffected":
        return selected
    others = _ranked(base.tests).keys() - _ranked(selected.tests).keys()
    lists = {
        result: tuple(
            sorted({*getattr(selected.tests, result), *others.intersection(getattr(delivered.tests, result))})
        )
        for result in ("passed", "failed", "skipped")
    }
    return Observation(selected.check, selected.run.replace(cut=None), selected.tests.replace(**lists))


def renamed_as(first: Observation, second: Callable[[], Observation], other: Observation) -> Observation:
    """Return `other` with the ids that `first` has for the same tests.

    `second` gives another run of the first one's tree. It is called only if an id is gone and another is new.
    """
    if not other.report:
        return other
    before, after = _ranked(first.tests), _ranked(other.tests)
    names = _renumbered(before, after)
    gone, new = before.keys() - after.keys() - {*names.values()}, after.keys() - before.keys() - names.keys()
    if gone and new:
        again = _ranked(second().tests)
        fresh = sorted(again.keys() - before.keys())
        changing = gone - again.keys() if fresh else set()
        names |= _paired(_ordered(changing, before), _ordered(new, after), _masked)
        changing, new = changing - {*names.values()}, new - names.keys()
        stems = sorted({_stem(test, fresh) for test in changing}, key=len, reverse=True)
        names |= _paired(
            _ordered(changing, before), _ordered(new, after), lambda test: next(filter(test.startswith, stems), test)
        )
    if not names:
        return other
    lists = {result: getattr(other.report, result) for result in ("passed", "failed", "skipped")}
    renamed = {result: tuple(sorted(names.get(test, test) for test in tests)) for result, tests in lists.items()}
    return Observation(other.check, other.run, other.report.replace(**renamed))


def _ranked(report: Report) -> dict[str, int]:
    """Map each test to its place in the order of pairing."""
    return {test: rank for rank, tests in enumerate((report.failed, report.skipped, report.passed)) for test in tests}


def _ordered(tests: Iterable[str], ranks: dict[str, int]) -> list[str]:
    return sorted(tests, key=lambda test: (ranks[test], test))


def _grouped(tests: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for test in tests:
        groups[key(test)].append(test)
    return groups


def _paired(old: list[str], new: list[str], key: Callable[[str], str]) -> dict[str, str]:
    """Map new ids to the old ones of their group."""
    olds = _grouped(old, key)
    names: dict[str, str] = {}
    for name, group in _grouped(new, key).items():
        names |= dict(zip(group, olds.get(name, ()), strict=False))
    return names


def _renumbered(before: dict[str, int], after: dict[str, int]) -> dict[str, str]:
    """Pair namesakes whose count has changed. While it is the same, their order tells them apart."""
    if not any(map(_NUMBERED.search, before.keys() ^ after.keys())):
        return {}
    olds = _grouped(_ordered(before, before), _unnumbered)
    names: dict[str, str] = {}
    for name, group in _grouped(_ordered(after, after), _unnumbered).items():
        if name in olds and len(olds[name]) != len(group):
            names |= dict(zip(group, [*olds[name], *sorted(set(group).difference(olds[name]))], strict=False))
    return names


def _unnumbered(test: str) -> str:
    return _NUMBERED.sub("", test)


def _masked(test: str) -> str:
    """Blank each word that may have been generated."""
    return _WORD.sub(lambda word: "*" if _GENERATED.fullmatch(word[0]) else word[0], test)


def _common_prefix(first: str, second: str) -> str:
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return "".join(letter for letter, _ in alike)


def _stem(test: str, others: list[str]) -> str:
    """Return how an id begins in both runs of one tree, less the words that may agree by chance, as a date does."""
    place = bisect_left(others, test)
    neighbours = others[max(place - 1, 0) : place + 1]
    common = max((_common_prefix(test, other) for other in neighbours), key=len)
    for word in reversed(list(_WORD.finditer(common))):
        if word.end() < len(common) and not _GENERATED.fullmatch(word[0]):
            return common[: word.end() + 1]
    return ""
