"""Where a deliverable comes from: one agent, the steps of a mode, or a patch that was supplied."""

from dataclasses import dataclass
from typing import Protocol

from sowloop.core.records.kinds import Supplied
from sowloop.executor.job import AgentOutput, AgentRequest, JobSteps
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.modes import ModeProducer
from sowloop.pipeline.plans import is_plan_only
from sowloop.pipeline.request import Finished, RequestBuilder


class Producer(Protocol):
    """A source of deliverables. Scope, checks and witness are the same for all of them."""

    def produce(self, executor: JobSteps) -> AgentOutput:
        """Return the deliverable, and how the work on it went."""

    def salvage(self, left: AgentOutput | None) -> AgentOutput | None:
        """Return all that was done before the engine died. `left` is what the executor found of the last agent."""


@dataclass(frozen=True)
class AgentProducer:
    """Has one agent do the whole item."""

    attempt: Attempt

    def produce(self, executor: JobSteps) -> AgentOutput:
        """Run the agent, unless it had finished when an earlier run was interrupted."""
        requests = RequestBuilder(self.attempt)
        finished = requests.finished()
        if finished:
            return finished.joined(executor.act(finished.request, self.attempt.evidence))
        request = requests.for_agent(self.attempt.job.start.agent)
        output = executor.act(request, self.attempt.evidence)
        if output.change.edited and output.change.tree == request.tree and is_plan_only(self.attempt, output):
            # It left a failed attempt's work as it found it. That work must not cost it the plan.
            fresh = executor.act(AgentRequest.for_tree(requests.fresh), self.attempt.evidence)
            return output if fresh.conduct.halt else output.replace(change=fresh.change, ran=fresh.ran)
        return output

    def salvage(self, left: AgentOutput | None) -> AgentOutput | None:
        """Return what the agent left, which is all that there is."""
        return left


@dataclass(frozen=True)
class SuppliedProducer:
    """Delivers the patch that the work order started with, and runs no agent."""

    attempt: Attempt
    supplied: Supplied

    def produce(self, executor: JobSteps) -> AgentOutput:
        """Have the patched base described as a deliverable. A rebuild keeps all that its agent said of the work."""
        index, base = self.attempt.writer.index, self.attempt.job.start.base
        trees = index.project.trees
        tree = trees.apply(base.tree, index.project.blobs.get(self.supplied.patch))
        if not self.supplied.rebuilds:  # its author may never have had the item's own files
            changed = trees.changed(base.tree, tree)
            files = {path: data for path, data in self.attempt.contract.files.items() if path not in changed}
            return executor.act(AgentRequest.for_tree(trees.write(tree, files)), self.attempt.evidence)
        earlier = index.order(self.supplied.rebuilds)[1]
        note = f"this is the work of {self.supplied.rebuilds[:12]}, rebuilt on a new base; no agent ran"
        finished = Finished.of(earlier, tree, self.attempt.contract, note)
        return finished.joined(executor.act(finished.request, self.attempt.evidence))

    def salvage(self, left: AgentOutput | None) -> AgentOutput | None:
        """Return nothing, since no work was done that could be lost."""
        return None


def producer_for(attempt: Attempt) -> Producer:
    """Return the producer of a supplied deliverable, or else the one that the item asks for."""
    if attempt.job.start.supplied:
        return SuppliedProducer(attempt, attempt.job.start.supplied)
    return ModeProducer(attempt) if attempt.contract.item.mode else AgentProducer(attempt)
