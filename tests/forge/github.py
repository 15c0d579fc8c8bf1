"""A stand-in for GitHub Enterprise Server. Each request and reply is validated against GitHub's own descriptions."""

import hashlib
import json
from datetime import datetime

from forge import github_description as description
from forge.stand_in import WRITERS, Refusal, StandIn, route, stamp

R = "/repos/{owner}/{repo}"
VERDICTS = {"request": "CHANGES_REQUESTED", "approval": "APPROVED", "remark": "COMMENTED"}
NO_DRAFTS = "Draft pull requests are not supported in this repository."


def user(login):
    return {"login": login}


class GitHub(StandIn):
    kind, PREFIX = "github", "/api/v3"
    has_drafts, counted = True, 0  # requests that count against the rate limit
    log_store = ""  # where a job's log is redirected to

    def within(self, named):
        if f"{named.pop('owner', 'team')}/{named.pop('repo', 'calc')}" != self.name:
            raise Refusal(404, "Not Found")
        return named

    def issue_url(self, number):
        return f"{self.url}/{self.name}/issues/{number}"

    def answer(self, request):
        if request.path == "/api/graphql":
            request = request._replace(path=f"{self.PREFIX}/graphql")
        else:
            assert not request.path.endswith("/graphql")
        status, content, headers, template = super().answer(request)
        if template not in (None, "/graphql", "/stored-log/{id}"):
            assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
            description.check_request(template, request)
            if status < 400:
                content = description.checked_reply(template, request.method, status, content)
            if (request.method, status) == ("GET", 200):
                headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(content).encode()).hexdigest()}"'
                if request.headers["If-None-Match"] == headers["ETag"]:
                    return 304, b"", {"ETag": headers["ETag"]}, template
        self.counted += 1
        return status, content, headers, template

    @route("GET", R)
    def repository(self, request):
        return {
            "id": 7,
            "owner": user("team"),
            "permissions": {"admin": False, "push": self.login in WRITERS, "pull": True},
        }

    @route("GET", R + "/collaborators/{username}/permission")
    def permission(self, request, username):
        writes = username in WRITERS
        return {"permission": "write" if writes else "read", "role_name": "maintain" if writes else "triage"}

    @route("GET", R + "/labels/{name}")
    def one_label(self, request, name):
        if not any(name in thread.labels for thread in self.threads(pull=False)):
            raise Refusal(404, "Not Found")
        return {"name": name}

    @route("GET", R + "/issues")
    def issues(self, request):
        query = {"state": "open", "since": "2000-01-01T00:00:00Z", "labels": None, **request.query}
        since = datetime.fromisoformat(query["since"])
        found = (each for each in self.data.threads.values() if each.updated >= since)
        found = (
            each for each in found if query["state"] in ("all", each.state) and query["labels"] in (None, *each.labels)
        )
        return self.page(request, list(map(self._issue, found))[::-1], 30)

    @route("GET", R + "/issues/{issue_number}")
    def one_issue(self, request, issue_number):
        return self._issue(self._either(issue_number))

    @route("GET", R + "/issues/{issue_number}/events")
    def events(self, request, issue_number):
        named = {"label": "labeled", "unlabel": "unlabeled", "title": "renamed"}
        rows = [
            {"id": act.id, "event": named[act.kind], "created_at": stamp(act.at), "actor": user(act.by)}
            | ({"rename": {"from": "a", "to": "b"}} if act.kind == "title" else {"label": {"name": "sowloop"}})
            for act in self._either(issue_number).of(*named)
        ]
        return self.page(request, rows, 30)

    @route("GET", R + "/issues/{issue_number}/comments")
    def conversation(self, request, issue_number):
        return self.page(request, list(map(self._comment, self._either(issue_number).of("comment"))), 30)

    @route("POST", R + "/issues/{issue_number}/comments")
    def add_comment(self, request, issue_number):
        thread = self._act(self._either(issue_number), "comment", self.login, text=self._sized(request.body["body"]))
        return 201, self._comment(thread.acts[-1]), {}

    @route("GET", R + "/pulls")
    def pull_requests(self, request):
        head, state = request.query.get("head"), request.query.get("state", "open")
        found = [p for p in self.threads(pull=True) if head in (None, f"{'other' if p.fork else 'team'}:{p.branch}")]
        return self.page(request, [self._pull(p) for p in found[::-1] if state in ("all", p.state)], 30)

    @route("POST", R + "/pulls")
    def add_pull(self, request):
        head, base, title, body, draft = map(request.body.get, ("head", "base", "title", "body", "draft"))
        if draft and not self.has_drafts:
            raise Refusal(422, NO_DRAFTS)
        return 201, self._pull(self.open_pull(head, base, title, self._sized(body), draft, 422)), {}

    @route("GET", R + "/pulls/{pull_number}")
    def one_pull(self, request, pull_number):
        pull = self._thread(pull_number, True)
        return {**self._pull(pull), "merged_by": user("owner") if pull.merged_as else None}

    @route("PATCH", R + "/pulls/{pull_number}")
    def edit_pull(self, request, pull_number):
        pull = self._act(self._thread(pull_number, True), "edit", self.login)
        vars(pull).update(request.body, body=self._sized(request.body["body"]))
        return self._pull(pull)

    @route("GET", R + "/pulls/{pull_number}/reviews")
    def reviews(self, request, pull_number):
        rows = [
            {
                "id": act.id,
                "state": VERDICTS[act.kind],
                "body": act.text,
                "user": user(act.by),
                "submitted_at": stamp(act.at),
            }
            for act in self._thread(pull_number, True).of(*VERDICTS)
        ]
        return self.page(request, rows, 30)

    @route("GET", R + "/pulls/{pull_number}/comments")
    def line_comments(self, request, pull_number):
        acts = self._thread(pull_number, True).of("line")
        return self.page(
            request, [self._comment(act) | {"path": act.path, "line": act.line, "side": "RIGHT"} for act in acts], 30
        )

    @route("POST", R + "/statuses/{sha}")
    def add_status(self, request, sha):
        if len(request.body["description"]) > 140:
            raise Refusal(422, "description is too long (maximum is 140 characters)")
        self.data.results.append((sha, *map(request.body.get, ("context", "state", "description")), False))
        return 201, {}, {}

    @route("GET", R + "/commits/{ref}/status")
    def combined_status(self, request, ref):
        found = self.latest(ref).items()
        return {
            "statuses": [
                {"context": name, "state": state, "description": text} for name, (state, text, job) in found if not job
            ]
        }

    @route("GET", R + "/commits/{ref}/check-runs")
    def check_runs(self, request, ref):
        runs = [
            {
                "id": id,
                "name": name,
                "conclusion": state,
                "app": {"slug": "github-actions"},
                "output": {"annotations_count": 1},
            }
            for id, (commit, name, state, _, job) in enumerate(self.data.results)
            if job and commit == ref
        ]
        return {"total_count": len(runs), "check_runs": self.page(request, runs, 30)[1]}

    @route("GET", R + "/check-runs/{check_run_id}/annotations")
    def annotations(self, request, check_run_id):
        return [{"path": "src/greeting.txt", "start_line": 1, "message": "Process completed with exit code 1."}]

    @route("GET", R + "/actions/runs")
    def workflow_runs(self, request):
        return {"total_count": 0, "workflow_runs": []}

    @route("GET", R + "/actions/jobs/{job_id}/logs")
    def job_log(self, request, job_id):
        return 302, b"", {"Location": f"{self.log_store or self.url}{self.PREFIX}/stored-log/{job_id}"}

    @route("GET", "/stored-log/{id}")
    def stored_log(self, request, id):
        return self.data.results[int(id)][3].encode()

    @route("POST", "/graphql")
    def graphql(self, request):
        def repository(_, owner, name, followRenames):
            self.within({"owner": owner, "repo": name})
            return {"issue": self._edits, "pullRequest": self._threads_of, "object": self._commit}

        root = {
            "viewer": user(self.login),
            "repository": repository,
            "markPullRequestReadyForReview": lambda _, input: self._set_draft(input, False),
            "convertPullRequestToDraft": lambda _, input: self._set_draft(input, True),
        }
        return description.execute(request.body["query"], request.body["variables"], root)

    def _edits(self, _, number):
        edits = [{"editedAt": stamp(act.at), "editor": self._actor(act)} for act in self._thread(number).of("body")]
        last = edits[-1] if edits else {}
        return {
            "lastEditedAt": last.get("editedAt"),
            "editor": last.get("editor"),
            "userContentEdits": {"nodes": edits},
        }

    def _threads_of(self, _, number):
        def page(_, first, after):
            acts, start = self._thread(number, True).of("line"), int(after or 0)
            nodes = [
                {"isResolved": act.resolved, "comments": {"nodes": [{"fullDatabaseId": str(act.id)}]}} for act in acts
            ]
            info = {"hasNextPage": len(acts) > start + first, "endCursor": str(start + first)}
            return {"pageInfo": info, "nodes": nodes[start : start + first]}

        return {"reviewThreads": page}

    def _commit(self, _, oid):
        states = {state for state, *_ in self.latest(oid).values()}
        worst = next((state.upper() for state in ("failure", "pending", "success") if state in states), None)
        return {"__typename": "Commit", "statusCheckRollup": worst and {"state": worst}}

    def _set_draft(self, input, draft):
        if draft and not self.has_drafts:
            raise Refusal(200, NO_DRAFTS)
        self._thread(input["pullRequestId"].removeprefix("PR_"), True).draft = draft
        return {}

    def _actor(self, act):
        return {"__typename": "User", **user(act.by)}

    def _sized(self, body):
        if len(body) > 65_536:
            raise Refusal(422, "body is too long (maximum is 65536 characters)")
        return body

    def _either(self, number):
        return self._thread(number, (True, int(number)) in self.data.threads)

    def _comment(self, act):
        return {"id": act.id, "created_at": stamp(act.at), "body": act.text, "user": user(act.by)}

    def _issue(self, thread):
        return {
            "number": thread.number,
            "html_url": self.issue_url(thread.number),
            "title": thread.title,
            "body": thread.body or None,
            "state": "open" if thread.state == "open" else "closed",
            "updated_at": stamp(thread.updated),
            "user": user(thread.author),
            "labels": [{"name": name} for name in thread.labels],
        } | ({"pull_request": {}} if thread.branch else {})

    def _pull(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": f"{self.url}/{self.name}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": self.head(pull), "repo": {"id": 8 if pull.fork else 7}},
            "base": {"ref": pull.base, "repo": {"id": 7}},
            "merged_at": stamp(pull.updated) if pull.merged_as else None,
            "merge_commit_sha": pull.merged_as or None,
        }
