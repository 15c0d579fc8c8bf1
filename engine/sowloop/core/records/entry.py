"""Sign and parse one record of the log.

Its payload is an in-toto Statement (in-toto.io/Statement/v1):

    {"_type": "https://in-toto.io/Statement/v1",
     "subject": [...],
     "predicateType": "urn:sowloop:KIND:v1",
     "predicate": {"log": {"origin": ..., "index": ..., "root": ..., "time": ...}, ...the body's fields}}

`root` is the Merkle root of the records before it. A work order's subjects are its deliverable and its patch; any other
record's subject is the log that it extends. A record's id is the SHA-256 of its line, without the newline.
"""

from functools import cache, reduce
from operator import or_
from typing import Any, Self

from msgspec import Struct, json, structs

from sowloop.core.crypto.envelope import Envelope
from sowloop.core.crypto.keys import Signer
from sowloop.core.encoding import Count, Digest, Record, Time, canonical, digest, read
from sowloop.core.errors import BadEvidence
from sowloop.core.records import forge, kinds
from sowloop.core.records.kinds import Body, WorkOrder

STATEMENT = "https://in-toto.io/Statement/v1"
KINDS: tuple[type[Body], ...] = (
    kinds.Genesis,
    kinds.Keys,
    kinds.Sealing,
    kinds.Started,
    kinds.WorkOrder,
    kinds.Recheck,
    kinds.Decision,
    kinds.Merged,
    kinds.Retry,
    kinds.Refusal,
    kinds.Unwitnessed,
    kinds.Control,
    kinds.StepTaken,
    kinds.Drill,
    kinds.Passage,
    kinds.Retirement,
    forge.IssueEvent,
    forge.PullEvent,
)


def predicate_type(kind: type[Body]) -> str:
    """Return the in-toto predicate type of a kind of record."""
    return f"urn:sowloop:{kind.KIND}:v1"


class Place(Record):
    """Where a record is: its log, its index, the Merkle root of the records before it, and its time."""

    origin: str
    index: Count
    root: Digest
    time: Time

    def __post_init__(self) -> None:
        if not 1970 <= self.time.year < 9000:  # or a little arithmetic on it would overflow
            raise ValueError("its time is out of range")


class Entry(Struct, frozen=True, gc=False):
    """A parsed record. Its signature and its place are not verified until a Chain takes it."""

    line: bytes
    id: str
    envelope: Envelope
    place: Place
    body: Body

    @classmethod
    def parse(cls, line: bytes) -> Self:
        """Parse a line of the log. Raises BadEvidence."""
        envelope = Envelope.parse(line)
        return cls(line, digest(line), envelope, *read_statement(envelope.payload))

    @classmethod
    def sign(cls, place: Place, body: Body, signer: Signer) -> Self:
        """Make the signed record that holds this body at this place."""
        statement = {
            "_type": STATEMENT,
            "subject": _subject(place, body),
            "predicateType": predicate_type(type(body)),
            "predicate": {"log": place.plain(), **body.plain()},
        }
        # Read back, so that nothing is written which an auditor would refuse.
        return cls.parse(Envelope.sign(canonical(statement), signer))

    @property
    def item(self) -> str | None:
        """The name of the item that it is about, if any."""
        if isinstance(self.body, kinds.Started):
            return self.body.terms.item
        return getattr(self.body, "item", None) or None


def read_statement(payload: bytes) -> tuple[Place, Body]:
    """Parse an envelope's payload. Raises BadEvidence."""
    statement = read(_statements(), payload)
    fields = structs.asdict(statement.predicate)
    place, body = fields.pop("log"), statement.KIND(**fields)
    if statement._type != STATEMENT:
        raise BadEvidence("upgrade", f"a statement of type {statement._type[:100]} needs a newer sowloop")
    if statement.subject != _subject(place, body):
        raise BadEvidence("encoding", "the statement's subject is not that of its predicate")
    return place, body


@cache
def _statements() -> "json.Decoder[Any]":
    """Build a decoder that reads a statement of any kind in one pass."""

    def statement(kind: type[Body]) -> type[Struct]:
        class Predicate(kind):  # type: ignore[valid-type, misc]
            log: Place

        class Statement(Record, tag_field="predicateType", tag=predicate_type(kind)):
            KIND = kind
            _type: str
            subject: list[Any]
            predicate: Predicate

        return Statement

    return json.Decoder(reduce(or_, map(statement, KINDS)))


def _subject(place: Place, body: Body) -> list[dict[str, Any]]:
    if not isinstance(body, WorkOrder):
        return [{"name": place.origin, "digest": {"sha256": place.root}}]
    change = body.evidence.change
    return [
        {"name": "deliverable", "digest": {"gitTree": change.tree}},
        {"name": "change.patch", "digest": {"sha256": change.patch}},
    ]
