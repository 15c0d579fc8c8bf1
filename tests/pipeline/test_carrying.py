"""What a later attempt is given of earlier work, and when there is no later attempt."""

import pytest

from operating import reasons
from sowloop.store.trees import Conflict
from sowloop.store.union import merge_additions
from world import FIX, MAKE, outbox, outcome, suite


def test_the_part_that_was_in_scope_is_kept(world):
    world.sow(budget={"attempts": 2})
    order = world.attempt(f"[ $SOWLOOP_ATTEMPT = 2 ] || {{ {FIX}; touch scratch.py; ln -s /etc src/out; }}")
    assert (reasons(world), order.evidence.change.changed) == (["out_of_scope", "contract_met"], ("src/greeting.txt",))
    assert "(scratch.py, src/out)" in world.blob(order.evidence.conduct.context)


def test_work_that_no_longer_merges_is_redone_from_what_does_and_the_patch_of_the_rest(world):
    world.attempt(f"{FIX}; touch src/kept.txt")
    world.commit({"src/greeting.txt": "hi\n"})
    order = world.attempt(f'grep -x +hello "$SOWLOOP_PROMPT" && grep -x hi src/greeting.txt && {FIX}')
    assert (outcome(order)[0], order.evidence.change.changed) == ("accepted", ("src/greeting.txt", "src/kept.txt"))


def test_a_repeated_failure_parks_the_item_unless_another_agent_is_next(world):
    world.sow(budget={"attempts": 9})
    wrong = {"command": "touch src/wrong.txt"}
    chain = {"a": wrong | {"retry_with": "b"}, "b": wrong | {"retry_with": "c"}, "c": wrong}
    world.settings(agent="a", agents=chain)
    world.run("tick")
    assert (len(world.orders()), world.standing()) == (4, ("parked", "repeating"))
    world.run("retry", "spell")
    assert world.standing() == ("ready", None)


def test_a_repeat_that_fails_only_the_writers_tests_is_proposed_as_disputed(bare):
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    bare.sow(scope=scope, contract=[suite()], independent_tests="blind", budget={"attempts": 5})
    bare.item(checks=None)
    bare.attempt(f"[ $SOWLOOP_ROLE = worker ] && {FIX} || echo false > tests/never.sh")
    assert reasons(bare) == ["goal_failed", "disputed"]


def test_changelog_lines_land_together_and_tests_in_one_file_are_rebuilt_with_no_agent(loop):
    loop.sow(scope={"write": ["src/**", "README.md"], "prose": ["README.md"], "tests": ["tests/**"]})
    for name in "abc":
        loop.task(name)
    tests = '[ $SOWLOOP_ITEM = b ] || echo "test -f src/$SOWLOOP_ITEM.txt" >> tests/farewell.sh'
    loop.attempt(f'{MAKE}; echo "- $SOWLOOP_ITEM" >> README.md; {tests}; {outbox(summary="Made.")}')
    loop.run("approve", "a", "b")
    rebuilt = loop.attempt("exit 1")
    assert (outcome(rebuilt)[0], rebuilt.evidence.conduct.summary) == ("accepted", "Made.")
    loop.run("approve", "c")
    assert loop.read("README.md") == "Greetings.\n- a\n- b\n- c\n"
    loop.run("gate", "HEAD~3..HEAD")


JOINED = [
    ("top\nend\n", "top\na\nend\n", "top\nb\nend\n", "top\na\nb\nend\n"),
    ("", "a\n", "b\n", "a\nb\n"),
    ("top\r\n", "top\r\na\r\n", "top\r\nb\r\n", "top\r\na\r\nb\r\n"),
    ("top", "top\na", "top\nb\n", "top\na\nb\n"),
    ("top\nold\n", "top\nnew\n", "top\nb\nold\n", "top\nb\nnew\n"),
    ("top\n", "top\na\n\n", "top\nb\n\n", "top\na\n\nb\n\n"),
    ("Title\n=======\n", "Title\n=======\na\n", "Title\n=======\nb\n", "Title\n=======\na\nb\n"),
    ("old\n", "ours\n", "theirs\n", None),
    ("old\n", "old and ours\n", "old and theirs\n", None),
    ("\0\n", "\0\na\n", "\0\nb\n", None),
]


def test_only_added_lines_are_joined(finished):
    trees = finished.project.trees
    for *sides, joined in JOINED:
        base, ours, theirs = (trees.write(trees.empty(), {"f": text.encode()} if text else {}) for text in sides)
        if joined:
            assert trees.read(merge_additions(trees, base, ours, theirs, bool), ["f"]) == {"f": joined.encode()}
        with pytest.raises(Conflict):
            merge_additions(trees, base, ours, theirs, lambda _, refused=joined: not refused)
