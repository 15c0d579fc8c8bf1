"""Bring proposals and approvals up to date with a base that has moved."""

import os
from collections.abc import Iterator
from contextlib import suppress

from sowloop.core.encoding import digest
from sowloop.core.errors import BadEvidence
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Base, Decision, Landing, Merged, Recheck
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.terms.contract import RULES
from sowloop.log.writer import LogWriter
from sowloop.review import landing
from sowloop.review.edits import close_untracked
from sowloop.review.queue import Pending
from sowloop.review.recheck import send_back
from sowloop.review.stack import merge_work, stacked_tree, unlanded
from sowloop.review.staleness import Current
from sowloop.store.git import GitFailed
from sowloop.store.project import Project
from sowloop.store.project_files import read_project_files
from sowloop.store.trees import Conflict
from sowloop.store.upstream import upstream_of


def reconcile(writer: LogWriter, current: Current) -> list[Entry]:
    """Log the approvals that were merged, and send back what must be redone.

    That is what no longer merges, and what is built on a proposal that is gone. Returns the records that say so. While
    an approval is under way or unfinished, it does nothing.
    """
    project, branch = writer.project, current.settings.branch
    with landing.deciding(project, wait=False) as alone:
        if not alone or any(project.state.glob("approving*")):
            return []
        with writer.index as index:
            if not (index.state.proposals or upstream_of(project.git, branch)):
                return []
        onto, seen = project.base(branch), project.cache / "reconciled"
        entries = list(_purged(writer, onto))
        if not (seen.exists() and seen.read_text() == _cache_key(writer, onto)):
            entries += [*_merged(writer, branch, onto), *_conflicting(writer, onto)]
            seen.write_text(_cache_key(writer, onto))
        return [*entries, *_unfounded(writer, current, onto)]


def _cache_key(writer: LogWriter, onto: Base) -> str:
    with writer.index as index:
        return digest(" ".join([onto.commit, *sorted(index.state.proposals)]).encode())


def _merged(writer: LogWriter, branch: str, onto: Base) -> Iterator[Entry]:
    project = writer.project
    if not upstream_of(project.git, branch):
        return
    with writer.index as index:
        items = [item for item, progress in index.state.items.items() if progress.pending]
        approvals = [list(index.entries(Decision, item=item))[-1] for item in items]
    for entry in approvals:
        decision = entry.body
        assert isinstance(decision, Decision)
        proposal = Warrant.parse(decision.warrant).subject(Choice).proposal
        commit = decision.landing and _arrival(project, decision.landing, proposal, onto.commit)
        if commit:
            item = read_project_files(project.root).items.get(decision.item)
            if item and item.digest == decision.closed:
                close_untracked(project, item)
            yield writer.append(Merged(item=decision.item, decision=entry.id, commit=commit))


def _arrival(project: Project, landing: Landing, proposal: str, tip: str) -> str | None:
    """Return the first commit of the base that holds the change, whether it was merged, rebased or squashed."""
    git, trees = project.git, project.trees
    if trees.lacking((landing.parent, landing.commit)):  # purged, so the item waits until it is retried or dropped
        return None
    # Where there is code, the code decides: a merge may have had to mend the governed files.
    has_code = trees.without_governed(landing.parent) != landing.tree

    def tree_of(commit: str) -> str:
        return trees.without_governed(commit) if has_code else git.line("rev-parse", f"{commit}^{{tree}}")

    old, new = tree_of(landing.parent), tree_of(landing.commit)
    if old == new:
        return tip
    paths = "".join(f"{path}\n" for path in trees.changed(old, new) if "\n" not in path)
    wanted = os.fsencode(f"{tip}\n^{landing.parent}\n--\n{paths}")
    literal = git.having(GIT_LITERAL_PATHSPECS="1")
    touching = literal.line("rev-list", "--first-parent", "--reverse", "--stdin", stdin=wanted)
    for commit in touching.split():
        with suppress(Conflict):
            if trees.merge(old, tree_of(commit), new, lenient=True) == tree_of(commit):
                return commit
    # It was merged, and changed on the way, to mend a conflict. Whether that is what was approved is for `gate`.
    if not git.attempt("merge-base", "--is-ancestor", landing.commit, tip).returncode:
        return tip
    squashed = git.line("rev-list", "-1", "-F", f"--grep=Witness: {proposal}", tip, f"^{landing.parent}", "--")
    return squashed or None


def _purged(writer: LogWriter, onto: Base) -> Iterator[Entry]:
    """Send back the code whose base has been removed from the repository, since there is nothing to merge it from."""
    with writer.index as index:
        bases = {each.id: each.commit for each in index.state.proposals.values()}
    gone = writer.project.trees.lacking(set(bases.values()))
    for proposal in (Pending(*index.order(id)) for id, commit in bases.items() if commit in gone):
        changed = proposal.order.evidence.change.changed
        if changed:
            yield send_back(writer, proposal, onto, Conflict(changed))


def _unfounded(writer: LogWriter, current: Current, onto: Base) -> Iterator[Entry]:
    with writer.index as index:
        stacked = sorted((each for each in index.state.proposals.values() if each.stack), key=lambda each: each.index)
    for proposal in filter(current.unfounded, stacked):
        record = Recheck(proposal=proposal.id, item=proposal.terms.item, base=onto, rules=RULES, returned="stack")
        yield writer.append(record)


def _conflicting(writer: LogWriter, tip: Base) -> Iterator[Entry]:
    project, trees = writer.project, writer.project.trees
    with writer.index as index:
        coded = (each for each in index.state.proposals.values() if any(d.kind == "code" for d in each.deltas))
        behind = sorted((each.index, each.id) for each in coded if each.base != tip.tree)
    for _, id in behind:  # one at a time, or a daemon's memory would grow with the queue
        proposal = Pending(*index.order(id))
        base, changed = proposal.order.start.base, proposal.order.evidence.change.changed
        with index:
            if any(index.state.standing(below) == "gone" for below in base.stack):
                continue
            stack = unlanded(index.state, base.stack)
        # Only a path that both sides changed is worth a merge here. A recheck finds the rarer conflicts.
        try:
            moved = trees.changed(trees.without_governed(base.commit), tip.tree)
            if stack or set(moved).intersection(changed):
                merge_work(project, proposal.order, stacked_tree(index, tip.tree, stack))
        except Conflict as conflict:
            yield send_back(writer, proposal, tip, conflict)
        except (BadEvidence, GitFailed):
            continue  # the queue or an approval says that it is damaged, and the loop has other work
