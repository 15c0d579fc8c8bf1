"""Choose the tree that an attempt starts from, and compose what its agent is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sowloop.agents.permissions.enforcement import unreadable
from sowloop.agents.prompt import PromptInputs, compose, for_step
from sowloop.agents.writer_prompt import for_test_writer
from sowloop.core.records.evidence import Conduct, Evidence
from sowloop.core.records.kinds import StepTaken, WorkOrder
from sowloop.core.state.progress import RATIFY
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.ontology.modes import Mode
from sowloop.core.usage import Usage
from sowloop.executor.job import AgentOutput, AgentRequest
from sowloop.ontology import view
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.carrying import Carried, carry
from sowloop.pipeline.objections import Objection
from sowloop.settings import for_attempt

_ONLY_CHECKED = "the agent had finished before the last run was interrupted, so only the checks ran again"


@dataclass(frozen=True)
class Finished:
    """An agent's finished work from an earlier run, and the request that delivers its tree again with no agent."""

    request: AgentRequest
    conduct: Conduct
    note: str  # why no agent ran

    @classmethod
    def of(cls, order: WorkOrder, tree: str, contract: Contract, note: str) -> Self:
        """Return the work of an earlier order, which is `tree` on today's base."""
        # Were another worker to deliver the tree, its author would be free to check it.
        authors = tuple(one.worker for one in order.evidence.ran if contract.sow.checked_by == "another_worker")
        return cls(AgentRequest.for_tree(tree, order.evidence.change.left_out, authors), order.evidence.conduct, note)

    def joined(self, delivered: AgentOutput) -> AgentOutput:
        """Return the delivery with all that the agent said. What it spent is in the earlier run's witness."""
        if delivered.conduct.halt and not delivered.change.edited:  # no worker could deliver it
            return delivered
        conduct = self.conduct.replace(halt=delivered.conduct.halt, usage=Usage(), ms=0, steps=(), notes=(self.note,))
        conduct = conduct.replace(planned=False)  # whether its outbox is still a valid plan is decided afresh
        if self.conduct.halt == "agent_fault":  # no worker or model could check it, and the message says only that
            conduct = conduct.replace(message="", retry_at=None)
        return delivered.replace(conduct=conduct, outbox=conduct.outbox)


class RequestBuilder:
    """Builds an attempt's requests to agents, from its baseline and from the item's earlier work orders."""

    def __init__(self, attempt: Attempt) -> None:
        self.job, self.contract, self.settings = attempt.job, attempt.contract, attempt.settings
        self.baseline = attempt.evidence
        self.index, self._attempt = attempt.writer.index, attempt

    @cached_property
    def fresh(self) -> str:
        """The base, with the item's own files."""
        return self.index.project.trees.write(self.job.start.base.tree, self.contract.files)

    def for_agent(self, agent: str) -> AgentRequest:
        """Return the request that has this agent work on the whole item."""
        project, base, agents = self.index.project, self.job.start.base.tree, self.settings.agents
        with self.index as index:
            progress = index.state.progress(self.job.start.terms.item)
            background = view.background(self.contract, index.state, project.trees, base, self.settings)
        fresh, kept = self.fresh, self._order(progress.kept)
        tree, unmerged = self._carried(kept)
        previous, last = self._order(progress.judged), self._order(progress.last)
        if previous and previous.evidence.conduct.call == RATIFY:
            previous = None  # only the test writer ran
        objection = Objection.standing(self._attempt) if tree != fresh else None
        if objection:
            tree = objection.patch.added_to(tree, self.contract) or tree
        baseline = self.baseline
        if self._withholds:
            baseline = baseline.replace(runs=())
            previous = previous and _without_output(previous)
        inputs = PromptInputs(
            self.contract,
            baseline,
            previous=previous,
            leaked=last.evidence.change.leaked if last and last.ruling.suspends else (),
            carried=tree != fresh,
            unmerged=unmerged.decode(errors="replace"),
            word=progress.word,
            answers=progress.answers,
            reviews=progress.reviews,
            background=background,
            independent=self.baseline.independent,
            objection=objection.review if objection else None,
            outbox=not agents[for_attempt(agents, agent, self.job.start.attempt)].built_in,
        )
        resume = self._resumes(last, tree, fresh)
        return AgentRequest(
            agent=agent,
            prompt=compose(inputs, project.blobs),
            tree=tree,
            resume=resume,
            generated=self._generated,
            left_out=kept.evidence.change.left_out if kept and tree != fresh else (),
        )

    @property
    def test_writer(self) -> str:
        """The agent that writes the item's independent tests."""
        return self.settings.test_writer or self.job.start.agent

    def for_test_writer(self, first_try: Evidence | None) -> AgentRequest:
        """Return the request for independent tests. `first_try` has the runs of an earlier one that gave no goal."""
        project, base, agents = self.index.project, self.job.start.base.tree, self.settings.agents
        with self.index as index:
            progress = index.state.progress(self.job.start.terms.item)
            background = view.background(self.contract, index.state, project.trees, base, self.settings)
        if first_try and self._withholds:
            first_try = first_try.replace(runs=())
        outbox = not agents[for_attempt(agents, self.test_writer, self.job.start.attempt)].built_in
        inputs = PromptInputs(
            self.contract,
            self.baseline,
            word=progress.word,
            answers=progress.answers,
            background=background,
            outbox=outbox,
        )
        return AgentRequest(
            agent=self.test_writer,
            role="test_writer",
            prompt=for_test_writer(inputs, first_try, project.blobs),
            tree=self.fresh,
            generated=self._generated,
        )

    def finished(self) -> Finished | None:
        """Return the work of an agent that came to its end in this attempt, if the checks on it were interrupted."""
        with self.index as index:
            progress = index.state.progress(self.job.start.terms.item)
        kept, last, start = self._order(progress.kept), self._order(progress.last), self.job.start
        if not (kept and last and kept.ruling.suspends) or (progress.retries and progress.word):
            return None  # an owner's note with a retry is for the agent
        if last != kept and last.ruling.reason != "interrupted":
            return None
        change, conduct = kept.evidence.change, kept.evidence.conduct
        if not conduct.stop or conduct.asked or kept.start.attempt != start.attempt:
            return None
        tree, unmerged = self._carried(kept)
        in_scope = not change.barred and all(map(self.contract.writable, change.edited))
        if change.leaked or unmerged or (change.edited and tree == self.fresh) or not in_scope:
            return None
        return Finished.of(kept, tree, self.contract, _ONLY_CHECKED)

    def for_step(self, mode: Mode, name: str, earlier: Sequence[StepTaken]) -> AgentRequest:
        """Return the request for one step of a mode, which is told how the `earlier` steps went."""
        request = self.for_agent(mode.steps[name].agent or self.job.start.agent)
        if self._withholds:
            earlier = [taken.replace(detail=None) for taken in earlier]
        return request.replace(prompt=for_step(request.prompt, mode, name, earlier, self.index.project.blobs))

    @property
    def _generated(self) -> tuple[str, ...]:
        return tuple(sorted({path for run in self.baseline.runs for path in run.created}))

    @property
    def _withholds(self) -> bool:
        """Whether the checks' output is kept from the agent, since it could quote a path that is denied."""
        return bool(unreadable(self.settings, self.contract, self.job.allowed))

    def _carried(self, kept: WorkOrder | None) -> Carried:
        return carry(self.index.project, self.contract, kept, self.fresh) if kept else Carried(self.fresh)

    def _resumes(self, last: WorkOrder | None, tree: str, fresh: str) -> bool:
        """Say whether the agent can go on where it stopped: that takes the same task, and the tree that it left."""
        if last is None or not last.ruling.suspends or last.start.terms.revision != self.job.start.terms.revision:
            return False
        change = last.evidence.change
        return not change.leaked and tree == (change.tree if change.edited else fresh)

    def _order(self, id: str | None) -> WorkOrder | None:
        return self.index.order(id)[1] if id else None


def _without_output(order: WorkOrder) -> WorkOrder:
    grades = tuple(grade.replace(notes=()) for grade in order.ruling.checks)
    return order.replace(evidence=order.evidence.replace(runs=()), ruling=order.ruling.replace(checks=grades))
