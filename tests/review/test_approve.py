"""One approval, in each state that a person may have left their repository in."""

import subprocess

import pytest
import yaml

from sowloop.core.errors import MachineFault
from sowloop.core.records.kinds import Decision, Recheck
from sowloop.log.writer import LogWriter
from sowloop.review import landing
from world import FIX, check, new_key, outbox

FOLLOW_UP = outbox(backlog=[{"title": "Wave", "task": "Wave too."}])


def untouched(world, *args, code=1):
    """Run a command that must refuse, and must leave the branch, the index and the files as they were."""

    def state():
        return world.git("rev-parse", "main"), world.git("status", "-s"), world.git("diff"), world.entries(Decision)

    before, done = state(), world.run(*args, code=code)
    assert state() == before
    return done.err


def test_an_approval_is_one_commit_and_leaves_a_clean_checkout(proposed):
    proposed.commit({})
    before = proposed.git("rev-parse", "main")
    [decision] = proposed.run("approve", "spell", "--json").json["decisions"]
    assert (decision["outcome"], decision["commit"]) == ("approved", proposed.git("rev-parse", "main"))
    assert proposed.git("rev-parse", "main^") == before
    assert proposed.git("log", "-1", "--format=%(trailers:key=Witness,valueonly)") == decision["proposal"]
    assert (proposed.read("src/greeting.txt"), proposed.git("status", "-s")) == ("hello\n", "")
    assert proposed.standing() == ("done", "approved")
    assert "was approved, as commit" in untouched(proposed, "approve", "spell")
    assert "was approved" in untouched(proposed, "decline", "spell", "--reason", "late")
    proposed.run("audit")


def test_only_the_chosen_deltas_are_applied(world):
    world.attempt(f"{FIX}; {FOLLOW_UP}")
    assert "no delta '9'" in untouched(world, "approve", "spell", "--only", "9", code=2)
    assert "no delta ''" in untouched(world, "approve", "spell", "--only", "", code=2)
    assert "without the code" in untouched(world, "approve", "spell", "--only", "2")
    assert "Taken: add the item wave" in world.run("approve", "spell", "--only", "backlog").out
    assert world.read("src/greeting.txt") == "helo\n"
    assert "status" not in world.read("backlog/spell.yaml")
    assert len(list(world.root.glob("backlog/wave-*.yaml"))) == 1
    world.run("audit")


def test_a_stranger_and_a_revoked_seal_approve_nothing(proposed):
    stranger = new_key(proposed.folder / "stranger")
    assert "not an owner's key" in untouched(proposed, "approve", "spell", "--key", stranger)
    proposed.run("revoke", "sow/main.yaml")
    proposed.run("sign", "sow/main.yaml")
    assert "revoked" in untouched(proposed, "approve", "spell")
    assert proposed.run("approve", "--all", "--json").json == {"decisions": []}
    proposed.run("decline", "spell", "--reason", "revoked")


def test_a_moved_branch_is_checked_again_and_a_failure_is_witnessed(proposed):
    proposed.commit({"tests/farewell.sh": "grep -qx helo src/greeting.txt\n"})
    assert "a guard got worse" in untouched(proposed, "approve", "spell")
    assert proposed.entries(Recheck)[-1].body.ruling.reason == "guard_failed"
    assert "it breaks the guard" in proposed.run("proposals").out
    proposed.commit({"tests/farewell.sh": "true\n"})
    proposed.run("approve", "spell")
    assert proposed.entries(Decision)[-1].body.recheck == proposed.entries(Recheck)[-1].id
    proposed.run("audit")


@pytest.mark.parametrize("noticed_by", ["approve", "tick"])
def test_a_conflict_is_redone_and_uses_no_attempt(proposed, noticed_by):
    first = proposed.run("proposals", "--json").json["proposals"][0]["id"]
    proposed.commit({"src/greeting.txt": "hullo\n"})
    if noticed_by == "approve":
        assert "src/greeting.txt" in untouched(proposed, "approve", "spell")
    assert proposed.attempt(FIX).start.attempt == 1
    assert "went back to the loop" in untouched(proposed, "approve", first)
    proposed.run("approve", "spell")
    proposed.run("audit")


@pytest.mark.parametrize("how", ["edited", "staged", "deleted"])
def test_uncommitted_work_on_a_changed_file_is_not_overwritten(proposed, how):
    proposed.write("src/greeting.txt", "mine\n")
    if how == "staged":
        proposed.git("add", "src/greeting.txt")
    if how == "deleted":
        (proposed.root / "src/greeting.txt").unlink()
    assert "uncommitted edits to src/greeting.txt" in untouched(proposed, "approve", "spell")


@pytest.mark.parametrize("mine", ["src/new/file", "src/new", "src/new/file/inner"])
def test_an_ignored_file_in_the_way_is_not_overwritten(world, mine):
    world.attempt(f"{FIX}; mkdir src/new; touch src/new/file")
    world.write(".git/info/exclude", "new\n")
    world.write(mine, "mine\n")
    assert f"in the way: {mine}" in untouched(world, "approve", "spell")
    assert world.read(mine) == "mine\n"


def test_the_owners_other_work_stays_staged_unstaged_and_out_of_the_commit(world):
    world.commit({})
    world.attempt(FIX)
    item = world.read("backlog/spell.yaml")
    world.write("README.md", "staged\n")
    world.write("backlog/spell.yaml", f"# staged\n{item}")
    world.git("add", "README.md", "backlog")
    world.write("src/farewell.txt", "unstaged\n")
    world.write("backlog/spell.yaml", f"# unstaged\n# staged\n{item}")
    world.run("approve", "spell")
    assert world.git("status", "-s").split("\n") == ["M  README.md", "MM backlog/spell.yaml", " M src/farewell.txt"]
    assert world.git("show", "main:backlog/spell.yaml") == f"{item}status: done"
    assert world.git("show", ":backlog/spell.yaml") == f"# staged\n{item}status: done"
    assert world.read("backlog/spell.yaml") == f"# unstaged\n# staged\n{item}status: done\n"


def test_an_edited_state_file_is_not_overwritten(proposed):
    proposed.write("backlog/state/proofs/spell.yaml", "mine\n")
    assert "uncommitted edits to backlog/state" in untouched(proposed, "approve", "spell")


def test_an_item_that_now_asks_for_more_is_redone(proposed):
    proposed.item(task="Spell it right, and shout it.")
    assert "has been rewritten" in untouched(proposed, "approve", "spell")
    assert proposed.standing()[0] == "ready"


@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("elsewhere", [True, False])
@pytest.mark.outside
def test_the_branch_may_be_checked_out_elsewhere_or_nowhere(proposed, tracked, elsewhere):
    if tracked:
        proposed.commit({})
    proposed.git("switch", "-qc", "feature")
    other = proposed.folder / "other"
    if elsewhere:
        proposed.git("worktree", "add", "-q", other, "main")
    proposed.run("approve", "spell")
    assert (proposed.read("src/greeting.txt"), proposed.git("show", "main:src/greeting.txt")) == ("helo\n", "hello")
    assert proposed.standing() == ("done", "approved")
    if elsewhere:
        assert ((other / "src/greeting.txt").read_text(), proposed.git("-C", other, "status", "-s")) == ("hello\n", "")
    else:
        proposed.git("switch", "-q", "main")
        assert "status: done" in proposed.read("backlog/spell.yaml")


def test_a_branch_that_is_being_rebased_or_merged_into_is_left_alone(proposed):
    proposed.git("switch", "-qc", "side")
    proposed.commit({"README.md": "side\n"})
    proposed.git("switch", "-q", "main")
    proposed.commit({"README.md": "main\n"})
    for command in ("rebase", "merge"):
        subprocess.run(["git", command, "side"], cwd=proposed.root, capture_output=True)
        assert command in untouched(proposed, "approve", "spell")
        proposed.git(command, "--abort")


def test_autocrlf_keeps_the_repository_lf_and_the_checkout_crlf(world):
    world.commit({})
    world.git("config", "core.autocrlf", "true")
    for path in ("src/greeting.txt", "backlog/spell.yaml"):
        (world.root / path).unlink()
        world.git("checkout", path)
    world.attempt(FIX)
    world.run("approve", "spell")
    assert (world.root / "src/greeting.txt").read_bytes() == b"hello\r\n"
    assert (world.root / "backlog/spell.yaml").read_bytes().endswith(b"\r\nstatus: done\r\n")
    assert "i/crlf" not in world.git("ls-files", "--eol")
    assert world.git("status", "-s") == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_item_saved_on_windows_keeps_its_encoding_and_its_comment(world, encoding):
    text = f"# café\n{world.read('backlog/spell.yaml')}".replace("\n", "\r\n")
    world.write("backlog/spell.yaml", text.encode(encoding))
    world.attempt(FIX)
    world.run("approve", "spell")
    assert (world.root / "backlog/spell.yaml").read_bytes() == f"{text}status: done\r\n".encode(encoding)
    assert "spell.yaml" not in world.git("status", "-s")


def test_an_item_that_is_already_met_is_closed(world):
    world.item(checks=[check("there", "true")])
    world.run("tick")
    world.run("approve", "spell")
    assert yaml.safe_load(world.read("backlog/spell.yaml"))["status"] == "done"


def test_a_branch_that_moves_during_the_approval_is_not_overwritten(proposed, monkeypatch):
    land = landing.land
    monkeypatch.setattr(landing, "land", lambda *args: (proposed.commit({"README.md": "quick\n"}), land(*args)))
    assert "moved while" in proposed.run("approve", "spell", code=1).err
    assert (proposed.git("show", "main:README.md"), proposed.standing()[0]) == ("quick", "review")


class Crash(BaseException):
    pass


def crash_in(world, monkeypatch, owner, name):
    def crash(*args):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        patch.setattr(owner, name, crash)
        world.run("approve", "spell")


@pytest.mark.parametrize("step", [(LogWriter, "append"), (landing, "_update_checkout"), (landing, "index_rows")])
def test_the_next_command_finishes_an_approval_that_a_crash_cut_short(proposed, monkeypatch, step):
    proposed.commit({})
    crash_in(proposed, monkeypatch, *step)
    assert "finishing the approval" in proposed.run("tick").err
    assert (len(proposed.entries(Decision)), proposed.standing()[0]) == (1, "done")
    assert (proposed.read("src/greeting.txt"), proposed.git("status", "-s")) == ("hello\n", "")
    proposed.run("audit")


def test_edits_made_after_a_crash_are_kept(proposed, monkeypatch):
    crash_in(proposed, monkeypatch, landing, "_update_checkout")
    proposed.write("src/greeting.txt", "mine\n")
    proposed.item(title="Mine")
    assert "still shows the files as before" in proposed.run("tick").err
    assert (proposed.read("src/greeting.txt"), "Mine" in proposed.read("backlog/spell.yaml")) == ("mine\n", True)


def test_a_commit_of_the_stale_index_after_a_crash_leaves_the_item_undone(proposed, monkeypatch):
    crash_in(proposed, monkeypatch, landing, "_update_checkout")
    proposed.commit({"README.md": "Mine.\n"})
    proposed.run("tick")
    assert proposed.standing() == ("parked", "reverted")


def test_a_seal_revoked_after_a_crash_takes_the_commit_back(proposed, monkeypatch):
    before = proposed.git("rev-parse", "main")
    crash_in(proposed, monkeypatch, LogWriter, "append")
    proposed.run("revoke", "sow/main.yaml")
    assert "no longer stands" in proposed.run("tick").err
    assert (proposed.git("rev-parse", "main"), proposed.entries(Decision)) == (before, [])


def test_an_approval_that_cannot_be_logged_is_taken_back(proposed, monkeypatch):
    def full(*args):
        raise MachineFault("the disk is full")

    monkeypatch.setattr(LogWriter, "append", full)
    assert "disk is full" in untouched(proposed, "approve", "spell", code=3)


def test_bad_usage_decides_nothing(proposed):
    for command in ("approve", "approve spell --all", "approve --all --only code", "approve absent", "decline spell"):
        untouched(proposed, *command.split(), code=2)
    for reason in (" ", "x" * 5000):
        untouched(proposed, "decline", "spell", "--reason", reason, code=2)


def test_retry_needs_an_item_that_is_open_and_idle(proposed):
    proposed.run("retry", code=2)
    assert "no item is called" in proposed.run("retry", "absent", code=2).err
    assert "awaiting review" in proposed.run("retry", "spell", code=1).err
    proposed.run("decline", "spell", "--reason", "no")
    assert "not parked to ask" in proposed.run("retry", "spell", "--allow", "run(ls)", code=2).err
    assert proposed.run("retry", "spell", "--note", "Try again.", "--json").json == {"items": ["spell"]}
    proposed.attempt(f"grep -q 'Try again.' && {FIX}")
    proposed.run("approve", "spell")
    assert "is done" in proposed.run("retry", "spell", code=1).err
