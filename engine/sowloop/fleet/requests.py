"""What a parcel says: a step for a worker to take, or what came of it."""

from typing import Literal

from sowloop.audit.named import named_by, named_in
from sowloop.fleet.mandate import Mandate
from sowloop.judge.stage import Guarded
from sowloop.model.data import Digest, GitId, Record
from sowloop.model.evidence import Evidence
from sowloop.runner.job import Brief, Work


class Request(Record):
    step: Literal["baseline", "act", "judge"]
    number: int = 0  # among the steps of its run
    mandate: Mandate | None = None  # with the first step of a lease
    hidden: tuple[Digest, ...] = ()
    tree: GitId | None = None  # that the step works on
    patch: Digest | None = None  # from the base to that tree
    brief: Brief | None = None
    trace: Digest | None = None  # of the stint that it takes up
    evidence: Evidence | None = None

    @property
    def checks(self) -> bool:
        """Whether the step runs checks, rather than making the deliverable."""
        return self.step in ("baseline", "judge")

    @property
    def blobs(self) -> set[str]:
        """Those that a worker needs to take it."""
        terms = named_by(self.mandate.job.start).evidence if self.mandate else set()
        return {*terms, *self.hidden, *filter(None, (self.patch, self.trace))}


class Reply(Record):
    evidence: Evidence | None = None
    work: Work | None = None

    @property
    def blobs(self) -> set[str]:
        """Those that the coordinator takes the names of. It keeps its own change and conduct for the evidence."""
        names: set[str | None] = set()
        if evidence := self.evidence:
            runs = (*evidence.runs, *filter(None, [evidence.setup]))
            names |= {*(run.report for run in runs), *(run.output for run in runs)}
            names.add(evidence.review.trace if evidence.review else None)
        if work := self.work:
            guarded = work.guarded or Guarded()
            whole = Evidence(sandbox="", change=work.change, conduct=work.conduct, runs=guarded.runs)
            names = names.union(*named_in(whole), (work.outbox, guarded.detail))
        return set(filter(None, names))
