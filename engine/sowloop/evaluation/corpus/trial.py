"""Take one instance through a real tick. Each recorded patch is an item, and all have the same recorded test.

The agents are commands that apply a file, so none learns from a failure: a second attempt changes nothing. The loop is
given no label.
"""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sowloop.core.encoding import Record, digest
from sowloop.core.paths import SETTINGS
from sowloop.core.records.kinds import Refusal, WorkOrder
from sowloop.core.records.ruling import Verdict
from sowloop.evaluation.corpus.instances import Instance
from sowloop.evaluation.plan import Status
from sowloop.evaluation.scratch import govern
from sowloop.evaluation.suite import SOW
from sowloop.log.index import LogIndex
from sowloop.review.risk import riskiest_first
from sowloop.scheduler.tick import tick
from sowloop.settings import Settings
from sowloop.store.git import Git
from sowloop.store.project import Project
from sowloop.store.yaml_writer import dump

_WRITER = "test-writer"
_PROSE = ["docs/**", "*.md", "*.rst"]
_BYTECODE = "/tmp/bytecode"  # inside the sandbox; without it, most of each run goes on compiling the project


class JudgedPatch(Record):
    """What the loop made of one recorded patch."""

    name: str
    right: bool  # by the corpus's label
    verdict: Verdict | None = None  # of its last attempt; null if it had none
    reason: str | None = None
    attempts: int = 0
    risk: tuple[int, int] | None = None  # its place in the queue, the safest lowest; null if it was not proposed
    evidence: str = ""  # the sentence that a reviewer reads first


class CorpusTrial(Record):
    """The result of one instance, with one recorded test."""

    key: str
    task: str
    test: str | None = None
    status: Status
    message: str = ""
    patches: tuple[JudgedPatch, ...]


@dataclass(frozen=True)
class PlannedInstance:
    """An instance that is still to be run."""

    instance: Instance
    test: str | None
    base: Path
    settings: Settings
    timeout: float = 7200

    @cached_property
    def key(self) -> str:
        """A digest of all that is replayed, so that a stale result is never taken for a fresh one."""
        instance = self.instance
        files = [*map(instance.patch, instance.spec.patches), *([instance.test(self.test)] if self.test else [])]
        replayed = instance.id, instance.issue, instance.spec, self.test, [file.read_bytes() for file in files]
        return digest(repr(replayed).encode())[:16]

    def trial(self, status: Status, message: str = "") -> CorpusTrial:
        """Return a result with a status, in which no patch has a verdict yet."""
        labels = self.instance.spec.patches.items()
        patches = tuple(JudgedPatch(name=name, right=patch.seen == "resolved") for name, patch in labels)
        return CorpusTrial(
            key=self.key, task=self.instance.id, test=self.test, status=status, message=message, patches=patches
        )


def plan(instance: Instance, bases: Path, settings: Settings, trials: int) -> list[PlannedInstance]:
    """List a trial for each of the first recorded tests. Those that fail on the base come first."""
    tests = sorted(instance.spec.tests, key=lambda name: not instance.spec.tests[name].fails_on_base)
    chosen: list[str | None] = [*tests[:trials]] or [None]
    return [PlannedInstance(instance, test, instance.base_in(bases), settings) for test in chosen]


def run_instance(planned: PlannedInstance, folder: Path, attach: Callable[[str, bytes], None]) -> CorpusTrial:
    """Run a trial in `folder`, which will be removed. `attach` is given each file that is worth keeping."""
    project = _scratch_repository(planned, folder / "repository")
    problems = tick(project)
    with closing(LogIndex(project)) as index:
        bodies = [entry.body for entry in index.entries()]
        queued = {
            summary.order.start.terms.item: ((risk.score, risk.lines), summary.assessment.sentence)
            for summary, risk in riskiest_first(index)
        }
    trial, judged, faults = planned.trial("finished"), [], [*map(str, problems)]
    faults += [body.message for body in bodies if isinstance(body, Refusal)]
    for number, patch in enumerate(trial.patches):
        orders = [body for body in bodies if isinstance(body, WorkOrder) and body.start.terms.item == _item(number)]
        if not any(order.ruling.uses_attempt for order in orders):
            faults += [note for order in orders for grade in order.ruling.checks for note in grade.notes]
            return planned.trial("unusable", "; ".join([*faults, *(o.ruling.meaning for o in orders)])[:1000])
        ruling, (risk, sentence) = orders[-1].ruling, queued.get(_item(number), (None, ""))
        told = [f"{grade.id}: {note}" for grade in ruling.checks for note in grade.notes]
        told += [*ruling.paths, *(f"{flag.kind}: {flag.message}" for flag in orders[-1].evidence.flags)]
        attach(f"{_item(number)}.txt", "\n".join([patch.name, ruling.meaning, *told, ""]).encode())
        found = {"verdict": ruling.verdict, "reason": ruling.reason, "risk": risk, "evidence": sentence}
        judged.append(patch.replace(attempts=len(orders), **found))
    return trial.replace(patches=tuple(judged))


def _item(number: int) -> str:
    return f"patch-{number + 1}"


def _scratch_repository(planned: PlannedInstance, root: Path) -> Project:
    instance, spec, venv = planned.instance, planned.instance.spec, planned.base / "venv"
    Git.in_checkout(root.parent).run("clone", "-q", "--template=", "--no-checkout", f"{planned.base}/repo", str(root))
    fixes = {_item(number): instance.patch(name) for number, name in enumerate(spec.patches)}
    test = instance.test(planned.test) if planned.test else None
    check = {"id": "tests", "run": _suite(planned, root), "report": "junit", "covers": list(spec.source)}
    sow = {
        "title": instance.id,
        "scope": {"write": [*spec.source, *_PROSE], "tests": list(spec.test_paths), "prose": _PROSE},
        "contract": [check],
        "independent_tests": "blind",
        "budget": {"attempts": 2},
        "grants": {"read": [*map(str, filter(None, (venv, test, *fixes.values())))], "cache": [_BYTECODE]},
    }
    agents = {item: {"command": f'[ "$SOWLOOP_ATTEMPT" != 1 ] || {_applying(fix)}'} for item, fix in fixes.items()}
    agents[_WRITER] = {"command": f"{_applying(test)} || true" if test else "true"}
    settings = {
        **planned.settings.as_written(include={"env", "limits"}),
        "branch": Git.in_checkout(root).line("branch", "--show-current"),
        "path": [str(venv / "bin"), *planned.settings.path],
        "agents": agents,
        "test_writer": _WRITER,
    }
    item = {"title": instance.id, "sow": SOW, "task": instance.issue}
    backlog = {f"backlog/{name}.yaml": dump({**item, "agent": name}) for name in fixes}
    return govern(root, {SETTINGS: dump(settings), f"sow/{SOW}.yaml": dump(sow), **backlog})


def _applying(patch: Path) -> str:
    return f"git apply --whitespace=nowarn {shlex.quote(str(patch))}"


def _suite(planned: PlannedInstance, root: Path) -> str:
    """Return a command for the related tests and, as a whole suite would find it, for the recorded test's module."""
    spec = planned.instance.spec
    command = spec.test_command
    if planned.test:
        stats = Git.in_checkout(root).fields("apply", "-z", "--numstat", str(planned.instance.test(planned.test)))
        exists = " && ".join(f"test -e {shlex.quote(row.split(maxsplit=2)[2])}" for row in stats)
        more = [word for word in spec.tests[planned.test].test_command.split() if word not in command.split()]
        command += f" $(if {exists}; then echo {' '.join(more)}; fi)" if more else ""
    return f"export REPORT=$SOWLOOP_REPORT PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX={_BYTECODE}\n{command}"
