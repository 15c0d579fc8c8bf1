"""A forge that is down, slow or limiting, and a loop that dies, lose nothing and double nothing."""

import copy
import itertools
import os
import shutil
import time

import pytest

from forge.stand_in import Refusal
from forge.team import TESTED, on
from sowloop.forge.http import Session
from sowloop.store.upstream import Upstream
from world import outbox

OPEN_PULLS = int(os.environ.get("OPEN_PULLS", "6"))


def refusing(status, message="Refused", only=lambda request: True, **headers):
    def refuse(request):
        if only(request):
            raise Refusal(status, message, **headers)

    return refuse


def serving(request):
    pass


def test_a_forge_that_is_down_stops_no_work_and_gets_it_later(team):
    team.run("pause")
    team.labelled()
    team.tick()
    team.run("resume")
    team.site.before = refusing(503)
    assert "other work goes on" in team.tick().text
    assert (team.standing("issue-1")[0], team.site.pulls()) == ("review", [])
    team.site.before = serving
    team.tick()
    assert team.site.status(team.head()) == "success"


def test_a_forge_that_is_slow_holds_up_no_other_item(team, monkeypatch):
    monkeypatch.setattr("sowloop.forge.http.TIMEOUT", 30)
    team.task("local")

    def answer_once_the_work_is_done(request):
        deadline = time.monotonic() + 20
        while not team.orders():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    team.site.before = answer_once_the_work_is_done
    team.tick()
    monkeypatch.setattr("sowloop.forge.http.TIMEOUT", 0.05)
    team.site.before = lambda request: time.sleep(0.2)
    assert (len(team.site.pulls()), "too slow to answer" in team.tick().text) == (1, True)


@pytest.mark.parametrize(
    ("kind", "status", "headers"),
    [
        pytest.param(
            "github", 403, {"x_ratelimit_remaining": 0, "x_ratelimit_reset": "soon"}, marks=pytest.mark.outside
        ),
        pytest.param("github", 403, {"retry_after": 900}, marks=pytest.mark.outside),
        ("gitlab", 429, {"RateLimit_Reset": "soon"}),
    ],
)
def test_a_rate_limit_is_obeyed_by_later_ticks_too(team, status, headers, monkeypatch):
    site, soon = team.site, int(time.time()) + 900
    team.labelled()
    site.before = refusing(status, **{name: soon if value == "soon" else value for name, value in headers.items()})
    assert "is limiting requests for" in team.tick().text
    site.before, now = serving, time.time
    for later, pulls in ((800, 0), (1000, 1)):
        monkeypatch.setattr("sowloop.scheduler.sync.background.time.time", lambda later=later: now() + later)
        site.requests.clear()
        team.tick()
        assert (bool(site.requests), len(site.pulls())) == (bool(pulls), pulls)


def test_the_tick_names_a_missing_permission_after_it_has_done_the_work(team):
    team.labelled()
    team.site.before = refusing(403, "insufficient_scope", lambda request: request.method == "POST")
    assert "it needs the scope `api`" in team.tick(code=3).err
    team.site.before = serving
    team.tick()
    assert (len(team.site.pulls()), len(team.orders())) == (1, 1)


def test_the_tick_names_a_bad_token_and_a_local_branch(team, monkeypatch):
    team.task("local")
    monkeypatch.setenv("FORGE_TOKEN", "expired-0123456789")
    assert "make a new one" in team.tick(code=3).err
    assert team.standing("local")[0] == "review"
    team.settings(branch="main")
    assert "set `branch: origin/main`" in team.tick(code=3).err


def test_a_push_that_is_refused_is_named(team):
    hook = team.folder / "team/calc.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    team.labelled()
    assert "must be able to push sowloop/*" in team.tick(code=3).err


class Killed(BaseException):
    pass


@pytest.mark.outside
@pytest.mark.parametrize("at", ["writes", pytest.param("reads", marks=pytest.mark.long)])
def test_killed_between_any_two_calls_it_doubles_nothing(team, at, monkeypatch, tmp_path_factory):
    """One poll has a pull request to open, one to push to, a question to post and an issue to take."""
    site, revised = team.site, team.published()
    site.review(revised.number, "request", "Again.")
    asking = [team.labelled(title) for title in ("Opened", "Asks")][1]
    site.before = refusing(503, only=lambda request: len(team.orders()) > 1)
    asks, works = outbox(escalate="Which?"), f"{TESTED}; date >> src/issue-1.txt"
    team.tick(f"case $SOWLOOP_ITEM in issue-{asking}) {asks};; *) {works};; esac")
    site.before = serving
    team.settings(max_proposals=1)
    team.labelled("Taken")
    saved, data = tmp_path_factory.mktemp("saved") / "all", copy.deepcopy(site.data)
    shutil.copytree(team.folder, saved)

    def dying(function):
        def call(*args, **options):
            writes = {"POST", "PUT", "push"}.intersection(each for each in args if isinstance(each, str))
            if bool(writes) != (at == "writes"):
                return function(*args, **options)
            if writes and next(calls) == fatal:
                raise Killed
            result = function(*args, **options)
            if next(calls) == fatal:
                raise Killed
            return result

        return call

    monkeypatch.setattr(Session, "_exchange", dying(Session._exchange))
    monkeypatch.setattr(Upstream, "run", dying(Upstream.run))
    for fatal in itertools.count():
        shutil.rmtree(team.folder)
        shutil.copytree(saved, team.folder)
        site.data, calls = copy.deepcopy(data), itertools.count()
        try:
            team.run("tick")
            break
        except Killed:
            calls = itertools.repeat(None)
        team.run("tick")
        heads = [team.head(pull.branch) for pull in site.pulls()]
        assert [site.status(head) for head in heads] == ["success", "success"], fatal
        assert [team.git("rev-list", "--count", f"origin/main..{head}") for head in heads] == ["2", "1"], fatal
        logged = [len(team.events(action)) for action in ("labelled", "published", "pushed")]
        assert (len(site.comments(asking)), logged, len(team.orders())) == (1, [4, 3, 0], 4), fatal
    assert fatal >= 14


def test_a_pull_request_that_was_merged_before_the_loop_logged_it_ends_the_item(team, monkeypatch):
    team.labelled()
    with monkeypatch.context() as patch:
        patch.setattr(
            "sowloop.scheduler.sync.pulls.PullRequest._log_publication", lambda *_: (_ for _ in ()).throw(Killed)
        )
        with pytest.raises(Killed):
            team.tick()
    team.site.merge(team.pull.number)
    team.tick()
    assert (team.standing("issue-1"), team.pull.state) == (("done", "merged"), "merged")


@pytest.mark.outside
@on(long=["gitea", "gitlab"])
def test_an_idle_tick_makes_a_few_requests_however_much_is_open(team, monkeypatch):
    site, sent, exchange = team.site, [], Session._exchange
    for number in range(1000 if site.kind != "gitea" or OPEN_PULLS >= 50 else 0):
        site.issue(f"Not for the loop {number}")
    for _ in range(OPEN_PULLS):
        team.labelled()
    site.wait()
    team.settings(max_proposals=OPEN_PULLS)
    team.tick()
    for _ in range(2):
        site.wait()
        team.tick()
    monkeypatch.setattr(Session, "_exchange", lambda *args, **more: sent.append(exchange(*args, **more)) or sent[-1])
    team.tick()
    assert (len(site.pulls()), len(sent)) == (OPEN_PULLS, {"github": 2, "gitlab": 4, "gitea": 4}[site.kind])
    assert site.kind != "github" or sent[0].status == 304
