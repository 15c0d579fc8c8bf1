"""Gitea. Forgejo is a fork of it, which has not been tried."""

import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote

from msgspec import Struct

from sowloop.forge.common import Account, Empty, GitHubLike, Named, PullRow, Repository, ReviewRow, login
from sowloop.forge.http import ForgeFault, Unavailable
from sowloop.forge.interface import Failure, Issue, Labelling, Pull, PullText, Remark
from sowloop.settings import ForgeSettings

_DRAFT = "WIP: "
_TRIES = 20  # to open a pull request, a quarter of a second apart


class _Event(Struct):
    id: int
    type: str
    created_at: datetime
    body: str = ""  # for a label, "1" if it was added
    user: Account | None = None
    label: Named | None = None


class _LineComment(Struct):
    id: int
    created_at: datetime
    body: str
    path: str
    position: int = 0  # the line in the new file
    original_position: int = 0  # or in the old one
    user: Account | None = None
    resolver: Account | None = None


class _Version(Struct):
    name: str  # HTML, with the time of the edit


class _History(Struct):
    results: list[_Version] | None = None


class Gitea(GitHubLike):
    """A repository on Gitea."""

    RIGHTS = "the scopes write:issue, write:repository, read:user and read:organization"
    NAMES_EDITORS = False
    LAG = timedelta(seconds=2)
    PAGE: ClassVar[dict[str, Any]] = {"limit": 50}

    @staticmethod
    def api(settings: ForgeSettings) -> str:
        """Return the API's address."""
        return f"{settings.home}/api/v1"

    def login(self) -> str:
        """Return the token's account."""
        return self.session.get(Account, "/user").login

    def try_access(self) -> bool:
        """Read one row of each kind, and see that writers can be told from others."""
        self._require_push()
        for path in ("issues", "pulls"):
            if self.session.find(list[Empty], f"{self.repo}/{path}", limit=1) is None:
                remedy = "push its first commit, and switch them on in its settings"
                raise ForgeFault(f"{self.settings.repository} has no place for {path}; {remedy}")
        if not self.settings.writers:
            _ = self._assignable_writers
        labels = self.session.rows(Named, f"{self.repo}/labels", **self.PAGE)
        if self._in_organisation:
            labels += self.session.rows(Named, f"{self._organisation}/labels", **self.PAGE)
        return any(self._is_label(label.name) for label in labels)

    def _may_write(self, login: str) -> bool:
        writers = self._assignable_writers
        return self._has_write_permission(quote(login, safe="")) if writers is None else login in writers

    @cached_property
    def _assignable_writers(self) -> set[str] | None:
        """The writers, or None for an administrator, who alone may ask for another account's permission."""
        if (self.session.get(Repository, self.repo).permissions or {}).get("admin"):
            return None
        if self._in_organisation:  # where a team that can only read is among the assignees too
            raise ForgeFault(
                f"Gitea tells only an administrator of {self.settings.repository} who may write to it; make the"
                f" account of ${self.settings.token_env} one, or list the logins to heed in `forge.writers`"
            )
        return set(map(login, self.session.get(list[Account], f"{self.repo}/assignees")))

    @property
    def _organisation(self) -> str:
        return f"/orgs/{self.settings.repository.partition('/')[0]}"

    @cached_property
    def _in_organisation(self) -> bool:
        # A private organisation is hidden from an outside collaborator, but so is its entry among the users.
        owner = self._organisation.replace("/orgs/", "/users/")
        return bool(self.session.find(Empty, self._organisation)) or not self.session.find(Empty, owner)

    def labelling(self, issue: Issue) -> Labelling | None:
        """Read the label and new titles from the timeline, which says nothing of the body."""
        events = self._timeline(issue.number)
        added = (each for each in events if (each.type, each.body) == ("label", "1"))
        labels = [each for each in added if each.label and self._is_label(each.label.name)]
        if not labels:
            return None
        label = labels[-1]
        editors = {login(each.user) for each in events if each.type == "change_title" and each.id > label.id}
        if issue.updated > label.created_at and self._edited(issue, label.created_at):
            editors.add(issue.author)
        return Labelling(str(label.id), login(label.user), frozenset(editors))

    def _timeline(self, number: int) -> list[_Event]:
        """Read to the first empty page: this list has no `Link` header, and a page may be short."""
        events: list[_Event] = []
        path, page = f"{self.repo}/issues/{number}/timeline", 1
        while more := self.session.rows(_Event, path, page=page, **self.PAGE):
            events, page = events + more, page + 1
        return events

    def _edited(self, issue: Issue, since: datetime) -> bool:
        """Say whether the body may have been edited. The API has no history, but a public repository's pages do."""
        page = f"{self.settings.home}/{self.settings.repository}/issues/{issue.number}/content-history/list"
        try:
            versions = self.session.get(_History, page).results or ()
        except Unavailable:
            raise
        except ForgeFault:  # then any update may have been an edit
            return True
        times = (re.findall(r'<relative-time [^<>]*datetime="([\dT:+Z-]+)"', version.name) for version in versions)
        return any(not found or datetime.fromisoformat(found[-1]) > since for found in times)

    def pulls_from(self, branch: str, base: str) -> list[Pull]:
        """Return the pull requests from a branch. Gitea can't filter by it, and looks up only the oldest."""
        oldest = self.session.find(PullRow, f"{self.repo}/pulls/{quote(base, safe='')}/{quote(branch)}")
        if oldest and oldest.state == "open":
            return self._own([oldest], branch)
        return self._own(self.session.get(list[PullRow], f"{self.repo}/pulls", state="all", **self.PAGE), branch)

    def open_pull(self, branch: str, text: PullText) -> Pull:
        """Open a pull request. Gitea takes in a push in the background, so the branch may be unknown for a moment."""
        for _ in range(_TRIES):
            try:
                row = self.session.write(PullRow, "POST", f"{self.repo}/pulls", head=branch, **_fields(text))
                return self._pull(row)
            except ForgeFault as fault:
                if fault.status != 404:
                    raise
            self.session.pause(0.25)
        raise Unavailable(f"Gitea has yet to take in the branch {branch}")

    def edit_pull(self, pull: Pull, text: PullText) -> None:
        """Edit a pull request. Its title says whether it is a draft."""
        self.session.write(Empty, "PATCH", f"{self.repo}/pulls/{pull.number}", **_fields(text))

    def remarks(self, number: int) -> list[Remark]:
        """Return the conversation, the reviews and their comments."""
        path, found = f"{self.repo}/pulls/{number}/reviews", self.comments(number, pull=True)
        lines: list[_LineComment] = []
        page = 1
        while reviews := self.session.get(list[ReviewRow], path, page=page, **self.PAGE):
            for review in (review for review in reviews if review.sent):
                found += review.remarks()
                lines += (
                    self.session.rows(_LineComment, f"{path}/{review.id}/comments") if review.comments_count else []
                )
            page += 1
        # Only the first comment of a conversation says that it is resolved.
        resolved = {(row.path, row.position, row.original_position) for row in lines if row.resolver}
        for row in lines:
            if (row.path, row.position, row.original_position) not in resolved:
                remark = Remark(f"line-{row.id}", login(row.user), row.created_at, row.body, path=row.path)
                found.append(remark._replace(line=row.position or row.original_position, removed=not row.position))
        return sorted(found, key=lambda remark: remark.at)

    def failures(self, number: int, commit: str) -> list[Failure]:
        """Return the red statuses, with their descriptions."""
        return self._red_statuses(commit)

    def _pull(self, row: PullRow) -> Pull:
        # Once the branch is deleted, `ref` names the pull request's own ref.
        return super()._pull(row)._replace(branch=row.head.label or row.head.ref)


def _fields(text: PullText) -> dict[str, str]:
    return {"base": text.base, "title": _DRAFT * text.draft + text.title, "body": text.body}
