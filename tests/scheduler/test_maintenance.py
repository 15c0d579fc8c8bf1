import json
import shutil
from datetime import timedelta

from agents.scripted import ScriptedModel, call
from operating import reasons
from sowloop.core.records.kinds import Drill
from sowloop.scheduler.tick import tick
from sowloop.store.clock import now
from sowloop.workspace.manager import WorkspaceManager
from world import MAKE, check


def days_later(world, days):
    tick(world.project, clock=lambda: now() + timedelta(days=days))


def test_private_blobs_and_caches_expire_and_what_is_needed_does_not(loop):
    loop.write("sow/hidden/secret.sh", "true\n")
    loop.sow(contract=[check("unseen", 'sh "$SOWLOOP_HIDDEN/secret.sh"', hidden=["secret.sh"])])
    loop.agent(f'echo "said by $SOWLOOP_ITEM"; {MAKE}')
    loop.task("old")
    loop.task("open")
    loop.run("tick")
    loop.run("approve", "old")
    loop.run("tick")  # which checks the other again, on the branch that has moved
    blobs, orders = loop.project.blobs, {order.item: order for order in loop.orders()}
    traces = {item: order.evidence.conduct.trace for item, order in orders.items()}
    stray = blobs.put(b"left by a crash")
    days_later(loop, 29)
    assert traces["old"] in blobs
    assert not any(loop.project.cache.glob("history/*"))
    days_later(loop, 31)
    assert [name in blobs or name in blobs.spare for name in (traces["old"], stray)] == [False, False]
    assert traces["open"] in blobs
    shutil.rmtree(loop.root / "sow/hidden")
    loop.run("tick")
    for words in (["audit"], ["replay", "old"], ["approve", "open"]):
        loop.run(*words)


def test_a_parked_item_keeps_its_journal_until_it_is_done(loop):
    loop.sow(permissions={"ask": "write(src/**)"})
    loop.task("a")
    write = call("write_file", path="src/a.txt", content="")
    with ScriptedModel(write, call("run_checks"), call("finish", summary="Made.")) as model:
        loop.agent(api="openai", base_url=model.url, model="scripted")
        loop.run("tick")
        (stray := loop.project.state / "runs/left-by-a-crash").mkdir()
        days_later(loop, 31)
        assert not stray.exists()
        loop.run("retry", "a", "--allow", "write(src/a.txt)")
        loop.run("tick")
    assert (reasons(loop), len(model.requests)) == (["permission_asked", "contract_met"], 3)


def test_output_that_is_also_evidence_is_kept(loop):
    loop.task("a", checks=[check("made", "test -f src/a.txt && cat src/a.txt")])
    loop.task("b")
    loop.commit({"copy": loop.read("backlog/b.yaml")})
    loop.agent('cp copy "src/$SOWLOOP_ITEM.txt"')
    loop.run("tick")
    a, b = sorted(loop.orders(), key=lambda order: order.item)
    assert b.start.terms.item_text in {run.output for run in a.evidence.runs}
    loop.run("approve", "a")
    loop.run("approve", "b")
    days_later(loop, 31)
    loop.run("audit")


def test_nothing_is_pruned_from_under_another_process(loop):
    loop.run("tick")
    stray = loop.project.blobs.put(b"about to be named")
    with WorkspaceManager.of(loop.project, loop.project.settings()):
        days_later(loop, 31)
    assert stray in loop.project.blobs


def test_work_goes_on_when_only_the_engines_git_objects_are_gone(loop):
    loop.task("a")
    loop.run("tick")
    loop.project.trees.prune(now().timestamp() + 60)
    loop.task("b")
    loop.run("tick")
    assert reasons(loop) == ["contract_met"] * 2


def test_a_scheduled_drill_runs_once_and_calls_if_a_check_is_silent(loop):
    loop.sow(contract=[check("blind", "true", violated_by="echo broken > src/farewell.txt")])
    loop.settings(drill="0 3 1 * *", notify=[{"command": "cat >> ../told"}])
    for _ in range(2):
        days_later(loop, 70)
    told = json.loads(loop.read("../told"))
    assert (len(loop.entries(Drill)), told["event"]) == (1, "drill_failed")
    assert "blind" in told["text"]
