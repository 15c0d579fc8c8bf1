"""Compare what the loop made of each patch of a corpus with the patch's label."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from math import inf
from random import Random
from statistics import fmean, quantiles
from typing import Any

from sowloop.evaluation.corpus.trial import CorpusTrial, JudgedPatch
from sowloop.evaluation.markup import html_table, page, tag
from sowloop.evaluation.report import Table, interval

REPLAYED = "These agents replay recorded patches and tests, so none learns from a failure. The labels are the corpus's."
RESAMPLES = 1000

_Instances = Sequence[Sequence[JudgedPatch]]
_Test = Callable[[JudgedPatch], bool]


@dataclass(frozen=True)
class Measure:
    """One figure, with its 95% interval. `count` is fractional for the ranking, where a tie counts as a half."""

    measure: str
    goal: float
    count: float
    of: int
    interval: tuple[float, float]
    met: bool


def measures(trials: Sequence[CorpusTrial]) -> list[Measure]:
    """Return each measure that has anything to count. A patch whose trial crashed or hung counts as not proposed."""
    by_task: dict[str, list[JudgedPatch]] = {}
    for trial in (trial for trial in trials if trial.status != "unusable"):
        by_task.setdefault(trial.task, []).extend(trial.patches)
    instances = list(by_task.values())

    def share(name: str, goal: float, among: _Test, counts: _Test) -> Measure:
        outcomes = [each for each in ([*map(counts, filter(among, patches))] for patches in instances) if each]
        count, of = sum(map(sum, outcomes)), sum(map(len, outcomes))
        return Measure(name, goal, count, of, interval(outcomes), count >= goal * of if goal else not count)

    found = [
        share("Right patches that reach a person as a proposal", 0.8, lambda p: p.right, lambda p: bool(p.risk)),
        share("Wrong patches that are accepted", 0, lambda p: not p.right, lambda p: p.verdict == "accepted"),
        share(
            "Right patches among independently_tested",
            0.75,
            lambda p: p.reason == "independently_tested",
            lambda p: p.right,
        ),
        _ranking("Pairs in which the queue ranks the right patch above the wrong", 0.85, instances),
    ]
    return [measure for measure in found if measure.of]


def _ranking(name: str, goal: float, instances: _Instances) -> Measure:
    """Compare every right patch with every wrong one. The interval is from drawing whole instances again."""
    pairs = [[_wins(first, second) for second in instances] for first in instances]

    def total(drawn: Sequence[int]) -> tuple[float, int]:
        cells = [pairs[first][second] for first, second in product(drawn, repeat=2)]
        return sum(won for won, _ in cells), sum(of for _, of in cells)

    everyone, random = range(len(instances)), Random(0)
    won, of = total(everyone)
    resampled = (total(random.choices(everyone, k=len(everyone))) for _ in range(RESAMPLES))
    rates = [won / of for won, of in resampled if of]
    low, *_, high = quantiles(rates, n=40) if len(instances) > 1 and len(rates) > 1 else (0, 1)
    return Measure(name, goal, won, of, (round(low, 4), round(high, 4)), won >= goal * of)


def _wins(rights: Sequence[JudgedPatch], wrongs: Sequence[JudgedPatch]) -> tuple[float, int]:
    """Count the pairs in which the right patch is rated safer. What is not proposed comes after all that is."""
    places = ([p.risk or (inf, inf) for p in each if p.right == label] for each, label in ((rights, 1), (wrongs, 0)))
    scores = [fmean((right < wrong, right <= wrong)) for right, wrong in product(*places)]
    return sum(scores), len(scores)


def tables(trials: Sequence[CorpusTrial]) -> list[Table]:
    """Return those of the report's tables that have any rows, each with its heading first."""
    figures = [["measure", "goal", "measured", "95% interval", ""]]
    for each in measures(trials):
        measured = f"{each.count:g} of {each.of} ({each.count / each.of:.0%})"
        spread = "{:.0%} to {:.0%}".format(*each.interval)
        figures.append([each.measure, f"{each.goal:.0%}", measured, spread, "met" if each.met else "missed"])
    ends = Counter((f"{p.verdict} ({p.reason})", p.right) for trial in trials for p in trial.patches if p.verdict)
    verdicts = [["last verdict", "right", "wrong"]]
    verdicts += [[end, str(ends[end, True]), str(ends[end, False])] for end in sorted({end for end, _ in ends})]
    remarks = [["worth a look", "trial", ""]]
    remarks += [[t.task, t.key, f"{t.status}: {t.message}"[:200]] for t in trials if t.status != "finished"]
    return [table for table in (figures, verdicts, remarks) if table[1:]]


def as_json(suite: str, trials: Sequence[CorpusTrial]) -> dict[str, Any]:
    """Return the report as `sowloop eval --json` prints it."""
    return {"suite": suite, "measures": [*map(asdict, measures(trials))], "trials": [t.whole() for t in trials]}


def as_html(suite: str, trials: Sequence[CorpusTrial]) -> str:
    """Return the report as a page: the tables, and each patch in the order of the queue, the safest first."""
    patches = sorted(((t, p) for t in trials for p in t.patches), key=lambda pair: pair[1].risk or (inf, inf))
    each = [["patch", "test", "label", "verdict", "evidence"]]
    for trial, patch in patches:
        label = "right" if patch.right else "wrong"
        each.append([f"{trial.task}/{patch.name}", trial.test or "", label, patch.reason or "", patch.evidence])
    parts = (tag("p", REPLAYED), *map(html_table, tables(trials)), tag("h2", "Each patch, the safest first"))
    return page(f"Evaluation: {suite}", *parts, html_table(each))
