"""The inbox, and the page on which several approvals are confirmed."""

from starlette.responses import Response

from sowloop.scheduler.inbox import SECTIONS, Inbox
from sowloop.web.page import Page

MAX_UNSTARTED = 20


def inbox_page(page: Page) -> Response:
    """List all that waits for an owner."""
    busy = page.context.decider.busy  # asked first, so that a page which misses a decision's end looks again
    inbox = Inbox.of(page.context.index)
    return page.render("inbox.html", inbox=inbox, sections=SECTIONS, busy=busy, most=MAX_UNSTARTED)


def confirm_page(page: Page) -> Response:
    """Name each proposal that is about to be signed."""
    ids = page.context.selections.get(page.query("selection"), [])
    busy, entries = page.context.decider.busy, Inbox.of(page.context.index).entries
    chosen = [entry for entry in entries if entry.id in ids and entry.id not in busy and entry.approvable]
    return page.render("confirm.html", chosen=chosen, missing=len(ids) - len(chosen)) if chosen else page.go("/")


def skip(page: Page) -> Response:
    """Go on to what follows a work order in the inbox."""
    return page.go(following(page, page.name))


def conflicts(page: Page) -> Response:
    """Return the mark that says what a proposal conflicts with. A page fetches it later, since it takes merges."""
    return page.render("conflicts.html", conflicts=page.context.conflicts(page.name))


def following(page: Page, id: str) -> str:
    """Return the path of the inbox's next entry after this one, or else of the inbox."""
    ids, busy = [entry.id for entry in Inbox.of(page.context.index).entries], page.context.decider.busy
    later = ids[ids.index(id) + 1 :] if id in ids else []
    return next((f"/orders/{other}" for other in later if other not in busy), "/")
