"""A second owner decides in a clone of their own, and the decision travels by git."""

import copy

import pytest

from sowloop.core.records.kinds import Decision
from sowloop.review.sending import remote_of_the_log, send
from sowloop.store.ssh import OwnerKey
from world import FIX, new_key, outbox


def clone_of(world, source):
    """The second owner's clone, once the loop has published its log."""
    other = copy.copy(world)
    other.root, other.owner = world.folder / "clone", new_key(world.folder / "second")
    world.run("keys", "add-owner", f"{other.owner}.pub")
    world.run("publish")
    if source != ".":
        world.git("push", "-q", "origin", "sowloop-witnesses")
    world.git("clone", "-q", source, str(other.root))
    return other


def test_an_approval_travels_through_the_remote_and_names_its_owner(world):
    world.git("clone", "-q", "--bare", ".", "../remote.git")
    world.git("remote", "add", "origin", "../remote.git")
    world.settings(branch="origin/main")
    world.attempt(FIX)
    second = clone_of(world, "../remote.git")
    assert "`--push`" in second.run("approve", "spell", code=3).err
    second.run("approve", "spell", "--push")
    assert "Approved spell" in world.run("tick").text
    (world.project.state / "sent-decisions").unlink()
    assert "spell" not in world.run("tick").text
    (decision,), key = world.entries(Decision), OwnerKey(str(second.owner)).public.fingerprint
    assert f"Approved-by: {key}\n" in world.git("log", "-1", "--format=%B", decision.body.landing.commit)
    assert world.run("log", "--json").json_lines[-1]["by"] == key


def test_an_answer_pushed_to_the_loops_own_repository_wakes_an_idle_tick(world):
    world.attempt(outbox(escalate="Which spelling?"))
    second = clone_of(world, ".")
    world.agent(f"grep -q 'The usual one.' && {FIX}")
    world.run("tick")
    second.run("retry", "spell", "--note", "The usual one.", "--push")
    assert world.start("tick").wait() == 0
    assert world.orders()[-1].ruling.verdict == "accepted"


@pytest.mark.parametrize("forgery", ["stranger", "altered"])
def test_what_no_owner_signed_is_ignored_once(proposed, forgery):
    second, stranger = clone_of(proposed, "."), new_key(proposed.folder / "stranger")
    assert "not an owner's key" in second.run("approve", "spell", "--push", "--key", stranger, code=1).err
    second.run("decline", "spell", "--reason", "No.", "--out", "signed", *["--key", stranger] * (forgery == "stranger"))
    text = second.read("signed")
    send(
        second.project, remote_of_the_log(second.project), text.replace("No.", "Yes.") if forgery == "altered" else text
    )
    assert ["ignored refs/" in proposed.run("tick").text for _ in range(2)] == [True, False]
    assert proposed.entries(Decision) == []
