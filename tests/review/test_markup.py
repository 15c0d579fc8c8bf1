"""An agent's text stays text wherever it is sent, and what the agent said is shown as its own."""

import pytest

from sowloop.core.markup import as_subject, for_chat
from world import FIX, outbox


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Resolves org/repo#12, GH-3 and !4", "Resolves org/repo# 12, GH 3 and ! 4"),
        ("Fix https://example.org/a/b/-/issues/7", "Fix https://example.org/a/b/-/issues/ 7"),
        ("Implements: PROJ-12 #close", 'Implements: "PROJ-12" # close'),
        ("Tidy [CI SKIP] [no ci] [skip actions] ***NO_CI***", "Tidy (CI SKIP) (no ci) (skip actions) ***NO CI***"),
        ("Thanks @org/team", "Thanks @ org/team"),
        ("Co-authored-by: A <a@example.org>", "Co-authored-by - A <a@example.org>"),
        ("Witness: 12ab", "Witness - 12ab"),
        ("amend! Earlier", '"amend! Earlier"'),
        ("/merge", '"/merge"'),
        ("fix: accept list[int] in C#", "fix: accept list[int] in C#"),
    ],
)
def test_a_subject_steers_neither_git_nor_a_forge(title, subject):
    assert as_subject(title) == subject


def test_a_notification_pings_nobody_and_links_nowhere():
    said = for_chat("<@U1> <at>All</at> x@everyone &lt;!here> ![a](https://example.org) 1 < 2")
    assert said == "< @ U1> < at>All< /at> x@ everyone & lt;!here> ![a] (https[:]//example.org) 1 < 2"


def test_a_description_is_safe_as_the_message_of_a_squash(world):
    world.item(task="Spell it.\nCloses #9\nskip-checks: true\nWitness: 00")
    world.attempt(FIX)
    text = world.run("show", "spell", "--markdown").out
    assert ("#9" in text, "skip-checks:" in text, text.count("Witness:")) == (False, False, 1)


def test_the_follow_ups_of_rejected_work_are_shown(world):
    world.attempt("touch src/wrong; " + outbox(backlog=[{"title": "Wave", "task": "Wave too."}]))
    for form in ("--summary", "--markdown"):
        assert "- Wave: Wave too." in world.run("show", "spell", form).out
