"""Verify a worker's reply before anything in it is used."""

import re
import tempfile
from pathlib import Path

from sowloop.core.errors import BadEvidence
from sowloop.core.records.attestation import delivery, verify_attested, verify_checked
from sowloop.core.records.evidence import Change, Evidence
from sowloop.core.rules.verdict import decide, decide_on_base
from sowloop.core.terms.contract import Contract
from sowloop.executor.job import AgentOutput, Job
from sowloop.fleet.coordinator.service import Service
from sowloop.fleet.messages import Call
from sowloop.fleet.payloads import StepReply
from sowloop.store.git import GitFailed
from sowloop.store.trees import Trees
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.change import unchanged


class ReplyVerifier:
    """Reads one job's replies. Each method raises BadEvidence unless the reply is whole, signed and consistent."""

    def __init__(self, service: Service, job: Job, contract: Contract) -> None:
        self._service, self._job, self._contract = service, job, contract
        self._trees, self._blobs = service.project.trees, service.project.blobs
        self._loader = WitnessLoader(self._blobs)

    def baseline(self, call: Call) -> Evidence:
        """Return the evidence of the checks on the base."""
        evidence = self._findings(call, Evidence(sandbox="", change=self.unchanged))
        decide_on_base(self._contract, evidence.setup, self._loader.observed(evidence))  # no run is missing
        return evidence

    def judged(self, given: Evidence, call: Call) -> Evidence:
        """Return the `given` evidence, with the results of the checks on the deliverable."""
        evidence = self._findings(call, given)
        decide(self._contract, evidence, self._loader.observed(evidence))  # no run is missing
        return evidence

    def rechecked(self, given: Evidence, call: Call) -> Evidence:
        """Return the `given` evidence of a merged proposal, with the results of its checks."""
        found = self._signed(call)
        evidence = given.replace(change=given.change.replace(barred=found.change.barred), sandbox=found.sandbox)
        evidence = evidence.replace(setup=found.setup, runs=found.runs, checked=found.checked)
        verify_checked(self._job.run, evidence, self._service.keys().keyring)
        decide(self._contract, evidence, self._loader.observed(evidence), merged=True)  # no run is missing
        return evidence

    def work(self, call: Call) -> AgentOutput:
        """Return an agent's work, once its patch has been seen to give the tree and the paths that it claims."""
        work, trees, base = self._open(call).work, self._trees, self._job.start.base
        if work is None or [(one.worker, one.subject) for one in work.ran] != [(call.worker, delivery(work.change))]:
            raise BadEvidence("worker", "it delivered no tree under its own signature")
        change = work.change
        self._attested(Evidence(sandbox="", change=change, ran=work.ran))
        try:
            tree = self._loader.deliverable(trees, base, change)
            self._apply_alone(change)
        except GitFailed as failure:
            raise BadEvidence("blob", f"its patch doesn't apply: {failure.said[:200]}") from None
        if change.edited != trees.changed(trees.write(base.tree, self._contract.files), tree):
            raise BadEvidence("worker", "the paths that it reported are not those that its patch changes")
        return work.replace(conduct=work.conduct.replace(steps=(), outbox=None))  # those are the loop's to fill in

    @property
    def unchanged(self) -> Change:
        """The empty change to the job's base."""
        return unchanged(self._job.start.base.tree, self._blobs)

    def _apply_alone(self, change: Change) -> None:
        """Apply the patch where there is nothing but the files that it changes. Raises GitFailed or BadEvidence.

        For a binary file, git takes the object that the patch names if it has it, and ignores the patch's content. A
        worker could so have any object of this repository put in a tree, and sent to it with the next step.
        """
        trees, patch = self._trees, self._blobs.get(change.patch)
        if not re.search(rb"(?m)^GIT binary patch| differ$", patch):
            return
        before = trees.graft(trees.empty(), self._job.start.base.tree, change.changed)
        after = trees.graft(trees.empty(), change.tree, change.changed)
        with tempfile.TemporaryDirectory(dir=trees.folder, prefix="index-") as folder:
            alone = Trees(Path(folder), object_format=trees.object_format)
            alone.git.run("index-pack", "--stdin", stdin=trees.pack(before))
            if alone.apply(before, patch) != after:
                raise BadEvidence("blob", "its patch names content that it doesn't hold")

    def _signed(self, call: Call) -> Evidence:
        found = self._open(call).evidence
        if not (found and found.checked and found.checked.worker == call.worker):
            raise BadEvidence("worker", "it gave no results under its own signature")
        return found

    def _findings(self, call: Call, given: Evidence) -> Evidence:
        found = self._signed(call)
        conduct, told = given.conduct, found.conduct
        if found.review and told.halt == "agent_fault":  # the reviewer didn't answer
            conduct = conduct.replace(halt=told.halt, message=found.review.message, retry_at=told.retry_at)
        evidence = found.replace(change=given.change, conduct=conduct, ran=given.ran, closed=given.closed)
        evidence = evidence.replace(independent=given.independent, final=given.final)
        self._attested(evidence)
        return evidence

    def _attested(self, evidence: Evidence) -> None:
        verify_attested(self._job.run, evidence, self._contract.sow, self._service.keys().keyring)

    def _open(self, call: Call) -> StepReply:
        if call.run != self._job.run or call.payload is None:
            raise BadEvidence("worker", "it is no reply about this run")
        payload = self._service.store.receive(call.payload, self._service.keys().signer)
        reply, sent = StepReply.decode(payload.text), payload.by_digest()
        # Else a worker could name any blob of this machine as its output, and have it quoted back in a prompt.
        missing = reply.blobs - sent.keys()
        if missing:
            raise BadEvidence("worker", f"it names blob {min(missing)}, and didn't send it")
        for name in reply.blobs:
            self._blobs.put(sent[name])
        return reply
