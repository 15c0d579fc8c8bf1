"""GitHub, GitHub Enterprise Cloud and Enterprise Server. REST does all it can, and GraphQL the rest."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from sowloop.forge import github_replies as replies
from sowloop.forge.common import Account, Empty, GitHubLike, PullRow, ReviewRow, login
from sowloop.forge.http import ForgeFault, Unavailable
from sowloop.forge.interface import MAX_LOGS, Failure, Issue, Labelling, Pull, PullText, Remark
from sowloop.settings import ForgeSettings

T = TypeVar("T")

BETWEEN_WRITES = 1.0  # seconds, as GitHub asks
_RED = ("failure", "timed_out", "startup_failure")
_IN_REPOSITORY = "query($owner: String!, $name: String!%s) { repository(owner: $owner, name: $name) { %s } }"
_EDITS = """found: issue(number: $number) {
  editedAt: lastEditedAt editor { login } userContentEdits(first: 100) { nodes { editedAt editor { login } } } }"""
_THREADS = """found: pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
  pageInfo { hasNextPage endCursor } nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } }"""
_ROLLUP = 'c%s: object(oid: "%s") { ... on Commit { statusCheckRollup { state } } }'
_TO_DRAFT = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
_TO_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class GitHub(GitHubLike):
    """A repository on GitHub."""

    RIGHTS = (
        "write access to Issues, Pull requests and Commit statuses, and read access to Contents, Checks and Actions"
        " (for a classic token, the scope `repo`)"
    )
    LAG = timedelta(seconds=30)  # lists are read from replicas
    PAGE: ClassVar[dict[str, Any]] = {"per_page": 100}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.session.headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        self.session.between_writes = BETWEEN_WRITES

    @staticmethod
    def api(settings: ForgeSettings) -> str:
        """Return the API's address: a host of its own for GitHub's cloud, and a path for an Enterprise Server."""
        host = urlsplit(settings.home).netloc.lower().removeprefix("www.").removeprefix("api.")
        cloud = host == "github.com" or host.endswith(".ghe.com")
        return f"https://api.{host}" if cloud else f"{settings.home}/api/v3"

    def login(self) -> str:
        """Return the token's account. REST's `/user` refuses an App's token."""
        return self._convert(dict[str, Account], self._graphql("query { viewer { login } }"))["viewer"].login

    def try_access(self) -> bool:
        """Read one row of each kind. No read can show whether a fine-grained token may write."""
        self._require_push()
        for path in ("issues", "pulls"):
            self.session.get(list[Empty], f"{self.repo}/{path}", per_page=1)
        for path in ("commits/HEAD/status", "commits/HEAD/check-runs", "actions/runs"):
            self.session.find(Empty, f"{self.repo}/{path}", per_page=1)
        return self.session.find(Empty, f"{self.repo}/labels/{quote(self.settings.label, safe='')}") is not None

    def _may_write(self, login: str) -> bool:
        return self._has_write_permission(quote(login, safe=""))

    def labelling(self, issue: Issue) -> Labelling | None:
        """Read the label and new titles from the issue's events. Only GraphQL has the edits of its body."""
        events = self.session.rows(replies.Event, f"{self.repo}/issues/{issue.number}/events", **self.PAGE)
        labels = [each for each in events if each.event == "labeled" and each.label and self._is_label(each.label.name)]
        if not labels:
            return None
        label = max(labels, key=lambda each: each.id)
        editors = {login(each.actor) for each in events if each.event == "renamed" and each.id > label.id}
        body = self._query(replies.Edited, _EDITS, ", $number: Int!", number=issue.number)["found"]
        edits = (body, *(body.user_content_edits.nodes if body.user_content_edits else ()))
        editors.update(login(edit.editor) for edit in edits if edit.edited_at and edit.edited_at > label.created_at)
        return Labelling(str(label.id), login(label.actor), frozenset(editors))

    def pulls_from(self, branch: str, base: str) -> list[Pull]:
        """Return the pull requests from a branch."""
        # The owner is asked for, since the filter matches nothing under a name that the repository used to have.
        owner = self.session.get(replies.Owned, self.repo).owner.login
        rows = self.session.get(list[PullRow], f"{self.repo}/pulls", head=f"{owner}:{branch}", state="all")
        return self._own(rows, branch)

    def open_pull(self, branch: str, text: PullText) -> Pull:
        """Open a pull request. Where the plan has no drafts it is a plain one, which its status still holds back."""
        try:
            return self._pull(self.session.write(PullRow, "POST", f"{self.repo}/pulls", head=branch, **text._asdict()))
        except ForgeFault as fault:
            if not (text.draft and _lacks_drafts(fault)):
                raise
            return self.open_pull(branch, text._replace(draft=False))

    def edit_pull(self, pull: Pull, text: PullText) -> None:
        """Edit a pull request. Only GraphQL can change whether it is a draft."""
        base = {"base": text.base} if text.base != pull.base else {}
        self.session.write(Empty, "PATCH", f"{self.repo}/pulls/{pull.number}", title=text.title, body=text.body, **base)
        if text.draft != pull.draft:
            try:
                self._graphql(_TO_DRAFT if text.draft else _TO_READY, id=pull.node)
            except ForgeFault as fault:
                if not _lacks_drafts(fault):
                    raise

    def remarks(self, number: int) -> list[Remark]:
        """Return the conversation, the reviews and their comments. Only GraphQL knows which are resolved."""
        reviews = self.session.rows(ReviewRow, f"{self.repo}/pulls/{number}/reviews", **self.PAGE)
        rows = self.session.rows(replies.LineComment, f"{self.repo}/pulls/{number}/comments", **self.PAGE)
        resolved = self._resolved(number) if rows else set()
        void = {review.id for review in reviews if not review.sent}
        found = [*self.comments(number, pull=True), *(remark for review in reviews for remark in review.remarks())]
        for row in rows:
            if str(row.in_reply_to_id or row.id) not in resolved and row.pull_request_review_id not in void:
                remark = Remark(f"line-{row.id}", login(row.user), row.created_at, row.body)
                found.append(remark._replace(path=row.path, line=row.line or 0, removed=row.side == "LEFT"))
        return sorted(found, key=lambda remark: remark.at)

    def maybe_red(self, commits: Sequence[str], since: datetime) -> set[str]:
        """Ask for the state of a hundred commits at a time."""
        red = set()
        for start in range(0, len(commits), 100):
            found = self._query(
                replies.Checked | None, " ".join(_ROLLUP % (id, id) for id in commits[start : start + 100])
            )
            for alias, commit in found.items():
                if commit and (commit.status_check_rollup or {}).get("state") in ("FAILURE", "ERROR"):
                    red.add(alias[1:])
        return red

    def failures(self, number: int, commit: str) -> list[Failure]:
        """Return the red statuses and the red check runs, since Actions reports only the latter."""
        runs: list[replies.CheckRun] = []
        for page in range(1, 11):
            found = self.session.get(
                replies.CheckRuns, f"{self.repo}/commits/{commit}/check-runs", page=page, **self.PAGE
            )
            runs += found.check_runs
            if len(runs) >= found.total_count or not found.check_runs:
                break
        red = [run for run in runs if run.conclusion in _RED and self._is_ci(run.name)]
        outputs = [self._output(run) if place < MAX_LOGS else "" for place, run in enumerate(red)]
        return [*self._red_statuses(commit), *map(Failure, (run.name for run in red), outputs)]

    def _output(self, run: replies.CheckRun) -> str:
        parts = [run.output.title, run.output.summary]
        if run.output.annotations_count:
            notes = self.session.get(list[replies.Annotation], f"{self.repo}/check-runs/{run.id}/annotations")
            parts += [f"{note.path}:{note.start_line}: {note.message}" for note in notes]
        if run.app and run.app.slug == "github-actions":  # whose jobs have the ids of their check runs
            parts.append(_up_to_the_error(self.session.log(f"{self.repo}/actions/jobs/{run.id}/logs")))
        return "\n".join(filter(None, parts))

    def _resolved(self, number: int) -> set[str | None]:
        """Return the id of the first comment of each resolved thread."""
        resolved: set[str | None] = set()
        after = None
        while True:
            found = self._query(
                replies.Reviewed, _THREADS, ", $number: Int!, $after: String", number=number, after=after
            )
            threads = found["found"].review_threads
            closed = (thread for thread in threads.nodes if thread.is_resolved)
            resolved.update(first.full_database_id for thread in closed for first in thread.comments.nodes)
            if not threads.page_info.has_next_page:
                return resolved
            after = threads.page_info.end_cursor

    def _query(self, kind: Any, fields: str, declared: str = "", **variables: object) -> dict[str, Any]:
        """Return fields of the repository by their aliases, each read as this kind."""
        owner, _, name = self.settings.repository.partition("/")
        data = self._graphql(_IN_REPOSITORY % (declared, fields), owner=owner, name=name, **variables)
        return self._convert(dict[str, dict[str, kind]], data)["repository"]

    def _graphql(self, query: str, **variables: object) -> dict[str, Any]:
        url = f"{self.session.api.removesuffix('/v3')}/graphql"
        answer = self.session.post(replies.Answer, url, {"query": query, "variables": variables})
        for error in answer.errors:  # which come with the status 200
            if error.type.startswith("RATE_LIMIT"):
                raise self.session.limited({})
            if not error.type:
                raise Unavailable(f"GitHub could not answer a query: {error.message[:300]}")
            remedy = f"the token in ${self.settings.token_env} needs {self.RIGHTS}"
            raise ForgeFault(f"GitHub refuses a query ({error.message[:300]}); {remedy}", said=error.message)
        return answer.data or {}

    def _convert(self, kind: type[T], data: dict[str, Any]) -> T:
        with suppress(msgspec.ValidationError):
            if data:
                return msgspec.convert(data, kind)
        raise ForgeFault(f"{self.settings.home} doesn't answer GraphQL as GitHub does; check `forge.kind`")


def _up_to_the_error(log: str) -> str:
    """Return a job's log without the time on each line, and without the cleaning up that follows its last error."""
    before, mark, after = re.sub(r"(?m)^\d{4}-\S+Z ", "", log).rpartition("##[error]")
    return before + after.partition("\n")[0] if mark else after


def _lacks_drafts(fault: ForgeFault) -> bool:
    return "draft pull requests are not supported" in fault.said.lower()
