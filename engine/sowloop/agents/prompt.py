"""Write the prompt of a work order, and of each step of a mode."""

from collections.abc import Sequence
from dataclasses import dataclass

from sowloop.agents.outbox import DROPPED
from sowloop.checks.wording import MAX_OUTPUT, failures
from sowloop.core.records.evidence import Evidence, IndependentTests, Review
from sowloop.core.records.kinds import StepTaken, WorkOrder
from sowloop.core.rules.independent import GRADE
from sowloop.core.state.progress import RATIFY
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.ontology.modes import Mode
from sowloop.core.terms.schema import ItemKind
from sowloop.core.text import abbreviate, clip
from sowloop.store.blobs import Blobs
from sowloop.workspace.services import describe_services

_OUTBOX = """\
You may write YAML or JSON to the file that $SOWLOOP_OUTBOX names:
- `summary`: what you changed and why, in a few sentences, for the reviewer.
- `escalate`: why this can't be done as asked. Do that, rather than work around a check.
- `backlog`: follow-up work that you noticed, as a list of `title` and `task`. To split a task that is too large for \
one change, change no file and list its parts here, each with an `id`, and with `after` for the ids that it needs.
- `lessons`: a list of things that the next agent here should know.
- `procedures`: how to do something here, as a list of `question`, `steps` and `traps`.
- `constraints`: rules that should always hold, as a list of `id`, `claim`, `run`, `covers` and `violated_by`.
- `state`: `dimension: state`, if your work makes a declared transition.
An owner decides on each proposal."""

_LEAKED = """\
Your changes to {} were thrown away, because they held a secret that was lent to you: a granted variable, a value \
from a granted file, a login or a key. Have the code read it when it runs, and write it nowhere, not even encoded."""

_LEFT_OUT = """\
These new files were left out of your work, and the checks ran without them: {}. Git ignores them, or they are \
compiled, or the checks write them too. If the work needs one, give it another name or place."""

_UNMERGED = """\
The code has changed since earlier work on this task was done, and this part of that work no longer merges. It is not \
in the workspace. Make the same change to the code as it is now:"""

_REBUILT = "That work had passed, and was then moved onto code that has changed since."
_STRAYS = "Those paths have been put back as they were. The rest of that work is kept."

SCRATCH = "Put scratch files in /tmp, or delete them: all that you leave in the repository is taken as your work."

_OLD_TESTS = """\
An old test may expect the very behaviour that the task asks you to change. Don't bend the code to suit it: {}."""

_BLIND = """\
Another agent has written tests from the same task. You can't see or run them, and they will judge your work, so do \
all that the task says, its edge cases included, and not only its example."""

_DISPUTE = """\
They were written by a model, and may be wrong. If they are right, mend your work. If one expects what the task \
doesn't ask for, neither bend your work to it nor edit it: leave your work as it should be, and give `dispute`, with \
the test's name and your reason. A person then decides."""

_KINDS: dict[ItemKind | None, str] = {
    "change": "This is a change of behaviour. Add tests of your own that fail without it and pass with it.",
    "refactor": "This is a refactoring. Keep what the code does exactly as it is, in its edge cases too.",
    "tests": "This task is to add tests. Change no source. They should pass now, and fail if the code were wrong.",
    "other": "No test can show this work, so add none. A person will read it.",
}
_CHANGES = {"tests": "Change only tests.", "source": "Change no test.", "nothing": "Change no file."}
_EXPECTED: dict[str | None, str] = {
    "checks_pass": "the checks above must pass.",
    "new_test_fails": "a test that is new, or that passed before, must fail.",
}


@dataclass(frozen=True)
class PromptInputs:
    """What a prompt is written from."""

    contract: Contract
    baseline: Evidence
    previous: WorkOrder | None = None  # its last attempt
    leaked: tuple[str, ...] = ()  # paths whose edits an interrupted run lost, since they held a secret
    carried: bool = False  # the workspace holds earlier work
    unmerged: str = ""  # the patch of the earlier work that no longer merges
    word: str = ""  # from the owner
    answers: tuple[str, ...] = ()  # blobs: from the item's issue
    reviews: tuple[str, ...] = ()  # blobs: from its pull request
    background: str = ""  # from the ontology
    independent: IndependentTests | None = None
    objection: Review | None = None  # its tests fail on the last attempt, and are in the workspace
    outbox: bool = True  # false where tools stand in for it


def compose(inputs: PromptInputs, blobs: Blobs) -> str:
    """Return the prompt in Markdown, with a heading for each section that has something to say."""
    sow, item = inputs.contract.sow, inputs.contract.item
    scope = f"{describe_scope(inputs.contract)}A change to any other path rejects all of your work. {SCRATCH}"
    return markdown(
        (item.title, item.task),
        (f"The wider work: {sow.title}", sow.intent),
        ("The kind of work", _KINDS.get(_kind(inputs), "") if sow.scope.tests or item.kind != "change" else ""),
        ("Names and signatures to provide", inputs.independent.interface if inputs.independent else ""),
        ("Background", inputs.background),
        ("Scope", scope),
        ("Services", describe_services(sow.services)),
        ("How your work is judged", _contract(inputs, blobs)),
        ("Independent tests", _independent(inputs, blobs)),
        ("A reviewer objects", _objection(inputs)),
        ("Earlier work", _earlier(inputs, blobs)),
        ("From the owner", inputs.word),
        ("From the issue", "\n\n".join(map(blobs.text, inputs.answers))),
        ("From the pull request", "\n\n".join(map(blobs.text, inputs.reviews))),
        ("Reporting", _OUTBOX if inputs.outbox else ""),
    )


def markdown(*sections: tuple[str, str]) -> str:
    """Join titles and bodies into a prompt, leaving out each section that has no body."""
    return "\n\n".join(f"# {title}\n\n{body.strip()}" for title, body in sections if body) + "\n"


def invites_dispute(prompt: str) -> bool:
    """Say whether a prompt tells its worker that it may dispute the tests that another agent wrote."""
    return _DISPUTE in prompt


def for_step(prompt: str, mode: Mode, name: str, earlier: Sequence[StepTaken], blobs: Blobs) -> str:
    """Return the prompt of a work order, narrowed to one step of its mode."""
    step = mode.steps[name]
    lines = [f"# This step: {name}\n\nThe work is done in steps, and you do this one only.\n\n{step.task}\n"]
    if step.changes != "anything":
        lines.append(f"- {_CHANGES[step.changes]} Otherwise the step fails, and your changes are undone.")
    for guard in step.guards:
        lines.append(f"- When you stop, {_EXPECTED.get(guard.expect) or f'this must exit 0: {guard.run}'}")
    if earlier:
        lines.append("\n## Earlier steps\n\nThe workspace holds their work.\n")
    for taken in earlier[-10:]:
        said = f": {taken.evidence.conduct.message}" if taken.evidence.conduct.message else ""
        lines.append(f"- {taken.name} " + (f"failed: {taken.fault}" if taken.fault else f"passed{said}"))
    if earlier and earlier[-1].fault:
        last = earlier[-1]
        output = blobs.text(last.detail or (last.evidence.conduct.output if last.actor == "command" else None))
        lines.append(f"\n{clip(output, 2 * MAX_OUTPUT)}")
    return f"{prompt}\n" + "\n".join(lines).rstrip() + "\n"


def describe_scope(contract: Contract) -> str:
    """Return a line for each set of paths that an agent may or may not change."""
    scope, item = contract.sow.scope, contract.item
    labelled = {
        "You may change": scope.write,
        "For this task, only within": item.scope,
        "You may add tests in": scope.tests,
        "These are documents, which no check reads; keep them true": scope.prose,
        "Never change": scope.protect,
        "These tests came with the task; leave them as they are": tuple(contract.files),
    }
    return "".join(f"{label}: {', '.join(globs)}\n" for label, globs in labelled.items() if globs)


def describe_checks(checks: Sequence[Check], *more: str) -> str:
    """Return a line for each check and for each of `more`, and say how to run one."""
    lines = [f"- {check.role} {check.id}: " + ("hidden" if check.hidden else check.run) for check in checks]
    reports = any("SOWLOOP_REPORT" in check.run for check in checks if not check.hidden)
    how = "\n\nTo run one yourself, set SOWLOOP_REPORT to a file in /tmp." if reports else ""
    return "\n".join([*lines, *more]) + how


def _kind(inputs: PromptInputs) -> ItemKind | None:
    return inputs.contract.item.kind or (inputs.independent.kind if inputs.independent else None)


def _independent(inputs: PromptInputs, blobs: Blobs) -> str:
    """Say that independent tests will judge the work. Until they have been seen, say nothing of what they are."""
    tests = inputs.independent
    if not (tests and tests.tests):
        return ""
    if not tests.seen:
        return _BLIND
    earlier = inputs.previous.evidence.independent if inputs.previous else None
    where = f"Another agent wrote tests from the same task, in {abbreviate(tests.paths, 20)}. They judge your work."
    if not (inputs.carried and earlier and earlier.included):
        where += f" They will be added to it by this patch:\n{clip(blobs.text(tests.tests), 2 * MAX_OUTPUT)}"
    if tests.ratified:
        return f"{where}\n\nThe owner has read them and made them the goal. Leave them as they are."
    if _kind(inputs) != "change":
        return f"{where}\n\nA model wrote them, so they may be wrong. If one is, don't edit it: escalate."
    return f"{where}\n\n{_how_to_dispute(inputs)}"


def _objection(inputs: PromptInputs) -> str:
    review = inputs.objection
    if not review:
        return ""
    proof = f"It added tests to {abbreviate(review.paths, 20)} that fail on that work. They judge yours."
    return f"Another agent read the last attempt, and said: {review.message}\n\n{proof}\n\n{_how_to_dispute(inputs)}"


def _how_to_dispute(inputs: PromptInputs) -> str:
    how = "a key of your outbox" if inputs.outbox else "a tool, which you call in place of `finish`"
    return f"{_DISPUTE} `dispute` is {how}."


def _contract(inputs: PromptInputs, blobs: Blobs) -> str:
    contract = inputs.contract
    where = ", ".join(contract.sow.scope.tests)
    own = f"- goal: add a test, in {where}, that passes with your change and fails without it"
    remedy = "correct that test, and say so in your summary" if where else "escalate, and name that test"
    lines = [
        "When you stop, these checks run on the files that you leave, in a fresh sandbox. Your word decides nothing."
        " A goal must pass, and a guard must not get worse. Changing, skipping or removing a test earns nothing."
        " Leave your changes in the working tree; there is no need to commit.\n",
        describe_checks(contract.checks, *([own] if contract.item.new_tests else [])),
        f"\n{_OLD_TESTS.format(remedy)}",
    ]
    goals = {check.id for check in contract.checks if check.role == "goal" and not check.hidden}
    for run in () if inputs.carried else inputs.baseline.runs:
        output = blobs.text(run.output).strip() if run.check in goals and run.exit else ""
        if output:
            lines.append(f"\nWhat {run.check} prints now:\n{clip(output, MAX_OUTPUT)}")
    return "\n".join(lines)


def _earlier(inputs: PromptInputs, blobs: Blobs) -> str:
    lines = ["The workspace already holds earlier work on this task; `git show` has it."] if inputs.carried else []
    leaked = inputs.leaked
    order = inputs.previous
    if order and order.evidence.conduct.call != RATIFY:  # no worker ran while the tests waited for an owner
        leaked += order.evidence.change.leaked
        ruling = order.ruling
        paths = f" ({abbreviate(ruling.paths, 20)})" if ruling.paths else ""
        lines.append(f"The last attempt was {ruling.verdict}: {ruling.meaning}{paths}.")
        if order.start.supplied and order.start.supplied.rebuilds and ruling.verdict == "rejected":
            lines.append(_REBUILT)
        if ruling.reason == "out_of_scope" and inputs.carried:
            lines.append(_STRAYS)
        if ruling.reason == "no_change":  # as when its plan was invalid
            lines += [note for note in order.evidence.conduct.notes if note.startswith(DROPPED)]
        seen = inputs.independent and inputs.independent.seen
        grades = [grade for grade in ruling.checks if seen or grade.id != GRADE]
        lines.append(failures(grades, order.evidence.runs, blobs))
        if order.evidence.change.left_out:
            lines.append(_LEFT_OUT.format(abbreviate(order.evidence.change.left_out, 20)))
    if inputs.unmerged:
        lines.append(f"{_UNMERGED}\n{clip(inputs.unmerged, 8 * MAX_OUTPUT)}")
    if leaked:
        lines.append(_LEAKED.format(abbreviate(leaked, 20)))
    return "\n\n".join(filter(None, lines))
