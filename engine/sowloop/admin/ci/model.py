"""Jobs, their steps, and the commands that those come down to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sowloop.admin.ci.shell import plain

Env = Mapping[str, str]


@dataclass(frozen=True)
class Step:
    """Some lines of shell, with the folder and the variables that they are given."""

    script: str
    folder: str = ""  # from the folder of whatever runs the step
    env: Env = field(default_factory=dict)


@dataclass(frozen=True)
class Container:
    """A server that a job has beside it."""

    name: str
    image: str
    env: Env = field(default_factory=dict)
    ports: tuple[str, ...] = ()  # as Docker writes them, such as 5433:5432


@dataclass(frozen=True, eq=False)
class Job:
    """Steps that run one after another on one machine."""

    source: str  # the file that defines it
    name: str
    steps: list[Step]
    containers: list[Container] = field(default_factory=list)
    in_ci: bool = False


@dataclass(eq=False)
class Command:
    """One program with its arguments, which keep their quotes. Launchers such as `uv run` and `npx` are taken off."""

    program: str  # its name, without its folder; for `python -m X`, X
    args: list[str]
    folder: str  # from the repository's root: empty, or ends in a slash
    env: Env
    job: Job
    text: str = ""  # as it was written, with its launchers
    caller: "Command | None" = None  # such as the `make test` whose recipe it is in
    followed: bool = False  # it only runs other commands, and those were found

    @property
    def words(self) -> list[str]:
        """Its arguments without their quotes."""
        return list(map(plain, self.args))

    @property
    def line(self) -> str:
        """Its program and its arguments, for a pattern to match."""
        return " ".join([self.program, *self.words])

    def lineage(self) -> Iterator["Command"]:
        """Yield itself, its caller, and so on up to the job's own step."""
        yield self
        if self.caller:
            yield from self.caller.lineage()
