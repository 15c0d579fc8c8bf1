"""The calls and replies that GitHub and Gitea have in common, since Gitea's API follows GitHub's."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct

from sowloop.forge.http import ForgeFault
from sowloop.forge.interface import CONTEXT, Changes, Failure, Forge, Issue, Pull, Remark, StatusState

_REVIEW_KINDS: dict[str, Literal["comment", "request", "approval"]] = {
    "CHANGES_REQUESTED": "request",
    "REQUEST_CHANGES": "request",
    "APPROVED": "approval",
    "COMMENTED": "comment",
    "COMMENT": "comment",
}


class Account(Struct):
    """A user. One that was deleted is null."""

    login: str = ""


class Named(Struct):
    """Anything of which only the name is read, such as a label."""

    name: str = ""


class Empty(Struct):
    """A reply of which nothing is read."""


class IssueRow(Struct):
    """An issue, or with `pull_request` the conversation of a pull request."""

    number: int
    html_url: str
    title: str
    state: str
    updated_at: datetime
    body: str | None = None
    user: Account | None = None
    labels: list[Named | str] | None = None
    pull_request: Empty | None = None


class CommentRow(Struct):
    """A comment in a conversation."""

    id: int
    created_at: datetime
    body: str = ""
    user: Account | None = None


class Repository(Struct):
    """A repository, with what the token's account may do there."""

    id: int
    permissions: dict[str, bool] | None = None  # a GitHub App's token has none that mean anything


class Side(Struct):
    """The head or the base of a pull request."""

    ref: str
    sha: str
    label: str | None = None
    repo: Repository | None = None


class PullRow(Struct):
    """A pull request."""

    number: int
    html_url: str
    state: str
    head: Side
    base: Side
    draft: bool = False
    node_id: str = ""
    merged_at: datetime | None = None
    merged_by: Account | None = None
    merge_commit_sha: str | None = None


class ReviewRow(Struct):
    """A review. It has no time until it is sent."""

    id: int
    state: str
    body: str = ""
    user: Account | None = None
    submitted_at: datetime | None = None
    dismissed: bool = False  # Gitea's; on GitHub it is a state
    comments_count: int = 0  # Gitea's

    @property
    def sent(self) -> bool:
        """Whether it has been sent, and still stands."""
        return self.state in _REVIEW_KINDS and not self.dismissed

    def remarks(self) -> list[Remark]:
        """Return the review as a remark, if it has been sent."""
        if not (self.sent and self.submitted_at):
            return []
        return [Remark(f"review-{self.id}", login(self.user), self.submitted_at, self.body, _REVIEW_KINDS[self.state])]


class Permission(Struct):
    """What an account may do in a repository. GitHub gives the role `maintain` as `write`, and `triage` as `read`."""

    permission: str


class _Status(Struct):
    context: str
    state: str = ""  # GitHub's name
    status: str = ""  # Gitea's
    description: str | None = None


class _Combined(Struct):
    statuses: list[_Status] | None = None


def login(account: Account | None) -> str:
    """Return an account's name, or nothing if it was deleted."""
    return account.login if account else ""


class GitHubLike(Forge):
    """The part of a client that is the same for GitHub and Gitea."""

    PAGE: ClassVar[dict[str, Any]]  # the query that asks for the largest page

    @property
    def repo(self) -> str:
        """The path of the repository in the API."""
        return f"/repos/{self.settings.repository}"

    def changes(self, since: datetime | None) -> Changes:
        """List both in one request: a pull request is an issue too."""
        query = {"state": "all", "since": since.strftime("%FT%TZ")} if since else {"labels": self.settings.label}
        rows = self.session.rows(IssueRow, f"{self.repo}/issues", polled=True, **query, **self.PAGE)
        issues = [self._issue(row) for row in rows if not row.pull_request]
        return Changes(issues, {row.number for row in rows if row.pull_request})

    def issue(self, number: int) -> Issue | None:
        """Return an issue. One that was moved to another repository redirects there, and is gone from this one."""
        row = self.session.find(IssueRow, f"{self.repo}/issues/{number}")
        return self._issue(row) if row and row.number == number and not row.pull_request else None

    def comments(self, number: int, *, pull: bool) -> list[Remark]:
        """Return a conversation."""
        rows = self.session.rows(CommentRow, f"{self.repo}/issues/{number}/comments", **self.PAGE)
        return [Remark(f"comment-{row.id}", login(row.user), row.created_at, row.body) for row in rows]

    def comment(self, number: int, text: str, *, pull: bool) -> None:
        """Post a comment."""
        self.session.write(Empty, "POST", f"{self.repo}/issues/{number}/comments", body=text)

    def pull(self, number: int) -> Pull | None:
        """Return a pull request."""
        row = self.session.find(PullRow, f"{self.repo}/pulls/{number}")
        return self._pull(row) if row else None

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        """Post a status. GitHub refuses a description of more than 140 characters."""
        path = f"{self.repo}/statuses/{commit}"
        self.session.write(Empty, "POST", path, state=state, context=CONTEXT, description=description[:140])

    def _require_push(self) -> None:
        permissions = self.session.get(Repository, self.repo).permissions or {}
        if permissions.get("pull") and not permissions.get("push"):
            cause = f"the account of the token in ${self.settings.token_env} can only read {self.settings.repository}"
            raise ForgeFault(f"{cause}; give it write access")

    def _has_write_permission(self, login: str) -> bool:
        found = self.session.find(Permission, f"{self.repo}/collaborators/{login}/permission")
        return found is not None and found.permission in ("write", "admin", "owner")

    def _red_statuses(self, commit: str) -> list[Failure]:
        combined = self.session.find(_Combined, f"{self.repo}/commits/{commit}/status", **self.PAGE)
        return [
            Failure(status.context, status.description or "")
            for status in (combined.statuses if combined else None) or ()
            if (status.state or status.status) in ("failure", "error") and self._is_ci(status.context)
        ]

    def _issue(self, row: IssueRow) -> Issue:
        labels = (label if isinstance(label, str) else label.name for label in row.labels or ())
        labelled = self._labelled(row.state, labels)  # Gitea ignores a filter by a label that doesn't exist
        return Issue(row.number, row.html_url, login(row.user), row.title, row.body or "", labelled, row.updated_at)

    def _own(self, rows: list[PullRow], branch: str) -> list[Pull]:
        """Return the pull requests from our branch. Anyone can open one from a fork's branch of the same name."""
        ours = (row for row in rows if row.head.repo and row.base.repo and row.head.repo.id == row.base.repo.id)
        return [pull for pull in map(self._pull, ours) if pull.branch == branch]

    def _pull(self, row: PullRow) -> Pull:
        state: Literal["open", "closed"] = "open" if row.state == "open" else "closed"
        pull = Pull(row.number, row.html_url, state, row.head.ref, row.head.sha, row.base.ref, row.draft)
        if not row.merged_at:
            return pull._replace(node=row.node_id)
        return pull._replace(state="merged", merged_by=login(row.merged_by), merged_as=row.merge_commit_sha or "")
