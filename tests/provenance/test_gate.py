import copy
import shutil

import pytest

from audit.forge import Forge
from sowloop.core.records.kinds import Decision
from sowloop.log.published import BRANCH
from world import FILES, MAKE, World

LINES = "".join(f"{number}\n" for number in range(20))


@pytest.fixture(scope="session")
def _approved():
    return {}


@pytest.fixture
def repo(_approved, tmp_path_factory, tmp_path):
    """From the tag `start`, main has the approvals `one` and `two`. The item `three` awaits a decision."""
    if not _approved:
        world = _approved["world"] = World(tmp_path_factory.mktemp("gate"), FILES | {"src/list.txt": LINES})
        world.git("tag", "start")
        world.sow()
        for name in ("one", "two", "three"):
            world.task(name)
        world.attempt(f'{MAKE}; [ "$SOWLOOP_ITEM" != one ] || sed -i 1d src/list.txt')
        for name in ("one", "two"):
            world.run("approve", name)
            world.git("tag", name)
    world = copy.copy(_approved["world"])
    world.folder, world.root = tmp_path, shutil.copytree(world.root, tmp_path / "repo", symlinks=True)
    world.run("keys", "take-over")
    return world


def reasons(repo, *args, **options):
    done = repo.run("gate", "--json", *args, code=(0, 1), **options)
    assert (done.json["findings"], done.json["ok"]) == ([], not done.code)
    assert done.json["ok"] == all(commit["ok"] for commit in done.json["commits"])
    return [commit["reason"] for commit in done.json["commits"]]


def elsewhere(repo):
    """A branch from before the approvals, on which a person has edited a file that one of them edits too."""
    repo.git("checkout", "-qb", "elsewhere", "start")
    repo.commit({"src/list.txt": f"{LINES}more\n"})


def test_a_range_opens_only_if_each_commit_does(repo):
    repo.commit({"backlog/new.yaml": "title: New\n"})
    assert reasons(repo, "start..") == ["approved", "approved", "no_change"]
    repo.commit({"src/mine.txt": "by hand\n"})
    assert reasons(repo, "one..HEAD") == ["approved", "no_change", "unapproved"]
    assert reasons(repo, "one..HEAD", "--only-witnessed") == ["approved", "no_change", "skipped"]


def test_accepted_work_waits_for_the_owner(repo):
    witness = repo.run("log", "--json", "--item", "three", "--kind", "work_order").json["id"]
    repo.commit({"src/three.txt": "three\n"}, f"Make three\n\nWitness: {witness}")
    assert "holds no approval" in repo.run("gate", "--only-witnessed", code=1).out


def test_declined_work_stays_out(repo):
    repo.run("decline", "three", "--reason", "No.")
    repo.commit({"src/three.txt": "three\n"})
    assert reasons(repo) == ["unapproved"]


def test_a_trailer_does_not_cover_a_different_change(repo):
    repo.write("src/extra.txt", "smuggled\n")
    repo.git("add", "src")
    repo.git("commit", "-q", "--amend", "--no-edit")
    assert reasons(repo, "--only-witnessed") == ["unapproved"]


def test_the_engines_word_for_what_landed_opens_nothing(repo):
    repo.git("checkout", "-q", "start")
    repo.commit({"src/evil.txt": "evil\n"})
    forge = Forge(repo, repo.folder / "forged")
    decision = forge.cut_at(Decision)
    forge.add(decision.replace(landing=decision.landing.replace(commit=repo.git("rev-parse", "HEAD"))))
    forge.commit()
    shutil.rmtree(repo.root / "witnesses")
    shutil.move(forge.log.folder, repo.root / "witnesses")
    assert reasons(repo, "--since", "witnesses/checkpoint") == ["unapproved"]


@pytest.mark.parametrize("trailer", [True, False])
def test_reverted_work_cannot_come_back(repo, trailer):
    repo.git("revert", "--no-edit", "two")
    repo.git("cherry-pick", "two")
    if not trailer:
        repo.git("commit", "-q", "--amend", "-m", "Innocent")
    assert reasons(repo) == ["reused"]


def test_reverted_work_cannot_come_back_by_a_merge(repo):
    repo.git("revert", "--no-edit", "two")
    repo.git("checkout", "-qb", "side", "one")
    repo.commit({"src/two.txt": "two\n"})
    assert reasons(repo, "main..side") == ["reused"]
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-edit", "side")
    assert reasons(repo) == ["reused", "merge"]


def test_a_rebased_approval_is_merged_again(repo):
    elsewhere(repo)
    repo.git("cherry-pick", "one")
    assert reasons(repo) == ["approved"]


def test_a_squash_that_lost_its_trailer_opens_once(repo):
    elsewhere(repo)
    repo.git("merge", "--squash", "one")
    repo.git("commit", "-qm", "Squashed")
    assert reasons(repo) == ["approved"]
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("revert", "--no-edit", "HEAD")
    assert reasons(repo) == ["reused"]


def test_a_squash_of_two_approvals_opens(repo):
    elsewhere(repo)
    repo.git("merge", "--squash", "two")
    repo.git("commit", "-q", "--no-edit")
    assert len(repo.run("gate", "--json").json["commits"][0]["witnesses"]) == 2


def test_a_merge_opens_unless_it_adds_something(repo):
    elsewhere(repo)
    repo.git("merge", "-q", "--no-edit", "two")
    assert reasons(repo) == ["approved", "approved", "merge"]
    repo.write("src/extra.txt", "smuggled\n")
    repo.git("add", "src")
    repo.git("commit", "-q", "--amend", "--no-edit")
    assert reasons(repo) == ["approved", "approved", "unclean_merge"]


def test_a_branch_may_be_brought_up_to_date_but_not_drop_what_it_merges(repo):
    repo.git("checkout", "-qb", "side", "one")
    repo.commit({"backlog/new.yaml": "title: New\n"})
    repo.git("merge", "-q", "--no-edit", "main")
    assert reasons(repo, "main..side") == ["no_change", "merge"]
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.git("merge", "-q", "--no-edit", "-s", "ours", "main")
    assert reasons(repo, "main..side") == ["no_change", "unclean_merge"]


@pytest.mark.parametrize("approved", [True, False])
def test_a_merge_cannot_bring_in_stray_commits_that_cancel_out(repo, approved):
    repo.git("checkout", "-qb", "side", "two" if approved else "one")
    repo.commit({"src/stray.txt": "stray\n"})
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("checkout", "-q", "one")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert reasons(repo) == [*["approved"] * approved, "unapproved", "unapproved", "merge"]


def test_a_range_that_takes_commits_away_is_a_rewind(repo):
    assert reasons(repo, "two..one") == reasons(repo, "two..one", "--only-witnessed") == ["rewind"]
    assert reasons(repo, "two..two") == []


def test_a_log_that_fails_its_audit_closes_the_gate(repo):
    repo.write("witnesses/engine.pem", "")
    assert "fails its audit" in repo.run("gate", code=1).out


@pytest.mark.parametrize("revision", ["nowhere", "one...two", "start..nowhere", "HEAD^{tree}"])
def test_an_unknown_revision_is_bad_usage(repo, revision):
    assert "no commit called" in repo.run("gate", revision, code=2).err


def clone_of(repo, *options):
    repo.git("clone", "-q", *options, f"file://{repo.root}", repo.folder / "clone")
    return repo.folder / "clone"


def test_a_fresh_clone_can_audit_and_gate(repo):
    assert repo.run("publish", "--json").json["changed"]
    assert not repo.run("publish", "--json").json["changed"]
    repo.run("approve", "three")
    clone, owner = clone_of(repo), ("--owner", f"{repo.owner}.pub")
    assert repo.run("audit", "--json", *owner, cwd=clone).json["withheld"]
    assert reasons(repo, "start..", *owner, cwd=clone) == ["approved", "approved", "unapproved"]
    repo.run("publish")
    repo.git("-C", clone, "fetch", "-q")
    assert reasons(repo, "two..", "--ref", f"origin/{BRANCH}", *owner, cwd=clone) == ["approved"]
    assert "accepted: it meets its goal" in repo.run("log", cwd=clone).out
    repo.run("replay", "one", cwd=clone)


def test_a_published_log_keeps_its_line_ends_wherever_it_is_checked_out(repo):
    repo.run("publish")
    clone = clone_of(repo, "-c", "core.autocrlf=true")
    repo.git("-C", clone, "restore", "--source", f"origin/{BRANCH}", "witnesses")
    assert "reading the log from" not in repo.run("audit", "--owner", f"{repo.owner}.pub", cwd=clone).err
    shutil.rmtree(clone / "witnesses")
    repo.git("-C", clone, "checkout", "-q", BRANCH)
    repo.run("audit", "--owner", f"{repo.owner}.pub", cwd=clone)


@pytest.mark.parametrize("filter", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_what_it_lacks_or_says_that_it_cannot(repo, filter, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    repo.run("publish")
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = clone_of(repo, f"--filter={filter}")
    repo.git("-C", clone, "remote", "set-url", "origin", repo.folder / "gone")
    assert "partial clone" in repo.run("audit", cwd=clone, code=3).err
    repo.git("-C", clone, "remote", "set-url", "origin", f"file://{repo.root}")
    assert reasons(repo, "start..", "--owner", f"{repo.owner}.pub", cwd=clone) == ["approved", "approved"]


def test_a_shallow_clone_is_refused(repo):
    repo.run("publish")
    clone = clone_of(repo, "--depth=1", "--no-tags", "--no-single-branch")
    assert "unshallow" in repo.run("gate", "--owner", f"{repo.owner}.pub", cwd=clone, code=2).err


def test_private_blobs_are_published_only_when_asked(repo):
    prompt = repo.orders()[0].evidence.conduct.context
    repo.run("publish")
    assert prompt not in repo.git("ls-tree", "-r", BRANCH)
    repo.run("publish", "--private")
    assert repo.run("audit", "--json", "--ref", BRANCH).json["withheld"] == 0


def test_a_log_that_did_not_grow_from_the_published_one_is_not_published(repo):
    before = shutil.copytree(repo.root / "witnesses", repo.folder / "before")
    repo.run("approve", "three")
    repo.run("publish")
    shutil.rmtree(repo.root / "witnesses")
    assert "no checkpoint" in repo.run("audit", code=1).out
    before.rename(repo.root / "witnesses")
    assert "nothing was published" in repo.run("publish", code=1).err


def test_branches_that_have_diverged_are_not_guessed_between(repo):
    repo.run("publish")
    repo.git("update-ref", f"refs/remotes/origin/{BRANCH}", "main")
    assert "diverged" in repo.run("publish", code=1).err


def test_the_log_is_filtered(repo):
    def listed(*args):
        return [(record["kind"], record.get("item")) for record in repo.run("log", "--json", *args).json_lines]

    assert listed("--item", "one") == [("started", "one"), ("work_order", "one"), ("decision", "one")]
    assert listed("--item", "two", "--verdict", "accepted") == [("work_order", "two"), ("recheck", "two")]
    assert listed("--sow", "main") == listed()[1:]
    assert listed("--sow", "other") == listed("--verdict", "rejected") == listed("--until", "1d") == []
    assert listed("--since", "2020-01-01") == listed("--since", "36h ago") == listed()
    time = repo.run("log", "--json", "--kind", "recheck").json["time"]
    assert (
        listed("--since", time) == [("recheck", "two"), ("decision", "two")] == listed()[len(listed("--until", time)) :]
    )
    assert "2027-06-30" in repo.run("log", "--since", "2026-13-01", code=2).err
