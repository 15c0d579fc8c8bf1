"""A commit from outside the loop is judged as an item's work."""

import contextlib

import pytest

from operating import reasons
from sowloop.core.errors import BadUsage, Denied
from sowloop.log.index import LogIndex
from sowloop.scheduler.submissions import submit, submitted
from sowloop.scheduler.tick import judge_commit
from world import FIX, outcome, suite

RIGHT, WRONG = {"src/greeting.txt": "hello\n"}, {"src/greeting.txt": "hullo\n"}


def pushed(world, files):
    world.git("checkout", "-q", "--detach")
    world.commit(files)
    world.git("commit", "-q", "--amend", "--no-edit", "--author=Zoë Coder <zoe@example.org>")
    commit = world.git("rev-parse", "HEAD")
    world.git("checkout", "-q", "main")
    return commit


def test_a_commit_uses_no_attempt_replaces_the_proposal_only_if_it_passes_and_keeps_its_author(proposed):
    proposed.task("other")
    right, wrong = pushed(proposed, RIGHT | {"src/more.txt": "more\n"}), pushed(proposed, WRONG)
    proposed.commit({"README.md": "Main has moved on.\n"})
    assert outcome(judge_commit(proposed.project, "spell", wrong).body) == ("rejected", "goal_failed")
    assert proposed.standing() == ("review", "proposed")
    judged = judge_commit(proposed.project, "spell", right)
    assert [each["id"] for each in proposed.run("proposals", "--json").json["proposals"]] == [judged.id]
    assert (proposed.status()["attempts"], proposed.standing("other")) == (1, ("ready", None))
    proposed.run("approve", "spell")
    assert proposed.git("log", "-1", "--format=%an <%ae>, %cn") == "Zoë Coder <zoe@example.org>, Owner"
    proposed.run("audit")


def test_an_idle_loop_takes_up_a_submission_once_and_a_parked_item_stays_parked(world):
    world.sow(budget={"attempts": 3})
    world.run("cancel", "spell")
    world.run("tick")
    with contextlib.closing(LogIndex(world.project)) as index:
        submit(index, "spell", pushed(world, WRONG))
    for _ in range(2):
        world.start("tick").communicate()  # a process of its own, which first asks whether it is idle
    assert (reasons(world), world.standing()) == (["goal_failed"], ("parked", "cancelled"))
    assert not submitted(world.project)


def test_a_commit_that_fails_only_the_writers_tests_is_disputed(bare):
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    bare.sow(scope=scope, contract=[suite()], independent_tests="blind", budget={"attempts": 3})
    bare.item(checks=None)
    bare.agent(f"{FIX}; echo false > tests/never.sh")
    assert outcome(judge_commit(bare.project, "spell", pushed(bare, RIGHT)).body) == ("escalated", "disputed")


def test_what_cannot_be_judged_is_refused_with_the_cause(world):
    commit = pushed(world, RIGHT)
    world.commit(WRONG)
    with pytest.raises(Denied, match=r"doesn't merge onto the branch.*src/greeting"):
        judge_commit(world.project, "spell", commit)
    with pytest.raises(Denied, match="shares no history"):
        judge_commit(world.project, "spell", world.git("commit-tree", "-m", "Alone", "HEAD^{tree}"))
    with pytest.raises(BadUsage, match="no item is called spel"):
        judge_commit(world.project, "spel", commit)
    world.run("pause")
    with pytest.raises(Denied, match="paused"):
        judge_commit(world.project, "spell", commit)
    assert (world.orders(), submitted(world.project)) == ([], {})
