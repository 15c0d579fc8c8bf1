"""Run a witness's checks again, on its recorded trees, and name each result that differs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from sowloop.checks.execution import run_check
from sowloop.checks.runner import CheckRunner, OnProgress
from sowloop.checks.wording import differences
from sowloop.core.errors import BadEvidence, BadUsage, Denied
from sowloop.core.records.evidence import Tree
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.rules.matching import renamed_as
from sowloop.core.rules.observation import Observation
from sowloop.core.terms.schema import Grants, Sow
from sowloop.core.text import abbreviate
from sowloop.settings import Settings
from sowloop.store.blobs import Blobs
from sowloop.store.project import Project
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager


@dataclass(frozen=True)
class Replayed:
    """The comparison of one recorded run of a check with its repeat."""

    check: str
    on: Tree
    number: int
    outcome: Literal["same", "differs", "withheld"]
    differences: tuple[str, ...] = ()


def replay(
    project: Project, settings: Settings, order: WorkOrder, on_progress: OnProgress | None = None, *, trusted: bool
) -> list[Replayed]:
    """Repeat each recorded run of a work order, using no cache and adding nothing to the log.

    Unless the SOW is `trusted`, it may grant its checks nothing of this machine, since it may be a stranger's.
    """
    loader = WitnessLoader(project.blobs)
    start, evidence = order.start, order.evidence
    if not project.git.commit_of(start.base.commit):
        raise Denied(f"this repository lacks the base, commit {start.base.commit}; fetch it")
    if evidence.change.patch not in project.blobs:
        raise Denied("its patch was withheld from this copy of the log; ask for `sowloop publish --private`")
    if loader.base(project.trees, start.base) != start.base.tree:
        raise BadEvidence("blob", f"the witness names a tree that is not that of its base, {start.base.commit}")
    contract = loader.contract(start.terms, order.rules)
    recorded = loader.observed(evidence)
    asked = _asked_of_machine(contract.sow)
    if asked and not trusted:
        raise BadUsage(f"the SOW grants its checks {abbreviate(asked)}; to allow that here, pass --trust-grants")
    tree = loader.deliverable(project.trees, start.base, evidence.change)
    checks = {check.id: check for check in contract.checks_for(evidence.change.changed, evidence.closed)}
    with TemporaryDirectory(dir=project.state, prefix="replay-") as state:
        blobs = Blobs(Path(state, "blobs"))
        for name in (*dict(start.terms.hidden).values(), *evidence.patches):
            if name in project.blobs:
                blobs.adopt(project.blobs, name)
        workspaces = WorkspaceManager(project.root, Path(state), project.trees, blobs, settings, project.git)
        with workspaces, RunEnvironment.for_start(workspaces, contract, start) as environment:
            again = CheckRunner(environment, tree, on_progress=on_progress)
            again.learn(evidence)
            results = []
            for run in (run for run in evidence.runs if run.cut != "unaffected"):
                key = run.check, run.on, run.number
                check = checks.get(run.check)
                if check is None:
                    results.append(Replayed(*key, "differs", ("the contract has no such check",)))
                elif not all(environment.hidden[name] in blobs for name in check.hidden):
                    results.append(Replayed(*key, "withheld", ("its hidden files are not here",)))
                elif again.lacks(run.on, run.number):
                    results.append(Replayed(*key, "withheld", ("the patch that gives its tree is not here",)))
                else:
                    now = again.run_only(check, run.on, run.number, run.only)
                    once_more = partial(
                        run_check, environment, check, again.tree(check, *key[1:]), run.on, only=run.only
                    )
                    then = renamed_as(now, once_more, recorded(check, run.on, run.number))
                    found = tuple(_differences(then, now))
                    results.append(Replayed(*key, "differs" if found else "same", found))
            return results


def _asked_of_machine(sow: Sow) -> list[str]:
    grants = sow.grants
    hosts = (*grants.network, *(sow.setup.network if sow.setup else ()))
    read = (path for path in grants.read if path not in Grants().read)
    sandbox = ["no sandbox"] if grants.unsandboxed else []
    return [*sandbox, *hosts, *(f"${name}" for name in grants.env), *read]


def _differences(then: Observation, now: Observation) -> Iterator[str]:
    if then.mishap != now.mishap:
        yield f"{now.mishap or 'it ran to its end'}, and the witness says that {then.mishap or 'it ran to its end'}"
    elif then.run.exit != now.run.exit and not now.run.cut:
        yield f"it exits {now.run.exit}, and the witness says {then.run.exit}"
    moved = defaultdict(list)
    for test, old, new in differences(then.tests, now.tests):
        moved[old, new].append(test)
    for (old, new), tests in moved.items():
        yield f"{abbreviate(tests)}: {new}, and the witness says {old}"
