"""`sowloop review`, passphrases and ssh-agent, in a real pseudo-terminal."""

import io
import os
import subprocess
import sys

import pexpect
import psutil
import pytest

from review.morning import work_the_night
from review.night import waiting, work_a_night
from sowloop.core.records.kinds import Decision

PROMPT = r"uit > "
PASSPHRASE = "open sesame"


def spawn(world, *args, **env):
    env = {**os.environ, "SOWLOOP_KEY": str(world.owner), "TERM": "xterm", "SSH_ASKPASS_REQUIRE": "never", **env}
    terminal = pexpect.spawn(
        sys.executable, ["-m", "sowloop", *args], cwd=world.root, env=env, encoding="utf-8", timeout=300
    )
    terminal.logfile_read = io.StringIO()
    return terminal


def press(terminal, keys):
    for key in keys:
        terminal.expect(PROMPT)
        terminal.send(key)


def answer(terminal, prompt, text):
    terminal.expect(prompt)
    terminal.sendline(text)


def ended(terminal, code=0):
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == code, terminal.logfile_read.getvalue()
    return terminal.logfile_read.getvalue()


def lock_key(world):
    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", PASSPHRASE, "-f", world.owner],
        check=True,
        capture_output=True,
    )


def clear_a_night(world, each):
    lock_key(work_a_night(world, each))
    terminal = spawn(world, "review")
    for number in range(each):
        press(terminal, "d")
        answer(terminal, "Reason", "It hides something.")
        if not number:
            answer(terminal, "Enter passphrase", PASSPHRASE)
    press(terminal, "a" * each)
    for _ in range(each):
        press(terminal, "p")
        answer(terminal, "Deltas to approve", "1 2,proof")
    press(terminal, "a" * each)
    screen = ended(terminal)
    assert screen.count("Enter passphrase") == 1
    assert "\x1b[32m+uncovered-0\x1b[0m" in screen
    assert "\u202e" not in screen
    assert (waiting(world), len(world.entries(Decision))) == ([], 4 * each)
    assert not [*world.root.glob("backlog/wave*"), *world.root.glob("src/hiding*")]
    assert len(list(world.root.glob("src/*-*.txt"))) == 3 * each
    world.run("audit")


def test_one_key_decides_and_the_passphrase_is_asked_once(bare):
    clear_a_night(bare, 1)


@pytest.mark.outside
def test_a_night_of_twenty_is_cleared(bare):
    clear_a_night(bare, 5)


@pytest.mark.outside
def test_back_undoes_and_a_proposal_decided_meanwhile_is_passed_over(bare):
    terminal = spawn(work_a_night(bare), "review", PAGER="sed s/^/paged:/")
    press(terminal, "vab")
    bare.run("decline", "uncovered-0", "--reason", "Elsewhere.")
    press(terminal, "sp")
    answer(terminal, "Deltas to approve", "2")
    press(terminal, "aq")
    screen = ended(terminal)
    for said in ("paged:", "In the meantime, uncovered-0 was declined", "untrue without the code"):
        assert said in screen
    assert "2 proposals" in screen.splitlines()[-1]
    assert waiting(bare) == ["hiding-0", "plain-0"]


@pytest.mark.outside
def test_an_interrupt_applies_nothing_and_prints_what_was_noted(bare):
    terminal = spawn(work_a_night(bare), "review")
    press(terminal, "a\x03")
    assert "sowloop approve" in ended(terminal, 130)
    assert bare.entries(Decision) == []


@pytest.mark.outside
def test_the_agent_that_holds_the_key_ends_even_if_the_review_is_killed(bare):
    lock_key(work_a_night(bare))
    terminal = spawn(bare, "review")
    press(terminal, "a")
    answer(terminal, "Enter passphrase", PASSPHRASE)
    terminal.expect(PROMPT)
    [agent] = [child for child in psutil.Process(terminal.pid).children(recursive=True) if child.name() == "ssh-agent"]
    terminal.kill(9)
    agent.wait(30)


@pytest.mark.outside
def test_with_no_passphrase_given_nothing_is_signed(proposed):
    lock_key(proposed)
    terminal = spawn(proposed, "approve", "spell")
    answer(terminal, "Enter passphrase", "wrong")
    assert "check the passphrase" in ended(terminal, 1)
    (proposed.folder / "owner.pub").unlink()
    terminal = spawn(proposed, "approve", "spell")
    answer(terminal, "Enter passphrase", PASSPHRASE)
    assert ended(terminal).count("Enter passphrase") == 1


@pytest.mark.parametrize("named", ["owner", "owner.pub"])
@pytest.mark.outside
def test_a_key_in_the_users_agent_asks_for_nothing(bare, named, monkeypatch, tmp_path_factory):
    work_a_night(bare)
    socket = tmp_path_factory.mktemp("s") / "a"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
            subprocess.run(["ssh-add", "-q", bare.owner], check=True)
            lock_key(bare)
            assert "Enter passphrase" not in ended(spawn(bare, "approve", "--all", "--key", str(bare.folder / named)))
        finally:
            agent.terminate()
    assert len(bare.entries(Decision)) == 2


def test_with_no_terminal_it_names_the_other_ways(proposed):
    with proposed.start("review") as process:
        assert "needs a terminal" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.outside
def test_a_night_of_mixed_work_is_taken_in_a_narrow_terminal(tmp_path):
    world = work_the_night(tmp_path)
    terminal = spawn(world, "review")
    terminal.setwinsize(40, 45)
    press(terminal, "a")
    answer(terminal, "Your answer", "")
    press(terminal, "a")
    answer(terminal, "Your answer", "Just one.")
    press(terminal, "aac")
    answer(terminal, "PATH:LINE", "src/tax.py:2-3")
    answer(terminal, "Comment: ", "This is the test's own answer.")
    press(terminal, "d")
    answer(terminal, "Reason", "")
    press(terminal, "sssaaar")
    answer(terminal, "A note", "Use max().")
    screen = ended(terminal)
    for said in ("currency was answered", "empty was ratified", "refund was retried", "3 proposals left"):
        assert said in screen
    for said in ("tip(25, 10)  should give  3", "leaves a credit", "it is built on money", "conflicts with no-people"):
        assert said in screen
    assert "src/tax.py:2-3\n" in world.run("show", "tax").out
    assert [world.standing(name)[0] for name in ("money", "negative", "no-people")] == ["done"] * 3
