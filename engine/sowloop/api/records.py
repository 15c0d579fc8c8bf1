"""A record of the log, as JSON."""

from typing import Any

from sowloop.model import records
from sowloop.model.entry import Entry
from sowloop.model.keys import PublicKey
from sowloop.model.ontology import records as declared
from sowloop.model.warrant import Choice, KeyChange, Release, Seal, Warrant


def as_json(entry: Entry) -> dict[str, Any]:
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
        case records.WorkOrder():
            fields |= order_json(body)
        case records.Started():
            fields |= {"sow": body.terms.sow, "attempt": body.attempt, "agent": body.agent}
        case records.Sealing():
            seal = Warrant.parse(body.warrant).subject(Seal)
            fields |= {"file": seal.file, "revoked": seal.revoked}
        case records.Decision():
            fields |= Warrant.parse(body.warrant).subject(Choice).whole()
            fields["commit"] = body.landing.commit if body.landing else None
        case records.Recheck():
            fields |= {"proposal": body.proposal, "conflicts": body.conflicts}
            fields |= {"verdict": body.ruling and body.ruling.verdict, "reason": body.ruling and body.ruling.reason}
        case records.Refusal() | records.Unwitnessed() | records.Control() | records.Merged():
            fields |= {key: value for key, value in body.whole().items() if key != "item"}
        case records.Retry():
            fields |= Warrant.parse(body.warrant).subject(Release).whole()
        case records.Keys():
            fields["action"] = Warrant.parse(body.warrant).subject(KeyChange).action
        case declared.StepTaken():
            fields |= {"step": body.name, **body.whole("run", "mode", "actor", "fault")}
        case declared.Drill():
            fields["checks"] = [check.whole("id", "source", "fired", "note") for check in body.checks]
        case declared.Passage():
            fields |= Warrant.parse(body.warrant).subject(declared.Passing).whole()
        case declared.Retirement():
            fields |= Warrant.parse(body.warrant).subject(declared.Retiring).whole()
    return fields


def order_json(order: records.WorkOrder) -> dict[str, Any]:
    start, evidence, ruling = order.start, order.evidence, order.ruling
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
