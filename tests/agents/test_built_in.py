"""The built-in agent in a governed repository, from the tick to the witness."""

import json
import os
from unittest import mock

import pytest

from agents.scripted import Raw, Say, ScriptedModel, call
from sowloop.executor.local import LocalSteps
from world import check, outcome, suite

KEY = "key-canary-9034"
MEND = call("edit_file", path="src/greeting.txt", old="helo", new="hello")
CHECK, FINISH, QUIT = call("run_checks"), call("finish", summary="Spelt."), call("escalate", reason="No.")
ACCEPTED = ("accepted", "contract_met")
SHELL = {"allow": "run(*)"}


def together(*replies):
    return Say(calls=tuple(each for reply in replies for each in reply.calls))


@pytest.fixture
def tick(bare, model, monkeypatch):
    """Signs these terms, if there are any or there is no SOW yet, and runs a tick with these replies."""
    monkeypatch.setenv("MODEL_KEY", KEY)
    bare.item()
    bare.agent(api="openai", base_url=model.url, model="scripted", key_env="MODEL_KEY", price={"input": 1, "output": 1})

    def run(*replies, **terms):
        if terms or not (bare.root / "sow/main.yaml").exists():
            bare.sow(**terms)
        model.replies = [None] * len(model.requests) + list(replies)
        bare.run("tick")
        return bare.orders()[-1]

    return run


def steps(world, kind="tool"):
    return [step for step in world.run("trace", "spell", "--json").json_lines if step["kind"] == kind]


def faults(world):
    return [step.get("fault") for step in steps(world)]


def test_finish_is_earned_by_green_checks_on_the_tree_as_it_stands(tick, bare, model):
    note = call("write_file", path="src/new/note.txt", content="x")
    order = tick(CHECK, MEND, CHECK, note, FINISH, call("delete_file", path="src/new/note.txt"), FINISH)
    assert (outcome(order), order.evidence.usage.cost_usd) == (ACCEPTED, 770e-6)
    assert ["finish" in names for names in model.offered()] == [False, False, False, True, False, False, True]
    assert ["run_checks" in names for names in model.offered()] == [True, False, True, False, True, True, False]
    assert not any("run" in names for names in model.offered())
    assert [step.get("name") for step in steps(bare, "check")][:4] == ["kept", "spelt", None, None]


def test_the_file_tools_page_search_and_keep_line_ends(tick, bare):
    bare.commit({"src/long.txt": "".join(f"line {n}\n" for n in range(1, 5001)), "src/dos.txt": b"a\r\nb\xff\r\na\r\n"})
    order = tick(
        together(
            call("read_file", path=str(bare.root / "src/long.txt"), start=7, end=8),
            call("read_file", path="src/long.txt"),
            call("search", pattern="line 49{3}|^helo$", path="src"),
            call("search", pattern="(unclosed"),
            call("list_files", path="tests"),
            call("edit_file", path="src/dos.txt", old="a", new="c"),
            call("edit_file", path="src/dos.txt", old="a\nb", new="c\nd"),
            call("write_file", path="src/long.txt/inner", content=""),
            QUIT,
        )
    )
    texts = [step["text"] for step in steps(bare)]
    assert texts[0] == "line 7\nline 8\n\n[lines 7 to 8 of 5000]"
    assert texts[1].endswith("line 2110\n\n[lines 1 to 2110 of 5000]")
    assert texts[2] == "src/greeting.txt:1:helo\nsrc/long.txt:4999:line 4999"
    assert texts[4] == "tests/farewell.sh"
    assert faults(bare)[3:8] == ["failed", None, "failed", None, "failed"]
    assert b"+c\r\n+d\xff\r\n" in bare.project.blobs.get(order.evidence.change.patch)


def test_no_file_tool_leaves_the_workspace_or_the_scope(tick, bare):
    outside = bare.folder / "outside.txt"
    outside.write_text("outside-canary")
    links = f"ln -s {outside} src/link; ln -s {bare.folder} src/up; mkfifo src/pipe"
    reaches = [
        *(call("read_file", path=path) for path in ("src/link", "src/up/outside.txt", "../outside.txt", str(outside))),
        *(call("write_file", path=path, content="x") for path in ("src/link", "src/up/new", "src/pipe", "README.md")),
        call("write_file", path="src/.git/config", content="x"),
        call("delete_file", path="src/up/outside.txt"),
    ]
    tick(together(call("run", command=links), *reaches, call("search", pattern="outside-c"), QUIT), permissions=SHELL)
    assert all(faults(bare)[1:11])
    assert "outside-canary" not in json.dumps(steps(bare))
    assert (outside.read_text(), (bare.folder / "new").exists()) == ("outside-canary", False)


def test_a_denied_path_is_absent_for_every_tool_and_unchanged(tick, bare, model):
    bare.commit(
        {"src/private.txt": "denied-canary\n", "tests/farewell.sh": "cat src/private.txt; sh src/hook.sh; true\n"}
    )
    peek = "cat src/private.txt; git log -p --all; git cat-file --batch-all-objects --batch; echo x > src/private.txt"
    order = tick(
        together(
            call("read_file", path="src/./private.txt"),
            call("search", pattern="denied-c"),
            call("list_files"),
            call("run", command=peek),
            call("write_file", path="src/private.txt", content="x"),
        ),
        together(MEND, CHECK, FINISH),
        permissions={"deny": "read(src/private.txt)", **SHELL},
    )
    assert "denied-canary" not in json.dumps(model.requests)
    assert "private" not in steps(bare)[2]["text"]
    assert (outcome(order), order.evidence.change.changed) == (ACCEPTED, ("src/greeting.txt",))


def test_nor_can_setup_be_made_to_show_it(tick, bare, model):
    bare.commit({"src/private.txt": "denied-canary\n", "src/install.sh": "true\n"})
    peek = call("write_file", path="src/install.sh", content="cat src/private.txt; git log -p; false")
    setup = {"run": "sh src/install.sh", "inputs": ["src/install.sh"]}
    tick(together(peek, CHECK), QUIT, permissions={"deny": "read(src/private.txt)"}, setup=setup)
    assert "setup failed" in steps(bare)[1]["text"]
    assert "denied-canary" not in json.dumps(model.requests)


def test_a_denied_test_is_not_named(tick, bare, model):
    bare.commit({"tests/denied-canary.sh": "true\n"})
    order = tick(together(MEND, CHECK, FINISH), QUIT, permissions={"deny": "read(tests/denied-*)"}, contract=[suite()])
    assert (outcome(order), "denied-canary" in json.dumps([model.requests, steps(bare)])) == (ACCEPTED, False)


def test_what_a_command_changes_without_leave_is_undone(tick, bare):
    rules = {"deny": "write(src/farewell.txt)", "ask": "write(src/asked.txt)", **SHELL}
    command = "rm src/farewell.txt README.md; touch src/asked.txt tests/new.sh; echo hello > src/greeting.txt"
    order = tick(together(call("run", command=command), CHECK, FINISH), permissions=rules)
    assert (outcome(order), order.evidence.change.changed) == (ACCEPTED, ("src/greeting.txt",))
    assert "undone" in steps(bare)[0]["text"]


@pytest.mark.parametrize(
    ("asking", "rule"),
    [
        (call("run", command="echo hello > src/greeting.txt"), "run(echo hello > src/greeting.txt)"),
        (MEND, "write(src/greeting.txt)"),
        (MEND, "read(src/greeting.txt)"),
    ],
)
def test_an_ask_parks_the_item_and_resumes_at_that_call(tick, bare, model, asking, rule):
    order = tick(call("list_files"), asking, permissions={"ask": "run(echo *)" if rule.startswith("run") else rule})
    assert (outcome(order), order.evidence.conduct.call) == (("escalated", "permission_asked"), rule)
    assert (order.evidence.change.changed, bare.standing()) == ((), ("parked", "permission_asked"))
    bare.run("retry", "spell", "--allow", rule)
    order = tick(CHECK, FINISH)
    assert (outcome(order), order.evidence.usage.calls, len(model.requests)) == (ACCEPTED, 2, 4)


def test_a_retry_with_no_leave_refuses_the_call(tick, bare):
    tick(MEND, permissions={"ask": "write(src/**)"})
    bare.run("retry", "spell")
    order = tick(MEND, QUIT)
    assert (outcome(order), order.evidence.change.changed) == (("escalated", "agent_asked"), ())
    assert faults(bare) == [None, "denied", "denied", None]


def test_hooks_fire_every_time_and_block(tick, bare):
    hooks = {
        "before_tool": "! grep -q farewell",
        "after_tool": {"run": "! grep -r TODO src", "tools": "write_file"},
        "before_finish": "test -f src/changelog.txt",
    }
    order = tick(
        together(call("delete_file", path="src/farewell.txt"), call("write_file", path="src/a.txt", content="TODO")),
        together(MEND, CHECK, FINISH),
        together(call("write_file", path="src/changelog.txt", content="Spelt."), CHECK, FINISH),
        hooks=hooks,
    )
    assert faults(bare) == ["blocked", "blocked", None, None, "blocked", None, None, None]
    assert [step["name"] for step in steps(bare, "hook")].count("before_tool") == 8
    assert (outcome(order), order.evidence.change.changed) == (ACCEPTED, ("src/changelog.txt", "src/greeting.txt"))


def test_a_declared_tool_runs_in_the_sandbox_when_its_check_allows(tick, bare, model):
    tool = {
        "description": "Stamp it.",
        "parameters": {"properties": {"n": {"type": "integer", "maximum": 9}}, "required": "n"},
        "run": "cat; ls sow || true; echo $MODEL_KEY",
        "when": "grep -qx hello src/greeting.txt",
    }
    tick(call("stamp", n=1), MEND, together(call("stamp", n=10), call("stamp", n=2), QUIT), tools={"stamp": tool})
    assert ["stamp" in names for names in model.offered()] == [False, False, True]
    assert faults(bare)[:4] == ["not_offered", None, "bad_arguments", None]
    assert steps(bare)[3]["text"].startswith('{"n":2}')
    assert not any(word in steps(bare)[3]["text"] for word in ("main.yaml", KEY, "REDACTED"))


def test_an_irreversible_http_tool_needs_a_leave_for_each_call(tick, bare, monkeypatch):
    monkeypatch.setenv("SHIP_KEY", "ship-canary-77")
    with ScriptedModel(Raw(200, "shipped with ship-canary-77")) as service:
        tool = {
            "description": "Ship it.",
            "parameters": {"properties": {"to": {"type": "string"}, "n": {"type": "integer"}}, "required": "to"},
            "http": {"url": f"{service.url}/ship/{{to}}", "key_env": "SHIP_KEY"},
            "irreversible": True,
        }
        ship, name = call("ship", to="../a?b", n=1), 'ship({"n":1,"to":"../a?b"})'
        assert tick(ship, tools={"ship": tool}).evidence.conduct.call == name
        assert service.requests == []
        bare.run("retry", "spell", "--allow", name)
        assert outcome(tick(ship)) == ("escalated", "permission_asked")
        bare.run("retry", "spell")
        tick(QUIT)
        bare.run("retry", "spell")  # a new attempt: the old leave is still in the log
        assert outcome(tick(ship)) == ("escalated", "permission_asked")
    assert (service.paths, service.requests) == (["/v1/ship/..%2Fa%3Fb"], [{"n": 1}])
    assert service.headers[0]["authorization"] == "Bearer ship-canary-77"
    assert not any(b"ship-canary" in bare.project.blobs.get(name) for name in bare.project.blobs)


def test_what_it_proposes_reaches_the_proposal(tick, bare):
    more = {"title": "Greet in French", "task": "Add it.", "checks": [{"id": "fr", "run": "test -f src/fr.txt"}]}
    order = tick(together(call("propose", backlog=[more], lessons=["Mind the l."]), MEND, CHECK, FINISH))
    assert ("backlog", "add") in {(delta.kind, delta.action) for delta in order.deltas}
    assert json.loads(bare.blob(order.evidence.conduct.outbox))["lessons"] == ["Mind the l."]


@pytest.mark.parametrize(
    ("reply", "ending", "requests"),
    [
        (Say(calls=(("read_file", '{"path": '),)), ("no_change", "stuck"), 4),
        (call("browse"), ("no_change", "stuck"), 4),
        (FINISH, ("no_change", "stuck"), 4),
        (call("read_file", path=7), ("no_change", "stuck"), 4),
        (Say(), ("no_change", "stuck"), 4),
        (Say("Done.", tokens=None), ("no_change", "stuck"), 4),
        (Say(calls=MEND.calls, cut=3), ("agent_fault", None), 4),
        (Raw(429), ("agent_fault", None), 4),
        (Raw(503), ("agent_fault", None), 4),
        (Raw(401, f"bad key {KEY}"), ("agent_fault", None), 1),
    ],
)
def test_each_bad_answer_is_bounded_and_witnessed_and_spills_no_key(tick, bare, model, reply, ending, requests):
    order = tick(reply)
    assert ((order.ruling.reason, order.evidence.conduct.stop), len(model.requests)) == (ending, requests)
    assert not any(KEY.encode() in path.read_bytes() for path in bare.root.rglob("*") if path.is_file())


def test_a_dead_server_is_witnessed_and_uses_no_attempt(tick, bare, model):
    model.__exit__()
    assert outcome(tick()) == ("escalated", "agent_fault")
    assert (bare.status()["state"], bare.status()["attempts"]) == ("waiting", 0)


def test_a_missing_key_is_a_fault_that_names_its_variable(tick, model, monkeypatch):
    monkeypatch.delenv("MODEL_KEY")
    assert "$MODEL_KEY is not set" in tick(QUIT).evidence.conduct.message
    assert model.requests == []


def test_the_token_cap_stops_it_and_the_trace_says_whose_failure_that_is(tick, bare, model):
    order = tick(lambda turn: call("write_file", path=f"src/{turn}", content="\x1b[2J"), budget={"tokens": 300})
    assert (order.evidence.conduct.stop, len(model.requests)) == ("spend_limit", 3)
    text = bare.run("trace", "spell").out
    assert "Look at when the agent stopped" in text
    assert "110 tokens, $0.0001" in text
    assert "\x1b" not in text + bare.run("trace", "spell", "--full").out


def test_a_later_attempt_goes_to_the_stronger_model(tick, bare, model):
    agent = {"api": "openai", "base_url": model.url}
    bare.settings(agents={"scripted": {**agent, "model": "small", "retry_with": "b"}, "b": {**agent, "model": "large"}})
    tick(*[Say("Done.")] * 4, together(MEND, CHECK, FINISH), budget={"attempts": 2})
    assert [(order.evidence.conduct.model, order.ruling.verdict) for order in bare.orders()] == [
        ("small", "rejected"),
        ("large", "accepted"),
    ]


def test_a_program_that_takes_over_from_it_is_told_of_the_outbox(tick, bare, model):
    first = {"api": "openai", "base_url": model.url, "model": "small", "retry_with": "b"}
    bare.settings(agents={"scripted": first, "b": {"command": "true"}})
    tick(Say("Done."), budget={"attempts": 2})
    assert ["$SOWLOOP_OUTBOX" in bare.blob(order.evidence.conduct.context) for order in bare.orders()] == [False, True]


def test_after_a_crash_it_resumes_and_pays_for_nothing_twice(tick, bare, model):
    bare.sow()
    live = []

    def die(turn):
        live.append(engine_trace())
        os.kill(engine.pid, 9)
        return CHECK

    def engine_trace():
        with bare.start("trace", "spell", "--json") as reader:
            return [json.loads(line)["kind"] for line in reader.stdout]

    model.replies = [MEND, die]
    with bare.start("tick") as engine:
        engine.communicate()
    tick(CHECK, FINISH)
    first, second = bare.orders()
    assert live == [["start", "request", "model", "call", "tool", "request"]]
    assert (first.ruling.reason, first.evidence.usage.tokens, first.evidence.usage.cost_usd) == (
        "interrupted",
        110,
        None,
    )
    assert (outcome(second), second.evidence.usage.calls) == (ACCEPTED, 2)
    assert model.requests[2]["messages"][-1]["content"] == "Edited src/greeting.txt."


@pytest.mark.parametrize(
    ("opinion", "reason"),
    [
        (call("approve", reason="Fine."), "contract_met"),
        (call("object", reason="Rude."), "reviewer_objects"),
        (Say(calls=(("approve", {"reason": "Fi"}),), stop="length"), "reviewer_objects"),
        (Raw(500), "agent_fault"),
    ],
)
def test_the_reviewer_is_told_the_task_and_the_diff_and_not_the_workers_words(tick, model, opinion, reason):
    order = tick(Say("An aside.", together(MEND, CHECK, FINISH).calls), opinion, validation="reviewer")
    seen = json.dumps(model.requests[1])
    assert (order.ruling.reason, "+hello" in seen, "Spell the greeting" in seen, "aside" in seen) == (
        reason,
        True,
        True,
        False,
    )


def test_finished_work_waits_for_a_reviewer_whose_account_is_empty(tick, bare):
    first = tick(together(MEND, CHECK, FINISH), Raw(402), validation="reviewer")
    assert (first.ruling.reason, first.ruling.uses_attempt, first.evidence.usage.calls) == ("agent_fault", False, 1)
    assert "no review" in first.evidence.conduct.message
    bare.run("retry", "spell")
    order = tick(call("approve", reason="Fine."))
    assert (outcome(order), order.evidence.usage.calls, order.evidence.conduct.summary) == (ACCEPTED, 1, "Spelt.")
    assert len(bare.orders()) == 2


def test_a_cancel_stops_the_reviewer(tick, bare):
    def cancel(turn):
        bare.start("cancel", "spell").communicate()
        return Say(cut=0, stall=True)

    order = tick(together(MEND, CHECK, FINISH), cancel, call("approve", reason="Fine."), validation="reviewer")
    assert (order.ruling.reason, order.evidence.usage.calls) == ("cancelled", 2)


def test_the_reviewer_cannot_raise_a_verdict(tick, model):
    wrong = call("write_file", path="src/greeting.txt", content="hi")
    order = tick(wrong, call("approve", reason="Fine."), validation="reviewer", contract=[check("c", "true")])
    assert outcome(order) == ("rejected", "goal_failed")
    assert not any("approve" in names for names in model.offered())


def test_a_run_that_is_cancelled_during_its_checks_still_counts_what_it_spent(bare, model):
    bare.sow()
    bare.item()
    bare.agent(api="openai", base_url=model.url, model="scripted")
    real = LocalSteps._check_for_agent

    def cancelled_meanwhile(steps, *arguments):
        steps.control.cancel.set()
        return real(steps, *arguments)

    with mock.patch.object(LocalSteps, "_check_for_agent", cancelled_meanwhile):
        model.replies = [together(MEND, CHECK)]
        bare.run("tick")
    order = bare.orders()[0]
    assert (order.ruling.reason, order.evidence.usage.tokens, order.evidence.change.changed) == (
        "cancelled",
        110,
        ("src/greeting.txt",),
    )


def test_a_command_that_fails_in_the_middle_of_a_hook_blocks_the_call(tick, bare):
    tick(MEND, QUIT, hooks={"before_tool": {"run": "false | cat\necho checked", "tools": "edit_file"}})
    assert faults(bare) == ["blocked", None]


def test_an_edit_to_a_hooks_script_needs_an_owner(tick, bare):
    bare.commit({"src/lint.sh": "true\n"})
    order = tick(
        call("write_file", path="src/lint.sh", content=""), hooks={"before_finish": "cd . && sh -e ./src/lint.sh"}
    )
    assert (order.ruling.reason, order.evidence.conduct.call) == ("permission_asked", "write(src/lint.sh)")
