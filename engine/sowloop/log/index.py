"""Verify the log, derive the project's state from it, and look up its records.

The result is cached, and is rebuilt whenever the log's files have changed behind it.
"""

import logging
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from typing import Self

from sowloop.core.crypto.merkle import Frontier
from sowloop.core.encoding import Record, digest
from sowloop.core.errors import BadEvidence, BadUsage, MachineFault
from sowloop.core.records.chain import Chain
from sowloop.core.records.entry import Entry
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Body, WorkOrder
from sowloop.core.state.fold import ProjectState
from sowloop.log import spare
from sowloop.log.database import connect
from sowloop.log.location import signs_here
from sowloop.log.published import BRANCH, update_mirror
from sowloop.store.files import locked, write_durably
from sowloop.store.idle import stamp
from sowloop.store.log import SEGMENT, Line
from sowloop.store.project import Project
from sowloop.store.ssh import verify_with_ssh_keygen
from sowloop.store.tables import Table


class Head(Record):
    """The end of the log when it was last indexed, and how its files looked then."""

    keyring: Keyring
    size: int
    peaks: tuple[str, ...]
    end: int  # where the next record goes in its segment
    tip: str  # the stamps of the files that an append changes
    full: str  # a digest of the stamps of the earlier, full segments


class LogIndex:
    """A verified log, with the project's `state` and queries for records.

    A `with` block holds the log's lock, so all that is read within it is of one moment. Blocks may nest.
    """

    def __init__(self, project: Project, *, mirror: bool = True) -> None:
        """Open the index. In a clone, first copy the published log to `witnesses/`, unless `mirror` is false."""
        self.project = project
        self.chain = Chain(verify_with_ssh_keygen)
        self.end = 0
        self._lock = threading.RLock()
        self._held: list[ExitStack] = []
        self._head: Head | None = None
        self._in_doubt = False  # an append failed, before or after the write that commits it
        with locked(project.state / "log.lock"):
            if mirror and not signs_here(project):
                update_mirror(project)
            self._db = connect(project.cache)
        self.close = weakref.finalize(self, self._db.close)
        self.state = ProjectState(verify_with_ssh_keygen, partial(Table, self._db))
        self._heads = Table(self._db, "head", Head)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._lock)
            if not self._held:
                stack.enter_context(locked(self.project.state / "log.lock"))
            if not self._held or self._in_doubt:
                self._catch_up()
                self._in_doubt = False
            self._held.append(stack.pop_all())
        return self

    def __exit__(self, *error: object) -> None:
        self._held.pop().close()

    @property
    def size(self) -> int:
        """The number of records."""
        return self.chain.tree.size

    @property
    def keyring(self) -> Keyring:
        """The keys now in force. Raises BadUsage if there is no log."""
        if self.chain.keyring is None:
            raise BadUsage(
                f"{self.project.root} has no witness log. If the loop runs elsewhere, run `sowloop publish` there,"
                f" and fetch {BRANCH}; otherwise run `sowloop init`"
            )
        return self.chain.keyring

    def entry(self, id: str) -> Entry:
        """Return the record with this id, or with the only id that starts so. Raises BadUsage."""
        with self:
            query = "SELECT number, id, offset FROM records WHERE id >= ? AND id < ? LIMIT 2"
            rows = self._db.execute(query, (id, f"{id}g")).fetchall()
            rows = [row for row in rows if id and row[1].startswith(id)]
            if len(rows) != 1:
                found = "several records start" if rows else "no record or item goes"
                raise BadUsage(f"{found} with {id}; see `sowloop log`")
            return self._read(*rows[0])

    def order(self, name: str) -> tuple[str, WorkOrder]:
        """Return a work order and its id, given that id, its run's id, or an item: its open proposal, or its last."""
        with self:
            progress = self.state.progress(name)
            if name in self.state.items and not progress.last:
                raise BadUsage(f"{name} has no work order yet; see `sowloop status`")
            entry = self.entry(progress.proposal or progress.last or name)
            if isinstance(entry.body, WorkOrder):
                return entry.id, entry.body
            for found in self.entries(WorkOrder, item=entry.item or ""):
                if isinstance(found.body, WorkOrder) and found.body.run == entry.id:
                    return found.id, found.body
            raise BadUsage(f"{name} is a {entry.body.KIND} record, not a work order; see `sowloop log`")

    def entries(
        self,
        kind: type[Body] | None = None,
        *,
        item: str | None = None,
        since: datetime | None = None,
        span: range | None = None,
    ) -> Iterator[Entry]:
        """Return matching records in order, read lazily so that no writer waits. `span` is a range of indexes."""
        tests: dict[str, object] = {
            "kind = ?": kind and kind.KIND,
            "item = ?": item,
            "time >= ?": since and since.timestamp(),
        }
        if span is not None:
            tests |= {"number >= ?": span.start, "number < ?": span.stop}
        given = {test: value for test, value in tests.items() if value is not None}
        with self:
            query = f"SELECT number, id, offset FROM records WHERE {' AND '.join(given) or 1} ORDER BY number"
            rows = self._db.execute(query, tuple(given.values())).fetchall()
        return (self._read(*row) for row in rows)

    def kinds(self, start: int) -> set[str]:
        """Return the kinds of the records from this index on."""
        with self:
            return {kind for (kind,) in self._db.execute("SELECT kind FROM records WHERE number >= ?", (start,))}

    def invalidate(self) -> None:
        """Have the next `with` block check every segment for changes, as the first one does.

        Other blocks check only the last segment, so that an append doesn't slow as the log grows.
        """
        with self._lock:
            self._head = None

    @contextmanager
    def admitting(self, entry: Entry) -> Iterator[Line]:
        """Apply a new record, and yield its line for the block to write. On any error, the index is as before."""
        line = Line(self.size, self.end, entry.line)
        try:
            with self._transaction():
                self._fold_in(entry, line)
                yield line
        except BaseException:
            self._in_doubt = True
            raise

    def _fold_in(self, entry: Entry, line: Line) -> None:
        self.state.apply(entry, self.chain.extend(entry))
        row = (line.number, entry.id, entry.body.KIND, entry.item, entry.place.time.timestamp(), line.offset)
        self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)
        self.end = line.offset + len(line.data) + 1 if self.size % SEGMENT else 0

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        try:
            yield
            if self.chain.keyring:
                unchanged = self._head if self.size % SEGMENT else None
                self._heads[""] = Head(
                    keyring=self.keyring,
                    size=self.size,
                    peaks=tuple(peak.hex() for peak in self.chain.tree.peaks),
                    end=self.end,
                    tip=self._tip(self.size),
                    full=unchanged.full if unchanged else self._full(self.size),
                )
            self._db.commit()
        finally:
            self._db.rollback()
            self._load(self._heads.get(""))

    def _load(self, head: Head | None) -> None:
        self._head = head
        self.chain = Chain(verify_with_ssh_keygen)
        self.end = head.end if head else 0
        if head:
            self.chain.keyring = head.keyring
            self.chain.tree = Frontier(head.size, [bytes.fromhex(peak) for peak in head.peaks])

    def _tip(self, size: int) -> str:
        log, spare_log = self.project.log, self.project.spare_log
        paths = (log.segment(size), log.checkpoint_file, log.engine_pem, spare_log.checkpoint_file)
        return f"{[stamp(str(path)) for path in paths]} {log.blobs.folder.exists()}"

    def _full(self, size: int) -> str:
        segments = map(self.project.log.segment, range(0, size - size % SEGMENT, SEGMENT))
        return digest(str([stamp(str(path)) for path in segments]).encode())

    def _catch_up(self) -> None:
        if self._head and self._head.tip == self._tip(self._head.size):
            return None
        head = self._heads.get("")
        if head and head.tip == self._tip(head.size) and head.full == self._full(head.size):
            return self._load(head)
        try:
            with self._transaction():
                return self._rebuild()
        except BadEvidence as fault:
            self._head = None
            if fault.code == "upgrade":
                raise MachineFault(f"witnesses/ was written by a later version: {fault}") from None
            raise MachineFault(
                f"the log in witnesses/ is damaged: {fault}. Nothing was changed. `sowloop audit` gives the details. "
                "Move witnesses/ aside, and the next command puts back the spare copy; or restore a backup."
            ) from None

    def _rebuild(self) -> None:
        log, spare_log = self.project.log, self.project.spare_log
        if spare.restore(log, spare_log):
            logging.getLogger("sowloop").warning("restored what was missing from witnesses/, from the spare copy")
        self._db.execute("DELETE FROM fold")
        self._db.execute("DELETE FROM records")
        self._load(None)
        checkpoint = log.checkpoint()
        for line in log.lines(checkpoint.size if checkpoint else 0):
            try:
                self._fold_in(Entry.parse(line.data), line)
            except BadEvidence as fault:
                found = self.chain.blame(line.data, fault, log.claimed_key)
                raise BadEvidence(found.code, f"record {line.number}: {found}") from None
        if checkpoint:
            self.chain.verify(checkpoint)
        self._drop_torn_append()
        if checkpoint:
            write_durably(log.engine_pem, self.keyring.engine_key.pem.encode())
            spare.refresh(log, spare_log)

    def _drop_torn_append(self) -> None:
        """Cut off the one record that a crash can leave past the checkpoint. More than one is damage."""
        log = self.project.log
        if len(log.uncommitted(self.size)) > 1:
            raise BadEvidence("checkpoint", "it holds several records that its checkpoint doesn't count")
        segment = log.segment(self.size)
        if segment.exists() and segment.stat().st_size > self.end:
            os.truncate(segment, self.end)
            logging.getLogger("sowloop").warning("dropped a record that was never committed from the end of the log")

    def _read(self, number: int, id: str, offset: int) -> Entry:
        line = self.project.log.line_at(number, offset)
        if digest(line) != id:
            raise MachineFault(f"record {number} of the log has been altered; run `sowloop audit`")
        return Entry.parse(line)
