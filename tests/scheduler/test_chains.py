"""An item starts on the open proposals that it comes after, and the stack is approved or rebuilt in order."""

import pytest

from operating import reasons, started
from world import MAKE, check, outcome, suite


def needs(*names):
    return [check("made", " && ".join(f"test -f src/{name}.txt" for name in names))]


def link(world, name, *after, **more):
    world.task(name, after=list(after), checks=needs(*after, name), **more)


def stack_of(order):
    return [below.item for below in order.start.base.stack]


def paid(world):
    return [order.item for order in world.orders() if order.evidence.conduct.ms]


def landed(world):
    return world.git("ls-tree", "--name-only", "main:src").replace(".txt", "").split()


@pytest.fixture
def chain(loop):
    loop.task("a")
    link(loop, "b", "a")
    return loop


def test_a_diamond_is_worked_in_one_tick_and_each_commit_passes_the_gate_of_a_clone(loop):
    loop.task("a")
    link(loop, "b", "a")
    link(loop, "c", "a")
    link(loop, "d", "b", "c")
    loop.run("tick")
    orders = {order.item: order for order in loop.orders()}
    assert [sorted(stack_of(orders[name])) for name in "abcd"] == [[], ["a"], ["a"], ["a", "b", "c"]]
    assert [orders[name].evidence.change.changed for name in "abcd"] == [(f"src/{name}.txt",) for name in "abcd"]
    assert "`sowloop approve a b`" in loop.run("approve", "b", code=1).err
    loop.run("approve", "d", "c", "b", "a")
    assert loop.git("log", "-4", "--format=%s").split("\n")[::3] == ["Make d", "Make a"]
    loop.run("publish")
    loop.git("clone", "-q", ".", clone := loop.folder / "clone")
    loop.run("gate", "HEAD~4..HEAD", "--owner", f"{loop.owner}.pub", cwd=clone)
    loop.run("replay", "d", cwd=clone)


@pytest.mark.outside
def test_five_prose_items_are_worked_in_one_tick_and_approved_in_one_command(bare):
    scope = {"write": ["src/**", "README.md"], "tests": ["tests/**"], "prose": ["README.md"]}
    bare.sow(scope=scope, contract=[suite()], independent_tests="blind")
    for name, before in zip("abcde", ["", *"abcd"], strict=True):
        bare.task(name, checks=None, after=list(before))
    writer = 'echo "grep -qx $SOWLOOP_ITEM src/$SOWLOOP_ITEM.txt" > "tests/$SOWLOOP_ITEM.sh"'
    bare.attempt(f'{MAKE}; echo "- $SOWLOOP_ITEM" >> README.md; [ $SOWLOOP_ROLE = worker ] || {writer}')
    assert [stack_of(order) for order in bare.orders()] == [list("abcd"[:depth]) for depth in range(5)]
    assert all(order.evidence.independent.included for order in bare.orders())
    bare.run("approve", *"abcde")
    assert [answer["reason"] for answer in bare.run("gate", "HEAD~5..HEAD", "--json").json["commits"]] == [
        "approved"
    ] * 5


def test_what_stood_on_a_declined_proposal_is_rebuilt_with_no_agent_and_no_attempt(chain):
    chain.attempt(f"{MAKE}; [ $SOWLOOP_ITEM = b ] || touch src/unwanted.txt")
    chain.run("decline", "a", "--reason", "No unwanted.txt")
    assert "declined or redone" in chain.run("approve", "b", code=1).err
    chain.run("tick")
    assert (chain.standing("a"), chain.standing("b")) == (("parked", "attempts_spent"), ("waiting", "after"))
    chain.run("retry", "a")
    rebuilt = chain.attempt("rm src/unwanted.txt")
    assert (rebuilt.item, outcome(rebuilt)[0], paid(chain)) == ("b", "accepted", ["a", "b", "a"])
    assert chain.status("b")["attempts"] == 1
    chain.run("approve", "--all")
    assert landed(chain) == ["a", "b", "farewell", "greeting"]
    chain.run("audit")


def test_a_rebuild_that_fails_goes_to_an_agent_though_its_one_attempt_was_used(loop):
    loop.task("a")
    loop.task("b", after=["a"], checks=[check("same", "cmp src/a.txt src/b.txt")])
    loop.attempt("[ $SOWLOOP_ITEM = a ] && echo one > src/a.txt || cp src/a.txt src/b.txt")
    loop.task("a", task="Write two.")
    told = 'grep -q "had passed, and was then moved" "$SOWLOOP_PROMPT" && grep one src/b.txt'
    loop.attempt(f"[ $SOWLOOP_ITEM = a ] && echo two > src/a.txt || {{ {told} && cp src/a.txt src/b.txt; }}")
    assert reasons(loop)[2:] == ["contract_met", "goal_failed", "contract_met"]
    assert paid(loop) == ["a", "b", "a", "b"]
    loop.run("audit")


def test_a_stack_waits_for_a_dropped_item_and_is_rebuilt_without_one_that_was_done_by_hand(loop):
    loop.task("a")
    loop.task("b", after=["a"])
    loop.run("tick")
    loop.task("a", status="dropped")
    loop.run("tick")
    assert loop.status("b")["detail"] == "it comes after a, which was dropped"
    loop.task("a", status="done")
    loop.run("tick")
    loop.run("approve", "b")
    assert (paid(loop), landed(loop)) == (["a", "b"], ["b", "farewell", "greeting"])


def test_an_approval_that_leaves_out_the_code_below_does_not_let_the_rest_land(chain):
    chain.attempt(f"{MAKE}; echo 'lessons: [Be brief.]' > $SOWLOOP_OUTBOX")
    chain.run("approve", "a", "--only", "memory")
    chain.run("approve", "b", code=1)
    assert landed(chain) == ["farewell", "greeting"]


def test_a_stack_is_no_deeper_than_the_sow_allows(chain):
    chain.sow(budget={"attempts": 1, "stack": 2})
    link(chain, "c", "b")
    chain.run("tick")
    assert "may be 2 deep" in chain.status("c")["detail"]
    chain.run("approve", "a")
    chain.run("tick")
    assert (started(chain), stack_of(chain.orders()[-1])) == (["a", "b", "c"], ["b"])


DOUBTS = {
    "needs a person": ({"validation": "human"}, ":"),
    "is flagged": (
        {},
        "echo -----BEGIN RSA PRIVATE KEY----- > src/key.txt; head -c 600 /dev/urandom | base64 >> src/key.txt",
    ),
    "other grants": ({"sow": "other"}, ":"),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_nothing_is_built_on_a_proposal_that(chain, doubt):
    item, command = DOUBTS[doubt]
    chain.sow("other", grants={"read": [], "env": ["TOKEN"]})
    chain.task("a", **item)
    chain.attempt(f"{MAKE}; {command}")
    assert started(chain) == ["a"]
    assert doubt in chain.status("b")["detail"]


def test_an_item_waits_for_two_proposals_that_conflict(loop):
    loop.task("a")
    loop.task("b")
    link(loop, "c", "a", "b")
    loop.attempt(f"{MAKE}; echo $SOWLOOP_ITEM > src/greeting.txt")
    assert "conflict in src/greeting.txt" in loop.status("c")["detail"]


def test_an_item_that_a_red_stack_parked_runs_once_that_stack_changes(loop):
    loop.task("a")
    loop.task("b", after=["a"], checks=[*needs("b"), check("clean", "test ! -f src/bad", role="guard")])
    loop.attempt(f"{MAKE}; touch src/bad")
    assert loop.standing("b") == ("parked", "base_red")
    loop.run("decline", "a", "--reason", "It is bad.")
    loop.run("retry", "a")
    assert outcome(loop.attempt(f"{MAKE}; rm -f src/bad")) == ("accepted", "contract_met")
    assert started(loop) == ["a", "b", "a", "b"]
    loop.run("audit")


def test_work_may_not_undo_the_goal_of_a_proposal_below_it(loop):
    loop.task("a")
    loop.task("b", after=["a"])
    assert outcome(loop.attempt(f"rm -f src/a.txt; {MAKE}")) == ("escalated", "goal_undone")


def test_what_setup_makes_of_a_stack_is_not_given_to_work_on_the_branch(loop):
    setup = {"run": "mkdir build; ls src > build/listed", "inputs": ["src/lock"]}
    loop.sow(setup=setup)
    loop.task("a")
    loop.task("b", after=["a"])
    loop.attempt(f"{MAKE}; echo 1 > src/lock")
    loop.commit({"src/lock": "1\n"})
    loop.task("c", checks=[*needs("c"), check("clean", "! grep -x a.txt build/listed", role="guard")])
    loop.run("tick")
    assert loop.standing("c") == ("review", "proposed")


def test_work_stacked_on_an_approval_that_is_then_reverted_neither_lands_nor_runs_again(loop):
    loop.task("one")
    loop.task("two", after=["one"])
    loop.commit({})
    loop.run("tick")
    loop.run("approve", "one")
    loop.git("revert", "--no-edit", "HEAD")
    loop.run("tick")
    assert [order.item for order in loop.orders()] == ["one", "two"]
    assert [loop.standing(name)[0] for name in ("one", "two")] == ["parked", "parked"]
    loop.run("approve", "two", code=(1, 2))
    assert not (loop.root / "src/two.txt").exists()
