"""What the forms do. Each ends in a redirect, whose address names the result that the next page is to show."""

from starlette.responses import Response

from sowloop.core.encoding import digest
from sowloop.core.errors import BadUsage, Denied
from sowloop.core.records.warrant import Choice, Release
from sowloop.review import comments
from sowloop.review.decide import release_of
from sowloop.review.queue import Pending
from sowloop.review.wording import awaits_ratification
from sowloop.web.decider import Task
from sowloop.web.diffs import Diffs
from sowloop.web.inbox import following
from sowloop.web.orders import detail_of
from sowloop.web.page import Page


def approve(page: Page) -> Response:
    """Approve the ticked deltas of one proposal."""
    proposal, ticked = _shown(page, page.name), page.fields("delta")
    numbers = {delta.digest: str(number) for number, delta in enumerate(proposal.order.deltas, 1)}
    if not ticked or not numbers.keys() >= set(ticked):
        raise BadUsage("tick what you approve of, or decline it")
    return _submit(page, proposal.approval([numbers[digest] for digest in ticked]))


def decline(page: Page) -> Response:
    """Decline one proposal, with the form's reason and its comments on lines."""
    detail = detail_of(page, _shown(page, page.name))
    diffs, remarks = Diffs(detail), []
    for name in page.form:
        key, _, lines = name.removeprefix("comment:").partition(":")
        if name.startswith("comment:") and page.field(name).strip():
            remarks.append(comments.Comment.at(f"{diffs.file(key).diff.path}:{lines}", page.field(name)))
    remarks.sort(key=lambda comment: (comment.path, comment.first))
    return _submit(page, comments.decline(detail.summary, page.field("text"), remarks, detail.sources))


def retry(page: Page) -> Response:
    """Give a work order's item a fresh budget, with the form's answer or note, and any call that it allows."""
    order = _shown(page, page.name).order
    call, allow, note = order.evidence.conduct.call, bool(page.field("allow")), page.field("text")
    if not (allow or note.strip()):
        if awaits_ratification(order):
            raise BadUsage("say what the test writer should change")
        if order.ruling.reason in ("agent_asked", "permission_asked"):
            raise BadUsage("type an answer, or the agent will only ask again")
    return _submit(page, release_of(order.item, call, call if allow else "", note))


def select(page: Page) -> Response:
    """Take the inbox's ticks, and sign nothing yet. The page that names them has an address, so that Back works."""
    ids = _ticked(page)
    selection = digest(" ".join(ids).encode())[:16]
    page.context.selections[selection] = ids
    return page.go("/confirm", selection=selection)


def approve_many(page: Page) -> Response:
    """Approve the proposals that were confirmed together."""
    # The form lists the riskiest first. The safest land first, so that it is the riskier that gives way.
    task = Task({id: _shown(page, id).approval() for id in reversed(_ticked(page))})
    return page.go("/", news=page.context.decider.submit(task, page.context.owner()).id)


def turn_away(page: Page, why: str) -> Response:
    """Go back to the page that a form was on, with the reason that it failed, and with what was typed."""
    name = page.request.path_params.get("name")
    return page.go(f"/orders/{name}" if name else "/", news=page.context.decider.refuse(why, page.field("text")).id)


def _submit(page: Page, subject: Choice | Release) -> Response:
    task = Task({page.name: subject}, following(page, page.name), page.field("text"))
    task = page.context.decider.submit(task, page.context.owner())
    return page.go(f"/orders/{page.name}" if task.failed else task.then, news=task.id)


def _ticked(page: Page) -> list[str]:
    if not page.fields("proposal"):
        raise BadUsage("tick the proposals to approve")
    return page.fields("proposal")


def _shown(page: Page, id: str) -> Pending:
    """Find a work order by its whole id, which covers all that was shown. An item's name may now mean a later run."""
    proposal = Pending(*page.context.index.order(id))
    if proposal.id != id:
        raise Denied("a decision names its work order by the whole id")
    return proposal
