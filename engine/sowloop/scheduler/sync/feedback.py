"""Send work back to its agent when a writer asks for changes, or CI fails on the head of its pull request.

Only writers' words are passed on. A comment starts nothing, so that people can talk; it goes with the next request.
"""

import re
from collections.abc import Iterator
from typing import Literal

from sowloop.core.markup import as_read
from sowloop.core.records.forge import PullEvent
from sowloop.core.state.links import PullLink
from sowloop.core.text import clip, one_line, visible
from sowloop.forge.interface import Remark
from sowloop.review.comments import Comment, quoted
from sowloop.scheduler.submissions import submitted
from sowloop.scheduler.sync.context import Context

MAX_REMARK, MAX_OUTPUT, MAX_FEEDBACK = 8000, 6000, 50_000  # characters
# A forge lets nobody request changes on their own pull request, and the token may be a person's.
_ADDRESSED = re.compile(r"\s*sowloop:", re.IGNORECASE)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def read_review(context: Context, item: str, link: PullLink) -> bool:
    """Log a writer's request for changes that no agent has been given yet, and return whether there was one."""
    if not _at_rest(context, item):
        return False  # the result of the work that is under way is published first
    remarks = _unheard(context, link)
    approved = {each.by: at for at, each in enumerate(remarks) if each.kind == "approval"}
    asking = (each for at, each in enumerate(remarks) if _asks(each) and at > approved.get(each.by, -1))
    request = next(asking, None)
    if request is None:
        return False
    heading = "A reviewer has asked for changes to that work."
    return _send_back(context, item, link, "changes_requested", request.by, [heading], remarks)


def awaits_ci(context: Context, item: str, link: PullLink) -> bool:
    """Say whether a failure of CI on this head would start an attempt. With none left, the proposal stands."""
    progress, source = context.progress(item), context.files.items.get(item)
    offered = progress.applied if progress.pending else progress.proposal
    sow = context.files.sows.get(source.form.sow) if source and source.form else None
    if not (link.state == "open" and offered == link.witness and link.red != link.head and sow and sow.form):
        return False
    budget = sow.form.budget
    return progress.attempts < budget.attempts and not budget.item_spent(progress.spent)


def read_ci(context: Context, item: str, link: PullLink) -> bool:
    """Log a failure of CI on the head, and return whether there was one."""
    failures = context.forge.failures(link.number, link.head)
    if not failures:
        return False
    parts = ["CI fails on that work. Mend the cause if it lies in the work, and escalate if it doesn't."]
    for name, output in failures:
        tail = "" if context.withholds(item) else visible(_TERMINAL_CODE.sub("", output).replace("\r", "")).strip()
        parts.append(f"{one_line(name)[:200]} failed:\n{clip(tail, MAX_OUTPUT) or 'It gives no detail.'}")
    return _send_back(context, item, link, "ci_failed", "", parts, _unheard(context, link))


def _at_rest(context: Context, item: str) -> bool:
    submission = submitted(context.project).get(item)
    if item not in context.files.items or (submission and not submission.answer(context.index)):
        return False
    status = context.scan.candidate(item).status
    return status.state in ("review", "parked") or status.reason == "merge"


def _asks(remark: Remark) -> bool:
    return remark.kind == "request" or bool(_ADDRESSED.match(remark.text))


def _unheard(context: Context, link: PullLink) -> list[Remark]:
    heard = set(link.heard)
    return context.from_writers(each for each in context.forge.remarks(link.number) if each.id not in heard)


def _send_back(
    context: Context,
    item: str,
    link: PullLink,
    action: Literal["changes_requested", "ci_failed"],
    by: str,
    parts: list[str],
    remarks: list[Remark],
) -> bool:
    text = context.keep(clip("\n\n".join([*parts, *_written(context, item, link.head, remarks)]), MAX_FEEDBACK))
    event = PullEvent(item=item, action=action, number=link.number, url=link.url, head=link.head, by=by, text=text)
    with context.index as index:
        if item in index.state.running or index.state.pulls[item] != link:
            return False
        context.record(event.replace(remarks=tuple(each.id for each in remarks)))
    return True


def _written(context: Context, item: str, head: str, remarks: list[Remark]) -> Iterator[str]:
    """Yield each remark that says something, under the lines that it is about."""
    for remark in remarks:
        said = clip(as_read(remark.text), MAX_REMARK)
        if not said:
            continue
        place = one_line(remark.path) + f":{remark.line}" * bool(remark.line) + " (before the change)" * remark.removed
        quotable = remark.line and not (remark.removed or context.withholds(item))
        lines = _lines(context, head, remark) if quotable else []
        yield "\n".join([f"{remark.by} says{f' of {place}' if remark.path else ''}:", *lines, said])


def _lines(context: Context, head: str, remark: Remark) -> list[str]:
    data = context.project.trees.read(head, [remark.path]).get(remark.path, b"")
    numbered = dict(enumerate(data.decode(errors="replace").removesuffix("\n").split("\n"), 1))
    return quoted(Comment(remark.path, remark.line, remark.line, ""), numbered) if data else []
