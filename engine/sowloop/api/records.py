"""The JSON form of each kind of record, which the API returns and the commands print."""

from typing import Any

from sowloop.core.crypto.keys import PublicKey
from sowloop.core.records import forge, kinds
from sowloop.core.records.entry import Entry
from sowloop.core.records.warrant import Choice, KeyChange, Release, Seal, Warrant


def as_json(entry: Entry) -> dict[str, Any]:
    """Return a record as `sowloop log --json` prints it."""
    body = entry.body
    fields: dict[str, Any] = {
        "index": entry.place.index,
        "id": entry.id,
        "kind": body.KIND,
        "time": entry.place.time.isoformat(),
    }
    if entry.item:
        fields["item"] = entry.item
    match body:
        case kinds.WorkOrder():
            fields |= order_json(body)
        case kinds.Started():
            fields |= {"sow": body.terms.sow, "attempt": body.attempt, "agent": body.agent}
        case kinds.Sealing():
            seal = Warrant.parse(body.warrant).subject(Seal)
            fields |= {"file": seal.file, "revoked": seal.revoked}
        case kinds.Decision():
            warrant = Warrant.parse(body.warrant)
            fields |= {**warrant.subject(Choice).whole(), "by": warrant.signature.key.fingerprint}
            fields["commit"] = body.landing.commit if body.landing else None
        case kinds.Recheck():
            fields |= {"proposal": body.proposal, "conflicts": body.conflicts, "returned": body.returned}
            fields |= {"verdict": body.ruling and body.ruling.verdict, "reason": body.ruling and body.ruling.reason}
        case (
            kinds.Refusal()
            | kinds.Unwitnessed()
            | kinds.Control()
            | kinds.Merged()
            | forge.IssueEvent()
            | forge.PullEvent()
        ):
            fields |= {key: value for key, value in body.whole().items() if key != "item"}
        case kinds.Retry():
            fields |= Warrant.parse(body.warrant).subject(Release).whole()
        case kinds.Keys():
            fields["action"] = Warrant.parse(body.warrant).subject(KeyChange).action
        case kinds.StepTaken():
            fields |= {"step": body.name, **body.whole("run", "mode", "actor", "fault")}
        case kinds.Drill():
            fields["checks"] = [check.whole("id", "source", "fired", "note") for check in body.checks]
        case kinds.Passage():
            fields |= Warrant.parse(body.warrant).subject(kinds.Passing).whole()
        case kinds.Retirement():
            fields |= Warrant.parse(body.warrant).subject(kinds.Retiring).whole()
    return fields


def order_json(order: kinds.WorkOrder) -> dict[str, Any]:
    """Return the JSON fields of a work order, which `log`, `show` and `proposals` share."""
    start = order.start
    evidence = order.evidence
    ruling = order.ruling
    return {
        "item": order.item,
        "title": start.title,
        "sow": start.terms.sow,
        "run": order.run,
        "attempt": start.attempt,
        "agent": start.agent,
        "verdict": ruling.verdict,
        "reason": ruling.reason,
        "stop": evidence.conduct.stop,
        "message": evidence.conduct.message,
        "notes": evidence.conduct.notes,
        "changed": evidence.change.changed,
        "paths": ruling.paths,
        "cost_usd": evidence.usage.cost_usd,
        "tokens": evidence.usage.tokens,
        "sandbox": evidence.sandbox or None,
        "ran_on": list(dict.fromkeys(PublicKey.parse(each.worker).fingerprint for each in evidence.ran)),
        "checked_on": PublicKey.parse(evidence.checked.worker).fingerprint if evidence.checked else None,
        "hosts": evidence.hosts.whole(),
        "checks": [grade.whole() for grade in ruling.checks],
        "steps": [step.whole() for step in evidence.conduct.steps],
        "context": evidence.conduct.context,
        "flags": [flag.whole() for flag in evidence.flags],
        "deltas": [{**delta.whole(), "digest": delta.digest} for delta in order.deltas],
    }
