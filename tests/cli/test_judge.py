"""`judge` gives a verdict on work that was made outside the loop."""

import subprocess

import pytest

from cli.test_manual import as_a_reader, blocks
from world import suite

HELLO = {"src/greeting.txt": "hello\n"}
GOAL = ("--task", "Spell it.", "--check", "grep -x hello src/greeting.txt")


def on_a_branch(world, files, author="Colleague <colleague@example.org>"):
    world.git("checkout", "-qb", "theirs")
    world.commit(files)
    world.git("commit", "-q", "--amend", "--no-edit", f"--author={author}")


def test_the_working_tree_is_judged_left_alone_and_then_approved_where_it_is(bare):
    bare.sow()
    bare.write("src/greeting.txt", "hello\n")
    bare.write("src/new.txt", "new\n")
    bare.write("build/ignored.txt", "litter\n")
    before = bare.git("status", "--porcelain", "src")
    order = bare.run("judge", *GOAL, "--json").json
    assert (order["verdict"], order["changed"]) == ("accepted", ["src/greeting.txt", "src/new.txt"])
    assert bare.git("status", "--porcelain", "src") == before
    bare.write("src/new.txt", "newer\n")
    assert "uncommitted edits" in bare.run("approve", "spell-it", code=1).text
    bare.write("src/new.txt", "new\n")
    bare.run("approve", "spell-it")
    assert (bare.git("status", "--porcelain", "src"), bare.git("show", "HEAD:src/new.txt")) == ("", "new")


def test_a_task_has_one_item_which_no_agent_takes_up(bare):
    bare.sow()
    bare.write("src/greeting.txt", "hullo\n")
    for _ in range(2):
        assert "rejected" in bare.run("judge", *GOAL, "--reviewable", code=1).out
    bare.run("tick")
    assert [order.item for order in bare.orders()] == ["spell-it", "spell-it"]
    assert bare.standing("spell-it") == ("waiting", "by_hand")


def test_prose_is_judged_with_no_agent_and_passes_only_as_reviewable(bare):
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()], independent_tests="blind")
    bare.settings(agent=None, agents=None)
    bare.write("src/greeting.txt", "hello\n")
    assert bare.run("judge", "--task", "Spell it.", "--json", code=1).json["reason"] == "untested"
    bare.run("judge", "--task", "Spell it.", "--reviewable")
    bare.run("audit")


def test_a_checked_out_branch_is_not_judged_by_its_own_item(world):
    world.commit({"backlog/spell.yaml": world.read("backlog/spell.yaml")})
    on_a_branch(world, {"backlog/spell.yaml": world.read("backlog/spell.yaml").replace("hello", "hullo")})
    assert "its own terms" in world.run("judge", "--item", "spell", code=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --task or --item"),
        (("--item", "spell", "--check", "true"), "go with --task"),
        (("nowhere", "--item", "spell"), "names no commit"),
        (("--item", "spel"), "no item is called spel"),
    ],
)
def test_a_wrong_command_line_names_its_fault(world, arguments, message):
    assert message in world.run("judge", *arguments, code=2).err


def test_the_manuals_commands_for_ci_and_its_hook_run(bare, tmp_path):
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()], independent_tests="blind")
    bare.commit({})
    on_a_branch(bare, HELLO)
    head = bare.git("rev-parse", "HEAD")
    bare.git("clone", "-q", "--no-local", "--single-branch", "-b", "main", ".", tmp_path / "ci")
    job, hook = blocks("docs/judging.md")
    env = as_a_reader(HEAD_SHA=head, TASK="Spell it.\n\n$(false)", RUNNER_TEMP=str(tmp_path))

    def run(script, stdin=""):
        return subprocess.run(script, cwd=tmp_path / "ci", env=env, input=stdin, capture_output=True, text=True)

    done = run(["bash", "-ec", job])
    assert (done.returncode, "ready for review" in done.stdout) == (0, True), done.stdout + done.stderr
    (tmp_path / "ci/src/farewell.txt").write_text("bye\n")
    sent_back = run(["sh", "-c", hook], '{"stop_hook_active": false}')
    assert (sent_back.returncode, "suite::farewell fails" in sent_back.stderr) == (2, True), sent_back.stderr
    assert run(["sh", "-c", hook], '{"stop_hook_active": true}').returncode == 0
