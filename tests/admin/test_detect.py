"""What `init` makes of each kind of project."""

import subprocess
import sys
from pathlib import Path

import pytest

from sowloop.admin.draft import unreported
from sowloop.core.globs import matches
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item

PYTHON = {".gitignore": ".venv/\n_*.py\n", "pyproject.toml": "", "src/calc/core.py": "", "tests/test_calc.py": ""}
VENV = {".venv/pyvenv.cfg": "", ".venv/lib/python3.11/site-packages/pytest/a": ""}


def test_only_documents_that_are_text_are_prose(drafted):
    documents = ("NEWS", "README.rst", "docs/conf.py", "docs/guide/start.md", "docs/logo.svg", "history/base.txt")
    sow, _ = drafted(VENV | dict.fromkeys((*documents, "history/__init__.py", "tests/test_a.py", "pyproject.toml"), ""))
    assert (sow.scope.prose, sow.independent_tests) == (("NEWS", "README.rst", "docs/**/*.md"), "blind")


def test_a_check_with_no_report_gets_no_test_writer(drafted):
    sow, _ = drafted({"Makefile": "test:\n\ttrue\n", "src/a.c": "", "tests/a.sh": ""})
    assert (sow.scope.prose, sow.independent_tests) == ((), "off")


def test_python_with_an_editable_install(drafted):
    sow, found = drafted(PYTHON | VENV | {".venv/lib/python3.11/site-packages/calc.pth": "ROOT/src", "README.md": ""})
    [check] = sow.contract
    assert check.run.startswith("PYTHONPATH=$PWD/src .venv/bin/python -m pytest")
    assert (check.report, check.covers) == ("junit", ("src/**",))
    assert (sow.scope.write, sow.scope.tests) == (("src/**", "README.md"), ("tests/**",))
    assert (sow.grants.read, found.notes) == ((".venv",), [])
    assert found.path[0].endswith("repo/.venv/bin")


@pytest.mark.parametrize("folder", ["src/", "lib/", "", "packages/calc/src/"])
def test_the_drafted_pytest_runs_every_test_on_the_source_and_not_on_an_installed_copy(drafted, tmp_path, folder):
    root, version = tmp_path / "repo", "python{}.{}".format(*sys.version_info)
    packages = f".venv/lib/{version}/site-packages"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    test = "import calc\ndef test_red(): assert False\ndef test_source(): assert calc.WHERE == 'source'\n"
    files = {
        ".gitignore": ".venv/\n",
        "pytest.ini": "[pytest]\naddopts = -x\n",
        f"{folder}calc/__init__.py": "WHERE = 'source'",
        f"{packages}/calc/__init__.py": "WHERE = 'copy'",
        f"{packages}/tools.pth": str(Path(pytest.__file__).parents[1]),
        "tests/test_calc.py": test,
    }
    env = {"SOWLOOP_REPORT": str(tmp_path / "report"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(drafted(files)[0].contract[0].run, shell=True, cwd=root, env=env, capture_output=True)
    assert b"1 failed, 1 passed" in done.stdout


@pytest.mark.parametrize(
    ("files", "closed", "open"),
    [
        (
            {"Makefile": "include rules.inc\ncheck: a.c\n\t@./verify.sh && cc a.c\n", "rules.inc": "", "verify.sh": ""},
            ["Makefile", "GNUmakefile", "rules.inc", "verify.sh"],
            ["a.c"],
        ),
        (
            {
                "GNUmakefile": "test:\n\t$(MAKE) -C lib && $(SHELL) -e test/all.sh\n",
                "lib/Makefile": "all:\n\tpython3 gen.py\n",
                "lib/gen.py": "",
                "test/all.sh": '. "$(dirname $0)/common.sh"\nsh lib/tool.sh\n',
                "test/common.sh": "",
            },
            ["lib/Makefile", "lib/GNUmakefile", "lib/gen.py", "test/all.sh", "test/common.sh"],
            ["lib/tool.sh", "test/case.txt"],
        ),
        ({"pom.xml": "", "core/pom.xml": ""}, ["pom.xml", "core/pom.xml"], ["core/src/A.java"]),
        ({"meson.build": "", "run": ""}, ["meson.build", "run"], ["a.c"]),
        (
            {"package.json": {"scripts": {"test": "node check.js"}}, "check.js": "", "lib/tsconfig.json": ""},
            ["package.json", "check.js", "lib/tsconfig.json"],
            ["lib/a.js"],
        ),
        (
            {"package.json": {"scripts": {"test": "mocha -r lib/hooks.js test/a.js"}}, "lib/hooks.js": ""},
            ["lib/hooks.js"],
            ["lib/a.js", "test/a.js"],
        ),
        (PYTHON | {"tests/pytest.ini": ""}, ["tests/pytest.ini", "pyproject.toml"], ["src/calc/core.py"]),
    ],
)
def test_no_draft_lets_work_change_what_a_check_runs(drafted, files, closed, open):
    contract = Contract(drafted(files | dict.fromkeys(open, ""))[0], Item(title="t", sow="s", task="t"))
    assert [path for path in (*closed, *open) if contract.writable(path)] == open


def test_generated_files_are_granted_and_local_settings_are_not(drafted):
    ignored = {"src/calc/_version.py": "", "src/calc/_pb.py": "# Generated", "src/calc/_local.py": "PASSWORD = 1"}
    assert drafted(PYTHON | ignored)[0].grants.read == ("src/calc/_pb.py", "src/calc/_version.py")


def test_nothing_within_a_granted_environment_is_granted_again(drafted):
    built = {".gitignore": "*.so\n", ".venv/lib/fast.so": "", "src/calc/fast.so": ""}
    assert drafted(PYTHON | VENV | built)[0].grants.read == (".venv", "src/calc/fast.so")


def test_tests_beside_the_source_are_tests(drafted):
    scope = drafted({"calc.py": "", "test_calc.py": "", "setup.py": ""})[0].scope
    assert scope.write == ("calc.py",)
    assert matches(scope.tests, "test_calc.py")
    assert not matches(scope.tests, "calc.py")


def test_a_tests_helpers_are_not_source(drafted):
    scope = drafted(PYTHON | {"test_helpers/a.py": "", "src/calc/test_utils/a.py": ""})[0].scope
    assert (scope.write, scope.tests) == (("src/**",), ("test_helpers/**", "tests/**"))


def package(test, **more):
    return {"scripts": {"test": test, **more.pop("scripts", {})}, **more}


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (package("eslint . && TZ=UTC vitest watch --coverage -c v.ts"), "TZ=UTC npx vitest run -c v.ts --reporter"),
        (package("npm run unit", scripts={"unit": "vitest run"}), "npx vitest run --reporter"),
        (package("node --test test/"), "--test-reporter-destination=$SOWLOOP_REPORT --test test/"),
        (package("node lint.js && npm run a", scripts={"a": "c8 npm run b -- -i", "b": "jest"}), "npx jest -i --ci"),
        (package("npm run test && node -C dev test.js"), "--test-reporter-destination=$SOWLOOP_REPORT -C dev test.js"),
        (package("cross-env A='b c' nyc --reporter=lcov mocha"), "A='b c' npx mocha --reporter xunit"),
        (package("mocha --bail"), "npx mocha --reporter xunit --reporter-option output=$SOWLOOP_REPORT --no-bail"),
        (package("jest --bail 2 -i"), "npx jest -i --ci --json --outputFile=$SOWLOOP_REPORT --bail=0"),
        (package("mocha --bail test.js"), "npx mocha test.js --reporter xunit"),
        (package("c8 mocha 'test/*.js'"), "npx mocha 'test/*.js' --reporter xunit"),
    ],
)
def test_node_keeps_the_scripts_own_arguments_and_adds_a_report(drafted, manifest, expected):
    files = {"package.json": manifest, "index.js": "", "vite.config.js": "", "test.js": "import 'node:test'"}
    check = drafted(files)[0].contract[0]
    assert expected in check.run
    assert (check.report, check.covers) == ("jest" if "jest" in expected else "junit", ("index.js",))


@pytest.mark.parametrize("test", ["node test.js", "uvu"])
def test_a_node_runner_without_a_report_is_run_as_it_is(drafted, test):
    [check] = drafted({"package.json": package(test), "lib/a.js": ""})[0].contract
    assert (check.run, check.report) == ("npm test", None)


def workspace(top, needs):
    member = package("vitest", scripts={"build": "tsc"}, exports={".": {"import": "./dist/index.js"}})
    files = {".gitignore": "dist/\n", "package.json": top, "pnpm-lock.yaml": "", "examples/x/package.json": member}
    for name, needed in needs.items():
        manifest = member | {"name": name, "dependencies": dict.fromkeys(needed, "*")}
        files |= {f"p/{name}/package.json": manifest, f"p/{name}/src/index.ts": "", f"p/{name}/test-d/a.ts": ""}
    return files


def test_each_package_is_tested_after_a_build_of_what_it_needs_and_no_more(drafted):
    sow, _ = drafted(workspace(package("npm test --workspaces"), {"a": "b", "b": "", "c": "d", "d": "c"}))
    a, b, *_ = sow.contract
    assert a.run.startswith("(cd p/b && pnpm run build) && cd p/a && npx vitest run")
    assert b.run.startswith("cd p/b && npx vitest run")
    assert (a.covers, b.covers) == (("p/b/src/**", "p/a/src/**"), ("p/b/src/**",))
    assert matches(sow.scope.tests, "p/a/test-d/a.ts")
    assert sow.grants.read == ("**/node_modules",)


@pytest.mark.parametrize(
    ("imported", "built"),
    [("../src", False), ("calculus", False), ("calc", True), ("..", True), ("../dist/a.js", True)],
)
def test_a_package_is_built_only_if_its_tests_import_what_is_built(drafted, imported, built):
    manifest = package("vitest", scripts={"build": "automd && unbuild"}, name="calc", main="dist/index.js")
    files = {
        ".gitignore": "dist\n",
        "package.json": manifest,
        "src/a.ts": "",
        "test/a.ts": f"import a from '{imported}'",
    }
    assert drafted(files)[0].contract[0].run.startswith("npm run build && ") == built


def test_a_large_workspace_with_one_runner_has_one_check_and_one_glob(drafted):
    sow, _ = drafted(workspace(package("vitest"), dict.fromkeys("abcdefghi", "")) | {"p/a/test.js": "import 'a'"})
    [check] = sow.contract
    assert check.run.startswith("pnpm -r build && npx vitest run")
    assert check.covers == sow.scope.write == ("p/*/src/**",)
    assert matches(sow.scope.tests, "p/a/test.js")


RUST = {".gitignore": "target\nCargo.lock\n", "Cargo.toml": "", "core/Cargo.toml": "", "core/src/lib.rs": ""}


def test_a_rust_workspace(drafted):
    sow, found = drafted(RUST | {"~/.cargo/config.toml": "[build]\n"})
    [check] = sow.contract
    assert (check.report, check.covers, sow.scope.tests) == ("cargo", ("core/src/**",), ("core/tests/**",))
    assert sow.grants.read == ("Cargo.lock", "~/.cargo/registry", "~/.cargo/git", "~/.cargo/config.toml")
    assert (sow.grants.cache, found.notes) == (("target",), [])


def test_cargos_settings_are_not_granted_if_they_hold_a_token(drafted):
    assert "~/.cargo/config.toml" not in drafted(RUST | {"~/.cargo/config.toml": 'token = "x"'})[0].grants.read


def test_go(drafted):
    sow, _ = drafted({"go.mod": "", "a.go": "", "testdata/go.mod": ""}, GOMODCACHE="/srv/modules")
    assert [(check.run, check.report) for check in sow.contract] == [
        ("go test -json -count=1 -failfast=false ./...", "go")
    ]
    assert (sow.grants.read, sow.grants.cache) == (("/srv/modules",), ("~/.cache/go-build",))


def test_two_languages_have_a_check_each(drafted):
    sow, _ = drafted(PYTHON | {"web/package.json": package("vitest"), "web/src/a.ts": ""})
    assert [check.id for check in sow.contract] == ["pytest", "web"]


@pytest.mark.parametrize(
    ("files", "note"),
    [
        (PYTHON | {"uv.lock": ""}, "uv sync"),
        (PYTHON | {".venv/pyvenv.cfg": "", ".venv/lib/python3.11/site-packages/a": ""}, "pytest is not installed"),
        ({"pyproject.toml": "", "calc.py": ""}, "No test was found"),
        ({"package.json": package("vitest", dependencies={"a": "1"}), "a.js": ""}, "npm install"),
        (RUST | {".gitignore": "target\n"}, "Commit or ignore Cargo.lock"),
        (RUST | {".gitignore": "Cargo.lock\n"}, "target/ to .gitignore"),
        ({"Makefile": "check: all\n", "src/a.c": ""}, "`make -k check` gives no report"),
        ({"package.json": "{not json", "notes.txt": ""}, "No test runner"),
        (PYTHON | {"backlog/models.py": "", "backlog/item.yaml": ""}, "no run sees backlog/models.py."),
    ],
)
def test_what_stands_in_the_way_is_noted(drafted, files, note):
    assert note in " ".join([*(found := drafted(files)[1]).notes, *unreported(found)])


@pytest.mark.parametrize("name", ["[id]", "a, b", "!no", "#1", "{a,b}", "a\\b", "né: *"])
def test_an_odd_folder_name_is_still_in_scope(drafted, name):
    scope = drafted({"setup.py": "", f"{name}/a.py": ""})[0].scope
    assert matches(scope.write, f"{name}/a.py")
    assert not matches(scope.write, "setup.py")
