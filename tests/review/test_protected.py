"""`branch: origin/main`, against a bare remote and a colleague's clone."""

from pathlib import Path

import pytest

from sowloop.core.records.kinds import Merged
from world import FIX, MAKE, check


class Team:
    def __init__(self, world):
        self.world, self.remote, self.clone = world, world.folder / "remote.git", world.folder / "colleague"
        world.commit({})
        world.git("clone", "-q", "--bare", ".", self.remote)
        world.git("remote", "add", "origin", self.remote)
        world.git("clone", "-q", "-c", "user.name=Colleague", "-c", "user.email=c@example.org", self.remote, self.clone)
        world.settings(branch="origin/main")

    def git(self, *args):
        return self.world.git("-C", self.clone, *args)

    def push(self, files):
        for path, text in files.items():
            (self.clone / path).unlink() if text is None else (self.clone / path).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "A colleague's change")
        self.git("push", "-q")

    def approve(self, name):
        [decision] = self.world.run("approve", name, "--json").json["decisions"]
        self.world.git("push", "-q", "origin", decision["branch"])
        return decision

    def merge(self, branch, how):
        self.git("fetch", "-q")
        self.git(*how.split(), f"origin/{branch}")
        if "squash" in how:
            self.git("commit", "-qm", "Squashed, with no trailer")
        self.git("push", "-q")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def team(world):
    return Team(world)


SLOW = [pytest.param(how, marks=pytest.mark.outside) for how in ("merge --no-ff --no-edit", "cherry-pick")]


@pytest.mark.parametrize("how", ["merge --squash", *SLOW])
def test_an_item_closes_when_its_change_reaches_the_base(team, how):
    world, before = team.world, team.world.git("rev-parse", "main")
    world.attempt(FIX)
    decision = team.approve("spell")
    assert (world.git("rev-parse", "main"), world.git("status", "-s")) == (before, "")
    team.push({"README.md": "Something else.\n"})
    world.run("tick")
    assert (world.standing(), len(world.orders())) == (("waiting", "merge"), 1)

    merged = team.merge(decision["branch"], how)
    team.push({"src/greeting.txt": "hello again\n"})
    world.git("branch", "-D", decision["branch"])
    world.git("gc", "-q", "--prune=now")
    world.run("tick")
    assert world.standing() == ("done", "approved")
    assert [entry.body.commit for entry in world.entries(Merged)] == [merged]
    world.run("gate", merged)
    world.run("gate", "origin/main", code=1)
    world.run("audit")


def test_the_description_has_the_verdict_the_checks_the_coverage_and_the_witness(team):
    team.world.item(title="Fixes #1 @all `x` <img src=x>", task="```\n# Not a heading")
    team.push({"backlog/spell.yaml": team.world.read("backlog/spell.yaml")})
    team.world.attempt(FIX)
    decision = team.approve("spell")
    text = Path(decision["description"]).read_text()
    assert text.startswith("## `` Fixes # 1 @ all `x` <img src=x> ``\n\nPasses 1 goal that came with the item")
    assert "\n**Accepted**" in text
    assert "````text\n```\n# Not a heading\n````" in text
    assert "| `spelt` | goal, unsealed | failed | passed |" in text
    assert "| `src/greeting.txt` | +1 -1 | `covered by kept` |" in text
    assert text.endswith(f"Witness: {decision['proposal']}\n")


@pytest.mark.outside
def test_tracked_terms_come_from_the_fetched_tip_and_untracked_items_from_here(team):
    world = team.world
    world.task("local")
    team.push(
        {"backlog/spell.yaml": None, "backlog/pushed.yaml": world.read("backlog/local.yaml").replace("local", "pushed")}
    )
    world.write("sow/main.yaml", "an uncommitted edit: that counts for nothing\n")
    world.attempt(MAKE)
    assert sorted(order.item for order in world.orders()) == ["local", "pushed"]
    assert {order.start.base.commit for order in world.orders()} == {team.git("rev-parse", "HEAD")}

    decision = team.approve("local")
    assert "status" not in world.read("backlog/local.yaml")
    team.merge(decision["branch"], "merge --squash")
    world.run("tick")
    assert (world.standing("local")[0], "status: done" in world.read("backlog/local.yaml")) == ("done", True)

    world.task("late")
    team.push({"sow/main.yaml": (team.clone / "sow/main.yaml").read_text() + "# altered\n"})
    world.run("tick")
    assert world.standing("late") == ("refused", "sow_altered")


@pytest.mark.outside
def test_each_approval_gets_a_branch_of_its_own_and_the_combination_is_checked(team):
    world = team.world
    team.push({"backlog/spell.yaml": None})
    world.task("a", checks=[check("alone", "test -f src/a.txt && test ! -e src/b.txt")])
    for name in "bcd":
        world.task(name)
    world.attempt(f'{MAKE}; case $SOWLOOP_ITEM in c|d) echo "$SOWLOOP_ITEM" > src/greeting.txt;; esac')
    done = world.run("approve", "a", "b", "c", "d", code=1)
    assert "b was not approved: on top of a" in done.err
    assert "d was not approved: it conflicts with c" in done.err
    branches = world.git("branch", "--list", "sowloop/*", "--format=%(refname:short)").split()
    assert [world.git("rev-parse", f"{branch}^") for branch in branches] == [team.git("rev-parse", "HEAD")] * 2
    assert all(f"git push origin {branch}" in done.out for branch in branches)
    assert world.standing("d")[0] == "review"


def test_a_pull_request_that_was_altered_and_squashed_closes_its_item_until_it_is_reverted(team):
    team.world.attempt(FIX)
    decision = team.approve("spell")
    (team.clone / "src/greeting.txt").write_text("hello!\n")
    team.git("commit", "-qam", f"Squashed\n\nWitness: {decision['proposal']}")
    team.git("push", "-q")
    team.world.run("tick")
    assert team.world.standing() == ("done", "approved")
    team.git("revert", "--no-edit", "HEAD")
    team.git("push", "-q")
    team.world.run("tick")
    assert team.world.standing() == ("parked", "reverted")


def test_a_pull_request_that_was_closed_is_given_up_by_retry(team):
    team.world.attempt(FIX)
    team.approve("spell")
    team.world.run("retry", "spell")
    assert team.world.standing()[0] == "ready"


def test_a_remote_that_cannot_be_reached_is_a_warning(team):
    team.world.attempt(FIX)
    team.remote.rename(team.remote.with_name("gone"))
    assert "could not fetch origin/main" in team.world.run("tick").err


def test_an_item_that_is_spelt_otherwise_still_waits_for_its_merge(team):
    world = team.world
    world.task("extra")
    world.attempt(f"{FIX}; {MAKE}")
    team.approve("extra")
    world.task("extra", new_tests=False)
    assert world.standing("extra") == ("waiting", "merge")
    world.task("extra", task="Make another.")
    assert world.standing("extra") == ("ready", None)


def test_a_stack_is_approved_as_branches_that_stand_one_on_another(bare):
    bare.sow()
    for name, after in {"a": [], "b": [], "c": ["a", "b"], "d": ["c"]}.items():
        bare.task(name, after=after)
    team = Team(bare)
    bare.attempt(MAKE)
    *_, c, d = (team.approve(name) for name in "abcd")
    assert bare.git("rev-parse", f"{d['branch']}^") == c["commit"]
    team.merge(d["branch"], "merge")
    bare.run("tick")
    assert [bare.standing(name)[0] for name in "abcd"] == ["done"] * 4
    bare.run("gate", "main..origin/main")


def test_an_approval_needs_the_owner_until_it_is_pushed(team):
    world = team.world
    world.attempt(FIX)
    [decision] = world.run("approve", "spell", "--json").json["decisions"]
    assert world.status()["unpushed"]
    assert f"git push origin {decision['branch']}" in world.run("status").out.partition("Needs you")[2]
    world.git("push", "-q", "origin", decision["branch"])
    assert "Needs you" not in world.run("status").out
