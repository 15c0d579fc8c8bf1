"""Have a deliverable judged. The tests that other agents wrote for the item are put into it first.

A model's test must not throw work away. So each function here judges the tree with such tests in it, and if that is
rejected, may judge the worker's own tree in its place.
"""

from sowloop.core.records.evidence import Evidence
from sowloop.core.rules import independent, objection
from sowloop.executor.job import AgentRequest, JobSteps
from sowloop.executor.step import in_bounds
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.merging import WrittenPatch
from sowloop.pipeline.objections import Objection
from sowloop.review.closed import closed_goals
from sowloop.store.witness_loader import WitnessLoader


def judge_deliverable(attempt: Attempt, executor: JobSteps) -> Evidence:
    """Return the evidence about the tree that would land."""
    standing = Objection.standing(attempt) if _usable(attempt, attempt.evidence) else None
    if standing:
        return _with_reviewers_tests(attempt, executor, standing)
    return _with_writers_tests(attempt, executor, attempt.evidence, None)


def _with_reviewers_tests(attempt: Attempt, executor: JobSteps, standing: Objection) -> Evidence:
    """Judge work that answers an objection. If it now passes the reviewer's tests, they land with it."""
    own = standing.patch.removed_from(_tree_of(attempt, attempt.evidence))
    joined = standing.patch.added_to(own, attempt.contract)
    evidence = attempt.evidence
    if joined:
        judged = _with_writers_tests(attempt, executor, _with_tree(attempt, executor, evidence, joined), None)
        if attempt.ruling_on(judged).verdict != "rejected" or judged.review:
            return judged
        evidence = evidence.replace(ran=judged.ran)
    return _with_writers_tests(attempt, executor, _with_tree(attempt, executor, evidence, own), standing)


def _with_writers_tests(
    attempt: Attempt, executor: JobSteps, evidence: Evidence, standing: Objection | None
) -> Evidence:
    contract, project, tests = attempt.contract, attempt.writer.project, evidence.independent
    counted = _usable(attempt, evidence) and independent.qualify(contract, tests, attempt.observed(evidence))
    if not (counted and tests and tests.tests):
        return _judge(attempt, executor, evidence, standing)
    base, tree = attempt.job.start.base.tree, _tree_of(attempt, evidence)
    patch = WrittenPatch(project.trees, base, project.trees.apply(base, project.blobs.get(tests.tests)))
    own = _with_tree(attempt, executor, evidence, patch.removed_from(tree) if tests.seen else tree)
    joined = patch.added_to(own.change.tree, contract)
    if own.conduct.halt or not own.change.edited or joined is None:
        return _judge(attempt, executor, own, standing)
    judged = _with_tree(attempt, executor, own, joined)
    own = own.replace(ran=judged.ran)
    if not judged.conduct.halt:
        judged = _judge(attempt, executor, judged.replace(independent=tests.replace(included=True)), standing)
    if judged.conduct.halt:  # the next run goes on from this tree, so it must not hold tests that nobody has seen
        return own.replace(conduct=judged.conduct)
    if tests.ratified or not _worth_judging_alone(attempt, judged):
        return judged
    alone = _judge(attempt, executor, own, standing)
    return judged if attempt.ruling_on(alone).verdict == "rejected" and not alone.review else alone


def _worth_judging_alone(attempt: Attempt, joined: Evidence) -> bool:
    """Say whether work that was judged with the writer's tests in it could be proposed without them."""
    ruling = attempt.ruling_on(joined)
    if not any(grade.id == independent.GRADE and grade.reason for grade in ruling.checks):
        return ruling.verdict == "rejected" and not objection.proven(ruling)  # as when a linter fails on its file
    disputes = joined.conduct.dispute and joined.independent and joined.independent.seen
    return independent.disputable(attempt.contract, joined) and bool(disputes or attempt.is_last(joined, ruling))


def _judge(attempt: Attempt, executor: JobSteps, evidence: Evidence, standing: Objection | None) -> Evidence:
    closed = closed_goals(attempt.writer.index, attempt.contract, evidence.change, attempt.job.start.base.stack)
    evidence = evidence.replace(closed=closed)
    if attempt.contract.validation != "reviewer" or not _usable(attempt, evidence):
        return executor.judge(evidence)
    review = standing.against(attempt, _tree_of(attempt, evidence)) if standing else None
    judged = executor.judge(evidence.replace(review=review, final=attempt.is_last(evidence)))
    ruling = attempt.ruling_on(judged)
    if objection.proven(ruling) and ruling.verdict == "rejected" and attempt.is_last(judged, ruling):
        return executor.judge(judged.replace(final=True))  # the review used up the budget, or the failure repeats
    return judged


def _usable(attempt: Attempt, evidence: Evidence) -> bool:
    change, conduct = evidence.change, evidence.conduct
    return bool(change.edited) and in_bounds(attempt.contract, change) and not (conduct.halt or conduct.asked)


def _tree_of(attempt: Attempt, evidence: Evidence) -> str:
    project = attempt.writer.project
    return WitnessLoader(project.blobs).deliverable(project.trees, attempt.job.start.base, evidence.change)


def _with_tree(attempt: Attempt, executor: JobSteps, evidence: Evidence, tree: str) -> Evidence:
    """Return the evidence with another tree as its deliverable. On a fleet, a machine signs that tree too."""
    change = evidence.change
    if tree == change.tree:
        return evidence
    apart = attempt.contract.sow.checked_by == "another_worker"  # then a second author would leave no checker
    authors = tuple(signed.worker for signed in evidence.ran if apart)
    output = executor.act(AgentRequest.for_tree(tree, change.left_out, authors), evidence)
    if output.conduct.halt:
        return evidence.replace(conduct=evidence.conduct.replace(halt=output.conduct.halt))
    return evidence.replace(change=output.change, ran=output.ran)
