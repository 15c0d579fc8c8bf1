"""Carry the tests with which a reviewer proved its objection into the item's next attempt."""

from dataclasses import dataclass
from typing import Self

from sowloop.core.records.evidence import Review
from sowloop.core.rules.objection import proven
from sowloop.core.usage import Usage
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.merging import WrittenPatch
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class Objection:
    """A reviewer's objection that the last attempt left standing. `patch` is its change to the tests."""

    review: Review
    patch: WrittenPatch

    @classmethod
    def standing(cls, attempt: Attempt) -> Self | None:
        """Return the objection that this attempt must answer, if there is one."""
        project = attempt.writer.project
        if attempt.contract.validation != "reviewer":
            return None
        with attempt.writer.index as index:
            judged = index.state.progress(attempt.job.start.terms.item).judged
            order = index.order(judged)[1] if judged else None
        review = order.evidence.review if order else None
        if not (order and review and review.tests and project.trees.holds(order.start.base.commit)):
            return None
        if not (proven(order.ruling) or (review.seen and order.ruling.verdict == "rejected")):
            return None
        reviewed = WitnessLoader(project.blobs).deliverable(project.trees, order.start.base, order.evidence.change)
        written = project.trees.apply(reviewed, project.blobs.get(review.tests))
        return cls(review, WrittenPatch(project.trees, reviewed, written))

    def against(self, attempt: Attempt, tree: str) -> Review | None:
        """Return the review as it applies to a newer deliverable, or None if its tests no longer fit into that."""
        project, joined = attempt.writer.project, self.patch.added_to(tree, attempt.contract)
        if joined is None or joined == tree:
            return None
        tests = project.blobs.put(project.trees.patch(tree, joined))
        return self.review.replace(tests=tests, seen=True, usage=Usage(), trace=None)
