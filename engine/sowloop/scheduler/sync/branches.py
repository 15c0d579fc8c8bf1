"""Make the commits of the loop's branches on the remote, and push them.

Each attempt is one more commit, so that a reviewer sees what changed. An approval replaces them with the commit that an
owner signed for, unless a person has pushed there. Every push names the head that it expects, so none can overwrite a
commit that the loop has not seen.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from sowloop.core.encoding import digest
from sowloop.core.errors import Denied
from sowloop.core.state.links import PullLink
from sowloop.core.text import abbreviate, slug
from sowloop.forge.http import ForgeFault
from sowloop.review.commit import commit, commit_message, merge_commit, with_governed
from sowloop.review.stack import merge_work, unlanded
from sowloop.scheduler.sync.context import Context, Postponed
from sowloop.scheduler.sync.offers import Offer, judges
from sowloop.store.git import GitFailed
from sowloop.store.witness_loader import WitnessLoader

PREFIX = "sowloop/"
_MADE = "refs/sowloop/made/"  # the last commit that the loop made for a branch; it is set before the push
_SEEN = "refs/sowloop/seen/"


def branch_of(item: str) -> str:
    """Return the name of an item's branch. An item's name may hold what a branch's can't."""
    plain = re.fullmatch(r"\w[\w-]{0,99}", item, re.ASCII)
    return PREFIX + (item if plain else f"{slug(item.encode('ascii', 'ignore').decode())}-{digest(item.encode())[:8]}")


@dataclass
class Branches:
    """The loop's branches on the remote, during one poll."""

    context: Context

    def __post_init__(self) -> None:
        self._project, self._upstream = self.context.project, self.context.upstream
        self._git = self._project.git

    def head(self, item: str) -> str | None:
        """Return the head of an item's branch. Git is asked, since a forge's API hears of a push a little later."""
        return self._heads.get(branch_of(item))

    def made(self, item: str) -> str | None:
        """Return the last commit that the loop made for an item's branch. It may have died before it logged that."""
        return self._git.commit_of(_MADE + branch_of(item))

    def fetch(self, item: str, head: str) -> None:
        """Fetch an item's branch. Raises Postponed if it no longer holds this head."""
        branch = branch_of(item)
        self._upstream.get(self._git, f"+refs/heads/{branch}:{_SEEN}{branch}")
        if not self._git.commit_of(head):
            raise Postponed

    def publish(self, offer: Offer, link: PullLink | None, below: Sequence[str]) -> str:
        """Bring an item's branch to this offer, and return its head. `below` has the heads that it is stacked on."""
        item, old = offer.order.item, self.head(offer.order.item)
        if old and judges(offer.order, old) and not offer.landing:
            return old
        if old and old not in (self.made(item), link and link.head):
            cause = (
                f"the branch {branch_of(item)} has commits that the loop didn't make, and no pull request of its own"
            )
            raise ForgeFault(f"{cause}; rename or delete it")
        if old and not self._git.commit_of(old):
            self.fetch(item, old)
        theirs = bool(old and link and link.shared and link.state != "merged")
        if old and theirs:
            self._require_in_scope(offer, old)
        if offer.landing:
            new = self._approval(offer, offer.landing.commit, below)
            new = self._on_top(offer, old, self._tree(new), new) if theirs else new
        else:
            onto = self._foundation(offer, below)
            code = merge_work(self._project, offer.order, self._project.trees.without_governed(onto))
            kept = None if link and (link.state, link.head) == ("merged", old) else old
            governed = kept if kept and theirs and self._holds(kept, onto) else onto
            tree = with_governed(self._project, code, governed)
            new = self._on_top(offer, kept, tree, onto)
        if new != old:
            self._push(branch_of(item), old, new)
        return new

    @cached_property
    def _heads(self) -> dict[str, str]:
        rows = self._upstream.run(self._git, "ls-remote", "--heads", refs=[f"refs/heads/{PREFIX}*"]).splitlines()
        return {name.removeprefix("refs/heads/"): id for id, name in map(str.split, rows)}

    def _foundation(self, offer: Offer, below: Sequence[str]) -> str:
        """Return a commit that holds all that the work was built on: its base, and its stack wherever that is now."""
        base, commits = offer.order.start.base, [*below, offer.order.start.base.commit]
        with self.context.index as index:
            if len(unlanded(index.state, base.stack)) < len(base.stack):
                commits.append(self._tip)
        heads = self._git.line("merge-base", "--independent", *commits).split()
        return reduce(partial(merge_commit, self._project), (each for each in dict.fromkeys(commits) if each in heads))

    def _approval(self, offer: Offer, approved: str, below: Sequence[str]) -> str:
        """Return the approval's commit. If those below it were squashed, it is moved onto the branch as it is now."""
        if below or not offer.order.start.base.stack or self._holds(self._tip, f"{approved}^"):
            return approved
        trees, tip = self._project.trees, self._tip
        tree = trees.merge(self._tree(f"{approved}^"), self._tree(tip), self._tree(approved))
        self._git.run("unpack-objects", "-q", stdin=trees.pack(tree, self._tree(tip)))
        author, _, message = self._git.line("log", "-1", "--format=%an <%ae>%n%B", approved, "--").partition("\n")
        return commit(self._project, message, tree, tip, {}, author)

    def _on_top(self, offer: Offer, old: str | None, tree: str, onto: str) -> str:
        """Return a commit of this tree that descends from both `old` and `onto`. That is `old`, if it is one."""
        merged = [onto] if old and not self._holds(old, onto) else []
        if old and not merged and self._tree(old) == tree:
            return old
        return commit(self._project, commit_message(offer.proposal), tree, old or onto, {}, merged=merged)

    def _require_in_scope(self, offer: Offer, head: str) -> None:
        """Raise Denied if the work lacks a person's changes because no agent may make them."""
        order, trees = offer.order, self._project.trees
        contract = WitnessLoader(self._project.blobs).contract(order.start.terms)
        lower = [link.head for each in order.start.base.stack if (link := self.context.pull(each.item))]
        fork = self._git.line("merge-base", head, self._tip, *lower, ok=(0, 1)) or self._tip
        changed = trees.changed(self._tree(fork), self._tree(head))
        strays = [path for path in changed if not (contract.writable(path) or path.startswith("backlog/"))]
        if strays:
            raise Denied(
                f"the work on {order.item} was not pushed, since it would undo a person's change to"
                f" {abbreviate(strays)}, which is outside the scope; take that change out of {branch_of(order.item)}"
            )

    def _push(self, branch: str, old: str | None, new: str) -> None:
        self._git.run("update-ref", _MADE + branch, new)
        lease = f"--force-with-lease=refs/heads/{branch}:{old or ''}"
        try:
            self._upstream.put(self._git, f"{new}:refs/heads/{branch}", lease)
        except GitFailed as error:
            if "stale info" in error.said:
                raise Postponed from None
            remedy = f"git on this machine must be able to push {PREFIX}* to {self._upstream.remote}"
            raise ForgeFault(f"{branch} could not be pushed; {remedy}. Git says: {error.said}") from None
        self._heads[branch] = new

    @property
    def _tip(self) -> str:
        return self._project.base(self.context.settings.branch).commit

    def _tree(self, commit: str) -> str:
        return self._git.line("rev-parse", f"{commit}^{{tree}}")

    def _holds(self, descendant: str, ancestor: str) -> bool:
        return not self._git.attempt("merge-base", "--is-ancestor", ancestor, descendant).returncode
