"""What an owner is told of how a proposal was tested, and how that orders the queue."""

import pytest

from review.night import waiting
from sowloop.core.records.evidence import Run
from sowloop.core.records.measures import Measures, PlantedFault, SourceLine
from sowloop.log.index import LogIndex
from sowloop.review.queue import Pending
from sowloop.review.risk import risk_of
from sowloop.review.summary import WorkOrderSummary
from web.serving import served
from world import FIX, MAKE, check, outbox, suite

TEST = "grep -qx hello src/greeting.txt # <b>quince</b>"
WRITES = f"echo '{TEST}' > tests/hello.sh"
SCOPE = {"write": ["src/**", "README.md"], "tests": ["tests/**"], "prose": ["README.md"]}


def terms(world, mode="blind", attempts=1, scope=SCOPE):
    world.sow(scope=scope, contract=[suite()], budget={"attempts": attempts}, independent_tests=mode)


def night(world, writer, worker, items=("spell",), **more):
    terms(world, **more)
    for item in items:
        world.item(item, checks=None)
    world.attempt(f"case $SOWLOOP_ROLE in test_writer) {writer} ;; *) {worker} ;; esac")


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def summary_of(world, item="spell"):
    with LogIndex(world.project) as index:
        return WorkOrderSummary.of(index, Pending(*index.order(item)))


def test_independent_tests_come_once_between_the_sentence_and_the_diff(bare):
    picky = "echo '! test -f src/extra.txt' > tests/own.sh"
    night(bare, f"{WRITES}; {FIX}; touch src/extra.txt", f"{FIX}; {picky}; echo Spelt. >> README.md")
    sentence = "Passes 1 test that another agent wrote without seeing it."
    shown = bare.run("show", "spell").out
    assert in_order(shown, sentence, "Two readings", "suite::own", TEST, "prose, unchecked", "+hello")
    assert (shown.count(TEST), "the test writer's tests" in shown, "tests by scripted" in shown) == (1, True, True)
    assert in_order(bare.run("show", "spell", "--markdown").out, sentence, "suite::own", f"\n{TEST}\n```")
    assert sentence in bare.run("proposals").out
    evidence = bare.run("show", "spell", "--json").json["evidence"]
    assert list(evidence) == ["tested_by", "blind", "unrun", "survived", "disagreements"]
    assert [evidence[key] for key in ("tested_by", "blind", "disagreements")] == ["independent", True, ["suite::own"]]
    with served(bare) as client:
        assert sentence in client.page("/")
        page = client.page(f"/orders/{summary_of(bare).id}")
    assert in_order(page, sentence, "suite::own", "&lt;b&gt;quince", "prose, unchecked")
    assert page.count("quince") == 1

    terms(bare, scope={**SCOPE, "prose": []})
    assert "no longer lists README.md as prose" in bare.run("approve", "spell", code=1).err
    terms(bare, "ratified")
    assert "now asks for `independent_tests: ratified`" in bare.run("approve", "spell", code=1).err
    terms(bare, "off")
    assert "now asks" not in bare.run("show", "spell").out


def test_a_dispute_shows_its_reason_and_the_tests_which_are_not_published(bare):
    objects = f"if test -f tests/hello.sh; then {outbox(dispute='It is British.')}; fi"
    night(bare, WRITES, f"echo hullo > src/greeting.txt; {objects}", attempts=2)
    sentence = "Fails 1 of 1 test that another agent wrote, which the worker had seen."
    shown = bare.run("show", "spell").out
    assert in_order(shown, sentence, "suite::hello fails", "It is British.", "not part of the change", TEST, "+hullo")
    assert "tests by" not in shown  # the writer was paid in the first attempt
    assert "quince" not in bare.run("show", "spell", "--markdown").out
    bare.run("export", "spell", bare.folder / "bundle")
    assert "withheld from this copy" in bare.run("show", bare.folder / "bundle").out


def test_the_queue_goes_by_who_tested_and_approve_all_takes_none_of_it(bare):
    test = """echo "grep -q $SOWLOOP_ITEM src/$SOWLOOP_ITEM.txt" > tests/$SOWLOOP_ITEM.sh"""
    writer = f"case $SOWLOOP_ITEM in held|failing) {test};; esac"
    worker = f"{MAKE}; case $SOWLOOP_ITEM in own) {test};; failing) echo no > src/failing.txt;; esac"
    night(bare, writer, worker, items=("held", "own", "bare", "failing"))
    proposals = bare.run("proposals", "--json").json["proposals"]
    assert [(each["item"], each["evidence"]["tested_by"]) for each in proposals] == [
        ("failing", "independent"),
        ("bare", "nobody"),
        ("own", "self"),
        ("held", "independent"),
    ]
    bare.run("approve", "--all")
    assert len(waiting(bare)) == 4


def test_proposals_approved_together_are_held_to_each_others_independent_tests(bare):
    writer = f"case $SOWLOOP_ITEM in spell) echo '{TEST}\n! test -f src/other.txt' > tests/hello.sh;; esac"
    night(bare, writer, f"case $SOWLOOP_ITEM in spell) {FIX};; *) {MAKE};; esac", items=("other", "spell"))
    assert "suite::hello fails" in bare.run("approve", "other", "spell", code=1).err
    assert waiting(bare) == ["spell"]


def test_tests_to_ratify_are_shown_with_both_choices_and_not_signed_unseen(bare):
    night(bare, WRITES, FIX, mode="ratified")
    for command in (("show", "spell"), ("status",)):
        assert in_order(bare.run(*command).out, "sowloop retry spell --allow tests", "--note")
    shown = bare.run("show", "spell").out
    assert in_order(shown, "tests by scripted", "No work starts until an owner has read them.", TEST)
    bundle, signed = bare.folder / "bundle", bare.folder / "signed"
    bare.run("export", "spell", bundle)
    assert "--private" in bare.run("retry", bundle, "--allow", "tests", "--out", signed, code=1).err
    with served(bare) as client:
        path = f"/orders/{summary_of(bare).id}"
        assert in_order(client.page(path), "&lt;b&gt;quince", "Ratify the tests", "Have them rewritten")
        assert "spell was ratified" in client.send_form(f"{path}/retry", client.form(path)).text
    bare.attempt(FIX)
    assert "Passes 1 test that another agent wrote and an owner ratified." in bare.run("show", "spell").out
    assert bare.run("show", "spell", "--json").json["evidence"]["tested_by"] == "owner"


@pytest.mark.parametrize(
    ("sealed", "command", "tested_by", "says"),
    [
        (False, FIX, "item", "Passes 1 goal that came with the item, unsigned."),
        (True, f"{FIX}; rm src/farewell.txt", "owner", "Passes 1 goal that an owner signed, but another check fails."),
    ],
)
def test_a_goal_is_said_to_be_the_owners_only_if_it_is_sealed(world, sealed, command, tested_by, says):
    world.sow(contract=[check("kept", "sh tests/farewell.sh")], budget={"attempts": 1})
    if sealed:
        world.run("sign", "backlog/spell.yaml")
    world.attempt(command)
    found = summary_of(world).assessment
    assert (found.tested_by, found.blind, found.sentence[: len(says)]) == (tested_by, False, says)


def test_measures_are_put_in_words_and_lower_a_proposal_as_they_worsen(proposed):
    real = summary_of(proposed)
    runs = [run for run in real.order.evidence.runs if run.on != "mutant"]
    runs += [Run(check="spelt", on="mutant", number=number, exit=1 - number) for number in (0, 1)]
    line = SourceLine(path="src/greeting.txt", line=1)
    fault = PlantedFault(path=line.path, line=1, fault="* became +", patch="0" * 64, checks=("spelt",))
    cases = {
        "All 2 changed statements ran, and 1 of 1 planted fault was caught.": Measures(statements=2, faults=(fault,)),
        "1 of 2 planted faults were caught.": Measures(faults=(fault, fault)),
        "Its coverage was not measured.": None,
        "Part of it was not measured; of the rest, 1 of 2 changed statements ran.": Measures(
            statements=2, unrun=(line,), unmeasured="faults, since the time was up"
        ),
    }
    scores, gaps = [], []
    for says, measures in cases.items():
        order = real.order.replace(evidence=real.order.evidence.replace(measures=measures, runs=tuple(runs)))
        summary = WorkOrderSummary(Pending(real.id, order), real.loader, real.fate)
        assert summary.assessment.sentence.endswith(f". {says}")
        scores.append(risk_of(summary).score)
        gaps += [text for _, text in summary.gaps]
    assert scores == sorted(set(scores))
    assert gaps == ["src/greeting.txt:1  * became +", "src/greeting.txt:1  hello", "faults, since the time was up"]


def test_work_with_no_goal_goes_stale_once_the_sow_asks_for_independent_tests(bare):
    terms(bare, "off")
    bare.item(checks=None, validation="human")
    bare.attempt(FIX)
    terms(bare)
    assert "now asks for `independent_tests: blind`" in bare.run("approve", "spell", code=1).err
