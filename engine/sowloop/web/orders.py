"""A work order's page, and the further lines of its diff."""

from typing import Literal, NamedTuple

from starlette.responses import Response

from sowloop.core.records.warrant import Release
from sowloop.review.deltas import new_item
from sowloop.review.detail import WorkOrderDetail
from sowloop.review.markdown import push_commands
from sowloop.review.queue import Fate, Pending
from sowloop.review.summary import WorkOrderSummary
from sowloop.review.wording import awaits_ratification
from sowloop.scheduler.inbox import outlook, status_now
from sowloop.store.witness_loader import WitnessLoader
from sowloop.web.diffs import PART, Diffs
from sowloop.web.page import Page

Form = Literal["proposal", "question", "permission", "tests", "retry", ""]


class Standing(NamedTuple):
    """What an owner can do about a work order now."""

    form: Form = ""
    says: str = ""  # what will happen to its item, where that is not plain from the form
    later: str = ""  # the id of the item's newer work order
    push: tuple[str, ...] = ()  # the commands that make a pull request of its approval


def order_page(page: Page) -> Response:
    """Show a work order, with the forms to decide on it. `file` with `line` or `start` says where to begin its diff."""
    index, busy = page.context.index, page.context.decider.busy
    detail = WorkOrderDetail(WorkOrderSummary.of(index, Pending(*index.order(page.name))), index)
    values = {"detail": detail, "standing": _standing(page, detail), "busy": detail.summary.id in busy}
    if not detail.risk.readable:
        return page.render("damaged.html", **values)
    diffs = Diffs(detail)
    shown = diffs.page(page.query("file"), page.number("start"), page.number("line"))
    return page.render("order.html", **values, diffs=diffs, shown=shown, new_item=new_item)


def more_lines(page: Page) -> Response:
    """Return what takes the place of one gap in a diff: a part of the lines from `start` to `stop`."""
    proposal = Pending(*page.context.index.order(page.name))
    file, start = Diffs(detail_of(page, proposal)).file(page.query("file")), page.number("start")
    span, opened = range(start, page.number("stop", len(file.lines))), range(page.number("from"), page.number("to"))
    segments = file.segments(span, PART, max(start, opened.start, file.near(page.number("line"))), opened)
    return page.render("lines.html", id=proposal.id, file=file, segments=segments)


def detail_of(page: Page, proposal: Pending) -> WorkOrderDetail:
    """Return what is known of a work order, without the cost of finding out its fate."""
    index = page.context.index
    return WorkOrderDetail(WorkOrderSummary(proposal, WitnessLoader(index.project.blobs), Fate("unknown")), index)


def _standing(page: Page, detail: WorkOrderDetail) -> Standing:
    summary, index = detail.summary, page.context.index
    order, fate = summary.order, summary.fate
    if fate.undecided:
        return Standing("proposal")
    with index:
        progress = index.state.progress(order.item)
    if progress.last != summary.id:
        return Standing(later=progress.proposal or progress.last or "")
    if fate.state == "approved" and progress.pending:
        return Standing(push=tuple(push_commands(index.project, summary.id, progress.pending)))
    status = status_now(index, order.item)
    if not (status and status.state == "parked") or (fate.state == "reverted" and not fate.parked):
        replied = detail.history and isinstance(detail.history.this.reply, Release)
        quiet = fate.state in ("approved", "reverted") and not replied
        return Standing(says="" if quiet else outlook(index, order.item))
    if status.reason == "permission_asked":
        return Standing("tests" if awaits_ratification(order) else "permission")
    if status.reason == "agent_asked":
        return Standing("question")
    return Standing("retry", f"It is parked: {status.detail}.")
