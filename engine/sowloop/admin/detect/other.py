"""Any other project: what its CI runs up to its tests, or `make test`. The exit code decides, unless it is TAP."""

import re
from pathlib import PurePosixPath

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Command, Survey
from sowloop.admin.ci.shell import UNKNOWN, without
from sowloop.admin.detect import leftovers, scripts
from sowloop.admin.detect.found import PLACEHOLDER, Detected, DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, assumed, join, within

_MAKE = ["**/[Mm]akefile*", "**/GNUmakefile", "**/*.mk"]
_NOT_SOURCE = ("", ".md", ".rst", ".txt", ".mk", ".cmake", ".json", ".toml", ".yaml", ".yml", ".xml", ".lock", ".ini")
_TESTS = re.compile(
    r"(ctest|rspec|phpunit|prove|bats|busted)\b|(make|meson|ninja|mix|dotnet|swift|rake|composer|zig|just|sbt|cabal|stack"
    r"|deno|dart|bazel) (.* )?(tests?|check)( |$)|(sh|python|perl|ruby|lua) \S*test"
)
_C = re.compile(r"\*\.[ch](c|h|pp|xx)?")
_TAP = {"prove": ("-v", "-[vQq]|-j.*"), "bats": ("--tap", "-[tp]|--tap|--pretty")}


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add the one check that the project has, or else a placeholder for the owner to fill in."""
    calls = survey.find(lambda command: not command.caller and _TESTS.match(command.line) and _exists(command))
    calls = calls or [assumed("prove", "", "-lr", "t")] * any(re.match(r"t/.*\.t$", path) for path in checkout.tracked)
    tests = [*checkout.test_folders(("",)), *["t/**"] * checkout.holds("t/")]
    folders, beside = [glob for glob in checkout.sources(("",)) if glob not in tests], _beside(checkout)
    sources = [*folders, *(glob for glob in beside if not folders or _C.fullmatch(glob))] or ["src/**"]
    draft = DraftCheck("tests", "other", PLACEHOLDER, covers=sources)
    if calls:
        _fill(Rewriter(checkout, survey, found, lambda program, _: program), calls[0], draft)
        found.protect += map(literal, scripts.run_by(checkout, "\t" + draft.run, "", tests))
    else:
        found.notes.append("No test runner was found. Put your test command in the draft's `contract`.")
    makefile = next((name for name in ("GNUmakefile", "makefile", "Makefile") if checkout.holds(name)), None)
    if makefile:
        found.protect += _MAKE
        for path in scripts.makefiles(checkout, makefile):
            found.protect += map(literal, [path, *scripts.run_by(checkout, checkout.text(path), path, tests)])
    found.add(draft)
    found.tests += tests
    found.tests += [
        literal(path) for path in checkout.tracked if re.match(r"tests?[._-][^/]*$|[^/]*[._-]tests?\.", path)
    ]


def _exists(command: Command) -> bool:
    return command.job.in_ci or command.followed


def _builds(command: Command) -> bool:
    return (command.program == "mkdir" or not leftovers.is_plumbing(command)) and UNKNOWN not in command.line


def _fill(rewriter: Rewriter, call: Command, draft: DraftCheck) -> None:
    """Make a check of a call, after the steps of its job that build for it."""
    found = rewriter.found
    check = rewriter.suite(call)
    earlier = (step for step in rewriter.survey.before(call) if not step.caller and step not in found.taken)
    builds = [step for step in earlier if _builds(step)]
    found.taken.update(builds)
    line = join([call.text], call.folder)
    if call.program == "make":
        line = join(["make -k", *without(call.args, "-k|-j.*", "-j")], call.folder)
    elif call.program in _TAP:
        option, others = _TAP[call.program]
        line, draft.report = join([call.program, option, *without(call.args, others)], call.folder), "tap"
    steps = (f"({within(step.folder, step.text)})" if step.folder else step.text for step in builds)
    draft.run, draft.source = (
        " && ".join([*(join([step], "") for step in dict.fromkeys(steps)), check(line)]),
        call.job.source,
    )


def _beside(checkout: Checkout) -> list[str]:
    """Return globs for the kinds of source file that lie at the top of a project."""
    suffixes = {PurePosixPath(path).suffix for path in checkout.tracked if "/" not in path and path[0] != "."}
    return [f"*{literal(suffix)}" for suffix in sorted(suffixes) if suffix.lower() not in _NOT_SOURCE]
