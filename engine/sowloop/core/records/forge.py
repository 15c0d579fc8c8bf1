"""The records of what happened on a forge. They are the engine's word for what it saw there, and authorise nothing."""

from typing import Literal

from sowloop.core.encoding import Digest, GitId, Ordinal
from sowloop.core.records.kinds import Body

PullAction = Literal["published", "changes_requested", "ci_failed", "pushed", "closed", "reopened", "merged"]


class IssueEvent(Body):
    """An issue became an item or ceased to be one, or a writer answered the agent's question there."""

    KIND = "issue"
    item: str
    action: Literal["labelled", "withdrawn", "answered"]
    number: Ordinal
    url: str
    by: str = ""
    label: str = ""  # the forge's id of the act of labelling
    pinned: Digest | None = None  # of the title and the body that were taken
    text: Digest | None = None  # a private blob: the question and its answer


class PullEvent(Body):
    """The loop published work as an item's pull request, or something was done to that pull request."""

    KIND = "pull"
    item: str
    action: PullAction
    number: Ordinal
    url: str
    head: GitId
    by: str = ""
    witness: Digest | None = None  # the work order that was published
    below: tuple[GitId, ...] = ()  # the heads of the pull requests that it is stacked on
    remarks: tuple[str, ...] = ()  # the forge's ids of the comments that the agent is given
    text: Digest | None = None  # a private blob: what the agent is told
    commit: GitId | None = None  # the merge
    closed: Digest | None = None  # the item's text, as it stood when the merge closed it
