"""The checks that one record answers by itself, given its blobs and the keys and seals in force: 2, 6 to 8, 10, 11
and 14. They are most of an audit's work, and can be done in any order, by any process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple, ParamSpec

from sowloop.audit.findings import UPGRADE, Finding
from sowloop.audit.named import named_by
from sowloop.audit.patch import paths_of
from sowloop.model.attestation import verify_attested
from sowloop.model.authority import Authority
from sowloop.model.contract import Contract
from sowloop.model.entry import read_statement
from sowloop.model.envelope import Envelope
from sowloop.model.errors import BadEvidence, Denied, InvalidFile
from sowloop.model.evidence import Evidence
from sowloop.model.keyring import Keyring
from sowloop.model.ontology import Ontology
from sowloop.model.proposal import earned
from sowloop.model.records import Body, Recheck, Started, Terms, WorkOrder
from sowloop.model.ruling import Grade, Ruling
from sowloop.model.seals import Sealed
from sowloop.model.shelf import F, Shelf, Source
from sowloop.model.text import some
from sowloop.model.verdict import decide
from sowloop.model.warrant import Warrant
from sowloop.store.blobs import Blobs
from sowloop.store.witnessed import Witnessed

P = ParamSpec("P")

RULEBOOKS = {1: decide}
"""Each version of the verdict rules that a log may name."""

_LAG = timedelta(minutes=5)  # a start is authorised a little before it is dated, and a SOW may expire in between
_warrant = lru_cache(maxsize=64)(Warrant.parse)


class InForce(NamedTuple):
    """A file's last seal, and the text of its warrant."""

    sealed: Sealed
    warrant: str


class Case(NamedTuple):
    """A record, with what it takes from the history before it."""

    number: int
    envelope: Envelope
    keyring: Keyring
    has_evidence: bool = False  # if not, only its signature is left to check
    seals: tuple[InForce, ...] = ()  # for a start: those that bear on it
    terms: Terms | None = None  # for a recheck: those of its proposal


@dataclass
class Examined:
    findings: list[Finding] = field(default_factory=list)
    read: set[str] = field(default_factory=set)  # blobs that are there, whether or not they are sound
    withheld: set[str] = field(default_factory=set)


class _Failed(Exception):
    """A check failed, and those after it would only say so again."""


@contextmanager
def _check(code: str) -> Iterator[None]:
    try:
        yield
    except (BadEvidence, Denied, InvalidFile) as fault:
        raise _Failed(code, fault) from None


def _passes(result: Examined, case: Case, check: Callable[P, None], *args: P.args, **options: P.kwargs) -> bool:
    try:
        check(*args, **options)
    except _Failed as failed:
        result.findings.append(Finding.of(case.number, *failed.args))
        return False
    return True


@_check("signature")
def _signed(case: Case) -> None:
    case.envelope.verify(case.keyring.engine_key)


class Examiner:
    def __init__(self, blobs: Blobs) -> None:
        self.witnessed = Witnessed(blobs)

    def examine(self, cases: list[Case]) -> Examined:
        """Check by check, and not record by record: a processor is much quicker at one thing many times."""
        result = Examined()
        signed = [case for case in cases if _passes(result, case, _signed, case)]
        records = [(case, *read_statement(case.envelope.payload)) for case in signed if case.has_evidence]
        for case, _, body in records:
            self._blobs(result, case, body)
        for case, place, body in records:
            if isinstance(body, Started):
                _passes(result, case, self._authorised, body, place.time, case)
        for case, _, body in records:
            if isinstance(body, WorkOrder):
                _passes(result, case, self._work_order, body, case.keyring)
            elif isinstance(body, Recheck) and case.terms:
                _passes(result, case, self._recheck, body, case.terms)
        return result

    def _blobs(self, result: Examined, case: Case, body: Body) -> None:
        """6. Each blob that the record names is sound, or is private and absent."""
        evidence, private = named_by(body)
        for name in (evidence | private) - result.read:
            if name in evidence or name in self.witnessed.blobs:
                result.read.add(name)
                try:
                    self.witnessed.blobs.verify(name)
                except BadEvidence as fault:
                    result.findings.append(Finding.of(case.number, "blob", fault))
            else:
                result.withheld.add(name)

    @_check("authority")
    def _authorised(self, start: Started, time: datetime, case: Case) -> None:
        """7. The seals in force give exactly the terms that the run started under."""
        terms, witnessed = start.terms, self.witnessed
        warrants = {seal.sealed.seal.file: seal.warrant for seal in case.seals}

        def beside(source: Source[F]) -> Source[F]:
            text = warrants.get(source.file)
            return replace(source, warrants=(_warrant(text),)) if text else source

        sow, item, ontology = witnessed.sow(terms), witnessed.item(terms), witnessed.ontology_files(terms)
        shelf = Shelf({terms.sow: beside(sow)}, {}, {file.name: beside(file) for file in ontology}, dict(terms.hidden))
        seals = {seal.sealed.seal.file: seal.sealed for seal in case.seals}
        authority = _Recorded(shelf, seals, case.keyring, witnessed.ontology(terms.ontology))
        authorised = authority.authorise(beside(item) if terms.item_seal else item, time - _LAG)
        if authorised.terms != terms:
            wrong = [name for name, value in terms.whole().items() if value != authorised.terms.whole()[name]]
            raise BadEvidence("authority", f"the seals in force give other terms than it names: {some(wrong)}")
        agents = authorised.contract.sow.agents
        if agents and start.agent not in agents:
            raise BadEvidence("authority", f"the SOW doesn't let {start.agent[:100]} work under it")

    def _work_order(self, order: WorkOrder, keyring: Keyring) -> None:
        contract, change = self._contract(order.start.terms), order.evidence.change
        with _check("scope"):
            # Only the item's own files can be part of one and not of the other.
            if hidden := set(change.changed).symmetric_difference(change.edited).difference(contract.item.files):
                raise BadEvidence("scope", f"its changed and edited paths disagree about {some(sorted(hidden))}")
        self._judged(contract, order.evidence, order.rules, order.ruling)
        with _check("verdict"):
            due = earned(order.item, contract, change, order.ruling) if order.ruling.then == "propose" else ()
            claimed = [delta for delta in order.deltas if delta.kind in ("code", "proof") or delta.action == "close"]
            if claimed != list(due):
                raise BadEvidence("verdict", "it proposes other code, closures or proofs than the work earned")
        with _check("worker"):
            verify_attested(order.run, order.evidence, contract.sow, keyring)

    def _recheck(self, recheck: Recheck, terms: Terms) -> None:
        if recheck.evidence and recheck.ruling:
            self._judged(self._contract(terms), recheck.evidence, recheck.rules, recheck.ruling, merged=True)

    def _contract(self, terms: Terms) -> Contract:
        with _check("authority"):
            return self.witnessed.contract(terms)

    def _judged(
        self, contract: Contract, evidence: Evidence, rules: int, recorded: Ruling, *, merged: bool = False
    ) -> None:
        """8, 10 and 11. The rules, given the evidence, come to what was recorded."""
        with _check("authority"):
            if evidence.sandbox == "none" and not contract.sow.grants.unsandboxed:
                raise BadEvidence("authority", "it ran with no sandbox, which the SOW doesn't grant")
        with _check("scope"):
            touched = paths_of(self.witnessed.blobs.get(evidence.change.patch))
            if unlisted := touched.symmetric_difference(evidence.change.changed):
                raise BadEvidence("scope", f"its patch and its changed paths disagree about {some(sorted(unlisted))}")
        with _check("checks"):
            if rules not in RULEBOOKS:
                raise BadEvidence(UPGRADE, f"version {rules} of the verdict rules needs a newer sowloop")
            if len({(run.check, run.on, run.number) for run in evidence.runs}) != len(evidence.runs):
                raise BadEvidence("checks", "it gives two results for one run of a check")
            ruling = RULEBOOKS[rules](contract, evidence, self.witnessed.observed(evidence), merged=merged)
        if ruling != recorded and (fault := _difference(ruling, recorded)):
            raise _Failed(fault.code, fault)


def _difference(ruling: Ruling, recorded: Ruling) -> BadEvidence | None:
    """Notes are for people, and a later version may word them otherwise."""
    if (ruling.verdict, ruling.reason, ruling.paths) != (recorded.verdict, recorded.reason, recorded.paths):
        found, claimed = (f"{each.verdict} ({some([each.reason, *each.paths])})" for each in (ruling, recorded))
        code = "scope" if ruling.reason == "out_of_scope" else "verdict"
        return BadEvidence(code, f"the evidence gives {found}, and the record says {claimed}")
    for code, part in (("checks", _definition), ("verdict", _result)):
        due, given = [part(grade) for grade in ruling.checks], [part(grade) for grade in recorded.checks]
        if due != given:
            ids = sorted({each[0] for each in set(due) ^ set(given)}) or ["their order"]
            what = "the contract's checks" if code == "checks" else "the results that the evidence gives"
            return BadEvidence(code, f"it lists other than {what}: see {some(ids)}")
    return None


def _definition(grade: Grade) -> tuple[str, object]:
    return grade.id, (grade.role, grade.run, grade.covers, grade.sealed, grade.hidden)


def _result(grade: Grade) -> tuple[str, object]:
    return grade.id, (grade.before, grade.passed, grade.reason)


@dataclass(frozen=True)
class _Recorded(Authority):
    """An authority that needn't read the ontology again for each start."""

    known: Ontology

    @cached_property
    def ontology(self) -> Ontology:
        return self.known
