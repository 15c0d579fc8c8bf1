"""What a fresh service adds to one run of a check, against what it would take to run initdb each time.

python benchmarks/services.py
"""

import statistics
from functools import partial

from common import report, scratch_world, seconds
from sowloop.checks.execution import run_check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item, Sow
from sowloop.store.files import remove
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager

ROUNDS = 15
TERMS = {"title": "t", "scope": {"write": "src/**"}, "contract": {"id": "nothing", "run": ":", "covers": "src/**"}}
ITEM = Item(title="t", sow="main", task="t")


def run(workspaces: WorkspaceManager, base: str, preset: str = "", *, cached: bool = True) -> None:
    if not cached:
        remove(workspaces.state / "cache/postgres")
    contract = Contract(Sow.model_validate(TERMS | {"services": {"it": {"use": preset}} if preset else {}}), ITEM)
    with RunEnvironment(workspaces, contract, base, hidden=()) as environment:
        assert run_check(environment, contract.checks[0], base, "base").green


def main() -> None:
    with scratch_world() as world, WorkspaceManager.of(world.project, world.project.settings()) as workspaces:
        check = partial(run, workspaces, world.project.base("main").tree)
        cases = {
            "bare": check,
            "initdb": partial(check, "postgres", cached=False),
            "postgres": partial(check, "postgres"),
            "redis": partial(check, "redis"),
        }
        rounds = [{name: seconds(case) for name, case in cases.items()} for _ in range(ROUNDS)]
    bare, initdb, postgres, redis = (statistics.median(times[name] for times in rounds) for name in cases)
    note = f"{(postgres - bare) / (initdb - bare):.2f} of the {initdb - bare:.2f} s without the template"
    report("A fresh PostgreSQL adds to a run", postgres - bare, 1, unit="s", note=note)
    report("A fresh Redis adds to a run", redis - bare, 1, unit="s", note=f"a run with no service takes {bare:.2f} s")


if __name__ == "__main__":
    main()
