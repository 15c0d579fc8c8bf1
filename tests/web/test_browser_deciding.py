"""Deciding, in headless Chromium. Run by `make test-review`."""

import re
import signal

import pytest
from playwright.sync_api import expect

from agents.scripted import ScriptedModel, call
from review.morning import FAIR, SPLIT, edit, work_the_night
from review.night import waiting
from review.test_protected import Team
from review.test_terminal import PASSPHRASE, answer, ended, lock_key, spawn
from sowloop.core.records.kinds import Decision
from web.serving import leave_by, press, served
from world import FIX, MAKE, check, outbox

pytestmark = pytest.mark.outside
PHONE = {"width": 360, "height": 700}


def send(page, text):
    press(page, "d")
    page.keyboard.type(text)
    leave_by(page, "Control+Enter")


def test_a_night_of_mixed_work_is_taken_by_keyboard_on_a_phone(tmp_path, page):
    def reads(title, *texts):
        expect(page.locator("h1")).to_have_text(title)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    world = work_the_night(tmp_path)
    page.set_viewport_size(PHONE)
    with served(world, opened=False) as client:
        page.goto(client.link)
        contents = "1 question, 1 set of tests to ratify, 1 plan, 7 proposals, 1 parked item"
        reads("Inbox", contents, "It won't merge with no-people")
        expect(page.locator(".stack [data-row]")).to_have_text(["Format cents as money", "Format a refund"])
        leave_by(page, "j", "Enter")
        reads("Support other currencies", "Should one bill be able to mix")
        send(page, "Just one.")
        reads("An empty bill is not settled", "currency was answered", "is_settled(0, []) should give False")
        leave_by(page, "a", "Enter")
        reads("Export a bill", "empty was ratified", "Write the rows as CSV")
        leave_by(page, "a", "Enter")
        reads("Add sales tax", "Approved export", "Flag, special case")
        press(page, "f", "Shift+ArrowDown", "c")
        page.keyboard.type("This is the test's own answer.")
        leave_by(page, "Escape", "d", "Control+Enter")
        reads("Round the tip to the nearest cent", "Declined tax", "tip(25, 10) should give 3", "Halves go to the even")
        send(page, "Halves go up.")
        reads("Take off a discount", "That was its last attempt", "makes the total negative", "leaves a credit")
        leave_by(page, "s")
        reads("Lose no cents when splitting a bill", "No test ran src/bills.py:7", "the condition became false")
        press(page, "f", "c")
        page.keyboard.type("Give no shares here.")
        leave_by(page, "Escape", "d", "Control+Enter")
        leave_by(page, "1")
        leave_by(page, "t", "a", "Enter")
        reads("Approve 3 proposals?")
        leave_by(page, "a", "Enter")
        reads("Inbox", "Approved money", "Approved negative", "Approved no-people", "1 proposal, 2 parked items")

        for name in world.root.glob("backlog/*"):
            if name.is_file() and name.stem not in ("odd-cents", "currency"):
                name.unlink()
        page.goto(client.at("/orders/currency"))
        reads("Support other currencies", "It was answered:", "Just one.", "The next tick runs it")
        (world.root / "backlog/currency.yaml").unlink()
        mended = edit(SPLIT, FAIR.replace('raise ValueError("nobody to pay")', "return []"))
        world.attempt(f'grep -q "Give no shares here" "$SOWLOOP_PROMPT" && {mended}')
        page.goto(client.at("/orders/odd-cents"))
        reads(
            "Lose no cents when splitting a bill", "It was declined:", "Give no shares here.", "Since the last attempt"
        )
        leave_by(page, "a", "Enter")
        expect(page.locator("#news")).to_contain_text("Approved odd-cents")
    assert "src/tax.py:2-3\n" in world.run("show", "tax").out
    assert "return []" in world.read("src/bills.py")
    world.run("audit")


def test_nothing_comes_ticked_and_a_tick_stays_with_its_proposal(loop, page):
    for name in "abc":
        loop.task(name)
    loop.task("long")
    loop.task("top", after=["c"])
    loop.attempt(f"{MAKE}; test $SOWLOOP_ITEM != long || seq 3000 >> src/long.txt")

    def ticked():
        return sorted(box.get_attribute("aria-label").split()[1] for box in page.locator(":checked").all())

    with served(loop, opened=False) as client:
        page.goto(client.link)
        assert ("token" in page.url, ticked()) == (False, [])
        press(page, "t")
        assert ticked() == ["a", "b", "c", "top"]
        page.get_by_label("Approve c").uncheck()
        page.reload()
        assert ticked() == ["a", "b"]
        press(page, "u")
        page.get_by_label("Approve top").check()
        assert ticked() == ["c", "top"]
        page.get_by_role("link", name="Make a").focus()
        leave_by(page, "Enter")
        send(page, "No.")
        page.go_back()
        page.go_back()
        expect(page.locator("#proposal h2")).to_contain_text("4 proposals")
        leave_by(page, "a", "Enter")
        expect(page.locator(".chosen [data-row]")).to_have_text(["Make c", "Make top"])
        assert len(loop.entries(Decision)) == 1
        leave_by(page, "a", "Enter")
        expect(page.locator("#proposal h2")).to_contain_text("2 proposals")
    assert waiting(loop) == ["long", "b"]


def test_a_double_click_approves_one_proposal_once(loop, page):
    loop.task("a")
    loop.task("b")
    loop.run("tick")
    with served(loop, opened=False) as client:
        page.goto(client.link)
        leave_by(page, "j", "Enter")
        box = page.locator("#approve button").bounding_box()
        with page.expect_navigation():
            page.mouse.click(box["x"] + 9, box["y"] + 9)
        expect(page.locator("#news")).to_contain_text("Approved")
        page.locator("#approve button").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        leave_by(page, "1")
    assert len(loop.entries(Decision)) == 1


def test_enter_makes_a_new_line_and_an_error_stays_on_the_page_with_all_that_was_typed(proposed, page):
    with served(proposed, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        page.locator(".add .new").click()
        page.keyboard.type("Why this?")
        press(page, "Escape", "d")
        page.keyboard.type("One.\nTwo.")
        for box in page.locator("[name=delta]").all():
            box.uncheck()
        page.get_by_role("button", name="Approve, and drop 1 comment").click()
        expect(page.locator("#news")).to_contain_text("Nothing was signed: tick what you approve of")
        expect(page.get_by_label("Comment on line 1")).to_have_value("Why this?")
        assert proposed.entries(Decision) == []
        leave_by(page, "d", "Control+Enter")
        page.goto(client.at("/orders/spell"))
        assert (
            page.locator(".fate blockquote").inner_text()
            == "One.\nTwo.\n\nsrc/greeting.txt:1\n>    1 | hello\nWhy this?"
        )


@pytest.fixture
def slow(world):
    """To approve `spell` takes some seconds, and then fails."""
    world.sow(contract=[check("slow", "test ! -e src/moved || { sleep 5; grep -q helo src/greeting.txt; }")])
    world.attempt(FIX)
    world.commit({"src/moved": ""})
    return world


def test_a_result_follows_the_tab_that_asked_and_another_sees_the_refusal_on_its_row(slow, page):
    with served(slow, opened=False) as client:
        page.goto(client.link)
        leave_by(page, "t", "a", "Enter")
        leave_by(page, "a", "Enter")
        expect(page.locator("[data-busy]")).to_be_visible()
        other = page.context.new_page()
        other.goto(client.link)
        leave_by(page, "2")
        expect(other.locator(".refusal")).to_contain_text("spell was not approved")
        expect(page.locator("#news .red")).to_contain_text("a guard got worse")
        assert (other.locator("#news .notice").count(), other.locator(":checked").count()) == (0, 0)


def test_an_interrupt_lets_the_decision_end_and_says_so_on_the_page_and_in_the_terminal(slow, page):
    terminal = spawn(slow, "review", "--web")
    terminal.expect(r"(http\S+)\s.*ends the review")
    page.goto(terminal.match[1].replace("/?", "/orders/spell?"))
    leave_by(page, "a", "Enter")
    terminal.sendintr()
    expect(page.locator("#news")).to_contain_text("ended in its terminal")
    expect(page.locator("#news .red")).to_contain_text("a guard got worse")
    assert re.search("(?s)finishing 1 decision.*spell was not approved", ended(terminal))


def test_a_page_says_so_when_its_server_has_gone(slow, page):
    with served(slow, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        leave_by(page, "a", "Enter")
        client.process.send_signal(signal.SIGKILL)
        expect(page.get_by_role("alert")).to_contain_text("The server doesn't answer")


def test_a_key_with_a_passphrase_is_asked_for_once_and_the_pages_wait_for_it(loop, page):
    loop.task("a")
    loop.task("b")
    loop.run("tick")
    lock_key(loop)
    terminal = spawn(loop, "review", "--web")
    terminal.expect(r"(http\S+)\s")
    page.goto(terminal.match[1])
    expect(page.locator(".byline")).to_contain_text("Read-only: the terminal is asking for the key's passphrase")
    answer(terminal, "Enter passphrase", PASSPHRASE)
    terminal.expect("ends the review")
    page.reload()
    leave_by(page, "j", "Enter")
    leave_by(page, "a", "Enter")
    send(page, "No.")
    expect(page.locator("#news")).to_contain_text("Declined")
    terminal.sendintr()
    assert (ended(terminal).count("Enter passphrase"), len(loop.entries(Decision))) == (1, 2)


def test_on_a_protected_branch_the_commands_that_are_left_are_shown(world, page):
    Team(world)
    world.attempt(FIX)
    with served(world, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        leave_by(page, "a", "Enter")
        expect(page.locator("#news pre")).to_contain_text("git push origin sowloop/spell-")
        page.get_by_role("link", name="See it").click()
        expect(page.locator("#decision pre")).to_contain_text("gh pr create -B main")
    assert world.standing() == ("waiting", "merge")


def test_a_call_is_allowed(world, page, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "dummy")
    mend = call("write_file", path="src/greeting.txt", content="hello\n")
    with ScriptedModel(mend, call("run_checks"), call("finish", summary="Spelt.")) as model:
        world.agent(api="openai", base_url=model.url, model="scripted", key_env="MODEL_KEY")
        world.sow(permissions={"ask": "write(src/greeting.txt)"})
        world.run("tick")
        with served(world, opened=False) as client:
            page.goto(client.link)
            leave_by(page, "j", "Enter")
            expect(page.locator(".lead")).to_have_text("It asks permission for write(src/greeting.txt)")
            leave_by(page, "a", "Enter")
            expect(page.locator("#news")).to_contain_text("spell was given permission. The next tick runs it.")
        world.run("tick")
    assert world.orders()[-1].ruling.verdict == "accepted"


def test_a_partial_approval_says_what_it_took(world, page):
    world.attempt(f"{FIX}; {outbox(backlog=[{'title': 'Wave', 'task': 'Wave too.'}])}")
    with served(world, opened=False) as client:
        page.goto(client.at("/orders/spell"))
        expect(page.locator(".additions")).to_contain_text("Wave too.")
        page.get_by_label("add the item").press("Space")
        leave_by(page, "a", "Enter")
        expect(page.locator("#news")).to_contain_text("Left out: add the item wave")
        page.get_by_role("link", name="See it").click()
        expect(page.locator(".fate")).to_contain_text("Taken: apply the change; close spell")


def test_two_hundred_proposals_are_listed_and_ticked(loop, page):
    for number in range(200):
        loop.task(f"item-{number}")
    loop.run("tick")
    with served(loop, opened=False) as client:
        page.goto(client.link)
        press(page, "t", *"j" * 200, "x")
        expect(page.locator("li:focus-within")).to_be_in_viewport()
        expect(page.locator("#approve")).to_be_in_viewport()
        leave_by(page, "a", "Enter")
        expect(page.locator("h1")).to_have_text("Approve 199 proposals?")
        leave_by(page, "s")
        leave_by(page, "u", "j", "x", "j", "x", "a", "Enter")
        leave_by(page, "a", "Enter")
        expect(page.locator("#proposal h2")).to_contain_text("198 proposals")
