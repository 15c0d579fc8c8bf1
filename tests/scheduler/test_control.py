"""Stopping work that is running."""

import json
import os
import signal

import pytest

from agents.scripted import Say, ScriptedModel, call
from operating import FINISH, HALF_DONE, at, half_done, reasons, ticking, until
from sowloop.core.errors import MachineFault
from world import MAKE


@pytest.fixture
def slow(loop):
    loop.task("a")
    loop.agent(HALF_DONE)
    return loop


def finishes(world):
    order = world.attempt(FINISH)
    assert (reasons(world), order.start.attempt) == (["interrupted", "contract_met"], 1)
    world.run("audit")


@pytest.mark.parametrize("what", [[], ["a"]], ids=["the loop", "an item"])
def test_a_pause_keeps_the_work_and_uses_no_attempt(slow, what):
    with ticking(slow):
        until(lambda: half_done(slow))
        assert slow.standing("a") == ("running", None)
        slow.run("pause", *what)
    slow.run("tick")
    assert slow.standing("a") == ("waiting", "paused")
    slow.run("resume", *what)
    finishes(slow)


@pytest.mark.parametrize("words", [["cancel"], ["cancel", "a"], ["revoke", "sow/main.yaml"]])
def test_a_cancel_or_a_revocation_stops_it(slow, words):
    with ticking(slow):
        until(lambda: half_done(slow))
        slow.run(*words)
    assert reasons(slow) == ["cancelled"]
    assert slow.standing("a") in (("parked", "cancelled"), ("refused", "sow_revoked"))


def test_a_sow_that_expires_stops_it(slow):
    slow.sow(expires="2030-01-01")
    times = ["2030-01-01T23:59"]
    with ticking(slow, clock=lambda: at(times[-1])()):
        until(lambda: half_done(slow))
        times.append("2030-01-02T00:00")
    assert reasons(slow) == ["cancelled"]


def test_ctrl_c_keeps_the_work(slow):
    with slow.start("tick", start_new_session=True) as tick:
        until(lambda: half_done(slow))
        os.killpg(tick.pid, signal.SIGINT)
        assert (tick.communicate(timeout=30)[1], tick.returncode) == ("", 130)
    finishes(slow)


def test_a_dead_engines_run_is_not_shown_as_running_and_its_work_is_kept(slow):
    with slow.start("tick") as tick:
        until(lambda: half_done(slow))
        tick.kill()
    assert slow.standing("a") == ("ready", "interrupted")
    finishes(slow)
    assert not half_done(slow)


def test_a_fault_of_the_machine_ends_in_a_witness_and_keeps_the_work(slow, monkeypatch):
    def fail(*_):
        raise MachineFault("git fell over")

    slow.agent(f"echo half > src/half.txt; {MAKE}")
    with monkeypatch.context() as patch:
        patch.setattr("sowloop.workspace.session.Session.capture", fail)
        assert "git fell over" in slow.run("tick", code=3).err
    assert slow.orders()[0].evidence.conduct.notes == ("git fell over",)
    order = slow.attempt("exit 1")  # the agent had finished, so it is not run again
    assert (order.ruling.reason, order.evidence.change.changed) == ("contract_met", ("src/a.txt", "src/half.txt"))


def test_an_unknown_item_changes_nothing(slow):
    assert "did you mean a?" in slow.run("pause", "a", "aa", code=2).err
    assert slow.standing("a") == ("ready", None)


def test_the_daemon_survives_bad_files_takes_up_their_repair_and_drains(loop):
    loop.agent(f"echo half > src/half.txt; sleep 1; {MAKE}")
    loop.settings(concurrency=1)
    settings = loop.read("sowloop.yaml")
    loop.write("sowloop.yaml", "concurrency: many\n")
    loop.write("backlog/a.yaml", "title: [\n")
    with loop.start("daemon") as daemon:
        try:
            assert daemon.stderr.readline().startswith("sowloop: sowloop.yaml:1: ")
            loop.write("sowloop.yaml", settings)
            assert daemon.stderr.readline().startswith("sowloop: backlog/a.yaml:")
            loop.task("a")
            loop.task("b")
            assert loop.run("tick").text == ""
            until(lambda: half_done(loop))
            daemon.terminate()
            assert (daemon.communicate(timeout=60)[1], daemon.returncode) == ("", 0)
        finally:
            daemon.kill()
    assert reasons(loop) == ["contract_met"]


def test_the_built_in_agent_resumes_from_its_last_step(loop):
    write = call("write_file", path="src/a.txt", content="a\n")
    with ScriptedModel(
        write, Say("Hm", cut=1, stall=True), call("run_checks"), call("finish", summary="Done")
    ) as model:
        loop.task("a")
        loop.agent(api="openai", base_url=model.url, model="scripted")
        with ticking(loop):
            until(lambda: len(model.requests) == 2)
            loop.run("pause")
        loop.run("resume")
        loop.run("tick")
    assert reasons(loop) == ["interrupted", "contract_met"]
    assert (len(model.requests), loop.orders()[1].evidence.usage.calls) == (4, 2)
    assert "src/a.txt" in json.dumps(model.requests[2]["messages"][-3:])
