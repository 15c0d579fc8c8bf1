"""The real 0.1.0 leaves a project in the middle of its work, caches and journals included, and this version goes on."""

import os
import subprocess
from pathlib import Path

import pytest

from agents.scripted import ScriptedModel, call
from operating import FINISH, HALF_DONE, until
from world import MAKE, World, outbox

pytestmark = pytest.mark.outside

RELEASE = Path(__file__).parents[2] / ".tools/0.1.0/bin/sowloop"
ASKS = call("write_file", path="src/modelled.txt", content="x\n")


def released(world, *words):
    env = {**os.environ, "SOWLOOP_KEY": str(world.owner)}
    return subprocess.Popen([RELEASE, *words], cwd=world.root, env=env, stdout=subprocess.DEVNULL)


def stop_halfway(world, item, stop):
    world.task(item, agent="slow")
    with released(world, "tick") as tick:
        until(lambda: any(world.root.glob(".git/sowloop/work/*/*/src/half.txt")))
        stop(tick)


def test_open_proposals_a_parked_item_and_suspended_and_killed_runs_all_carry_on(tmp_path):
    world = World(tmp_path, governed=False)
    assert released(world, "init").wait() == 0
    for drafted in world.root.glob("sow/*.yaml"):
        drafted.unlink()
    for name, permissions in {"main": None, "careful": {"ask": ["write(src/modelled.txt)"]}}.items():
        world.sow(name, sign=False, permissions=permissions)
        assert released(world, "sign", f"sow/{name}.yaml").wait() == 0
    with ScriptedModel(call("list_files"), ASKS, call("run_checks"), call("finish", summary="Done.")) as model:
        commands = {"maker": MAKE, "asker": outbox(escalate="Which one?"), "slow": HALF_DONE}
        agents = {name: {"command": command} for name, command in commands.items()}
        agents["model"] = {"api": "openai", "base_url": model.url, "model": "scripted"}
        world.write("sowloop.yaml", {"path": ["/usr/bin", "/bin"], "agent": "maker", "agents": agents})
        for name, more in {"a": {}, "b": {}, "next": {"after": ["a"]}, "asked": {"agent": "asker"}}.items():
            world.task(name, **more)
        world.task("modelled", agent="model", sow="careful")
        assert released(world, "tick").wait() == 0
        stop_halfway(world, "paused", lambda _: released(world, "pause", "paused").wait())
        stop_halfway(world, "killed", subprocess.Popen.kill)

        before = {item["id"]: item["reason"] for item in world.run("status", "--json").json["items"]}
        assert before == {
            "a": "proposed",
            "b": "proposed",
            "next": None,
            "asked": "agent_asked",
            "modelled": "permission_asked",
            "paused": "paused",
            "killed": "interrupted",
        }
        world.settings(agents=agents | {"asker": {"command": MAKE}, "slow": {"command": FINISH}})
        world.run("resume", "paused")
        world.run("retry", "asked", "--note", "That one.")
        world.run("retry", "modelled", "--allow", "write(src/modelled.txt)")
        world.run("tick")
        assert len(model.requests) == 4  # its conversation went on where it had stopped

    assert {world.status(name)["attempts"] for name in before} == {1}
    world.run("approve", "--all")
    assert {world.standing(name) for name in before} == {("done", "approved")}
    assert [order.rules for order in world.orders() if order.item in ("a", "next")] == [1, 2]
    world.run("gate", f"HEAD~{len(before)}..HEAD")
    for name in ("a", "next"):
        world.run("replay", name)
