"""After a crash or a full disk at any write, the next command finds nothing lost, doubled or left behind."""

import copy
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from operating import reasons
from sowloop.core.records.kinds import Decision, Started
from world import MAKE, World, check

ENDS = {"kill": (-9,), "full": (0, 3)}  # a write that fails may be one that the command can do without
DISASTERS = ["kill", pytest.param("full", marks=pytest.mark.outside)]


def after_each_write(world, disaster, *words):
    """Yields a copy of the world for each write of the command, as a disaster there left it."""
    command = [sys.executable, Path(__file__).with_name("crashing.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for at in itertools.count(1):
            victim = copy.copy(world)
            victim.root = world.folder / f"{at}/repo"
            shutil.copytree(world.root, victim.root, symlinks=True)
            victim.run("keys", "take-over")
            victim.git("update-index", "-q", "--refresh")
            victim.entries()  # a copy's cache must be made again, and those writes are not the command's
            print(json.dumps([str(victim.root), disaster, at, words]), file=server.stdin, flush=True)
            if (code := json.loads(server.stdout.readline())) is None:
                break
            assert code in ENDS[disaster], at
            yield victim
            shutil.rmtree(victim.root.parent)
    assert at > 10


def assert_sound(world):
    assert world.run("audit", "--json").json["ok"]
    assert not [path for path in world.project.state.glob("work/*") if path.is_dir()]
    for name in ("checkpoint", "log/000000.jsonl"):
        assert (world.project.spare_log.folder / name).read_bytes() == (world.root / "witnesses" / name).read_bytes()


@pytest.mark.parametrize("disaster", DISASTERS)
def test_a_tick(loop, disaster):
    loop.task("a")
    loop.settings(notify=[{"command": "cat >> ../told"}])
    for world in after_each_write(loop, disaster, "tick"):
        world.run("tick")
        assert reasons(world) in (["contract_met"], ["interrupted", "contract_met"])
        assert len(world.entries(Started)) == len(reasons(world))
        assert world.standing("a") == ("review", "proposed")
        told = [json.loads(line) for line in world.read("../told").splitlines()]
        assert len({each["id"] for each in told if each["event"] == "proposed"}) == 1
        assert_sound(world)


@pytest.mark.parametrize("disaster", DISASTERS)
def test_an_approval(loop, disaster):
    loop.task("a")
    loop.commit({})
    loop.run("tick")
    for world in after_each_write(loop, disaster, "approve", "a", "--key", str(loop.owner)):
        world.run("tick")
        if world.standing("a") == ("review", "proposed"):
            assert world.git("rev-parse", "HEAD") == loop.git("rev-parse", "HEAD")
            world.run("approve", "a")
        assert world.standing("a") == ("done", "approved")
        assert (len(world.entries(Decision)), world.git("rev-parse", "HEAD^")) == (1, loop.git("rev-parse", "HEAD"))
        assert (world.read("src/a.txt"), world.git("status", "--porcelain")) == ("a\n", "")
        assert_sound(world)


def test_a_torn_append_is_repaired(loop):
    loop.task("a")
    with (loop.root / "witnesses/log/000000.jsonl").open("ab") as log:
        log.write(b'{"payload":"eyJf')
    assert "never committed" in loop.run("tick").err
    assert_sound(loop)


def test_a_damaged_record_is_never_repaired_unasked(loop):
    loop.run("tick")
    path = loop.root / "witnesses/log/000000.jsonl"
    path.write_bytes(damaged := path.read_bytes().replace(b'"payload":"e', b'"payload":"f', 1))
    assert "damaged" in loop.run("tick", code=3).err
    assert path.read_bytes() == damaged
    (loop.root / "witnesses").rename(loop.folder / "aside")
    assert "restored" in loop.run("tick").err
    assert_sound(loop)


def test_git_clean_and_gc_lose_no_witness_proposal_or_hidden_file(loop):
    loop.write("sow/hidden/secret.sh", "true\n")
    loop.sow(contract=[check("unseen", 'sh "$SOWLOOP_HIDDEN/secret.sh"', hidden=["secret.sh"])])
    loop.task("a")
    loop.commit({})
    loop.run("tick")
    loop.git("clean", "-xfdq", "-e", "sowloop.yaml")
    loop.git("gc", "-q", "--prune=now")
    shutil.rmtree(loop.project.cache)
    loop.run("tick")
    assert (reasons(loop), loop.read("sow/hidden/secret.sh")) == (["contract_met"], "true\n")
    loop.run("approve", "a")
    assert_sound(loop)


@pytest.mark.outside
def test_a_disk_that_really_fills(tmp_path):
    """At every 64 KiB of free space, from none until a tick fits. It mounts a tmpfs, which takes root."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", tmp_path], check=True)
    try:
        for free in itertools.count(0, 64 * 1024):
            world = World(tmp_path / "world")
            world.sow()
            world.agent(MAKE)
            world.task("a")
            (ballast := world.folder / "ballast").write_bytes(bytes(shutil.disk_usage(tmp_path).free - free))
            with world.start("tick") as tick:
                assert "Traceback" not in tick.communicate()[1]
            assert tick.returncode in (0, 3)
            ballast.unlink()
            world.run("tick")
            assert world.standing("a") == ("review", "proposed"), (free, reasons(world))
            assert_sound(world)
            shutil.rmtree(world.folder)
            if not tick.returncode:
                break
        assert free
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_damaged_cache_is_made_again(loop):
    loop.task("a")
    with loop.start("tick") as tick:
        tick.communicate()
    for part in loop.project.cache.glob("index-*"):
        part.unlink()
        part.write_bytes(b"not a database" * 100)
    assert loop.standing("a") == ("review", "proposed")
