"""The steps of one job, each taken by a worker."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sowloop.fleet.customs import Customs
from sowloop.fleet.letters import Request
from sowloop.fleet.messages import Call
from sowloop.fleet.office import Office
from sowloop.fleet.posting import Errand, Host, Posting
from sowloop.fleet.tab import Owed, Tab
from sowloop.fleet.trust import Mandate
from sowloop.fleet.watch import Halted
from sowloop.harness.tracer import TRACE
from sowloop.judge.site import Cancelled
from sowloop.model.contract import Contract
from sowloop.model.data import Record
from sowloop.model.evidence import Conduct, Evidence
from sowloop.runner.job import Brief, Reins, Work
from sowloop.runner.journal import Journal
from sowloop.settings import Settings
from sowloop.settings.agents import for_attempt
from sowloop.store.blobs import Blobs
from sowloop.store.files import remove, write_durably

T = TypeVar("T")


class Notes(Record):
    """All that a coordinator would need to witness a job, if it died now."""

    work: Work  # the last that was delivered
    owed: Owed = Owed()
    awaited: int = 0  # the step whose agent is at work, if one is


class FleetSteps:
    def __init__(self, office: Office, settings: Settings, mandate: Mandate, contract: Contract, reins: Reins) -> None:
        job = mandate.job
        self._project, self._settings, self._mandate, self._contract = office.project, settings, mandate, contract
        self._cancel = reins.cancel
        self._customs = Customs(office, job, contract)
        self._journal = Journal(office.project.state, job)
        self._work = Work(change=self._customs.unchanged, conduct=Conduct())
        self._request = Request(step="baseline")
        self._tab = Tab(reins.meter, self._note)
        self._posting = Posting(office, job.run, reins, self._tab)
        self._reported = 0  # losses

    def close(self) -> None:
        self._posting.close()

    def baseline(self) -> Evidence:
        try:
            return self._perform(Request(step="baseline"), self._customs.baseline)
        except Halted as halted:
            return Evidence(sandbox="", change=self._work.change, conduct=halted.conduct)

    def act(self, brief: Brief, baseline: Evidence) -> Work:
        blobs, trace = self._project.blobs, self._journal.agent / TRACE
        if not brief.resume:
            remove(trace)
        earlier = blobs.put(trace.read_bytes()) if trace.exists() else None
        last = self._work = Work(change=self._work.change, conduct=Conduct(), ran=self._work.ran)
        try:
            work = self._perform(
                self._on(brief.tree, Request(step="act", brief=brief, trace=earlier)), self._customs.work
            )
            work = work.but(ran=(*last.ran, *work.ran))
        except Halted as halted:
            work = last.but(conduct=halted.conduct)
        except Cancelled:
            work = last.but(conduct=Conduct(halt="cancelled"))
        if work.conduct.halt == "cancelled" and not self._cancel.is_set():
            work = work.but(conduct=work.conduct.but(halt="interrupted", message="its worker was stopped"))
        self._work = work.but(conduct=self._with_losses(work.conduct))
        keep_trace(self._journal, self._work, blobs)
        self._note(Owed(), awaiting=False)
        return self._work

    def judge(self, evidence: Evidence) -> Evidence:
        given = evidence.but(ran=self._work.ran)
        if given.conduct.halt:
            return given
        conduct = given.conduct.but(context=None, trace=None, output=None, outbox=None)  # a checker needs none of these
        asked = Evidence(sandbox="", change=given.change, conduct=conduct)
        request = Request(step="judge", tree=given.change.tree, patch=given.change.patch, evidence=asked)
        try:
            judged = self._perform(request, partial(self._customs.judged, given))
        except Halted as halted:
            judged = given.but(conduct=given.conduct.but(halt=halted.conduct.halt, message=halted.conduct.message))
        return judged.but(conduct=self._with_losses(judged.conduct))

    def _on(self, tree: str, request: Request) -> Request:
        patch = self._project.trees.patch(self._mandate.job.start.base.tree, tree)
        return request.but(tree=tree, patch=self._project.blobs.put(patch))

    def _perform(self, request: Request, accept: Callable[[Call, Host], T]) -> T:
        hidden = tuple(blob for _, blob in self._mandate.job.start.terms.hidden) if request.checks else ()
        request = self._request = request.but(number=self._request.number + 1, hidden=hidden)
        reviewed = request.step == "judge" and self._contract.validation == "reviewer"
        spends = reviewed or bool(request.brief and request.brief.agent)
        errand = Errand(request, spends, partial(self._unfit, request), partial(self._customs.wrap, self._mandate))
        try:
            return self._posting.perform(errand, accept)
        except (Halted, Cancelled):
            self._tab.write_off()
            raise

    def _unfit(self, request: Request, host: Host) -> str | None:
        start, mandate = self._mandate.job.start, self._mandate
        if request.step != "judge":
            first = (request.brief and request.brief.agent) or start.agent
            needed: str | None = for_attempt(self._settings.agents, first, start.attempt)
        elif self._contract.sow.checked_by == "another_worker" and host.worker in (a.worker for a in self._work.ran):
            return "it ran the agent, and the SOW requires another worker for the checks"
        else:
            needed = mandate.reviewer if self._contract.validation == "reviewer" else None
        if needed and mandate.agents[needed].modelled and needed not in host.hello.agents:
            return f"its own sowloop.yaml must say where the model of {needed} is"
        return None

    def _with_losses(self, conduct: Conduct) -> Conduct:
        losses = self._posting.losses[self._reported :]
        self._reported += len(losses)
        notes = (*conduct.notes, *(f"a step was taken from worker {loss}" for loss in losses))
        return conduct.but(usage=conduct.usage + self._tab.settle(), notes=notes)

    def _note(self, owed: Owed, *, awaiting: bool = True) -> None:
        awaited = self._request.number if awaiting and self._request.step == "act" else 0
        write_durably(self._journal.remote, Notes(work=self._work, owed=owed, awaited=awaited).encode())


def keep_trace(journal: Journal, work: Work, blobs: Blobs) -> None:
    """An agent that was suspended takes its conversation up from its trace, on whichever worker comes next."""
    if work.conduct.trace and work.conduct.trace in blobs:
        journal.agent.mkdir(parents=True, exist_ok=True)
        (journal.agent / TRACE).write_bytes(blobs.get(work.conduct.trace))
