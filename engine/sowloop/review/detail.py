"""All that is shown of one work order: its summary, and what only the repository and the rest of the log can add."""

from dataclasses import dataclass
from functools import cached_property

from sowloop.core.records.kinds import Stacked
from sowloop.core.records.warrant import Choice
from sowloop.log.index import LogIndex
from sowloop.review.deltas import taken
from sowloop.review.diff import read_patch
from sowloop.review.disputes import Dispute, disputes_of
from sowloop.review.effort import price
from sowloop.review.examples import Examples, examples_of
from sowloop.review.history import History
from sowloop.review.relations import Relations
from sowloop.review.risk import Risk, risk_of
from sowloop.review.sources import Sources
from sowloop.review.summary import FileRow, WorkOrderSummary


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

    def sources_of(self, row: FileRow) -> Sources:
        """Return the files that this row's diff was made on. The reviewer's tests are written on the deliverable."""
        objects = any(row is each for each in self.summary.objection_files)
        return self.sources.after(each.diff for each in self.summary.files) if objects else self.sources

    @cached_property
    def test_files(self) -> list[FileRow]:
        """Other agents' tests that are read as files: those to be ratified, and those that examples can't stand for."""
        summary = self.summary
        exemplified = [] if summary.ratifying else [file.row for file in self.examples]
        return [row for row in (*summary.objection_files, *summary.written_files) if row not in exemplified]

    @cached_property
    def diff_files(self) -> list[FileRow]:
        """All other files: the worker's, and then other agents' tests."""
        summary = self.summary
        tests = (row for row in (*summary.written_files, *summary.objection_files) if row not in self.test_files)
        return [*summary.other_files, *tests]

    @cached_property
    def below(self) -> tuple[Stacked, ...]:
        """The open proposals that it is built on, bottom first."""
        stacked = self.summary.order.start.base.stack
        return Relations(self.index).stacked_on(self.summary.id) if self.index and stacked else ()

    @cached_property
    def conflicts(self) -> tuple[Stacked, ...]:
        """The open proposals that it won't merge with."""
        awaited = self.summary.fate.undecided
        return Relations(self.index).conflicts_with(self.summary.id) if self.index and awaited else ()

    @property
    def links(self) -> list[tuple[str, str]]:
        """The names and addresses of its item's issue and pull request on a forge."""
        if not self.index:
            return []
        item = self.summary.order.item
        with self.index as index:
            issue, pull = index.state.issues.get(item), index.state.pulls.get(item)
        named = [(f"Issue {issue.number}", issue.url)] if issue else []
        named += [(f"Pull request {pull.number}", pull.url)] if pull else []
        return [(name, url) for name, url in named if url.startswith(("https://", "http://"))]

    @property
    def taken(self) -> str:
        """What an approval of only some of its deltas took and left. Otherwise empty."""
        reply = self.history.this.reply if self.history else None
        return taken(self.summary.order.deltas, reply.deltas) if isinstance(reply, Choice) and reply.deltas else ""

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Where and how the work ran, and what its item has cost in all if that is more than this work order did."""
        facts, order = self.summary.conditions, self.summary.order
        if self.index:
            with self.index as index:
                cost = index.state.progress(order.item).cost
            if cost.total.nano_usd > order.evidence.usage.nano_usd:
                wasted = f", of which {price(cost.wasted)} bought nothing" if cost.wasted.nano_usd else ""
                facts.append(("All attempts", price(cost.total) + wasted))
        return facts

    @cached_property
    def examples(self) -> list[Examples]:
        """The tests that it adds or changes."""
        return examples_of(self.summary, self.sources_of)

    @cached_property
    def history(self) -> History | None:
        """Its item's earlier attempts, and the owner's reply to this one."""
        return History.of(self.index, self.summary.proposal) if self.index else None
