"""The SQLite cache that holds a ProjectState and the index of records, so a command reads only what it needs."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sowloop.store.files import remove
from sowloop.store.tables import SCHEMA, source_digest

_SCHEMA = f"""
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;
    {SCHEMA};
    CREATE TABLE IF NOT EXISTS records (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE, kind TEXT, item TEXT, time REAL, offset INTEGER
    );
    CREATE INDEX IF NOT EXISTS by_item ON records (item, kind);
    CREATE INDEX IF NOT EXISTS by_time ON records (time);
"""


def connect(folder: Path) -> sqlite3.Connection:
    """Open the database. One that is damaged, or is another version's, is replaced by an empty one."""
    path = folder / f"index-{source_digest('core')}.sqlite"
    folder.mkdir(exist_ok=True)
    if path.exists():
        with suppress(sqlite3.DatabaseError):
            return _open(path)
    for part in folder.glob("*.sqlite*"):
        remove(part)
    return _open(path)


def _open(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.executescript(_SCHEMA)
    return db
