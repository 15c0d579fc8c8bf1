"""Retries: what they are told, where they start from, and when they stop."""

from sowloop.core.records.kinds import Started
from world import FIX, MAKE, check, outbox, outcome


def prompts(world):
    return [world.blob(order.evidence.conduct.context) for order in world.orders()]


def test_attempts_are_bounded_and_an_edit_or_a_retry_renews_them(world):
    world.sow(budget={"attempts": 2})
    world.attempt("echo wrong >> src/greeting.txt")
    assert world.standing() == ("parked", "attempts_spent")
    world.item(task="Try again.")
    world.run("tick")
    world.run("retry", "spell", "--note", "Mind the spelling.")
    world.run("tick")
    assert [order.start.attempt for order in world.orders()] == [1, 2] * 3
    assert ["Mind the spelling." in prompt for prompt in prompts(world)] == [False] * 4 + [True] * 2


def test_a_retry_is_given_the_failure_and_the_work_so_far(world):
    world.sow(budget={"attempts": 2})
    world.item(checks=[check("spelt", "cat src/greeting.txt; grep -qx hello src/greeting.txt")])
    order = world.attempt(
        f"if test -f src/begun; then {FIX}; else touch src/begun; echo hul''lo > src/greeting.txt; fi"
    )
    assert (order.start.attempt, order.evidence.change.changed) == (2, ("src/begun", "src/greeting.txt"))
    assert ["hullo" in prompt for prompt in prompts(world)] == [False, True]


def test_carried_work_follows_the_branch_and_a_narrower_scope(world):
    world.attempt("touch src/begun src/dropped")
    world.commit({"src/new.txt": "new\n"})
    world.sow(scope={"write": ["src/**"], "protect": ["src/dropped"]})
    order = world.attempt(f"test -f src/new.txt && {FIX}")
    assert (order.ruling.verdict, order.evidence.change.changed) == ("accepted", ("src/begun", "src/greeting.txt"))


def test_of_a_hidden_check_a_retry_learns_only_that_it_failed(world):
    script = (
        """echo canary; echo '<testsuite><testcase name="canary"><failure/></testcase></testsuite>' > $SOWLOOP_REPORT"""
    )
    world.write("sow/hidden/t.sh", script)
    hidden = check("secret", "sh $SOWLOOP_HIDDEN/t.sh", role="goal", report="junit", hidden=["t.sh"])
    world.sow(contract=[hidden], budget={"attempts": 2})
    order = world.attempt(FIX)
    assert "The hidden check secret failed." in prompts(world)[1]
    reports = [world.blob(run.report) for run in order.evidence.runs if run.report]
    assert reports
    assert "canary" not in "".join([*prompts(world), order.encode().decode(), *reports])


def test_a_check_that_prints_a_closed_file_shows_it_to_no_agent(world):
    world.commit({"src/private.txt": "canary\n"})
    world.sow(permissions={"deny": ["read(src/private.txt)"]}, budget={"attempts": 2})
    world.item(checks=[check("prints", "cat src/private.txt; false")])
    world.attempt("touch src/begun")
    assert "Check prints (goal_failed)" in prompts(world)[1]
    assert "canary" not in "".join(prompts(world))


def test_endless_output_is_cut_and_blocks_no_retry(world):
    world.sow(budget={"attempts": 2})
    world.item(checks=[check("loud", "yes | head -c 20000000; grep -qx hello src/greeting.txt")])
    order = world.attempt(f'if [ "$SOWLOOP_ATTEMPT" = 1 ]; then touch src/begun; else {FIX}; fi')
    assert (order.start.attempt, order.ruling.verdict) == (2, "accepted")
    assert max(len(world.blob(run.output)) for run in order.evidence.runs) < 9_000_000
    assert max(map(len, prompts(world))) < 20_000


def test_an_agents_fault_uses_no_attempt_and_cools_down_until_the_item_is_edited(world):
    assert outcome(world.attempt("no-such-agent")) == ("escalated", "agent_fault")
    world.attempt(FIX)
    assert (world.standing(), world.status()["attempts"], len(world.orders())) == (("waiting", "agent_fault"), 0, 1)
    world.item(task="Again.")
    assert world.attempt(FIX).start.attempt == 1


def test_a_question_parks_the_item(world):
    world.sow(budget={"attempts": 3})
    order = world.attempt(outbox(escalate="Which spelling?"))
    assert (order.evidence.conduct.message, order.deltas) == ("Which spelling?", ())
    assert (world.standing(), len(world.orders())) == (("parked", "agent_asked"), 1)


def test_a_follow_up_is_named_by_the_engine_and_a_bad_one_is_noted(world):
    entries = [
        {"title": "../../Add mul", "task": "Multiply."},
        {"title": "Take over", "task": "t", "sow": "other"},
        {"title": "Shadow", "task": "t", "checks": [check("kept", "true")]},
    ]
    order = world.attempt(f"{FIX}; {outbox(backlog=entries)}")
    [added] = [delta for delta in order.deltas if delta.action == "add"]
    assert added.target.startswith("add-mul-")
    assert len(order.evidence.conduct.notes) == 2
    world.run("approve", "spell")
    assert world.standing(added.target) == ("ready", None)


def test_priority_and_after_order_the_work(bare):
    bare.sow()
    bare.settings(concurrency=1)
    bare.task("a")
    bare.task("b", priority=2)
    bare.task("c", priority=1, after="b")
    bare.attempt(MAKE)
    bare.run("approve", "b")
    bare.run("tick")
    assert [entry.item for entry in bare.entries(Started)] == ["b", "a", "c"]


def test_results_on_a_base_are_reused_until_it_moves(bare):
    def reused(name):
        bare.task(name)
        return [run.reused for run in bare.attempt(MAKE).evidence.runs if (run.check, run.on) == ("kept", "base")]

    bare.sow()
    assert (reused("a"), reused("b")) == ([False], [True])
    bare.commit({})  # only governed paths, so the base stays
    assert reused("c") == [True]
    bare.commit({"README.md": "More.\n"})
    assert reused("d") == [False]
    bare.settings(env={"MODE": "other"})
    assert reused("e") == [False]


def test_a_base_that_was_red_is_looked_at_afresh(world):
    (world.folder / "tools/lib").mkdir(parents=True)
    world.sow(
        contract=[check("tool", f"test -f {world.folder}/tools/lib/x")], grants={"read": [f"{world.folder}/tools"]}
    )
    assert outcome(world.attempt(FIX)) == ("escalated", "base_red")
    (world.folder / "tools/lib/x").touch()
    world.run("retry", "spell")
    assert world.attempt(FIX).ruling.verdict == "accepted"
