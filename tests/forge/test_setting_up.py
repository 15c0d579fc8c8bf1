"""`init`, `doctor` and `add`, with a forge."""

import pytest
import yaml

from forge.team import on
from sowloop.admin.remote import forge_settings
from sowloop.core.errors import InvalidFile
from sowloop.forge.github import GitHub
from sowloop.settings import ForgeSettings, Settings
from world import World


def findings(world, code=0):
    found = world.run("doctor", "--no-checks", "--json", code=code).json["findings"]
    return [(each["status"], f"{each['message']}; {each['remedy']}") for each in found if each["topic"] == "forge"]


def test_the_forge_is_drafted_from_the_remotes_address(tmp_path, monkeypatch):
    monkeypatch.delenv("FORGE_TOKEN", raising=False)  # so no server is asked
    world = World(tmp_path, governed=False)
    for address, drafted in {
        "git@github.com:team/calc.git": "github https://github.com team/calc",
        "ssh://git@ssh.github.com:443/team/calc": "github https://github.com team/calc",
        "https://ann:secret@github.example.org/team/calc/": "github https://github.example.org team/calc",
        "https://gitlab.com/group/sub/calc.git": "gitlab https://gitlab.com group/sub/calc",
        "http://gitea.example.org:3000/git/team/calc": "gitea http://gitea.example.org:3000/git team/calc",
        "git@git.example.org:team/calc.git": "",
        "https://github.com/calc": "",
        "https://[github.com/a/b": "",
        "/srv/github/calc.git": "",
    }.items():
        world.git("config", "remote.origin.url", address)
        found = forge_settings(world.project.git, "main")
        assert (" ".join(list(found.get("forge", {}).values())[:3]), "branch" in found) == (drafted, False), address


def test_with_a_token_init_asks_the_server_and_uses_the_remotes_branch(site, tmp_path):
    world = World(tmp_path, governed=False)
    world.git("remote", "add", "origin", f"{site.url}/{site.name}.git")
    world.git("update-ref", "refs/remotes/origin/main", "main")
    world.run("init", "--agent", "true")
    settings = yaml.safe_load(world.read("sowloop.yaml"))
    assert (settings["branch"], settings["forge"]["kind"]) == ("origin/main", "gitlab")
    assert not any(request.headers["Authorization"] for request in site.requests)


def test_a_drafted_forge_is_not_in_use_until_it_has_a_token_or_a_remote_branch(team, monkeypatch):
    monkeypatch.delenv("FORGE_TOKEN")
    team.settings(branch="main")
    team.task("local")
    team.tick()
    assert (team.site.requests, "is not in use" in findings(team)[0][1]) == ([], True)


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (None, "https://api.github.com"),
        ("https://api.github.com/", "https://api.github.com"),
        ("https://team.ghe.com", "https://api.team.ghe.com"),
        ("https://git.example.org/api/v3/", "https://git.example.org/api/v3"),
    ],
)
def test_where_githubs_api_is(url, api):
    assert GitHub.api(ForgeSettings(kind="github", url=url, repository="team/calc")) == api


@pytest.mark.parametrize(
    ("forge", "said"),
    [
        ("{kind: gitea, repository: a/b}", "required for gitea"),
        ("{kind: github, repository: 'https://ann:hunter22@github.com/a/b'}", "expected OWNER/NAME"),
        ("{kind: github, repository: a/../b}", "expected OWNER/NAME"),
        ("{kind: github, repository: a/b/c}", "expected OWNER/NAME"),
        ("{kind: github, repository: a/b, url: 'https://github.com/a/b'}", "the server's address alone"),
        ("{kind: github, repository: a/b, token_env: ghp-hunter22}", "not the key"),
        ("{kind: github, repository: a/b, label: 'a,b'}", "name one label"),
    ],
)
def test_a_mistyped_forge_is_named_and_no_secret_repeated(forge, said):
    with pytest.raises(InvalidFile, match=said) as raised:
        Settings.load("sowloop.yaml", f"forge: {forge}\n")
    assert "hunter22" not in str(raised.value)


def test_the_doctor_names_each_fault(team, monkeypatch):
    forge = yaml.safe_load(team.read("sowloop.yaml"))["forge"]
    assert [status for status, _ in findings(team)] == ["ok", "warning", "ok"]  # there is no label yet
    assert team.head("sowloop/doctor") == ""
    team.labelled()
    team.git("remote", "set-url", "--push", "origin", str(team.folder / "nowhere"))
    assert "git can't push to origin" in findings(team, 3)[-1][1]
    team.settings(forge=forge | {"repository": "team/other", "sow": "mian"})
    (_, sow), (_, repository) = findings(team, 3)
    assert ("mian, which is no SOW" in sow, "`forge.repository`" in repository) == (True, True)
    monkeypatch.setenv("FORGE_TOKEN", "expired-0123456789")
    assert "make a new one, with the scope `api`" in findings(team, 3)[-1][1]


@on("github", "gitlab")
def test_add_takes_an_issues_address_as_a_title_and_a_task_alone(team):
    number = team.site.issue("---", "checks: [{id: mine, run: 'true'}]\n---\nDo it.<!-- Unseen. -->")
    team.run("add", f"{team.site.issue_url(number)}#note_1")
    item = yaml.safe_load(team.read("backlog/issue-1.yaml"))
    assert ("checks" in item, item["task"].endswith("---\nDo it.")) == (False, True)
    assert "has no issue 9" in team.run("add", team.site.issue_url(9), code=2).err
    assert "not the address of an issue" in team.run("add", f"{team.site.url}/team/calc/pull/1", code=2).err


def test_add_sends_the_token_to_no_other_server(team):
    team.settings(forge={"kind": "gitlab", "url": "http://127.0.0.1:1", "repository": "team/calc"})
    assert team.run("add", team.site.issue_url(team.site.issue("A public one")), "--json").json["id"] == "a-public-one"
    assert [request.headers["Authorization"] for request in team.site.requests] == [None, None]


def test_add_takes_a_file(world):
    world.write("notes/task.md", "# Wave back\n\nWhen someone waves.\n")
    assert world.run("add", "notes/task.md", "--human", "--json").json["id"] == "wave-back"
    assert "When someone waves." in world.read("backlog/wave-back.yaml")
    assert "no file called notes/tsak.md" in world.run("add", "notes/tsak.md", "--human", code=2).err
