"""Decide whether each commit, governed paths aside, is an approved change merged onto its first parent.

`MergeGate` answers for commits, from the `Approvals` in the log. An owner signs a proposal's id, and so its base and
its patch. All else is worked out again from those. Where the engine says that an approval landed is a hint, which finds
it sooner and proves nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from sowloop.core.encoding import digest
from sowloop.core.errors import BadEvidence, BadUsage
from sowloop.core.paths import is_governed
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Base, Decision, Landing, Terms, WorkOrder
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.text import abbreviate, count
from sowloop.store.blobs import Blobs
from sowloop.store.git import GitFailed
from sowloop.store.project import Project
from sowloop.store.trees import Conflict, Trees
from sowloop.store.union import merge_additions
from sowloop.store.witness_loader import WitnessLoader

Reason = Literal["approved", "no_change", "merge", "skipped", "unapproved", "reused", "unclean_merge", "rewind"]

_TRAILER = re.compile(r"(?im)^[ \t]*Witness:[ \t]*(\S*)")  # indented too, as `git merge --squash` quotes it
_MAX_PATHS = 100  # enough to find a commit by, and few enough for a command line


@dataclass(frozen=True)
class Approval:
    """A change to the code that an owner approved."""

    proposal: str
    item: str
    terms: Terms
    base: Base
    patch: str
    tree: str
    changed: tuple[str, ...]
    landing: Landing | None = None


class Approvals:
    """The approved changes of a log, collected during an audit. Use them only if that audit passes."""

    def __init__(self, trees: Trees, blobs: Blobs) -> None:
        self.trees, self.blobs = trees, blobs
        self.by_witness: dict[str, Approval] = {}
        self.by_tree: dict[str, list[Approval]] = defaultdict(list)  # the tree that landed
        self.by_path: dict[str, list[Approval]] = defaultdict(list)
        self._offered: dict[str, tuple[str, Approval]] = {}
        self._recovered: dict[str, bytes] = {}
        self._loader = WitnessLoader(blobs)
        self._deliverable = cache(self._rebuild)

    def hear(self, entry: Entry) -> None:
        """Take in the next record of the log."""
        body = entry.body
        if isinstance(body, WorkOrder):
            start, change = body.start, body.evidence.change
            offer = Approval(entry.id, body.item, start.terms, start.base, change.patch, change.tree, change.changed)
            for delta in body.deltas:
                if delta.kind == "code":
                    self._offered[entry.id] = delta.digest, offer
        elif isinstance(body, Decision) and body.landing:
            with suppress(BadEvidence, KeyError):  # the audit reports a bad decision, and some proposals hold no code
                choice = Warrant.parse(body.warrant).subject(Choice)
                code, offer = self._offered.pop(choice.proposal)
                if code in choice.deltas:
                    approval = self.by_witness[offer.proposal] = replace(offer, landing=body.landing)
                    self.by_tree[body.landing.tree].append(approval)
                    for path in approval.changed:
                        self.by_path[path].append(approval)

    def merged(self, approvals: Iterable[Approval], tree: str) -> str | None:
        """Return the tree with each approval merged onto it in turn, or None if one doesn't merge."""
        for approval in approvals:
            deliverable = self._deliverable(approval)
            if not deliverable:
                return None
            is_prose = partial(self._is_prose, approval)
            try:
                tree = merge_additions(self.trees, approval.base.tree, tree, deliverable, is_prose, lenient=True)
            except Conflict:
                return None
        return tree

    def withheld(self, approval: Approval) -> bool:
        """Return whether the log lacks the patch, as a published one does if it has a `secret` flag."""
        return approval.patch not in self.blobs

    def recover(self, approval: Approval, before: str, after: str) -> None:
        """Work out a withheld patch from a change between two trees. Only one with the signed digest is kept."""
        with suppress(Conflict, GitFailed):
            base = self._base(approval)
            change = self.trees.graft(before, after, approval.changed)
            patch = self.trees.patch(base, self.trees.merge(before, base, change, lenient=True))
            if digest(patch) == approval.patch:
                self._recovered[approval.patch] = patch
                self._deliverable.cache_clear()

    def _is_prose(self, approval: Approval, path: str) -> bool:
        return self._loader.contract(approval.terms).is_prose(path)

    def _base(self, approval: Approval) -> str:
        if self.trees.holds(approval.base.commit):
            with suppress(BadEvidence, GitFailed):  # the patch then won't apply to it
                self._loader.base(self.trees, approval.base)  # a clone has the commit, and not yet this tree
        return approval.base.tree

    def _rebuild(self, approval: Approval) -> str | None:
        trees, base = self.trees, self._base(approval)
        patch = self._recovered.get(approval.patch) if self.withheld(approval) else self.blobs.get(approval.patch)
        if patch is None:
            return None
        try:
            tree = trees.apply(base, patch)
        except GitFailed:
            return None  # its base is no part of this repository
        return tree if (tree, trees.changed(base, tree)) == (approval.tree, approval.changed) else None


@dataclass(frozen=True)
class Commit:
    """A commit's id, its parents and its `Witness:` trailers."""

    id: str
    parents: tuple[str, ...]
    witnesses: tuple[str, ...]  # those that its message names


@dataclass(frozen=True)
class GateAnswer:
    """The gate's answer for one commit, with the approvals that it used."""

    commit: str
    reason: Reason
    message: str
    witnesses: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the gate lets the commit through."""
        return self.reason in ("approved", "no_change", "merge", "skipped")


class MergeGate:
    """A check of commits against approvals. With `only_witnessed`, those with no `Witness:` trailer pass."""

    def __init__(self, project: Project, approvals: Approvals, *, only_witnessed: bool = False) -> None:
        self.git, self.trees, self.promisor = project.git, project.trees, project.promisor
        self.approvals = approvals
        self.only_witnessed = only_witnessed

    def answers(self, revisions: str) -> list[GateAnswer]:
        """Return the answer for one commit, or for each of `OLD..NEW`, oldest first."""
        if self.git.line("rev-parse", "--is-shallow-repository") == "true":
            raise BadUsage("the gate needs the whole history; run `git fetch --unshallow`, or set `fetch-depth: 0`")
        *old, tip = map(self._resolve, revisions.split("..", 1))
        self.promisor.fetch(tip, *old, history=True)
        commits = self._first_parents(tip, old) if old else self._commits("-1", tip)
        lost = [] if commits else self._commits(*old, f"^{tip}")
        if lost:
            message = f"it adds nothing, and lacks {count(len(lost), 'commit')} of {old[0][:12]}"
            return [GateAnswer(tip, "rewind", message)]
        return [answer for commit in commits for answer in self._answers(commit, old)]

    def _answers(self, commit: Commit, joined: list[str]) -> list[GateAnswer]:
        """Answer for a commit and all that it merges in. `joined` are the histories that it is to become part of."""
        if len(commit.parents) < 2:
            return [self._change(commit, joined)]
        first, *others = commit.parents
        sides = (side for other in others for side in self._first_parents(other, [first, *joined]))
        answers = [answer for side in sides for answer in self._answers(side, [first, *joined])]
        return [*answers, self._merge(commit)]

    def _change(self, commit: Commit, joined: list[str]) -> GateAnswer:
        changed = self.trees.changed(self._before(commit), self._after(commit))
        if not changed:
            return GateAnswer(commit.id, "no_change", "it changes nothing outside the governed paths")
        if self._exempt(commit):
            return GateAnswer(commit.id, "skipped", "it has no Witness trailer")
        used = next((group for group in self._candidates(commit, changed) if self._produces(group, commit)), ())
        if not used:
            unknown = [name[:12] for name in commit.witnesses if name not in self.approvals.by_witness]
            why = f"; this log holds no approval of the code of {abbreviate(unknown)}" if unknown else ""
            return GateAnswer(commit.id, "unapproved", f"no approval gives its change to {abbreviate(changed)}{why}")
        witnesses = tuple(approval.proposal for approval in used)
        for approval in used:
            earlier = self._earlier_use(approval, commit, joined)
            if earlier:
                message = f"the approval of {approval.item} was already used by {earlier.id[:12]}"
                return GateAnswer(commit.id, "reused", message, witnesses)
        return GateAnswer(commit.id, "approved", abbreviate([approval.item for approval in used]), witnesses)

    def _merge(self, commit: Commit) -> GateAnswer:
        for tree, *conflicts in filter(None, self.trees.merges_of(commit.parents)):
            if all(map(is_governed, conflicts)) and self.trees.without_governed(tree) == self._after(commit):
                return GateAnswer(commit.id, "merge", "it merges its parents, and adds nothing")
        if self._exempt(commit):
            return GateAnswer(commit.id, "skipped", "it has no Witness trailer")
        return GateAnswer(commit.id, "unclean_merge", "it is not what a clean merge of two parents gives")

    def _exempt(self, commit: Commit) -> bool:
        return self.only_witnessed and not commit.witnesses

    def _candidates(self, commit: Commit, changed: tuple[str, ...]) -> Iterator[Sequence[Approval]]:
        """Yield groups of approvals to try, likeliest first. A squash may hold several, or lack its trailer."""
        yield from self._named(commit)
        yield from ([approval] for approval in reversed(self.approvals.by_tree[self._after(commit)]))
        behind = set(self.git.line("rev-list", *commit.parents[:1], "--").split()) if commit.parents else set()
        for approval in reversed(self.approvals.by_path[changed[0]]):
            if set(changed) <= set(approval.changed) and not (approval.landing and approval.landing.commit in behind):
                yield [approval]

    def _named(self, commit: Commit) -> list[list[Approval]]:
        named = list(filter(None, map(self.approvals.by_witness.get, commit.witnesses)))
        return [named, named[::-1]][: len(named)]  # git lists the commits of a squash newest first, and GitHub last

    def _produces(self, approvals: Sequence[Approval], commit: Commit) -> bool:
        before, after = self._before(commit), self._after(commit)
        for approval in filter(self.approvals.withheld, approvals):
            self.approvals.recover(approval, before, after)
        return before != after and self.approvals.merged(approvals, before) == after

    def _earlier_use(self, approval: Approval, commit: Commit, joined: list[str]) -> Commit | None:
        """Return an earlier commit that used the approval. Each counts once, so reverted work stays reverted."""
        history = [*commit.parents[:1], *joined]
        if self.trees.holds(approval.base.commit):
            history.append(f"^{approval.base.commit}")
        earlier = self._commits(f"--grep={approval.proposal}", *history)
        # Before its own commit, the same change may have been made and undone by hand.
        if not (approval.landing and approval.landing.commit == commit.id):
            paths = [f":(literal){path}" for path in approval.changed[:_MAX_PATHS]]
            earlier += self._commits("--full-history", *history, paths=paths)
        for other in earlier:
            if any(approval in used and self._produces(used, other) for used in ([approval], *self._named(other))):
                return other
        return None

    def _before(self, commit: Commit) -> str:
        return self.trees.without_governed(commit.parents[0]) if commit.parents else self.trees.empty()

    def _after(self, commit: Commit) -> str:
        return self.trees.without_governed(commit.id)

    def _resolve(self, revision: str) -> str:
        commit = self.git.commit_of(revision or "HEAD")
        if commit:
            return commit
        raise BadUsage(f"there is no commit called {revision or 'HEAD'}; give one commit, or a range as OLD..NEW")

    def _first_parents(self, tip: str, without: list[str]) -> list[Commit]:
        return self._commits("--first-parent", "--reverse", tip, *(f"^{commit}" for commit in without))

    def _commits(self, *options: str, paths: Sequence[str] = ()) -> list[Commit]:
        # Not the user's repository, where a graft could give a commit other parents than it has.
        listed = self.trees.git.run("rev-list", "--no-commit-header", "--format=%H %P%n%B%x00", *options, "--", *paths)
        rows = (row.lstrip("\n").partition("\n") for row in listed.decode(errors="replace").split("\0")[:-1])
        return [
            Commit(ids.split()[0], tuple(ids.split()[1:]), tuple(dict.fromkeys(_TRAILER.findall(message))))
            for ids, _, message in rows
        ]
