"""Keep one item's pull request and its progress in step: follow what was done there, then publish what is new."""

from dataclasses import dataclass
from typing import Any

from sowloop.core.records.forge import PullAction, PullEvent
from sowloop.core.state.links import PullLink
from sowloop.core.text import one_line
from sowloop.forge.interface import Pull, PullText, StatusState
from sowloop.review.commit import subject
from sowloop.review.edits import close_untracked
from sowloop.review.markdown import description
from sowloop.review.queue import Fate
from sowloop.review.stack import unlanded
from sowloop.review.summary import WorkOrderSummary
from sowloop.scheduler.submissions import UNMERGEABLE, submit
from sowloop.scheduler.sync.branches import Branches, branch_of
from sowloop.scheduler.sync.context import Context, Postponed
from sowloop.scheduler.sync.feedback import read_review
from sowloop.scheduler.sync.offers import Offer, judges
from sowloop.store.witness_loader import WitnessLoader

MAX_BODY = 60_000  # characters; GitHub takes 65,536


@dataclass
class PullRequest:
    """The pull request of one item, whether or not it has been opened yet."""

    context: Context
    branches: Branches
    item: str

    def __post_init__(self) -> None:
        self._forge = self.context.forge

    @property
    def link(self) -> PullLink | None:
        """What the log says of it now."""
        return self.context.pull(self.item)

    @property
    def behind(self) -> bool:
        """Whether the log has moved on since the forge was last brought up to date. It makes no request."""
        link = self.link
        if not (link and link.state == "open") and not self.context.offer(self.item):
            return False
        return self.context.cache.shown.get(self.item) != self._state()

    def sync(self) -> None:
        """Do all that is due. Raises Postponed if some of it must wait."""
        self._adopt()
        link = self.link
        pull = self._follow(link) if link and link.state != "merged" else None
        with self.context.index as index:
            if self.item in index.state.running:
                return  # the end of the run puts it behind again
        if self.behind:
            pull = self._show(pull)
        link = self.link
        if pull and link and read_review(self.context, self.item, link):
            self._show(pull)

    def _follow(self, link: PullLink) -> Pull | None:
        """Log a merge, a closing, a reopening or a push. Return the pull request if it is open."""
        pull = self._forge.pull(link.number)
        if pull and pull.branch != branch_of(self.item):  # `forge.repository` is now another repository
            pull = None
        if pull and pull.state == "merged":
            self._merged(link, pull)
            return None
        if pull is None or pull.state == "closed":
            self._closed(link, pull)
            return None
        if link.state == "closed":
            self.context.record(self._event(link, "reopened"))
        head = self.branches.head(self.item)
        if head and head not in (link.head, self.branches.made(self.item)):
            self._pushed(link, head)
        return pull

    def _closed(self, link: PullLink, pull: Pull | None) -> None:
        if link.state == "open":
            self._record(link, "closed", head=(pull and pull.head) or link.head)

    def _merged(self, link: PullLink, pull: Pull) -> None:
        context, commit = self.context, pull.merged_as
        if pull.base != context.upstream.branch:  # into a pull request below it, with which it stands or falls
            with context.index as index:
                lower = next((its for item, its in index.state.pulls.items() if branch_of(item) == pull.base), None)
            merged = self._forge.pull(lower.number) if lower and lower.state == "merged" else None
            if not merged:
                self._closed(link, pull)
                raise Postponed
            commit = merged.merged_as
        if not (commit and context.project.git.commit_of(commit)):  # what comes after this item must start from it
            context.upstream.get(context.project.git, context.upstream.refspec)
            context.read_files()
        source, terms = context.files.items.get(self.item), context.progress(self.item).terms
        closed = (source.digest if source else terms and terms.item_text) if link.landed else None
        known = commit and context.project.git.commit_of(commit)
        with context.index:
            self._record(link, "merged", head=pull.head or link.head, by=pull.merged_by, commit=known, closed=closed)
            if source and source.form and closed:
                close_untracked(context.project, source)

    def _pushed(self, link: PullLink, head: str) -> None:
        """Have a person's commit judged. Only a writer can push to a branch of the repository."""
        context, git = self.context, self.context.project.git
        self.branches.fetch(self.item, head)
        context.upstream.get(git, context.upstream.refspec)  # the commit may have merged a newer tip
        tip = context.project.base(context.settings.branch).commit
        since = git.line("merge-base", head, tip, *link.below, ok=(0, 1)) if link.below else None
        by = one_line(git.line("log", "-1", "--format=%cn", head, "--"))[:200]
        with context.index as index:
            if context.cancel(self.item):
                raise Postponed
            submit(index, self.item, head, since or None)
            self._record(link, "pushed", head=head, by=by)

    def _record(self, link: PullLink, action: PullAction, **fields: Any) -> None:
        """Log an event that ends whatever the item is doing."""
        with self.context.index:
            if self.context.cancel(self.item):
                raise Postponed
            self.context.record(self._event(link, action).replace(**fields))

    def _event(self, link: PullLink, action: PullAction) -> PullEvent:
        return PullEvent(item=self.item, action=action, number=link.number, url=link.url, head=link.head)

    def _state(self) -> str:
        """Return all that decides what the pull request should show."""
        offer, link, progress = self.context.offer(self.item), self.link, self.context.progress(self.item)
        work = offer and (offer.proposal.id, bool(offer.landing), self._below(offer))
        return ascii((work, link and (link.number, link.state, link.head), progress.last, progress.noted))

    def _below(self, offer: Offer) -> dict[str, str] | None:
        """Return the branch and head of each pull request under this one, or None if one is yet to be published."""
        with self.context.index as index:
            stack = unlanded(index.state, offer.order.start.base.stack)
            links = [(each, index.state.pulls.get(each.item)) for each in stack]
        heads = {
            branch_of(each.item): link.head
            for each, link in links
            if link and link.state == "open" and link.witness == each.proposal
        }
        return heads if len(heads) == len(stack) else None

    def _show(self, pull: Pull | None) -> Pull | None:
        """Publish the item's offer. If it has none, see that its pull request's status claims nothing."""
        context, link = self.context, self.link
        with context.index as index:
            if {"", self.item} & index.state.pauses.keys():
                return pull
            offer, progress = context.offer(self.item), context.progress(self.item)
        below = self._below(offer) if offer else None
        if offer and below is not None:
            pull = self._publish(offer, below, pull)
            self._set_status(*offer.status)
        elif pull and link and not (progress.closed and not progress.pending):
            self._set_status(*self._unoffered(link))
        with context.index:
            if context.progress(self.item) == progress:
                context.cache.shown[self.item] = self._state()
        return pull

    def _publish(self, offer: Offer, below: dict[str, str], pull: Pull | None) -> Pull:
        link, heads = self.link, tuple(below.values())
        text = self._text(offer, next(reversed(below), self.context.upstream.branch))
        head = self.branches.publish(offer, link, heads)
        if pull:
            self._forge.edit_pull(pull, text)
        else:
            pull = self._forge.open_pull(branch_of(self.item), text)
        logged = link and (link.number, link.head, link.witness, link.approved, link.below)
        if logged != (pull.number, head, offer.proposal.id, bool(offer.landing), heads):
            self._log_publication(offer, pull, head, heads)
        return pull

    def _adopt(self) -> None:
        """Log a pull request that the loop opened just before it died. It may have been merged or closed since."""
        link, offer = self.link, self.context.offer(self.item)
        made = self.branches.made(self.item) if offer and not (link and link.state == "open") else None
        if not (offer and made):
            return
        for pull in self._forge.pulls_from(branch_of(self.item), self.context.upstream.branch):
            if pull.number > (link.number if link else 0) and (pull.state == "open" or pull.head == made):
                self._log_publication(offer, pull, made, ())
                return

    def _log_publication(self, offer: Offer, pull: Pull, head: str, below: tuple[str, ...]) -> None:
        event = PullEvent(item=self.item, action="published", number=pull.number, url=pull.url, head=head)
        with self.context.index as index:
            # If the item has moved on meanwhile, a later poll adopts the push.
            if self.item in index.state.running or self.context.offer(self.item) != offer:
                raise Postponed
            self.context.record(event.replace(witness=offer.proposal.id, below=below))

    def _text(self, offer: Offer, base: str) -> PullText:
        context, issue = self.context, self.context.issue(self.item)
        summary = WorkOrderSummary(offer.proposal, WitnessLoader(context.project.blobs), Fate("open"))
        account = description(summary, offer.chosen)
        if len(account) > MAX_BODY:
            account = f"The account is too long for this page; `sowloop show` has it.\n\nWitness: {summary.id}\n"
        about = f"{'Closes' if offer.closes else 'For'} #{issue.number}\n\n" if issue else ""
        title = context.forge.session.redacted(subject(offer.proposal))
        return PullText(base, title, context.outgoing(about + account), draft=offer.status[0] != "success")

    def _unoffered(self, link: PullLink) -> tuple[StatusState, str]:
        """Return the status of a head that no proposal stands for."""
        with self.context.index as index:
            progress = index.state.progress(self.item)
            id, order = index.order(self.item)
        if progress.noted.startswith(f"{UNMERGEABLE}:") and link.head[:12] in progress.noted:
            return "failure", "It doesn't merge onto the branch, so it can't be judged"
        if judges(order, link.head) and order.ruling.verdict == "rejected":
            return "failure", f"Rejected: {order.ruling.meaning} ({id[:12]})"
        if progress.parked == "taken_over":
            return "pending", "This commit is yet to be judged"
        return "pending", "No proposal stands for this commit now"

    def _set_status(self, state: StatusState, text: str) -> None:
        link = self.link
        assert link
        self._forge.set_status(link.head, state, text)
