"""Several proposals at once: the combination is checked, and the one that doesn't fit is named."""

import pytest

from scheduler.test_submissions import pushed
from sowloop.core.records.kinds import Decision, Recheck
from sowloop.review import landing
from sowloop.scheduler.tick import judge_commit
from world import MAKE, check, suite


def night(world, **extras):
    """Each item makes a file of its own, and then runs its extra command."""
    cases = " ".join(f"{name}) {extra or ':'};;" for name, extra in extras.items())
    for name in extras:
        if not (world.root / f"backlog/{name}.yaml").exists():
            world.task(name)
    world.settings(concurrency=1)
    world.attempt(f"{MAKE}; case $SOWLOOP_ITEM in {cases} esac")


def outcomes(done):
    return {decision["item"]: decision["outcome"] for decision in done.json["decisions"]}


@pytest.fixture
def world(bare):
    bare.sow(scope={"write": ["src/**", "README.md"]})
    return bare


def test_all_takes_only_what_is_accepted_and_unflagged(world):
    night(world, a="", b="", uncovered="echo more >> README.md", hiding=r"printf '\342\200\256' >> src/hiding.txt")
    assert outcomes(world.run("approve", "--all", "--json")) == {"a": "approved", "b": "approved"}
    assert [p["item"] for p in world.run("proposals", "--json").json["proposals"]] == ["hiding", "uncovered"]
    assert world.git("rev-list", "--count", "main") == "3"
    world.run("audit")


def test_proposals_that_hold_together_run_the_suite_twice_and_leave_its_result_for_the_next_base(world):
    world.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()])
    night(world, **{name: f"echo 'test -f src/{name}.txt' > tests/{name}.sh" for name in "abc"})
    world.run("approve", "--all")
    runs = [run for entry in world.entries(Recheck) for run in entry.body.evidence.runs if run.check == "suite"]
    assert [run.on for run in runs if not run.reused] == ["deliverable", "base_tests"]
    world.run("gate", "HEAD~3..HEAD")
    world.task("d")
    assert next(run for run in world.attempt(MAKE).evidence.runs if (run.check, run.on) == ("suite", "base")).reused


def test_no_batch_is_begun_that_uncommitted_work_would_stop_halfway(world):
    night(world, a="", b="", c="echo c > src/greeting.txt")
    world.write("src/greeting.txt", "mine\n")
    assert outcomes(world.run("approve", "--all", "--json", code=1)) == {
        "a": "approved",
        "b": "approved",
        "c": "refused",
    }
    assert not any(entry.body.batch for entry in world.entries(Recheck))


def test_a_batch_that_a_race_stops_halfway_says_what_is_unchecked(world, monkeypatch):
    night(world, a="", b="")
    land = landing.land
    monkeypatch.setattr(landing, "land", lambda *plan: land(*plan) or world.task("b", status="dropped"))
    assert "checked only together with it" in world.run("approve", "a", "b", code=1).err
    assert not list(world.project.state.glob("approving*"))


def test_a_proposal_that_is_replaced_while_it_is_approved_does_not_land(world, monkeypatch):
    night(world, a="")
    land, commit, before = landing.land, pushed(world, {"src/a.txt": "By hand.\n"}), world.git("rev-parse", "main")
    monkeypatch.setattr(landing, "land", lambda *plan: judge_commit(world.project, "a", commit) and land(*plan))
    assert "a later run of its item took its place" in world.run("approve", "a", code=1).err
    assert world.git("rev-parse", "main") == before


def test_approvals_share_one_build_cache_and_rebuild_what_is_newer(world):
    build = 'for f in src/*; do test "build/${f#*/}" -nt "$f" || cp "$f" build; done; diff -r src build'
    world.sow(grants={"cache": ["build"]}, contract=[check("builds", build)])
    night(world, a="echo hello > src/greeting.txt", b="", c="")
    assert set(outcomes(world.run("approve", "a", "b", "c", "--json")).values()) == {"approved"}
    assert len(list((world.project.cache / "warm").glob("*/"))) == 1


def test_one_that_undoes_an_earlier_goal_is_named_and_the_rest_land(world):
    world.task("a", checks=[check("alone", "test -f src/a.txt && test ! -e src/c.txt")])
    night(world, a="", b="", c="", d="")
    done = world.run("approve", "a", "b", "c", "d", "--json", code=1)
    assert outcomes(done) == {"a": "approved", "b": "approved", "c": "refused", "d": "approved"}
    assert "c was not approved: on top of a, b, it breaks the check alone of a" in done.err
    assert not (world.root / "src/c.txt").exists()
    assert world.standing("c")[0] == "review"
    world.run("audit")


@pytest.mark.outside
def test_one_that_breaks_the_suite_only_in_company_is_named(world):
    world.sow(contract=[check("apart", "! (test -e src/a.txt && test -e src/b.txt)")])
    night(world, a="", b="", c="")
    done = world.run("approve", "--all", "--json", code=1)
    assert outcomes(done) == {"a": "approved", "b": "refused", "c": "approved"}
    assert "breaks the check apart" in done.err


def test_one_that_conflicts_is_named_with_its_rival_and_goes_back_to_the_loop(world):
    night(world, a="echo a > src/greeting.txt", b="echo b > src/greeting.txt", c="")
    done = world.run("approve", "a", "b", "c", "--json", code=1)
    assert outcomes(done) == {"a": "approved", "b": "refused", "c": "approved"}
    assert "b was not approved: it conflicts with a" in done.err
    assert (world.status("b")["state"], world.status("b")["attempts"]) == ("ready", 0)


def test_a_mistyped_name_approves_none_and_a_repeated_one_counts_once(world):
    night(world, a="")
    world.run("approve", "a", "absent", code=2)
    assert world.entries(Decision) == []
    assert len(world.run("approve", "a", "a", "--json").json["decisions"]) == 1


@pytest.mark.outside
def test_two_approvals_at_the_same_moment_make_one_commit(world):
    night(world, a="")
    racers = [world.start("approve", "a") for _ in range(2)]
    for racer in racers:
        racer.communicate()
    assert sorted(racer.returncode for racer in racers) == [0, 1]
    assert (world.git("rev-list", "--count", "main"), len(world.entries(Decision))) == ("2", 1)
