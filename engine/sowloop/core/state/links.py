"""What ties an item to an issue and to a pull request, and how each record from a forge changes its progress.

A writer on the forge can send work back, answer a question, park an item or end it. None of that renews a budget.
"""

from typing import Literal, Self

from sowloop.core.encoding import Digest, GitId, Record
from sowloop.core.errors import BadEvidence
from sowloop.core.records.forge import IssueEvent, PullEvent
from sowloop.core.state.progress import Landed, Progress

PARKED = {
    "pull_closed": "its pull request was closed; reopen that, or retry it",
    "taken_over": "a person's commit on its pull request has not passed; push another, request changes, or retry it",
}
"""The reasons for which a pull request parks its item."""

_ENDED_BY_A_REVIEW = ("agent_asked", "taken_over")
_REMEMBERED = 10  # answers, and reviews that no proposal has met yet


class IssueLink(Record):
    """The issue that an item came from."""

    number: int
    url: str
    label: str
    pinned: Digest | None
    withdrawn: bool = False


class PullLink(Record):
    """An item's latest pull request, and the work that it holds."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"] = "open"
    head: GitId
    witness: Digest  # the last work order that was published there
    approved: bool = False  # it was, by then
    landed: Landed | None = None  # its code, if to merge that is to close the item
    below: tuple[GitId, ...] = ()
    shared: bool = False  # a person has pushed to it, so its history is never rewritten
    heard: tuple[str, ...] = ()  # the remarks that an agent has been given
    red: GitId | None = None  # the last head whose failure in CI an agent was given

    def after(self, event: PullEvent) -> Self:
        """Return the link after any event but a publication."""
        match event.action:
            case "changes_requested":
                return self.replace(heard=(*self.heard, *event.remarks))
            case "ci_failed":
                return self.replace(heard=(*self.heard, *event.remarks), red=event.head)
            case "pushed":
                return self.replace(head=event.head, shared=True)
            case "reopened":
                return self.replace(state="open")
        return self.replace(state=event.action, head=event.head, shared=self.shared or event.head != self.head)


def after_issue(link: IssueLink | None, progress: Progress, event: IssueEvent) -> tuple[IssueLink, Progress]:
    """Return an item's link and progress after an event of its issue. Raises BadEvidence if that can't come next."""
    if event.action == "labelled":
        return IssueLink(number=event.number, url=event.url, label=event.label, pinned=event.pinned), progress
    if link is None or link.number != event.number:
        raise BadEvidence("ending", f"{event.item} did not come from issue {event.number}")
    if event.action == "withdrawn":
        return link.replace(withdrawn=True), progress.replace(noted="dropped")
    if progress.parked != "agent_asked" or not event.text:
        raise BadEvidence("authority", f"it answers a question, and {event.item} is not parked for one")
    return link, progress.replace(parked="", answers=(*progress.answers, event.text)[-_REMEMBERED:])


def published(link: PullLink | None, progress: Progress, event: PullEvent, offered: Landed | None) -> PullLink:
    """Return an item's link after its proposal, whose code is `offered`, or its approval was published."""
    approved = bool(progress.pending)
    current = (progress.applied or progress.last) if approved else progress.proposal
    if not event.witness or event.witness != current:
        raise BadEvidence("decision", f"it publishes what is neither a proposal nor an approval of {event.item}")
    fresh = PullLink(number=event.number, url=event.url, head=event.head, witness=event.witness)
    if link and link.number == event.number:
        fresh = link.replace(head=event.head, witness=event.witness)
    elif link and link.state == "closed":  # the new pull request goes on from the old one's branch
        fresh = fresh.replace(shared=link.shared)
    return fresh.replace(approved=approved, landed=progress.landed if approved else offered, below=event.below)


def after_pull(link: PullLink, progress: Progress, event: PullEvent, id: str) -> Progress:
    """Return an item's progress after the event with this id. `link` is as it was before."""
    if event.action == "merged":
        return _merged(link, progress, event, id)
    if event.action == "reopened":
        return progress.replace(parked="") if progress.parked == "pull_closed" else progress
    if progress.closed and not progress.pending:  # its change reached the branch some other way
        return progress
    offered = progress.applied if progress.pending else progress.proposal
    if progress.pending:  # the approval was of that work alone
        progress = progress.replace(pending="", closed=None, landed=None, applied=None, parts=(), settled=False)
        progress = progress.replace(proposal=offered, kept=offered, judged=offered)
    if event.action == "closed":
        return (progress.returned() if offered else progress).replace(parked="pull_closed", stack=())
    progress = progress.replace(proposal=None, redo=None)
    if event.action == "pushed":
        return progress.replace(parked="taken_over", stack=())
    return progress.replace(
        parked="" if progress.parked in _ENDED_BY_A_REVIEW else progress.parked,
        reviews=(*progress.reviews, *filter(None, [event.text]))[-_REMEMBERED:],
    )


def _merged(link: PullLink, progress: Progress, event: PullEvent, id: str) -> Progress:
    landed = link.landed.replace(commit=event.commit) if link.landed and event.commit else None
    if progress.applied == link.witness or (link.approved and progress.parts):  # an owner approved what was merged
        return progress.replace(pending="", tests=None, landed=progress.landed and (landed or progress.landed))
    done = progress.approved(id, link.witness, event.closed, "", landed)
    return done.replace(redo=None, merged_by=event.by or "someone")
