"""What a retried proposal says of the attempts before it, and what the inbox says of a night."""

from scheduler.test_submissions import RIGHT, pushed
from world import FIX, MAKE, check, outbox, suite


def test_a_retried_proposal_shows_the_reason_and_only_what_its_worker_changed_since(world):
    world.sow(budget={"attempts": 2})
    world.attempt(f"{FIX}; echo one > src/note.txt")
    assert "The next tick runs it" in world.run("decline", "spell", "--reason", "Say two.\nPlease.").out
    world.commit({"src/other.txt": "the owner's\n"})
    world.attempt(f"{FIX}; echo two > src/note.txt")
    before, _, _ = world.run("show", "spell").out.partition("The whole change")
    since = before.partition("Changed since attempt")[2]
    assert "It was declined:\n      Say two.\n      Please." in before
    assert [each in since for each in ("-one", "+two", "hello", "the owner's")] == [True, True, False, False]
    assert "its last attempt, so it is now parked" in world.run("decline", "spell", "--reason", "No.").out

    world.run("retry", "spell")
    world.commit({"src/note.txt": "the owner's\n"})
    world.attempt(f"{FIX}; echo three > src/note.txt")
    since = world.run("show", "spell").out.partition("Changed since attempt")[2].partition("The whole change")[0]
    assert [each in since for each in ("the branch's own changes", "-two", "+three")] == [True, True, True]


def test_work_from_outside_has_an_author_and_no_worker(bare):
    bare.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=[suite()])
    bare.item(checks=None, new_tests=True)
    commit = pushed(bare, RIGHT | {"tests/hello.sh": "grep -qx hello src/greeting.txt\n"})
    bare.run("judge", commit, "--item", "spell", code=1)
    shown = bare.run("show", "spell").out
    for said in (f"commit {commit[:12]} by Zoë Coder", "Only its author's own tests", "a test that its author wrote"):
        assert said in shown
    assert ("worker" in shown, "agent" in shown) == (False, False)


def test_a_failure_shows_its_own_output_and_not_that_of_the_base(world):
    world.item(checks=[check("spelt", r"printf '\033[31m%s\033[0m' $(cat src/greeting.txt); false")])
    world.attempt("echo hullo > src/greeting.txt")
    shown = world.run("show", "spell", "--summary").out
    assert ("| hullo\n" in shown, "| helo" in shown, "it fails the goal `spelt`" in shown) == (True, False, True)


def test_changes_to_one_file_conflict_only_where_they_meet_or_if_it_is_never_merged(loop):
    lines = "".join(f"{number}\n" for number in range(40))
    loop.commit({"src/by-line": lines, "src/whole": lines, ".gitattributes": "src/whole -merge\n"})
    for name in ("by-line_2", "by-line_3", "by-line_30", "whole_2", "whole_30"):
        loop.task(name)
    loop.attempt(f'{MAKE}; sed -i "${{SOWLOOP_ITEM#*_}}s/^/x/" "src/${{SOWLOOP_ITEM%_*}}"')
    listed = loop.run("proposals", "--json").json["proposals"]
    assert [each["item"] for each in listed if not each["conflicts_with"]] == ["by-line_30"]


def test_a_stack_is_listed_bottom_first_and_conflicts_are_named(loop):
    for name, after in {"asks": [], "a": [], "b": ["a"], "left": [], "right": []}.items():
        loop.task(name, after=after)
    rivals = "left|right) echo $SOWLOOP_ITEM > src/greeting.txt"
    loop.attempt(
        f"{MAKE}; case $SOWLOOP_ITEM in asks) {outbox(escalate='Why?')};; b) seq 500 > src/b.txt;; {rivals};; esac"
    )
    listed = loop.run("proposals", "--json").json["proposals"]
    related = {
        each["item"]: [[it["item"] for it in each[key]] for key in ("stacked_on", "conflicts_with")] for each in listed
    }
    assert list(related)[:2] == ["a", "b"]
    assert related == {"a": [[], []], "b": [["a"], []], "left": [[], ["right"]], "right": [[], ["left"]]}
    assert "1 question, 4 proposals" in loop.run("proposals").out
    assert "it conflicts with right" in loop.run("show", "left").out
    assert "has no answer" in loop.run("retry", "asks").err
