"""A stand-in for GitLab, written from its documentation. No description of its API holds it to the real one."""

import re
from datetime import datetime

from forge.stand_in import WRITERS, Refusal, StandIn, route, stamp

USERS = {"owner": 1, "bot": 2, "stranger": 3}
SYSTEM = {
    "body": "changed the description",
    "title": "changed title from **a** to **b**",
    "request": "requested changes",
    "approval": "approved this merge request",
}
P = "/projects/{project}"


def user(login):
    return {"id": USERS[login], "username": login, "state": "active"}


class GitLab(StandIn):
    kind, PREFIX, SHARED_NUMBERS = "gitlab", "/api/v4", False

    def within(self, named):
        if named.pop("project", "7") not in ("7", self.name):
            raise Refusal(404, "404 Project Not Found")
        return named

    def issue_url(self, number):
        return f"{self.url}/{self.name}/-/issues/{number}"

    @route("GET", "/version")
    def version(self, request):
        raise Refusal(401, "401 Unauthorized")

    @route("GET", "/user")
    def me(self, request):
        return user(self.login)

    @route("GET", "/users")
    def users(self, request):
        return [user(login) for login in USERS if login == request.query["username"]]

    @route("GET", P)
    def project(self, request):
        return {"id": 7}

    @route("GET", P + "/members/all/{id}")
    def member(self, request, id):
        login = next(login for login, its in USERS.items() if its == int(id))
        return {**user(login), "access_level": 30 if login in WRITERS else 20}  # a Reporter may label

    @route("GET", P + "/labels/{name}")
    def one_label(self, request, name):
        if not any(name in thread.labels for thread in self.threads(pull=False)):
            raise Refusal(404, "404 Label Not Found")
        return {"name": name}

    @route("GET", P + "/issues")
    def issues(self, request):
        label, state = request.query.get("labels"), request.query.get("state")
        found = [each for each in self._since(request, pull=False) if not label or label in each.labels]
        return self.page(request, [row for row in map(self._issue, found) if state in (None, row["state"])], 20)

    @route("GET", P + "/issues/{number}")
    def one_issue(self, request, number):
        return self._issue(self._thread(number))

    @route("GET", P + "/issues/{number}/resource_label_events")
    def label_events(self, request, number):
        rows = [
            {**self._row(act), "action": "add" if act.kind == "label" else "remove", "label": {"name": "sowloop"}}
            for act in self._thread(number).of("label", "unlabel")
        ]
        return self.page(request, rows, 20)

    @route("GET", P + "/{kind}/{number}/notes")
    def notes(self, request, kind, number):
        rows = []
        for act in self._thread(number, kind == "merge_requests").acts:
            if act.kind in SYSTEM:
                rows.append({**self._row(act), "id": -act.id, "system": True, "body": SYSTEM[act.kind]})
            if act.text:
                at = {"new_path": act.path, "new_line": act.line, "old_line": None} if act.path else None
                rows.append(
                    {**self._row(act), "system": False, "body": act.text, "resolved": act.resolved, "position": at}
                )
        return self.page(request, rows if request.query.get("sort") == "asc" else rows[::-1], 20)

    @route("POST", P + "/{kind}/{number}/notes")
    def add_note(self, request, kind, number):
        self.comment(number, self._without_commands(request.body["body"]), self.login, kind == "merge_requests")
        return 201, {}, {}

    @route("GET", P + "/merge_requests")
    def merge_requests(self, request):
        branch = request.query.get("source_branch")
        found = [each for each in self._since(request, pull=True) if branch in (None, each.branch)]
        return self.page(request, list(map(self._merge_request, found)), 20)

    @route("POST", P + "/merge_requests")
    def open_merge_request(self, request):
        return 201, self._merge_request(self.open_pull(request.body["source_branch"], *self._text(request), 409)), {}

    @route("GET", P + "/merge_requests/{number}")
    def one_merge_request(self, request, number):
        pull = self._thread(number, True)
        pipeline = next((each for each in self._pipelines() if each["sha"] == self.head(pull)), None)
        return {**self._merge_request(pull), "head_pipeline": pipeline}

    @route("PUT", P + "/merge_requests/{number}")
    def edit_merge_request(self, request, number):
        pull = self._act(self._thread(number, True), "edit", self.login)
        pull.base, pull.title, pull.body, pull.draft = self._text(request)
        return self._merge_request(pull)

    @route("GET", P + "/pipelines")
    def pipelines(self, request):
        return self.page(request, self._pipelines(), 20)

    @route("GET", P + "/pipelines/{id}/jobs")
    def jobs(self, request, id):
        return self.page(request, [row for row, job in self._statuses(self.data.results[int(id)][0]) if job], 20)

    @route("GET", P + "/jobs/{id}/trace")
    def trace(self, request, id):
        return self.data.results[int(id)][3].encode()

    @route("GET", P + "/repository/commits/{sha}/statuses")
    def statuses(self, request, sha):
        return self.page(request, [row for row, _ in self._statuses(sha)], 20)

    @route("POST", P + "/statuses/{sha}")
    def add_status(self, request, sha):
        state, name = request.body["state"], request.body["name"]
        assert state in ("pending", "running", "success", "failed", "canceled")
        if state == "pending" == self.latest(sha).get(name, (None,))[0]:
            raise Refusal(400, "Cannot transition status via :enqueue from :pending")
        self.data.results.append((sha, name, state.replace("failed", "failure"), request.body["description"], False))
        return 201, {}, {}

    def _statuses(self, sha):
        ids = {name: id for id, (commit, name, *_) in enumerate(self.data.results) if commit == sha}
        for name, (state, text, job) in self.latest(sha).items():
            status = state.replace("failure", "failed")
            yield {"id": ids[name], "name": name, "status": status, "description": None if job else text}, job

    def _pipelines(self):
        def status(sha):
            states = {state for state, *_ in self.latest(sha).values()}
            return "running" if "pending" in states else "failed" if "failure" in states else "success"

        ids = {commit: id for id, (commit, *_) in enumerate(self.data.results)}
        return [{"id": id, "sha": sha, "ref": "a-branch", "status": status(sha)} for sha, id in ids.items()][::-1]

    def _text(self, request):
        title, body = request.body["title"], self._without_commands(request.body["description"])
        return request.body["target_branch"], title.removeprefix("Draft: "), body, title.startswith("Draft: ")

    def _without_commands(self, text):
        assert not re.search(r"(?m)^/\w", text), "GitLab would run this as a quick action"
        return text

    def _since(self, request, pull):
        since = datetime.fromisoformat(request.query.get("updated_after", "2000-01-01T00:00:00Z"))
        return [thread for thread in self.threads(pull) if thread.updated >= since][::-1]

    def _row(self, act):
        return {"id": act.id, "created_at": stamp(act.at), "user": user(act.by), "author": user(act.by)}

    def _issue(self, thread):
        return {
            "iid": thread.number,
            "web_url": self.issue_url(thread.number),
            "title": thread.title,
            "description": thread.body or None,
            "state": thread.state.replace("open", "opened"),
            "updated_at": stamp(thread.updated),
            "author": user(thread.author),
            "labels": thread.labels,
            "confidential": thread.title.startswith("Confidential"),
        }

    def _merge_request(self, pull):
        return {
            **self._issue(pull),
            "web_url": f"{self.url}/{self.name}/-/merge_requests/{pull.number}",
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 8 if pull.fork else 7,
            "target_project_id": 7,
            "draft": pull.draft,
            "sha": self.head(pull),
            "merge_user": user("owner") if pull.merged_as else None,
            "merge_commit_sha": None,
            "squash_commit_sha": pull.merged_as or None,
        }
