"""Put a name to an owner's key. The log holds only keys, so a name is as this machine knows it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sowloop.core.crypto.keys import PublicKey
from sowloop.core.errors import BadUsage, MachineFault
from sowloop.store.git import Git
from sowloop.store.ssh import OwnerKey


@dataclass(frozen=True)
class Signers:
    """The names in git's `gpg.ssh.allowedSignersFile`, and the user's own key with its comment."""

    git: Git

    def name(self, key: PublicKey) -> str:
        """Return who holds a key, with the start of its fingerprint."""
        encoded = str(key).split()[1]
        listed = next((words[0].strip('"') for words in self._allowed if encoded in words), "")
        if encoded not in self._own:
            return f"{listed or 'an owner'}, {key.fingerprint[:19]}"
        return ", ".join(filter(None, ("you", listed or " ".join(self._own[2:]), key.fingerprint[:19])))

    @cached_property
    def _allowed(self) -> list[list[str]]:
        with suppress(MachineFault):
            path = self.git.line("config", "--path", "gpg.ssh.allowedSignersFile", ok=(0, 1))
            return [line.split() for line in _read(path).splitlines() if not line.startswith("#")]
        return []

    @cached_property
    def _own(self) -> list[str]:
        with suppress(BadUsage, MachineFault):
            source = OwnerKey.find(None, self.git).source
            return (_read(source.removesuffix(".pub") + ".pub") or source).split()
        return []


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""
