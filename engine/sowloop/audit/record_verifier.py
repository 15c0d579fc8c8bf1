"""The audit's checks that need only one record, its blobs, and the keys and seals in force.

These are checks 2, 6 to 8, 10, 11 and 14. They are most of an audit's work, and can run in any order and process.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import ParamSpec

from msgspec import Struct

from sowloop.audit.findings import UPGRADE, Finding
from sowloop.audit.patch import paths_of
from sowloop.audit.record_blobs import named_by, public_blobs
from sowloop.core.crypto.envelope import Envelope
from sowloop.core.errors import BadEvidence, Denied, InvalidFile
from sowloop.core.records.attestation import verify_attested, verify_checked
from sowloop.core.records.entry import read_statement
from sowloop.core.records.evidence import Evidence
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import MAX_TITLE, Body, Recheck, Started, Terms, WorkOrder
from sowloop.core.records.ruling import Grade, Ruling
from sowloop.core.rules.verdict import decide, earned
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.contract import RULES, Contract
from sowloop.core.terms.schema import Item
from sowloop.core.text import abbreviate
from sowloop.store.blobs import Blobs
from sowloop.store.witness_loader import WitnessLoader

P = ParamSpec("P")

_LAG = timedelta(minutes=5)  # a start is authorised a little before it is dated, and a SOW may expire in between


class RecordInContext(Struct, frozen=True, gc=False):
    """A record, with what it takes from the history before it."""

    number: int
    envelope: Envelope
    keyring: Keyring
    has_evidence: bool = False  # if not, only its signature is left to check
    seals: tuple[str, ...] = ()  # for a start: the warrants that bear on it
    terms: Terms | None = None  # for a recheck: those of its proposal


@dataclass
class RecordResults:
    """The findings for a batch of records, and the blobs that they name."""

    findings: list[Finding] = field(default_factory=list)
    read: set[str] = field(default_factory=set)  # blobs that are there, whether or not they are sound
    withheld: set[str] = field(default_factory=set)


class RecordVerifier:
    """A verifier of single records. A failed check ends that record's later ones, which would only repeat it."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._loader = WitnessLoader(blobs, self._load)
        self._result = RecordResults()

    def verify(self, records: list[RecordInContext]) -> RecordResults:
        """Verify a batch. Each check runs over all of it before the next, which is much quicker."""
        self._result = RecordResults()
        signed = [
            record for record in records if self._passes(record, record.envelope.verify, record.keyring.engine_key)
        ]
        parsed = [(record, *read_statement(record.envelope.payload)) for record in signed if record.has_evidence]
        for record, place, body in parsed:
            if isinstance(body, Started):
                self._passes(record, self._verify_authority, body, place.time, record)
        for record, _, body in parsed:
            if isinstance(body, WorkOrder):
                self._passes(record, self.work_order, body, record.keyring)
            elif isinstance(body, Recheck) and record.terms:
                self._passes(record, self._verify_recheck, body, record.terms, record.keyring)
        for record, _, body in parsed:
            self._verify_blobs(record, body)
        return self._result

    def work_order(self, order: WorkOrder, keyring: Keyring) -> None:
        """Raise BadEvidence unless the verdict, the proposal and the workers' signatures fit the evidence."""
        contract, change = self._loader.contract(order.start.terms, order.rules), order.evidence.change
        # Only the item's own files can be part of one and not of the other.
        hidden = set(change.changed).symmetric_difference(change.edited).difference(contract.files)
        if hidden:
            raise BadEvidence("scope", f"its changed and edited paths disagree about {abbreviate(sorted(hidden))}")
        self._verify_ruling(contract, order.evidence, order.ruling)
        _verify_proposal(order, contract)
        if order.start.supplied and order.evidence.conduct.ms:
            raise BadEvidence("budget", "it uses no attempt, since its deliverable was supplied, and an agent worked")
        try:
            verify_attested(order.run, order.evidence, contract.sow, keyring)
        except BadEvidence as fault:
            raise BadEvidence("worker", fault.message) from None

    def _passes(self, record: RecordInContext, check: Callable[P, None], *args: P.args, **options: P.kwargs) -> bool:
        try:
            check(*args, **options)
        except BadEvidence as fault:
            self._result.findings.append(Finding(record.number, fault.code, fault.message))
        except (Denied, InvalidFile) as fault:  # the terms give no authority, or can't be read
            self._result.findings.append(Finding(record.number, "authority", str(fault)))
        else:
            return True
        return False

    def _load(self, name: str) -> bytes:
        data = self._blobs.get(name)
        self._result.read.add(name)
        return data

    def _verify_blobs(self, record: RecordInContext, body: Body) -> None:
        """6. Each blob that the record names is sound, or is absent and may be withheld."""
        evidence, private = named_by(body)
        result = self._result
        for name in (evidence | private) - result.read:
            try:
                self._blobs.verify(name)
            except BadEvidence as fault:
                if name not in self._blobs and name not in public_blobs(body):
                    result.withheld.add(name)
                    continue
                result.findings.append(Finding(record.number, "blob", fault.message))
            result.read.add(name)

    def _verify_authority(self, start: Started, time: datetime, record: RecordInContext) -> None:
        """7. The seals in force give exactly the terms that the run started under."""
        contract = self._loader.authorise(start.terms, record.seals, record.keyring, time - _LAG)
        if contract.sow.agents and start.agent not in contract.sow.agents:
            raise BadEvidence("authority", f"the SOW doesn't let {start.agent[:100]} work under it")
        if start.title != contract.item.title[:MAX_TITLE]:
            raise BadEvidence("authority", "its title is not the item's")
        if start.due and not contract.item.schedule:
            raise BadEvidence("budget", "it takes the fresh budget of an occurrence, and the item doesn't recur")

    def _verify_recheck(self, recheck: Recheck, terms: Terms, keyring: Keyring) -> None:
        if recheck.returned == "checks" and not (
            recheck.evidence and recheck.ruling and recheck.ruling.verdict == "rejected"
        ):
            raise BadEvidence("verdict", "it sends the work back for its checks, which didn't reject it")
        if recheck.evidence and recheck.ruling:
            self._verify_ruling(
                self._loader.contract(terms, recheck.rules), recheck.evidence, recheck.ruling, merged=True
            )
            try:
                verify_checked(recheck.run or "", recheck.evidence, keyring)
            except BadEvidence as fault:
                raise BadEvidence("worker", fault.message) from None

    def _verify_ruling(self, contract: Contract, evidence: Evidence, recorded: Ruling, *, merged: bool = False) -> None:
        """8, 10 and 11. The rules, given the evidence, come to what was recorded."""
        if evidence.sandbox == "none" and not contract.sow.grants.unsandboxed:
            raise BadEvidence("authority", "it ran with no sandbox, which the SOW doesn't grant")
        if evidence.conduct.login and not contract.sow.grants.login:
            raise BadEvidence("authority", "it was lent a login file, which the SOW doesn't grant")
        if evidence.change.patch in self._blobs:  # check 6 says whether it may be absent
            unlisted = paths_of(self._load(evidence.change.patch)).symmetric_difference(evidence.change.changed)
            if unlisted:
                message = f"its patch and its changed paths disagree about {abbreviate(sorted(unlisted))}"
                raise BadEvidence("scope", message)
        if contract.rules > RULES:
            raise BadEvidence(UPGRADE, f"version {contract.rules} of the verdict rules needs a newer sowloop")
        if len({(run.check, run.on, run.number) for run in evidence.runs}) != len(evidence.runs):
            raise BadEvidence("checks", "it gives two results for one run of a check")
        ruling = decide(contract, evidence, self._loader.observed(evidence), merged=merged)
        fault = _difference(ruling, recorded) if ruling != recorded else None
        if fault:
            raise fault


def _verify_proposal(order: WorkOrder, contract: Contract) -> None:
    """11. It proposes what the work earned, and new items only under its own SOW."""
    change, ruling = order.evidence.change, order.ruling
    if change.changed and not ruling.agent_ran:
        raise BadEvidence("verdict", f"it ends as {ruling.reason}, before any agent runs, and holds a change")
    due = earned(order.item, contract, change, ruling) if ruling.then == "propose" else ()
    if [delta for delta in order.deltas if delta.kind in ("code", "proof") or delta.action == "close"] != list(due):
        raise BadEvidence("verdict", "it proposes other code, closures or proofs than the work earned")
    for delta in order.deltas:
        if delta.kind == "backlog" and delta.action != "close":
            item = ParsedFile.of(Item, "", delta.value.encode()).form
            if item is None or item.sow != contract.item.sow:
                raise BadEvidence("verdict", f"it proposes {delta.target[:100]}, which is not an item under its SOW")


def _difference(ruling: Ruling, recorded: Ruling) -> BadEvidence | None:
    """Return how a recorded ruling differs from the true one. Notes don't count, as their wording may change."""
    if (ruling.verdict, ruling.reason, ruling.paths) != (recorded.verdict, recorded.reason, recorded.paths):
        found, claimed = (f"{each.verdict} ({abbreviate([each.reason, *each.paths])})" for each in (ruling, recorded))
        code = "scope" if ruling.reason == "out_of_scope" else "verdict"
        return BadEvidence(code, f"the evidence gives {found}, and the record says {claimed}")
    for code, part in (("checks", _definition), ("verdict", _result)):
        due, given = [part(grade) for grade in ruling.checks], [part(grade) for grade in recorded.checks]
        if due != given:
            ids = sorted({each[0] for each in set(due) ^ set(given)}) or ["their order"]
            what = "the contract's checks" if code == "checks" else "the results that the evidence gives"
            return BadEvidence(code, f"it lists other than {what}: see {abbreviate(ids)}")
    return None


def _definition(grade: Grade) -> tuple[str, object]:
    return grade.id, (grade.role, grade.run, grade.covers, grade.sealed, grade.hidden)


def _result(grade: Grade) -> tuple[str, object]:
    return grade.id, (grade.before, grade.passed, grade.reason)
