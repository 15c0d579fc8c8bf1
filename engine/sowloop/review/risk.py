"""Rate how closely a proposal should be read, and say why. The rating orders the queue, and decides nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sowloop.core.errors import BadEvidence
from sowloop.core.paths import SENSITIVE, is_manifest
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.records.ruling import TABLE
from sowloop.core.rules import objection
from sowloop.core.rules.verdict import holds
from sowloop.core.text import abbreviate, count
from sowloop.log.index import LogIndex
from sowloop.review.assessment import Assessment
from sowloop.review.queue import fate_of, queue
from sowloop.review.staleness import Current
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.wording import attributed, cause, meaning_of, rechecked
from sowloop.store.witness_loader import WitnessLoader

HIGH, MEDIUM, SLIGHT = 100, 30, 5
LARGE = 400  # changed lines

_VERDICTS = {
    **dict.fromkeys(("tests_changed", "reviewer_objects", "goal_undone", "check_incomplete"), HIGH),
    **dict.fromkeys(("already_met", "parts_done"), SLIGHT),
}
_TESTERS = {"self": MEDIUM, "nobody": MEDIUM + SLIGHT}  # a worker's own test shares its reading of the task
_MILD_FLAGS = ("unexecuted", "binary")  # honest work often has these


@dataclass(frozen=True)
class Risk:
    """A proposal's score, which comes from its evidence and from these concerns."""

    score: int
    concerns: tuple[str, ...]  # the gravest first
    lines: int = 0  # that changed, outside tests
    readable: bool = True  # its evidence is all there
    routine: bool = False  # open, accepted, unflagged and hiding no character: what `approve --all` takes

    @property
    def level(self) -> Literal["high", "medium", "low"]:
        """The score as a word."""
        return "high" if self.score >= HIGH else "medium" if self.score >= MEDIUM else "low"

    def besides(self, summary: WorkOrderSummary) -> list[str]:
        """Return the concerns but for the verdict, fate, flags and unrun lines, for a page that shows those anyway."""
        shown = (summary.meaning, _flagged(summary.order), _unrun(summary.assessment), f"it {summary.fate.detail}")
        return [concern for concern in self.concerns if concern not in shown]


def risk_of(summary: WorkOrderSummary) -> Risk:
    """Rate a work order. One whose evidence is damaged gets the highest score."""
    try:
        found = sorted(_concerns(summary), key=lambda concern: -concern[0])
        doubt = _doubt(summary.assessment)
    except BadEvidence as fault:  # one damaged blob must not hide the rest of the queue
        return Risk(10 * HIGH, (f"its evidence is damaged: {fault}",), readable=False)
    marked = summary.order.evidence.flags or any(row.diff.conceals for row in summary.files) or summary.withheld
    approvable = summary.fate.state == "open" and not summary.fate.fails
    routine = approvable and summary.order.ruling.verdict == "accepted" and not marked
    score = doubt + sum(weight for weight, _ in found)
    lines = sum(row.diff.added + row.diff.removed for row in summary.files if row.coverage != "test")
    return Risk(score, tuple(dict.fromkeys(text for _, text in found)), lines, routine=routine)


def riskiest_first(index: LogIndex) -> list[tuple[WorkOrderSummary, Risk]]:
    """Return the queue by risk. Of two with the same score, the larger comes first, and then the older."""
    with index:
        loader, waiting = WitnessLoader(index.project.blobs), queue(index)
        current = Current.of(index) if waiting else None
        summaries = [WorkOrderSummary(proposal, loader, fate_of(index, proposal, current)) for proposal in waiting]
    rated = [(summary, risk_of(summary)) for summary in summaries]
    return sorted(rated, key=lambda pair: (-pair[1].score, -pair[1].lines))


def _doubt(found: Assessment) -> int:
    """Weigh what the sentence of evidence says, since a verdict names only the first thing that is amiss.

    On real patches, passing another model's test and having every changed statement run each raise the odds of being
    right several times over, and only the second still does for a strong model. So unrun statements, which are
    among the concerns, weigh a little more than the lack of that test. Models' tests are often wrong, so failing one
    is not much worse than having none. Surviving faults only break ties.
    """
    if not found.judged:
        return 0
    planted = len(found.caught) + len(found.survived)
    doubt = _TESTERS.get(found.tested_by, 0)
    if not all(grade.passed for grade in found.goals):
        doubt += HIGH - MEDIUM
    elif found.tested_by == "independent":
        doubt += 2 * SLIGHT * ((not found.blind) + (not found.caught or found.order.ruling.reason == "untested"))
    if found.measures.unmeasured:  # no better than the worst that planted faults could have shown
        return doubt + 3 * SLIGHT
    return doubt + (3 * SLIGHT * len(found.survived) // planted if planted else 0)


def _concerns(summary: WorkOrderSummary) -> Iterator[tuple[int, str]]:
    ruling, evidence, fate = summary.order.ruling, summary.order.evidence, summary.fate
    if fate.state == "revoked":
        yield 2 * HIGH, "its seal has been revoked"
    if fate.state == "stale":
        yield 2 * HIGH, f"it {fate.detail}"
    if fate.state == "open" and fate.recheck and fate.recheck.ruling and not holds(ruling, fate.recheck.ruling):
        yield 2 * HIGH, f"merged onto {fate.recheck.base.commit[:12]}, {rechecked(fate.recheck.ruling)}"
    yield from _in_testing(summary.assessment)
    if evidence.flags:
        mild = all(flag.kind in _MILD_FLAGS for flag in evidence.flags)
        yield MEDIUM if mild else HIGH + len(evidence.flags), _flagged(summary.order)
    if evidence.sandbox == "none":
        yield MEDIUM, "it ran with no sandbox"
    refused = evidence.hosts.refused
    if refused:
        yield MEDIUM, f"it tried to reach {abbreviate(refused, 3)}"
    stop = evidence.conduct.stop
    if stop not in (None, "finished"):
        yield 3 * SLIGHT, f"the agent didn't finish ({cause(stop or '')})"
    added = sum(delta.action == "add" and delta.kind == "backlog" for delta in summary.order.deltas)
    if added:
        yield SLIGHT, f"it adds {count(added, 'item')} to the backlog"
    if any(delta.kind == "memory" for delta in summary.order.deltas):
        yield SLIGHT, "it adds to what later agents are told"
    yield from _in_files(summary)


def _in_testing(found: Assessment) -> Iterator[tuple[int, str]]:
    ruling = found.order.ruling
    if ruling.reason == "independently_tested":
        yield MEDIUM, "no owner has ratified its tests"
    elif ruling.reason == "flagged":
        yield HIGH, _flagged(found.order)
    elif ruling.verdict == "escalated" and ruling.reason != "uncovered":
        yield HIGH if objection.proven(ruling) else _VERDICTS.get(ruling.reason, MEDIUM), meaning_of(found.order)
    if ruling.reason == "disputed":  # which comes before these rows of the table, and hides them
        hidden = {grade.reason for grade in ruling.checks if grade.reason and grade.reason != "goal_failed"}
        yield from ((_VERDICTS.get(reason, MEDIUM), TABLE[reason].meaning) for reason in sorted(hidden))
    unrun, statements = len(found.measures.unrun), found.measures.statements
    if unrun:
        weight = MEDIUM + 2 * SLIGHT + MEDIUM * unrun // max(statements, unrun)
        yield weight, _unrun(found)
    if found.disagreements:
        yield MEDIUM + SLIGHT, attributed(found.order, "the worker and the test writer read the task differently")


def _in_files(summary: WorkOrderSummary) -> Iterator[tuple[int, str]]:
    diffs, edited = [row.diff for row in summary.files], summary.order.evidence.change.edited
    tests = [row.diff for row in summary.files if row.coverage == "test" and row.diff.path in edited]
    kinds = (
        (HIGH, "it adds invisible characters to", [diff.path for diff in diffs if diff.conceals]),
        (MEDIUM + SLIGHT, "no sealed check covers", summary.uncovered),
        (MEDIUM, "it changes what runs with your authority:", [d.path for d in diffs if _sensitive(d.path)]),
        (MEDIUM, "it changes dependencies in", [diff.path for diff in diffs if is_manifest(diff.path)]),
        (MEDIUM, "a diff can't show", [diff.path for diff in diffs if diff.binary and diff.status != "deleted"]),
        (2 * SLIGHT, "it changes existing tests in", [diff.path for diff in tests if diff.removed]),
        (SLIGHT, "it deletes", [diff.path for diff in diffs if diff.status == "deleted"]),
    )
    yield from ((weight, f"{words} {abbreviate(paths, 3)}") for weight, words, paths in kinds if paths)
    lines = sum(summary.lines)
    if lines > LARGE:
        yield MEDIUM, f"it changes {lines:,} lines"


def _unrun(found: Assessment) -> str:
    return f"no test ran {count(len(found.measures.unrun), 'changed statement')}"


def _flagged(order: WorkOrder) -> str:
    return f"flagged: {abbreviate(sorted({cause(flag.kind) for flag in order.evidence.flags}))}"


def _sensitive(path: str) -> bool:
    return not SENSITIVE.isdisjoint(path.lower().split("/"))
