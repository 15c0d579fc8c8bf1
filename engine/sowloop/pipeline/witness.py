"""The stage "record": decide an attempt's verdict, build its proposal, and append its witness."""

from collections.abc import Iterator

from sowloop.audit.record_verifier import RecordVerifier
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Delta, WorkOrder
from sowloop.core.records.ruling import Ruling
from sowloop.core.rules.verdict import decide, earned
from sowloop.executor.journal import Journal, unaccounted
from sowloop.ontology.deltas import proposed_deltas
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.plans import new_items
from sowloop.store.witness_loader import WitnessLoader


def record(attempt: Attempt) -> Entry:
    """Append the attempt's witness. Raises BadEvidence, and appends nothing, if an audit would refuse it."""
    job, evidence, project = attempt.job, attempt.evidence, attempt.writer.project
    observe = WitnessLoader(project.blobs).observed(evidence)
    ruling = decide(attempt.contract, evidence, observe)
    plan = new_items(attempt, as_plan=True) if ruling.reason == "no_change" else []
    if plan:
        evidence = evidence.replace(conduct=evidence.conduct.replace(planned=True))
        ruling = decide(attempt.contract, evidence, observe)
    deltas = tuple(dict.fromkeys(_proposal(attempt, ruling, plan))) if ruling.then == "propose" else ()
    conduct = evidence.conduct
    usage = conduct.usage + unaccounted(Journal(project.state, job).receipts, evidence.usage)
    evidence = evidence.replace(conduct=conduct.replace(usage=usage, notes=(*conduct.notes, *attempt.outbox.notes)))
    rules = attempt.contract.rules
    order = WorkOrder(run=job.run, start=job.start, evidence=evidence, rules=rules, ruling=ruling, deltas=deltas)
    RecordVerifier(project.blobs).work_order(order, attempt.writer.index.keyring)
    return attempt.writer.append(order)


def _proposal(attempt: Attempt, ruling: Ruling, plan: list[Delta]) -> Iterator[Delta]:
    contract, change = attempt.contract, attempt.evidence.change
    yield from earned(attempt.job.start.terms.item, contract, change, ruling)
    yield from plan or new_items(attempt, as_plan=False)
    proposed = proposed_deltas(contract, attempt.writer.index.state, attempt.outbox, change)
    yield from (delta for delta in proposed if not (plan and delta.needs_code))  # a plan has reached no state yet
