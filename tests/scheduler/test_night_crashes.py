"""The engine is killed at each durable write of a night's stages. Nobody is paid twice, and nothing is lost."""

import contextlib
from unittest import mock

import pytest

from pipeline.test_plans import PLAN
from scheduler.crashing import noting
from scheduler.test_crashes import after_each_write, assert_sound
from scheduler.test_submissions import pushed
from sowloop.agents import dispatch
from sowloop.core.records.kinds import Decision
from sowloop.log.index import LogIndex
from sowloop.scheduler.submissions import submit, submitted
from world import suite

pytestmark = pytest.mark.outside

ADD = 'echo "$SOWLOOP_ITEM" >> "src/$SOWLOOP_ITEM.txt"'  # work that is done twice shows as two lines


def recovered(world, *words):
    """Yields each world that a kill left, after its next tick, with the agents that ran in both commands."""
    world.settings(concurrency=1)
    for victim in after_each_write(world, "kill", *words):
        (noted := victim.root.with_name("agents")).touch()
        with mock.patch.object(dispatch, "run_agent", noting(dispatch.run_agent, victim.root)):
            victim.run("tick")
        assert_sound(victim)
        yield victim, noted.read_text().splitlines()


def endings(world):
    return [(order.item, order.ruling.reason) for order in world.orders() if order.ruling.reason != "interrupted"]


def proposed_patch(world):
    return world.blob(world.orders()[-1].evidence.change.patch)


def test_the_test_writer(bare):
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()], independent_tests="blind")
    bare.task("a", checks=None)
    bare.agent(f"{ADD}; [ $SOWLOOP_ROLE = worker ] || echo 'test -f src/a.txt' > tests/a.sh")
    for world, agents in recovered(bare, "tick"):
        assert agents == ["a test_writer", "a worker"]
        assert world.orders()[-1].evidence.change.changed == ("src/a.txt", "tests/a.sh")
        assert (len(endings(world)), world.status("a")["attempts"], proposed_patch(world).count("+a\n")) == (1, 1, 1)


def test_work_on_a_stack(loop):
    loop.task("a")
    loop.attempt(ADD)
    loop.task("b", after=["a"])
    for world, agents in recovered(loop, "tick"):
        assert (agents, endings(world)) == (["b worker"], [("a", "contract_met"), ("b", "contract_met")])
        assert [below.item for below in world.orders()[-1].start.base.stack] == ["a"]
        assert proposed_patch(world).count("+b\n") == 1


def test_a_plan(loop):
    loop.task("big")
    loop.agent(PLAN)
    for world, agents in recovered(loop, "tick"):
        assert (agents, endings(world)) == (["big worker"], [("big", "plan_proposed")])
        assert len(world.orders()[-1].deltas) == 2


def test_the_approval_of_a_plan(loop):
    loop.task("big")
    parts = sorted(delta.target for delta in loop.attempt(PLAN).deltas)
    loop.run("pause")
    for world, _ in recovered(loop, "approve", "big", "--key", str(loop.owner)):
        if not world.entries(Decision):
            world.run("approve", "big")
        assert sorted(path.stem for path in world.root.glob("backlog/*")) == ["big", *parts]
        assert (len(world.entries(Decision)), world.standing("big")) == (1, ("waiting", "parts"))


def test_a_recheck_and_a_rebuild(loop):
    loop.task("a")
    loop.task("b", after=["a"])
    loop.task("c")
    loop.attempt(ADD)
    loop.task("a", status="done")
    loop.commit({"README.md": "Moved.\n"})
    for world, agents in recovered(loop, "tick"):
        assert (agents, endings(world)[3:], world.status("b")["attempts"]) == ([], [("b", "contract_met")], 1)
        assert sorted(entry.item for entry in world.entries() if entry.body.KIND == "recheck") == ["b", "c"]


def test_a_commit_from_outside(loop):
    loop.task("a")
    with contextlib.closing(LogIndex(loop.project)) as index:
        submit(index, "a", pushed(loop, {"src/a.txt": "a\n"}))
    for world, agents in recovered(loop, "tick"):
        assert (agents, endings(world), submitted(world.project)) == ([], [("a", "contract_met")], {})


def test_a_batch_lands_whole_or_not_at_all(loop):
    for name in "ab":
        loop.task(name)
    loop.commit({})
    loop.run("tick")
    for world, _ in recovered(loop, "approve", "--all", "--key", str(loop.owner)):
        if not world.entries(Decision):
            assert world.git("rev-parse", "HEAD") == loop.git("rev-parse", "HEAD")
            world.run("approve", "--all")
        assert sorted(entry.item for entry in world.entries(Decision)) == ["a", "b"]
        assert (world.git("rev-parse", "HEAD~2"), world.git("status", "--porcelain")) == (
            loop.git("rev-parse", "HEAD"),
            "",
        )
