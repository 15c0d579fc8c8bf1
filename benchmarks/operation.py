"""The loop's speed: the idle tick, a work order beside in-toto-run, concurrency, and growth.

Name parts to run only those: idle, order, concurrency, records, approvals.
"""

import shutil
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from unittest import mock

from common import SOWLOOP, command_seconds, cpu_in_turns, report, scratch_world, seconds
from sowloop.checks import runner
from sowloop.core.records.kinds import Refusal
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter
from world import MAKE, suite

IN_TOTO = Path(__file__).parents[1] / ".tools/in-toto/bin/in-toto-run"


def tick(world, times=1):
    return command_seconds(SOWLOOP, "tick", cwd=world.root, times=times)


def idle():
    taken = {}
    for items in (1_000, 10_000):
        with scratch_world() as world:
            world.sow()
            world.run("pause")
            for number in range(items):
                world.task(f"item-{number}")
            taken[items] = tick(world), *cpu_in_turns((SOWLOOP, "tick"), (sys.executable, "-c", "pass"), cwd=world.root)
            edited = world.root / f"backlog/item-{items // 2}.yaml"
            edited.write_text(edited.read_text().replace("sow: main", "sow: mean"))
            assert "mean" in world.run("tick", code=2).err
    reading, idling, python = taken[10_000]
    note = f"{idling * 1000:.0f} ms and {python * 1000:.0f} ms"
    report("Idle tick over 10,000 items, against `python -c pass`, in CPU time", idling / python, 5, note=note)
    report("A tick that reads 10,000 items, against 1,000", reading / taken[1_000][0], 10, note=f"{reading:.1f} s")


def order():
    """Each figure is a whole tick, from a cold start, over its number of orders."""
    taken = {}
    for files, orders in ((500, 20), (5_000, 20)):
        with scratch_world() as world:
            for number in range(files):
                world.write(f"src/package{number // 50}/module{number}.py", f"value = {number}\n" * 40)
            world.commit({})
            taken[files] = work(world, orders, MAKE, concurrency=1) / orders
            if files == 5_000:
                step = (IN_TOTO, "-n", "step", "--signing-key", world.project.engine_key, "-d", world.folder)
                peer = command_seconds(*step, "-m", "src", "-p", "src", "--", "true", cwd=world.root, times=5)
    note = f"{taken[5_000] * 1000:.0f} ms and {peer * 1000:.0f} ms"
    report("A work order on 5,000 files, against one `in-toto-run` step", taken[5_000] / peer, 0.4, note=note)
    report("A work order on 5,000 files, against 500", taken[5_000] / taken[500], 10)


def approvals():
    """Every start of the suite is counted, whether or not a record lists it."""
    with scratch_world() as world:
        world.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()])
        for number in range(20):
            world.task(f"item-{number}")
        world.attempt(f'{MAKE}; echo "test -f src/$SOWLOOP_ITEM.txt" > "tests/$SOWLOOP_ITEM.sh"')
        with mock.patch.object(runner, "run_check", wraps=runner.run_check) as run_check:
            assert len(world.run("approve", "--all", "--json").json["decisions"]) == 20
        world.run("gate", "HEAD~20..HEAD")
    checks = Counter(call.args[1].id for call in run_check.call_args_list)
    note = f"and {checks['made']} runs of the items' own goals"
    report(
        "`approve --all` of 20 proposals that each add a test", checks["suite"], 2, unit="runs of the suite", note=note
    )


def concurrency():
    taken = {}
    for slots in (1, 4):
        with scratch_world() as world:
            taken[slots] = work(world, 20, f"sleep 2; {MAKE}", concurrency=slots)
    note = f"20 orders in {taken[4]:.1f} s and {taken[1]:.1f} s"
    report(
        "Four orders at a time, against one, with agents that wait 2 s",
        taken[1] / taken[4],
        3.4,
        at_least=True,
        note=note,
    )


def work(world, orders, agent, concurrency):
    world.sow()
    world.agent(agent)
    world.settings(concurrency=concurrency)
    for number in range(orders):
        world.task(f"item-{number}")
    taken = tick(world)
    assert [order.ruling.verdict for order in world.orders()] == ["accepted"] * orders
    return taken


def records():
    appending, folding = {}, {}
    with scratch_world() as world:
        for size in (1_000, 10_000):
            with closing(LogIndex(world.project)) as index:

                def append(index=index):
                    LogWriter(index).append(Refusal(item=f"item-{index.size}", reason="invalid", message="Filler."))

                with mock.patch("os.fsync"), index:
                    while index.size < size:
                        append()
                appending[size] = seconds(append, times=301)
            shutil.rmtree(world.project.cache)
            folding[size] = seconds(lambda: world.run("status"))
    note = f"{appending[10_000] * 1000:.1f} ms; the goal is 1, with room for noise"
    report("Appending to 10,000 records, against 1,000", appending[10_000] / appending[1_000], 1.2, note=note)
    note = f"{folding[10_000]:.1f} s"
    report("Rebuilding the cache from 10,000 records, against 1,000", folding[10_000] / folding[1_000], 10, note=note)


if __name__ == "__main__":
    for part in (idle, order, concurrency, records, approvals):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
