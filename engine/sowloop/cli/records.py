"""Describe a record of the log in one line."""

from sowloop.cli.output import Part, Styled, shorten, toned
from sowloop.core.records import forge, kinds
from sowloop.core.records.entry import Entry
from sowloop.core.records.warrant import Choice, KeyChange, Release, Seal, Warrant
from sowloop.core.text import abbreviate
from sowloop.review.signers import Signers
from sowloop.review.wording import cause, label_of, meaning_of, rechecked

_MAX_WORDS = 200  # characters of a reason or a note
_ON_A_FORGE = {"withdrawn": "closed or unlabelled", "changes_requested": "changes requested", "ci_failed": "CI failed"}


def shown_id(entry: Entry) -> str:
    """Return the start of a record's id. A run goes by its witness's id alone, so its start shows none."""
    return " " * 12 if isinstance(entry.body, kinds.Started) else entry.id[:12]


def as_words(entry: Entry, signers: Signers | None = None) -> list[Part]:
    """Return what a record says in a few words, after the name of its item, and then who signed it if an owner did."""
    subject: list[Part] = [Styled(entry.item, "bold"), ": "] if entry.item else []
    warrant = getattr(entry.body, "warrant", None)
    if not warrant:
        return [*subject, *_predicate(entry.body)]
    key = Warrant.parse(warrant).signature.key
    return [
        *subject,
        *_predicate(entry.body),
        Styled(f" (by {signers.name(key) if signers else key.fingerprint})", "dim"),
    ]


def _predicate(body: kinds.Body) -> list[Part]:
    match body:
        case kinds.WorkOrder(ruling=ruling):
            paths = f" ({abbreviate(ruling.paths)})" if ruling.paths else ""
            return [Styled(*label_of(body)), f": {meaning_of(body)}{paths}"]
        case kinds.Started():
            return [f"attempt {body.attempt} by {body.agent}"]
        case kinds.Genesis():
            return ["the log was begun"]
        case kinds.Keys():
            return [Warrant.parse(body.warrant).subject(KeyChange).action]
        case kinds.Sealing():
            seal = Warrant.parse(body.warrant).subject(Seal)
            return [f"{seal.file} was {'revoked' if seal.revoked else 'signed'}"]
        case kinds.Decision():
            choice = Warrant.parse(body.warrant).subject(Choice)
            why = f": {shorten(choice.reason, _MAX_WORDS)}"
            return [toned(choice.outcome), f" as {body.landing.commit[:12]}" if body.landing else why]
        case kinds.Merged():
            return [f"reached the base as {body.commit[:12]}"]
        case kinds.Recheck(returned="stack"):
            return ["goes back to be rebuilt: a proposal below it is gone"]
        case kinds.Recheck(returned="checks"):
            return ["goes back to be redone: it no longer passes on the branch"]
        case kinds.Recheck():
            return ["merged onto a newer base: ", rechecked(body.ruling) if body.ruling else "it conflicts"]
        case kinds.Refusal():
            return [toned("refused"), f", {cause(body.reason)}: {body.message}"]
        case kinds.Unwitnessed():
            return [f"marked {body.status} by hand, with no witness"]
        case kinds.Control():
            return [body.action]
    return _other_predicate(body)


def _other_predicate(body: kinds.Body) -> list[Part]:
    match body:
        case kinds.Retry():
            release = Warrant.parse(body.warrant).subject(Release)
            note = release.note and f": {shorten(release.note, _MAX_WORDS)}"
            return ["retried", release.allow and f", allowing {release.allow}", note]
        case forge.IssueEvent() | forge.PullEvent():
            return [_ON_A_FORGE.get(body.action, body.action), body.by and f" by {body.by}", f": {body.url}"]
        case kinds.StepTaken():
            return [
                f"step {body.name} ",
                toned("passed" if body.passed else "failed"),
                body.fault and f": {body.fault}",
            ]
        case kinds.Drill():
            return [f"{len(body.checks) - len(body.silent)} of {len(body.checks)} checks fired"]
        case kinds.Passage():
            passing = Warrant.parse(body.warrant).subject(kinds.Passing)
            return [f"the gate {passing.gate} was {'shut again' if passing.withdrawn else 'passed'}"]
        case kinds.Retirement():
            return [f"{Warrant.parse(body.warrant).subject(kinds.Retiring).memory} was retired"]
    return [body.KIND]
