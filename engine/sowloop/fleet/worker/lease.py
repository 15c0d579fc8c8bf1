"""One job on a worker: verify it, take each step that the coordinator sends, and sign the results."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sowloop.agents.permissions.enforcement import unenforceable
from sowloop.core.crypto.keys import Signer
from sowloop.core.errors import BadEvidence, Denied, SowloopError
from sowloop.core.records.attestation import attest, delivery, findings
from sowloop.core.records.evidence import Change, Evidence, Run
from sowloop.core.records.keyring import Keyring
from sowloop.core.terms.contract import Contract
from sowloop.executor.job import AgentOutput, AgentRequest, Job, JobControl
from sowloop.executor.journal import Journal
from sowloop.executor.local import LocalSteps
from sowloop.fleet.messages import Answer, Hello, JobOffer
from sowloop.fleet.payloads import Payload, StepReply, StepRequest, open_store
from sowloop.fleet.temporal import Connection
from sowloop.fleet.worker.client import Client, Declined, Over
from sowloop.fleet.worker.folder import WorkerFolder
from sowloop.store.blobs import Blobs
from sowloop.store.clock import now
from sowloop.store.ssh import verify_with_ssh_keygen
from sowloop.workspace.change import describe, unchanged
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.grants import ExternalContent
from sowloop.workspace.manager import WorkspaceManager
from sowloop.workspace.session import Cancelled

REPORT_EVERY = 1  # seconds; what takes less is not worth a call


@dataclass
class SignedSteps:
    """Takes a job's steps as one machine would, and signs what they show."""

    steps: LocalSteps
    signer: Signer
    baseline: Evidence | None = None  # as this worker saw it: it vouches for no run of another's
    delivered: Change | None = None

    @classmethod
    @contextmanager
    def open(
        cls,
        workspaces: WorkspaceManager,
        job: Job,
        contract: Contract,
        control: JobControl,
        signer: Signer,
        external: ExternalContent | None = None,
    ) -> Iterator[Self]:
        """Prepare the job's environment, with a journal that lasts only for the block."""
        environment = RunEnvironment.for_start(workspaces, contract, job.start, control.cancel, external)
        with environment, workspaces.scratch() as scratch:
            yield cls(LocalSteps(job, environment, control, Journal(scratch, job)), signer)

    def take(self, request: StepRequest) -> StepReply:
        """Take one step. Raises BadEvidence if its patch or its paths are not what the request says."""
        environment = self.steps.environment
        if request.patch and not (self.delivered and request.tree == self.delivered.tree):
            patch = environment.blobs.get(request.patch)
            if environment.trees.apply(environment.base, patch) != request.tree:
                raise BadEvidence("blob", "the patch doesn't give the tree that came with it")
        if request.agent_request:
            return StepReply(work=self._act(request.agent_request, request.trace))
        if request.step == "recheck" and request.evidence:
            evidence = self.steps.recheck(request.evidence)
        else:
            self.baseline = self.baseline or self.steps.baseline()
            evidence = self._judge(self.baseline, request.evidence) if request.evidence else self.baseline
        setup = evidence.setup and self._held(evidence.setup)
        evidence = evidence.replace(setup=setup, runs=tuple(map(self._held, evidence.runs)))
        signature = attest(self.signer, "checked", self.steps.job.run, findings(evidence))
        return StepReply(evidence=evidence.replace(checked=signature))

    def _act(self, agent_request: AgentRequest, trace: str | None) -> AgentOutput:
        environment, journal = self.steps.environment, self.steps.journal
        if agent_request.agent:
            self._validate(agent_request.agent)
        journal.keep_trace(trace, environment.blobs)
        unseen = Evidence(sandbox=environment.sandbox.name, change=unchanged(environment.base, environment.blobs))
        work = self.steps.act(agent_request, self.baseline or unseen)
        self.delivered = work.change
        if work.guarded:
            work = work.replace(guarded=work.guarded.replace(runs=tuple(map(self._held, work.guarded.runs))))
        return work.replace(ran=(attest(self.signer, "ran", self.steps.job.run, delivery(work.change)),))

    def _held(self, run: Run) -> Run:
        """Drop the name of an output that has been pruned, since a reply must bring each blob that it names."""
        return run if run.output is None or run.output in self.steps.environment.blobs else run.replace(output=None)

    def _validate(self, agent: str) -> None:
        """Raise Denied unless the agent may run as this worker defines it, which the coordinator could not check."""
        settings, contract = self.steps.environment.workspaces.settings, self.steps.environment.contract
        if agent not in settings.agents or agent not in (contract.sow.agents or settings.agents):
            raise Denied(f"{agent} is no agent that this worker has and the SOW allows")
        why = unenforceable(agent, settings, contract)
        if why:
            raise Denied(f"with this worker's settings, {why}")

    def _judge(self, baseline: Evidence, given: Evidence) -> Evidence:
        change = given.change
        if change != self.delivered:
            seen = describe(self.steps.environment, change.tree)
            if (seen.changed, seen.edited) != (change.changed, change.edited) or set(seen.barred) - set(change.barred):
                raise BadEvidence("worker", "the deliverable changes paths that its worker did not report")
        evidence = baseline.replace(change=change, conduct=given.conduct, closed=given.closed)
        return self.steps.judge(evidence.replace(independent=given.independent, review=given.review, final=given.final))


class HeldBlobs(Blobs):
    """A blob store that keeps what the coordinator sends in memory, so that no hidden check is left in a cache."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.held: dict[str, bytes] = {}

    def get(self, name: str) -> bytes:
        """Read a blob from memory, or else from disk."""
        return self.held[name] if name in self.held else super().get(name)

    def __contains__(self, name: str) -> bool:
        return name in self.held or super().__contains__(name)


class Lease:
    """A worker's hold on one job, from its first call until the coordinator has no more steps."""

    def __init__(
        self, connection: Connection, folder: WorkerFolder, offer: JobOffer, say: Callable[[str], None]
    ) -> None:
        self.cancel = threading.Event()
        self._folder, self._offer, self._say = folder, offer, say
        self._client = Client(connection, folder, offer, self.cancel)
        self._blobs = HeldBlobs(folder.blobs_folder(offer.origin))
        self._stack = ExitStack()
        self._steps: SignedSteps | None = None
        self._doing = ""

    def run(self, attempt: int) -> str:
        """Take the job's steps, and return the last reply. Raises Declined to leave the job to another worker."""
        folder, client, reply = self._folder, self._client, ""
        hello = Hello(
            turn=self._offer.turn,
            attempt=attempt,
            bases=folder.bases(self._offer.origin),
            agents=tuple(name for name, agent in folder.settings.agents.items() if agent.protocol or agent.cli),
        )
        try:
            with self._stack:
                answer = client.call(client.draft("hello", hello=hello))
                while True:
                    reply = self._take(answer)
                    answer = client.call(reply)
        except Over:
            return reply
        except Cancelled:
            raise Declined("it was stopped") from None
        except (SowloopError, OSError) as fault:
            with suppress(Over, Declined, BadEvidence):
                client.call(client.draft("fault", text=str(fault)[:1000]))
            raise Declined(str(fault)) from None

    def _take(self, answer: Answer) -> str:
        if answer.payload is None:
            raise BadEvidence("encoding", "the coordinator sent no step")
        store = open_store(answer.store)
        payload = store.receive(answer.payload, self._folder.signer)
        request = StepRequest.decode(payload.text)
        self._blobs.held.update(payload.by_digest())
        self._steps = self._steps or self._begin(request, payload.pack)
        reply = self._steps.take(request)
        self._doing = ""
        sent = Payload.of(reply, self._blobs, reply.blobs)
        return self._client.draft("reply", step=request.number, payload=store.send(sent, self._keyring.engine_key))

    def _begin(self, request: StepRequest, pack: bytes) -> SignedSteps:
        sealed_job, folder = request.sealed_job, self._folder
        if sealed_job is None or sealed_job.job.run != self._offer.run:
            raise BadEvidence("authority", "the step came without its job")
        contract = sealed_job.contract(self._blobs, self._keyring, now(), verify_with_ssh_keygen)
        self._say(f"took {sealed_job.job.start.terms.item}, attempt {sealed_job.job.start.attempt}")
        workspaces = self._stack.enter_context(folder.workspaces(self._offer.origin, sealed_job, self._blobs, pack))
        ended = threading.Event()
        self._stack.callback(ended.set)
        threading.Thread(target=self._report, args=(ended,), daemon=True).start()
        control = JobControl(self._client, self.cancel, self._on_progress)
        external = sealed_job.external.unpack(workspaces, sealed_job.job.start.base.tree)
        steps = SignedSteps.open(workspaces, sealed_job.job, contract, control, folder.signer, external)
        return self._stack.enter_context(steps)

    @property
    def _keyring(self) -> Keyring:
        keyring = self._folder.trust(self._offer.origin).keyring
        assert keyring
        return keyring

    def _on_progress(self, doing: str) -> None:
        self._doing = doing

    def _report(self, ended: threading.Event) -> None:
        """Say what is being done. It is said again now and then, to learn whether anyone still wants it done."""
        said, since = "", time.monotonic()
        while not ended.wait(REPORT_EVERY):
            doing = self._doing
            if doing and (doing != said or time.monotonic() - since > self._offer.patience_ms / 1000):
                self._client.report(doing)
                said, since = doing, time.monotonic()
