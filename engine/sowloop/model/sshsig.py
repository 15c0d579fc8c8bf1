"""SSHSIG: the signatures of `ssh-keygen -Y sign` (OpenSSH, PROTOCOL.sshsig).

Inside the armour:   "SSHSIG" || uint32 1 || string key || string namespace || string reserved || string hash
                     || string signature
The bytes signed:    "SSHSIG" || string namespace || string reserved || string hash || string HASH(message)
"""

import hashlib
from collections.abc import Callable
from typing import Self

from msgspec import Struct

from sowloop.model.data import from_base64
from sowloop.model.errors import BadEvidence
from sowloop.model.keys import ED25519, PublicKey, pack, unpack

NAMESPACE = "sowloop"
BEGIN, END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_MAGIC = b"SSHSIG"
_HEADER = _MAGIC + (1).to_bytes(4)


class SshSignature(Struct, frozen=True):
    armoured: str
    key: PublicKey
    hash: str
    signature: bytes

    @classmethod
    def parse(cls, armoured: str) -> Self:
        lines = armoured.strip().split("\n")
        if len(lines) < 3 or (lines[0], lines[-1]) != (BEGIN, END):
            raise BadEvidence("encoding", "not an SSH signature")
        blob = from_base64("".join(lines[1:-1]).encode(errors="replace"))
        match unpack(blob[len(_HEADER) :]) if blob.startswith(_HEADER) else None:
            case [key, namespace, b"", b"sha256" | b"sha512" as algorithm, signature]:
                if namespace != NAMESPACE.encode():
                    raise BadEvidence("signature", f"the SSH signature was not made for {NAMESPACE}")
                return cls(armoured, PublicKey.of(key), algorithm.decode(), signature)
        raise BadEvidence("encoding", "not an SSH signature of version 1")

    def verify(self, message: bytes, other_types: "VerifyOtherTypes") -> None:
        if self.key.type != ED25519.decode():
            return other_types(self, message)
        signed = _MAGIC + pack(NAMESPACE.encode(), b"", self.hash.encode(), hashlib.new(self.hash, message).digest())
        match unpack(self.signature):
            case [b"ssh-ed25519", signature]:
                return self.key.verify(signed, signature)
        raise BadEvidence("signature", "the signature is not of its key's type")


VerifyOtherTypes = Callable[[SshSignature, bytes], None]
"""Verifies by RSA, ECDSA and hardware keys, which takes `ssh-keygen`. Raises BadEvidence."""
