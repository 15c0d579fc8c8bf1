"""What the pages share: the log, the owner's key, and results that take too long to work out for each page."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from threading import Lock

from sowloop.audit.auditor import Audit
from sowloop.audit.owner import audit_for_owner
from sowloop.core.errors import Denied
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Stacked
from sowloop.log.writer import LogWriter
from sowloop.review.relations import Relations
from sowloop.review.signers import Signers
from sowloop.store.idle import stamp
from sowloop.store.log import LogFolder
from sowloop.store.project import Project
from sowloop.store.ssh import OwnerKey
from sowloop.web.decider import PATIENCE, Decider, Notice

_Describe = Callable[[Entry, Signers], Sequence[tuple[str, str]]]  # a record as pieces of text, each with its colour


class WebContext:
    """The server's state."""

    def __init__(
        self,
        writer: LogWriter,
        describe: _Describe,
        audit: Callable[[LogFolder, Project], Audit] = audit_for_owner,
        tell: Callable[[Notice], object] = lambda notice: None,
    ) -> None:
        self.index, self.project = writer.index, writer.project
        self.describe, self.decider, self._audit_log = describe, Decider(writer, tell), audit
        self.key: OwnerKey | None = None
        self.keyless = "the terminal is asking for the key's passphrase"  # why there is no key, while there is none
        self.selections: dict[str, list[str]] = {}  # the proposals that were ticked together, until they are confirmed
        self._lock, self._merging = Lock(), Lock()
        self._auditor = ThreadPoolExecutor(1)
        self._audit: Future[tuple[int, Audit]] | None = None
        self._relations = lru_cache(maxsize=1)(lambda size, tip: Relations(self.index))

    def close(self) -> None:
        """Wait for the decisions that are under way, but not for an audit."""
        self._auditor.shutdown(wait=False, cancel_futures=True)
        self.decider.close()

    def owner(self) -> OwnerKey:
        """Return the key to sign with. Raises Denied if there is none."""
        if self.key is None:
            raise Denied(f"nothing can be signed here: {self.keyless}")
        return self.key

    def conflicts(self, id: str) -> tuple[Stacked, ...]:
        """Return the proposals that this one won't merge with. Merges are kept until the log or the branch moves."""
        with self.index as index:
            size = index.size
        with self._merging:
            return self._relations(size, self.project.base(self.project.settings().branch).commit).conflicts_with(id)

    def audited(self) -> Audit | None:
        """Return an audit of the log as it is now, or None while one is under way."""
        with self._lock:
            future = self._audit = self._audit or self._auditor.submit(self._run_audit)
        if wait([future], PATIENCE).not_done:
            return None
        self._audit = None
        audited, result = future.result()
        return result if audited == self._log_stamp() else None

    def _run_audit(self) -> tuple[int, Audit]:
        return self._log_stamp(), self._audit_log(self.project.log, self.project)

    def _log_stamp(self) -> int:
        """Return a number that changes whenever a file of the log, or a blob, is written, added or removed."""
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(self.project.log.folder) for name in names)
        return hash(frozenset((path, stamp(path)) for path in paths))
