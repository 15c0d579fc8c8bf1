"""Write a command that CI runs as a check would run it: from the root, with its variables and what prepares for it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci import Command, Job, Survey
from sowloop.admin.ci.shell import UNKNOWN, known, plain
from sowloop.admin.detect import services
from sowloop.admin.detect.found import Detected

MAX_SUITES = 4  # of one runner, in one folder
ON_THE_MACHINE = ("node", "cp", "psql", "createdb", "createuser", "dbmate", "goose", "migrate")  # no dependency

Locate = Callable[[str, str], str]
"""Gives the words that start one of the project's installed programs, from a folder."""

# They steer CI itself, its installers or its coverage tools.
_NOT_FOR_TESTS = re.compile(
    r"(?i)(GITHUB|GH|CI|UV|PIP|POETRY|COV|COVERAGE|CODECOV|COVERALLS|TURBO|NX|HUSKY|DOCKER|CARGO|SCCACHE)(_.*)?"
    r"|.*(COLORS?|_VERSION|_CACHE(_DIR)?|_PYTHON)|[TN]OX.*|PATH|HOME|PREFIX|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)?"
)
_PREPARES = re.compile(r"prisma generate|cp (-\w+ )?\S*\.(example|sample|dist|template|test|ci)\S* \S+$")
_PREPARES_DATABASE = re.compile(
    r"(psql|createdb|createuser|aerich|dbmate|yoyo|goose|migrate) |alembic .*upgrade|flask .*db upgrade|sqlx .*run"
    r"|(prisma|knex|sequelize(-cli)?|drizzle-kit|typeorm|node-pg-migrate|django(-admin)?) .*(migrat|push|seed|\bup\b)"
    r"|python \S*manage\.py (migrate|loaddata)"
    r"|(python|node|tsx|ts-node) \S*(migrat|seed|init|setup|start|create|schema)"
)


@dataclass(frozen=True)
class Rewriter:
    """Rewrites commands for one language's checks, and adds the services that they need to what was found."""

    checkout: Checkout
    survey: Survey
    found: Detected
    locate: Locate

    def suite(self, command: Command) -> Callable[[str], str]:
        """Take a command that runs tests. Returns a function from a line that stands for it, to a whole check."""
        self.found.taken.add(command)
        earlier = [other for other in self.survey.before(command) if not other.followed]
        served = services.add(self.checkout, command, earlier, self.found)
        steps = [
            step for step in earlier if _PREPARES.match(step.line) or (served and _PREPARES_DATABASE.match(step.line))
        ]
        self.found.taken.update(steps)
        lines = []
        for step in steps:
            line = self._variables(step) + join([self.locate(step.program, step.folder), *step.args], step.folder)
            way = shlex.quote(relative(step.folder, command.folder))
            lines.append(line if step.folder == command.folder else f"(cd {way} && {line})")
        unknown = [name for name, value in self._own(command).items() if UNKNOWN in value]
        if unknown:
            note = f"{command.job.source} gives the tests {', '.join(unknown)}, from a secret or an expression."
            self.found.notes.append(f"{note} If they need one, add it to `grants.env`.")
        return lambda line: within(command.folder, " && ".join([*lines, self._variables(command) + line]))

    def _own(self, command: Command) -> dict[str, str]:
        return {name: value for name, value in command.env.items() if not _NOT_FOR_TESTS.fullmatch(name)}

    def _variables(self, command: Command) -> str:
        of_services = services.variables_of(self.found)
        env = {name: its for name, its in self._own(command).items() if UNKNOWN not in its and name not in of_services}
        return "".join(f"{name}={_value(value, command.folder)} " for name, value in env.items())


def assumed(program: str, folder: str, *args: str) -> Command:
    """Return a command that no file names, but that such a project usually runs."""
    return Command(program, list(args), folder, {}, Job("", "", []))


def distinct(commands: Iterable[Command], choice: Callable[[Command], Sequence[str]]) -> list[Command]:
    """Return one command for each `choice` of tests in a folder. One that chooses none stands for them all."""
    by_folder: dict[tuple[str, str], dict[tuple[str, ...], Command]] = {}
    for command in commands:
        by_folder.setdefault((command.folder, command.program), {}).setdefault(tuple(choice(command)), command)
    groups = ([group[()]] if () in group else list(group.values())[:MAX_SUITES] for group in by_folder.values())
    return [command for group in groups for command in group]


def paths_among(checkout: Checkout, command: Command, args: Sequence[str], valued: str) -> list[str]:
    """Return the arguments that name tests by a path or a glob. The options of `valued` take other paths."""
    paths = []
    for before, word in zip(["", *args], args, strict=False):
        path = checkout.path(command.folder, plain(word).partition("::")[0])
        named = path == "." or "*" in path or checkout.holds(path) or checkout.holds(f"{path}/")
        paths += [word] if named and word[0] != "-" and not re.fullmatch(valued, before) else []
    return paths


def join(words: Sequence[str], folder: str) -> str:
    """Join words into a command that runs in a folder."""
    return " ".join(known(words)).replace(ROOT, relative("", folder))


def within(folder: str, line: str) -> str:
    """Return a command that runs a line in a folder."""
    return f"cd {shlex.quote(folder[:-1])} && {line}" if folder else line


def relative(path: str, folder: str) -> str:
    """Return a path as a command in a folder would name it."""
    return posixpath.relpath(f"/{path}", f"/{folder}")


def chosen(folder: str) -> str:
    """Return the word that gives a check's `select` its files, as they are named from a folder."""
    pattern = re.sub(r"[^\w./-]", r"\\\g<0>", folder)
    return f'"${{@#{pattern}}}"' if folder else '"$@"'


def _value(value: str, folder: str) -> str:
    parts = value.replace(ROOT, f"$PWD/{relative('', folder)}".removesuffix("/.")).split("$PWD")
    return "$PWD".join(shlex.quote(part) if part else "" for part in parts)
