"""The audit's checks that need the records in order: 1, 3, 5, 12 and 13, and those of `admission`."""

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from typing import Any

import msgspec

from sowloop.audit.admission import AdmissionVerifier
from sowloop.audit.findings import CHECKS, Finding
from sowloop.audit.record_blobs import HAVE_EVIDENCE
from sowloop.audit.record_verifier import RecordInContext
from sowloop.core.crypto.merkle import Frontier, leaf_hash
from sowloop.core.encoding import Record
from sowloop.core.errors import BadEvidence
from sowloop.core.records import kinds
from sowloop.core.records.chain import Chain
from sowloop.core.records.entry import Entry
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Decision, Recheck, Started, WorkOrder
from sowloop.core.records.ruling import Ruling
from sowloop.core.records.warrant import Choice, Seal, Warrant
from sowloop.core.rules.verdict import holds
from sowloop.core.state.authority import ONTOLOGY, sow_file
from sowloop.core.state.fold import ProjectState
from sowloop.core.state.tables import R, Tables
from sowloop.store.log import Line, LogFolder
from sowloop.store.ssh import verify_with_ssh_keygen
from sowloop.store.witness_loader import WitnessLoader

_AT_HAND = 256


class _OpenProposal(Record):
    """A proposal that awaits a decision."""

    ruling: Ruling  # with only the grades that have a reason, which is all that `holds` reads
    code: str | None  # the digest of its code delta
    trees: dict[str, str]  # those that were judged fit to land: by id each recheck's, and by "" its own


class _LastSeal(Record):
    """The last warrant about a file."""

    warrant: str


class _Head(Record):
    """All that the verifier knows besides its tables."""

    keyring: Keyring
    size: int
    peaks: tuple[bytes, ...]
    endorsers: tuple[str, ...]
    ontology: dict[str, str]
    batch: kinds.Batch | None
    members: tuple[tuple[str, str, str], ...]


class SequenceVerifier:
    """A verifier of the records' order. It trusts signatures, which a RecordVerifier checks afterwards."""

    def __init__(self, log: LogFolder, tables: Tables | None = None) -> None:
        """Begin at record 0 or, given `tables` that `save` was called for, after the last record that they hold."""
        tables = tables or _PackedTable
        self.log = log
        self.chain = Chain(verify_with_ssh_keygen)
        self.state = ProjectState(verify_with_ssh_keygen, tables)
        self.findings: list[Finding] = []
        self.endorsers: set[str] = set()  # the owners who have signed for the chain of keys
        self.broken = False  # a record is damaged or out of place, so the state after it is unknown
        self._admission = AdmissionVerifier(self.state, WitnessLoader(log.blobs))
        self._seals = tables("warrants", _LastSeal)  # of each SOW and item
        self._ontology: dict[str, str] = {}  # the last warrant of each file of the ontology
        self._proposals = tables("landable", _OpenProposal)
        self._batch: kinds.Batch | None = None  # the last one, and each proposal, recheck and tree of it so far
        self._members: list[tuple[str, str, str]] = []
        self._unknown_items: set[str | None] = set()  # items whose state is unknown, for the same reason
        self._heads = tables("head", _Head)
        head = self._heads.get("")
        if head:
            self.chain.keyring, self.chain.tree = head.keyring, Frontier(head.size, list(head.peaks))
            self.endorsers, self._ontology = set(head.endorsers), head.ontology
            self._batch, self._members = head.batch, list(head.members)
        self._highest = self.chain.tree.size - 1

    def save(self) -> None:
        """Put into the tables what a later verifier needs in order to go on from here."""
        assert self.chain.keyring
        self._heads[""] = _Head(
            keyring=self.chain.keyring,
            size=self.chain.tree.size,
            peaks=tuple(self.chain.tree.peaks),
            endorsers=tuple(sorted(self.endorsers)),
            ontology=self._ontology,
            batch=self._batch,
            members=tuple(self._members),
        )

    def take(self, lines: list[Line]) -> Iterator[tuple[Entry, RecordInContext] | None]:
        """Verify the next lines. Yield each record with its context, or None if no more can be checked."""
        # One step over many records, then the next, is much quicker than each step in turn on each record.
        for line, entry in zip(lines, list(map(_parse, lines)), strict=True):
            if isinstance(entry, Entry):
                yield self._take(line, entry)
            else:
                self._refuse(line, "encoding", entry)
                yield None

    def _take(self, line: Line, entry: Entry) -> tuple[Entry, RecordInContext] | None:
        keyring = self._chain(line, entry)
        if keyring is None:
            return None
        body, terms = entry.body, None
        seals: tuple[str, ...] = ()
        if isinstance(body, Started):
            files = (sow_file(body.terms.sow), f"backlog/{body.terms.item}")
            seals = (*(last.warrant for last in map(self._seals.get, files) if last), *self._ontology.values())
        elif isinstance(body, Recheck) and body.proposal in self.state.proposals:
            terms = self.state.proposals[body.proposal].terms
        if not self.broken:
            self._fold(line, entry, keyring)
        has_evidence = isinstance(body, HAVE_EVIDENCE)
        return entry, RecordInContext(line.number, entry.envelope, keyring, has_evidence, seals, terms)

    def fail(self, finding: Finding) -> None:
        """Record a finding after which the project's state is unknown."""
        self.findings.append(finding)
        self.broken = True

    def _refuse(self, line: Line, code: str, fault: BadEvidence) -> None:
        found = self.chain.blame(line.data, fault, self.log.claimed_key)
        self.fail(Finding.of(line.number, code if found is fault else "signature", found))

    def _chain(self, line: Line, entry: Entry) -> Keyring | None:
        """3 and 5. Verify the record's place, and return the keys in force if they are known."""
        index, highest = entry.place.index, self._highest
        self._highest = max(highest, index)
        try:
            keyring = self.chain.keyring = self.chain.keys_for(entry)
        except BadEvidence as fault:
            self._refuse(line, "keys" if index == line.number else "order", fault)
            return None
        if isinstance(entry.body, kinds.Genesis | kinds.Keys):
            self.endorsers.add(str(Warrant.parse(entry.body.warrant).signature.key))
        if self.broken:
            if index > highest + 1:
                self.fail(Finding(line.number, "order", f"expected record {highest + 1}, found record {index}"))
            return keyring if entry.envelope.keyid == keyring.engine_key.fingerprint else None
        try:
            self.chain.require_next(entry, keyring)
        except BadEvidence as fault:
            self.fail(Finding.of(line.number, "order", fault))
        self.chain.tree.append(leaf_hash(line.data))
        return keyring

    def _fold(self, line: Line, entry: Entry, keyring: Keyring) -> None:
        body, state = entry.body, self.state
        excess = None
        if isinstance(body, Started):
            excess = self._admission.of_start(body, entry.place.time)
        elif isinstance(body, WorkOrder):
            excess = self._admission.of_proposal(body)
        if excess:
            self._report(entry, Finding(line.number, excess.code, excess.message))
        try:
            if isinstance(body, Decision):
                self._decided(entry, body, keyring)
            else:
                state.apply(entry, keyring)
        except BadEvidence as fault:
            self._report(entry, Finding.of(line.number, _check_of(body, fault), fault))
            if isinstance(body, Started | WorkOrder):
                self._unknown_items.add(entry.item)
            return
        if isinstance(body, kinds.Sealing):
            file = Warrant.parse(body.warrant).subject(Seal).file
            if file.startswith(ONTOLOGY):
                self._ontology[file] = body.warrant
            else:
                self._seals[file] = _LastSeal(warrant=body.warrant)
        elif isinstance(body, WorkOrder) and body.deltas:
            code = next((delta.digest for delta in body.deltas if delta.kind == "code"), None)
            ruling = body.ruling.replace(checks=tuple(grade for grade in body.ruling.checks if grade.reason))
            self._proposals[entry.id] = _OpenProposal(ruling=ruling, code=code, trees={"": body.evidence.change.tree})
        elif isinstance(body, Recheck) and body.evidence and body.ruling and body.proposal in state.proposals:
            self._rechecked(entry.id, body, body.ruling, body.evidence.change.tree)

    def _rechecked(self, id: str, recheck: Recheck, ruling: Ruling, tree: str) -> None:
        """Note a tree that is fit to land. Those of a batch are, once each member in turn has been seen to hold."""
        batch = recheck.batch
        if not holds(self._proposals[recheck.proposal].ruling, ruling):
            return
        if not batch:
            self._fit_to_land(recheck.proposal, id, tree)
            return
        if batch != self._batch or batch.proposals[:1] == (recheck.proposal,):
            self._batch, self._members = batch, []
        self._members.append((recheck.proposal, id, tree))
        if tree == batch.tree and tuple(member for member, _, _ in self._members) == batch.proposals:
            for member in self._members:
                self._fit_to_land(*member)

    def _fit_to_land(self, proposal: str, recheck: str, tree: str) -> None:
        known = self._proposals.get(proposal)
        if known:
            self._proposals[proposal] = known.replace(trees={**known.trees, recheck: tree})

    def _report(self, entry: Entry, finding: Finding) -> None:
        if entry.item not in self._unknown_items:
            self.findings.append(finding)

    def _decided(self, entry: Entry, decision: Decision, keyring: Keyring) -> None:
        """13. The decision is valid, and what it put on the branch is a tree that the checks have seen."""
        choice = Warrant.parse(decision.warrant).subject(Choice)
        self.state.apply(entry, keyring)
        proposal = self._proposals.pop(choice.proposal)
        landing = decision.landing
        if choice.outcome == "declined" and landing:
            raise BadEvidence("decision", "the owner declined it, and it names a commit")
        if proposal.code not in choice.deltas:
            return
        checked = proposal.trees.get(decision.recheck or "")
        if not checked:
            raise BadEvidence("decision", "it names no recheck of this proposal that holds")
        if not landing or landing.tree != checked:
            raise BadEvidence("decision", "the tree that landed is not one that was checked")


def _parse(line: Line) -> Entry | BadEvidence:
    try:
        return Entry.parse(line.data)
    except BadEvidence as fault:
        return fault


def _check_of(body: kinds.Body, fault: BadEvidence) -> str:
    """Return the check that a record fails when the ProjectState refuses it."""
    if isinstance(body, kinds.Sealing):
        return "authority"
    if hasattr(body, "warrant"):
        return "decision"
    return fault.code if fault.code in CHECKS.values() else "ending"


class _PackedTable(MutableMapping[str, R]):
    """A table that keeps all but its newest rows as JSON, since a long log may have very many items."""

    def __init__(self, name: str, kind: type[R]) -> None:
        self._kind = kind
        self._fresh: OrderedDict[str, R] = OrderedDict()
        self._packed: dict[str, bytes] = {}

    def __getitem__(self, key: str) -> R:
        return self._fresh[key] if key in self._fresh else msgspec.json.decode(self._packed[key], type=self._kind)

    def __contains__(self, key: object) -> bool:
        return key in self._fresh or key in self._packed

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __setitem__(self, key: str, row: R) -> None:
        self._packed.pop(key, None)
        self._fresh[key] = row
        self._fresh.move_to_end(key)
        if len(self._fresh) > _AT_HAND:
            oldest, stale = self._fresh.popitem(last=False)
            self._packed[oldest] = msgspec.json.encode(stale)

    def __delitem__(self, key: str) -> None:
        del (self._fresh if key in self._fresh else self._packed)[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._packed, *self._fresh])

    def __len__(self) -> int:
        return len(self._packed) + len(self._fresh)
