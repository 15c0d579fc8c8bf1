"""A tick checks proposals again once the branch has moved."""

from operating import reasons, ticking, until
from sowloop.core.records.kinds import Decision, Recheck
from sowloop.review.landing import deciding
from world import MAKE, check


def rechecks(world):
    return [(entry.item, entry.body.ruling.reason, entry.body.returned) for entry in world.entries(Recheck)]


def test_a_stack_that_still_holds_is_checked_once_and_its_approval_rests_on_that(loop):
    loop.task("a")
    loop.task("b", after=["a"])
    loop.run("tick")
    loop.commit({"README.md": "Moved.\n"})
    loop.run("tick")
    loop.run("tick")
    for name in "ab":
        loop.run("approve", name)
    assert sorted(rechecks(loop)) == [("a", "contract_met", None), ("b", "contract_met", None)]
    assert {entry.body.recheck for entry in loop.entries(Decision)} == {entry.id for entry in loop.entries(Recheck)}
    loop.run("gate", "HEAD~2..HEAD")


def test_work_that_the_branch_has_broken_is_mended_by_an_agent_that_is_told_why(loop):
    loop.sow(contract=[check("shouts", "test ! -f src/rule -o ! -f src/a.txt || grep -x A src/a.txt")])
    loop.task("a")
    loop.run("tick")
    loop.commit({"src/rule": "Shout.\n"})
    loop.attempt('grep -q "moved onto code that has changed" "$SOWLOOP_PROMPT" && sed -i s/a/A/ src/a.txt')
    assert rechecks(loop) == [("a", "guard_failed", "checks")]
    assert reasons(loop) == ["contract_met", "guard_failed", "contract_met"]
    loop.run("audit")


def test_a_red_branch_sends_nothing_back_and_a_pause_or_an_approval_puts_the_recheck_off(loop):
    loop.task("a")
    loop.run("tick")
    loop.commit({"src/farewell.txt": "bye\n"})
    loop.run("pause")
    loop.run("tick")
    loop.run("resume")
    with deciding(loop.project):
        loop.run("tick")
    assert not rechecks(loop)
    loop.start("tick").communicate()
    assert (rechecks(loop), loop.standing("a")) == ([("a", "base_red", None)], ("review", "proposed"))


def test_a_recheck_is_given_up_when_the_branch_moves_again(loop):
    loop.sow(contract=[check("slow", "test ! -f src/slow || { touch src/begun; sleep 60; }")])
    loop.task("a")
    loop.attempt(MAKE)
    loop.commit({"src/slow": "\n"})
    with ticking(loop):
        until(lambda: any(loop.project.state.glob("work/*/*/src/begun")))
        loop.git("mv", "src/slow", "src/quick")
        loop.git("commit", "-qm", "Hurry")
    assert [entry.body.base.commit for entry in loop.entries(Recheck)] == [loop.git("rev-parse", "HEAD")]
