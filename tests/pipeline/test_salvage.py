"""However a run is cut short, it gets a witness that audits, and that counts all that it spent."""

import pytest

from agents.scripted import Raw, Say, ScriptedModel, call
from operating import reasons
from sowloop.agents import dispatch
from sowloop.core.errors import BadEvidence, MachineFault
from sowloop.core.usage import Usage
from sowloop.executor import local
from sowloop.executor.journal import Journal

MOVES = (call("write_file", path="src/a.txt", content=""), call("run_checks"), call("finish", summary="Made."))
WORK = Say(calls=tuple(move.calls[0] for move in MOVES))


@pytest.fixture
def model(loop):
    loop.task("a")
    with ScriptedModel(WORK, call("approve", reason="Fine.")) as model:
        loop.agent(api="openai", base_url=model.url, model="scripted", price={"input": 1, "output": 1})
        yield model
    loop.run("audit")


@pytest.fixture
def after(monkeypatch):
    """Has a function do its work, and then raise."""

    def fail_after(owner, name, error):
        def failing(*arguments):
            real(*arguments)
            raise error

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, failing)

    return fail_after


def spent(world):
    return [(order.ruling.reason, order.evidence.usage.tokens) for order in world.orders()]


def test_a_fault_after_an_agent_was_suspended(loop, model, after):
    model.replies = [call("list_files"), Raw(401)]
    after(dispatch, "run_agent", MachineFault("broken"))
    loop.run("tick", code=3)
    assert spent(loop) == [("interrupted", 110)]


def test_a_fault_before_a_suspended_agent_goes_on_counts_nothing_twice(loop, model, after):
    model.replies = [call("list_files"), Raw(401)]
    loop.run("tick")
    loop.run("retry", "a")
    after(Journal, "begin", MachineFault("broken"))
    loop.run("tick", code=3)
    assert spent(loop) == [("agent_fault", 110), ("interrupted", 0)]


def test_a_fault_after_the_review(loop, model, after):
    loop.sow(validation="reviewer")
    after(local.LocalSteps, "review", MachineFault("broken"))
    loop.run("tick", code=3)
    assert spent(loop) == [("interrupted", 220)]


def test_a_death_during_the_review_leaves_the_cost_unknown(loop, model):
    loop.sow(validation="reviewer")
    model.replies = [WORK, lambda turn: engine.kill() or Say(), WORK, call("approve", reason="Fine.")]
    with loop.start("tick") as engine:
        engine.communicate()
    loop.run("tick")
    assert (spent(loop)[0], loop.orders()[0].evidence.usage.cost_usd) == (("interrupted", 110), None)


@pytest.mark.parametrize("error", [BadEvidence("blob", "broken"), MachineFault("broken"), PermissionError("broken")])
def test_a_workspace_that_can_never_be_read(loop, model, after, error):
    after(local, "delivered", error)
    loop.run("tick", code=(1, 3))
    assert spent(loop) == [("interrupted", 110)]
    assert "could not be kept" in loop.orders()[0].evidence.conduct.message


@pytest.mark.parametrize(
    "spoil",
    [
        lambda evidence: evidence.replace(sandbox="none"),
        lambda evidence: evidence.replace(runs=evidence.runs * 2),
        lambda evidence: evidence.replace(conduct=evidence.conduct.replace(login=True)),
        lambda evidence: evidence.replace(conduct=evidence.conduct.replace(ms=-1)),
    ],
)
def test_evidence_that_an_audit_would_refuse_is_never_appended(loop, model, monkeypatch, spoil):
    def judge(steps, evidence):
        monkeypatch.setattr(local.LocalSteps, "judge", real)
        return spoil(real(steps, evidence))

    real, model.replies = local.LocalSteps.judge, [WORK]
    monkeypatch.setattr(local.LocalSteps, "judge", judge)
    loop.run("tick")
    assert (spent(loop)[0], reasons(loop)[1:]) == (("interrupted", 110), ["contract_met"])
    assert "the evidence was refused" in loop.orders()[0].evidence.conduct.message


def test_spending_past_what_a_record_can_hold(loop, model, monkeypatch):
    def judge(steps, evidence):
        steps.control.meter.charge(Usage(input_tokens=2**53 - 1))
        return real(steps, evidence)

    real = local.LocalSteps.judge
    monkeypatch.setattr(local.LocalSteps, "judge", judge)
    loop.run("tick")
    assert (reasons(loop), loop.orders()[0].evidence.usage.input_tokens) == (["contract_met"], 2**53 - 1)
