"""The state of a work order, as it passes from one stage to the next."""

from dataclasses import dataclass, field, replace
from typing import Self

from sowloop.agents.outbox import Outbox
from sowloop.core.records.evidence import Evidence
from sowloop.core.records.ruling import Ruling
from sowloop.core.rules.observation import Observe
from sowloop.core.rules.verdict import decide
from sowloop.core.state.progress import failure_of
from sowloop.core.terms.contract import Contract
from sowloop.executor.job import AgentOutput, Job
from sowloop.log.writer import LogWriter
from sowloop.settings import Settings, hands_over
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class Attempt:
    """One try at an item: its job and contract, and all that the stages have found so far."""

    job: Job
    contract: Contract
    writer: LogWriter
    settings: Settings
    evidence: Evidence
    outbox: Outbox = field(default_factory=Outbox)
    produced: bool = False  # there is a deliverable, even if it changes nothing

    def observed(self, evidence: Evidence) -> Observe:
        """Return the runs that a piece of evidence holds, for the rules to read."""
        return WitnessLoader(self.writer.project.blobs).observed(evidence)

    def ruling_on(self, evidence: Evidence) -> Ruling:
        """Return the verdict that a piece of evidence would get."""
        return decide(self.contract, evidence, self.observed(evidence))

    def with_evidence(self, evidence: Evidence) -> Self:
        """Return the attempt with this evidence in place of its own."""
        return replace(self, evidence=evidence)

    def is_last(self, evidence: Evidence, ruling: Ruling | None = None) -> bool:
        """Say whether no agent would go on with this work, were it rejected. A `ruling` shows if it is a repeat."""
        start, budget = self.job.start, self.contract.sow.budget
        with self.writer.index as index:
            progress = index.state.progress(start.terms.item)
            if start.supplied:  # a rebuild has its attempt back, so an agent can mend what has newly failed
                return (
                    not start.supplied.rebuilds or index.order(start.supplied.rebuilds)[1].ruling.reason == "disputed"
                )
        repeats = ruling and progress.failure and progress.failure == failure_of(start, evidence.change, ruling)
        if repeats and not hands_over(self.settings.agents, start.agent, start.attempt):
            return True
        return start.attempt >= budget.attempts or budget.item_spent(progress.spent + evidence.usage)

    def with_output(self, output: AgentOutput) -> Self:
        """Return the attempt with an agent's deliverable, its conduct and its outbox."""
        blobs = self.writer.project.blobs
        outbox = Outbox(blobs.get(output.outbox)) if output.outbox and output.outbox in blobs else self.outbox
        conduct = outbox.applied_to(output.conduct)
        conduct = conduct.replace(outbox=output.outbox, notes=(*self.evidence.conduct.notes, *conduct.notes))
        evidence = self.evidence.replace(change=output.change, ran=output.ran, conduct=conduct)
        return replace(self, evidence=evidence, outbox=outbox, produced=True)
