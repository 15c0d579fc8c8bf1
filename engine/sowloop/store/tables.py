"""The tables of a ProjectState, in SQLite."""

import sqlite3
from collections.abc import Iterator, MutableMapping
from functools import cache
from pathlib import Path

import msgspec

from sowloop.core.encoding import digest
from sowloop.core.state.tables import R

SCHEMA = "CREATE TABLE IF NOT EXISTS fold (name TEXT, key TEXT, value BLOB, PRIMARY KEY (name, key)) WITHOUT ROWID"


class Table(MutableMapping[str, R]):
    """One table of a ProjectState, with each row stored as JSON."""

    def __init__(self, db: sqlite3.Connection, name: str, kind: type[R]) -> None:
        self._db, self._name, self._kind = db, name, kind

    def __getitem__(self, key: str) -> R:
        row = self._db.execute("SELECT value FROM fold WHERE name = ? AND key = ?", (self._name, key)).fetchone()
        if row is None:
            raise KeyError(key)
        return msgspec.json.decode(row[0], type=self._kind)

    def __setitem__(self, key: str, value: R) -> None:
        row = (self._name, key, msgspec.json.encode(value))
        self._db.execute("INSERT OR REPLACE INTO fold VALUES (?, ?, ?)", row)

    def __delitem__(self, key: str) -> None:
        if not self._db.execute("DELETE FROM fold WHERE name = ? AND key = ?", (self._name, key)).rowcount:
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter([key for (key,) in self._db.execute("SELECT key FROM fold WHERE name = ?", (self._name,))])

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM fold WHERE name = ?", (self._name,)).fetchone()[0])


@cache
def source_digest(*packages: str) -> str:
    """Return a digest of the code that derives the rows, since another version may derive them differently."""
    files = (path for package in packages for path in sorted((Path(__file__).parents[1] / package).rglob("*.py")))
    return digest(b"".join(path.read_bytes() for path in files))[:12]
