"""The pages, from a real server on loopback: who is refused, and what is shown."""

import html
import re
import socket
from contextlib import closing
from threading import Event

import httpx2
import pytest

from ontology.declared import declare
from sowloop.audit.owner import audit_for_owner
from sowloop.core.records.forge import IssueEvent
from sowloop.core.records.kinds import Decision
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.web import context
from sowloop.web.app import ACTIONS, PAGES
from web.serving import served
from world import FIX, outbox


def only_id(world):
    return world.run("show", "spell", "--json").json["id"]


def test_nothing_is_served_or_decided_but_for_this_servers_own_pages(proposed):
    id = only_id(proposed)
    with served(proposed) as client, httpx2.Client(trust_env=False) as stranger:
        assert {found.laddr.ip for found in client.process.net_connections()} == {"127.0.0.1"}
        for path in (*PAGES, *ACTIONS, "/static/base.css"):
            for token in ("", "?token=", "?token=wrong", "?token=%C3%A9"):
                address = client.root + re.sub(r"\{.*\}", id, path) + token
                method = "POST" if path in ACTIONS else "GET"
                refused = stranger.request(method, address, headers={"Origin": client.origin})
                assert (refused.status_code, "misspelt" in refused.text) == (403, False)
        for headers in ({"Host": f"example.org:{client.port}"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
            assert client.get("/", headers=headers).status_code == 403

        action, form = f"/orders/{id}/approve", client.form(f"/orders/{id}")
        assert client.post(action, data=form).status_code == 403
        assert client.send_form(action, form, Origin=f"http://127.0.0.1:{client.port + 1}").status_code == 403
        assert client.send_form(action, form | {"csrf": "wrong"}).status_code == 403
        assert client.send_form(action, form | {"more": "x" * 2_000_000}).status_code == 403
        assert client.get(action, params=form).status_code == 404
        assert "by the whole id" in client.send_form("/orders/spell/approve", form).text
        for deltas in ("0" * 64, []):
            assert "tick what you approve of" in client.send_form(action, form | {"delta": deltas}).text
        assert "untrue without the code" in client.send_form(action, form | {"delta": form["delta"][1]}).text
        assert proposed.entries(Decision) == []

        for response in (client.get("/"), client.get("/absent"), client.post(action)):
            assert "default-src 'none'" in response.headers["content-security-policy"]
            assert "unsafe" not in response.headers["content-security-policy"]
            assert "set-cookie" not in response.headers
        for _ in range(2):  # as from a double click
            assert "Approved spell" in client.send_form(action, form).text
        assert "Approved spell" not in client.page("/")
    assert proposed.read("src/greeting.txt") == "hello\n"


def test_the_link_works_once_and_no_later_address_opens_a_page(proposed):
    with served(proposed, opened=False) as client:
        assert client.head(client.link).status_code == 403
        opened = client.get(client.link)
        token = httpx2.URL(client.link).params["token"]
        assert ("misspelt" in opened.text, token in opened.text, token in str(opened.url)) == (True, False, False)
        assert f"Path={opened.url.path}" in opened.history[0].headers["set-cookie"]
        for address in (client.link, opened.url):
            assert httpx2.get(address, trust_env=False).status_code == 403
            assert client.get(address).status_code == 200


def test_an_audit_that_was_left_is_not_shown_for_a_log_that_has_changed(proposed, monkeypatch):
    done, proceed = Event(), Event()

    def slow_audit(*args):
        return (audit_for_owner(*args), done.set(), proceed.wait(300))[0]

    monkeypatch.setattr(context, "PATIENCE", 0)
    with closing(context.WebContext(LogWriter(LogIndex(proposed.project)), zip, slow_audit)) as pages:
        assert pages.audited() is None
        assert done.wait(300)
        proceed.set()
        proposed.project.blobs.path(proposed.orders()[0].evidence.change.patch).unlink()
        monkeypatch.setattr(context, "PATIENCE", 300)
        assert not (pages.audited() or pages.audited()).ok


def test_a_decision_binds_the_proposal_that_was_shown(proposed):
    id = only_id(proposed)
    with served(proposed) as client:
        form = client.form(f"/orders/{id}")
        proposed.run("decline", "spell", "--reason", "Elsewhere.")
        proposed.run("retry", "spell")
        proposed.attempt(f"{FIX}; touch src/unseen")
        assert "no decision: it was declined: Elsewhere." in client.send_form(f"/orders/{id}/approve", form).text
    assert (len(proposed.entries(Decision)), proposed.standing()[0]) == (1, "review")


def test_every_page_keeps_text_as_text_and_bad_input_gets_a_useful_page(world):
    markup = "<script>alert(1)</script>\u202e"
    world.sow(title=markup, intent=markup)
    world.item(title=markup, task=markup)
    order = world.attempt(rf"{FIX}; echo '{markup}' | tee 'src/<script>'; printf '\0' > src/bin; seq 50000 > src/long")
    with served(world) as client:
        for path in ("/", "/orders/spell", "/runs/spell", "/backlog", "/sows", "/sows/main"):
            text = client.page(path)
            assert "&lt;script&gt;alert(1)" in text
            assert "<script>" not in text
            assert "\u202e" not in text
        assert "<script>" not in client.page("/orders/<script>", 404)

        text = client.page("/orders/spell")
        assert "can't show a binary file" in text
        assert re.search(r"Show lines (\d+) to 50,000", text)[1] == str(
            max(map(int, re.findall(r'"c3:(\d+)', text))) + 1
        )
        assert len(text) < 300_000
        text = client.page("/orders/spell", file="c3", line=50_000)
        assert ("<code>50000</code>" in text, 'id="approve"' in text) == (True, True)
        assert "<script>" not in client.page("/orders/spell/lines", file="c0")
        client.page("/orders/spell/lines", 404, file="c9")
        client.page("/log", 404, before="x")

        world.project.blobs.discard(order.evidence.conduct.trace)
        text = client.page("/runs/spell")
        assert "have been pruned" in text
        assert "spelt fails before the change, as it should" in text


@pytest.mark.outside
def test_many_files_are_paged_and_a_damaged_proposal_can_still_be_declined(world):
    order = world.attempt(f"{FIX}; for number in $(seq 100 549); do echo $number > src/$number; done")
    with served(world) as client:
        assert "251 files are on other pages" in client.page("/orders/spell")
        text = client.page("/orders/spell", file="c449")
        assert ("<code>549</code>" in text, 'id="approve"' in text) == (True, True)
        id = only_id(world)
        world.project.blobs.path(order.evidence.change.patch).unlink()
        assert "Its evidence is damaged" in client.page("/")
        assert "Declined spell" in client.send_form(f"/orders/{id}/decline", client.form("/orders/spell")).text


@pytest.mark.outside
def test_a_proposal_links_to_its_issue_only_by_http(proposed):
    with served(proposed) as client:
        for url, linked in (("https://git.example.org/issues/7", True), ("javascript:void(0)", False)):
            event = IssueEvent(item="spell", action="labelled", number=7, url=url, label="sowloop", by="ann")
            LogWriter(LogIndex(proposed.project)).append(event)
            assert (f'href="{url}"' in client.page("/orders/spell")) == linked


def test_it_starts_on_a_damaged_log_and_shows_the_audit(proposed):
    [segment] = proposed.project.log.segments()
    segment.write_bytes(segment.read_bytes().replace(b'"payload":"e', b'"payload":"f', 1))
    with served(proposed) as client:
        assert "See the audit of the log" in client.page("/", 500)
        text = client.page("/log")
        while "data-busy" in text:
            text = client.page("/log/audit")
    assert "The audit fails" in text


def test_a_question_needs_an_answer_and_an_item_that_was_dropped_is_not_retried(world):
    world.item("gone")
    world.attempt(outbox(escalate="Which spelling?"))
    with served(world) as client:
        assert "2 questions" in client.page("/")
        gone, form = world.run("show", "gone", "--json").json["id"], client.form("/orders/spell")
        world.item("gone", status="dropped")
        refused = client.send_form(f"/orders/{gone}/retry", form | {"text": "Mine."}).text
        assert ("gone is dropped" in refused, "next tick" in refused, "<textarea" in refused) == (True, False, False)
        action = f"/orders/{only_id(world)}/retry"
        assert "type an answer" in client.send_form(action, form | {"text": " "}).text
        assert "Nothing awaits a decision" in client.send_form(action, form | {"text": "The usual."}).text
        text = client.page("/orders/spell")
        assert ("It was answered:" in text, "The usual." in text, "<textarea" in text) == (True, True, False)
    assert world.attempt(f"grep -q 'The usual.' && {FIX}").ruling.verdict == "accepted"


def test_with_no_key_the_pages_are_read_only_and_an_altered_sow_is_shown_so(proposed):
    proposed.write("sow/main.yaml", proposed.read("sow/main.yaml") + "# altered\n")
    with served(proposed, "--key", "absent") as client:
        assert "Read-only: there is no SSH key" in client.page("/")
        assert "has changed since it was signed" in client.page("/sows/main")
        assert "1 accepted" in client.page("/charts")
        refused = client.send_form("/approve", client.form("/") | {"proposal": only_id(proposed)})
        assert "nothing can be signed here" in html.unescape(refused.text)


def test_the_projects_pages_give_causes_names_and_times(world):
    ways = [{"from": "draft", "to": "tested"}, {"from": "tested", "to": "out", "blocker": "No docs.", "gate": "go"}]
    maturity = {"initial": "draft", "desired": "out", "transitions": ways}
    declare(world, dimensions={"maturity": maturity}, gates={"go": {"permeability": "owner"}})
    world.settings(timezone="Asia/Tokyo")
    world.item(schedule="0 3 1 1 *")
    world.write("signers", f"ann@example.org {world.key.public}\n")
    world.git("config", "gpg.ssh.allowedSignersFile", str(world.root / "signers"))
    assert "to out, blocked: No docs.\n  to out, the gate go needs an owner" in world.run("describe", "state").out
    assert re.search(r"JST terms .* \(by you, ann@example.org, SHA256", world.run("log").out)
    with served(world) as client:
        assert re.search(r"until \d+-01-01 03:00 JST", client.page("/backlog"))
        assert "No item is parked" in client.page("/backlog", state="parked")
        assert "Asia/Tokyo" in client.page("/charts")
        assert "2 newer records" in client.page("/log", before=1)
        [file] = world.root.glob("sow/ontology/*.yaml")
        file.write_text(file.read_text().replace("No docs", "No manual"))
        text = client.page("/ontology")
        for drawn in ("not in force", "draft to tested; tested to out;", "No manual.", "<code>sowloop pass go</code>"):
            assert drawn in text
        text = client.page("/sows/main")
        assert ("An owner signed exactly this text" in text, "you, ann@example.org" in text) == (True, True)
        file.write_text("dimensions: [")
        assert "not in force" in client.page("/ontology")


@pytest.mark.parametrize("port", ["taken", "70000"])
def test_a_port_that_cannot_be_had_is_named(bare, port):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "port"
            in bare.run("review", "--web", "--port", taken.getsockname()[1] if port == "taken" else port, code=2).err
        )
