"""The stages of a work order, in order.

0. admit        The scheduler authorises the item, chooses its base, and appends `started` (`scheduler/loop.py`).
1. baseline     Run `setup` and the checks on the base. If that settles the verdict, no agent runs.
2. write tests  For an item that is only prose, have another agent write its tests (`independent_tests.py`).
3. produce      Get a deliverable from an agent, from the steps of a mode, or from a supplied patch (`producers.py`).
4. evaluate     Run the checks on it, analyse and measure its diff, and ask the reviewer (`judging.py`).
5. record       Decide the verdict and append the witness, however the stages before have ended (`witness.py`).
6. land         Once an owner approves: check again, and commit (`review/applying.py`).

Stages 1 to 4 are `STAGES`, below, and a new one goes in that list. A stage runs nothing itself: it asks the executor,
which is this machine or a fleet. The verdict is decided by `core/rules/verdict.py`.
"""

from collections.abc import Iterator
from typing import Protocol

from sowloop.core.rules.verdict import decide_on_base, needs_no_more
from sowloop.executor.job import JobSteps
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.independent_tests import TestWriter
from sowloop.pipeline.judging import judge_deliverable
from sowloop.pipeline.plans import parts_done
from sowloop.pipeline.producers import producer_for


class Stage(Protocol):
    """One step of a work order, which adds to its evidence."""

    name: str

    def applies(self, attempt: Attempt) -> bool:
        """Say whether the attempt needs this stage, given what the earlier ones found."""

    def run(self, attempt: Attempt, executor: JobSteps) -> Attempt:
        """Return the attempt with what this stage found. Raises Cancelled if the job is stopped."""


class Baseline:
    """Shows how the checks stand before any work, so that a goal is seen to fail."""

    name = "baseline"

    def applies(self, attempt: Attempt) -> bool:
        """Every work order has a baseline."""
        return True

    def run(self, attempt: Attempt, executor: JobSteps) -> Attempt:
        """Run `setup` and the checks on the base."""
        return attempt.with_evidence(executor.baseline().replace(parts=parts_done(attempt)))


class WriteTests:
    """Has a separate agent write tests for an item that has no goal."""

    name = "write tests"

    def applies(self, attempt: Attempt) -> bool:
        """The SOW asks for it with `independent_tests`. A machine with no agent judges without such tests."""
        return attempt.contract.needs_test_writer and bool(attempt.settings.agents) and _needs_an_agent(attempt)

    def run(self, attempt: Attempt, executor: JobSteps) -> Attempt:
        """Write the tests, or take them from an earlier attempt, and qualify them."""
        return attempt.with_evidence(TestWriter(attempt).provide(executor))


class Produce:
    """Has the work done."""

    name = "produce"

    def applies(self, attempt: Attempt) -> bool:
        """No agent is paid for where the base settles the verdict, or a person must answer first."""
        return _needs_an_agent(attempt)

    def run(self, attempt: Attempt, executor: JobSteps) -> Attempt:
        """Get a deliverable from the item's producer."""
        return attempt.with_output(producer_for(attempt).produce(executor))


class Evaluate:
    """Gathers the evidence about the deliverable."""

    name = "evaluate"

    def applies(self, attempt: Attempt) -> bool:
        """Whatever a producer left is judged, however it stopped."""
        return attempt.produced

    def run(self, attempt: Attempt, executor: JobSteps) -> Attempt:
        """Have the executor judge it, by the contract and by the goals of items that were closed lately."""
        return attempt.with_evidence(judge_deliverable(attempt, executor))


STAGES: tuple[Stage, ...] = (Baseline(), WriteTests(), Produce(), Evaluate())


def run_stages(attempt: Attempt, executor: JobSteps) -> Iterator[Attempt]:
    """Yield the attempt after each stage that applies, so that the caller keeps the last if the job is stopped."""
    for stage in STAGES:
        if stage.applies(attempt):
            attempt = stage.run(attempt, executor)
            yield attempt


def _needs_an_agent(attempt: Attempt) -> bool:
    evidence = attempt.evidence
    if evidence.conduct.halt or evidence.conduct.asked:
        return False
    observe = attempt.observed(evidence)
    if decide_on_base(attempt.contract, evidence.setup, observe):
        return False
    return not (evidence.parts and needs_no_more(attempt.contract, observe))
