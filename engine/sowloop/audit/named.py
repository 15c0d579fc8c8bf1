"""The blobs that a record names."""

from typing import NamedTuple

from sowloop.model.evidence import Evidence
from sowloop.model.ontology.records import Drill, StepTaken
from sowloop.model.records import Body, Recheck, Started, WorkOrder

HAVE_EVIDENCE = (Started, WorkOrder, Recheck, StepTaken, Drill)


class Named(NamedTuple):
    evidence: set[str]  # an audit needs each
    private: set[str]  # these may be withheld


def named_by(body: Body) -> Named:
    named = Named(set(), set())
    if isinstance(body, Started):
        named.evidence.update((body.terms.sow_text, body.terms.item_text), dict(body.terms.ontology).values())
        named.private.update(dict(body.terms.hidden).values())
    elif isinstance(body, Drill):
        named.evidence.update(dict(body.texts).values())
        for check in body.checks:
            _add(named, check.evidence)
    elif isinstance(body, WorkOrder | Recheck | StepTaken) and body.evidence:
        _add(named, body.evidence)
    if isinstance(body, StepTaken) and body.detail:
        named.private.add(body.detail)
    return named


def named_in(evidence: Evidence) -> Named:
    _add(named := Named(set(), set()), evidence)
    return named


def _add(named: Named, evidence: Evidence) -> None:
    conduct, review = evidence.conduct, evidence.review
    runs = (*evidence.runs, evidence.setup) if evidence.setup else evidence.runs
    private = (conduct.context, conduct.trace, conduct.output, conduct.outbox, review.trace if review else None)
    named.evidence.update([evidence.change.patch], [run.report for run in runs if run.report])
    named.private.update(filter(None, private), [run.output for run in runs if run.output])
