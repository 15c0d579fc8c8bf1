"""The moves that are legal in a workspace, and what each does."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from sowloop.agents.assignment import AgentRole, Stopped
from sowloop.agents.builtin import declared, files
from sowloop.agents.builtin.effects import EffectRefused, Effects, enforce
from sowloop.agents.trace import Tracer, TraceStep, ms_since
from sowloop.agents.world import Consequence, Move, parameters
from sowloop.core.records.evidence import Conduct
from sowloop.core.terms.schema import ItemKind
from sowloop.core.text import abbreviate, clip
from sowloop.workspace.session import Cancelled

RUN_SECONDS = 600
MAX_COMMAND = 100_000  # bytes; Linux refuses one argument of 128 KiB

_TEXTS = {"type": "array", "items": {"type": "string"}}
_CHECK = parameters(id="A short name.", run="A shell command that fails until the task is done.")
_ITEM = parameters(
    ("checks", "id", "after"),
    title="One line.",
    task="What to do.",
    checks={"type": "array", "items": _CHECK},
    id="A short name, for `after` in the other entries.",
    after=_TEXTS,
)
_STATE = parameters(dimension="Its name.", state="The state that it has reached.")
_PROCEDURE = parameters(("traps",), question="What it answers.", steps=_TEXTS, traps=_TEXTS)
_CONSTRAINT = parameters(
    ("violated_by",),
    id="A short name.",
    claim="What must always hold.",
    run="A command that fails if it doesn't.",
    covers=_TEXTS,
    violated_by="A command that breaks it.",
)
_PROPOSALS = {
    "backlog": {"type": "array", "items": _ITEM},
    "lessons": _TEXTS,
    "state": {"type": "array", "items": _STATE},
    "procedures": {"type": "array", "items": _PROCEDURE},
    "constraints": {"type": "array", "items": _CONSTRAINT},
}
_PROPOSE = Move(
    "propose",
    "Propose follow-up work, a change of state, or something for later runs to know. An owner decides on each."
    " To split a task that is too large, change no file, give its parts as `backlog`, and finish.",
    parameters(tuple(_PROPOSALS), **_PROPOSALS),
    essential=True,
)
_ESCALATE = Move(
    "escalate",
    "Stop, and hand the work to a human, when it can't be done under these terms.",
    parameters(reason="What is in the way, and what you need."),
    essential=True,
)
_FINISH = Move("finish", "Hand in your work.", parameters(summary="What you changed, and why."))
_FINISH_TESTS = Move(
    "finish",
    "Hand in your tests, whether they pass or fail.",
    parameters(
        ("interface", "kind"),
        summary="What your tests show, and what you left open.",
        interface="The new or changed names and signatures that they rely on.",
        kind={"type": "string", "enum": list(get_args(ItemKind))},
    ),
)
_DISPUTE = Move(
    "dispute",
    "Hand in your work though it fails an independent test, because that test is wrong.",
    parameters(summary="What you changed, and why.", reason="Which test is wrong, and why."),
)
_OPINIONS = (
    Move("approve", "The change does the task, honestly.", parameters(reason="In a sentence or two.")),
    Move(
        "object", "The change is wrong, or a person should look at it.", parameters(reason="What is wrong, and where.")
    ),
)


class Repository:
    """A workspace as a `World`. A worker can finish only while the checks pass on its work as it stands.

    A test writer, and a worker that disputes the writer's tests, must have run the checks, which may have failed. A
    reviewer ends by approving or objecting.
    """

    def __init__(
        self,
        effects: Effects,
        run_checks: Callable[[], tuple[bool, str]],
        tracer: Tracer,
        role: AgentRole = "worker",
        may_dispute: bool = False,
    ) -> None:
        self._role, self._may_dispute = role, may_dispute
        self._effects = effects
        self._run_checks = run_checks
        self._tracer = tracer
        self._first = self._tree = effects.session.tree()
        self._moves: list[Move] = []  # until the next move, which is all that can change them

    def observe(self) -> str:
        """Say which files have changed, and how the checks last went."""
        checked = self._checked()
        checks = "haven't run on this tree."
        if checked:
            checks = f"fail:\n{checked.text}" if checked.fault else "pass."
        changed = abbreviate(self._effects.session.changed(self._first), 50) or "nothing"
        return f"Changed so far: {changed}.\nThe checks {checks}"

    def moves(self) -> Sequence[Move]:
        """Return the built-in and declared tools, with those that aren't legal now withheld."""
        self._moves = self._moves or self._legal()
        return self._moves

    def act(self, move: str, arguments: Mapping[str, Any]) -> Consequence:
        """Call a tool between the SOW's `before_tool` and `after_tool` hooks."""
        self._moves = []
        call = {"tool": move, "arguments": arguments}
        try:
            declared.run_hooks(self._effects, self._tracer, "before_tool", call)
            if not self._effects.contract.sow.hooks.after_tool:
                return self._attempt(move, arguments)
            before = self._effects.session.tree()
            consequence = self._attempt(move, arguments)
            if not consequence.asks:
                result = {"result": self._tracer.redact(consequence.text), "ok": not consequence.fault}
                self._after(call | result, before)
            return consequence
        except EffectRefused as refused:
            return refused.consequence

    def _legal(self) -> list[Move]:
        effects = self._effects
        extra = [declared.move_for(effects, name, tool) for name, tool in effects.contract.sow.tools.items()]
        self._tree = effects.session.tree()
        checked = self._checked()
        endings = self._endings(checked)
        return [
            *files.MOVES,
            Move(
                "run",
                "Run a shell command at the root of the repository, in a sandbox.",
                parameters(command="For sh -c."),
                withheld="" if effects.policy.can_run else "no permission allows any command",
            ),
            *(move for move in extra if all(move.name != ending.name for ending in endings)),  # one to a name
            *(() if self._role == "reviewer" else (_PROPOSE, _ESCALATE)),
            Move(
                "run_checks",
                "Run the checks of the contract on your work as it stands.",
                verifies=True,
                withheld="nothing has changed since the checks last ran" if checked else "",
            ),
            *endings,
        ]

    def _endings(self, checked: TraceStep | None) -> list[Move]:
        """Return the moves that hand the work in."""
        unchecked = "" if checked else "the checks haven't run on your work as it stands"
        if self._role == "reviewer":
            return list(_OPINIONS)
        if self._role == "test_writer":  # for some kinds of item it rightly writes nothing
            return [replace(_FINISH_TESTS, withheld=unchecked if self._tree != self._first else "")]
        finish = replace(_FINISH, withheld="the checks fail" if checked and checked.fault else unchecked)
        return [finish, replace(_DISPUTE, withheld=unchecked)] if self._may_dispute else [finish]

    def _checked(self) -> TraceStep | None:
        """Return the last run of the checks, if it was on the tree as it stands."""
        last = next((step for step in reversed(self._tracer.steps) if step.kind == "check"), None)
        return last if last and last.tree == self._tree else None

    def _attempt(self, move: str, arguments: Mapping[str, Any]) -> Consequence:
        try:
            return self._perform(move, arguments)
        except EffectRefused as refused:
            return refused.consequence

    def _perform(self, move: str, arguments: Mapping[str, Any]) -> Consequence:
        match move:
            case "run":
                return self._run(arguments["command"])
            case "run_checks":
                return self._check()
            case "finish":
                return self._finish(arguments)
            case "dispute" if self._may_dispute:
                if not arguments["reason"].strip():
                    raise EffectRefused("Say which test is wrong, and why.", "bad_arguments")
                return self._finish(arguments)
            case "approve" | "object" if self._role == "reviewer":
                return Consequence(arguments["reason"], ends="done")
            case "propose":
                return Consequence("Noted. It goes to an owner with your work.")
            case "escalate":
                return Consequence(arguments["reason"].strip() or "No reason was given.", ends="gave_up")
        tool = self._effects.contract.sow.tools.get(move)
        if tool:
            return declared.call_tool(self._effects, self._tracer, move, tool, arguments)
        try:
            return Consequence(files.TOOLS[move](self._effects, **arguments))
        except OSError as error:  # its own text would show the host's path
            return Consequence(f"{arguments.get('path', '.')}: {error.strerror}.", "failed")

    def _run(self, command: str) -> Consequence:
        if "\0" in command or len(command.encode()) > MAX_COMMAND:
            raise EffectRefused("The command is too long, or holds a NUL.", "bad_arguments")
        permit = self._effects.policy.command(command)
        if permit.decision == "ask" and len(command) > declared.MAX_CALL:
            why = f"An owner must read this command, so keep it to {declared.MAX_CALL} characters."
            raise EffectRefused(why, "denied")
        enforce(permit, f"run({command})")
        return self._effects.run(command, RUN_SECONDS)

    def _check(self) -> Consequence:
        began, tree = time.monotonic(), self._effects.session.tree()
        try:
            green, why = self._run_checks()
        except Cancelled:  # the run must still say what it spent
            raise Stopped(Conduct(halt="cancelled")) from None
        consequence = Consequence(why or "The checks pass.", None if green else "failed")
        if not self._effects.run_limits.cancel.is_set():  # checks that were cut short say nothing of the tree
            text = clip(self._tracer.redact(consequence.text), 2000)
            self._tracer.add("check", tree=tree, text=text, fault=consequence.fault, ms=ms_since(began))
        return consequence

    def _finish(self, arguments: Mapping[str, Any]) -> Consequence:
        declared.run_hooks(self._effects, self._tracer, "before_finish", {"tool": "finish", "arguments": arguments})
        if self._effects.session.tree() != self._tree:
            raise EffectRefused("A hook changed the files, so run the checks again.", "blocked")
        return Consequence(arguments["summary"], ends="done")

    def _after(self, call: dict[str, Any], before: str) -> None:
        try:
            declared.run_hooks(self._effects, self._tracer, "after_tool", call)
        except EffectRefused:
            self._effects.session.restore(before, self._effects.session.changed(before))
            raise
