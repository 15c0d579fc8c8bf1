"""All that is shown of one work order: its summary, and what only the repository and the rest of the log can add."""

from dataclasses import dataclass
from functools import cached_property

from sowloop.log.index import LogIndex
from sowloop.review.diff import read_patch
from sowloop.review.disputes import Dispute, disputes_of
from sowloop.review.examples import Examples, examples_of
from sowloop.review.history import History
from sowloop.review.risk import Risk, risk_of
from sowloop.review.sources import Sources
from sowloop.review.summary import WorkOrderSummary


@dataclass(frozen=True)
class WorkOrderDetail:
    """Each part is worked out when it is first asked for. An exported work order has no `index`."""

    summary: WorkOrderSummary
    index: LogIndex | None

    @cached_property
    def risk(self) -> Risk:
        """How closely it should be read."""
        return risk_of(self.summary)

    @cached_property
    def disputes(self) -> list[Dispute]:
        """Where the worker and another agent disagree."""
        return disputes_of(self.summary)

    @cached_property
    def sources(self) -> Sources:
        """The files that its patch changes."""
        base, blobs = self.summary.order.start.base, self.summary.loader.blobs
        below = read_patch(blobs.get(base.patch)) if base.patch and base.patch in blobs else ()
        return Sources(self.index.project.git if self.index else None, base.commit).after(below)

    @cached_property
    def examples(self) -> list[Examples]:
        """The tests that it adds or changes."""
        return examples_of(self.summary, self.sources)

    @cached_property
    def history(self) -> History | None:
        """Its item's earlier attempts, and the owner's reply to this one."""
        return History.of(self.index, self.summary.proposal) if self.index else None
