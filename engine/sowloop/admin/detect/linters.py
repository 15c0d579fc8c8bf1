"""Draft a check for each linter, formatter and type checker that CI runs, made to report faults and not mend them.

Such a check covers nothing: that a file is tidy doesn't show that it works.
"""

import re
from collections import Counter
from typing import NamedTuple

from sowloop.admin.ci import Command
from sowloop.admin.ci.shell import known, without
from sowloop.admin.detect.found import DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, join, within

MAX_CALLS = 2  # of one tool in one folder


class _Linter(NamedTuple):
    id: str
    language: str
    call: str  # matches the start of its command
    mends: str = ""  # its options that change files, or that `reports` replaces
    reports: str = ""  # the option that keeps it from changing any


def _plain(language: str, *names: str) -> list[_Linter]:
    return [_Linter(name, language, name, "--fix") for name in names]


_LINTERS = (
    _Linter("ruff-format", "python", "ruff format", "--check|--diff|--exit-non-zero-on-\\w+", "--check"),
    _Linter(
        "ruff", "python", "ruff(?! --version)", "--(no-)?fix(-only)?|--show-fixes|--exit-non-zero-on-fix", "--no-fix"
    ),
    _Linter("black", "python", "black", "--check", "--check"),
    _Linter("isort", "python", "isort", "--check(-only)?|-c", "--check-only"),
    _Linter("mypy", "python", "mypy", "--install-types|--non-interactive"),
    *_plain("python", "flake8", "pylint", "pyright", "basedpyright", "ty", "pyrefly", "pycodestyle", "pyflakes"),
    *_plain("python", "pydocstyle", "bandit", "codespell", "lint-imports"),
    _Linter("prettier", "node", "prettier", "--write|-w|--check|-c|--list-different|-l|--cache", "--check"),
    _Linter("eslint", "node", "eslint", "--fix|--cache"),
    _Linter("biome", "node", "biome (check|ci|lint|format)", "--write|--fix|--apply(-unsafe)?|--unsafe"),
    _Linter("tsc", "node", "(vue-)?tsc(?! (.* )?(-b|--build|-w|--watch)( |$))", "--noEmit", "--noEmit"),
    *_plain("node", "oxlint", "xo", "standard", "stylelint", "svelte-check", "tsd", "knip"),
    _Linter("clippy", "rust", r"cargo (\+\S+ )?clippy", "--fix"),
    _Linter("rustfmt", "rust", r"cargo (\+\S+ )?fmt(?=.* --check)"),
    _Linter("vet", "go", "go vet"),
    *_plain("go", "golangci-lint", "staticcheck"),
)


def add(rewriter: Rewriter, language: str) -> None:
    """Add the linters of a language that CI or a `test` script runs or, if CI runs none, those of the usual tasks."""
    survey, found = rewriter.survey, rewriter.found
    in_tests = [command for command in survey.by_habit if command.job.name == "test"]
    calls: Counter[tuple[str, str]] = Counter()
    for command in (*survey.find(lambda command: _linter(command, language)), *in_tests):
        linter = _linter(command, language)
        if linter and "--exit-zero" not in command.args and (command.job.in_ci or not calls[linter.id, command.folder]):
            found.taken.add(command)
            args = [*without(known(command.args), linter.mends, "--output-format"), *filter(None, [linter.reports])]
            run = within(
                command.folder, join([rewriter.locate(command.program, command.folder), *args], command.folder)
            )
            if calls[linter.id, command.folder] < MAX_CALLS and all(run != check.run for check in found.checks):
                calls[linter.id, command.folder] += 1
                found.add(DraftCheck(command.folder + linter.id, language, run, source=command.job.source))


def _linter(command: Command, language: str) -> _Linter | None:
    linters = (one for one in _LINTERS if one.language == language and re.match(f"({one.call})( |$)", command.line))
    linter = next(linters, None)
    if linter and linter.id == "tsc" and "--noEmit" not in command.args:
        # Within a build, the compiler is there to write files.
        return None if any(re.search("build|compile|prepare", one.text) for one in command.lineage()) else linter
    return linter
