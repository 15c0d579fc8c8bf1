"""Say on an item's issue, or else on its pull request, that it needs a person. Each thing is said once.

A status's detail may name this machine's files, so a notice gives only its reason, and an agent's own question.
"""

from sowloop.core.markup import for_forge
from sowloop.core.records.ruling import TABLE
from sowloop.core.text import clip
from sowloop.review.markdown import fenced
from sowloop.scheduler.sync.context import Context

MAX_QUESTION = 8000
_PARKED = {
    "attempts_spent": "it has used all its attempts",
    "budget_spent": "it has spent its budget",
    "repeating": "its agent failed in the same way twice",
    "reverted": "its change is no longer on the branch",
    **{reason: row.meaning for reason, row in TABLE.items() if row.then == "park" and reason != "cancelled"},
}
_OWNER = "An owner can see why with `sowloop status`."


def notice_key(item: str, witness: str | None, reason: str | None) -> str:
    """Return what tells one notice from another."""
    return f"{item} {witness} {reason}"


def tell(context: Context, item: str) -> None:
    """Post the notice that an item's status calls for, if it calls for one."""
    issue, pull = context.issue(item), context.pull(item)
    issue, pull = issue if issue and not issue.withdrawn else None, pull if pull and pull.state == "open" else None
    if not (issue or pull) or item not in context.files.items:
        return
    with context.index:
        status, progress = context.scan.candidate(item).status, context.progress(item)
    key = notice_key(item, progress.last, status.reason)
    if context.cache.told.get(item) == key:
        return
    asks = status.reason == "agent_asked" and status.state == "parked"
    place = (issue or pull) if asks else (pull or issue)
    assert place
    if asks and progress.last:
        question = clip(context.index.order(progress.last)[1].evidence.conduct.message, MAX_QUESTION)
        how = "A reply here" if place is issue else "A request for changes"
        text = f"The agent asks:\n\n{for_forge(fenced(question))}\n\n{how} by someone with write access is its answer."
    elif status.state == "parked" and status.reason in _PARKED:
        text = f"sowloop has stopped work on this, since {_PARKED[status.reason]}. {_OWNER}"
    elif status.state == "refused":
        text = f"sowloop can't start on this (`{status.reason}`). {_OWNER}"
    elif status.state == "review" and progress.proposal and not context.offer(item):
        text = f"A proposal awaits an owner's decision: `sowloop show {progress.proposal[:12]}`."
    else:
        return
    context.comment_once(place.number, key, text, pull=place is pull)
    context.cache.told[item] = key
