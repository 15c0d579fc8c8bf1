"""GitLab, on gitlab.com or self-managed. It numbers issues and merge requests apart."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from sowloop.forge.common import Empty, Named
from sowloop.forge.http import ForgeFault
from sowloop.forge.interface import (
    CONTEXT,
    MAX_LOGS,
    Changes,
    Failure,
    Forge,
    Issue,
    Labelling,
    Pull,
    PullText,
    Remark,
    StatusState,
)
from sowloop.settings import ForgeSettings

_DEVELOPER = 30  # the lowest access level that may push
_STATES: dict[str, Literal["closed", "merged"]] = {"closed": "closed", "merged": "merged"}
_VERDICTS: dict[str, Literal["request", "approval"]] = {
    "requested changes": "request",
    "approved this merge request": "approval",
}


class _User(Struct):
    id: int = 0
    username: str = ""
    access_level: int = 0  # of a member
    state: str = "active"


class _Project(Struct):
    id: int


class _Issue(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    updated_at: datetime
    author: _User
    labels: list[str]
    confidential: bool = False
    description: str | None = None


class _LabelEvent(Struct):
    id: int
    action: str
    created_at: datetime
    user: _User | None = None
    label: Named | None = None


class _Position(Struct):
    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(Struct):
    id: int
    body: str
    author: _User
    created_at: datetime
    system: bool
    resolved: bool | None = None
    internal: bool | None = None
    position: _Position | None = None


class _MergeRequest(Struct):
    iid: int
    web_url: str
    state: str
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    draft: bool = False
    sha: str | None = None
    merge_user: _User | None = None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None


class _Pipeline(Struct):
    id: int
    sha: str
    ref: str
    status: str


class _Job(Struct):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    description: str | None = None  # of a status from outside


class _WithPipeline(Struct):
    sha: str | None = None
    head_pipeline: _Pipeline | None = None


class GitLab(Forge):
    """A project on GitLab."""

    RIGHTS = "the scope `api` and at least the role Developer"
    LAG = timedelta(seconds=90)  # a note renews `updated_at` at most once a minute

    @staticmethod
    def api(settings: ForgeSettings) -> str:
        """Return the API's address."""
        return f"{settings.home}/api/v4"

    @cached_property
    def project(self) -> str:
        """The project's path by its number, which a rename leaves alone. Under an old name, every write is refused."""
        return f"/projects/{self.session.get(_Project, '/projects/' + quote(self.settings.repository, safe='')).id}"

    def login(self) -> str:
        """Return the token's account."""
        return self.session.get(_User, "/user").username

    def try_access(self) -> bool:
        """Read one row of each kind, and the account's role."""
        for path in ("issues", "merge_requests"):
            self.session.get(list[Empty], f"{self.project}/{path}", per_page=1)
        if not self._may_write(self.login()):
            cause = f"the account of the token in ${self.settings.token_env} can only read {self.settings.repository}"
            raise ForgeFault(f"{cause}; give it the role Developer")
        return self.session.find(Empty, f"{self.project}/labels/{quote(self.settings.label, safe='')}") is not None

    def _may_write(self, login: str) -> bool:
        users = self.session.get(list[_User], "/users", username=login)
        member = self.session.find(_User, f"{self.project}/members/all/{users[0].id}") if users else None
        return member is not None and member.state == "active" and member.access_level >= _DEVELOPER

    def changes(self, since: datetime | None) -> Changes:
        """List the issues, and then the merge requests."""
        after = {"updated_after": since.strftime("%FT%TZ")} if since else {}
        query = after or {"labels": self.settings.label, "state": "opened"}
        issues = self.session.rows(_Issue, f"{self.project}/issues", polled=True, per_page=100, **query)
        path = f"{self.project}/merge_requests"
        pulls = self.session.rows(_MergeRequest, path, polled=True, per_page=100, **after) if after else []
        return Changes(list(map(self._issue, issues)), {row.iid for row in pulls})

    def issue(self, number: int) -> Issue | None:
        """Return an issue."""
        row = self.session.find(_Issue, f"{self.project}/issues/{number}")
        return self._issue(row) if row else None

    def labelling(self, issue: Issue) -> Labelling | None:
        """Read the label from its events, and the edits from the notes that GitLab leaves of them."""
        path = f"{self.project}/issues/{issue.number}/resource_label_events"
        added = (each for each in self.session.rows(_LabelEvent, path, per_page=100) if each.action == "add")
        labels = [each for each in added if each.label and self._is_label(each.label.name)]
        if not labels:
            return None
        label = max(labels, key=lambda each: each.id)
        notes = (note for note in self._notes(issue.number, pull=False) if note.system)
        edits = (note for note in notes if "changed the description" in note.body or "changed title" in note.body)
        editors = frozenset(note.author.username for note in edits if note.created_at > label.created_at)
        return Labelling(str(label.id), label.user.username if label.user else "", editors)

    def comments(self, number: int, *, pull: bool) -> list[Remark]:
        """Return the notes that people wrote, but for internal ones: an agent's words may repeat what it is told."""
        return [_remark(note) for note in self._notes(number, pull=pull) if not (note.system or note.internal)]

    def comment(self, number: int, text: str, *, pull: bool) -> None:
        """Post a note."""
        self.session.write(Empty, "POST", f"{self._noteable(number, pull=pull)}/notes", body=text)

    def pull(self, number: int) -> Pull | None:
        """Return a merge request."""
        row = self.session.find(_MergeRequest, self._noteable(number, pull=True))
        return _pull(row) if row else None

    def pulls_from(self, branch: str, base: str) -> list[Pull]:
        """Return the merge requests from a branch, and none from a fork's branch of the same name."""
        rows = self.session.get(list[_MergeRequest], f"{self.project}/merge_requests", source_branch=branch)
        return [_pull(row) for row in rows if row.source_project_id == row.target_project_id]

    def open_pull(self, branch: str, text: PullText) -> Pull:
        """Open a merge request."""
        path = f"{self.project}/merge_requests"
        return _pull(self.session.write(_MergeRequest, "POST", path, source_branch=branch, **_fields(text)))

    def edit_pull(self, pull: Pull, text: PullText) -> None:
        """Edit a merge request. Its title says whether it is a draft."""
        self.session.write(Empty, "PUT", self._noteable(pull.number, pull=True), **_fields(text))

    def remarks(self, number: int) -> list[Remark]:
        """Return the open notes. A reviewer's verdict is a note by the system, in the reviewer's name."""
        found = []
        for note in self._notes(number, pull=True):
            if note.system and note.body in _VERDICTS:
                found.append(_remark(note)._replace(text="", kind=_VERDICTS[note.body]))
            elif not (note.system or note.resolved or note.internal):
                found.append(_remark(note))
        return found

    def maybe_red(self, commits: Sequence[str], since: datetime) -> set[str]:
        """Look through the project's latest pipelines. If there are more than a page, any commit may be red."""
        after = since.strftime("%FT%TZ")
        try:
            latest = self.session.get(list[_Pipeline], f"{self.project}/pipelines", per_page=100, updated_after=after)
        except ForgeFault as fault:
            if fault.status != 403:  # which is also the answer where GitLab's own CI is switched off
                raise
            return set(commits)
        failed = [each for each in latest if each.status != "success"]  # our pending status keeps one from failing
        # A pipeline of merged results runs on a commit of its own, so it may be any of them.
        if len(latest) == 100 or any(pipeline.ref.endswith("/merge") for pipeline in failed):
            return set(commits)
        return {pipeline.sha for pipeline in failed}.intersection(commits)

    def failures(self, number: int, commit: str) -> list[Failure]:
        """Return the failed jobs of the merge request's pipeline, and the red statuses that came from outside."""
        request = self.session.get(_WithPipeline, self._noteable(number, pull=True))
        pipeline, jobs = request.head_pipeline, []
        ours = pipeline and (pipeline.sha == commit or (request.sha == commit and pipeline.ref.endswith("/merge")))
        if pipeline and ours and pipeline.status != "success":
            jobs = self._red(self.session.rows(_Job, f"{self.project}/pipelines/{pipeline.id}/jobs", per_page=100))
        logs = {job.id: self.session.log(f"{self.project}/jobs/{job.id}/trace") for job in jobs[:MAX_LOGS]}
        statuses = self._red(
            self.session.rows(_Job, f"{self.project}/repository/commits/{commit}/statuses", per_page=100)
        )
        red = {job.id: job for job in (*jobs, *statuses)}
        return [Failure(job.name, logs.get(id) or job.description or "") for id, job in red.items()]

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        """Post a status. Older versions refuse one that is pending already.

        With no `ref` it joins the commit's pipeline. A green pipeline of its own could let a red one be merged.
        """
        fields = {"state": state.replace("failure", "failed"), "name": CONTEXT, "description": description[:255]}
        try:
            self.session.write(Empty, "POST", f"{self.project}/statuses/{commit}", **fields)
        except ForgeFault as fault:
            if "Cannot transition status" not in fault.said:
                raise

    def _red(self, jobs: list[_Job]) -> list[_Job]:
        return [job for job in jobs if job.status == "failed" and not job.allow_failure and self._is_ci(job.name)]

    def _noteable(self, number: int, *, pull: bool) -> str:
        return f"{self.project}/{'merge_requests' if pull else 'issues'}/{number}"

    def _notes(self, number: int, *, pull: bool) -> list[_Note]:
        return self.session.rows(_Note, f"{self._noteable(number, pull=pull)}/notes", sort="asc", per_page=100)

    def _issue(self, row: _Issue) -> Issue:
        # A merge request repeats its task, for all who can see the project.
        labelled, author = self._labelled(row.state, row.labels) and not row.confidential, row.author.username
        return Issue(row.iid, row.web_url, author, row.title, row.description or "", labelled, row.updated_at)


def _remark(note: _Note) -> Remark:
    remark, at = Remark(f"note-{note.id}", note.author.username, note.created_at, note.body), note.position
    if not at:
        return remark
    return remark._replace(path=at.new_path or "", line=at.new_line or at.old_line or 0, removed=not at.new_line)


def _pull(row: _MergeRequest) -> Pull:
    head = row.sha or ""
    pull = Pull(
        row.iid, row.web_url, _STATES.get(row.state, "open"), row.source_branch, head, row.target_branch, row.draft
    )
    if pull.state != "merged":
        return pull
    by = row.merge_user.username if row.merge_user else ""
    return pull._replace(merged_by=by, merged_as=row.merge_commit_sha or row.squash_commit_sha or head)


def _fields(text: PullText) -> dict[str, str]:
    return {"target_branch": text.base, "title": "Draft: " * text.draft + text.title, "description": text.body}
