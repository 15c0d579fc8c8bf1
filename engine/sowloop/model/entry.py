"""A record in its place in the log. Its payload is an in-toto Statement (in-toto.io/Statement/v1):

    {"_type": "https://in-toto.io/Statement/v1",
     "subject": [...],
     "predicateType": "urn:sowloop:KIND:v1",
     "predicate": {"log": {"origin": ..., "index": ..., "root": ..., "time": ...}, ...the body's fields}}

`root` is the Merkle root of the records before it. A work order's subjects are its deliverable and its patch; any other
record's subject is the log that it extends. A record's id is the SHA-256 of its line, without the newline.
"""

from dataclasses import dataclass
from typing import Any, Self

from sowloop.model import records
from sowloop.model.data import Count, Digest, Record, Time, canonical, digest, strict_json
from sowloop.model.envelope import Envelope
from sowloop.model.errors import BadEvidence
from sowloop.model.keys import Signer
from sowloop.model.ontology.records import KINDS as ONTOLOGY_KINDS
from sowloop.model.records import Body, WorkOrder

STATEMENT = "https://in-toto.io/Statement/v1"
KINDS: tuple[type[Body], ...] = (
    records.Genesis,
    records.Keys,
    records.Sealing,
    records.Started,
    records.WorkOrder,
    records.Recheck,
    records.Decision,
    records.Merged,
    records.Retry,
    records.Refusal,
    records.Unwitnessed,
    records.Control,
    *ONTOLOGY_KINDS,
)


def predicate_type(kind: type[Body]) -> str:
    return f"urn:sowloop:{kind.KIND}:v1"


_BY_TYPE = {predicate_type(kind): kind for kind in KINDS}


class Place(Record):
    origin: str
    index: Count
    root: Digest
    time: Time

    def __post_init__(self) -> None:
        if not 1970 <= self.time.year < 9000:  # or a little arithmetic on it would overflow
            raise ValueError("its time is out of range")


@dataclass(frozen=True)
class Entry:
    """A record as read. Its signature and its place are for a Chain to verify."""

    line: bytes
    id: str
    envelope: Envelope
    place: Place
    body: Body

    @classmethod
    def parse(cls, line: bytes) -> Self:
        envelope = Envelope.parse(line)
        return cls(line, digest(line), envelope, *read_statement(envelope.payload))

    @classmethod
    def sign(cls, place: Place, body: Body, signer: Signer) -> Self:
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
        """The item that it is about."""
        if isinstance(self.body, records.Started):
            return self.body.terms.item
        return getattr(self.body, "item", None) or None


def read_statement(payload: bytes) -> tuple[Place, Body]:
    match statement := strict_json(payload):
        case {"_type": str(form), "predicateType": str(name)} if form != STATEMENT or name not in _BY_TYPE:
            raise BadEvidence("upgrade", f"a record of type {name[:100]} needs a newer sowloop")
        case {"_type": str(), "subject": subject, "predicateType": str(name), "predicate": {"log": log}}:
            place, body = Place.of(log), _BY_TYPE[name].of(statement["predicate"])
            if subject != _subject(place, body) or len(statement) != 4:
                raise BadEvidence("encoding", "the statement says more, or other, than its predicate does")
            return place, body
    raise BadEvidence("encoding", "the payload is not a statement of sowloop's")


def _subject(place: Place, body: Body) -> list[dict[str, Any]]:
    if not isinstance(body, WorkOrder):
        return [{"name": place.origin, "digest": {"sha256": place.root}}]
    change = body.evidence.change
    return [
        {"name": "deliverable", "digest": {"gitTree": change.tree}},
        {"name": "change.patch", "digest": {"sha256": change.patch}},
    ]
