"""A line of the log: a DSSE envelope (github.com/secure-systems-lab/dsse, protocol.md) with one signature.

    {"payload":"BASE64","payloadType":"application/vnd.in-toto+json","signatures":[{"keyid":"SHA256:…","sig":"BASE64"}]}

A line has exactly these bytes, so one record has one id. The signature is Ed25519, over the pre-authentication encoding
of the payload.
"""

import re
from typing import Self

from msgspec import Struct

from sowloop.model.data import from_base64, to_base64
from sowloop.model.errors import BadEvidence
from sowloop.model.keys import PublicKey, Signer

PAYLOAD_TYPE = b"application/vnd.in-toto+json"
MAX_LINE = 32 * 1024 * 1024

_HEAD = b'{"payload":"'
_MIDDLE = b'","payloadType":"' + PAYLOAD_TYPE + b'","signatures":[{"keyid":"'
_TAIL = re.compile(rb'(SHA256:[A-Za-z0-9+/]{43})","sig":"([A-Za-z0-9+/=]{88})"}]}')


def pae(payload_type: bytes, payload: bytes) -> bytes:
    return b"DSSEv1 %d %s %d %s" % (len(payload_type), payload_type, len(payload), payload)


class Envelope(Struct, frozen=True, gc=False):
    payload: bytes
    keyid: str
    signature: bytes

    @classmethod
    def parse(cls, line: bytes) -> Self:
        if len(line) > MAX_LINE:
            raise BadEvidence("encoding", f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
        head, _, rest = line.rpartition(_MIDDLE)
        tail = _TAIL.fullmatch(rest)
        if not tail or not head.startswith(_HEAD):
            raise BadEvidence("encoding", "the line is not a DSSE envelope in the log's form")
        return cls(from_base64(head[len(_HEAD) :]), tail[1].decode(), from_base64(tail[2]))

    @staticmethod
    def sign(payload: bytes, signer: Signer) -> bytes:
        signature = to_base64(signer.sign(pae(PAYLOAD_TYPE, payload)))
        tail = f'{signer.public.fingerprint}","sig":"{signature}"}}]}}'
        return _HEAD + to_base64(payload).encode() + _MIDDLE + tail.encode()

    def verify(self, key: PublicKey) -> None:
        if self.keyid != key.fingerprint:
            raise BadEvidence("signature", f"signed by {self.keyid}, and the key in force is {key.fingerprint}")
        key.verify(pae(PAYLOAD_TYPE, self.payload), self.signature)
