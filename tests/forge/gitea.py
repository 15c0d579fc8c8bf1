"""A real Gitea on loopback, and a repository on it that a test drives as it does a stand-in."""

import itertools
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from forge.stand_in import Shown

PROGRAM = Path(__file__).parents[2] / ".tools/forge/bin/gitea"
PASSWORD = "only-for-this-test"
SETTINGS = {
    "server": "HTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true",
    "database": "DB_TYPE = sqlite3\nPATH = {folder}/data.db\nSQLITE_JOURNAL_MODE = WAL",
    "security": "INSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1$16",
    "cron.update_checker": "ENABLED = false",
    "indexer": "ISSUE_INDEXER_TYPE = db",
    "log": "LEVEL = Error",
}
_NAMES = (f"calc{number}" for number in itertools.count())


def eventually(attempt):
    """Gitea does much in the background, such as taking in a push."""
    deadline = time.monotonic() + 60
    while True:
        with suppress(httpx2.HTTPError):
            if found := attempt():
                return found
        assert time.monotonic() < deadline, "Gitea did not get there"
        time.sleep(0.1)


@contextmanager
def serving(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    text = "".join(f"[{section}]\n{keys}\n" for section, keys in SETTINGS.items())
    (folder / "app.ini").write_text(text.format(port=port, url=url, folder=folder))
    # Gitea refuses to run as root, so it gets another id in a user namespace.
    gitea = ["unshare", "--map-user=1000", "--map-group=1000", PROGRAM, "-c", folder / "app.ini", "-w", folder]
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "git"}, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*gitea, "web"], start_new_session=True, **options) as process:
        try:
            server = Server(url)
            eventually(lambda: server.call(None, "GET", "/version"))
            account = ["--username=owner", "--email=owner@example.org", f"--password={PASSWORD}"]
            subprocess.run([*gitea, "admin", "user", "create", "--admin", *account], check=True, **options)
            server.add_users()
            yield server
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Server:
    def __init__(self, url):
        self.url, self.tokens = url, {}
        self.client = httpx2.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60)

    def call(self, by, method, path, **body):
        reply = self.client.request(method, path, json=body or None, auth=by and (by, PASSWORD)).raise_for_status()
        return reply.json() if reply.content else True

    def add_users(self):
        scopes = ["write:issue", "write:repository", "read:user", "read:organization"]  # as the manual has them
        for name in ("bot", "stranger"):
            account = {"username": name, "email": f"{name}@example.org", "password": PASSWORD}
            self.call("owner", "POST", "/admin/users", **account, must_change_password=False)
        for name in ("owner", "bot", "stranger"):
            self.tokens[name] = self.call(name, "POST", f"/users/{name}/tokens", name="test", scopes=scopes)["sha1"]


class Repository:
    kind = "gitea"

    def __init__(self, server, owner="owner", private=False):
        self.server, self.url, self.token = server, server.url, server.tokens["bot"]
        where = "/user/repos" if owner == "owner" else f"/orgs/{owner}/repos"
        made = server.call("owner", "POST", where, name=next(_NAMES), default_branch="main", private=private)
        self.name = made["full_name"]
        self.remote = made["clone_url"].replace("//", f"//bot:{self.token}@")
        self.call("PUT", "/collaborators/bot", permission="write")
        self._label = None

    def call(self, method, path, by="owner", **body):
        return self.server.call(by, method, f"/repos/{self.name}{path}", **body)

    def token_of(self, login):
        return self.server.tokens[login]

    def issue_url(self, number):
        return f"{self.url}/{self.name}/issues/{number}"

    def issue(self, title, body="", by="stranger"):
        return self.call("POST", "/issues", by, title=title, body=body)["number"]

    def label(self, number, by="owner"):
        self._label = self._label or self.call("POST", "/labels", name="sowloop", color="#2a7")["id"]
        self.call("POST", f"/issues/{number}/labels", by, labels=[self._label])

    def unlabel(self, number):
        self.call("DELETE", f"/issues/{number}/labels/{self._label}")

    def edit(self, number, by, **changes):
        time.sleep(1.05 - time.time() % 1)  # its times are in whole seconds
        self.call("PATCH", f"/issues/{number}", by, **changes)

    def set_state(self, number, state, pull=False):
        self.call("PATCH", f"/issues/{number}", state=state)

    def comment(self, number, text, by="owner", pull=False):
        self.call("POST", f"/issues/{number}/comments", by, body=text)

    def review(self, number, verdict, text="", lines=(), by="owner"):
        event = {"request": "REQUEST_CHANGES", "approval": "APPROVED", "remark": "COMMENT"}[verdict]
        comments = [{"path": path, "new_position": line, "body": said} for path, line, said in lines]
        self.call("POST", f"/pulls/{number}/reviews", by, event=event, body=text, comments=comments)

    def report(self, commit, state, text="", job=False):
        self.call("POST", f"/statuses/{commit}", state=state, context="job" if job else "ci", description=text)

    def merge(self, number):
        eventually(lambda: self.call("POST", f"/pulls/{number}/merge", Do="squash"))

    def wait(self):
        time.sleep(3.1)

    def comments(self, number, pull=False):
        return [row["body"] for row in self.call("GET", f"/issues/{number}/comments")]

    def pulls(self):
        def shown(row):
            state, title = "merged" if row["merged"] else row["state"], re.sub("^WIP: ", "", row["title"])
            return Shown(
                row["number"], state, title, row["body"], row["draft"], row["head"]["label"], row["base"]["ref"]
            )

        return sorted(map(shown, self.call("GET", "/pulls?state=all&limit=50")))

    def status(self, commit):
        found = self.call("GET", f"/commits/{commit}/status")["statuses"] or ()
        return next((row["status"] for row in found if row["context"] == "sowloop"), None)
