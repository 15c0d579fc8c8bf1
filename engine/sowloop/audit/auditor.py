"""Audit a log. One process reads it in order, and hands each record's own checks to others."""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sowloop.audit.findings import Finding, one_per_fault
from sowloop.audit.kept import KeptAudit
from sowloop.audit.record_verifier import RecordInContext, RecordResults, RecordVerifier
from sowloop.audit.sequence_verifier import SequenceVerifier
from sowloop.core.crypto.keys import PublicKey
from sowloop.core.crypto.note import Checkpoint
from sowloop.core.errors import BadEvidence
from sowloop.core.records.chain import Chain
from sowloop.core.records.entry import Entry
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Genesis, Keys
from sowloop.store.blobs import Blobs
from sowloop.store.files import read_untrusted
from sowloop.store.log import SEGMENT, Line, LogFolder

_BATCH = 256 * 1024  # bytes of records
_MAX_PROCESSES = 3  # the reader can't keep more of them busy

Watch = Callable[[Entry, int], None]
"""A callback for each record and the expected total. Trust neither until the audit has passed."""


@dataclass
class Audit:
    """The result of an audit. `pinned` says that the log is the given owner's."""

    records: int = 0
    earlier: int = 0  # how many of them a kept audit had verified, so that they were not read
    pinned: bool = False
    findings: list[Finding] = field(default_factory=list)
    withheld: int = 0  # blobs that are not there, and need not be
    running: tuple[str, ...] = ()  # items whose last start has no ending yet
    checkpoint: Checkpoint | None = None  # the one that was audited; a tick may have written a later one since
    keyring: Keyring | None = None

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.findings


def audit(
    log: LogFolder,
    owner: PublicKey | None = None,
    since: Checkpoint | None = None,
    watch: Watch | None = None,
    kept: KeptAudit | None = None,
) -> Audit:
    """Run every check on a log.

    With `owner`, the log must be that key's. With `since`, it must have begun with that checkpoint's records. With
    `kept`, only the records after that audit are read, and it is brought up to date if they pass for the `owner`.
    """
    reader = _LogReader(log, since, watch, kept)
    sequence, findings = reader.sequence, reader.findings
    read: set[bytes] = set()
    withheld: set[bytes] = set()
    for results in _verify_all(log.blobs.folder, reader.batches(), parallel=reader.size - reader.first > SEGMENT):
        findings += results.findings
        read.update(map(_compact, results.read))
        withheld.update(map(_compact, results.withheld))
    for name in () if reader.first else log.blobs:
        try:
            if _compact(name) not in read:
                log.blobs.verify(name)
        except BadEvidence as fault:
            if name in log.blobs:  # or it was pruned just now
                findings.append(Finding.of(None, "blob", fault))
    pinned = owner is not None and str(owner) in sequence.endorsers
    if owner and not pinned and sequence.chain.keyring:
        findings.append(wrong_owner(owner))
    findings = one_per_fault([*sequence.findings, *findings])
    running, keyring = tuple(sequence.state.running), sequence.chain.keyring
    if kept and pinned and reader.checkpoint and not findings:
        sequence.save()
        kept.commit(reader.checkpoint)
    return Audit(reader.count, reader.first, pinned, findings, len(withheld), running, reader.checkpoint, keyring)


def wrong_owner(owner: PublicKey) -> Finding:
    """Return the finding for a log that isn't this owner's. Being listed is not enough: anyone can list a key."""
    return Finding(None, "keys", f"{owner.fingerprint} neither began this log, nor has signed a change of its keys")


class _LogReader:
    """One pass over the records that one checkpoint counts, and check 4."""

    def __init__(self, log: LogFolder, since: Checkpoint | None, watch: Watch | None, kept: KeptAudit | None) -> None:
        self.log, self.watch = log, watch
        self.earlier = [each for each in (since, kept and kept.checkpoint) if each]  # the log must have grown from them
        if kept and kept.checkpoint and since and since.size < kept.checkpoint.size:
            kept.forget()  # only the records themselves can show how the log stood before it
        self.sequence = SequenceVerifier(log, kept.tables if kept else None)
        self.findings: list[Finding] = []
        self.first = self.count = self.sequence.chain.tree.size
        self.checkpoint: Checkpoint | None = None
        try:
            self.checkpoint = log.checkpoint()
            if self.checkpoint is None:
                raise BadEvidence("checkpoint", f"there is no checkpoint in {log.folder}, so there is no log")
        except BadEvidence as fault:
            self.findings.append(Finding.of(None, "checkpoint", fault))
        self.size = self.checkpoint.size if self.checkpoint else 0
        self._rotated = False

    def batches(self) -> Iterator[list[RecordInContext]]:
        sequence = self.sequence
        if self.first:
            self._verify_growth()
        for lines in self._lines():
            batch = []
            for taken in sequence.take(lines):
                self.count += 1
                if taken:
                    entry, record = taken
                    batch.append(record)
                    self._rotated = isinstance(entry.body, Genesis | Keys)
                    if self.watch:
                        self.watch(entry, self.size)
                self._verify_growth()
            yield batch
        if self.size < self.first:
            self.count, sequence.broken = self.size, True
        for since in (since for since in self.earlier if not 0 < since.size <= self.count):
            message = f"the log has {self.count} records, and the checkpoint that you kept counts {since.size}"
            self.findings.append(Finding(None, "checkpoint", message))
        if self.checkpoint and not sequence.broken:
            self._verify_checkpoint(self.checkpoint, sequence.chain)

    def _lines(self) -> Iterator[list[Line]]:
        lines, size = [], 0
        try:
            for line in self.log.lines(
                self.size if self.checkpoint else sys.maxsize, self.first - self.first % SEGMENT
            ):
                if line.number < self.first:
                    continue
                lines.append(line)
                size += len(line.data)
                if size > _BATCH:
                    yield lines
                    lines, size = [], 0
        except BadEvidence as fault:
            yield lines
            self.sequence.fail(Finding.of(self.count, fault.code, fault))
        else:
            yield lines

    def _verify_growth(self) -> None:
        try:
            for since in self.earlier:
                if since.size == self.count:
                    self.sequence.chain.verify(since)
        except BadEvidence as fault:
            message = f"the log didn't grow from the one that you kept: {fault}"
            self.findings.append(Finding(None, "checkpoint", message))

    def _verify_checkpoint(self, checkpoint: Checkpoint, chain: Chain) -> None:
        try:
            key = chain.verify(checkpoint).engine_key
        except BadEvidence as fault:
            return self.findings.append(Finding.of(None, "checkpoint", fault))
        pem = key.pem.encode()
        faults = []
        if self._rotated and read_untrusted(self.log.engine_pem, len(pem)) != pem:
            time.sleep(0.2)  # it is written just after the checkpoint
        if read_untrusted(self.log.engine_pem, len(pem)) != pem:
            faults.append(Finding(None, "keys", f"engine.pem is not the key in force, {key.fingerprint}"))
        try:
            self._at_most_one_append(chain)
        except BadEvidence as fault:
            faults.append(Finding(self.size, "checkpoint", f"the checkpoint doesn't count what follows: {fault}"))
        if self.log.checkpoint() == checkpoint:  # otherwise a tick has moved on, and these files with it
            self.findings += faults
        return None

    def _at_most_one_append(self, chain: Chain) -> None:
        """Raise BadEvidence if more follows the checkpoint than an unfinished append leaves: one record."""
        after = self.log.uncommitted(self.size)
        expected = {self.log.segment(index) for index in (*range(0, self.size, SEGMENT), self.size)}
        if len(after) > 1 or not expected.issuperset(self.log.segments()):
            raise BadEvidence("checkpoint", "there are more records than one append leaves")
        for line in after:
            deepcopy(chain).extend(Entry.parse(line.data))


def _verify_all(blobs: Path, batches: Iterator[list[RecordInContext]], *, parallel: bool) -> Iterator[RecordResults]:
    if not parallel:
        yield from map(RecordVerifier(Blobs(blobs)).verify, batches)
        return
    processes = min(os.cpu_count() or 1, _MAX_PROCESSES)
    fork = multiprocessing.get_context("fork")  # so that they share the modules that are loaded
    ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)  # this process handles Ctrl-C for all
    with ProcessPoolExecutor(processes, fork, signal.signal, ignore_interrupt) as pool:
        waiting: deque[Future[RecordResults]] = deque()
        for batch in batches:
            waiting.append(pool.submit(_verify_batch, blobs, batch))
            if len(waiting) > 2 * processes:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _verify_batch(blobs: Path, batch: list[RecordInContext]) -> RecordResults:
    return _verifier(blobs).verify(batch)


@cache
def _verifier(blobs: Path) -> RecordVerifier:
    """Return this process's own verifier, which caches the terms that it has read."""
    return RecordVerifier(Blobs(blobs))


def _compact(name: str) -> bytes:
    """Shorten a blob's name to save memory, keeping enough to tell it from every other."""
    return name[:31].encode(errors="replace")
