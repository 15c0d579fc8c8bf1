"""Where the loop gets the executor that carries out its jobs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sowloop.runner.job import Executor
from sowloop.settings import Settings
from sowloop.store.project import Project

OpenExecutor = Callable[[Project, Settings], AbstractContextManager[Executor]]
"""The loop opens one when it first has a job, shares it between threads, and opens another if the settings change."""


@contextmanager
def on_this_machine(project: Project, settings: Settings) -> Iterator[Executor]:
    from sowloop.judge.workshop import Workshop
    from sowloop.runner.local import LocalExecutor

    with Workshop.of(project, settings) as workshop:
        yield LocalExecutor(workshop)
