"""An agent splits an item into parts, which run once an owner has approved the plan."""

import pytest
import yaml

from operating import reasons
from world import MAKE, check, outbox, outcome, suite


def part(id, *after, **more):
    goal = [{"id": "made", "run": f"test -f src/{id}.txt"}]
    return {"id": id, "title": id, "task": "Make it.", "after": list(after), "checks": goal, **more}


PLAN = outbox(backlog=[part("second", "first"), part("first")])
PARTS = 'touch "src/${SOWLOOP_ITEM%-*}.txt"'


def added(order):
    return {delta.target: yaml.safe_load(delta.value) for delta in order.deltas}


def test_an_item_with_no_goal_is_closed_after_its_parts_with_no_agent(bare):
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()])
    bare.task("big", checks=None, new_tests=True, scope=["src/*.txt"], priority=7)
    order = bare.attempt(PLAN)
    assert outcome(order) == ("escalated", "plan_proposed")
    (second, item), (first, _) = added(order).items()
    assert (item["after"], item["scope"], item["priority"]) == ([first], ["src/*.txt"], 7)
    assert "choose delta 2 too" in bare.run("approve", "big", "--only", "1", code=1).err
    bare.run("approve", "big")
    bare.attempt(PARTS)
    assert bare.status("big")["detail"] == f"it waits for 2 parts of its plan: {second}, {first}"
    bare.run("approve", "--all")
    closing = bare.attempt("exit 1")
    assert (outcome(closing), closing.evidence.conduct.stop) == (("escalated", "parts_done"), None)
    bare.run("approve", "big")
    assert bare.standing("big") == ("done", "approved")
    bare.run("audit")


def test_an_agent_finishes_an_item_whose_goal_still_fails_after_its_parts(loop):
    loop.task("big")
    [name] = added(loop.attempt(outbox(backlog=[part("first")])))
    loop.run("approve", "big")
    loop.attempt(PARTS)
    loop.run("approve", name)
    assert loop.attempt(MAKE).evidence.change.changed == ("src/big.txt",)


FAULTS = {
    "a -> b -> a": [part("a", "b"), part("b", "a"), part("c")],
    "no entry has the id firts; did you mean first": [part("first"), part("b", "firts")],
    "two entries have the id a": [part("a"), part("a")],
    "the SOW has a check called kept": [part("a", checks=[{"id": "kept", "run": "false"}]), part("b", "a")],
}


def test_an_invalid_plan_is_no_plan_and_the_next_attempt_is_told_why(loop):
    loop.sow(budget={"attempts": len(FAULTS)})
    loop.task("big")
    plans = (f"{n}) {outbox(backlog=plan)}; touch /tmp/{n} ;;" for n, plan in enumerate(FAULTS.values(), 1))
    loop.settings(
        agents={f"n{n}": {"command": f"case $SOWLOOP_ATTEMPT in {plan} esac"} for n, plan in enumerate(plans)}
    )
    agents = yaml.safe_load(loop.read("sowloop.yaml"))["agents"]
    for number in range(len(agents) - 1):
        agents[f"n{number}"]["retry_with"] = f"n{number + 1}"
    loop.settings(agent="n0", agents=agents)
    loop.run("tick")
    assert reasons(loop) == ["no_change"] * len(FAULTS)
    for order, fault in zip(loop.orders(), FAULTS, strict=True):
        assert fault in "\n".join(order.evidence.conduct.notes)
    assert "wait for each other" in loop.blob(loop.orders()[1].evidence.conduct.context)


def test_beside_a_change_only_the_bad_entries_are_dropped(loop):
    loop.task("a")
    order = loop.attempt(f"{MAKE}; {outbox(backlog=[part('x', 'x'), part('y', 'x'), part('z')])}")
    assert [delta.target[0] for delta in order.deltas if delta.action == "add"] == ["z"]


@pytest.mark.parametrize("entry", [part("first"), part("first") | {"id": None}], ids=["a plan", "a follow-up"])
def test_the_work_of_a_failed_attempt_gives_way_to_a_plan(loop, entry):
    loop.sow(budget={"attempts": 2})
    loop.task("big", checks=[check("never", "false")])
    order = loop.attempt(f"[ $SOWLOOP_ATTEMPT = 1 ] && touch src/half.txt || {outbox(backlog=[entry])}")
    assert order.ruling.reason == ("plan_proposed" if entry["id"] else "goal_failed")
