"""Workers' signatures on their results. The witness holds them, so an auditor need not take the engine's word.

An attestation is `{worker, subject, signature}`. The signature is Ed25519, over DSSE's pre-authentication encoding of

    payload type   application/vnd.sowloop.ran, or application/vnd.sowloop.checked
    payload        RUN SUBJECT    (two digests in hex, and a space)

RUN is the id of the `started` record, which binds the log, the terms and the base; or else a recheck's `run`.
SUBJECT is the SHA-256 of RFC 8785 JSON: for `ran`, of the change that the worker delivered; for `checked`, of the
evidence as `findings` cuts it down.
"""

from typing import Literal

from sowloop.core.crypto.envelope import pae
from sowloop.core.crypto.keys import PublicKey, Signer
from sowloop.core.encoding import canonical, digest, from_base64, to_base64
from sowloop.core.errors import BadEvidence
from sowloop.core.records.evidence import Attestation, Change, Evidence
from sowloop.core.records.keyring import Keyring
from sowloop.core.terms.schema import Sow

Role = Literal["ran", "checked"]


def delivery(change: Change) -> str:
    """Return the subject of a `ran` attestation: the digest of the change."""
    return digest(change.encode())


def findings(evidence: Evidence) -> str:
    """Return the subject of a `checked` attestation: the digest of all that a checker observes for the verdict.

    The change is left out if the checks ran only on the base, since they then say nothing of it.
    """
    kept = {"sandbox", "setup", "runs", "flags", "review", "closed", "measures"}
    if _judges_a_change(evidence):
        kept.add("change")
    return digest(canonical({name: value for name, value in evidence.plain().items() if name in kept}))


def attest(signer: Signer, role: Role, run: str, subject: str) -> Attestation:
    """Sign a subject as a worker in this role, for one run."""
    signature = to_base64(signer.sign(_message(role, run, subject)))
    return Attestation(worker=str(signer.public), subject=subject, signature=signature)


def verify_attested(run: str, evidence: Evidence, sow: Sow, keyring: Keyring) -> None:
    """Raise BadEvidence unless admitted workers signed this evidence, in the roles that the SOW requires.

    Evidence that names no worker is the engine's own, which a SOW can forbid.
    """
    ran, checked, change = evidence.ran, evidence.checked, evidence.change
    needs_two_workers = sow.checked_by == "another_worker"
    if not (ran or checked or needs_two_workers):
        return
    for attestation in ran:
        _verify(attestation, "ran", run, keyring)
    delivered = change.changed or change.edited or change.barred or change.unstorable
    if delivered and delivery(change) not in (attestation.subject for attestation in ran):
        raise BadEvidence("worker", "no worker signed the deliverable")
    if checked is None:
        if evidence.runs or evidence.setup or evidence.review:
            raise BadEvidence("worker", "no worker signed the checks' results")
        return
    verify_checked(run, evidence, keyring)
    if (
        needs_two_workers
        and _judges_a_change(evidence)
        and checked.worker in (attestation.worker for attestation in ran)
    ):
        raise BadEvidence("worker", "the SOW requires another worker for the checks than the one that ran the agent")


def verify_checked(run: str, evidence: Evidence, keyring: Keyring) -> None:
    """Raise BadEvidence if the evidence names a checker, and no admitted worker signed these results."""
    if evidence.checked:
        _verify(evidence.checked, "checked", run, keyring)
        if evidence.checked.subject != findings(evidence):
            raise BadEvidence("worker", "the checks' results are not those that the worker signed")


def _judges_a_change(evidence: Evidence) -> bool:
    return any(run.on not in ("base", "emptied", "written") for run in evidence.runs)


def _verify(attestation: Attestation, role: Role, run: str, keyring: Keyring) -> None:
    key = PublicKey.parse(attestation.worker)
    if attestation.worker not in keyring.workers:
        raise BadEvidence("worker", f"{key.fingerprint} is not an admitted worker")
    key.verify(_message(role, run, attestation.subject), from_base64(attestation.signature.encode(errors="replace")))


def _message(role: Role, run: str, subject: str) -> bytes:
    return pae(f"application/vnd.sowloop.{role}".encode(), f"{run} {subject}".encode())
