"""What the loop asks of a forge, in words that are the same for all three."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import ClassVar, Literal, NamedTuple

from sowloop.core.markup import as_read
from sowloop.core.text import one_line
from sowloop.forge.http import Session
from sowloop.settings import ForgeSettings

CONTEXT = "sowloop"
"""The name of the commit status that the loop posts. It is never taken for a result of CI."""

MAX_LOGS = 5  # of one commit's failed jobs
StatusState = Literal["success", "pending", "failure"]


def item_of(number: int) -> str:
    """Return the name of an issue's item."""
    return f"issue-{number}"


class Issue(NamedTuple):
    """An issue, as it is now."""

    number: int
    url: str
    author: str
    title: str
    body: str
    labelled: bool  # it is open, and has the loop's label
    updated: datetime

    @property
    def task(self) -> str:
        """The title and then the body, as a reader of its page sees them."""
        title = one_line(" ".join(self.title.split())) or item_of(self.number)
        return f"{title}\n\n{as_read(self.body)}".strip()


class Labelling(NamedTuple):
    """The last time that an issue was given the loop's label."""

    id: str
    by: str
    editors: frozenset[str]  # of the title or the body since then. Where the forge doesn't say who, the author


class Pull(NamedTuple):
    """A pull request, which GitLab calls a merge request."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    branch: str
    head: str
    base: str
    draft: bool
    merged_by: str = ""
    merged_as: str = ""  # the commit on the base
    node: str = ""  # GitHub's id for GraphQL


class PullText(NamedTuple):
    """What the loop sets of a pull request."""

    base: str
    title: str
    body: str
    draft: bool


class Remark(NamedTuple):
    """A comment, a review, or a review's comment on a line."""

    id: str
    by: str
    at: datetime
    text: str
    kind: Literal["comment", "request", "approval"] = "comment"  # a request is for changes
    path: str = ""
    line: int = 0  # 0 if it is about the whole file, or the line is gone
    removed: bool = False  # the line is one of the file before the change


class Failure(NamedTuple):
    """A job or a status of CI that is red."""

    name: str
    output: str  # its description, and the end of its log


class Changes(NamedTuple):
    """The issues and the numbers of the pull requests that have changed."""

    issues: list[Issue]
    pulls: set[int]


@dataclass
class Forge(ABC):
    """One repository on a forge. Every call may raise ForgeFault."""

    settings: ForgeSettings
    session: Session

    RIGHTS: ClassVar[str]  # what a token needs, to follow the word "with"
    NAMES_EDITORS: ClassVar[bool] = True  # it says who edited an issue's body
    LAG: ClassVar[timedelta]  # a change may be listed this long after the time that it bears

    def __post_init__(self) -> None:
        self._writers: dict[str, bool] = {}

    def may_write(self, login: str) -> bool:
        """Say whether this account may push to the repository now, or is one of `writers` if that is set."""
        if self.settings.writers:
            return login.lower() in map(str.lower, self.settings.writers)
        if login not in self._writers:
            self._writers[login] = bool(login) and self._may_write(login)
        return self._writers[login]

    def maybe_red(self, commits: Sequence[str], since: datetime) -> set[str]:
        """Narrow commits, all pushed after `since`, to those whose CI may have failed, if one request can tell."""
        return set(commits)

    def close(self) -> None:
        """Close the connection."""
        self.session.close()

    def _is_ci(self, name: str) -> bool:
        """Say whether an agent could mend this job's failure. It can't mend `gate`, which awaits an approval."""
        return name != CONTEXT and not any(fnmatchcase(name, pattern) for pattern in self.settings.ignore_ci)

    def _labelled(self, state: str, labels: Iterable[str]) -> bool:
        return state in ("open", "opened") and any(map(self._is_label, labels))

    def _is_label(self, name: str) -> bool:
        return name.casefold() == self.settings.label.casefold()

    @staticmethod
    @abstractmethod
    def api(settings: ForgeSettings) -> str:
        """Return the address of the API."""

    @abstractmethod
    def login(self) -> str:
        """Return the name of the token's account."""

    @abstractmethod
    def try_access(self) -> bool:
        """Read all that the loop will, and return whether the label exists. Raises ForgeFault if a right is missing."""

    @abstractmethod
    def _may_write(self, login: str) -> bool: ...

    @abstractmethod
    def changes(self, since: datetime | None) -> Changes:
        """List what has changed since then. With no time, list the open issues that have the label."""

    @abstractmethod
    def issue(self, number: int) -> Issue | None:
        """Return an issue, or None if it is gone or is a pull request."""

    @abstractmethod
    def labelling(self, issue: Issue) -> Labelling | None:
        """Find who labelled an issue, and who has edited it since. None if the forge has no record of the label."""

    @abstractmethod
    def comments(self, number: int, *, pull: bool) -> list[Remark]:
        """Return the conversation on an issue or a pull request, oldest first."""

    @abstractmethod
    def comment(self, number: int, text: str, *, pull: bool) -> None:
        """Post a comment on an issue or a pull request."""

    @abstractmethod
    def pull(self, number: int) -> Pull | None:
        """Return a pull request, or None if it is gone."""

    @abstractmethod
    def pulls_from(self, branch: str, base: str) -> list[Pull]:
        """Return the latest pull requests from a branch of this repository, in any state. `base` is only a hint."""

    @abstractmethod
    def open_pull(self, branch: str, text: PullText) -> Pull:
        """Open a pull request from a branch that has been pushed."""

    @abstractmethod
    def edit_pull(self, pull: Pull, text: PullText) -> None:
        """Set a pull request's base, title and description, and whether it is a draft."""

    @abstractmethod
    def remarks(self, number: int) -> list[Remark]:
        """Return all that was said on a pull request, oldest first, except what is unsent, dismissed or resolved."""

    @abstractmethod
    def failures(self, number: int, commit: str) -> list[Failure]:
        """Return what is red in CI on this head of a pull request."""

    @abstractmethod
    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        """Post the loop's status on a commit."""
