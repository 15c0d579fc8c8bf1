"""A run, played step by step: live from its journal, or afterwards from its witness."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from starlette.responses import Response

from sowloop.agents.trace import TraceStep
from sowloop.core.text import clip, count, uncoloured
from sowloop.executor.journal import Traced, traced
from sowloop.review.effort import price
from sowloop.review.runs import in_words
from sowloop.review.wording import label_of, meaning_of
from sowloop.scheduler.control import is_alive
from sowloop.store.blobs import Blobs
from sowloop.web.page import Page

STAGES = {
    "request": "Request",
    "offer": "Moves offered",
    "reply": "Model's reply",
    "intercept": "Call intercepted",
    "execute": "Execution",
    "result": "Result fed back",
    "complete": "Completion",
}
"""One turn of the loop, in order. A frame that belongs to none of these has the stage `aside`."""

BATCH, MAX_TEXT = 500, 8000
_STOPPED = ("unknown_tool", "not_offered", "bad_arguments", "denied", "blocked")  # such a call never ran


class Frame(NamedTuple):
    """One screen of the player. A step of a trace makes one or two."""

    stage: str
    title: str
    step: TraceStep
    text: str = ""
    moves: tuple[str, ...] = ()
    fault: str | None = None
    output: str | None = None  # the blob that holds its text

    @property
    def key(self) -> str:
        """What tells it from the others, both while the run is live and in its witness."""
        return f"{self.stage}-{self.step.time.timestamp()}"

    @property
    def facts(self) -> str:
        """The role, the model, the time and the cost, in one line."""
        step, usage = self.step, self.step.usage
        timed = step.ms and self.stage in ("reply", "execute", "aside")
        spent = (count(usage.tokens, "token"), price(usage)) if usage.tokens else ()
        role = step.role if step.role != "player" else ""
        return ", ".join(filter(None, (role, step.model, f"{step.ms / 1000:.2f} s" if timed else "", *spent)))


def run_page(page: Page) -> Response:
    """Show the player, with the first batch of frames."""
    return _render(page, "run.html")


def more_frames(page: Page) -> Response:
    """Return the next batch of frames, for the player to append."""
    return _render(page, "frames.html")


def _render(page: Page, template: str) -> Response:
    project, start = page.context.project, page.number("start")
    alive = is_alive(project)  # asked first, so that a run which ends meanwhile is not taken for one that died
    trace = traced(page.context.index, page.name)
    frames = list(_frames(trace))
    batch = [_with_text(frame, project.blobs) for frame in frames[start : start + BATCH]]
    life = "ended" if trace.order else "live" if alive or is_alive(project) else "died"
    more = start + BATCH < len(frames)
    return page.render(template, trace=trace, frames=batch, life=life, more=more, stages=STAGES)


def _frames(trace: Traced) -> Iterator[Frame]:
    order = trace.order
    for step in trace.steps:
        run = trace.checks.get(step) if step.kind == "check" else None
        if order and run:
            says, blamed = in_words(order, run)
            yield Frame("aside", f"{run.check} {says}", step, fault="failed" if blamed else None, output=run.output)
        else:
            yield from frames_of(step)
    if order and trace.steps:
        label, end = label_of(order), TraceStep(kind="end", time=max(step.time for step in trace.steps))
        yield Frame("verdict", f"{label.text.capitalize()}: {meaning_of(order)}", end)


def _with_text(frame: Frame, blobs: Blobs) -> Frame:
    text = blobs.text(frame.output).strip() or "It printed nothing." if frame.output else frame.text
    return frame._replace(text=clip(uncoloured(text), MAX_TEXT))


def frames_of(step: TraceStep) -> Iterator[Frame]:
    """Yield the frames that show one step of a trace."""
    match step.kind:
        case "start":
            yield Frame("request", f"{step.name} is given the task", step, step.text)
        case "request":
            yield Frame("request", "The model is asked for a move", step, step.text)
            if step.offered:
                yield Frame("offer", f"Offered {count(len(step.offered), 'move')}", step, moves=step.offered)
        case "model":
            chose = ", ".join(call.tool for call in step.calls)
            said = "\n\n".join(filter(None, (step.text, *(f"{call.tool} {call.arguments}" for call in step.calls))))
            title = f"The model chooses {chose}" if chose else "The model replies"
            yield Frame("reply", title, step, said, (), step.fault)
        case "call":
            yield Frame("intercept", f"Intercepted {step.tool}", step, _spread(step.arguments))
        case "tool":
            if step.fault not in _STOPPED:
                yield Frame("execute", f"Ran {step.tool}", step, _spread(step.arguments))
            verb = "Refused" if step.fault in _STOPPED else "Result of"
            yield Frame("result", f"{verb} {step.tool}", step, step.text, (), step.fault)
        case "end":
            yield Frame("complete", f"The agent stops: {step.stop}", step, step.text)
        case _:
            title = " ".join(filter(None, (step.kind.capitalize(), step.name, step.tool)))
            yield Frame("aside", title, step, step.text, step.offered, step.fault)


def _spread(arguments: str) -> str:
    """Format a call's arguments one under another, with a file's text as lines. They may be broken JSON."""
    try:
        given = {key: str(value) for key, value in json.loads(arguments).items()}
    except (ValueError, AttributeError, RecursionError):
        return arguments
    return "\n".join(f"{key}:\n{text}" if "\n" in text else f"{key}: {text}" for key, text in given.items())
