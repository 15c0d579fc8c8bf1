"""The `trace` command: each step of an agent's run, and the diagnosis of a run that failed."""

import sys
import time
from datetime import tzinfo
from typing import Any

from click import option

from sowloop.agents.trace import TraceStep
from sowloop.cli.options import command, id_argument, json_option
from sowloop.cli.output import Part, Styled, complain, say, say_block, say_json, shorten
from sowloop.core.text import clip, count, uncoloured
from sowloop.core.usage import Usage
from sowloop.executor.journal import Traced, traced
from sowloop.log.index import LogIndex
from sowloop.review.effort import price
from sowloop.review.runs import in_words
from sowloop.review.summary import MAX_OUTPUT
from sowloop.review.wording import label_of, layer, meaning_of
from sowloop.scheduler.control import is_alive
from sowloop.store.project import Project

WIDTH = 110  # characters of a step's text, without --full
_INDENT = " " * 21
_ROUTINE = ("request", "call", "leave")  # each is followed by a step that says more


@command(example="trace fix-add")
@id_argument
@option("--full", is_flag=True, help="print every step, with all of its text")
@option("--follow", "-f", is_flag=True, help="print steps as they come, until the run ends")
@json_option
def trace_command(id: str, full: bool, follow: bool, json: bool) -> None:
    """Show each step that an agent took in a run, and where a failed run went wrong."""
    index = LogIndex(Project.find())
    trace, zone = traced(index, id), index.project.zone
    shown: set[TraceStep] = set()
    dead = False
    while True:
        for step in trace.steps:
            if step.replace(role=None) not in shown:  # the witness may give a step another role
                if json:
                    say_json(_as_json(step))
                else:
                    _show(_worded(step, trace, index.project, full=full), zone, full=full)
        shown.update(step.replace(role=None) for step in trace.steps)
        if trace.order or not follow or dead:
            break
        sys.stdout.flush()
        time.sleep(0.5)
        dead = not is_alive(index.project)  # asked first, so that a run which ends meanwhile is seen to
        trace = traced(index, trace.run)
    if trace.pruned:
        complain("the agent's own steps have been pruned, or weren't published")
    if not json:
        _conclude(trace, index.project)
    elif trace.diagnosis:
        say_json({"kind": "diagnosis", **trace.diagnosis.plain()})


def _worded(step: TraceStep, trace: Traced, project: Project, *, full: bool) -> TraceStep:
    """Return a check's step with what its run showed, and with its output if it is to blame or all is wanted."""
    run = trace.checks.get(step)
    if not (run and trace.order):
        return step
    says, blamed = in_words(trace.order, run)
    output = clip(project.blobs.text(run.output), MAX_OUTPUT) if blamed or full else ""
    return step.replace(arguments=says, text=output, fault=step.fault if blamed else None)


def _show(step: TraceStep, zone: tzinfo, *, full: bool) -> None:
    step = step.replace(text=uncoloured(step.text))
    if full:
        say(*_heading(step, step.arguments, zone))
        if step.text.strip():
            say_block(step.text, indent=_INDENT)
    elif step.kind not in _ROUTINE and (step.name or step.kind != "check"):  # run_checks says the same
        say(*_heading(step, shorten(step.arguments, WIDTH), zone))
        if step.text.strip() and step.kind != "start":
            say(_INDENT, Styled(shorten(step.text, WIDTH), "dim"))


def _heading(step: TraceStep, arguments: str, zone: tzinfo) -> list[Part]:
    costs = [f"{step.ms / 1000:.1f}s" if step.ms >= 50 else "", _cost(step.usage) if step.usage.tokens else ""]
    words = [
        Styled(f"{step.time.astimezone(zone):%H:%M:%S %Z} {step.kind:<7}", "dim"),
        Styled(step.role if step.role and step.role != "player" else "", "cyan"),
        Styled(step.tool or step.name or step.model, "bold"),
        Styled(step.name if step.kind == "hook" else arguments, ""),
        Styled(f"offered {', '.join(step.offered)}" if step.offered else step.stop, ""),
        Styled(f"[{step.fault}]" if step.fault else "", "red"),
        Styled(f"({', '.join(filter(None, costs))})" if any(costs) else "", "dim"),
    ]
    return [part for word in words if word.text for part in (" ", word)][1:]


def _as_json(step: TraceStep) -> dict[str, Any]:
    fields = step.replace(opaque="", usage=Usage(), calls=tuple(call.replace(opaque="") for call in step.calls)).plain()
    if step.kind == "model" or step.usage.calls:
        usage = step.usage
        fields |= usage.whole("input_tokens", "cached_tokens", "output_tokens")
        fields |= {"tokens": usage.tokens, "cost_usd": usage.cost_usd}
    return fields


def _cost(usage: Usage) -> str:
    return f"{count(usage.tokens, 'token')}, {price(usage)}"


def _conclude(trace: Traced, project: Project) -> None:
    say()
    item = Styled(trace.item, "bold")
    if not trace.order:
        if is_alive(project):
            say(item, " is still running; --follow prints the rest as it comes.")
        else:
            say(item, " was cut short: its engine has died. The next tick takes it up.")
        return
    usage = trace.order.evidence.usage
    spent = f" ({count(usage.calls, 'model call')}, {_cost(usage)})" if usage.calls else ""
    say(item, ": ", Styled(*label_of(trace.order)), f": {meaning_of(trace.order)}", Styled(spent, "dim"))
    found = trace.diagnosis
    if found:
        say("Look at ", Styled(layer(found.layer), "bold"), f": {found.finding.rstrip('.')}.")
        say(f"Likely fix: {found.fix}.")
