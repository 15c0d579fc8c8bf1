"""Colour, the footer, closed pipes and Ctrl-C."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pexpect
import pytest

from sowloop.cli import auditor, main
from world import FIX, MAKE

COLOUR = re.compile(r"\x1b\[\d+m")


def on_a_terminal(world, *words, **variables):
    env = {**os.environ, "TERM": "xterm", **variables}
    return pexpect.spawn(sys.executable, ["-m", "sowloop", *words], 120, cwd=world.root, env=env, encoding="utf-8")


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_a_terminal_has_colour_unless_it_declines(world, variables, coloured):
    world.agent(FIX)
    with on_a_terminal(world, "tick", **variables) as terminal:
        shown = terminal.read()
    assert "it meets its goal" in shown
    assert bool(COLOUR.search(shown)) == coloured
    assert ("spell, attempt 1: " in shown, "\x1b" in shown) == (variables != {"TERM": "dumb"},) * 2


def test_ctrl_c_stops_a_tick_and_leaves_the_screen_clear(world):
    world.agent("sleep 100")
    with on_a_terminal(world, "tick") as terminal:
        terminal.expect("0:00:01 spell, attempt 1: ")
        terminal.sendintr()
        rest = terminal.read()
    assert (terminal.exitstatus, "Traceback" in rest) == (130, False)
    assert "attempt 1: " not in rest.rpartition("\x1b[J")[2]
    assert world.standing()[0] == "ready"


def test_ctrl_c_while_the_commands_load_is_no_error_to_report():
    program = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
sys.addaudithook(lambda event, args: event == "import" and args[0] == "click" and signal.raise_signal(signal.SIGINT))
import sowloop.__main__
"""
    done = subprocess.run([sys.executable, "-c", program, "status"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("words", ["schema", "--help", "log --help", "log"])
def test_a_closed_pipe_is_no_error_to_report(world, words):
    with world.start(*words.split()) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141


def test_a_complaint_that_nobody_reads_ends_as_a_closed_pipe(world):
    with world.start("tikc", stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 141


def test_a_tick_whose_reader_has_gone_finishes_its_work(world):
    world.task("other")
    world.agent(f"{FIX}; {MAKE}")
    with world.start("tick") as process:
        process.stdout.close()
    assert (process.returncode, [order.ruling.verdict for order in world.orders()]) == (0, ["accepted"] * 2)


def test_a_long_audit_shows_its_progress_and_then_wipes_it(world, monkeypatch, capsys):
    monkeypatch.setattr(auditor, "SEGMENT", 1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(world.root)
    assert main(["audit"]) == 0
    shown, progress, after = capsys.readouterr().err.partition("auditing: 0 of ")
    assert progress
    assert "\n" not in shown
    assert "\x1b[J" in after


def test_version(bare):
    assert bare.run("--version").out == f"sowloop {version('sowloop')}\n"
