"""Name the layer that is to blame for a failure, from the verdict and the trace. It is advice, and binds nothing.

harness   a tool, a permission or context was missing
loop      the run stopped before it had proof, or worked on past success
graph     steps came in the wrong order
ontology  a check is absent, or can't fire
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from sowloop.agents.trace import TraceStep
from sowloop.core.encoding import Record
from sowloop.core.records.evidence import Conduct
from sowloop.core.records.ruling import Grade
from sowloop.core.rules.independent import GRADE
from sowloop.core.state.progress import RATIFY
from sowloop.core.text import abbreviate, count

Layer = Literal["harness", "loop", "graph", "ontology"]

_EDITS = ("edit_file", "write_file", "delete_file")
_NO_FAILURE = ("interrupted", "paused", "cancelled", "needs_judgement", "tests_changed", "independently_tested")
_LIMITS = {"time_limit": "time", "turn_limit": "turns", "spend_limit": "tokens or usd"}

_BY_REASON: dict[str, tuple[Layer, str, str]] = {
    "setup_failed": (
        "harness",
        "setup or a service failed on the base",
        "repair it, or grant it the hosts that it needs",
    ),
    "agent_fault": ("harness", "the agent couldn't start, or reach its model", "run `sowloop doctor`"),
    "permission_asked": ("harness", "a call needs an owner's leave", "allow it with `sowloop retry --allow`"),
    "bad_deliverable": ("harness", "the agent left what git can't store", "ignore its build output in .gitignore"),
    "out_of_scope": ("harness", "the agent changed paths outside its scope", "widen `scope`, or say so in the task"),
    "check_broken": ("ontology", "a check can't run, or can't fail", "run `sowloop doctor`, and repair the check"),
    "base_red": ("ontology", "a guard fails before any work", "repair the base, or give the guard a `report`"),
    "already_met": ("ontology", "the goal passes before any work", "give the item a check that fails until it is done"),
    "uncovered": ("ontology", "no sealed check covers part of the change", "add a check that `covers` those paths"),
    "self_tested": ("ontology", "the only goal is the agent's own test", "give the item a check of yours"),
    "untested": ("ontology", "no test shows that the change is right", "give the task an example, or the item a check"),
    "disputed": (
        "ontology",
        "the work and the independent tests disagree",
        "read both, and say in the task which holds",
    ),
    "flaky": ("ontology", "a check gave two results on one tree", "make the check deterministic"),
    "flagged": ("ontology", "the checks passed a suspect change", "add a hidden check that tests from outside"),
    "reviewer_objects": (
        "ontology",
        "the checks passed, and the reviewer didn't",
        "read why; a fair objection needs a check",
    ),
}


class Diagnosis(Record):
    """Why a run failed, in which layer, and what an owner could change."""

    layer: Layer
    finding: str
    fix: str


def diagnose(
    reason: str, conduct: Conduct, steps: Sequence[TraceStep], grades: Sequence[Grade] = ()
) -> Diagnosis | None:
    """Return the likeliest cause of a run's failure, or None if it didn't fail, from its ruling's reason and grades."""
    if reason in _NO_FAILURE or conduct.call == RATIFY or (reason == "contract_met" and conduct.stop == "finished"):
        return None
    if conduct.stop == "finished" and any((grade.id, grade.reason) == (GRADE, reason) for grade in grades):
        fix = "the next attempt is shown them; if they are wrong, say in the task what is meant"
        return Diagnosis(layer="loop", finding="the work fails the tests that another agent wrote for it", fix=fix)
    layer, finding, fix = _BY_REASON.get(reason) or next(_findings(reason, conduct, steps))
    return Diagnosis(layer=layer, finding=finding, fix=fix)


def _findings(reason: str, conduct: Conduct, steps: Sequence[TraceStep]) -> Iterator[tuple[Layer, str, str]]:
    """Yield the possible causes, the likeliest first."""
    tools = [step for step in steps if step.kind == "tool"]
    green = next((index for index, step in enumerate(steps) if step.kind == "check" and not step.fault), None)
    if tools and tools[-1].ends == "done":
        finding = "the checks that the agent could run passed, and others failed"
        yield "ontology", finding, "add a visible check, or a line in the task, for what those demand"
    if reason == "contract_met" or (green is not None and conduct.asked is None):
        after = sum(step.kind == "tool" and step.tool in _EDITS for step in steps[green or len(steps) :])
        finding = "the work was done, and the agent didn't stop"
        if after:
            finding = f"the checks passed, and the agent made {count(after, 'more edit')}"
        yield "loop", finding, "say in the task that green checks are the end"
    yield from _missing_means(tools, steps)
    yield from _wrong_order(tools)
    if reason == "agent_asked":
        yield "harness", "the agent lacked something, and asked for it", "answer in the item's task, then retry"
    if conduct.stop == "crashed":
        finding = conduct.message or "the agent crashed"
        yield "harness", finding, "read its output with --full; raise `limits` if it was cut off"
    limit = _LIMITS.get(conduct.stop or "")
    if limit:
        yield "loop", "the budget ran out before the checks passed", f"raise the budget's {limit}, or split the item"
    if conduct.stop == "stuck":
        yield "loop", f"the agent stopped making progress: {conduct.message}", "set `retry_with` to a stronger model"
    finding = "the agent stopped before the checks passed"
    yield "loop", finding, "have it run the checks before it stops, as the built-in agent must"


def _missing_means(tools: list[TraceStep], steps: Sequence[TraceStep]) -> Iterator[tuple[Layer, str, str]]:
    unknown = list(dict.fromkeys(step.tool for step in tools if step.fault == "unknown_tool"))
    if unknown:
        finding = f"the agent wanted a tool that it doesn't have: {abbreviate(unknown)}"
        yield "harness", finding, "declare it in the SOW's `tools`"
    denied = [step for step in tools if step.fault == "denied" or (step.fault, step.tool) == ("not_offered", "run")]
    if denied:
        finding = f"{count(len(denied), 'call')} lacked permission. {denied[-1].text[:200]}"
        yield "harness", finding, "allow it in `permissions` or `scope`, if it should be"
    missing = [step for step in tools if step.text.endswith("[exit 127]")]
    if missing:
        finding = f"a program is missing from the sandbox: {missing[-1].text[:200]}"
        yield "harness", finding, "add its folder to `path` in sowloop.yaml"
    replies = [step for step in steps if step.kind == "model" and step.role == "player"]
    if replies and replies[-1].fault == "truncated":
        yield "harness", "the model's replies were cut off", "raise the agent's `reply_tokens`"
    if any(step.kind == "compaction" for step in steps):
        yield "harness", "the work outgrew the model's context", "split the item, or use a model with a larger window"


def _wrong_order(tools: list[TraceStep]) -> Iterator[tuple[Layer, str, str]]:
    early = [step for step in tools if step.fault == "not_offered" and step.tool not in ("finish", "run_checks")]
    if early:
        finding = f"{early[-1].tool} was called before its turn"
        yield "graph", finding, "give the order of steps in the task, or in a mode"
    blocked = [step for step in tools if step.fault == "blocked"]
    if blocked:
        finding = f"a hook blocked {blocked[-1].tool}, for a step that should have come first"
        yield "graph", finding, "give what the hook demands in the task"
    reads = (index for index, step in enumerate(tools) if step.tool in ("read_file", "search", "run"))
    first_look = next(reads, len(tools))
    if any(step.tool == "edit_file" and step.fault == "failed" for step in tools[:first_look]):
        yield "graph", "the agent edited before it read", "use a mode, or an `orchestrator`, that reads first"
