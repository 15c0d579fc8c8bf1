"""The records that the ontology adds to the log, and what an owner signs for them."""

from typing import Literal

from sowloop.model.data import Count, Digest, Record
from sowloop.model.evidence import Evidence, Taken
from sowloop.model.records import Base, Body
from sowloop.model.warrant import Subject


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
        return not self.fault

    def taken(self, id: str) -> Taken:
        """As its work order lists it."""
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
        return f"{self.source}/{self.id}"


class Drill(Body):
    KIND = "drill"
    base: Base
    texts: tuple[tuple[str, Digest], ...] = ()  # each file that declares or grants to a check, and its evidence blob
    checks: tuple[Drilled, ...] = ()

    @property
    def silent(self) -> tuple[Drilled, ...]:
        """The checks that didn't fire."""
        return tuple(check for check in self.checks if not check.fired)


class Passing(Subject):
    """Passes an owner's gate, or with `withdrawn` takes that back. `previous` is the gate's last such warrant."""

    TYPE = "passage"
    gate: str
    withdrawn: bool = False
    reason: str = ""


class Retiring(Subject):
    """Takes something out of memory. `previous` is the witness that it was learnt in."""

    TYPE = "retirement"
    memory: str
    reason: str = ""


class Passage(Body):
    KIND = "passage"
    warrant: str


class Retirement(Body):
    KIND = "retirement"
    warrant: str


KINDS: tuple[type[Body], ...] = (StepTaken, Drill, Passage, Retirement)
