"""Find the commands that a project's CI runs, by reading its files. Nothing is run.

`workflows.py` reads the jobs and their steps. `walker.py` follows each step through package scripts, makefiles, tox,
nox and shell scripts (`tasks.py`, `python_tasks.py`), down to the programs that it starts.
"""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from sowloop.admin.checkout import Checkout
from sowloop.admin.ci.model import Command, Job, Step
from sowloop.admin.ci.walker import Walker
from sowloop.admin.ci.workflows import read_jobs

__all__ = ["Command", "Job", "Survey"]

_LINT_TASKS = ("lint", "typecheck", "type-check", "check-types", "test:types", "typing", "mypy", "format:check")
# How a person runs a project's tasks, by the file that defines them.
_TASK_RUNNERS = {
    "package.json": "npm run",
    **dict.fromkeys(("GNUmakefile", "makefile", "Makefile"), "make"),
    **dict.fromkeys(("justfile", "Justfile"), "just"),
    "pyproject.toml": "poe",
}


@dataclass(frozen=True)
class Survey:
    """The commands of a project's CI, and those of the usual tasks, such as `npm test`, `make lint` and `tox`."""

    in_ci: list[Command]
    by_habit: list[Command]

    @classmethod
    def of(cls, checkout: Checkout) -> Self:
        """Read a checkout's workflows and task files."""
        walker = Walker(checkout)
        in_ci = [command for job in read_jobs(checkout) for command in walker.job(job)]
        return cls(in_ci, [command for job in _usual_jobs(checkout) for command in walker.job(job)])

    def find(self, wanted: Callable[[Command], object]) -> list[Command]:
        """Return the wanted commands of the CI or, if it has none, of the usual tasks."""
        return list(filter(wanted, self.in_ci)) or list(filter(wanted, self.by_habit))

    def before(self, command: Command) -> list[Command]:
        """Return what a command's job runs ahead of it."""
        commands = self.in_ci if command.job.in_ci else self.by_habit
        earlier = commands[: commands.index(command)] if command in commands else []
        return [other for other in earlier if other.job is command.job]


def _usual_jobs(checkout: Checkout) -> Iterator[Job]:
    for tasks in (("test", "tests"), ("check", *_LINT_TASKS)):
        for name, runner in _TASK_RUNNERS.items():
            for folder in checkout.named(name):
                yield from (Job(folder + name, task, [Step(f"{runner} {task}", folder)]) for task in tasks)
    for name, runner in (("tox.ini", "tox"), ("tox.toml", "tox"), ("pyproject.toml", "tox"), ("noxfile.py", "nox")):
        yield from (Job(folder + name, runner, [Step(runner, folder)]) for folder in checkout.named(name))
    for path in checkout.tracked:
        folder, _, script = path.rpartition("scripts/")
        if script in ("test", "test.sh", "lint.sh", "check") and folder in ("", *checkout.named("pyproject.toml")):
            yield Job(path, script, [Step(f"sh {shlex.quote(f'scripts/{script}')}", folder)])
    yield Job(".pre-commit-config.yaml", "lint", [Step("pre-commit run")])
