"""Leave out of a deliverable the stray files that the checks write only once the work is done."""

from sowloop.checks.execution import run_check
from sowloop.core.paths import is_governed
from sowloop.core.records.evidence import Change
from sowloop.workspace.change import describe
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.litter import shape


def without_byproducts(environment: RunEnvironment, change: Change) -> Change:
    """Return the change less its files outside the scope, if they are all new and the visible checks make them again.

    A test that fails on the base never reaches the line that writes its file, so the base can't show that it is litter.
    The extra runs cost only work that would otherwise be rejected.
    """
    contract, trees = environment.contract, environment.trees
    strays = [path for path in change.edited if not contract.writable(path)]
    if not strays or change.barred or change.leaked or change.unstorable:
        return change
    if any(path in trees.leaves(environment.start) or is_governed(path) for path in strays):
        return change
    tree = trees.edit(change.tree, dict.fromkeys(strays))
    runs = (run_check(environment, check, tree, "deliverable").run for check in contract.checks if not check.hidden)
    made = {shape(path) for run in runs for path in run.created}
    if not made.issuperset(map(shape, strays)):
        return change
    return describe(environment, tree).replace(left_out=(*change.left_out, *strays))
