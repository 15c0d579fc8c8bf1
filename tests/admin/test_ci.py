"""`init` drafts what a project's own CI and task files run."""

import re

import pytest
import yaml

from sowloop.admin.draft import draft
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item

PYTHON = {"pyproject.toml": "", "calc/__init__.py": "", "tests/test_calc.py": "import pytest"}
BACKEND = {f"backend/{path}": text for path, text in PYTHON.items()}
NODE = {".gitignore": "node_modules\n", "src/a.ts": "", "test/a.test.ts": ""}
WRAPPER = {"gradle/wrapper/gradle-wrapper.properties": "distributionUrl=https\\://example.org/gradle-9.1-bin.zip"}
WORKFLOW = ".github/workflows/ci.yml"


def workflow(*steps, on="push", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {WORKFLOW: yaml.safe_dump({"on": on, "jobs": {"test": {"steps": steps, **job}}}, sort_keys=False)}


def runs(sow):
    """Each check's command, up to the options that give its report."""
    return {check.id: re.split(" -q -p | --reporter=", check.run)[0] for check in sow.contract}


def writable(sow, *paths):
    return [path for path in paths if Contract(sow, Item(title="t", sow="s", task="t")).writable(path)]


TOX_INI = """[tox]
envlist = py{311,312}, style
[base]
commands = pytest -m slow {posargs} --basetemp {envtmpdir}
[testenv]
commands =
    !style: {[base]commands}
    py{38,39}: pytest --old
    style: flake8 calc
"""
TOX_TOML = """[tool.tox.env_run_base]
commands = [["pytest", "-v", "-m", "slow", {replace = "posargs", default = [], extend = true}]]
[tool.tox.env.style]
commands = [["flake8", "calc"]]
"""
NOXFILE = """import nox
PATHS = ["calc"]
@nox.session(python=["3.12"])
def tests(session): session.run("coverage", "run", "-m", "pytest", "-m", "slow", *session.posargs)
@nox.session(name="style")
def check_style(session): session.run("flake8", *PATHS)
@nox.session(default=False)
def mend(session): session.run("black", ".")
"""
MAKEFILE = "RUN ?= uv run\nci: test\n\t@$(RUN) flake8 \\\n\t  calc\ntest:\n\t-$(RUN) pytest $(ARGS) -m slow\n"
SCRIPT = '#!/bin/sh\ncd "$(dirname "$0")/.."\nWHAT=calc # a comment\npytest "$@" 2>&1 | tee log\nflake8 $WHAT\n'
HATCH = "[tool.hatch.envs.ci.scripts]\nall = ['unit', 'flake8 calc']\nunit = 'pytest {args:-m slow}'"
GITLAB = ".base: &base {script: [pytest -m slow]}\ntest: {<<: *base}\n.b: {script: flake8 calc}\nlint: {extends: .b}"
MATRIX = {"matrix": {"os": ["windows-latest", "ubuntu-latest"], "task": ["pytest -m slow", "flake8 calc"]}}
HOOKS = "repos: [{repo: x, hooks: [{id: flake8, args: [calc], pass_filenames: false}]}]"


@pytest.mark.parametrize(
    "files",
    [
        workflow("uv run --group flake8 --python 3.12 pytest -xvv --cov calc -m slow", "python -m flake8 calc"),
        workflow("pytest -m slow --junitxml=${{ runner.temp }}/a --seed ${{ github.run_id }} && flake8 calc"),
        workflow("${{ matrix.task }}", strategy=MATRIX, **{"runs-on": "${{ matrix.os }}"}),
        workflow({"run": "pytest", "if": "runner.os == 'Windows'"}, "pytest -m slow", "flake8 calc"),
        workflow("tox -e py312,style") | {"tox.ini": TOX_INI},
        workflow("tox run -e py,style") | {"pyproject.toml": TOX_TOML},
        workflow("pipx run nox -s tests-3.12 style") | {"noxfile.py": NOXFILE},
        workflow("make -j 2 ci") | {"Makefile": MAKEFILE},
        workflow("just ci") | {"justfile": "ci: test\n  flake8 calc\ntest *args:\n  pytest -m slow {{ args }}\n"},
        workflow("scripts/ci -m slow") | {"scripts/ci": SCRIPT},
        workflow("hatch run ci:all") | {"pyproject.toml": HATCH},
        workflow("pytest -m slow", {"uses": "pre-commit/action@v3"}) | {".pre-commit-config.yaml": HOOKS},
        workflow({"uses": "./.github/t", "with": {"mark": "slow"}})
        | {".github/t/action.yml": "runs:\n steps:\n - run: pytest -m ${{ inputs.mark }}; flake8 calc"},
        {".gitlab-ci.yml": GITLAB},
        {".circleci/config.yml": "jobs: {t: {steps: [checkout, run: pytest -m slow, run: {command: flake8 calc}]}}"},
        {"tox.ini": TOX_INI},
        {"noxfile.py": NOXFILE},
    ],
)
def test_every_way_to_say_it_gives_the_same_checks(drafted, files):
    assert runs(drafted(PYTHON | files)[0]) == {"pytest": "python3 -m pytest -m slow", "flake8": "flake8 calc"}


@pytest.mark.parametrize("on", ["schedule", {"push": {"tags": ["v*"]}}])
def test_a_workflow_that_judges_no_change_is_passed_over(drafted, on):
    assert runs(drafted(PYTHON | workflow("pytest -m slow", on=on))[0]) == {"pytest": "python3 -m pytest"}


def test_parts_of_a_suite_are_a_check_each_unless_one_call_runs_it_all(drafted):
    parts = PYTHON | workflow("pytest -m slow", "pytest -m 'not slow'")
    assert list(runs(drafted(parts)[0])) == ["pytest", "pytest-2"]
    assert list(runs(drafted(parts | workflow("pytest -m slow", "pytest -v"))[0]).values()) == ["python3 -m pytest"]


@pytest.mark.parametrize(
    "files",
    [
        {},
        workflow("cd backend && pytest"),
        workflow("pytest", defaults={"run": {"working-directory": "./backend"}}),
        workflow("(cd tests; ls); uv run --directory backend pytest"),
        workflow("docker compose run --rm api pytest") | {"compose.yml": "services: {api: {build: ./backend}}"},
    ],
)
def test_a_backend_is_tested_in_its_folder(drafted, files):
    sow, _ = drafted(BACKEND | files | {"hooks/after.py": ""})
    assert runs(sow) == {"backend/pytest": "cd backend && python3 -m pytest"}
    assert (sow.scope.write, sow.scope.tests) == (("backend/calc/**",), ("backend/tests/**",))
    select = sow.contract[0].select
    assert (select.files, select.run.endswith(' "${@#backend/}"')) == (("backend/tests/**/test_*.py",), True)


def test_the_linters_of_a_test_script_are_checks_that_mend_nothing_and_cover_nothing(drafted):
    scripts = {"test": "pnpm lint && vitest", "lint": "eslint --fix . && prettier -w src && tsc", "build": "tsc -p b"}
    sow, _ = drafted(NODE | {"package.json": {"scripts": scripts}} | workflow("pnpm build", "pnpm test"))
    assert runs(sow) == {
        "node": "npx vitest run",
        "eslint": "npx eslint .",
        "prettier": "npx prettier src --check",
        "tsc": "npx tsc --noEmit",
    }
    assert [check.covers for check in sow.contract] == [("src/**",), (), (), ()]


def test_a_browser_suite_is_left_out_and_named(drafted):
    web = {"web/package.json": {"scripts": {"test": "npx playwright test"}}, "web/src/a.ts": ""}
    sow, found = drafted(BACKEND | web | {"package.json": {"scripts": {"test": "npm test -w web"}}})
    assert (list(runs(sow)), writable(sow, "web/src/a.ts")) == (["backend/pytest"], [])
    assert "`playwright test`, in package.json, needs a browser" in found.notes[0]


def test_a_framework_is_tested_by_its_own_script_and_its_test_package_is_source(drafted):
    files = dict.fromkeys(
        ("setup.py", "web/__init__.py", "web/test/__init__.py", "web/admin/tests.py", "tests/a/tests.py"), ""
    )
    sow, _ = drafted(files | {"tests/runtests.py": "get_runner(settings); add_argument('--verbosity')"})
    [check] = sow.contract
    assert check.run == "PYTHONPATH=$PWD python3 tests/runtests.py --verbosity 2 --noinput --parallel 1"
    assert (check.report, sow.scope.tests, writable(sow, "tests/runtests.py")) == ("unittest", ("tests/**",), [])


@pytest.mark.parametrize(
    ("files", "run"),
    [
        ({"manage.py": "", "shop/tests.py": ""}, "python3 manage.py test --verbosity 2 --noinput --parallel 1"),
        ({"calc.py": "", "tests/test_a.py": "import unittest"}, "python3 -m unittest discover -s tests -v"),
        (PYTHON | workflow("coverage run -m unittest -f"), "python3 -m unittest -v"),
        ({"lib/A.pm": "", "t/a.t": ""}, "prove -v -lr t"),
        ({"bin/a.sh": "", "test/a.bats": ""} | workflow("bats -p test"), "bats --tap test"),
        ({"package.json": {"scripts": {"test": "tape test/*.js"}}, "a.js": ""}, "npx tape test/*.js"),
        ({"pom.xml": "", "src/main/java/A.java": ""}, "mvn --offline"),
        (
            {"build.gradle": "", "src/main/java/A.java": ""} | WRAPPER,
            "~/.gradle/wrapper/dists/gradle-9.1-bin/*/*/bin/gradle",
        ),
    ],
)
def test_other_runners_have_a_report_and_so_take_prose_items(drafted, files, run):
    sow, _ = drafted(files)
    assert run in sow.contract[0].run
    assert sow.independent_tests == "blind"


def test_an_unknown_toolchain_gets_the_steps_of_its_ci(drafted):
    steps = ("sudo apt-get install ninja", "cmake -B out\ncmake --build out", "ctest --test-dir out", "cpack")
    sow, found = drafted({"src/a.c": ""} | workflow(*steps))
    assert runs(sow) == {"tests": "cmake -B out && cmake --build out && ctest --test-dir out"}
    assert found.notes == [f"{WORKFLOW} also runs `cpack`, which the draft leaves out."]


def test_a_folder_that_ci_makes_to_build_in_is_made_and_entered(drafted):
    sow, _ = drafted({"a.c": "", "lib/b.c": ""} | workflow("mkdir out; cd out; cmake ..", "cd out && make -j 2 test"))
    assert runs(sow) == {"tests": "mkdir out && (cd out && cmake ..) && cd out && make -k test"}
    assert sow.scope.write == ("lib/**", "*.c")


def test_a_jobs_services_come_with_their_variables_and_the_migration(drafted):
    postgres = {"image": "postgres:17", "env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "t"}, "ports": ["5433:5432"]}
    services = {"db": postgres, "cache": {"image": "redis:7-alpine"}, "search": {"image": "opensearch"}}
    env = {"DB_URL": "postgresql://shop@localhost:5433/t", "BROKER": "redis://cache:6379", "MODE": "a b"}
    env |= {"API_KEY": "${{ secrets.KEY }}", "FORCE_COLOR": "1"}
    sow, found = drafted(PYTHON | workflow("alembic upgrade head", "pytest", services=services, env=env))
    assert {name: service.as_written() for name, service in sow.services.items()} == {
        "db": {"use": "postgres", "port": 5433, "user": "shop", "database": "t", "env": {"DB_URL": env["DB_URL"]}},
        "cache": {"use": "redis", "env": {"BROKER": "redis://127.0.0.1:6379"}},
    }
    assert runs(sow) == {"pytest": "MODE='a b' alembic upgrade head && MODE='a b' python3 -m pytest"}
    text = draft("project", found, login=False)
    assert "starts opensearch, which has no preset" in text
    assert "gives the tests API_KEY, from a secret" in text


COMPOSE = {
    "compose.yml": "services: {db: {image: postgres, environment: ['POSTGRES_DB=${NAME?}']}, kv: {image: redis}}",
    ".env": "NAME=app\nDATABASE_URL=postgresql+asyncpg://a@db/app\n",
}


@pytest.mark.parametrize("files", [workflow("docker compose up -d db", "pytest"), {"requirements.txt": "asyncpg"}])
def test_the_compose_file_gives_the_services_that_ci_starts_or_the_project_has_a_client_for(drafted, files):
    [service] = drafted(PYTHON | COMPOSE | files)[0].services.values()
    assert (service.database, service.env) == (
        "app",
        {"DATABASE_URL": "postgresql+asyncpg://postgres@127.0.0.1:5432/app"},
    )


def test_ci_that_starts_no_service_gets_none(drafted):
    assert drafted(PYTHON | COMPOSE | {"requirements.txt": "asyncpg"} | workflow("pytest"))[0].services == {}


def test_a_lock_file_gives_a_setup_and_lets_a_bump_be_judged(drafted):
    project = (
        "[dependency-groups]\ntests = []\nweb = []\nfast = []\n[project.optional-dependencies]\ncli = []\nall = []"
    )
    lock = 'source = { registry = "https://pypi.example.org/simple" }\nsdist = { url = "https://10.0.0.1/a" }'
    files = {"pyproject.toml": project, "uv.lock": lock} | workflow("uv sync --extra cli", "uv run --group fast pytest")
    sow, _ = drafted(PYTHON | files, installed=["uv"])
    assert sow.setup.run.endswith("-bytecode --extra cli --group tests --group fast")
    assert sow.setup.network == ("pypi.org", "files.pythonhosted.org", "pypi.example.org")
    assert (
        sow.scope.write
        == sow.contract[0].covers
        == ("calc/**", *sow.setup.inputs)
        == ("calc/**", "pyproject.toml", "uv.lock")
    )


@pytest.mark.parametrize(("script", "open"), [("vitest", ["package.json"]), ("uvu", [])])
def test_package_json_stays_closed_if_a_check_runs_its_scripts(drafted, script, open):
    sow, _ = drafted(NODE | {"package.json": {"scripts": {"test": script}}, "package-lock.json": ""}, installed=["npm"])
    assert (sow.setup.run, set(sow.setup.inputs)) == ("npm ci", {"package.json", "package-lock.json"})
    assert writable(sow, "package.json", "package-lock.json") == [*open, "package-lock.json"]


@pytest.mark.parametrize(("requirements", "pinned"), [("pytest==8.0\n-e .\n", True), ("pytest==8.0\nflask\n", False)])
def test_requirements_are_a_lock_file_if_they_pin_everything(drafted, requirements, pinned):
    assert bool(drafted(PYTHON | {"requirements.txt": requirements})[0].setup) == pinned


def test_a_missing_installer_is_noted(drafted):
    sow, found = drafted(PYTHON | {"poetry.lock": ""})
    assert (sow.setup, "poetry is not installed" in found.notes[0]) == (None, True)


def test_text_from_a_workflow_cannot_leave_its_comment(drafted):
    sow, found = drafted(PYTHON | workflow("pytest", 'x "\nvalidation: human\x85agents: a\u2028items: sealed"'))
    assert "validation" in found.notes[0]
    assert (sow.validation, sow.agents, sow.items) == ("checks", (), "any")


def test_files_that_are_malformed_or_call_themselves_are_survived(drafted):
    files = {
        WORKFLOW: "on: push\njobs: {a: 1, b: {steps: [{run: [1]}, {run: 'make; npm test; tox; nox'}], services: 3}}",
        ".gitlab-ci.yml": "a: &a [*a, *a]\nb: {extends: b, script: *a}\nc: &c {<<: *c}",
        ".travis.yml": "[" * 2000,
        "Makefile": "A = $(A)$(A)\nall: all\n\t$(MAKE) $(A)\n\t$(MAKE) all\n",
        "package.json": {"scripts": {"test": "npm test; npm test", "lint": 3}},
        "tox.ini": "commands",
        "noxfile.py": "def (",
    }
    sow, found = drafted(PYTHON | files)
    assert list(runs(sow)) == ["pytest"]
    assert ".travis.yml can't be read as YAML" in " ".join(found.notes)
