"""Work on a fleet ends as it would on one machine."""

import base64
import contextlib
import os
import re
import shlex

import pytest
import s3fs

from agents.scripted import Raw, Say, ScriptedModel, call
from fleet.rig import S3, until
from ontology.declared import declare
from pipeline.test_plans import PARTS, PLAN
from sowloop.core.records.kinds import Recheck
from sowloop.log.index import LogIndex
from sowloop.scheduler.submissions import submit
from workspace.test_external_content import stored
from world import FIX, MAKE, PYTHON, TOOLCHAIN, World, check, new_key, outbox, outcome, suite

pytestmark = pytest.mark.outside

ACCEPTED = ("accepted", "contract_met")
MEND = call("write_file", path="src/greeting.txt", content="hello\n")
FINISH = Say(calls=(*call("run_checks").calls, *call("finish", summary="Spelt.").calls))
PRICE = {"input": 1000, "output": 0}  # ten cents a call


def model_at(url, **more):
    return {"api": "openai", "base_url": url, "model": "scripted", "price": PRICE, **more}


def test_orders_run_on_a_worker_that_has_no_checkout_and_only_differences_travel(world, fleet):
    world.commit({"ballast": base64.b64encode(os.urandom(300_000))})
    [worker] = fleet.hire()
    order = world.attempt(FIX)
    assert outcome(order) == ACCEPTED
    assert [one.worker for one in order.evidence.ran] == [order.evidence.checked.worker] == [worker.key]
    assert [one["state"] for one in world.run("status", "--json").json["workers"]] == ["online"]
    first = fleet.payloads()
    assert "has 1 worker online" in world.run("doctor", "--no-checks").out
    assert sum(payload.stat().st_size for payload in first) > 300_000

    world.run("approve", "spell")
    assert world.read("src/greeting.txt") == "hello\n"
    world.task("second")
    assert outcome(world.attempt(MAKE)) == ACCEPTED
    assert sum(payload.stat().st_size for payload in fleet.payloads() - first) < 30_000

    world.task("third")
    assert outcome(world.attempt(f"{MAKE}; echo more >> README.md")) == ("rejected", "out_of_scope")


def test_another_worker_runs_the_hidden_checks_and_nothing_between_can_read_them(world, fleet, temporal):
    world.write("sow/hidden/exam.sh", "echo answer-canary; grep -qx hello src/greeting.txt\n")
    exam = check("exam", "sh $SOWLOOP_HIDDEN/exam.sh", hidden=["exam.sh"], role="goal")
    world.sow(contract=[exam], checked_by="another_worker")
    world.item(task="Spell it, task-canary.")
    fleet.set(patience="1s")
    fleet.hire()
    order = world.attempt(FIX)
    assert outcome(order) == ("escalated", "agent_fault")
    assert "requires another worker" in order.evidence.conduct.message
    assert order.evidence.change.changed == ("src/greeting.txt",)

    fleet.set()
    fleet.hire()
    world.run("retry", "spell")
    order = world.attempt("true")
    assert outcome(order) == ACCEPTED
    assert {order.evidence.ran[0].worker, order.evidence.checked.worker} == {one.key for one in fleet.workers}
    assert {world.blob(run.output) for run in order.evidence.runs if run.check == "exam"} == {"answer-canary\n"}

    said = temporal.payloads()
    assert order.run.encode() in said
    assert b"canary" not in said + b"".join(payload.read_bytes() for payload in fleet.payloads())
    kept = (path for worker in fleet.workers for path in worker.folder.rglob("*") if path.is_file())
    assert not [path for path in kept if b"echo answer-canary" in path.read_bytes()]


def test_a_model_is_where_the_worker_says_and_a_parked_conversation_moves_to_another(world, fleet):
    world.sow(permissions={"ask": "write(src/greeting.txt)"})
    with ScriptedModel(call("list_files"), MEND, FINISH) as model, ScriptedModel() as decoy:
        world.agent(**model_at(decoy.url, key_env="OTHER_KEY"))
        own = {"agents": {"scripted": model_at(model.url, key_env="MODEL_KEY")}}
        fleet.hire()  # it has no such agent, so it is passed over
        [first] = fleet.hire(environ={"MODEL_KEY": "first-secret", "OTHER_KEY": "other-secret"}, **own)
        world.run("tick")
        assert outcome(world.orders()[-1]) == ("escalated", "permission_asked")

        world.run("keys", "remove-worker", first.public)
        [second] = fleet.hire(environ={"MODEL_KEY": "second-secret"}, **own)
        world.run("retry", "spell", "--allow", "write(src/greeting.txt)")
        world.run("tick")
    order = world.orders()[-1]
    assert (outcome(order), order.evidence.checked.worker) == (ACCEPTED, second.key)
    assert [one.evidence.usage.cost_usd for one in world.orders()] == [0.2, 0.1]
    assert [sent["authorization"] for sent in model.headers] == [*["Bearer first-secret"] * 2, "Bearer second-secret"]
    assert decoy.requests == []


def test_an_outage_of_the_reviewer_there_uses_no_attempt(world, fleet):
    world.sow(validation="reviewer")
    world.item()
    with ScriptedModel(Raw(402)) as model:
        agents = {"scripted": {"command": FIX}, "critic": model_at(model.url)}
        world.settings(agents=agents, reviewer="critic")
        fleet.hire(agents=agents)
        world.run("tick")
    order = world.orders()[-1]
    assert (order.ruling.reason, order.evidence.conduct.message[:9]) == ("agent_fault", "no review")


def test_a_reviewers_test_goes_back_to_the_worker_there(world, fleet):
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    world.sow(validation="reviewer", scope=scope, contract=[suite()], budget={"attempts": 2})
    world.item()
    critic = f"echo 'test -f src/edge.txt' > tests/edge.sh; {outbox(object='It forgets the edge.')}"
    worker = f"{FIX}; test ! -f tests/edge.sh || {outbox(dispute='No edge was asked for.')}"
    world.settings(agents={"scripted": {"command": worker}, "critic": {"command": critic}}, reviewer="critic")
    fleet.hire()
    world.run("tick")
    assert [order.ruling.reason for order in world.orders()] == ["goal_failed", "disputed"]
    assert world.orders()[1].evidence.review.seen  # the objection stood, and no reviewer was paid again
    world.run("audit")


def test_a_mode_a_setup_a_gateway_and_a_reviewer_all_work_there(world, fleet):
    steps = {
        "fix": {"actor": "agent", "task": "Spell it.", "guards": [{"run": "grep -qx hello src/greeting.txt"}]},
        "stamp": {"actor": "command", "run": "cp build/stamp src/stamp.txt", "after": "fix"},
    }
    declare(world, modes={"ours": {"steps": steps}})
    world.sow(
        setup={"run": "mkdir build; echo $WHERE > build/stamp"}, validation="reviewer", grants={"read": TOOLCHAIN}
    )
    world.item(mode="ours")
    ask = (
        "import os, urllib.request as u; e = os.environ; "
        "u.urlopen(u.Request(e['OPENAI_BASE_URL'] + '/chat/completions',"
        """ b'{"model": "scripted", "messages": []}', {'authorization': 'Bearer ' + e['OPENAI_API_KEY']})).read()"""
    )
    with ScriptedModel(Say("Hello."), call("approve", reason="It is spelt.")) as model:
        own = {"scripted": model_at(model.url, command="false"), "critic": model_at(model.url)}
        program = model_at(model.url, command=f"{PYTHON} -c {shlex.quote(ask)} && {FIX}")
        world.settings(agents=own | {"scripted": program}, reviewer="critic")
        fleet.hire(agents=own, env={"WHERE": "on-the-worker"})
        world.run("tick")
    order = world.orders()[-1]
    assert (outcome(order), order.evidence.usage.calls, order.evidence.review.approves) == (ACCEPTED, 2, True)
    assert [step.name for step in order.evidence.conduct.steps if step.passed] == ["fix", "stamp"]
    assert "+on-the-worker" in world.blob(order.evidence.change.patch)


def test_a_budget_holds_across_workers(world, fleet):
    world.sow(budget={"attempts": 1, "daily_usd": 0.35})
    world.task("other")
    with ScriptedModel(lambda turn: call("write_file", path=f"src/{turn}.txt", content="More.")) as model:
        world.agent(**model_at(model.url))
        fleet.hire(2, agents={"scripted": model_at(model.url)})
        world.run("tick")
    assert {order.evidence.conduct.stop for order in world.orders()} == {"spend_limit"}
    assert len(model.requests) in (4, 5)  # each order may have had one call in flight
    assert sum(order.evidence.usage.calls for order in world.orders()) == len(model.requests)


def test_pause_and_cancel_stop_a_remote_agent_and_keep_its_work(world, fleet):
    [worker] = fleet.hire()
    world.agent("echo x >> src/count; touch src/begun-$(wc -l < src/count); sleep 600")
    for number, command in enumerate((["pause"], ["cancel", "spell"]), 1):
        tick = world.start("tick")
        until(lambda: worker.holds(f"src/begun-{number}"))  # noqa: B023
        world.run(*command)
        assert tick.wait(60) == 0
        assert f"src/begun-{number}" in world.orders()[-1].evidence.change.changed
        if number == 1:
            world.run("resume")
    assert [order.ruling.reason for order in world.orders()] == ["interrupted", "cancelled"]
    assert world.standing() == ("parked", "cancelled")


def test_only_an_admitted_worker_that_pinned_the_owner_runs_anything(world, fleet):
    fleet.set(patience="1s")
    world.agent(FIX)
    [waiting] = fleet.hire(admit=False)
    assert "keys add-worker" in world.run("tick", code=3).err
    assert world.orders() == []

    [stranger] = fleet.hire(owner=f"{new_key(world.folder / 'stranger')}.pub")
    order = world.attempt(FIX)
    assert outcome(order) == ("escalated", "agent_fault")
    assert "don't trace back to the pinned owner" in order.evidence.conduct.message
    assert "took" not in waiting.said + stranger.said

    fleet.set()
    world.run("keys", "add-worker", waiting.public)
    world.run("keys", "rotate")
    world.run("retry", "spell")
    order = world.attempt(FIX)
    assert (outcome(order), order.evidence.checked.worker) == (ACCEPTED, waiting.key)


def test_the_store_may_be_s3(world, fleet, tmp_path_factory, monkeypatch):
    with contextlib.closing(S3(tmp_path_factory.mktemp("s3"))) as s3:
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        fleet.set(store="s3://payloads/team", patience="3s")
        fleet.hire()
        s3.wait_for("Start Seaweed S3 API Server")
        files = s3fs.S3FileSystem(skip_instance_cache=True)
        files.mkdir("payloads")
        files.pipe_file("payloads/team/parcels-2020-01-01/stale", b"old")
        assert outcome(world.attempt(FIX)) == ACCEPTED
        assert [bool(re.search("/[0-9a-f]{64}$", name)) for name in files.find("payloads")] == [True] * 6


def test_a_worker_sees_the_lfs_content_granted_submodules_and_ignore_rules_of_a_local_run(world, fleet):
    for name in ("lib", "closed"):
        library = World(world.folder / name, {"deep/data.txt": f"{name}\n"}, governed=False)
        world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), name)
    content = base64.b64encode(os.urandom(150_000)).decode() + "\nlarge\n"
    world.commit({".gitattributes": "*.bin filter=lfs\n", "big.bin": stored(world, content)})
    world.write(".git/info/exclude", "*.swp\n")
    sees = "grep -qx large big.bin && grep -qx lib lib/deep/data.txt && test ! -e closed/deep"
    world.sow(contract=[check("sees", sees)], grants={"read": ["lib"]})
    fleet.hire()
    order = world.attempt(f"{sees} && {FIX}; touch a.swp")
    assert (outcome(order), order.evidence.change.left_out) == (ACCEPTED, ("a.swp",))

    first = fleet.payloads()
    world.run("approve", "spell")
    world.task("second")
    assert outcome(world.attempt(MAKE)) == ACCEPTED
    assert sum(payload.stat().st_size for payload in fleet.payloads() - first) < 30_000


def test_finished_work_whose_checks_were_paused_is_still_checked_by_another_worker(world, fleet):
    (gate := world.folder / "gate").mkdir()
    waits = f"if grep -q hello src/greeting.txt && test ! -f {gate}/open; then touch waiting; sleep 60; fi"
    world.sow(contract=[check("waits", waits)], grants={"read": [str(gate)]}, checked_by="another_worker")
    workers = fleet.hire(2)
    world.agent(FIX)
    with world.start("tick") as engine:
        until(lambda: any(worker.holds("waiting") for worker in workers))
        world.run("pause")
        engine.communicate()
    (gate / "open").touch()
    world.run("resume")
    order = world.attempt("false")
    author = world.orders()[0].evidence.ran[0].worker
    assert (outcome(order), order.evidence.ran[0].worker) == (ACCEPTED, author)
    assert order.evidence.checked.worker != author
    world.run("audit")


def test_a_plan_a_stack_its_rechecks_its_rebuild_and_a_commit_from_outside_all_run_on_workers(world, fleet):
    world.sow(budget={"attempts": 2}, checked_by="another_worker")
    world.item(status="dropped")
    world.task("big", checks=[check("made", "test -f src/second.txt")])
    fleet.hire(2)
    second, first = (delta.target for delta in world.attempt(PLAN).deltas)
    world.run("approve", "big")
    authors = {order.item: order.evidence.ran[0].worker for order in (world.attempt(PARTS), world.orders()[1])}
    world.commit({"README.md": "Moved.\n"})
    world.run("tick")
    checkers = {entry.item: entry.body.evidence.checked.worker for entry in world.entries(Recheck)}
    assert [checkers[name] != authors[name] for name in (first, second)] == [True, True]

    world.git("checkout", "-q", "--detach")
    world.commit({"src/first.txt": "By hand.\n"})
    commit = world.git("rev-parse", "HEAD")
    world.git("checkout", "-q", "main")
    with contextlib.closing(LogIndex(world.project)) as index:
        submit(index, first, commit)
    world.attempt("exit 1")
    assert [(order.item, outcome(order), bool(order.start.supplied)) for order in world.orders()[3:]] == [
        (first, ACCEPTED, True),
        (second, ACCEPTED, True),
    ]
    world.run("approve", "--all")
    assert outcome(world.attempt("exit 1")) == ("escalated", "already_met")
    world.run("gate", "HEAD~2..HEAD")
    world.run("replay", second)


def test_a_worker_holds_work_to_the_goal_of_a_closed_item(world, fleet):
    fleet.hire()
    world.attempt(FIX)
    world.run("approve", "spell")
    world.task("second")
    assert world.attempt(f"{MAKE}; echo helo > src/greeting.txt").ruling.verdict != "accepted"
    world.run("audit")


def test_work_that_waits_for_a_checker_is_kept_and_its_agent_is_not_run_again(world, fleet):
    fleet.hire()
    world.attempt(FIX)
    world.run("approve", "spell")
    world.sow(checked_by="another_worker")
    world.task("second")
    fleet.set(patience="3s")
    assert world.attempt(MAKE).ruling.reason == "agent_fault"
    fleet.set()
    fleet.hire()
    world.run("retry", "second")
    order = world.attempt("touch src/again.txt")
    assert (outcome(order), order.evidence.change.changed) == (ACCEPTED, ("src/second.txt",))
    world.run("audit")


def test_independent_tests_are_written_and_disputed_with_another_worker_to_check(bare, fleet):
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    bare.sow(
        scope=scope, contract=[suite()], budget={"attempts": 2}, independent_tests="blind", checked_by="another_worker"
    )
    bare.item(checks=None)
    fleet.hire(2)
    writer = f"echo 'grep -qx hello src/greeting.txt' > tests/hello.sh; {FIX}"
    bare.attempt(f"case $SOWLOOP_ROLE in test_writer) {writer} ;; *) echo hullo > src/greeting.txt ;; esac")
    assert [order.ruling.reason for order in bare.orders()] == ["goal_failed", "disputed"]
    assert bare.orders()[-1].evidence.change.changed == ("src/greeting.txt",)
    bare.run("audit")


def test_a_worker_starts_the_services_for_its_agent_and_its_checks(world, fleet):
    query = 'psql "$DATABASE_URL" -c "create table sums (n int)"'
    world.sow(services={"db": {"use": "postgres"}}, contract=[check("served", query)])
    fleet.hire()
    assert outcome(world.attempt(f"{query} && {FIX}")) == ACCEPTED
