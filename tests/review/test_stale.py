"""A proposal is held to its item and its terms as they are now, and `done` is true of the branch."""

import pytest

from sowloop.core.records.kinds import Decision
from world import FIX, MAKE, check

KEPT = check("kept", "sh tests/farewell.sh")
CAUSES = {
    "deleted": lambda world: (world.root / "backlog/spell.yaml").unlink(),
    "marked done": lambda world: world.item(status="done"),
    "rewritten": lambda world: world.item(task="Shout it too."),
    "no longer lets work change src/greeting.txt": lambda world: world.sow(scope={"write": ["docs/**"]}),
    "today's check short": lambda world: world.sow(contract=[KEPT, check("short", "true")]),
    "today's check kept": lambda world: world.sow(contract=[check("kept", "true")]),
    "validation: human": lambda world: world.sow(validation="human"),
    "expired": lambda world: world.sow(expires="2020-01-01"),
    "has changed since it was signed": lambda world: world.sow(title="Another", sign=False),
    "now deny src/greeting.txt": lambda world: world.settings(permissions={"deny": ["write(src/greeting.txt)"]}),
    "would not store src/greeting.txt": lambda world: world.commit({".gitattributes": "greeting.* filter=crypt\n"}),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_stale_proposal_is_shown_so_and_lands_by_no_route(proposed, cause):
    signed = proposed.folder / "signed"
    proposed.run("approve", "spell", "--out", signed)
    CAUSES[cause](proposed)
    for command in (["--from", signed], ["spell"], ["spell", "--out", proposed.folder / "again"]):
        assert cause in proposed.run("approve", *command, code=1).err
    for command in (["approve", "--all"], ["proposals"], ["show", "spell"]):
        assert cause in proposed.run(*command).out
    assert "Next: sowloop decline" in proposed.run("show", "spell").out
    assert (proposed.entries(Decision), proposed.read("src/greeting.txt")) == ([], "helo\n")
    proposed.run("decline", "spell", "--reason", "Stale.")


def test_a_proposal_is_good_again_under_terms_that_ask_no_more_of_it(proposed):
    proposed.sow(expires="2020-01-01")
    assert proposed.standing() == ("refused", "sow_expired")
    proposed.sow(budget={"attempts": 5}, scope={"write": ["src/**", "docs/**"]}, contract=[KEPT | {"timeout": "1h"}])
    proposed.item(title="Renamed", priority=1)
    proposed.run("approve", "--all")
    assert proposed.standing() == ("done", "approved")


def test_a_stale_proposal_is_redone_though_it_fills_the_queue(proposed):
    proposed.settings(max_proposals=1)
    proposed.sow(contract=[KEPT, check("short", "test $(wc -l < src/greeting.txt) = 1")])
    assert "its proposal is stale" in proposed.status()["detail"]
    assert "short" in [grade.id for grade in proposed.attempt("true").ruling.checks]
    proposed.run("approve", "spell")
    proposed.run("audit")


def test_work_whose_base_was_purged_is_redone_and_stops_no_approval(world):
    world.git("switch", "-qc", "kept")
    world.git("switch", "-q", "main")
    world.commit({"password": "hunter2\n"})
    world.attempt(FIX)
    world.git("reset", "-q", "--hard", "kept")
    world.git("update-ref", "-d", world.git("for-each-ref", "--format=%(refname)", "refs/sowloop"))
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")
    assert "no longer in the repository" in world.run("approve", "spell", code=1).err
    assert "is not in this repository" in world.run("try", "spell", code=1).err
    assert world.attempt(FIX).start.attempt == 1
    world.run("approve", "spell")
    world.run("audit")


def test_a_filter_in_the_owners_own_attributes_refuses_an_approval(proposed):
    proposed.write(".git/info/attributes", "*.txt filter=strip\n")
    assert "would not store src/greeting.txt" in proposed.run("approve", "spell", code=1).err


def test_a_locked_index_is_named(proposed):
    proposed.write(".git/index.lock", "")
    assert "index.lock; then approve it again" in proposed.run("approve", "spell", code=1).err


def test_an_approval_is_advised_only_while_it_may_work(proposed):
    proposed.commit({"tests/farewell.sh": "grep -qx helo src/greeting.txt\n"})
    proposed.run("approve", "spell", code=1)
    assert "Next: sowloop decline" in proposed.run("show", "spell").out
    proposed.commit({"tests/farewell.sh": "true\n"})
    assert "Next: sowloop approve" in proposed.run("show", "spell").out


UNDOING = {
    "reset": "reset -q --hard HEAD^",
    "reset, keeping the files": "reset -q --soft HEAD^",
    "reverted under another message": "revert -n HEAD; commit -qm Oops",
    "the code alone put back": "checkout HEAD^ -- src; commit -qm Oops",
    "dropped by a rebase": "commit -q --allow-empty -m Later; rebase -q --onto HEAD~2 HEAD^",
}
KEEPING = {
    "amended": "commit -q --amend -m Reworded",
    "squashed": "commit -q --allow-empty -m Later; reset -q --soft HEAD~2; commit -qm Squashed",
    "reverted twice": "revert --no-edit HEAD; revert --no-edit HEAD",
    "moved": "mv src/greeting.txt src/hello.txt; commit -qm Move",
}


@pytest.mark.parametrize("how", [*UNDOING, *KEEPING])
def test_done_is_true_of_the_branch(world, how):
    world.sow(budget={"stack": 1})
    world.task("next", after=["spell"])
    world.commit({})
    world.attempt(FIX)
    world.run("approve", "spell")
    assert world.standing() == ("done", "approved")
    for command in (UNDOING | KEEPING)[how].split(";"):
        world.git(*command.split())
    expected = (
        [("done", "approved"), ("ready", None)] if how in KEEPING else [("parked", "reverted"), ("waiting", "after")]
    )
    assert [world.standing(), world.standing("next")] == expected
    (world.project.cache / "landed").unlink()
    assert [world.standing(), world.standing("next")] == expected


def test_a_revert_that_takes_the_items_file_too_still_holds_up_what_follows(world):
    world.attempt(FIX)
    world.task("next", after=["spell"])
    world.run("approve", "spell")
    world.git("revert", "--no-edit", "HEAD")
    assert world.standing("next") == ("waiting", "after")
    assert "restore its item from that commit" in world.run("show", "spell").out


def test_later_work_on_the_same_lines_undoes_nothing_even_when_squashed(bare):
    bare.sow()
    bare.task("a")
    bare.commit({})
    bare.attempt(MAKE)
    bare.run("approve", "a")
    bare.task("b")
    bare.attempt(f"{MAKE}; echo other > src/a.txt")
    bare.run("approve", "b")
    assert [bare.standing(name)[0] for name in "ab"] == ["done", "done"]
    bare.git("reset", "-q", "--soft", "HEAD~2")
    bare.git("commit", "-qm", "Both")
    assert [bare.standing(name)[0] for name in "ab"] == ["done", "done"]


def test_a_reverted_item_holds_up_what_follows_it_until_it_is_redone(world):
    world.commit({})
    world.attempt(FIX)
    world.task("next", after=["spell"])
    world.run("approve", "spell")
    world.attempt(MAKE)
    world.git("revert", "--no-edit", "HEAD")
    assert "it comes after spell" in world.run("approve", "next", code=1).err
    assert "no longer has that change" in world.run("show", "spell").out
    world.run("retry", "spell")
    world.attempt(FIX)
    world.run("approve", "spell")
    world.run("approve", "next")
    assert [world.standing(name)[0] for name in ("spell", "next")] == ["done", "done"]
    world.run("audit")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("zero\nmiddle\nlast\n", ["parked", "parked", "parked"]),
        ("zero\nmiddle\nanother\n", ["parked", "parked", "parked"]),
        ("one\nmiddle\nanother\n", ["done", "parked", "parked"]),
        ("four\nmiddle\nlast\n", ["done", "done", "done"]),
    ],
)
def test_one_commit_may_roll_back_several_approvals(bare, text, states):
    names = ["one", "two", "three"]
    bare.sow()
    bare.commit({"src/a.txt": "zero\nmiddle\nlast\n"})
    for name in names:
        bare.task(name)
        bare.attempt(f"{MAKE}; sed -i 1s/.*/{name}/ src/a.txt")
        bare.run("approve", name)
    for name, state in zip(names, states, strict=True):
        if state == "parked":
            bare.git("rm", "-q", f"src/{name}.txt")
    bare.commit({"src/a.txt": text})
    assert [bare.standing(name)[0] for name in names] == states
    (bare.project.cache / "landed").unlink()
    assert [bare.standing(name)[0] for name in names] == states
    bare.git("revert", "--no-edit", "HEAD")
    assert [bare.standing(name)[0] for name in names] == ["done"] * 3


@pytest.mark.parametrize(("greeting", "state"), [("Hello!\n", "done"), ("helo\n", "parked"), ("helo\nhi\n", "parked")])
def test_an_approval_that_is_reworded_and_edited_counts_while_it_keeps_the_fix(proposed, greeting, state):
    proposed.run("approve", "spell")
    proposed.git("reset", "-q", "--soft", "HEAD^")
    proposed.commit({"src/greeting.txt": greeting}, "In my own words")
    assert proposed.standing()[0] == state


def test_an_item_that_is_spelt_otherwise_keeps_its_proposal(world):
    goal = check("spelt", "grep -x hello src/greeting.txt")
    world.item(checks=[goal | {"timeout": "60s"}])
    world.attempt(FIX)
    world.item(checks=[goal | {"timeout": "2m"}])
    assert "rewritten" in world.run("approve", "spell", code=1).err
    world.item(checks=[goal | {"timeout": "1m"}], new_tests=False)
    world.run("tick")
    assert (world.standing(), len(world.orders())) == (("review", "proposed"), 1)
    world.run("approve", "spell")
    assert world.standing() == ("done", "approved")
    world.run("gate", "HEAD")
    world.run("audit")
