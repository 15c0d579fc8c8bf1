"""Check that the budgets, gates and states in the log allowed each start and each proposed transition."""

from contextlib import suppress
from datetime import datetime, timedelta

from sowloop.core.errors import BadEvidence, InvalidFile
from sowloop.core.records.kinds import Stacked, Started, Terms, WorkOrder
from sowloop.core.state.fold import ProjectState
from sowloop.core.state.position import Position
from sowloop.core.terms.budget import Budget
from sowloop.core.terms.schema import Sow
from sowloop.store.witness_loader import WitnessLoader

_DAY = timedelta(days=1)


class AdmissionVerifier:
    """Checks against the state just before a record. Terms that can't be read are left to checks 6 and 7."""

    def __init__(self, state: ProjectState, loader: WitnessLoader) -> None:
        self.state, self.loader = state, loader

    def of_start(self, start: Started, time: datetime) -> BadEvidence | None:
        """7 and 9. Return a fault if a spent budget, a gate or a reached goal should have stopped this run."""
        with suppress(BadEvidence, InvalidFile):
            sow = self.loader.sow(start.terms).valid()
            excess = self._overspent(start, time, sow.budget)
            if excess:
                return BadEvidence("budget", excess)
            hold = self._held(start.terms, sow) if start.terms.ontology else None
            if hold:
                return BadEvidence("authority", f"it started, though {hold}")
        return None

    def of_proposal(self, order: WorkOrder) -> BadEvidence | None:
        """11. Return a fault if it proposes a transition that the ontology doesn't allow from the current state."""
        for delta in order.deltas:
            if delta.kind != "state":
                continue
            with suppress(BadEvidence, InvalidFile):
                position = self._position(order.start.terms)
                if delta.target not in position.ontology.dimensions:
                    return BadEvidence("verdict", f"it advances {delta.target[:100]}, which is no dimension")
                objection = position.objection(delta.target, delta.value)
                if objection:
                    return BadEvidence("verdict", f"it proposes a transition, though {objection[1]}")
        return None

    def _overspent(self, start: Started, time: datetime, budget: Budget) -> str | None:
        """9. Return why this run should not have started, if its budget was already spent.

        Only the caps that the SOW states count. The default ones are the engine's own, and older engines had none.
        """
        before = self.state.progress(start.terms.item)
        if start.due and start.due != before.due and (start.due > time or (before.due and start.due < before.due)):
            return f"it takes the fresh budget of the occurrence at {start.due}, which is over or yet to come"
        if self._depth(start.base.stack, budget.stack) >= budget.stack:
            return f"it makes a stack of more than the {budget.stack} that the SOW allows"
        if start.supplied:
            return None  # no agent makes its deliverable
        progress = before.under(start.terms, start.due)
        if start.attempt != progress.attempts + 1:
            return f"it calls itself attempt {start.attempt}, and is attempt {progress.attempts + 1}"
        if start.attempt > budget.attempts:
            return f"it is attempt {start.attempt}, and the SOW allows {budget.attempts}"
        if progress.parked:
            return f"the item was parked as {progress.parked}, and nothing had released it"
        if progress.spent.reaches(budget.tokens, budget.usd):
            return "the item had already spent its tokens or its money"
        if abs(start.day - time.date()) > _DAY:
            return f"it spends the budget of {start.day}, which was not that day in any zone"
        day = self.state.tally(start.day, start.terms.sow)
        if (
            day.usage.reaches(budget.daily_tokens, budget.daily_usd)
            or (budget.daily_attempts and day.attempts >= budget.daily_attempts)
            or (budget.daily_time and day.ms >= budget.daily_time * 1000)
        ):
            return f"the SOW had already spent its budget for {start.day}"
        return None

    def _depth(self, stack: tuple[Stacked, ...], limit: int) -> int:
        """Return how many of these open proposals stand one on another, counting no further than the limit."""
        depth, level = 0, {below.proposal for below in stack}
        while depth < limit and (found := list(filter(None, map(self.state.proposals.get, level)))):
            depth, level = depth + 1, {below.proposal for proposal in found for below in proposal.stack}
        return depth

    def _held(self, terms: Terms, sow: Sow) -> str | None:
        """7. Return why a gate or a reached goal should have stopped the item, if one should."""
        position = self._position(terms)
        dimensions = position.ontology.dimensions
        advances = self.loader.item(terms).valid().advances if dimensions else {}
        if not dimensions.keys() >= {*advances, *sow.goal}:
            return None  # such terms are invalid, which check 7 says
        return next((detail for _, detail in position.holding(terms.item, terms.sow, sow.goal, advances)), None)

    def _position(self, terms: Terms) -> Position:
        return Position(self.loader.ontology(terms.ontology), self.state.knowledge)
