"""A record of the log, as a line for people and as JSON."""

from typing import Any

from sowloop.cli.output import Part, Styled, toned
from sowloop.model import records
from sowloop.model.entry import Entry
from sowloop.model.keys import PublicKey
from sowloop.model.ontology import records as declared
from sowloop.model.text import some
from sowloop.model.warrant import Choice, KeyChange, Seal, Warrant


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
            fields |= {"verdict": body.ruling.verdict, "reason": body.ruling.reason} if body.ruling else {}
        case records.Refusal() | records.Unwitnessed() | records.Control() | records.Merged():
            fields = body.whole() | fields
        case declared.StepTaken():
            fields |= {"step": body.name, **body.whole("run", "mode", "actor", "fault")}
        case declared.Drill():
            fields["checks"] = [check.whole("id", "source", "fired", "note") for check in body.checks]
        case declared.Passage() | declared.Retirement():
            fields |= Warrant.parse(body.warrant).claim.subject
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


def as_words(entry: Entry) -> list[Part]:
    """What the record says, in a few words."""
    subject: list[Part] = [Styled(entry.item, "bold"), ": "] if entry.item else []
    return [*subject, *_predicate(entry.body)]


def _predicate(body: records.Body) -> list[Part]:
    match body:
        case records.WorkOrder(ruling=ruling):
            paths = f" ({some(ruling.paths)})" if ruling.paths else ""
            return [toned(ruling.verdict), f" {ruling.reason}: {ruling.meaning}{paths}"]
        case records.Started():
            return [f"attempt {body.attempt} by {body.agent}"]
        case records.Genesis():
            return [f"the log was begun by {Warrant.parse(body.warrant).signature.key.fingerprint}"]
        case records.Keys():
            return [Warrant.parse(body.warrant).subject(KeyChange).action]
        case records.Sealing():
            seal = Warrant.parse(body.warrant).subject(Seal)
            return [f"{seal.file} was {'revoked' if seal.revoked else 'signed'}"]
        case records.Decision():
            choice = Warrant.parse(body.warrant).subject(Choice)
            return [toned(choice.outcome), f" as {body.landing.commit[:12]}" if body.landing else f": {choice.reason}"]
        case records.Merged():
            return [f"reached the base as {body.commit[:12]}"]
        case records.Recheck():
            return ["merged onto a newer base: ", toned(body.ruling.verdict) if body.ruling else "it conflicts"]
        case records.Refusal():
            return [toned("refused"), f" {body.reason}: {body.message}"]
        case records.Unwitnessed():
            return [f"marked {body.status} by hand, with no witness"]
        case records.Control():
            return [body.action]
    return _declared_predicate(body)


def _declared_predicate(body: records.Body) -> list[Part]:
    match body:
        case declared.StepTaken():
            return [
                f"step {body.name} ",
                toned("passed" if body.passed else "failed"),
                body.fault and f": {body.fault}",
            ]
        case declared.Drill():
            return [f"{len(body.checks) - len(body.silent)} of {len(body.checks)} checks fired"]
        case declared.Passage():
            passing = Warrant.parse(body.warrant).subject(declared.Passing)
            return [f"the gate {passing.gate} was {'shut again' if passing.withdrawn else 'passed'}"]
        case declared.Retirement():
            return [f"{Warrant.parse(body.warrant).subject(declared.Retiring).memory} was retired"]
    return [body.KIND]
