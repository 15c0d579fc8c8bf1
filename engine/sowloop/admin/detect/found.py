"""What detection finds, for the drafted SOW and for this machine's settings."""

from dataclasses import dataclass, field

from sowloop.admin.ci import Command
from sowloop.core.terms.schema import ReportFormat

PLACEHOLDER = "echo 'Put the command that runs the tests here.' >&2; exit 127"


@dataclass
class DraftCheck:
    """A check for the drafted SOW's contract. One that covers nothing is a linter's."""

    id: str
    language: str
    run: str
    report: ReportFormat | None = None
    covers: list[str] = field(default_factory=list)
    select: tuple[list[str], str] | None = None  # the test files that can be run alone, and the command for some
    source: str = ""  # the file that its command comes from
    unbuilt: str = ""  # `run` without its build, to try if the build rewrites tracked files
    timeout: str = ""
    left_out: str = ""  # why it stands in the draft only as a comment


@dataclass(frozen=True)
class Install:
    """How a lock file's dependencies are installed, for the draft's `setup`."""

    language: str
    run: str
    manifests: list[str]  # globs of the files that a dependency bump changes
    settings: list[str]  # and of the others that bear on the result
    hosts: list[str]


@dataclass
class Detected:
    """What detection has found so far."""

    with_setup: bool = True  # otherwise, runs use the dependencies that the checkout has
    checks: list[DraftCheck] = field(default_factory=list)
    installs: list[Install] = field(default_factory=list)
    services: dict[str, dict[str, object]] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)  # the files that decide what a check runs
    documents: list[str] = field(default_factory=list)  # writable, and covered by no check
    prose: list[str] = field(default_factory=list)  # the documents that are only text, and so need no check
    read: list[str] = field(default_factory=list)
    cache: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)  # folders to put before the user's own PATH
    notes: list[str] = field(default_factory=list)  # what could not be worked out, or stands in the way
    taken: set[Command] = field(default_factory=set)  # the commands that a check, a service or a note accounts for

    @property
    def suites(self) -> list[DraftCheck]:
        """The checks that run tests, less those that are left out."""
        return [check for check in self.checks if check.covers and not check.left_out]

    @property
    def setup(self) -> list[Install]:
        """The installs that a suite needs."""
        return [install for install in self.installs if any(s.language == install.language for s in self.suites)]

    @property
    def sources(self) -> list[str]:
        """The globs that any check covers, which the draft makes writable."""
        return list(dict.fromkeys(glob for suite in self.suites for glob in suite.covers))

    def add(self, check: DraftCheck) -> None:
        """Add a check under an id of its own, unless another runs the same command."""
        if all(check.run != other.run for other in self.checks):
            ids = {other.id for other in self.checks}
            numbered = (f"{check.id}-{number}" for number in range(2, len(ids) + 3))
            check.id = next(id for id in (check.id, *numbered) if id not in ids)
            self.checks.append(check)
