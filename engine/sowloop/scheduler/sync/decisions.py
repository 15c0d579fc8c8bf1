"""Carry out the decisions that owners have signed in their own clones and pushed. `review/sending.py` sends them."""

from collections.abc import Iterator
from contextlib import suppress

from sowloop.core.errors import BadEvidence, Denied
from sowloop.core.records.warrant import Choice, Release, Warrant
from sowloop.log.writer import LogWriter
from sowloop.review.applying import carry_out
from sowloop.review.decide import release_item
from sowloop.review.sending import sent_warrants
from sowloop.store.files import add_lines
from sowloop.store.ssh import verify_with_ssh_keygen

_HANDLED = "sent-decisions"


def carry_out_sent(writer: LogWriter, refs: list[str]) -> Iterator[str]:
    """Carry out what these refs hold, and yield a sentence about each decision. No ref is tried twice."""
    for ref in refs:
        warrants = []
        try:
            warrants = [each for each in sent_warrants(writer.project, ref) if _awaited(writer, each)]
        except BadEvidence as fault:
            yield f"ignored {ref}: {fault}"
        choices = [each for each in warrants if each.claim.type == Choice.TYPE]
        yield from (outcome.says for outcome in (carry_out(writer, choices) if choices else ()))
        for warrant in (each for each in warrants if each.claim.type == Release.TYPE):
            try:
                yield f"{release_item(writer, warrant).item} has its budget afresh."
            except (Denied, BadEvidence) as refusal:
                yield f"{warrant.subject(Release).item} was not retried: {refusal}"
        add_lines(writer.project.state / _HANDLED, ref)


def unhandled(writer: LogWriter, refs: list[str]) -> list[str]:
    """Return those of the refs that have yet to be tried. If that list is lost, the log still refuses any repeat."""
    with suppress(FileNotFoundError):
        handled = set((writer.project.state / _HANDLED).read_text().split())
        return [ref for ref in refs if ref not in handled]
    return refs


def _awaited(writer: LogWriter, warrant: Warrant) -> bool:
    """Say whether an owner's decision is about something that is still undecided. Raises BadEvidence if no owner's."""
    with writer.index as index:
        index.keyring.verify(warrant, verify_with_ssh_keygen)
        if warrant.claim.type == Choice.TYPE:
            return warrant.subject(Choice).proposal in index.state.proposals
        progress = index.state.progress(warrant.subject(Release).item)
        return warrant.claim.previous == progress.last and warrant.id not in progress.retries
