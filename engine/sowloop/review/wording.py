"""Plain words for what records and JSON give as codes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sowloop.core.records.kinds import Stacked, WorkOrder
from sowloop.core.records.ruling import Grade, Ruling
from sowloop.core.rules import independent, objection
from sowloop.core.rules.grading import NEW_TESTS
from sowloop.core.state.progress import RATIFY
from sowloop.core.text import abbreviate

Tone = Literal["green", "cyan", "yellow", "red"]


class Label(NamedTuple):
    """A result in a word or three, with its colour."""

    text: str
    tone: Tone


_FOR_REVIEW = Label("ready for review", "cyan")
_IN_DOUBT = Label("in doubt", "yellow")
_ESCALATIONS = {
    **dict.fromkeys(("setup_failed", "check_broken", "base_red"), Label("could not start", "yellow")),
    **dict.fromkeys(("goal_undone", "tests_changed", "flaky", "check_incomplete", "reviewer_objects"), _IN_DOUBT),
    "flagged": Label("flagged", "yellow"),
    "disputed": Label("disputed", "yellow"),
    "already_met": Label("already done", "cyan"),
    "parts_done": Label("plan done", "cyan"),
    "plan_proposed": Label("plan", "cyan"),
    "agent_asked": Label("question", "yellow"),
    "permission_asked": Label("asks permission", "yellow"),
    "agent_fault": Label("agent unavailable", "yellow"),
}
_CAUSES = {
    "attempts_spent": "out of attempts",
    "budget_spent": "out of money",
    "daily_budget": "today's budget is spent",
    "budget_reserved": "budget in use",
    "max_proposals": "too many proposals",
    "agent_asked": "question",
    "permission_asked": "needs your permission",
    "agent_fault": "agent unavailable",
    "repeating": "fails the same way",
    "base_red": "failing before any work",
    "check_broken": "broken check",
    "not_falsifiable": "has no goal",
    "unenforceable": "terms can't be enforced",
    "unwitnessed": "set by hand",
    "after": "after another item",
    "parts": "awaits its parts",
    "merge": "awaits a merge",
    "pull_closed": "pull request closed",
    "taken_over": "a person pushed",
    "hours": "outside working hours",
    "schedule": "scheduled",
    "by_hand": "worked by hand",
    "sow_unsigned": "not signed",
    "sow_altered": "changed since signed",
    "sow_revoked": "revoked",
    "sow_expired": "expired",
    "sow_missing": "no such SOW",
    "item_unsealed": "item not signed",
}
_LAYERS = {
    "harness": "the agent's tools, permissions or set-up",
    "loop": "when the agent stopped",
    "graph": "the order of the agent's steps",
    "ontology": "the checks",
}
_UNTESTABLE = {
    "refactor": "it is a refactoring, so no test can show that it is better",
    "tests": "it adds tests, and only a reader can say that they are the right ones",
    "other": "it is not work that a test can show",
}


def awaits_ratification(order: WorkOrder) -> bool:
    """Say whether a work order stopped for an owner to read its independent tests."""
    evidence = order.evidence
    return order.ruling.reason == "permission_asked" and evidence.conduct.call == RATIFY and bool(evidence.independent)


def label_of(order: WorkOrder) -> Label:
    """Return a work order's verdict for a person. `escalated` covers both good work and bad, so it is never shown."""
    ruling = order.ruling
    if ruling.verdict != "escalated":
        return Label(ruling.verdict, "green" if ruling.verdict == "accepted" else "red")
    if awaits_ratification(order):
        return Label("tests to ratify", "cyan")
    otherwise = _FOR_REVIEW if ruling.then == "propose" else Label(cause(ruling.reason), "yellow")
    return _ESCALATIONS.get(ruling.reason, otherwise)


def meaning_of(order: WorkOrder) -> str:
    """Return what a work order's verdict means, in a clause that names the checks to blame."""
    ruling = order.ruling
    if awaits_ratification(order):
        return "its tests wait for an owner to ratify them"
    if ruling.reason == "contract_met":
        return "it meets its goal, and breaks nothing"
    if ruling.reason == "needs_judgement":
        return _why_a_person(order, _blamed(ruling))
    if ruling.reason == "disputed" and objection.proven(ruling):
        return "it fails only the tests with which the reviewer objects"
    return _naming_checks(ruling) or attributed(order, ruling.meaning)


def rechecked(ruling: Ruling) -> str:
    """Return what the checks found when a proposal was merged onto a newer base, which asks for no goal."""
    return "no check got worse" if ruling.verdict == "accepted" else _naming_checks(ruling) or ruling.meaning


def attributed(order: WorkOrder, text: str) -> str:
    """Reword one of our own phrases for work that came from outside the loop, which has an author and no worker."""
    if not order.start.from_outside:
        return text
    return re.sub(r"the (worker|agent(?='s test| wrote))", "its author", text).replace("The worker", "Its author")


def cause(code: str) -> str:
    """Return the words for a code: why an item is parked, waiting or refused, or the kind of a flag."""
    return _CAUSES.get(code, code.replace("_", " "))


def relations_in_words(below: Sequence[Stacked], conflicts: Sequence[Stacked]) -> Iterator[str]:
    """Yield a clause on the proposals that one is built on, and another on those that it won't merge with."""
    if below:
        yield f"it is built on {abbreviate([each.item for each in below])}, which must be approved first"
    if conflicts:
        yield f"it conflicts with {abbreviate([each.item for each in conflicts])}; the one approved later is redone"


def verdict_in_words(verdict: str) -> str:
    """Return a verdict as a count of them is labelled."""
    return "left to you" if verdict == "escalated" else verdict


def layer(code: str) -> str:
    """Return where a diagnosis puts the blame, to complete "Look at ..."."""
    return _LAYERS[code]


def _blamed(ruling: Ruling) -> str:
    return abbreviate([_named(grade) for grade in ruling.checks if grade.reason == ruling.reason], 3)


def _naming_checks(ruling: Ruling) -> str:
    named = _blamed(ruling)
    clauses = {
        "goal_failed": f"it fails {named}",
        "guard_failed": f"it breaks {named}",
        "base_red": f"{named} fails before any work",
        "check_broken": f"{named} can't run, or can't fail",
        "flaky": f"{named} gave two results on the same code",
        "check_incomplete": f"{named} stopped early, or left unclear what it tested",
    }
    return named and clauses.get(ruling.reason, "")


def _named(grade: Grade) -> str:
    if grade.id == independent.GRADE:
        return "the tests that another agent wrote"
    if grade.id == objection.GRADE:
        return "the tests with which the reviewer objects"
    return "to add a test that shows the change" if grade.id == NEW_TESTS else f"the {grade.role} `{grade.id}`"


def _why_a_person(order: WorkOrder, named: str) -> str:
    if named:
        return f"{named} can't tell whether it is right"
    written = order.evidence.independent
    why = _UNTESTABLE.get(written.kind) if written else None
    return f"no check fails, but {why}" if why else "no check fails, and this kind of work is for a person to judge"
