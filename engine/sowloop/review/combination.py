"""Check proposals together. Each met its contract alone, and a later one may still undo an earlier one's goal."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sowloop.checks.runner import CheckRunner, OnProgress
from sowloop.core.rules.grading import Grader
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.text import abbreviate
from sowloop.review.queue import Pending
from sowloop.review.stack import merge_work
from sowloop.store.project import Project
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager


@dataclass(frozen=True)
class Combination:
    """Proposals, merged one after another onto a base. Those that don't merge are left out, with all built on them."""

    base: str
    members: list[Pending]
    trees: list[str]  # after each member
    conflicts: dict[str, Conflict]  # by proposal

    @classmethod
    def of(cls, project: Project, base: str, proposals: Sequence[Pending]) -> "Combination":
        """Merge the proposals onto the base, in order."""
        made = cls(base, [], [], {})
        for proposal in proposals:
            if any(below.proposal in made.conflicts for below in proposal.order.start.base.stack):
                continue
            try:
                made.trees.append(merge_work(project, proposal.order, made.trees[-1] if made.trees else base))
                made.members.append(proposal)
            except Conflict as conflict:
                made.conflicts[proposal.id] = conflict
        return made

    def rivals(self, proposal: Pending) -> list[str]:
        """Return the items whose changes this proposal conflicts with."""
        paths = set(self.conflicts[proposal.id].paths) if proposal.id in self.conflicts else set()
        return [other.order.item for other in self.members if paths.intersection(other.order.evidence.change.changed)]

    def breaker(self, workspaces: WorkspaceManager, on_progress: OnProgress | None) -> tuple[Pending, str] | None:
        """Return the member that first makes a check fail, and why. None if all of them pass together."""
        if len(self.members) < 2:
            return None
        if on_progress:
            on_progress(f"checking {len(self.members)} proposals together")
        for position, contract, checks in self._passed_checks(WitnessLoader(workspaces.blobs)):
            owner = self.members[position].order
            with RunEnvironment(workspaces, contract, self.base, owner.start.terms.hidden) as environment:
                for check in checks:
                    faults = partial(_faults, environment, self.members[position], check)
                    blamed = self._blame(position, check, faults)
                    if blamed:
                        return blamed
        return None

    def _blame(self, owner: int, check: Check, faults: Callable[[str], tuple[str, ...]]) -> tuple[Pending, str] | None:
        found = faults(self.trees[-1])
        if not found:
            return None
        first = bisect_left(self.trees, True, owner, len(self.trees) - 1, key=lambda tree: bool(faults(tree)))
        before = [member.order.item for member in self.members[:first]]
        where = f"on top of {abbreviate(before)}" if before else "on the branch as it is now"
        whose = f" of {self.members[owner].order.item}" if check.origin == "item" and first != owner else ""
        return self.members[first], f"{where}, it breaks the check {check.id}{whose} ({abbreviate(found, 2)})"

    def _passed_checks(self, loader: WitnessLoader) -> Iterator[tuple[int, Contract, list[Check]]]:
        """Yield the checks that each member passed. A check that several share is listed with the first of them."""
        taken: set[Check] = set()
        for position, member in enumerate(self.members):
            order = member.order
            contract, passed = loader.contract(order.start.terms), {g.id for g in order.ruling.checks if g.passed}
            checks = contract.checks_for(order.evidence.change.changed)
            own = [check for check in checks if check.id in passed and check not in taken]
            if own:
                taken.update(check for check in own if check.origin != "item")
                yield position, contract, own


def _faults(environment: RunEnvironment, proposal: Pending, check: Check, tree: str) -> tuple[str, ...]:
    grade = Grader(environment.contract, proposal.order.evidence.change, CheckRunner(environment, tree)).grade(check)
    return (grade.notes or ("it fails",)) if grade.reason in ("goal_failed", "guard_failed") else ()
