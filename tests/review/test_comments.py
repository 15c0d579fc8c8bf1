"""Comments on lines, sent back as one decline."""

import pytest

from sowloop.core.errors import BadUsage
from sowloop.review import comments
from sowloop.review.comments import Comment
from world import FIX

POEM = "".join(f"verse {number}\n" for number in range(1, 41))
EDIT = "sed -i -e '/^verse 5$/d' -e 's/^verse 30$/VERSE 30\\nextra/' src/poem.txt"


@pytest.fixture
def edited(bare):
    bare.commit({"src/poem.txt": POEM})
    bare.sow(budget={"attempts": 2})
    bare.item()
    bare.attempt(f"{FIX}; {EDIT}")
    return bare


def test_each_comment_reaches_the_agent_with_its_lines(edited):
    places = {"src/poem.txt:29-30": "Too loud", "src/poem.txt:-5": "Put it back", "./src/poem.txt:18": "Far from it"}
    remarks = [word for remark in places.items() for word in ("--comment", *remark)]
    edited.run("decline", "spell", "--reason", "Nearly.", *remarks)
    edited.attempt('cp "$SOWLOOP_PROMPT" src/prompt.txt')
    prompt = edited.blob(edited.orders()[-1].evidence.change.patch).replace("\n+", "\n")
    assert (
        "Nearly.\n\nsrc/poem.txt:29-30\n    27 | verse 28\n    28 | verse 29\n>   29 | VERSE 30\n>   30 | extra\n"
        in prompt
    )
    assert "src/poem.txt:-5 (before the change)\n     3 | verse 3\n     4 | verse 4\n>    5 | verse 5\n" in prompt
    assert ">   18 | verse 19\n    19 | verse 20\n    20 | verse 21\nFar from it" in prompt
    assert edited.run("audit").code == 0


def test_a_comment_on_no_line_of_the_change_declines_nothing(edited, monkeypatch):
    monkeypatch.setattr(comments, "MAX_TEXT", 300)
    for place, text, error in [
        ("src/poem.text:1", "Hm", "doesn't change src/poem.text; did you mean src/poem.txt"),
        ("src/poem.txt:41", "Hm", "no line 41 of src/poem.txt; the last is 40"),
        ("src/poem.txt:1", " ", "is empty"),
        ("src/poem.txt:1", "long " * 60, "the most is 300"),
    ]:
        assert error in edited.run("decline", "spell", "--comment", place, text, code=2).err
    assert "one proposal" in edited.run("decline", "spell", "other", "--comment", "a:1", "Hm", code=2).err
    assert edited.standing()[0] == "review"


def test_comments_are_signed_afar_on_the_lines_of_the_patch(edited):
    folder, signed = edited.folder / "exported", edited.folder / "signed"
    edited.run("export", "spell", folder)
    done = edited.run("decline", folder, "--comment", "src/poem.txt:30", "Why?", "--out", signed, "--json")
    assert ">   30 | extra" in done.json["signed"][0]["reason"]
    edited.run("decline", "--from", signed)


def test_a_line_that_may_hold_a_secret_is_not_quoted_into_the_log(world):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3nR6"
    world.attempt(f"{FIX}; echo 'token = \"{token}\"' > src/key.py")
    world.run("decline", "spell", "--comment", "src/key.py:1", "Take this out")
    warrant = world.entries()[-1].body.warrant
    assert "src/key.py:1\\nTake this out" in warrant
    assert token not in warrant


@pytest.mark.parametrize("place", ["src/a.py", "src/a.py:0", "src/a.py:9-7", ":7", "a.py:seven", "a.py:\u0667"])
def test_a_malformed_place_is_refused(place):
    with pytest.raises(BadUsage, match="PATH:LINE"):
        Comment.at(place, "Hm")


@pytest.mark.parametrize("place", ["src/a.py:7", "odd:name.py:7-9", "src/a.py:-7", "src/a.py:-7-9"])
def test_a_place_is_written_as_it_is_read(place):
    assert Comment.at(place, "Hm").place == place
