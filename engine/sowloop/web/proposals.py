"""The queue, a work order's page, and the decisions that are made there."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from starlette.responses import Response

from sowloop.core.encoding import digest
from sowloop.core.errors import BadUsage, Denied
from sowloop.core.records.warrant import Choice
from sowloop.log.writer import issue
from sowloop.review.decide import release_item, release_of
from sowloop.review.diff import DiffLine
from sowloop.review.disputes import disputes_of
from sowloop.review.markdown import push_commands
from sowloop.review.queue import Pending, fate_of
from sowloop.review.risk import risk_of, riskiest_first
from sowloop.review.summary import FileRow, WorkOrderSummary
from sowloop.web.context import News
from sowloop.web.page import Page

PAGE_LINES, FILE_LINES, PAGE_FILES = 3000, 1000, 200  # the rest is on further pages


class DiffExcerpt(NamedTuple):
    """The part of one file's diff that fits on a page."""

    number: int  # of the file
    row: FileRow
    start: int
    lines: list[DiffLine]

    @property
    def end(self) -> int:
        """The position of the first line after it."""
        return self.start + len(self.lines)


def queue_page(page: Page) -> Response:
    """List the proposals, riskiest first."""
    # In this order, so that a page which misses a decision's end says that one is under way, and asks again.
    news, busy = page.context.news(), page.context.busy
    return page.render("queue.html", notices=news, busy=busy, queue=riskiest_first(page.context.index))


def order_page(page: Page) -> Response:
    """Show a work order, with the forms to decide on it."""
    summary, index = _summary(page), page.context.index
    with index:
        progress = index.state.progress(summary.order.item)
        latest = progress.last == summary.id and summary.order.item not in index.state.running
    first = page.number("files")
    return page.render(
        "order.html",
        summary=summary,
        risk=risk_of(summary),
        disputes=[(each.title, each.text) for each in disputes_of(summary)],
        excerpts=list(_excerpts(summary, first)),
        first=first,
        more=first + PAGE_FILES if len(_files(summary)) > first + PAGE_FILES else 0,
        following=_following(page, summary.id) if summary.fate.undecided else None,
        may_retry=latest and summary.fate.state in ("none", "declined", "reverted"),
        push=push_commands(index.project, summary.id, progress.pending) if latest and progress.pending else [],
    )


def diff_page(page: Page) -> Response:
    """Show more of one file's diff."""
    summary, number, start = _summary(page), page.number("file"), page.number("start")
    if number >= len(_files(summary)):
        raise BadUsage("the change has no such file")
    row = _files(summary)[number]
    lines = list(islice(row.diff.lines(), start, start + PAGE_LINES))
    return page.render("diff.html", summary=summary, excerpt=DiffExcerpt(number, row, start, lines))


def approve(page: Page) -> Response:
    """Approve the ticked deltas of one proposal."""
    proposal, ticked = _shown(page, page.name), page.fields("delta")
    numbers = {delta.digest: str(number) for number, delta in enumerate(proposal.order.deltas, 1)}
    if not ticked or not numbers.keys() >= set(ticked):
        raise BadUsage("tick some of this proposal's deltas, or decline it")
    return _submit(page, proposal, proposal.approval([numbers[digest] for digest in ticked]))


def decline(page: Page) -> Response:
    """Decline one proposal, with the form's reason."""
    proposal = _shown(page, page.name)
    return _submit(page, proposal, proposal.decline(page.field("reason")))


def select(page: Page) -> Response:
    """Take the queue's ticks, and sign nothing yet. The page that names them has an address, so that Back works."""
    ids = _ticked(page)
    selection = digest(" ".join(ids).encode())[:16]
    page.context.selections[selection] = ids
    return page.go("/confirm", selection=selection)


def confirm_page(page: Page) -> Response:
    """Name each proposal that is about to be signed."""
    ids, busy = page.context.selections.get(page.request.query_params.get("selection", ""), []), page.context.busy
    chosen = [
        (summary, risk)
        for summary, risk in riskiest_first(page.context.index)
        if summary.id in ids and summary.id not in busy and summary.fate.state == "open"
    ]
    return page.render("confirm.html", chosen=chosen, missing=len(ids) - len(chosen)) if chosen else page.go("/")


def approve_many(page: Page) -> Response:
    """Approve the proposals that were confirmed together."""
    ids = _ticked(page)
    # The form lists the riskiest first. The safest land first, so that it is the riskier that gives way.
    page.context.submit([_shown(page, id).approval() for id in reversed(ids)])
    return page.go("/")


def retry(page: Page) -> Response:
    """Give a work order's item a fresh budget, with the form's note and any call that it allows."""
    context, shown = page.context, _shown(page, page.name)
    call = shown.order.evidence.conduct.call
    release = release_of(shown.order.item, call, call if page.field("allow") else "", page.field("note"))
    release_item(context.writer, issue(context.owner(), context.index.keyring.origin, release, shown.id))
    context.announce(News("good", f"{release.item} has its budget afresh. The next tick runs it."))
    return page.go("/backlog")


def _ticked(page: Page) -> list[str]:
    if not page.fields("proposal"):
        raise BadUsage("tick the proposals to approve")
    return page.fields("proposal")


def _summary(page: Page) -> WorkOrderSummary:
    return WorkOrderSummary.of(page.context.index, Pending(*page.context.index.order(page.name)))


def _shown(page: Page, id: str) -> Pending:
    """Find a work order by its whole id, which covers all that was shown. An item's name may now mean a later run."""
    proposal = Pending(*page.context.index.order(id))
    if proposal.id != id:
        raise BadUsage("a decision names its work order by the whole id")
    return proposal


def _submit(page: Page, proposal: Pending, choice: Choice) -> Response:
    context = page.context
    if proposal.id in context.busy:
        raise Denied("a decision on this proposal is already being carried out")
    fate = fate_of(context.index, proposal)
    if not fate.undecided:
        context.announce(News("bad", f"Nothing was done: in the meantime, this proposal {fate.detail}."))
        return page.go(f"/orders/{proposal.id}")
    following = _following(page, proposal.id)
    context.refusals.pop(proposal.id, None)
    context.submit([choice])
    if proposal.id in context.refusals:
        return page.go(f"/orders/{proposal.id}")
    return page.go(f"/orders/{following}" if following else "/")


def _following(page: Page, id: str) -> str | None:
    """Return the proposal after this one in the queue."""
    ids, busy = [summary.id for summary, _ in riskiest_first(page.context.index)], page.context.busy
    return next((other for other in ids[ids.index(id) + 1 :] if other not in busy), None) if id in ids else None


def _files(summary: WorkOrderSummary) -> list[FileRow]:
    """Return the files in the order of the page, by which they are numbered."""
    return [*summary.written_files, *summary.other_files]


def _excerpts(summary: WorkOrderSummary, first: int) -> Iterator[DiffExcerpt]:
    room = PAGE_LINES
    for number, row in islice(enumerate(_files(summary)), first, first + PAGE_FILES):
        lines = list(islice(row.diff.lines(), min(room, FILE_LINES)))
        room -= len(lines)
        yield DiffExcerpt(number, row, 0, lines)
