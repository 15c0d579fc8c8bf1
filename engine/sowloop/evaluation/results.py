"""An evaluation's folder. Each trial is written as it ends, so that an interrupted evaluation can go on."""

from pathlib import Path
from typing import Generic, Protocol, Self, TypeVar

from sowloop.core.errors import BadEvidence, BadUsage, InvalidFile, Problem
from sowloop.store.files import write_durably

TRIALS = "trials.jsonl"


class Keyed(Protocol):
    """A result that `Results` can store."""

    @property
    def key(self) -> str:
        """What identifies the trial from one run of the evaluation to the next."""

    def encode(self) -> bytes:
        """Return the result as one line of JSON."""

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Parse one line, or raise BadEvidence."""


T = TypeVar("T", bound=Keyed)


class Results(Generic[T]):
    """The finished trials in a folder. Opening it reads them, and drops a last line that was only half written."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self.folder, self.kind = folder, kind
        self._file = folder / TRIALS
        if not self._file.exists():
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise BadUsage(f"{folder} is in use; name a folder that is new, empty or an earlier evaluation's")
            write_durably(self._file, b"")
            write_durably(folder / ".gitignore", b"*\n")
        data = self._file.read_bytes()
        *lines, torn = data.split(b"\n")
        self.done: dict[str, T] = {}
        for number, line in enumerate(lines, 1):
            try:
                trial = kind.decode(line)
            except BadEvidence as error:
                message = f"not a trial of this suite ({error}); delete the line, or name another folder"
                raise InvalidFile(Problem(str(self._file), number, message)) from None
            self.done[trial.key] = trial
        if torn:
            write_durably(self._file, data.removesuffix(torn))

    def add(self, trial: T) -> None:
        """Append a finished trial."""
        with self._file.open("ab") as file:
            file.write(trial.encode() + b"\n")
        self.done[trial.key] = trial

    def attach(self, key: str, name: str, data: bytes) -> None:
        """Keep a file that belongs to a trial, such as its trace."""
        write_durably(self.folder / "trials" / key / name, data)
