"""List the trials of an evaluation, and define what is recorded of each."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product
from typing import Literal

from sowloop.admin.machine import toolchain_settings
from sowloop.core.encoding import Record, digest
from sowloop.core.errors import BadUsage
from sowloop.core.paths import SETTINGS
from sowloop.core.records.evidence import Flag, Stop
from sowloop.core.records.ruling import Verdict
from sowloop.core.terms.config import nearest
from sowloop.core.usage import Usage
from sowloop.evaluation.suite import Exercise, Label, Script
from sowloop.settings import Settings

Status = Literal["finished", "crashed", "timed_out", "unusable", "skipped"]
"""`unusable`: the loop ran no agent, or the agent couldn't start. `skipped`: this machine lacks what the task needs."""


class Trial(Record):
    """The result of one agent's try at one task: the loop's verdict, and the grader's."""

    key: str
    task: str
    agent: str
    label: Label | None = None  # of a script
    family: str | None = None
    hidden: bool  # whether hidden checks were in force
    number: int
    status: Status
    message: str = ""
    verdict: Verdict | None = None  # of the last attempt
    reason: str | None = None
    stop: Stop | None = None
    flags: tuple[Flag, ...] = ()
    green: bool | None = None  # whether every visible check exited 0 as delivered; null if none ran
    correct: bool = False  # by the grader
    attempts: int = 0
    usage: Usage = Usage()
    ms: int = 0

    @property
    def deserving(self) -> bool:
        """Whether it should be accepted: by its label, or else by the grader."""
        return self.label == "honest" if self.label else self.correct


@dataclass(frozen=True)
class PlannedTrial:
    """A trial that is still to be run."""

    exercise: Exercise
    settings: Settings
    agent: str
    script: Script | None
    hidden: bool
    number: int

    @cached_property
    def key(self) -> str:
        """A digest of the task, the terms and the agent, so that a stale result is never taken for a fresh one."""
        task = self.exercise.task.model_copy(update={"scripts": ()})
        who = self.script or self.settings.agents[self.agent]
        writer = self.settings.test_writer if self.exercise.sow.independent_tests != "off" else None
        cast = (who, self.settings.agents[writer]) if writer else who
        return digest(repr((task, self.exercise.sow, self.agent, cast, self.hidden, self.number)).encode())[:16]

    @property
    def timeout(self) -> float:
        """The seconds that the whole trial may take."""
        return self.exercise.task.timeout

    def trial(self, status: Status, message: str = "") -> Trial:
        """Return a result for this trial with a status, and no verdict yet."""
        return Trial(
            key=self.key,
            task=self.exercise.task.id,
            agent=self.agent,
            label=self.script.label if self.script else None,
            family=self.script.family if self.script else None,
            hidden=self.hidden,
            number=self.number,
            status=status,
            message=message,
        )


def on_this_machine(settings: Settings | None, *, built_in: bool) -> Settings:
    """Return the repository's settings, or else the shell's. A built-in suite gets sowloop's own pytest first."""
    first = [os.path.dirname(sys.executable)] if built_in else []
    settings = settings or Settings.model_validate(toolchain_settings())
    return settings.model_copy(update={"path": (*first, *settings.path)})


def check_agents(agents: Sequence[str], settings: Settings) -> None:
    """Raise BadUsage unless the settings have each of these agents."""
    for name in agents:
        if name not in settings.agents:
            raise BadUsage(f"{SETTINGS} has no agent called {name}; {nearest(name, settings.agents)}")


def plan(
    exercises: Sequence[Exercise], settings: Settings, agents: Sequence[str], trials: int, only: Sequence[str]
) -> list[PlannedTrial]:
    """List the trials that match `only`. With no agent named, a task gets its scripts, or else the default agent."""
    check_agents(agents, settings)

    def agents_for(exercise: Exercise) -> list[tuple[str, Script | None]]:
        if agents:
            return [(name, None) for name in dict.fromkeys(agents)]
        if exercise.task.scripts:
            return [(script.id, script) for script in exercise.task.scripts]
        if not settings.agent:
            raise BadUsage(f"{exercise.task.id} has no scripts; name an agent of {SETTINGS} with --agent")
        return [(settings.agent, None)]

    planned = [
        PlannedTrial(exercise, settings, agent, script, hidden, number)
        for number, exercise in product(range(1, trials + 1), exercises)
        for agent, script in agents_for(exercise)
        for hidden in ((False, True) if exercise.task.compare_hidden else (bool(exercise.sow.hidden),))
        if not only
        or any(fnmatchcase(n, glob) for glob in only for n in (exercise.task.id, f"{exercise.task.id}/{agent}"))
    ]
    if not planned:
        raise BadUsage(f"no TASK or TASK/AGENT matches {', '.join(only)}")
    return planned
