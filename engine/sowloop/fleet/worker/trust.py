"""Why a worker believes a coordinator: its engine's key traces back to the owner whom the worker pinned."""

from collections.abc import Iterable
from typing import Self

from sowloop.model.data import Record
from sowloop.model.errors import BadEvidence
from sowloop.model.keyring import Keyring
from sowloop.model.keys import PublicKey
from sowloop.model.sshsig import VerifyOtherTypes
from sowloop.model.warrant import Warrant


class Trust(Record):
    """A log's keys, as far as a worker has followed them. It only moves on, so a key that was rotated stays out."""

    keyring: Keyring | None = None
    warrants: int = 0

    def after(self, texts: Iterable[str], origin: str, owner: PublicKey, other_types: VerifyOtherTypes) -> Self:
        """Raises BadEvidence unless the pinned owner has signed one of the log's warrants about keys.

        Being named an owner is not enough, since anyone can begin a log and name anyone. Each warrant names the one
        before it, so the pinned owner's signature vouches for all of those.
        """
        keyring, number, vouched = self.keyring, self.warrants, self.keyring is not None
        for warrant in map(Warrant.parse, texts):
            keyring = keyring.after(warrant, other_types) if keyring else Keyring.found(warrant, other_types)
            number, vouched = number + 1, vouched or warrant.signature.key == owner
        if not (keyring and vouched and keyring.origin == origin):
            raise BadEvidence("keys", f"its log's keys don't trace back to the pinned owner, {owner.fingerprint}")
        return self.but(keyring=keyring, warrants=number)
