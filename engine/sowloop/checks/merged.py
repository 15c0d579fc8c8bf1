"""Run the checks on work that was judged before, and has since been merged onto another base."""

from collections.abc import Iterable

from sowloop.checks.runner import CheckRunner, OnProgress
from sowloop.core.records.evidence import Evidence, Run
from sowloop.core.rules.verdict import decide
from sowloop.workspace.change import describe
from sowloop.workspace.environment import RunEnvironment


def check_merged(
    environment: RunEnvironment,
    given: Evidence,
    on_progress: OnProgress | None = None,
    tree: str | None = None,
    known: Iterable[Run] = (),
) -> Evidence:
    """Return the evidence with the runs that the rules ask for.

    Args:
        given: The merged change, and what still stands of its first verdict.
        tree: What the checks run on, if that holds other work besides the change.
        known: Runs that have been made on the same base and tree.
    """
    change, tree = given.change, tree or given.change.tree
    # The item's files are now as the merge has them.
    environment.start = environment.trees.graft(environment.base, tree, set(change.changed) - set(change.edited))
    change = change.replace(barred=describe(environment, tree).barred)
    evidence = given.replace(sandbox=environment.sandbox.name, change=change, setup=environment.set_up())
    runner = CheckRunner(environment, tree, known, on_progress)
    ruling = decide(environment.contract, evidence, runner, merged=True)
    if ruling.then == "propose" and not any(grade.reason == "flaky" for grade in ruling.checks):
        runner.remember()
        runner.remember_as_base()
    return evidence.replace(runs=runner.runs)
