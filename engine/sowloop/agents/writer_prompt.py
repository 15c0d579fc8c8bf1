"""Write the prompt of the agent that writes an item's independent tests.

Its steps follow what is known of tests that models write from an issue: start from the nearest existing tests (Otter,
arXiv 2502.05368), make a test pass on today's behaviour and then turn it round (AssertFlip, arXiv 2507.17542), and
have it fail before a fix and pass after one (SWT-Bench, arXiv 2406.12952).
"""

from sowloop.agents.prompt import SCRATCH, PromptInputs, describe_checks, describe_scope, markdown
from sowloop.checks.wording import MAX_OUTPUT
from sowloop.core.records.evidence import Evidence
from sowloop.core.rules.independent import qualify
from sowloop.core.terms.schema import ItemKind
from sowloop.core.text import abbreviate, clip
from sowloop.store.blobs import Blobs
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.services import describe_services

_JOB = """\
You write the tests for the task above, in {tests}. Another agent will do the task without seeing them, and they will \
judge its work. A person will read them to decide whether that work is what was asked for.

Write a few small tests that read as examples: one behaviour each, a name that says it, literal inputs and expected \
values. Cover what the task says, and the edge cases that follow from it, where a hasty solution would go wrong. \
Assert nothing that the task leaves open, such as the wording of a message, an order, or a private name: every right \
solution must pass. Test through the public interface, and mock none of the code under test. A test that depends on \
the time, chance or the network counts for nothing."""

_STEPS = """\
1. Read the code, and the existing tests that are nearest to it. Follow their imports, fixtures and style, and put \
yours where the checks below will run them. Leave the old tests as they are, even one that expects the bug.
2. Reproduce today's behaviour in a test that passes, which shows that its set-up is sound. Then change what it \
expects to what the task asks for. Run it, and see that it fails for that reason, and not for a mistake of its own.
3. Tests that use a name which doesn't exist yet go in a new file, so that the old ones still load. Where the language \
allows, import that name inside the test.
4. Make a fix of your own, and see your tests pass with it. Leave the fix in place. It is never proposed: it serves to \
show where you and the other agent read the task differently.

Your tests are then run without your fix. Those that fail become the goal, and those that pass must keep passing. At \
least one must fail."""

_KINDS: dict[ItemKind, str] = {
    "change": "a fix or a feature. Follow the steps below.",
    "refactor": "the code is to change, and its behaviour is not. Write tests of what that code does today, edge cases"
    " included, which pass now and would fail after a careless rewrite. Change no source.",
    "tests": "the task is itself to add tests. Write none, and stop: the other agent writes them.",
    "other": "no test can show it, as with documents. Write none, and stop.",
}

_KEYS = {
    "interface": "each new or changed name and signature that your tests rely on, as text. It is all that the other"
    " agent learns from you, so a name that is missing here or in the task fails right work. Give no test's inputs or"
    " expected values, and nothing of your fix.",
    "kind": "one of the kinds above; `change` if you give none.",
    "summary": "what your tests show, and what you left open, in a few sentences.",
    "escalate": "a question for the owner, if the task can be read in ways that need different tests and the code"
    " doesn't settle it. No work starts until it is answered, so don't ask about what you can leave untested.",
}


def for_test_writer(inputs: PromptInputs, first_try: Evidence | None, blobs: Blobs) -> str:
    """Return the prompt in Markdown. `first_try` is the evidence of an earlier run that gave no goal."""
    contract, sow, item = inputs.contract, inputs.contract.sow, inputs.contract.item
    kinds = "Decide which it is.\n" + "".join(f"\n- `{kind}`: {what}" for kind, what in _KINDS.items())
    how = "Call `finish` when you are done, whether the checks pass or fail. Its arguments, and the tool `escalate`:"
    if inputs.outbox:
        how = "Write YAML or JSON to the file that $SOWLOOP_OUTBOX names, with any of these keys:"
    keys = "".join(f"\n- `{key}`: {what}" for key, what in _KEYS.items() if not (key == "kind" and item.kind))
    others = [check for check in contract.checks if check.origin == "sow" and not (check.report or check.hidden)]
    return markdown(
        (item.title, item.task),
        ("Your job: write its tests", _JOB.format(tests=", ".join(sow.scope.tests))),
        ("The kind of work", f"The owner says that it is `{item.kind}`: {_KINDS[item.kind]}" if item.kind else kinds),
        ("Steps for a change", _STEPS if item.kind in (None, "change") else ""),
        (f"The wider work: {sow.title}", sow.intent),
        ("Services", describe_services(sow.services)),
        ("Background", inputs.background),
        ("Scope", f"{describe_scope(contract)}{SCRATCH}"),
        ("The checks that will run your tests", describe_checks(contract.test_runners)),
        ("Other checks, which your files must pass or be left out", describe_checks(others) if others else ""),
        ("Your first try", _first_try(inputs, first_try, blobs) if first_try else ""),
        ("From the owner", inputs.word),
        ("From the issue", "\n\n".join(map(blobs.text, inputs.answers))),
        ("Reporting", how + keys),
    )


def _first_try(inputs: PromptInputs, evidence: Evidence, blobs: Blobs) -> str:
    """Say why a run gave no goal, with the tests that it left and what the checks printed."""
    tests = evidence.independent
    lines = ["No new test of yours failed on today's code, so there is no goal. Start afresh: this is your last try."]
    if tests and tests.conduct.stop != "finished":
        lines.append(f"That run did not finish ({tests.conduct.stop}).")
    if not (tests and tests.tests):
        return "\n\n".join([*lines, f"It left no test in {', '.join(inputs.contract.sow.scope.tests)}."])
    runs = [run for run in evidence.runs if (run.on, run.number) == ("written", 0)]
    qualified = qualify(inputs.contract, tests, WitnessLoader(blobs).observed(evidence)) if runs else []
    passing = sorted(test for each in qualified for test in each.guards)
    if passing:
        lines.append(f"These pass without any fix, so they don't show the task: {abbreviate(passing, 20)}.")
    elif runs:
        lines.append("None counted: the checks didn't run them, couldn't finish, or gave two results for them.")
    lines.append(f"What you wrote:\n{clip(blobs.text(tests.tests), MAX_OUTPUT)}")
    lines += [f"What {run.check} printed:\n{clip(blobs.text(run.output), MAX_OUTPUT)}" for run in runs]
    return "\n\n".join(lines)
