"""Lies that are signed with the real engine key, by the number of the check that finds each."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from audit.forge import (
    Forge,
    declined,
    founding,
    sealed_item,
    under_ontology,
    under_sow,
    with_change,
    with_evidence,
    with_grades,
    with_item,
    with_terms,
)
from sowloop.audit.auditor import audit
from sowloop.audit.findings import CHECKS
from sowloop.core.crypto.envelope import Envelope
from sowloop.core.crypto.keys import Signer
from sowloop.core.crypto.note import Checkpoint
from sowloop.core.encoding import canonical
from sowloop.core.records.entry import Entry
from sowloop.core.records.evidence import Attestation, Conduct, Run
from sowloop.core.records.kinds import (
    Control,
    Decision,
    Delta,
    Drill,
    Drilled,
    Genesis,
    Keys,
    Merged,
    Recheck,
    Retry,
    Sealing,
    Started,
    WorkOrder,
)
from sowloop.core.records.warrant import Choice, KeyChange, Release, Seal, Warrant
from sowloop.core.usage import Usage
from sowloop.store.ssh import OwnerKey
from world import FIX, new_key

PAUSE = Control(action="pause")
OTHER = "0" * 64
STEPS = "dimensions: {m: {initial: a, desired: c, transitions: [{from: a, to: b}, {from: b, to: c}]}}"


@pytest.fixture
def stranger(tmp_path):
    return OwnerKey(str(new_key(tmp_path / "stranger")))


def test_each_check_is_documented_and_tested_under_its_number():
    page = (Path(__file__).parents[2] / "docs/auditing.md").read_text()
    assert {int(number): code for number, code in re.findall(r"(?m)^\| (\d+) \| `(\w+)`", page)} == CHECKS
    tested = {int(found[1]): found[2] for name in globals() if (found := re.match(r"test_(\d+)_([a-z]+)_", name))}
    assert tested == CHECKS


def test_the_truth_signed_again_passes(forge):
    forge.add(forge.cut_at(WorkOrder))
    assert forge.findings() == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"exit":1', b'"exit":1,"exit":0'),
        (b'"exit":0', b'"exit":"0"'),
        (b'"exit":0', b'"exit":0.0'),
        (b'"exit":0', b'"exit": 0'),
        (b'"exit":0', b'"\\u0065xit":0'),
        (b'"subject":[', b'"subject":' + b"[" * 100_000 + b"]" * 99_999 + b","),
        (b'"rules":', b'"rules":1' + b"0" * 100_000),
        (b'"exit":0', b'"exit":9007199254740992'),
        (b'"name":"change.patch"', b'"name":"other.patch"'),
        (b'"check":"suite","exit":0', b'"exit":0,"check":"suite"'),
        (b'"rules":', b'"rules":1,"rules":'),
        (b'"exit":0', b'"cut":null,"exit":0'),
        (b'"time":"2', b'"time":"9'),
    ],
    ids=lambda value: value[:20].decode(),
)
def test_1_encoding_with_two_meanings(forge, old, new):
    payload = forge.add(forge.cut_at(WorkOrder)).envelope.payload
    assert old in payload
    forge.lines[-1] = Envelope.sign(payload.replace(old, new, 1), forge.signer)
    forge.finds("encoding")


def test_2_signature_by_another_key(forge):
    forge.add(PAUSE, Signer())
    forge.finds("signature", "the key in force")


def test_2_signature_of_another_record(forge):
    own, other = (json.loads(line)["signatures"][0]["sig"].encode() for line in (forge.lines[-1], forge.lines[0]))
    forge.lines[-1] = forge.lines[-1].replace(own, other)
    forge.finds("signature")


@pytest.mark.parametrize("place", [{"index": 9}, {"root": OTHER}, {"origin": "sowloop/other"}], ids=str)
def test_3_order_misstated(forge, place):
    forge.add(PAUSE, **place)
    forge.finds("order")


@pytest.mark.parametrize(("size", "root"), [(5, bytes(32)), (6, None), (0, None)])
def test_4_checkpoint_of_other_records(forge, size, root):
    note = Checkpoint.sign(forge.origin, size, root or forge.log.checkpoint().root, forge.signer)
    forge.log.checkpoint_file.write_bytes(note)
    assert [finding.code for finding in audit(forge.log).findings] == ["checkpoint"]


def test_4_checkpoint_of_a_fork(forge):
    kept = forge.log.checkpoint()
    forge.cut_at(Decision)
    forge.add(PAUSE)
    forge.add(PAUSE)
    assert forge.findings() == []
    assert [finding.code for finding in audit(forge.log, since=kept).findings] == ["checkpoint"]


def test_4_checkpoint_by_another_key(forge):
    kept = forge.log.checkpoint()
    forge.log.checkpoint_file.write_bytes(Checkpoint.sign(forge.origin, kept.size, kept.root, Signer()))
    assert [finding.code for finding in audit(forge.log).findings] == ["checkpoint"]


@pytest.mark.parametrize("size", [0, 6])
def test_4_checkpoint_that_was_kept_counts_nothing_or_more(forge, size):
    kept = Checkpoint.parse(Checkpoint.sign(forge.origin, size, bytes(32), forge.signer))
    [finding] = audit(forge.log, since=kept).findings
    assert (finding.code, finding.message.endswith(f"counts {size}")) == ("checkpoint", True)


def test_5_keys_smuggled_in(forge, stranger):
    change = KeyChange(action="add-owner", key=str(stranger.public))
    forge.add(Keys(warrant=forge.warrant(change, founding(forge).id, stranger)))
    forge.finds("keys", "not an owner's key")


def test_5_keys_changed_again_by_an_old_warrant(forge, stranger):
    add, remove = (KeyChange(action=action, key=str(stranger.public)) for action in ("add-owner", "remove-owner"))
    added = forge.add(Keys(warrant=forge.warrant(add, founding(forge).id))).body
    forge.add(Keys(warrant=forge.warrant(remove, Warrant.parse(added.warrant).id)))
    forge.add(added)
    forge.finds("keys", "doesn't follow")


def test_5_keys_founded_twice(forge):
    forge.add(Genesis(warrant=founding(forge).text))
    forge.finds("keys", "one genesis")


def test_5_keys_that_list_an_owner_are_not_pinned_until_that_owner_signs(forge, stranger):
    change = KeyChange(action="add-owner", key=str(stranger.public))
    added = forge.add(Keys(warrant=forge.warrant(change, founding(forge).id))).body
    forge.commit()
    listed = audit(forge.log, stranger.public)
    assert (listed.pinned, [finding.code for finding in listed.findings]) == (False, ["keys"])
    change = KeyChange(action="remove-owner", key=str(forge.world.key.public))
    forge.add(Keys(warrant=forge.warrant(change, Warrant.parse(added.warrant).id, stranger)))
    forge.commit()
    signed = audit(forge.log, stranger.public)
    assert (signed.pinned, signed.findings) == (True, [])


def test_6_blob_that_is_not_there(forge):
    order = forge.cut_at(WorkOrder)
    forge.add(with_evidence(order, runs=tuple(run.replace(report=run.report and OTHER) for run in order.evidence.runs)))
    forge.finds("blob", OTHER)


@pytest.mark.parametrize("part", ["setup", "drilled", "drill's terms"])
def test_6_blob_that_no_verdict_reads(forge, part):
    order = forge.cut_at(WorkOrder)
    lacking = with_evidence(order, setup=Run(check="(setup)", on="base", exit=0, report=OTHER))
    drill = Drill(base=order.start.base)
    records = {
        "setup": lacking,
        "drilled": drill.replace(checks=(Drilled(id="suite", source="sow/main", evidence=lacking.evidence),)),
        "drill's terms": drill.replace(texts=(("sow/main.yaml", OTHER),)),
    }
    forge.add(records[part])
    forge.finds("blob", OTHER)


def test_7_authority_revoked(forge):
    start = forge.cut_at(Started)
    forge.add(Sealing(warrant=forge.warrant(Seal(file="sow/main", revoked=True), start.terms.sow_seal)))
    forge.add(start)
    forge.finds("authority", "revoked")


def test_7_authority_expired(forge):
    start, later = forge.cut_at(Started), datetime(2999, 1, 3, tzinfo=UTC)
    forge.add(start.replace(day=later.date()), time=later)
    forge.finds("authority", "expired")


def test_7_authority_of_a_looser_sow(forge):
    start = forge.cut_at(Started)
    looser = forge.log.blobs.get(start.terms.sow_text).replace(b"src/**", b"'**'")
    forge.add(with_terms(start, sow_text=forge.log.blobs.put(looser)))
    forge.finds("authority", "has changed since it was signed")


def test_7_authority_from_a_stranger(forge, stranger):
    sealed = Warrant.parse(forge.cut_at(Sealing).warrant).subject(Seal)
    forge.add(Sealing(warrant=forge.warrant(sealed, key=stranger)))
    forge.finds("authority", "not an owner's key")


def test_7_authority_leaves_out_the_sealed_ontology(forge):
    start = forge.cut_at(Started)
    forge.add(Sealing(warrant=forge.warrant(Seal(file="sow/ontology/rules", sha256=OTHER))))
    forge.add(start)
    forge.finds("authority", "sealed and missing")


@pytest.mark.parametrize("field", ["sow_seal", "item_seal", "revision"])
def test_7_authority_misnamed(forge, field):
    forge.add(with_terms(forge.cut_at(Started), **{field: OTHER}))
    forge.finds("authority", field)


def test_7_authority_for_another_agent(forge):
    forge.add(forge.cut_at(Started).replace(agent="other"))
    forge.finds("authority", "other")


def test_7_authority_under_another_title(forge):
    forge.add(forge.cut_at(Started).replace(title="Fix a typo"))
    forge.finds("authority", "title")


def test_7_authority_to_lend_a_login(forge):
    forge.add(with_evidence(forge.cut_at(WorkOrder), conduct=Conduct(login=True)))
    forge.finds("authority", "login")


@pytest.mark.parametrize(("permeability", "said"), [("closed", "is closed"), ("owner", "needs an owner")])
def test_7_authority_behind_a_gate(forge, permeability, said):
    gate = f"gates: {{freeze: {{permeability: {permeability}, sows: [main]}}}}"
    forge.add(under_ontology(forge, forge.cut_at(Started), gate))
    forge.finds("authority", said)


@pytest.mark.parametrize(
    ("goal", "advances", "said"),
    [
        ("{m: a}", "{}", "reached its goal"),
        ("{}", "{m: c}", "no transition"),
        ("{x: a}", "{}", "no dimension"),
        ("{}", "{x: a}", "no dimension"),
    ],
)
def test_7_authority_past_a_goal_or_short_of_a_state(forge, goal, advances, said):
    start = under_sow(forge, forge.cut_at(Started), "budget:", f"goal: {goal}\nbudget:")
    forge.add(with_item(forge, under_ontology(forge, start, STEPS), f"advances: {advances}\n"))
    forge.finds("authority", said)


def test_7_authority_to_leave_the_sandbox(forge):
    forge.add(with_evidence(forge.cut_at(WorkOrder), sandbox="none"))
    forge.finds("authority", "no sandbox")


@pytest.mark.parametrize(
    ("lists", "said"),
    [(("changed", "edited"), "out_of_scope"), (("changed",), "edited paths"), ((), "its patch")],
)
def test_8_scope_exceeded(forge, lists, said):
    order = forge.cut_at(WorkOrder)
    patch = forge.log.blobs.get(order.evidence.change.patch)
    wider = forge.log.blobs.put(patch.replace(b"src/greeting.txt", b"README.md") + patch)
    forge.add(with_change(order, patch=wider, **dict.fromkeys(lists, ("README.md", "src/greeting.txt"))))
    forge.finds("scope", said)


@pytest.mark.parametrize(("attempt", "said"), [(3, "allows 2"), (1, "calls itself")])
def test_9_budget_of_attempts_spent(forge, attempt, said):
    order = forge.cut_at(WorkOrder)
    declined(forge, order)
    second = forge.add(order.start.replace(attempt=2))
    declined(forge, order.replace(run=second.id, start=second.body))
    forge.add(order.start.replace(attempt=attempt))
    forge.finds("budget", said)


@pytest.mark.parametrize("cap", ["tokens", "usd", "daily_tokens", "daily_usd", "daily_attempts", "daily_time"])
def test_9_budget_spent(forge, cap):
    order = forge.cut_at(WorkOrder)
    start = under_sow(forge, forge.cut_at(Started), "budget:", f"budget:\n  {cap}: 1")
    spent = Conduct(usage=Usage(input_tokens=1, nano_usd=10**9), ms=1000)
    declined(forge, with_evidence(order, conduct=spent).replace(run=forge.add(start).id, start=start))
    forge.add(start.replace(attempt=2))
    forge.finds("budget", "already spent")


def test_9_budget_of_another_day(forge):
    start = forge.cut_at(Started)
    forge.add(start.replace(day=start.day + timedelta(days=5)))
    forge.finds("budget", "not that day")


def test_9_budget_of_an_occurrence_that_the_item_does_not_have(forge):
    forge.add(forge.cut_at(Started).replace(due=datetime(2020, 1, 1, tzinfo=UTC)))
    forge.finds("budget", "doesn't recur")


@pytest.mark.parametrize(("year", "true"), [(2019, False), (2021, True), (2990, False)])
def test_9_budget_of_an_occurrence_that_is_over_or_to_come(forge, year, true):
    order = forge.cut_at(WorkOrder)
    start = with_item(forge, forge.cut_at(Started), 'schedule: "@yearly"\n').replace(
        due=datetime(2020, 1, 1, tzinfo=UTC)
    )
    deltas = tuple(delta for delta in order.deltas if delta.action != "close")
    declined(forge, order.replace(run=forge.add(start).id, start=start, deltas=deltas))
    forge.add(start.replace(due=start.due.replace(year=year)))
    if true:
        assert forge.findings() == []
    else:
        forge.finds("budget", "over or yet to come")


def test_9_budget_of_a_parked_item(forge):
    start = forge.cut_at(Started)
    forge.add(Control(action="cancel", item="spell"))
    forge.add(start)
    forge.finds("budget", "parked")


def test_10_checks_dropped(forge):
    order = forge.cut_at(WorkOrder)
    order = with_evidence(order, runs=tuple(run for run in order.evidence.runs if run.check != "kept"))
    forge.add(with_grades(order, (grade for grade in order.ruling.checks if grade.id != "kept")))
    forge.finds("checks", "kept")


@pytest.mark.parametrize("change", [{"run": "true"}, {"covers": ("**",)}, {"sealed": True}], ids=str)
def test_10_checks_changed(forge, change):
    order = forge.cut_at(WorkOrder)
    forge.add(with_grades(order, (grade.replace(**change) for grade in order.ruling.checks)))
    forge.finds("checks", "spelt")


def test_10_checks_with_two_results(forge):
    order = forge.cut_at(WorkOrder)
    forge.add(with_evidence(order, runs=(*(run.replace(exit=1) for run in order.evidence.runs), *order.evidence.runs)))
    forge.finds("checks", "two results")


def test_11_verdict_accepted_over_a_failed_check(forge):
    order = forge.cut_at(WorkOrder)
    runs = tuple(run.replace(exit=1) if run.check == "spelt" else run for run in order.evidence.runs)
    forge.add(with_evidence(order, runs=runs))
    forge.finds("verdict", "the evidence gives rejected (goal_failed)")


def test_11_verdict_of_one_check(forge):
    order = forge.cut_at(WorkOrder)
    forge.add(with_grades(order, (grade.replace(before=False) for grade in order.ruling.checks)))
    forge.finds("verdict", "kept, suite")


@pytest.mark.parametrize(
    "delta", [Delta(kind="code", action="apply", value=OTHER), Delta(kind="backlog", action="close", target="other")]
)
def test_11_verdict_proposes_what_it_did_not_earn(forge, delta):
    order = forge.cut_at(WorkOrder)
    forge.add(order.replace(deltas=(*order.deltas, delta)))
    forge.finds("verdict", "earned")


@pytest.mark.parametrize("text", ["title: T\nsow: looser\ntask: T\n", "not an item"])
def test_11_verdict_proposes_an_item_under_other_terms(forge, text):
    order = forge.cut_at(WorkOrder)
    forge.add(order.replace(deltas=(*order.deltas, Delta(kind="backlog", action="add", target="more", value=text))))
    forge.finds("verdict", "not an item under its SOW")


@pytest.mark.parametrize(("target", "said"), [("m", "no transition"), ("mood", "no dimension")])
def test_11_verdict_proposes_a_leap(forge, target, said):
    order = forge.cut_at(WorkOrder)
    start = under_ontology(forge, forge.cut_at(Started), STEPS)
    leap = Delta(kind="state", action="advance", target=target, value="c")
    forge.add(order.replace(run=forge.add(start).id, start=start, deltas=(*order.deltas, leap)))
    forge.finds("verdict", said)


def test_11_verdict_already_met_with_code_that_no_check_saw(forge):
    order = forge.cut_at(WorkOrder)
    order = with_evidence(order, runs=tuple(run.replace(exit=0) for run in order.evidence.runs))
    order = with_grades(order, (grade.replace(before=True) for grade in order.ruling.checks))
    forge.add(order.replace(ruling=order.ruling.replace(verdict="escalated", reason="already_met")))
    forge.finds("verdict", "holds a change")


def test_12_ending_left_out(forge):
    forge.add(forge.cut_at(WorkOrder).start)
    forge.finds("ending", "no ending")


def test_12_ending_of_nothing(forge):
    order = forge.cut_at(WorkOrder)
    forge.add(order)
    forge.add(order)
    forge.finds("ending")


def test_12_ending_still_to_come_is_no_fault(forge):
    forge.cut_at(WorkOrder)
    assert (forge.findings(), audit(forge.log).running) == ([], ("spell",))


def test_13_decision_forged(forge, stranger):
    decision = forge.cut_at(Decision)
    forge.add(decision.replace(warrant=forge.warrant(Warrant.parse(decision.warrant).subject(Choice), key=stranger)))
    forge.finds("decision", "not an owner's key")


def test_13_decision_reworded(forge):
    decision = forge.cut_at(Decision)
    forge.add(decision.replace(warrant=decision.warrant.replace('"time":"2', '"time":"3')))
    forge.finds("decision", "signature")


def test_13_decision_made_twice(forge):
    forge.add(Entry.parse(forge.lines[-1]).body)
    forge.finds("decision", "awaits a decision")


def test_13_decision_to_retry_used_twice(forge):
    last = Entry.parse(forge.lines[-2]).id
    retry = forge.add(Retry(warrant=forge.warrant(Release(item="spell"), last), item="spell")).body
    forge.add(Control(action="cancel", item="spell"))
    forge.add(retry)
    forge.finds("decision", "has been used")


def test_13_decision_merged_is_not_the_one_that_waited(forge):
    decision = forge.cut_at(Decision)
    forge.add(decision.replace(landing=decision.landing.replace(pending=True)))
    forge.add(Merged(item="spell", decision=OTHER, commit=decision.landing.commit))
    forge.finds("decision", "awaits a merge")


def test_13_decision_under_a_revoked_seal(forge):
    decision, seal = forge.cut_at(Decision), Entry.parse(forge.lines[-1]).body.start.terms.sow_seal
    forge.add(Sealing(warrant=forge.warrant(Seal(file="sow/main", revoked=True), seal)))
    forge.add(decision)
    forge.finds("decision", "revoked")


def test_13_decision_under_a_revoked_item(forge):
    order = forge.cut_at(WorkOrder)
    start = forge.cut_at(Started)
    proposal = forge.add(sealed_item(forge, order.replace(start=start)))
    start = proposal.body.start
    forge.add(Sealing(warrant=forge.warrant(Seal(file="backlog/spell", revoked=True), start.terms.item_seal)))
    choice = Choice(proposal=proposal.id, outcome="approved", deltas=(order.deltas[0].digest,))
    forge.add(Decision(warrant=forge.warrant(choice), item="spell"))
    forge.finds("decision", "revoked")


@pytest.mark.parametrize("tree", [None, "0" * 40])
def test_13_decision_lands_no_tree_or_another(forge, tree):
    decision, proposal = forge.cut_at(Decision), Entry.parse(forge.lines[-1])
    choice = Choice(proposal=proposal.id, outcome="approved", deltas=(proposal.body.deltas[0].digest,))
    forge.add(
        Decision(warrant=forge.warrant(choice), item="spell", landing=tree and decision.landing.replace(tree=tree))
    )
    forge.finds("decision", "not one that was checked")


def test_13_decision_lands_what_was_declined(forge):
    decision = forge.cut_at(Decision)
    choice = Choice(proposal=Entry.parse(forge.lines[-1]).id, outcome="declined", reason="No.")
    forge.add(decision.replace(warrant=forge.warrant(choice), closed=None))
    forge.finds("decision", "declined")


def test_13_decision_on_a_moved_base_needs_a_recheck_that_holds(world, tmp_path):
    world.attempt(FIX)
    world.commit({"README.md": "Moved.\n"})
    world.run("approve", "spell")
    world.run("audit")
    forge = Forge(world, tmp_path / "forged")
    decision, recheck = forge.cut_at(Decision), forge.cut_at(Recheck)
    forge.add(decision.replace(recheck=None))
    forge.finds("decision", "not one that was checked")

    forge.cut_at(Decision)
    failed = with_evidence(
        recheck, runs=tuple(run.replace(exit=int(run.check == "spelt")) for run in recheck.evidence.runs)
    )
    forge.add(failed)
    forge.finds("verdict", "goal_failed")

    forge.cut_at(Recheck)
    kept, spelt = recheck.ruling.checks
    grades = (kept, spelt.replace(passed=False, reason="goal_failed"))
    honest = forge.add(
        failed.replace(ruling=recheck.ruling.replace(verdict="rejected", reason="goal_failed", checks=grades))
    )
    forge.add(decision.replace(recheck=honest.id))
    forge.finds("decision", "no recheck of this proposal that holds")


def test_13_decision_in_a_batch_needs_every_member_to_hold_on_its_last_tree(loop, tmp_path):
    loop.task("a")
    loop.task("b")
    loop.run("tick")
    loop.run("approve", "--all")
    first, last = (entry.body for entry in loop.entries(Recheck))
    forge = Forge(loop, tmp_path / "forged")
    decision, elsewhere = forge.cut_at(Decision), first.batch.replace(tree=first.base.tree)
    for rechecks in ([first], [first.replace(batch=elsewhere), last.replace(batch=elsewhere)], [first, last]):
        forge.cut_at(Recheck)
        ids = [forge.add(recheck).id for recheck in rechecks]
        forge.add(decision.replace(recheck=ids[0]))
        if rechecks != [first, last]:
            forge.finds("decision", "no recheck of this proposal that holds")
    assert not forge.findings()
    forge.cut_at(Recheck)
    forge.add(first.replace(returned="checks"))
    forge.finds("verdict", "didn't reject it")
    forge.cut_at(Recheck)
    unknown = Attestation(worker=str(Signer().public), subject=OTHER, signature="")
    forge.add(with_evidence(first, checked=unknown))
    forge.finds("worker")


def test_14_worker_that_no_owner_added(forge):
    unknown = Attestation(worker=str(Signer().public), subject=OTHER, signature="")
    forge.add(with_evidence(forge.cut_at(WorkOrder), checked=unknown))
    forge.finds("worker")


def test_later_rules_ask_for_an_upgrade(forge):
    forge.add(forge.cut_at(WorkOrder).replace(rules=99))
    forge.finds("upgrade")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"work_order:v1", b"work_order:v2"),
        (b"Statement/v1", b"Statement/v2"),
        (b'"ruling":', b'"rulet":1,"ruling":'),
        (b'"stop":"finished"', b'"stop":"bored"'),
        (b'"reason":"contract_met"', b'"reason":"good_enough"'),
    ],
    ids=bytes.decode,
)
def test_what_a_later_version_signed_asks_for_an_upgrade_and_a_forgery_of_it_does_not(forge, old, new):
    payload = forge.add(forge.cut_at(WorkOrder)).envelope.payload.replace(old, new)
    forge.lines[-1] = Envelope.sign(payload, forge.signer)
    forge.finds("upgrade")
    forge.lines[-1] = Envelope.sign(payload, Signer())
    forge.finds("signature")


def oddities(value):
    """The value, with each of its parts in turn replaced by something odd."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: part for name, part in value.items() if name != key}
            yield from (value | {key: odd} for odd in oddities(inner))
    elif isinstance(value, list):
        yield value * 2
        yield from ([*value[:at], odd, *value[at + 1 :]] for at, inner in enumerate(value) for odd in oddities(inner))
    elif isinstance(value, str):
        yield from ("", "../\0\n", OTHER, "0001-01-01", "0001-01-01T00:00:00+23:00")
    else:
        yield from (None, -1, 2**53 - 1)


@pytest.mark.outside
def test_no_signed_oddity_is_a_traceback(forge):
    lines, refused = forge.lines, 0
    for index, line in enumerate(lines):
        for statement in oddities(json.loads(Envelope.parse(line).payload)):
            forge.lines = [*lines[:index], Envelope.sign(canonical(statement), forge.signer)]
            refused += bool(forge.findings())
    assert refused > 500


def test_a_false_ending_is_one_finding_whatever_follows_from_it(forge):
    order = forge.cut_at(WorkOrder)
    declined(forge, order.replace(run=OTHER))
    assert [(finding.index, finding.code) for finding in forge.findings()] == [(3, "ending")]


def test_a_record_that_fails_two_checks_is_one_finding(forge):
    forge.add(forge.cut_at(Started).replace(agent="other", attempt=2))
    forge.finds("authority")


def test_two_lies_are_two_findings(forge):
    order = forge.cut_at(WorkOrder)
    declined(forge, with_evidence(order, sandbox="none"))
    forge.add(order.start.replace(attempt=7))
    assert [(finding.index, finding.code) for finding in forge.findings()] == [(3, "authority"), (5, "budget")]
