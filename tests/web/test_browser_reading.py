"""Reading, in headless Chromium. Run by `make test-review`."""

from contextlib import contextmanager
from threading import Event

import pytest
from playwright.sync_api import expect

from agents.scripted import ScriptedModel, call
from ontology.declared import declare
from sowloop.audit.owner import audit_for_owner
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from sowloop.web import context
from sowloop.web.server import serving
from web.serving import leave_by, press, served
from world import FIX, check

pytestmark = pytest.mark.outside
PHONE = {"width": 360, "height": 700}


def test_a_diff_opens_its_context_and_goes_side_by_side(world, page):
    world.commit({"src/far.py": "".join(f"value_{number} = {number}\n" for number in range(1, 201))})
    world.attempt(f"{FIX}; sed -i 's/= 100$/= -1/' src/far.py")
    with served(world, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        lines, removed, added = (page.locator(f"#c0 {what}") for what in (".line", ".del", ".add"))
        expect(lines).to_have_count(8)
        assert (removed.locator(".w").all_inner_texts(), added.locator(".w").all_inner_texts()) == (["100"], ["-", "1"])
        page.get_by_role("button", name="↑ 20").click()
        expect(lines.first).to_contain_text("value_77 = 77")
        press(page, "n", *["ArrowDown"] * 6, "Enter")
        expect(lines.last).to_contain_text("value_200 = 200")
        assert added.bounding_box()["y"] > removed.bounding_box()["y"]
        press(page, "v")
        page.reload()
        assert added.bounding_box()["y"] == removed.bounding_box()["y"]
        expect(page.get_by_text("value_99 = 99").locator("visible=true")).to_have_count(2)


def test_a_long_diff_is_one_page_whose_flags_and_controls_are_always_in_reach(world, page):
    key = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
    world.attempt(f"{FIX}; {{ seq 19000; echo '{key}'; echo {'aB3' * 22}; seq 998; }} > src/long.txt")
    page.set_viewport_size(PHONE)
    with served(world, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        press(page, "f")
        expect(page.locator(".line:focus .finding")).to_contain_text("Flag, secret")
        expect(page.locator(".line:focus")).to_be_in_viewport()
        expect(page.locator(".line:focus .new")).to_have_text("19001")
        press(page, "c")
        page.keyboard.type("Take this out.")
        page.reload()
        page.get_by_role("button", name="Approve or decline").click()
        page.get_by_role("button", name="Decline, with 1 comment").click()
        expect(page.locator("#news")).to_contain_text("Declined spell")
    assert "src/long.txt:19001\n  Take this out." in world.run("show", "spell", "--summary").out


def test_every_page_fits_a_narrow_screen_in_light_and_dark(world, page):
    states = [f"a-rather-long-state-{number}" for number in range(6)]
    ways = [{"from": source, "to": to} for source, to in zip(states, [*states[1:], states[0]], strict=True)]
    declare(world, dimensions={"maturity": {"initial": states[0], "desired": states[-1], "transitions": ways}})
    world.sow(contract=[check("kept", f"sh tests/farewell.sh # {'long' * 12}")])
    world.item(title="Unbroken" * 20)
    world.attempt(f"{FIX}; seq 500 | tr -d '\\n' > src/{'long' * 40}")
    cut_off = """[...document.querySelectorAll("main :is(code, pre, svg, table)")]
        .filter((it) => it.getBoundingClientRect().right > innerWidth || !it.viewBox && it.scrollWidth > it.clientWidth)
        .map((it) => it.outerHTML)"""
    page.set_viewport_size(PHONE)
    with served(world, opened=False) as client:
        for path in ("", "orders/spell", "runs/spell", "backlog", "sows", "sows/main", "log", "ontology", "charts"):
            assert page.goto(client.at(f"/{path}")).ok
            assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(cut_off)) == (360, []), path
        page.get_by_role("link", name="90 days").click()
        assert page.locator(".chart rect").first.bounding_box()["width"] > 10
        for scheme, colour in (("light", "rgb(246, 247, 249)"), ("dark", "rgb(15, 18, 24)")):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("body")).to_have_css("background-color", colour)
        press(page, "?")
        expect(page.locator("#keys")).to_be_visible()


def test_the_log_page_shows_no_audit_of_an_earlier_log(proposed, page):
    audited, left = Event(), Event()

    def slow_audit(*args):
        return (audit_for_owner(*args), audited.set(), left.wait(300))[0]

    with serving(context.WebContext(LogWriter(LogIndex(proposed.project)), lambda *_: [], slow_audit)) as server:
        page.goto(server.link)
        leave_by(page, "4")
        expect(page.locator("main")).to_contain_text("Auditing the log")
        leave_by(page, "2")
        assert audited.wait(300)
        left.set()
        [segment] = proposed.project.log.segments()
        segment.write_bytes(segment.read_bytes().replace(b'"payload":"e', b'"payload":"f', 1))
        leave_by(page, "4")
        assert "The audit passes" not in page.content()
        expect(page.locator("main")).to_contain_text("The audit fails")


@contextmanager
def watching_live(world, page, monkeypatch):
    """Yields the tick and a function that lets the model make its next move, with the player open on the run."""
    asked, moves = Event(), [Event(), Event()]

    def move(number, reply):
        return lambda turn: (asked.set(), moves[number].wait(300), reply)[-1]

    monkeypatch.setenv("MODEL_KEY", "dummy")
    replies = move(0, call("write_file", path="src/greeting.txt", content="hello\n")), move(1, call("run_checks"))
    with ScriptedModel(*replies, call("finish", summary="Spelt.")) as model, served(world, opened=False) as client:
        world.agent(api="openai", base_url=model.url, model="scripted", key_env="MODEL_KEY")
        world.sow(budget={"attempts": 1, "time": "10m"})
        with world.start("tick") as tick:
            try:
                assert asked.wait(300)
                page.goto(client.at("/backlog"))
                leave_by(page, "j", "Enter")
                expect(page.locator(".frames > li:visible")).to_contain_text("write_file")
                yield tick, lambda: next(each for each in moves if not each.is_set()).set()
            finally:
                for each in moves:
                    each.set()
            tick.communicate()


def test_a_live_run_outlasts_a_failed_poll_and_ends_on_its_verdict(world, page, monkeypatch):
    with watching_live(world, page, monkeypatch) as (_, go_on):
        page.route("**/frames?*", lambda route: route.abort())
        expect(page.get_by_role("alert")).to_contain_text("Trying again")
        page.unroute("**/frames?*")
        go_on()
        expect(page.locator(".reel")).to_contain_text("Result of write_file")
        expect(page.get_by_role("alert")).to_have_count(0)
        go_on()
        expect(page.locator(".frames > li:visible")).to_contain_text("Accepted: it meets its goal")
        assert world.run("show", "spell", "--json").json["id"] in page.url
        assert page.locator(".reel .fault").count() == 0
        press(page, "Home")
        stages = []
        for _ in range(page.locator(".reel li").count()):
            stages += page.locator(".stages [aria-current]").all_inner_texts()
            press(page, "ArrowRight")
        turn = ["Request", "Moves offered", "Model's reply", "Call intercepted", "Execution", "Result fed back"]
        assert stages == ["Request", *turn * 3, "Completion"]
        press(page, "p")
        expect(page.locator("output")).to_contain_text("3 of")


def test_a_reader_keeps_their_place_when_a_live_run_ends(world, page, monkeypatch):
    with watching_live(world, page, monkeypatch) as (_, go_on):
        press(page, "k")
        go_on()
        go_on()
        expect(page.locator(".byline")).to_contain_text("accepted")
        expect(page.locator(".frames > li:visible h2")).to_have_text("The model is asked for a move")


def test_a_run_whose_engine_has_died_is_not_live(world, page, monkeypatch):
    with watching_live(world, page, monkeypatch) as (tick, _):
        tick.kill()
        expect(page.locator(".byline")).to_contain_text("Its engine has died")


def test_a_run_of_over_500_steps_is_played_to_its_end_and_then_pruned(world, page, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "dummy")
    with ScriptedModel(lambda turn: call("write_file", path="src/count.txt", content=str(turn))) as model:
        world.agent(api="openai", base_url=model.url, model="scripted", key_env="MODEL_KEY")
        world.sow(budget={"attempts": 1, "turns": 130, "time": "10m"})
        world.item(checks=[check("spelt", r"printf '\033[31mnot yet\033[0m'; false")])
        world.run("tick")
    assert len(world.run("trace", "spell", "--json").json_lines) > 500
    with served(world, opened=False) as client:
        page.goto(client.at("/runs/spell"))
        press(page, "End")
        expect(page.locator(".frames > li:visible")).to_contain_text("Rejected: it fails the goal spelt")
        assert page.locator(".reel li").count() > 780
        world.project.blobs.discard(world.orders()[0].evidence.conduct.trace)
        page.reload()
        expect(page.locator("main")).to_contain_text("have been pruned")
        page.locator(".reel .fault button").first.click()
        expect(page.locator(".frames > li:visible pre")).to_have_text("not yet")
