"""What the stand-ins for GitHub and GitLab share: a repository in memory, with real git, behind a server on loopback.

A test acts through the methods that `gitea.Repository` has too, so the same test runs on all three.
"""

import itertools
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

WRITERS = ("owner", "bot")
TOKENS = {"bot": "bot-token-5f1c9e07a2", "stranger": "stranger-token-77d3b1"}
_IDENTITY = ("-c", "user.name=Forge", "-c", "user.email=forge@example.org")


class Shown(NamedTuple):
    """A pull request, as a test sees it on any forge."""

    number: int
    state: str
    title: str
    body: str
    draft: bool
    branch: str
    base: str


@dataclass
class Act:
    """A label, an edit, a comment or a review."""

    id: int
    kind: str
    by: str
    at: datetime
    text: str = ""
    path: str = ""
    line: int = 0
    resolved: bool = False


@dataclass
class Thread:
    """An issue or, with a branch, a pull request."""

    number: int
    author: str
    title: str
    body: str
    updated: datetime
    state: str = "open"
    labels: list = field(default_factory=list)
    acts: list = field(default_factory=list)
    branch: str = ""
    base: str = ""
    draft: bool = False
    fork: bool = False
    last_head: str = ""
    merged_as: str = ""

    def of(self, *kinds):
        return [act for act in self.acts if act.kind in kinds]


@dataclass
class Data:
    """All that the forge holds but git, so that a test can put it back."""

    threads: dict = field(default_factory=dict)  # by whether it is a pull request, and its number
    results: list = field(default_factory=list)  # (commit, name, state, description, whether a job of CI)
    ahead: int = 0  # seconds by which the forge's clock has been put on


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: object


class Refusal(Exception):
    def __init__(self, status, message, **headers):
        self.reply = status, {"message": message}, {name.replace("_", "-"): value for name, value in headers.items()}


def route(method, template):
    def mark(function):
        function.routes = [*getattr(function, "routes", ()), (method, template)]
        return function

    return mark


class StandIn:
    name, token, PREFIX, SHARED_NUMBERS = "team/calc", TOKENS["bot"], "", True

    def __init__(self, folder):
        self.remote = str(folder / "team/calc.git")
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.remote], check=True)
        self.data, self.requests, self.faults = Data(), [], []
        self.before = lambda request: None  # a test's chance to refuse a request
        self._ids = itertools.count(100)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"site": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for fault in self.faults:
            raise fault

    def token_of(self, login):
        return TOKENS[login]

    # What people do

    def issue(self, title, body="", by="stranger"):
        return self._open(by, title, body).number

    def label(self, number, by="owner"):
        self._act(self._thread(number), "label", by).labels = ["sowloop"]

    def unlabel(self, number):
        self._act(self._thread(number), "unlabel", "owner").labels = []

    def edit(self, number, by, **changes):
        for key, value in changes.items():
            setattr(self._act(self._thread(number), key, by), key, value)

    def set_state(self, number, state, pull=False):
        thread = self._act(self._thread(number, pull), "state", "owner")
        thread.last_head, thread.state = self.head(thread) if pull else "", state

    def comment(self, number, text, by="owner", pull=False):
        self._act(self._thread(number, pull), "comment", by, text=text)

    def review(self, number, verdict, text="", lines=(), by="owner"):
        thread = self._act(self._thread(number, True), verdict, by, text=text)
        for path, line, said in lines:
            self._act(thread, "line", by, text=said, path=path, line=line)

    def resolve(self, number):
        for act in self._thread(number, True).of("line"):
            act.resolved = True

    def report(self, commit, state, text="", job=False):
        self.data.results.append((commit, "job" if job else "ci", state, text, job))

    def merge(self, number):
        """Squash it, with a message that has no trailer."""
        thread = self._act(self._thread(number, True), "state", "owner")
        thread.last_head = self.head(thread)
        tree = self.git("merge-tree", "--write-tree", thread.base, thread.last_head)
        thread.state, thread.merged_as = "merged", self.git("commit-tree", "-m", thread.title, "-p", thread.base, tree)
        self.git("update-ref", f"refs/heads/{thread.base}", thread.merged_as)
        for closed in re.findall(r"(?i)closes #(\d+)", thread.body) if thread.base == "main" else ():
            self.set_state(int(closed), "closed")

    def wait(self):
        """Let enough time pass that no change counts as recent."""
        self.data.ahead += 600

    # What they see

    def comments(self, number, pull=False):
        return [act.text for act in self._thread(number, pull).of("comment")]

    def pulls(self):
        return [Shown(p.number, p.state, p.title, p.body, p.draft, p.branch, p.base) for p in self.threads(pull=True)]

    def status(self, commit):
        return self.latest(commit).get("sowloop", (None,))[0]

    # The server

    def now(self):
        return datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=self.data.ahead)

    def git(self, *args):
        done = subprocess.run(["git", *_IDENTITY, "-C", self.remote, *args], capture_output=True, text=True)
        return done.stdout.strip()

    def head(self, pull):
        return pull.last_head if pull.state != "open" else self.git("rev-parse", "-q", "--verify", pull.branch)

    def threads(self, pull):
        return [thread for (is_pull, _), thread in self.data.threads.items() if is_pull == pull]

    def latest(self, commit):
        return {name: tuple(rest) for at, name, *rest in self.data.results if at == commit}

    def page(self, request, rows, default):
        size, number = min(int(request.query.get("per_page", default)), 100), int(request.query.get("page", 1))
        link = f'<{self.url}{request.path}?{urlencode({**request.query, "page": number + 1})}>; rel="next"'
        return 200, rows[(number - 1) * size : number * size], {"Link": link} if len(rows) > number * size else {}

    def open_pull(self, branch, base, title, body, draft, refused):
        if any((p.branch, p.state, p.fork) == (branch, "open", False) for p in self.threads(pull=True)):
            raise Refusal(refused, "A pull request already exists")
        if not (self.git("rev-parse", "-q", "--verify", branch) and self.git("rev-parse", "-q", "--verify", base)):
            raise Refusal(refused, "No such branch")
        return self._open("bot", title, body, branch=branch, base=base, draft=draft)

    def answer(self, request):
        """Return a reply's status, content and headers, and the template of its path."""
        self.requests.append(request)
        template = None
        try:
            self.before(request)
            template, function, named = self._find(request)
            token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
            self.login = next((login for login, its in TOKENS.items() if its == token), None)
            if not self.login and (token or request.method != "GET"):
                raise Refusal(401, "Bad credentials")
            reply = function(request, **named)
            return (*(reply if isinstance(reply, tuple) else (200, reply, {})), template)
        except Refusal as refusal:
            return (*refusal.reply, template)

    def _find(self, request):
        for function in vars(type(self)).values():
            for method, template in getattr(function, "routes", ()):
                pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", self.PREFIX + template)
                found = method == request.method and re.fullmatch(pattern, request.path)
                if found:
                    named = {name: unquote(value) for name, value in found.groupdict().items()}
                    return template, function.__get__(self), self.within(named)
        raise Refusal(404, "Not Found")

    def _open(self, by, title, body, **more):
        pull = "branch" in more
        number = len(self.data.threads if self.SHARED_NUMBERS else self.threads(pull)) + 1
        thread = self.data.threads[pull, number] = Thread(number, by, title, body, self.now(), **more)
        return thread

    def _thread(self, number, pull=False):
        if (pull, int(number)) not in self.data.threads:
            raise Refusal(404, "Not Found")
        return self.data.threads[pull, int(number)]

    def _act(self, thread, kind, by, **more):
        self.data.ahead += 1
        thread.updated = self.now()
        thread.acts.append(Act(next(self._ids), kind, by, thread.updated, **more))
        return thread


def stamp(time):
    return time.strftime("%FT%TZ")


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def serve(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, json.loads(data or "null"))
        try:
            status, content, headers, _ = self.site.answer(request)
        except Exception as fault:  # noqa: BLE001 - the test fails when it stops the server
            self.site.faults.append(fault)
            status, content, headers = 500, {}, {}
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def date_time_string(self, timestamp=None):
        return format_datetime(self.site.now(), usegmt=True)

    def log_message(self, *args):
        pass
