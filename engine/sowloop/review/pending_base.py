"""Choose the parent of an approval's commit on a protected branch, where those below it may await their merge."""

from collections.abc import Sequence
from functools import partial, reduce

from sowloop.core.errors import Denied
from sowloop.core.records.kinds import Base, Decision, Stacked
from sowloop.log.index import LogIndex
from sowloop.review.commit import merge_commit
from sowloop.store.trees import Conflict


def pending_base(index: LogIndex, tip: Base, stack: Sequence[Stacked]) -> Base:
    """Return a commit that holds the whole approved stack. That is the tip, unless some of it has yet to be merged.

    Where the stack forks, a merge commit joins its branches. Raises Denied if they conflict.
    """
    project, commits, held = index.project, [], set[Stacked]()
    with index:
        for below in (below for below in stack if index.state.standing(below) == "pending"):
            decision = index.entry(index.state.progress(below.item).approval or "").body
            assert isinstance(decision, Decision)
            assert decision.landing
            commits.append(decision.landing.commit)
            held.update([below], index.order(below.proposal)[1].start.base.stack)
    if not commits:
        return tip
    if not held.issuperset(stack):  # another branch of the stack has been merged already
        commits.insert(0, tip.commit)
    heads = project.git.line("merge-base", "--independent", *commits).split()
    try:
        commit = reduce(partial(merge_commit, project), (commit for commit in commits if commit in heads))
    except Conflict as conflict:
        raise Denied(f"of the approvals below it, {conflict}; approve it once they have been merged") from None
    project.keep(commit)
    return Base(commit=commit, tree=project.trees.without_governed(commit))
