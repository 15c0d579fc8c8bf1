"""The kinds of record that the log holds, and their parts. docs/formats.md lists the same fields."""

from datetime import date
from typing import ClassVar, Literal

from msgspec import json

from sowloop.core.encoding import Count, Digest, GitId, Ordinal, Record, Time, digest
from sowloop.core.records.evidence import Evidence
from sowloop.core.records.ruling import Ruling
from sowloop.core.records.warrant import Subject
from sowloop.core.terms.ontology.modes import Taken
from sowloop.core.terms.schema import Status

DeltaKind = Literal["code", "backlog", "state", "proof", "memory"]
MAX_TITLE = 200  # characters of an item's title that a `started` record keeps


class Body(Record):
    """The fields of one kind of record: its in-toto predicate, without its place in the log."""

    KIND: ClassVar[str]


class Terms(Record):
    """The terms that a run is under. Each `*_text` is an evidence blob, and each `*_seal` a warrant in the log."""

    sow: str
    sow_text: Digest
    sow_seal: Digest
    hidden: tuple[tuple[str, Digest], ...] = ()  # each hidden file of the SOW, and the private blob that holds it
    item: str
    item_text: Digest
    item_seal: Digest | None = None
    revision: Digest  # of what the item asks for
    ontology: tuple[tuple[str, Digest], ...] = ()  # each file in force, and its text


class Stacked(Record):
    """A proposal that other work is built on."""

    item: str
    proposal: Digest


class Base(Record):
    """The commit that work starts from, with any proposals that are stacked on it."""

    commit: GitId
    tree: GitId  # the commit's, without the governed paths, and with the code of the `stack`
    stack: tuple[Stacked, ...] = ()  # every proposal below the work, bottom first
    patch: Digest | None = None  # an evidence blob: all that the stack changes in the commit's tree


class Supplied(Record):
    """A deliverable that exists before its work order starts, so that no agent makes it."""

    patch: Digest  # a private blob: the change from the base
    rebuilds: Digest | None = None  # the proposal whose work it is, on an earlier base
    commit: GitId | None = None  # where it came from, if from outside the loop
    author: str = ""  # of that commit, as `NAME <EMAIL>`


class Delta(Record):
    """One change that a proposal asks for.

    kind     action     target      value              about
    code     apply                  the patch's digest
    backlog  close      an item
    backlog  add        an item     its YAML
    proof    record     the item                       the checks that passed
    state    advance    a dimension its new state
    memory   (what it is) its id    its text           the paths that it concerns
    """

    kind: DeltaKind
    action: str
    target: str = ""
    value: str = ""
    about: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        """The id by which an owner's decision chooses this delta."""
        return digest(json.encode(self, order="sorted"))  # as `encode` gives it, since it holds only text

    @property
    def needs_code(self) -> bool:
        """Whether it would be untrue without the proposal's code."""
        return self.kind in ("proof", "state") or self.action == "close"


class Genesis(Body):
    """The first record of a log, whose warrant names its owner and the engine's key."""

    KIND = "genesis"
    warrant: str


class Keys(Body):
    """A change of keys. Where the engine's key changes, the new one signs this record."""

    KIND = "keys"
    warrant: str


class Sealing(Body):
    """A seal, or its revocation."""

    KIND = "terms"
    warrant: str


class Started(Body):
    """The start of a work order, written before anything runs."""

    KIND = "started"
    terms: Terms
    attempt: Ordinal
    title: str
    base: Base
    agent: str
    settings: Digest
    day: date  # in the configured zone: the day whose budget it spends
    due: Time | None = None  # which occurrence of a recurring item
    supplied: Supplied | None = None

    @property
    def from_outside(self) -> bool:
        """Whether it judges a commit that was submitted. The item's open proposal stands until this one has another."""
        return bool(self.supplied and not self.supplied.rebuilds)


class WorkOrder(Body):
    """The witness of one attempt. It repeats its start, so that it can be read alone."""

    KIND = "work_order"
    run: Digest  # the id of the `started` record
    start: Started
    evidence: Evidence
    rules: Ordinal
    ruling: Ruling
    deltas: tuple[Delta, ...] = ()  # the proposal

    @property
    def item(self) -> str:
        """The name of the item that was attempted."""
        return self.start.terms.item

    @property
    def uses_attempt(self) -> bool:
        """Whether it counts against the item's attempts and the day's. Work that was supplied never does."""
        return self.ruling.uses_attempt and not self.start.supplied


class Batch(Record):
    """Proposals that were checked at once, on the tree that has them all."""

    proposals: tuple[Digest, ...]  # in the order in which they land
    tree: GitId


class Recheck(Body):
    """A proposal's code, merged onto a moved branch and judged again; or its return to the loop, to be redone."""

    KIND = "recheck"
    proposal: Digest
    item: str
    base: Base
    conflicts: tuple[str, ...] = ()
    evidence: Evidence | None = None
    rules: Ordinal
    ruling: Ruling | None = None
    returned: Literal["checks", "stack"] | None = None  # it no longer passes, or a proposal below it is gone
    batch: Batch | None = None  # its checks ran on that tree, and its change is from the tree before it in the batch
    run: Digest | None = None  # on a fleet: the id that the worker signed its results for

    @property
    def lapses(self) -> bool:
        """Whether the proposal leaves the queue, and goes back to the loop."""
        return bool(self.conflicts or self.returned)


class Landing(Record):
    """The commit that an approval made."""

    commit: GitId
    parent: GitId
    tree: GitId  # the commit's, without the governed paths
    branch: str
    pending: bool = False  # it is on a branch of its own, which has yet to be merged


class Decision(Body):
    """An owner's approval or decline of a proposal, and the commit that it made."""

    KIND = "decision"
    warrant: str
    item: str
    closed: Digest | None = None  # the item's text, as it stood when this closed it
    recheck: Digest | None = None
    landing: Landing | None = None


class Merged(Body):
    """An approval that was left on a branch of its own has reached the base."""

    KIND = "merged"
    item: str
    decision: Digest
    commit: GitId  # the first commit of the base that holds the change


class Retry(Body):
    """An owner's renewal of an item's budget, which may also answer what it was parked for."""

    KIND = "retry"
    warrant: str
    item: str


class Refusal(Body):
    """An item that can't start. It is logged once for each cause."""

    KIND = "refusal"
    item: str
    reason: str
    message: str


class Unwitnessed(Body):
    """A status that someone set by hand."""

    KIND = "unwitnessed"
    item: str
    status: Status


class Control(Body):
    """An operator's pause, resume or cancel. It can stop work, and can authorise none."""

    KIND = "control"
    action: Literal["pause", "resume", "cancel"]
    item: str = ""  # empty for the whole loop


class StepTaken(Body):
    """One step of a mode. Its change is all the work so far, against the base of its run."""

    KIND = "step"
    run: Digest
    item: str
    mode: str
    definition: Digest  # of the mode
    number: Count = 0  # of the steps before it; 0 begins the mode afresh
    name: str
    actor: Literal["agent", "command", "human"]
    agent: str = ""
    answer: Digest | None = None  # a human's: the `retry` record that answered
    fault: str = ""  # why it failed, if it did
    detail: Digest | None = None  # a private blob: the output that shows the fault
    undone: bool = False  # it changed what it may not, so the next step starts from the tree before it
    evidence: Evidence

    @property
    def passed(self) -> bool:
        """Whether the step ended with no fault."""
        return not self.fault

    def taken(self, id: str) -> Taken:
        """Return the step as its work order lists it, given this record's id."""
        return Taken(id=id, name=self.name, passed=self.passed, signed=self.actor == "human")


class Drilled(Record):
    """One check, and the fault that was planted for it."""

    id: str
    source: str  # `ontology`, or the file that declares it, without the extension
    run: str = ""
    fired: bool = False
    note: str = ""  # why it didn't
    evidence: Evidence  # its change is the fault

    @property
    def key(self) -> str:
        """A name for the check that is unique in the project."""
        return f"{self.source}/{self.id}"


class Drill(Body):
    """A run of each check against a planted fault, to show that it can still fail."""

    KIND = "drill"
    base: Base
    texts: tuple[tuple[str, Digest], ...] = ()  # each file that declares or grants to a check, and its evidence blob
    checks: tuple[Drilled, ...] = ()

    @property
    def silent(self) -> tuple[Drilled, ...]:
        """The checks that didn't fire."""
        return tuple(check for check in self.checks if not check.fired)


class Passing(Subject):
    """An owner's passing of a gate, or with `withdrawn` its undoing. `previous` is the gate's last such warrant."""

    TYPE = "passage"
    gate: str
    withdrawn: bool = False
    reason: str = ""


class Retiring(Subject):
    """An owner's removal of something from memory. `previous` is the witness that it was learnt in."""

    TYPE = "retirement"
    memory: str
    reason: str = ""


class Passage(Body):
    """The record that carries a `Passing` warrant."""

    KIND = "passage"
    warrant: str


class Retirement(Body):
    """The record that carries a `Retiring` warrant."""

    KIND = "retirement"
    warrant: str
