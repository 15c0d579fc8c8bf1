"""The file in which an auditor keeps what its last audit established, so that the next reads only the new records.

It is a SQLite database: the checkpoint that passed, and the tables that the sequence verifier had at that point. The
audit trusts it wholly, so it is the auditor's own. Nothing that the engine writes is ever read into it unverified.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sowloop.core.crypto.note import Checkpoint
from sowloop.core.errors import BadUsage
from sowloop.core.state.tables import Tables
from sowloop.store.tables import SCHEMA, Table, source_digest

_APPLICATION = 0x736F776C  # "sowl", in SQLite's header


@dataclass(frozen=True)
class KeptAudit:
    """An open file. Changes to its `tables` are undone unless `commit` is called."""

    checkpoint: Checkpoint | None  # the last that passed
    tables: Tables
    _db: sqlite3.Connection

    def forget(self) -> None:
        """Empty the tables, so that the audit reads the whole log."""
        self._db.execute("DELETE FROM fold")

    def commit(self, checkpoint: Checkpoint) -> None:
        """Keep the tables, as those of an audit that has passed up to this checkpoint."""
        self._db.execute("DELETE FROM passed")
        self._db.execute("INSERT INTO passed VALUES (?, ?)", (checkpoint.note.data, _version()))
        self._db.commit()


@contextmanager
def kept_audit(path: Path) -> Iterator[KeptAudit]:
    """Open or create the file. Of one that another version wrote, only the checkpoint counts. Raises BadUsage."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute(SCHEMA)
                db.execute("CREATE TABLE passed (checkpoint BLOB, version TEXT)")
            if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise sqlite3.DatabaseError("it is another program's database")
            note, version = db.execute("SELECT checkpoint, version FROM passed").fetchone() or (None, None)
            kept = KeptAudit(Checkpoint.parse(note) if note else None, partial(Table, db), db)
            if version != _version():
                kept.forget()
            yield kept
    except sqlite3.DatabaseError as error:
        raise BadUsage(
            f"{path}: {error}; name a new file, or one that `audit --keep` wrote and no audit has open"
        ) from None


def _version() -> str:
    return source_digest("core", "audit")
