"""Drive one work order through its stages, and see that it ends with a witness whatever happens."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sowloop.agents.assignment import MAX_MESSAGE
from sowloop.core.errors import BadEvidence, SowloopError
from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Evidence, Halt
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.terms.contract import Contract
from sowloop.core.text import clip, visible
from sowloop.executor.job import Executor, Job, JobControl
from sowloop.executor.journal import Journal, Receipts
from sowloop.log.writer import LogWriter
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.independent_tests import TestWriter
from sowloop.pipeline.producers import producer_for
from sowloop.pipeline.stages import run_stages
from sowloop.pipeline.witness import record
from sowloop.settings import Settings
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.change import unchanged
from sowloop.workspace.session import Cancelled

FAULTS = (SowloopError, OSError, sqlite3.OperationalError)
"""The errors that the loop expects from files, programs and the machine. Any other is a bug."""


@dataclass
class Pipeline:
    """A job whose `started` record is in the log. Either `run` or `salvage` must end it."""

    job: Job
    writer: LogWriter
    executor: Executor
    settings: Settings
    halt_reason: Halt = "cancelled"  # recorded in the witness if the job is stopped early

    @cached_property
    def contract(self) -> Contract:
        """The terms that the job started under."""
        return WitnessLoader(self.writer.project.blobs).contract(self.job.start.terms)

    def run(self, control: JobControl) -> Entry:
        """Run the stages, and return the witness."""
        receipts = Receipts(Journal(self.writer.project.state, self.job).receipts, control.meter)
        attempt = self._blank()
        try:
            with self.executor.take(self.job, replace(control, meter=receipts)) as executor:
                for advanced in run_stages(attempt, executor):
                    attempt = advanced
            stopped = attempt.evidence.conduct.halt == "cancelled"
        except Cancelled:
            stopped = True
            attempt = _with_saved_tests(attempt)
        return self._finish(_with_conduct(attempt, halt=self.halt_reason) if stopped else attempt)

    def salvage(self, why: str = "") -> Entry:
        """Witness a run that the engine didn't live to finish, or that a fault of the machine cut short."""
        attempt, lost = self._blank(), False
        try:
            self._restore_base()
            output = self.executor.salvage(self.job)
            if self.contract.needs_test_writer:
                tests, output = TestWriter(attempt).salvage(output)
                attempt = attempt.with_evidence(attempt.evidence.replace(independent=tests))
            output = producer_for(attempt).salvage(output)
            attempt = attempt.with_output(output) if output else attempt
        except FAULTS as fault:  # it may never pass, and a run that stayed open would stop the whole loop
            lost = True
            why = f"{why} Its work could not be kept: {fault}".strip()
            with suppress(*FAULTS):
                attempt = _with_saved_tests(attempt)
        conduct, why = attempt.evidence.conduct, clip(visible(why), MAX_MESSAGE)
        if why and conduct.stop:  # a finished agent's own message goes on to the run that checks its work
            attempt = _with_conduct(attempt, notes=(*conduct.notes, why))
        elif why:
            attempt = _with_conduct(attempt, message=why)
        return self._finish(_with_conduct(attempt, halt="interrupted"), lost=lost)

    def _restore_base(self) -> None:
        """Make a stacked base's tree again if the cache has lost it. No commit holds that tree."""
        project, base = self.writer.project, self.job.start.base
        if base.patch and not project.trees.holds(base.tree):
            WitnessLoader(project.blobs).base(project.trees, base)

    def _blank(self) -> Attempt:
        evidence = Evidence(sandbox="", change=unchanged(self.job.start.base.tree, self.writer.project.blobs))
        return Attempt(self.job, self.contract, self.writer, self.settings, evidence)

    def _finish(self, attempt: Attempt, *, lost: bool = False) -> Entry:
        """Record the attempt. If its work is `lost`, its agent can't go on from its trace."""
        with self.writer.index:
            try:
                entry = record(attempt)
            except BadEvidence as fault:  # such as that of a worker whom an owner has removed meanwhile
                lost = True
                why = clip(visible(f"the evidence was refused: {fault}"), MAX_MESSAGE)
                usage = attempt.evidence.usage
                entry = record(_with_conduct(self._blank(), halt="interrupted", message=why, usage=usage))
        assert isinstance(entry.body, WorkOrder)
        self.executor.finish(self.job, suspended=entry.body.ruling.suspends and not lost)
        return entry


def _with_saved_tests(attempt: Attempt) -> Attempt:
    """Add the independent tests that the journal holds, if the run ended before the evidence got them."""
    if attempt.evidence.independent or not attempt.contract.needs_test_writer:
        return attempt
    return attempt.with_evidence(attempt.evidence.replace(independent=TestWriter(attempt).salvage(None)[0]))


def _with_conduct(attempt: Attempt, **changes: Any) -> Attempt:
    return attempt.with_evidence(attempt.evidence.replace(conduct=attempt.evidence.conduct.replace(**changes)))
