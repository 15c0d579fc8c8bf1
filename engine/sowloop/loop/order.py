"""One work order, from its start to its witness."""

from dataclasses import dataclass
from functools import cached_property

from sowloop.context import knowledge
from sowloop.context.outbox import Outbox
from sowloop.judge.change import unchanged
from sowloop.judge.site import Cancelled
from sowloop.loop.brief import Briefer
from sowloop.loop.modes import Walker
from sowloop.loop.proposal import follow_ups
from sowloop.model.attestation import verify_attested
from sowloop.model.contract import Contract
from sowloop.model.entry import Entry
from sowloop.model.errors import BadEvidence, InvalidFile
from sowloop.model.evidence import Evidence, Halt
from sowloop.model.keyring import Keyring
from sowloop.model.proposal import earned
from sowloop.model.records import Delta, WorkOrder
from sowloop.model.text import clip, visible
from sowloop.model.verdict import RULES, decide, decide_on_base
from sowloop.record.recorder import Recorder
from sowloop.runner.job import Executor, Job, Reins, Steps, Work
from sowloop.settings import Settings
from sowloop.store.witnessed import Witnessed


@dataclass
class Order:
    """A job whose start is in the log. Whatever happens, it ends with `carry_out` or `salvage`."""

    job: Job
    recorder: Recorder
    executor: Executor
    settings: Settings
    halt: Halt = "cancelled"  # what it means if the reins are pulled

    def __post_init__(self) -> None:
        self.project, self.ledger = self.recorder.project, self.recorder.ledger
        self.witnessed = Witnessed(self.project.blobs)
        self.outbox = Outbox()
        self.evidence = self._no_evidence()

    @cached_property
    def contract(self) -> Contract:
        return self.witnessed.contract(self.job.start.terms)

    def carry_out(self, reins: Reins) -> Entry:
        try:
            with self.executor.take(self.job, reins) as steps:
                self.evidence = steps.baseline()
                if self._needs_an_agent():
                    self._take(self._work(steps))
                    self.evidence = steps.judge(self.evidence)
        except Cancelled:
            return self._deposit(self.halt)
        return self._deposit(self.halt if self.evidence.conduct.halt == "cancelled" else None)

    def salvage(self, why: str = "") -> Entry:
        """Witness a run that the engine didn't live to finish, or that a fault of the machine cut short."""
        try:
            work = self.executor.salvage(self.job)
            if self.contract.item.mode:
                work = Walker(self.job, self.contract, self.recorder).salvaged(work)
            if work:
                self._take(work)
        except (BadEvidence, InvalidFile) as fault:
            why = f"{why} Its work could not be kept: {fault}".strip()
        if why:
            self.evidence = self.evidence.but(conduct=self.evidence.conduct.but(message=clip(visible(why), 2000)))
        return self._deposit("interrupted")

    def _needs_an_agent(self) -> bool:
        evidence = self.evidence
        return not (
            evidence.conduct.halt or decide_on_base(self.contract, evidence.setup, self.witnessed.observed(evidence))
        )

    def _work(self, steps: Steps) -> Work:
        briefer = Briefer(self.job.start, self.contract, self.evidence, self.ledger, self.settings)
        if self.contract.item.mode:
            return Walker(self.job, self.contract, self.recorder).work(steps, self.evidence, briefer.brief)
        return steps.act(briefer.brief(self.job.start.agent), self.evidence)

    def _take(self, work: Work) -> None:
        if work.outbox and work.outbox in self.project.blobs:
            self.outbox = Outbox(self.project.blobs.get(work.outbox))
        conduct = self.outbox.heard_in(work.conduct).but(outbox=work.outbox)
        self.evidence = self.evidence.but(change=work.change, ran=work.ran, conduct=conduct)

    def _attested(self, evidence: Evidence, keyring: Keyring) -> Evidence:
        """Evidence counts only from workers that are admitted now: an owner may have removed one meanwhile."""
        try:
            verify_attested(self.job.run, evidence, self.contract.sow, keyring)
        except BadEvidence as fault:
            conduct = evidence.conduct.but(halt="interrupted", message=f"the evidence was refused: {fault}")
            return self._no_evidence().but(conduct=conduct.but(usage=evidence.usage))
        return evidence

    def _no_evidence(self) -> Evidence:
        return Evidence(sandbox="", change=unchanged(self.job.start.base.tree, self.project.blobs))

    def _deposit(self, halt: Halt | None) -> Entry:
        job, contract, evidence = self.job, self.contract, self.evidence
        if halt:
            evidence = evidence.but(conduct=evidence.conduct.but(halt=halt))
        with self.ledger as ledger:
            evidence = self._attested(evidence, ledger.keyring)
            ruling = decide(contract, evidence, self.witnessed.observed(evidence))
            deltas: list[Delta] = []
            if ruling.then == "propose":
                deltas += earned(job.start.terms.item, contract, evidence.change, ruling)
                deltas += follow_ups(job, contract, self.outbox)
                deltas += knowledge.learnt(contract, ledger.fold, self.outbox, evidence.change)
            evidence = evidence.but(conduct=evidence.conduct.but(notes=(*evidence.conduct.notes, *self.outbox.notes)))
            proposal = tuple(dict.fromkeys(deltas))
            entry = self.recorder.append(
                WorkOrder(run=job.run, start=job.start, evidence=evidence, rules=RULES, ruling=ruling, deltas=proposal)
            )
        self.executor.finish(job, suspended=ruling.suspends)
        return entry
