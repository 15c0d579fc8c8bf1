"""What goes through the store: a step, or its result, with the blobs and the git objects that the reader lacks.

A payload is MessagePack, encrypted to its one reader and stored as `parcels-DAY/SHA256`. Its digest comes in a signed
message, so the store can neither read a payload nor alter one unnoticed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, Self

import fsspec
import msgspec
from botocore.exceptions import BotoCoreError

from sowloop.audit.record_blobs import named_by, named_in
from sowloop.core.crypto.keys import PublicKey, Signer
from sowloop.core.encoding import Digest, GitId, Record, digest
from sowloop.core.errors import BadEvidence, MachineFault
from sowloop.core.records.evidence import Evidence
from sowloop.executor.job import AgentOutput, AgentRequest
from sowloop.executor.step import StepResult
from sowloop.fleet.messages import PayloadRef
from sowloop.fleet.sealed_job import SealedJob
from sowloop.store.blobs import Blobs
from sowloop.store.clock import now

KEPT = timedelta(days=2)  # a payload is read at once, unless its coordinator is down


class StepRequest(Record):
    """A step for a worker to take."""

    step: Literal["baseline", "act", "judge", "recheck"]
    number: int = 0  # among the steps of its run
    sealed_job: SealedJob | None = None  # with the first step of a lease
    hidden: tuple[Digest, ...] = ()
    tree: GitId | None = None  # that the step works on
    patch: Digest | None = None  # from the base to that tree
    agent_request: AgentRequest | None = None
    trace: Digest | None = None  # of the agent's run that it resumes
    evidence: Evidence | None = None

    @property
    def checks(self) -> bool:
        """Whether the step runs checks, rather than making the deliverable."""
        return self.step != "act"

    @property
    def blobs(self) -> set[str]:
        """The names of the blobs that a worker needs for the step."""
        terms = named_by(self.sealed_job.job.start).evidence if self.sealed_job else set()
        patches = self.evidence.patches if self.evidence else ()
        return {*terms, *self.hidden, *filter(None, (self.patch, self.trace)), *patches}


class StepReply(Record):
    """The result of a step: evidence from checks, or an agent's work."""

    evidence: Evidence | None = None
    work: AgentOutput | None = None

    @property
    def blobs(self) -> set[str]:
        """The names of the blobs that must come with it. The coordinator has the evidence's change and conduct."""
        names: set[str | None] = set()
        evidence = self.evidence
        if evidence:
            runs = (*evidence.runs, *filter(None, [evidence.setup]))
            names |= {*(run.report for run in runs), *(run.output for run in runs)}
            names.update(evidence.measures.patches if evidence.measures else ())
            names.update((evidence.review.trace, evidence.review.tests) if evidence.review else ())
        work = self.work
        if work:
            guarded = work.guarded or StepResult()
            whole = Evidence(sandbox="", change=work.change, conduct=work.conduct, runs=guarded.runs)
            names = names.union(*named_in(whole), (work.outbox, guarded.detail))
        return set(filter(None, names))


class Payload(msgspec.Struct, frozen=True):
    """A step or its result, with the blobs and the git objects that it needs."""

    text: bytes  # a StepRequest or a StepReply
    blobs: tuple[bytes, ...] = ()
    pack: bytes = b""  # git objects

    @classmethod
    def of(cls, record: Record, blobs: Blobs, names: Iterable[str], pack: bytes = b"") -> Self:
        """Pack a record with the blobs of these names."""
        return cls(record.encode(), tuple(map(blobs.get, sorted(names))), pack)

    def by_digest(self) -> dict[str, bytes]:
        """Return the blobs by their digests, which are computed here and so can be trusted."""
        return {digest(blob): blob for blob in self.blobs}


class Store:
    """The shared folder or S3 bucket that payloads go through. A failure to use it raises MachineFault."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._opened: date | None = None

    def send(self, payload: Payload, reader: PublicKey) -> PayloadRef:
        """Encrypt a payload to its reader, and store it."""
        box = reader.encrypt(msgspec.msgpack.encode(payload))
        ref = PayloadRef(day=self.open_day(), digest=digest(box), size=len(box))
        with self._faults():
            self._files.pipe_file(self._path(ref), box)
        return ref

    def receive(self, ref: PayloadRef, reader: Signer) -> Payload:
        """Fetch and decrypt a payload. Raises BadEvidence if it is missing or altered."""
        with self._faults():
            try:
                box = self._files.cat_file(self._path(ref), start=0, end=ref.size + 1)
            except FileNotFoundError:
                remedy = "every machine must see the same store"
                raise BadEvidence("blob", f"payload {ref.digest[:12]} is not in {self.url}; {remedy}") from None
        if digest(box) != ref.digest:
            raise BadEvidence("blob", f"payload {ref.digest[:12]} was altered in {self.url}")
        try:
            return msgspec.msgpack.decode(reader.decrypt(box), type=Payload)
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadEvidence("encoding", f"not a payload: {error}") from None

    def open_day(self) -> date:
        """Make today's folder if need be, and return the date."""
        today = now().date()
        if self._opened != today:
            with self._faults():
                self._files.makedirs(self._folder(today), exist_ok=True)
            self._opened = today
        return today

    def sweep(self) -> None:
        """Remove the payloads of days that are past."""
        oldest = self._folder(now().date() - KEPT)
        with self._faults():
            for folder in self._files.glob(f"{self._root}/parcels-????-??-??"):
                if folder < oldest:
                    self._files.rm(folder, recursive=True)

    def _folder(self, day: date) -> str:
        return f"{self._root}/parcels-{day}"

    def _path(self, ref: PayloadRef) -> str:
        return f"{self._folder(ref.day)}/{ref.digest}"

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, BotoCoreError) as error:
            remedy = "check `fleet.store`, and for S3 this machine's AWS_* variables"
            raise MachineFault(f"the store {self.url} can't be used: {error}; {remedy}") from None


open_store = lru_cache(maxsize=16)(Store)
