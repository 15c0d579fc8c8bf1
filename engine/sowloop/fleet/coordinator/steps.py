"""The steps of one job, each taken by a worker."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sowloop.agents.assignment import AgentRole
from sowloop.core.encoding import Record
from sowloop.core.errors import MachineFault
from sowloop.core.records.evidence import Conduct, Evidence
from sowloop.core.terms.contract import Contract
from sowloop.executor.job import AgentOutput, AgentRequest, JobControl
from sowloop.executor.journal import Journal
from sowloop.fleet.coordinator.dispatch import Assignee, DispatchedStep, Dispatcher, Halted, LeaseMeter
from sowloop.fleet.coordinator.replies import ReplyVerifier
from sowloop.fleet.coordinator.service import Service
from sowloop.fleet.messages import Call
from sowloop.fleet.payloads import Payload, StepRequest
from sowloop.fleet.sealed_job import SealedJob
from sowloop.settings import Settings, for_attempt
from sowloop.store.files import remove, write_durably
from sowloop.workspace.session import Cancelled

T = TypeVar("T")


class RemoteProgress(Record):
    """All that a coordinator would need to witness a job, if it died now."""

    work: AgentOutput  # the last that was delivered
    awaited: int = 0  # the step whose agent is at work, if one is


class FleetSteps:
    """Sends each step of a job to a worker, and keeps what comes back in the job's journal."""

    def __init__(
        self, service: Service, settings: Settings, sealed_job: SealedJob, contract: Contract, control: JobControl
    ) -> None:
        job = sealed_job.job
        self._project, self._settings, self._cancel = service.project, settings, control.cancel
        self._sealed_job, self._contract = sealed_job, contract
        self._verifier = ReplyVerifier(service, job, contract)
        self._journal = Journal(service.project.state, job)
        self._work = AgentOutput(change=self._verifier.unchanged, conduct=Conduct())
        self._request = StepRequest(step="baseline")
        self._lease_meter = LeaseMeter(control.meter, self._before_spending)
        self._dispatcher = Dispatcher(service, job.run, control, self._lease_meter)
        self._reported = 0  # losses
        self._authors: tuple[str, ...] = ()  # of the proposal that is to be checked again
        self._role: AgentRole = "worker"  # of the last agent that was asked for

    def close(self) -> None:
        """Release the job's worker."""
        self._dispatcher.close()

    def baseline(self) -> Evidence:
        """Have a worker run `setup` and the checks on the base."""
        try:
            evidence = self._perform(StepRequest(step="baseline"), self._verifier.baseline)
            return evidence.replace(conduct=evidence.conduct.replace(notes=self._sealed_job.external.gaps))
        except Halted as halted:
            return Evidence(sandbox="", change=self._work.change, conduct=halted.conduct)

    def act(self, agent_request: AgentRequest, baseline: Evidence) -> AgentOutput:
        """Have a worker run an agent. If the step is halted, the last delivered work is returned with the reason."""
        blobs, trace = self._project.blobs, self._journal.trace
        if self._work.change.edited and self._role == "worker" and not (agent_request.agent or agent_request.step):
            return self._describe(agent_request)
        if not agent_request.resume:
            remove(trace)
        earlier = blobs.put(trace.read_bytes()) if trace.exists() else None
        # What a test writer left is no deliverable, so it must not stand in for one if this step is halted.
        change = self._verifier.unchanged if self._role == "test_writer" else self._work.change
        self._role = agent_request.role
        last = self._work = AgentOutput(change=change, conduct=Conduct(), ran=self._work.ran)
        request = self._on(agent_request.tree, StepRequest(step="act", agent_request=agent_request, trace=earlier))
        try:
            work = self._perform(request, self._verifier.work)
            work = work.replace(ran=(*last.ran, *work.ran))
        except Halted as halted:
            work = last.replace(conduct=halted.conduct)
        except Cancelled:
            work = last.replace(conduct=Conduct(halt="cancelled"))
        if work.conduct.halt == "cancelled" and not self._cancel.is_set():
            work = work.replace(conduct=work.conduct.replace(halt="interrupted", message="its worker was stopped"))
        self._work = work.replace(conduct=self._with_losses(work.conduct))
        self._journal.keep_trace(self._work.conduct.trace, blobs)
        self._save_progress(0)
        return self._work

    def judge(self, evidence: Evidence) -> Evidence:
        """Have one worker run the checks on the deliverable, analyse its diff and ask the reviewer."""
        given = evidence.replace(ran=self._work.ran)
        unjudged = given.replace(closed=(), review=None)  # it bears the signature on the baseline, which covers neither
        if given.conduct.halt:
            return unjudged
        # A checker needs none of these blobs.
        conduct = given.conduct.replace(context=None, trace=None, output=None, outbox=None)
        tests = given.independent and given.independent.replace(conduct=Conduct())
        asked = Evidence(sandbox="", change=given.change, conduct=conduct, closed=given.closed, independent=tests)
        asked = asked.replace(review=given.review, final=given.final)
        request = StepRequest(step="judge", tree=given.change.tree, patch=given.change.patch, evidence=asked)
        try:
            judged = self._perform(request, partial(self._verifier.judged, given))
        except Halted as halted:
            halt = halted.conduct
            judged = unjudged.replace(conduct=given.conduct.replace(halt=halt.halt, message=halt.message))
        return judged.replace(conduct=self._with_losses(judged.conduct))

    def recheck(self, given: Evidence, authors: tuple[str, ...]) -> Evidence:
        """Have one worker run the checks on a merged proposal. Raises MachineFault if none could."""
        self._authors = authors
        request = StepRequest(step="recheck", tree=given.change.tree, patch=given.change.patch, evidence=given)
        try:
            return self._perform(request, partial(self._verifier.rechecked, given))
        except Halted as halted:
            raise MachineFault(halted.conduct.message) from None

    def _describe(self, agent_request: AgentRequest) -> AgentOutput:
        """Have another version of the delivered tree signed. The agent's own stays the one that a crash would keep."""
        request = self._on(agent_request.tree, StepRequest(step="act", agent_request=agent_request))
        try:
            work = self._perform(request, self._verifier.work)
        except Halted as halted:
            return self._work.replace(conduct=halted.conduct)
        self._work = self._work.replace(ran=(*self._work.ran, *work.ran))
        return work.replace(ran=self._work.ran)

    def _on(self, tree: str, request: StepRequest) -> StepRequest:
        patch = self._project.trees.patch(self._sealed_job.job.start.base.tree, tree)
        return request.replace(tree=tree, patch=self._project.blobs.put(patch))

    def _perform(self, request: StepRequest, accept: Callable[[Call], T]) -> T:
        hidden = tuple(blob for _, blob in self._sealed_job.job.start.terms.hidden) if request.checks else ()
        request = self._request = request.replace(number=self._request.number + 1, hidden=hidden)
        reviewed = request.step == "judge" and self._contract.validation == "reviewer"
        spends = reviewed or bool(request.agent_request and request.agent_request.agent)
        step = DispatchedStep(request, spends, partial(self._unfit, request), self._wrap)
        try:
            return self._dispatcher.perform(step, accept)
        except (Halted, Cancelled):
            self._lease_meter.close(lost=True)
            raise

    def _unfit(self, request: StepRequest, assignee: Assignee) -> str | None:
        sealed_job, asked = self._sealed_job, request.agent_request
        start, authors = sealed_job.job.start, {*self._authors, *(signed.worker for signed in self._work.ran)}
        if asked and asked.authors and assignee.worker not in asked.authors:
            return "only the worker that ran the agent may deliver its finished work"
        if request.step not in ("judge", "recheck"):
            first = (asked and asked.agent) or start.agent
            needed: str | None = for_attempt(self._settings.agents, first, start.attempt)
        elif not (request.evidence and request.evidence.change.changed):
            return None  # it only qualifies independent tests on the base, which says nothing of anyone's change
        elif self._contract.sow.checked_by == "another_worker" and assignee.worker in authors:
            return "it ran the agent, and the SOW requires another worker for the checks"
        elif request.step == "recheck":
            return None
        else:
            reviewer = sealed_job.reviewer if self._contract.validation == "reviewer" else None
            needed = reviewer and for_attempt(self._settings.agents, reviewer, start.attempt)
        if needed and sealed_job.agents[needed].modelled and needed not in assignee.hello.agents:
            return f"its own sowloop.yaml must say where the model of {needed} is"
        return None

    def _with_losses(self, conduct: Conduct) -> Conduct:
        losses = self._dispatcher.losses[self._reported :]
        self._reported += len(losses)
        notes = (*conduct.notes, *(f"a step was taken from worker {loss}" for loss in losses))
        return conduct.replace(notes=notes)

    def _save_progress(self, awaited: int) -> None:
        write_durably(self._journal.remote, RemoteProgress(work=self._work, awaited=awaited).encode())

    def _before_spending(self) -> None:
        if self._request.step == "act":
            self._save_progress(self._request.number)

    def _wrap(self, request: StepRequest, assignee: Assignee) -> Payload:
        """Pack a step, with the job itself and its base unless the worker has them."""
        trees, pack = self._project.trees, b""
        if not assignee.has_job:
            assignee.has_job = True
            request = request.replace(sealed_job=self._sealed_job)
            wanted = [tree for tree in self._sealed_job.trees if tree not in assignee.hello.bases]
            if wanted:
                revisions = "\n".join((*wanted, *(f"^{held}" for held in assignee.hello.bases if trees.holds(held))))
                pack = trees.git.run("pack-objects", "-q", "--revs", "--stdout", stdin=f"{revisions}\n".encode())
        names = request.blobs - assignee.has
        assignee.has |= names
        return Payload.of(request, self._project.blobs, names, pack)
