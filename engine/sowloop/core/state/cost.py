"""What an item has cost over all its work orders, and how much of that bought nothing."""

from typing import Self

from sowloop.core.encoding import Record
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.usage import Usage

_NOTHING = Usage()


class Cost(Record):
    """An item's spending on models. No retry, edit or new seal resets it.

    An attempt was for nothing if it was rejected, or if its proposal was declined or had to be done again by an agent.
    """

    total: Usage = Usage()
    wasted: Usage = Usage()
    undecided: Usage = Usage()  # on the attempt that is under way, or whose proposal awaits a decision

    def after(self, order: WorkOrder) -> Self:
        """Return the cost with a work order's added."""
        evidence, cost = order.evidence, self
        if evidence.usage != _NOTHING:
            # The test writer's work serves every later attempt, so it is not lost with this one.
            own = evidence.replace(independent=None).usage
            cost = self.replace(total=self.total + evidence.usage, undecided=self.undecided + own)
        rebuilt = order.start.supplied and order.start.supplied.rebuilds
        return cost.lost() if order.ruling.verdict == "rejected" and (rebuilt or order.uses_attempt) else cost

    def lost(self) -> Self:
        """Return the cost after the undecided work came to nothing."""
        if self.undecided == _NOTHING:
            return self
        return self.replace(wasted=self.wasted + self.undecided, undecided=_NOTHING)

    def used(self) -> Self:
        """Return the cost after the undecided work was approved."""
        return self.replace(undecided=_NOTHING)
