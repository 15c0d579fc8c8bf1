"""The blobs that a record names, and which of them may leave this machine."""

from typing import NamedTuple

from sowloop.core.records.evidence import Evidence
from sowloop.core.records.forge import IssueEvent, PullEvent
from sowloop.core.records.kinds import Body, Drill, Recheck, Started, StepTaken, WorkOrder
from sowloop.store.blobs import Blobs

HAVE_EVIDENCE = (Started, WorkOrder, Recheck, StepTaken, Drill)


class RecordBlobs(NamedTuple):
    """The digests of a record's blobs."""

    evidence: set[str]  # kept for good
    private: set[str]  # pruned in time


def named_by(body: Body) -> RecordBlobs:
    """Return the digests of the blobs that a record names."""
    named = RecordBlobs(set(), set())
    if isinstance(body, Started):
        named.evidence.update((body.terms.sow_text, body.terms.item_text), dict(body.terms.ontology).values())
        named.private.update(dict(body.terms.hidden).values())
    elif isinstance(body, Drill):
        named.evidence.update(dict(body.texts).values())
        for check in body.checks:
            _add(named, check.evidence)
    elif isinstance(body, WorkOrder | Recheck | StepTaken) and body.evidence:
        _add(named, body.evidence)
    if isinstance(body, Started | Recheck) and body.base.patch:
        named.evidence.add(body.base.patch)
    if isinstance(body, Started) and body.supplied:
        named.private.add(body.supplied.patch)
    if isinstance(body, StepTaken) and body.detail:
        named.private.add(body.detail)
    if isinstance(body, IssueEvent | PullEvent) and body.text:
        named.private.add(body.text)
    return named


def public_blobs(body: Body) -> set[str]:
    """Return the blobs of a record that leave the machine by default. An audit needs these, and only these."""
    return named_by(body).evidence - private_patches(body)


def private_patches(body: Body) -> set[str]:
    """Return a record's patches that were never proposed, that have a `secret` flag, or that went unsearched."""
    if isinstance(body, Drill):
        return {check.evidence.change.patch for check in body.checks if check.evidence.change.changed}
    if not (isinstance(body, WorkOrder | Recheck | StepTaken) and body.evidence):
        return set()
    proposed = not isinstance(body, StepTaken) and body.ruling is not None and body.ruling.then == "propose"
    secret = any(flag.kind in ("secret", "unread") for flag in body.evidence.flags)
    if not proposed or secret:
        return _patches(body.evidence)
    written = body.evidence.independent
    # Only what the deliverable holds was searched for secrets.
    return {written.tests} if written and written.tests and not written.included else set()


def outgoing_blobs(body: Body, held: Blobs, *, private: bool = False) -> set[str]:
    """Return the blobs to send with a record: the public ones and, with `private`, all others that are still held."""
    others = set().union(*named_by(body)) if private else set()
    return public_blobs(body) | {name for name in others if name in held}


def named_in(evidence: Evidence) -> RecordBlobs:
    """Return the digests of the blobs that one piece of evidence names."""
    named = RecordBlobs(set(), set())
    _add(named, evidence)
    return named


def _patches(evidence: Evidence) -> set[str]:
    """Return the patches that quote the work: its own, other agents' tests, and those that measured it."""
    own = evidence.change.patch if evidence.change.changed else None
    tests = evidence.independent.tests if evidence.independent else None
    objection = evidence.review.tests if evidence.review else None
    return {*filter(None, (own, tests, objection)), *(evidence.measures.patches if evidence.measures else ())}


def _add(named: RecordBlobs, evidence: Evidence) -> None:
    conduct, review = evidence.conduct, evidence.review
    runs = (*evidence.runs, evidence.setup) if evidence.setup else evidence.runs
    private = (conduct.context, conduct.trace, conduct.output, conduct.outbox, review.trace if review else None)
    if evidence.independent:
        writer = evidence.independent.conduct
        others = (writer.context, writer.trace, writer.output, writer.outbox, evidence.independent.fix)
        named.private.update(filter(None, others))
    named.evidence.update([evidence.change.patch], _patches(evidence), [run.report for run in runs if run.report])
    named.private.update(filter(None, private), [run.output for run in runs if run.output])
