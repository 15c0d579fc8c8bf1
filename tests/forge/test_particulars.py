"""What only one forge does, and the manual's tutorial."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from forge import gitea
from forge.github import GitHub
from forge.stand_in import Refusal
from forge.team import on, settings_of
from sowloop.forge import open_forge
from sowloop.forge.http import ForgeFault, Unavailable
from sowloop.forge.interface import PullText
from sowloop.settings import ForgeSettings

DRAFT = PullText("main", "A title", "A body.", draft=True)


@pytest.fixture
def client(site):
    with closing(open_forge(ForgeSettings(**settings_of(site)))) as forge:
        yield forge


@pytest.fixture
def branch(site):
    commit = site.git("commit-tree", "-m", "Empty", site.git("hash-object", "-t", "tree", "/dev/null"))
    for name in ("main", "sowloop/spell"):
        site.git("update-ref", f"refs/heads/{name}", commit)
    return "sowloop/spell"


@on("github")
def test_a_plan_with_no_drafts_gets_a_plain_pull_request(site, client, branch):
    site.has_drafts = False
    client.edit_pull(client.open_pull(branch, DRAFT), DRAFT)
    assert [pull.draft for pull in site.pulls()] == [False]


@on("github", "gitlab")
def test_a_forks_branch_of_the_same_name_is_not_ours(site, client, branch):
    site.open_pull(branch, "main", "Theirs", "", False, 422).fork = True
    assert client.pulls_from(branch, "main") == []


@on("github")
def test_a_jobs_log_is_read_from_its_store_without_the_token(site, client, tmp_path):
    store = GitHub(tmp_path / "store")
    store.data, site.log_store = site.data, store.url
    lines = ("1 test failed", "##[error]Exit code 1.", "Post job cleanup.")
    site.report(
        "a" * 40, "failure", "x" * 200_000 + "".join(f"\n2026-01-01T00:00:00.1Z {line}" for line in lines), job=True
    )
    ((_, output),) = client.failures(1, "a" * 40)
    store.stop()
    assert (
        output.startswith("src/greeting.txt:1: "),
        output.endswith("x\n1 test failed\nExit code 1."),
        len(output) < 101_000,
    ) == (True,) * 3
    assert [request.headers["Authorization"] for request in store.requests] == [None]


@on("github")
def test_an_unchanged_list_costs_nothing_and_a_changed_one_is_read(site, client):
    site.label(site.issue("First"))
    listed, counted = client.changes(None), site.counted
    assert (client.changes(None), site.counted) == (listed, counted)
    for number in range(150):
        site.label(site.issue(f"Another {number}"))
    assert len({issue.number for issue in client.changes(None).issues}) == 151


@on("github")
def test_a_secondary_limit_with_no_header_is_a_minutes_wait(site, client):
    def refuse(request):
        raise Refusal(403, "You have exceeded a secondary rate limit.")

    site.before = refuse
    with pytest.raises(Unavailable, match="limiting requests for 60 s"):
        client.changes(None)


def test_a_confidential_issue_is_not_taken(site, client):
    site.label(site.issue("Confidential: a hole"))
    assert [issue.labelled for issue in client.changes(None).issues] == [False]


def test_a_redirect_to_another_server_is_not_followed(site, client):
    def redirect(request):
        raise Refusal(301, "Moved", Location="http://127.0.0.1:1/api/v4/user")

    site.before = redirect
    with pytest.raises(ForgeFault, match=r"put its present address in `forge\.url`"):
        client.login()


def test_a_reply_past_the_limit_is_refused(site, client, monkeypatch):
    monkeypatch.setattr("sowloop.forge.http.MAX_REPLY", 10)
    with pytest.raises(ForgeFault, match="more than 10 bytes"):
        client.login()


@on("gitea")
def test_in_an_organisation_only_an_administrator_can_tell_writers(site, gitea_server):
    gitea_server.call("owner", "POST", "/orgs", username="guild")
    site = gitea.Repository(gitea_server, "guild", private=True)
    site.call("PUT", "/collaborators/stranger", permission="read")
    settings, number = ForgeSettings(**settings_of(site)), site.issue("Title")
    with closing(open_forge(settings)) as forge:
        with pytest.raises(ForgeFault, match="push its first commit"):
            forge.try_access()
        with pytest.raises(ForgeFault, match=r"`forge\.writers`"):
            forge.may_write("owner")
    site.call("PUT", "/collaborators/bot", permission="admin")
    site.label(number)
    with closing(open_forge(settings)) as forge:
        assert (forge.may_write("owner"), forge.may_write("stranger")) == (True, False)
        assert forge.labelling(forge.issue(number)).editors == set()
        site.edit(number, "stranger", body="Slipped in.")
        assert forge.labelling(forge.issue(number)).editors == {"stranger"}


@on("gitea")
def test_the_tutorial_runs(site, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/forge-tutorial.md").read_text()
    variables = {
        "REMOTE": site.remote,
        "API": f"{site.url}/api/v1/repos/{site.name}",
        "MY_TOKEN": site.token_of("owner"),
    }
    variables |= {
        f"GIT_{who}_{what}": "reader@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    for name, value in {**variables, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for said in ("labelled by owner", "changes requested by owner", "approved as", "merged by owner"):
        assert said in done.stdout
    merged = subprocess.check_output(["git", "show", "origin/main:src/calc.py"], cwd=tmp_path / "calculator", text=True)
    assert merged == 'def add(a, b):\n    "Return the sum."\n    return a + b\n'
    assert ([pull.state for pull in site.pulls()], site.call("GET", "/issues/1")["state"]) == (["merged"], "closed")
