"""Seals: which text of a file an owner has put in force. They are ordered by `previous`, never by the clock."""

from collections.abc import Iterable, Iterator
from typing import Self

from sowloop.model.data import Digest, Record
from sowloop.model.errors import BadEvidence
from sowloop.model.keyring import Keyring
from sowloop.model.sshsig import VerifyOtherTypes
from sowloop.model.warrant import Seal, Warrant

ONTOLOGY = "sow/ontology/"


def sow_file(name: str) -> str:
    return f"sow/{name}"


def as_sealed(hidden: bytes) -> bytes:
    """A hidden file as it is signed and as a check gets it: text ends its lines in LF, whatever an editor did."""
    return hidden if b"\0" in hidden else hidden.replace(b"\r\n", b"\n")


class Sealed(Record):
    """The last seal of a file."""

    id: Digest
    seal: Seal
    signer: str
    revoked_at: int = 0  # the index of the last record that revoked it

    @classmethod
    def by(cls, warrant: Warrant) -> Self:
        return cls(id=warrant.id, seal=warrant.subject(Seal), signer=str(warrant.signature.key))

    @classmethod
    def following(cls, last: "Sealed | None", warrant: Warrant, index: int) -> Self:
        sealed = cls.by(warrant)
        if warrant.claim.previous != (last.id if last else None):
            raise BadEvidence("authority", f"the seal doesn't follow the last seal of {sealed.seal.file}")
        return sealed.but(revoked_at=index if sealed.seal.revoked else last.revoked_at if last else 0)


def unlogged(
    file: str, warrants: Iterable[Warrant], last: Sealed | None, keyring: Keyring, other_types: VerifyOtherTypes
) -> Iterator[Warrant]:
    """The warrants of a seal file that are an owner's, and that carry on from the last one in the log."""
    previous = last.id if last else None
    for warrant in warrants:
        try:
            if warrant.claim.previous != previous or warrant.subject(Seal).file != file:
                continue
            keyring.verify(warrant, other_types)
        except BadEvidence:
            continue  # it authorises nothing, and the file's items are refused as unsigned or altered
        previous = warrant.id
        yield warrant
