"""Python: pytest, unittest or Django's runner, in the project's virtual environment if it has one."""

import posixpath
import re
from dataclasses import dataclass
from functools import partial

from sowloop.admin.checkout import ROOT, Checkout, literal
from sowloop.admin.ci import Command, Survey
from sowloop.admin.ci.shell import known, plain, values, without
from sowloop.admin.detect import linters
from sowloop.admin.detect.found import Detected, DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, assumed, chosen, distinct, join, paths_among
from sowloop.admin.detect.virtualenv import PythonEnvironment
from sowloop.core.globs import matches

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt", "manage.py")
_NOT_MODULES = ("setup.py", "conftest.py", "noxfile.py", "tasks.py", "manage.py", "runtests.py")
# --maxfail=0 undoes an -x in the project's settings.
_PYTEST = "-q -p no:cacheprovider --maxfail=0 --continue-on-collection-errors --junitxml=$SOWLOOP_REPORT"
_PYTEST_NOISE = (
    r"-[vqsxl]+|-r\w+|--(verbose|quiet|exitfirst|showlocals|lf|ff|sw|no-cov|cov-branch|cov-append|emoji|md)",
    r"--(cov(-\S+)?|junit-?xml|junit-prefix|maxfail|durations(-min)?|color|tb|basetemp|html|splits|group|report-log)",
)
_PYTEST_VALUED = r"-[cpkmo]|--(rootdir|confcutdir|ignore(-glob)?|deselect|ds|doctest-glob)"
_UNITTEST_NOISE = r"-[vqf]\d?|--(verbose|quiet|failfast|no-?input|keepdb|timing)"


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a check for each suite of a Python project, and grant its environment and its built files."""
    files = [path for path in checkout.tracked if path.endswith(".py")]
    commands = survey.find(partial(_runner, checkout)) or _usual(checkout, files)
    environments: dict[str, PythonEnvironment] = {}

    def environment(folder: str) -> PythonEnvironment:
        project = _project_of(checkout, folder)
        if project not in environments:
            environments[project] = PythonEnvironment.of(checkout, survey, project, found)
        return environments[project]

    rewriter = Rewriter(checkout, survey, found, lambda program, folder: environment(folder).locate(program, folder))
    found.taken.update(commands)
    for command in distinct(commands, partial(_choice, checkout)):
        sources = _sources(checkout, _project_of(checkout, command.folder), files)
        if sources:
            _Suite(rewriter, command, environment(command.folder), sources).add(files)
    if environments:
        linters.add(rewriter, "python")
        built = [literal(path.rstrip("/")) for path in checkout.ignored if path.endswith((".so", ".egg-info/"))]
        venvs = tuple(f"{literal(one.venv)}/" for one in environments.values() if one.venv)
        found.read += [path for path in (*checkout.generated((".py", ".pyi")), *built) if not path.startswith(venvs)]


def _runner(checkout: Checkout, command: Command) -> str | None:
    """Return which runner a command starts: pytest, unittest or django."""
    if command.program in ("pytest", "unittest"):
        return None if {"--collect-only", "--version", "--benchmark-only"} & {*command.args} else command.program
    if re.match(r"(python \S*manage\.py|django(-admin)?) test( |$)", command.line):
        return "django"
    script = checkout.path(command.folder, "".join(command.words[:1])) if command.program == "python" else ""
    source = checkout.text(script) if checkout.holds(script) and "test" in script else ""
    return "django" if re.search("get_runner|DiscoverRunner", source) and "--verbosity" in source else None


def _usual(checkout: Checkout, files: list[str]) -> list[Command]:
    """Return the commands of a project that names none: one for the root, or for each project below it with tests."""
    tests = [path for path in files if _is_test(path) or path.endswith("/tests.py")]
    projects = dict.fromkeys(_project_of(checkout, path.rpartition("/")[0] + "/") for path in tests)
    if not projects and any(name in checkout.top_level for name in _PROJECT_FILES):
        return [assumed("pytest", "")]
    commands = []
    for folder in [""] if "" in projects else projects:
        scripts = [assumed("python", folder, name) for name in ("runtests.py", "tests/runtests.py")]
        scripts += [assumed("python", folder, "manage.py", "test")] if checkout.holds(f"{folder}manage.py") else []
        own = [script for script in scripts if _runner(checkout, script)]
        if checkout.matching("pytest", folder) or not (own or checkout.matching("^(import|from) unittest", folder)):
            own = own[:1] if own and not checkout.matching("pytest[-_]django", folder) else [assumed("pytest", folder)]
        bare = next((at for at in ("tests", "test") if checkout.holds(f"{folder}{at}/")), "")
        start = ["discover", "-s", bare] if bare and not checkout.holds(f"{folder}{bare}/__init__.py") else []
        commands += own[:1] or [assumed("unittest", folder, *start)]
    return commands


def _project_of(checkout: Checkout, folder: str) -> str:
    projects = (at for name in _PROJECT_FILES for at in checkout.named(name) if folder.startswith(at))
    return max(projects, key=len, default="")


def _arguments(command: Command) -> list[str]:
    if command.program == "pytest":
        return without(known(command.args), *_PYTEST_NOISE)
    return without(
        known(command.args), _UNITTEST_NOISE, "--verbosity|--parallel" + "|-v" * (command.program != "unittest")
    )


def _choice(checkout: Checkout, command: Command) -> list[str]:
    """Return the arguments that choose some of the tests."""
    args = _arguments(command)
    paths = paths_among(checkout, command, args, _PYTEST_VALUED) if command.program == "pytest" else args[1:]
    return [*(plain(path).rstrip("/") for path in paths), *values(args, "-[km]")]


def _sources(checkout: Checkout, project: str, files: list[str]) -> list[str]:
    beside = (path for path in files if path.startswith(project) and "/" not in path[len(project) :])
    modules = [literal(path) for path in beside if path[len(project) :] not in _NOT_MODULES and not _is_test(path)]
    return [*checkout.sources((".py",), project), *modules]


def _is_test(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.startswith("test_") or name.endswith("_test.py")


@dataclass(frozen=True)
class _Suite:
    """One command that runs tests, on its way to being a check."""

    rewriter: Rewriter
    command: Command
    environment: PythonEnvironment
    sources: list[str]

    def add(self, files: list[str]) -> None:
        checkout, found, command = self.rewriter.checkout, self.rewriter.found, self.command
        project, runner = _project_of(checkout, command.folder), _runner(checkout, command)
        # Otherwise the suite would test an installed copy, and never the agent's work.
        roots = self.environment.import_roots(files, [path for path in self._source_files(files) if not _is_test(path)])
        if not roots and (command.folder != project or re.match(r"python \S*tests?/", command.line)):
            roots = [project[:-1]]
        path = [*(f"{ROOT}/{root}".rstrip("/") for root in roots), *filter(None, [command.env.get("PYTHONPATH")])]
        command.env = {**command.env, **({"PYTHONPATH": ":".join(path)} if path else {})}
        check, alone = self.rewriter.suite(command), self._add_tests(project, files)
        whole, some = self._pytest() if runner == "pytest" else self._unittest()
        draft = DraftCheck(f"{project}{runner}", "python", check(whole), "junit" if runner == "pytest" else "unittest")
        draft.covers, draft.source = self.sources, command.job.source
        if alone and some and all(glob.startswith(command.folder) for glob in alone):
            draft.select = alone, check(some)
        found.add(draft)
        if command.program == "python":
            found.protect.append(literal(checkout.path(command.folder, command.words[0])))
        if runner == "pytest" and self.environment.venv and self.environment.has("pytest") is False:
            found.notes.append(f"pytest is not installed in {self.environment.venv}, and the checks need it.")

    def _source_files(self, files: list[str]) -> list[str]:
        return [path for path in files if matches(tuple(self.sources), path)]

    def _add_tests(self, project: str, files: list[str]) -> list[str]:
        """Add a project's tests to the scope. Returns globs of the files that can be run alone."""
        checkout, found = self.rewriter.checkout, self.rewriter.found
        folders = checkout.test_folders((".py",), project)
        names = ["test_*.py", *["*_test.py"] * any(path.endswith("_test.py") for path in files)]
        in_folders = [*names, *["tests.py"] * any(path.endswith("/tests.py") for path in files)]
        anywhere = [
            f"{literal(project)}**/{name}" for name in (in_folders if checkout.holds(f"{project}manage.py") else names)
        ]
        at_top = [path for path in files if posixpath.dirname(path) == project[:-1]]
        others = (path for path in (*at_top, *self._source_files(files)) if not matches(tuple(folders), path))
        if any(matches(tuple(anywhere), path) for path in others):
            found.tests += [*folders, *anywhere, f"{literal(project)}**/conftest.py"]
            return anywhere
        if not folders:
            found.notes.append("No test was found. A guard that runs none starts no work, so commit one first.")
        found.tests += folders or [f"{literal(project)}tests/**"]
        return [f"{folder}/{name}" for folder in folders for name in in_folders]

    def _pytest(self) -> tuple[str, str]:
        """Return the command for all of the tests, and that for some. The second is empty if it might run others."""
        command, args = self.command, _arguments(self.command)
        paths = paths_among(self.rewriter.checkout, command, args, _PYTEST_VALUED)
        start = [self.environment.locate("python", command.folder), "-m pytest"]
        whole = join([*start, *args, _PYTEST], command.folder)
        narrowed = re.search("--ignore|--pyargs", command.line) or any(
            plain(path).strip("./").count("/") for path in paths
        )
        others = [arg for arg in args if arg not in paths]
        return whole, "" if narrowed else join([*start, *others, _PYTEST, chosen(command.folder)], command.folder)

    def _unittest(self) -> tuple[str, str]:
        """Return the two commands for unittest's or Django's runner. Both discover the tests, so that ids agree."""
        command, args = self.command, _arguments(self.command)
        python, files = self.environment.locate("python", command.folder), chosen(command.folder)
        if command.program == "unittest":
            whole = join([python, "-m unittest", *args, "-v"], command.folder)
            return whole, f"{whole} $(basename -s .py {files} | sed 's/.*/-k &./')"
        module = [] if command.program == "python" else ["-m django"]
        # In parallel, Django can't report a failure unless tblib is installed.
        serial = "" if self.environment.has("tblib") else " --parallel 1"
        whole = join([python, *module, *args, f"--verbosity 2 --noinput{serial}"], command.folder)
        labelled = without(args[1:], "-.*|test", "--(settings|(exclude-)?tag|pattern)")
        return whole, "" if labelled else f"{whole} $(dirname {files} | sort -u)"
