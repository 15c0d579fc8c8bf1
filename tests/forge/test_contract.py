"""What the loop relies on of a forge, held of all three clients alike."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from forge.team import on, push_main, settings_of
from sowloop.forge import open_forge
from sowloop.forge.http import ForgeFault
from sowloop.forge.interface import PullText
from sowloop.settings import ForgeSettings
from world import World

pytestmark = on()
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def client_of(site, **changes):
    return closing(open_forge(ForgeSettings(**settings_of(site, **changes))))


@pytest.fixture
def client(site):
    with client_of(site) as forge:
        yield forge


def test_only_open_issues_with_the_label_count(site, client):
    plain, closed, wanted = (site.issue(title, "Text.") for title in ("Plain", "Closed", "Wanted"))
    assert not any(issue.labelled for issue in client.changes(None).issues)  # the label doesn't exist yet
    site.label(closed)
    site.label(wanted)
    site.set_state(closed, "closed")
    assert [(each.number, each.author, each.task) for each in client.changes(None).issues] == [
        (wanted, "stranger", "Wanted\n\nText.")
    ]
    changed = {issue.number: issue.labelled for issue in client.changes(LONG_AGO).issues}
    assert changed == {plain: False, closed: False, wanted: True}
    assert client.changes(datetime(2999, 1, 1, tzinfo=UTC)) == ([], set())
    assert (client.issue(wanted).url, client.issue(99)) == (site.issue_url(wanted), None)


def test_it_says_who_labelled_and_who_has_edited_since(site, client):
    number = site.issue("Title", "Body.")
    assert client.labelling(client.issue(number)) is None
    site.label(number)
    site.comment(number, "A comment is no edit.", "stranger")
    first = client.labelling(client.issue(number))
    assert (first.by, first.editors) == ("owner", set())
    site.edit(number, "stranger", body="Another body.")
    assert client.labelling(client.issue(number)) == (first.id, "owner", {"stranger"})
    site.unlabel(number)
    site.label(number)
    second = client.labelling(client.issue(number))
    assert (second.id != first.id, second.editors) == (True, set())
    site.edit(number, "owner", title="Another title")
    assert client.labelling(client.issue(number)).editors == {"owner"}


def test_writers_are_told_from_others(site, client):
    assert client.login() == "bot"
    assert [client.may_write(login) for login in ("owner", "bot", "stranger", "nobody", "")] == [True] * 2 + [False] * 3
    with client_of(site, writers=["Stranger"]) as listed:
        assert (listed.may_write("stranger"), listed.may_write("owner")) == (True, False)


def test_a_conversation_is_read_past_its_first_page(site, client):
    number, said = site.issue("Title"), [f"Comment {number}." for number in range(52 if site.kind == "gitea" else 102)]
    for text in said:
        site.comment(number, text)
    client.comment(number, "The last.", pull=False)
    site.label(number)
    comments = client.comments(number, pull=False)
    assert ([each.text for each in comments], comments[-1].by) == ([*said, "The last."], "bot")
    assert client.labelling(client.issue(number)).by == "owner"


def test_a_pull_request_from_draft_to_merge(site, client, tmp_path):
    world = World(tmp_path, governed=False)
    push_main(world, site)
    assert client.try_access() is False
    world.commit({"src/greeting.txt": "hello\n"})
    world.git("push", "-q", "origin", "HEAD:refs/heads/sowloop/spell")
    head, text = world.git("rev-parse", "HEAD"), PullText("main", "Spell it", "A draft.", draft=True)
    assert client.pulls_from("sowloop/spell", "main") == []

    pull = client.open_pull("sowloop/spell", text)
    assert (pull.state, pull.branch, pull.head, pull.base, pull.draft) == ("open", "sowloop/spell", head, "main", True)
    assert client.pulls_from("sowloop/spell", "main") == [pull]
    assert client.changes(LONG_AGO) == ([], {pull.number})
    with pytest.raises(ForgeFault):
        client.open_pull("sowloop/spell", text)
    client.edit_pull(pull, text._replace(body="Ready.", draft=False))
    assert [(each.title, each.body, each.draft) for each in site.pulls()] == [("Spell it", "Ready.", False)]

    site.comment(pull.number, "Hello.", "stranger", pull=True)
    site.review(pull.number, "request", "Nearly.", [("src/greeting.txt", 1, "Capitals.")])
    remarks = client.remarks(pull.number)
    said = {(each.by, each.text, each.path, each.line) for each in remarks if each.text}
    assert said == {
        ("stranger", "Hello.", "", 0),
        ("owner", "Nearly.", "", 0),
        ("owner", "Capitals.", "src/greeting.txt", 1),
    }
    assert [each.by for each in remarks if each.kind == "request"] == ["owner"]
    assert len({each.id for each in remarks}) == len(remarks)

    for state in ("failure", "pending", "pending"):  # its own status is never taken for CI's
        client.set_status(head, state, "A long description. " * 20)
        assert (site.status(head), client.failures(pull.number, head)) == (state, [])
    site.report(head, "failure", "lint: no capital")
    site.report(head, "failure", "the log's end", job=True)
    assert client.maybe_red([head], LONG_AGO) == {head}
    failures = dict(client.failures(pull.number, head))
    assert (failures["ci"], failures["job"].endswith("the log's end")) == ("lint: no capital", True)
    site.report(head, "success")
    assert list(dict(client.failures(pull.number, head))) == ["job"]
    with client_of(site, ignore_ci=["j*"]) as deaf:
        assert deaf.failures(pull.number, head) == []

    site.set_state(pull.number, "closed", pull=True)
    assert client.pull(pull.number).state == "closed"
    again = client.open_pull("sowloop/spell", text._replace(draft=False))
    assert {each.number: each.state for each in client.pulls_from("sowloop/spell", "main")}[again.number] == "open"
    site.merge(again.number)
    merged, tip = client.pull(again.number), world.git("ls-remote", "origin", "main").split()[0]
    assert (merged.state, merged.merged_by, merged.merged_as, client.pull(99)) == ("merged", "owner", tip, None)


def test_a_bad_token_permission_or_repository_is_named(site, monkeypatch):
    def fault(**changes):
        with pytest.raises(ForgeFault) as raised, client_of(site, **changes) as forge:
            forge.try_access()
        return str(raised.value)

    assert "check `forge.url` and `forge.repository`" in fault(repository="team/other")
    monkeypatch.setenv("FORGE_TOKEN", site.token_of("stranger"))
    assert "can only read" in fault()
    monkeypatch.setenv("FORGE_TOKEN", "expired-0123456789")
    assert "refuses the token in $FORGE_TOKEN" in fault()
    assert "expired-0123456789" not in fault()
    monkeypatch.setenv("FORGE_TOKEN", "Bearer abc")
    assert "put the token alone" in fault()
    monkeypatch.delenv("FORGE_TOKEN")
    assert "$FORGE_TOKEN is not set" in fault()
