"""JavaScript and TypeScript: the runner that CI or a `test` script leads to, after a build if it needs one."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Command, Survey
from sowloop.admin.ci.shell import known, plain, values, without
from sowloop.admin.detect import install, leftovers, linters, scripts
from sowloop.admin.detect.found import Detected, DraftCheck
from sowloop.admin.detect.packages import SUFFIXES, Package, Workspace
from sowloop.admin.detect.rewrite import ON_THE_MACHINE, Rewriter, assumed, chosen, distinct, join, paths_among, within
from sowloop.core.globs import matches
from sowloop.core.terms.schema import ReportFormat

_TESTS = ("**/*.test.*", "**/*.spec.*", "**/__snapshots__/**")
_RARER_TESTS = ("**/*.test-d.ts", *(f"**/test{suffix}" for suffix in SUFFIXES))
_TEST_FILE = re.compile(r" (\./)?tests?[./]")
_TEST_SETUP = re.compile(r"(setup|config|register|run\w*)\.\w+$|\.sh$")
_NOISE = (
    r"--(coverage|watch|experimental-test-coverage|test-coverage|outputFile)\S*|--(ui|run|ci|json|tap|bail)|-b",
    r"-R|--((test-)?reporters?|test-reporter-destination|reporter-options?|shard)",
)
_VALUED = r"-[crp]|--(config|require|import|loader|file|project|root|rootDir|dir|exclude|ignore|setupFiles\w*|env-file)"
_NODE = "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit"
# For each runner, its command with a place for the project's own arguments, and its report.
_RUNNERS: dict[str, tuple[str, ReportFormat]] = {
    "vitest": (
        "npx vitest run{} --reporter=default --reporter=junit --outputFile.junit=$SOWLOOP_REPORT --bail=0",
        "junit",
    ),
    "jest": ("npx jest{} --ci --json --outputFile=$SOWLOOP_REPORT --bail=0", "jest"),
    "react-scripts": ("CI=true npx react-scripts{} --json --outputFile=$SOWLOOP_REPORT", "jest"),
    # Its JUnit reporter prints nothing, and a retry needs to see the failures.
    "mocha": (
        "npx mocha{} --reporter xunit --reporter-option output=$SOWLOOP_REPORT --no-bail"
        " || {{ grep -A9 '<failure' $SOWLOOP_REPORT; false; }}",
        "junit",
    ),
    "node": (f"node {_NODE} --test-reporter-destination=$SOWLOOP_REPORT{{}}", "junit"),
    "tsx": (f"npx tsx {_NODE} --test-reporter-destination=$SOWLOOP_REPORT{{}}", "junit"),
    "bun": ("bun{} --reporter=junit --reporter-outfile=$SOWLOOP_REPORT", "junit"),
    "ava": ("npx ava{} --tap --no-fail-fast", "tap"),
    "tape": ("npx tape{}", "tap"),
    "tap": ("npx tap{} --reporter=tap", "tap"),
}
_BUILD_ALL = {
    "npm": "npm run build --workspaces --if-present",
    "pnpm": "pnpm -r build",
    "yarn": "yarn workspaces foreach -At run build",
    "bun": "bun run --filter '*' build",
}
_BROWSERS = {"puppeteer", "playwright", "@playwright/test", "cypress", "karma", "webdriverio", "testcafe"}


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a check for the project or for each of its packages, and grant `node_modules`."""
    workspace = Workspace.read(checkout)
    calls = survey.find(partial(_runs_tests, checkout))
    found.taken.update(calls)
    # A runner at the root tests the members too, though each may have a script for itself.
    calls = [call for call in calls if call.job.in_ci or not any(not other.folder and call.folder for other in calls)]
    calls = distinct(calls, partial(_choice, checkout)) or _scripted(checkout, survey, workspace, found)
    calls = [call for call in calls if workspace.covers(workspace.owner(call.folder))]
    if not calls:
        return
    tests = [*checkout.test_folders(SUFFIXES), *_TESTS]
    tests += [glob for glob in _RARER_TESTS if any(matches((glob,), path) for path in checkout.tracked)]
    found.tests += tests
    rewriter = Rewriter(checkout, survey, found, lambda name, _: name if name in ON_THE_MACHINE else f"npx {name}")
    suites = [_Suite(rewriter, workspace, call, tuple(tests)).draft() for call in calls]
    for suite in suites:
        found.add(suite)
    linters.add(rewriter, "node")
    # The tests of a runner that reports are held to their ids, so they may be edited though a script names them.
    editable = tuple(tests) if all(suite.report for suite in suites) else ()
    for package in (workspace.top, *workspace.members):
        commands = [package.script(name) for name in ("pretest", "test", "posttest", "build")]
        commands += [call.text for call in calls if call.folder == package.folder]
        run = scripts.run_by(checkout, "".join(f"\t{line}\n" for line in commands), f"{package.folder}package.json", [])
        found.protect += [literal(path) for path in run if not matches(editable, path) or _TEST_SETUP.search(path)]
    found.read += ["**/node_modules", *checkout.generated(SUFFIXES)]
    manager, corepack = install.manager(checkout, calls[0].folder), checkout.home / ".cache/node/corepack"
    if manager != "npm" and corepack.is_dir():
        found.read += checkout.portable([corepack])
    writable = not any(suite.unbuilt or not suite.report for suite in suites)
    installs = [install.node(checkout, call.folder, found, writable=writable) for call in calls]
    present = all(installs) or any(path.endswith("node_modules/") for path in checkout.ignored)
    if not present and any(package.dependencies for package in (workspace.top, *workspace.members)):
        found.notes.append(f"There is no node_modules yet, or git doesn't ignore it. Run `{manager} install`.")


def _runs_tests(checkout: Checkout, command: Command) -> bool:
    """Say whether a command starts a runner. Plain `node` counts with `--test`, or on `node:test` files."""
    if command.program in ("node", "tsx"):
        named = _TEST_FILE.search(command.line) and checkout.matching("node:test", command.folder)
        return bool("--test" in command.args or named)
    if command.program in ("bun", "react-scripts"):
        return command.args[:1] == ["test"]
    return command.program in _RUNNERS and not {"bench", "--browser", "--version"} & {*command.args}


def _scripted(checkout: Checkout, survey: Survey, workspace: Workspace, found: Detected) -> list[Command]:
    """Return a call of the root's `test` script, whose runner is unknown, unless it drives a browser."""
    script = workspace.top.script("test")
    if not script or "no test specified" in script or survey.find(leftovers.needs_browser):
        return []
    if workspace.top.dependencies & _BROWSERS:
        found.notes.append(f"`{script}`, in package.json, seems to need a browser, so the draft leaves it out.")
        return []
    manager = install.manager(checkout, "")
    in_ci = [
        call for call in survey.in_ci if re.fullmatch(r"(npm|pnpm|yarn) (run )?test", call.line) and not call.folder
    ]
    return in_ci[:1] or [assumed(manager, "", *["run"] * (manager == "bun"), "test")]


def _arguments(command: Command) -> list[str]:
    args = command.args[command.program == "vitest" and command.args[:1] in (["run"], ["watch"], ["dev"]) :]
    counts = [after for before, after in pairwise(args) if before == "--bail" and after.isdigit()]
    return without(known([arg for arg in args if arg not in counts]), *_NOISE)


def _choice(checkout: Checkout, command: Command) -> list[str]:
    args = _arguments(command)
    return [*map(plain, paths_among(checkout, command, args, _VALUED)), *values(args, "-c|--config|--project")]


@dataclass(frozen=True)
class _Suite:
    """One command that runs tests, on its way to being a check."""

    rewriter: Rewriter
    workspace: Workspace
    command: Command
    tests: tuple[str, ...]

    def draft(self) -> DraftCheck:
        command, package = self.command, self.workspace.owner(self.command.folder)
        check, builds = self.rewriter.suite(command), self._builds(package)
        form, report = _RUNNERS.get(command.program, (f"{command.program}{{}}", None))
        args = _arguments(command) if report else command.args

        def run(words: list[str]) -> str:
            return check(form.format(f" {join(words, command.folder)}".rstrip()))

        draft = DraftCheck(package.folder[:-1] or "node", "node", " && ".join([*builds, run(args)]), report)
        draft.covers, draft.source = self.workspace.covers(package), command.job.source
        if builds:
            draft.unbuilt = run(args)
            earlier = self.rewriter.survey.before(command)
            self.rewriter.found.taken.update(other for other in earlier if "build" in other.words)
        paths = paths_among(self.rewriter.checkout, command, args, _VALUED)
        files = self._files(paths) if report in ("junit", "jest") else []
        if files:
            by_path = ["--runTestsByPath"] * (report == "jest")
            some = [*(arg for arg in args if arg not in paths), *by_path, chosen(command.folder)]
            draft.select = files, " && ".join([*builds, run(some)])
        return draft

    def _files(self, paths: list[str]) -> list[str]:
        """Return globs of the test files that can be run alone, within any folders that the command names."""
        checkout, folder = self.rewriter.checkout, self.command.folder
        named = (checkout.path(folder, re.sub(r"[^/]*[*{].*", "", plain(path))) for path in paths)
        stems = ["" if path == "." else f"{path}/" for path in named] or [folder]
        ends = {f".{kind}{suffix}" for kind in ("test", "spec") for suffix in SUFFIXES}
        globs = (f"{literal(stem)}**/*{end}" for stem in dict.fromkeys(stems) for end in sorted(ends))
        candidates = [path for path in checkout.tracked if path.endswith(tuple(ends))]
        return [glob for glob in globs if any(matches((glob,), path) for path in candidates)]

    def _builds(self, package: Package) -> list[str]:
        """Return the commands that build what the tests import in its built form. If CI builds nothing, none do."""
        top, command = self.workspace.top, self.command
        earlier = " ".join(other.text for other in self.rewriter.survey.before(command))
        if command.job.in_ci and not (re.search("build|compile|tsc|turbo|nx ", earlier) or top.script("prepare")):
            return []
        manager = install.manager(self.rewriter.checkout, package.folder)
        built = self.workspace.to_build(package, self.tests)
        own = [one for one in built if one.script("build")]
        if built and top.script("build") and (package is top or own != built):
            return [f"{manager} run build"]
        if own and package is top:
            return [_BUILD_ALL[manager]]
        return [f"({within(one.folder, f'{manager} run build')})" for one in own]
