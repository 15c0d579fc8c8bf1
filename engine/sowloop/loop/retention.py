"""Remove what has outlived its retention. Nothing that an audit, a seal or unfinished work needs ever has."""

from datetime import datetime, timedelta

from sowloop.audit.named import HAVE_EVIDENCE, named_by
from sowloop.judge.workshop import alone_in, prune_caches
from sowloop.ledger.ledger import Ledger
from sowloop.model.records import Started
from sowloop.runner.journal import folder_of
from sowloop.settings import Retention
from sowloop.store.files import older, remove


def prune(ledger: Ledger, retention: Retention, now: datetime) -> None:
    """It does nothing while any process has a workshop open, since that may be about to name an old blob."""
    project, cutoff = ledger.project, now - timedelta(seconds=retention.private)
    with alone_in(project.state) as alone:
        if not alone:
            return
        prune_caches(project.state, project.trees, now.timestamp() - retention.caches)
        if journals := older(project.state.glob("runs/*"), cutoff.timestamp()):
            for journal in set(journals) - {folder_of(project.state, item) for item in _unfinished(ledger)}:
                remove(journal)
        if aged := {path.name for path in older(map(project.blobs.path, project.log.blobs), cutoff.timestamp())}:
            for name in _unneeded(aged, ledger, cutoff):
                project.blobs.discard(name)


def _unfinished(ledger: Ledger) -> list[str]:
    """The items whose last run may yet be taken up from its journal."""
    with ledger:
        lasts = [(item, its.last) for item, its in ledger.fold.items.items() if not its.settled]
        return [*ledger.fold.running, *(item for item, last in lasts if last and ledger.order(last)[1].ruling.suspends)]


def _unneeded(names: set[str], ledger: Ledger, cutoff: datetime) -> set[str]:
    """Blobs are stored by content, so one that is an old trace here may be evidence there: every record has a say."""
    with ledger:
        fold = ledger.fold
        names = names.difference(name for sealed in fold.seals.values() for name in sealed.seal.hidden.values())
        awaited = {proposal.terms.item for proposal in fold.proposals.values()}
        awaited.update(item for item, progress in fold.items.items() if progress.parked)
    for kind in HAVE_EVIDENCE:
        for entry in ledger.entries(kind):
            named = named_by(entry.body)
            names -= named.evidence
            # A start names the hidden files, without which its witness could never be replayed.
            if kind is Started or entry.place.time >= cutoff or entry.item in awaited:
                names -= named.private
    return names
