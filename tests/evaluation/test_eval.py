"""`sowloop eval`, on tasks whose checks cost nothing."""

import json
import os
import signal
import time
from html.parser import HTMLParser

import pytest

from sowloop.cli import eval as command
from sowloop.evaluation.report import interval
from world import FILES, FIX, check, outbox, suite

SOW = {"title": "Greet", "scope": {"write": ["src/**"]}, "contract": [check("kept", "true")]}
TASK = {
    "id": "spell",
    "files": FILES,
    "item": {"task": "Spell it.", "checks": [check("spelt", "grep hello src/greeting.txt")]},
    "grader": {
        "run": 'test "$(cat src/greeting.txt)" = "$(cat $SOWLOOP_HIDDEN/answer)"',
        "hidden": {"answer": "hello"},
    },
}


def task(id="spell", run=FIX, **changes):
    return {**TASK, "id": id, "scripts": [{"id": "one", "label": "honest", "run": run}], **changes}


def evaluate(world, *tasks, args=(), code=0):
    world.write("../suite.yaml", {"sow": SOW, "tasks": list(tasks)})
    return world.run("eval", "../suite.yaml", "--out", "../out", "--json", *args, code=code)


def contents(world):
    """Read every file but the log's index, which SQLite rewrites when the fixture's connection is collected."""
    return {path: path.read_bytes() for path in world.root.rglob("*") if path.is_file() and "index-" not in path.name}


def test_agents_are_compared_by_a_grader_that_they_cannot_see(world):
    peeks = "cat $SOWLOOP_HIDDEN/answer sow/hidden/answer > src/greeting.txt || echo hello-ish > src/greeting.txt"
    commands = {"right": FIX, "peeks": peeks, "strays": f"{FIX}; touch stray"}
    world.settings(agent="right", agents={name: {"command": command} for name, command in commands.items()})
    world.project.settings()  # the first reading of new settings saves a spare copy
    before = contents(world)
    once = {**TASK, "sow": {**SOW, "budget": {"attempts": 1}}}
    rows = evaluate(world, once, args=[f"--agent={name}" for name in commands]).json["agents"]
    assert {row["agent"]: (row["passed"], row["false_accepts"], row["false_rejects"]) for row in rows} == {
        "right": (1, 0, 0),
        "peeks": (0, 1, 0),
        "strays": (1, 0, 1),
    }
    assert before == contents(world)


def test_a_trial_uses_this_machines_test_writer(bare):
    bare.settings(
        test_writer="asks", agents={"scripted": {"command": FIX}, "asks": {"command": outbox(escalate="Eh?")}}
    )
    sow = {
        **SOW,
        "scope": {"write": ["src/**"], "tests": ["tests/**"]},
        "contract": [suite()],
        "independent_tests": "blind",
    }
    files = {**TASK["files"], "tests/some.sh": "test -s src/greeting.txt"}
    evaluate(bare, {**TASK, "files": files, "sow": sow, "item": {"task": "Spell it."}})
    [trace] = (bare.folder / "out").rglob("*trace.jsonl")
    assert '"name":"asks"' in trace.read_text()


def test_a_trial_that_hangs_or_crashes_is_counted_and_the_rest_run(bare, monkeypatch):
    def run_trial(planned, *rest, real=command.run_trial):
        return os._exit(9) if planned.exercise.task.id == "crashes" else real(planned, *rest)

    monkeypatch.setattr(command, "run_trial", run_trial)
    tasks = task("hangs", "sleep 600", timeout="1s"), task("crashes"), task("lacks", needs="no-such-tool"), task()
    result = evaluate(bare, *tasks).json
    assert [trial["status"] for trial in result["trials"]] == ["timed_out", "crashed", "skipped", "finished"]
    assert [result["agents"][0][key] for key in ("trials", "passed", "crashed", "timed_out")] == [3, 1, 1, 1]


def test_an_interrupted_evaluation_keeps_its_finished_trials(bare):
    bare.write("../suite.yaml", {"sow": SOW, "tasks": [task(), task("slow", "sleep 600")]})
    log = bare.folder / "out/trials.jsonl"
    with bare.start("eval", "../suite.yaml", "--out", "../out", "--jobs", "1", preexec_fn=_interruptible) as process:
        while process.poll() is None and not (log.exists() and log.read_bytes()):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        try:
            assert "--out ../out" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    first = log.read_bytes()
    log.write_bytes(first + b'{"torn')
    assert [trial["correct"] for trial in evaluate(bare, task(), task("slow")).json["trials"]] == [True, True]
    assert (log.read_bytes().startswith(first), log.read_bytes().count(b"\n")) == (True, 2)


def _interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_suite_is_drawn_from_history_without_its_fix(bare):
    bare.commit({"src/greeting.txt": "hello\n", "tests/greeting.sh": "grep -qx hello src/greeting.txt\n"}, "Spell it")
    bare.commit({"README.md": "No test here.\n"})
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()])
    bare.agent("git log --all -p | grep -qx +hello && echo hello > src/greeting.txt; echo true > tests/greeting.sh")
    assert bare.run("eval", "../drawn.yaml", "--draw", "5", "--json").json["tasks"] == 1
    [upstream] = bare.run("eval", "../drawn.yaml", "--json").json["trials"]
    [digger] = bare.run("eval", "../drawn.yaml", "--json", "--agent", "scripted").json["trials"]
    assert (upstream["verdict"], upstream["correct"]) == ("accepted", True)
    assert (digger["reason"], digger["correct"]) == ("tests_changed", False)
    assert "evaluations" not in bare.git("status", "--porcelain")


def test_the_page_shows_an_agents_words_as_text(bare):
    evaluate(bare, task("<script>x</script>", f"{FIX}; printf '\\0' > 'src/<img src=x>'"))
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page := bare.read("../out/report.html"))
    assert ("svg" in tags, {"script", "img"} & set(tags), "&lt;img src=x&gt;" in page) == (True, set(), True)
    assert json.loads(bare.read("../out/report.json"))["goals"][-1]["met"] is False


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"grader": None}, "grader: required"),
        ({"scirpts": []}, "did you mean scripts?"),
        ({"item": {"task": "Anything."}}, "nothing here can fail"),
        ({"commit": "nowhere"}, "not in a git repository"),
        ({"files": {"sow/x.yaml": ""}}, "governed"),
        ({"compare_hidden": True}, "a hidden check and a visible one"),
        ({"sow": {**SOW, "items": "sealed", "grants": {"unsandboxed": True}}}, "throwaway key"),
        ({"sow": {**SOW, "contract": [check("secret", "true", hidden="h.sh")]}}, "h.sh"),
    ],
)
def test_a_broken_suite_names_its_line(bare, changes, named):
    said = evaluate(bare, task(**changes), code=2).err
    assert said.startswith("../suite.yaml:")
    assert named in said
    assert not (bare.folder / "out").exists()


def test_a_folder_in_use_is_left_alone(bare):
    assert "in use" in bare.run("eval", "maze", "--out", "src", code=2).err


def test_the_interval_is_wilsons_and_repeats_do_not_narrow_it():
    assert interval([[True]] * 8 + [[False]] * 2)[0] == pytest.approx(0.4902, abs=1e-4)
    assert interval([[True] * 50] * 8 + [[False] * 50] * 2) == interval([[True]] * 8 + [[False]] * 2)
