"""`init` tries its draft, revises it, and advises signing only what it has seen work."""

import os
import sys
from pathlib import Path

import pytest

from sowloop.core.terms.schema import Sow
from world import World

TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_one(self): assert calc.ONE\n"
PYTHON = {"calc.py": "ONE = 1\n", "test_calc.py": TEST}


@pytest.fixture
def project(tmp_path, monkeypatch):
    def make(files, **programs):
        (folder := tmp_path / "programs").mkdir()
        for name, script in programs.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}")
        return World(tmp_path, files, governed=False)

    return make


def tried(world, *options):
    out = world.run("init", "--agent", "true", *options).out
    text = world.read("sow/main.yaml")
    return out.splitlines()[-1].split()[2], Sow.load("draft", text), text


def test_a_linter_that_fails_on_the_base_becomes_a_comment(project):
    tasks = {"Makefile": "lint:\n\tflake8\n\tpyflakes\n"}
    advice, sow, text = tried(project(PYTHON | tasks, flake8="echo too long; exit 1", pyflakes=""))
    assert (advice, [check.id for check in sow.contract]) == ("sign", ["unittest", "pyflakes"])
    assert "# Left out: on the base, it exited 1 in the sandbox. It said: too long\n# - id: flake8" in text


@pytest.mark.parametrize("test", ["import unittest, absent", TEST.replace(", calc", "").replace("calc.ONE", "1")])
def test_a_draft_whose_only_suite_cannot_judge_is_not_to_be_signed(project, test):
    advice, sow, _ = tried(project(PYTHON | {"test_calc.py": test}))
    assert (advice, len(sow.contract)) == ("doctor", 1)


def test_a_setup_that_fails_gives_way_to_the_checkouts_own_dependencies(project):
    advice, sow, text = tried(project(PYTHON | {"poetry.lock": ""}, poetry="echo no route; exit 1"))
    assert (advice, sow.setup, sow.scope.write) == ("sign", None, ("calc.py",))
    assert "it exited 1 (no route)" in " ".join(text.replace("#", "").split())


def test_a_suite_that_prints_tap_gets_that_report(project):
    makefile = ".PHONY: test\ntest:\n\t@echo 1..1; grep -q int a.h && echo ok 1 declares\n"
    advice, sow, _ = tried(project({"Makefile": makefile, "a.h": "int a;", "test/a.c": ""}))
    assert (advice, sow.contract[0].report, sow.independent_tests) == ("sign", "tap", "blind")


def test_a_build_that_rewrites_a_tracked_file_is_dropped_if_the_tests_do_without(project):
    manifest = '{"name": "a", "main": "dist/a.js", "scripts": {"test": "tape", "build": "automd"}}'
    files = {".gitignore": "dist\n", "package.json": manifest, "README.md": "", "a.js": "1", "test/a.js": "import 'a'"}
    world = project(files, npm="echo more >> README.md", npx="echo 1..1; test -s a.js && echo ok 1")
    advice, sow, _ = tried(world)
    assert (advice, sow.contract[0].run) == ("sign", "npx tape")


@pytest.mark.parametrize(("alone", "kept"), [("whole", True), ("another", False)])
def test_a_selection_that_names_its_tests_otherwise_is_dropped(project, alone, kept):
    report = '<testsuite><testcase name=\\"$name\\"/></testsuite>'
    npx = f'name=whole; [ "$3" = a.test.js ] && name={alone}; test -s a.js && echo "{report}" > $SOWLOOP_REPORT'
    advice, sow, _ = tried(
        project({"package.json": '{"scripts": {"test": "vitest"}}', "a.js": "1", "a.test.js": ""}, npx=npx)
    )
    assert (advice, bool(sow.contract[0].select)) == ("sign", kept)


def test_a_suite_that_outlasts_the_trial_gets_an_hour_and_is_left_to_the_doctor(project):
    advice, sow, _ = tried(project({"Makefile": "test:\n\tsleep 60\n", "a.h": ""}), "--trial", "1")
    assert (advice, sow.contract[0].timeout) == ("doctor", 3600)


def test_the_draft_is_tried_once_there_is_an_agent_and_never_once_it_is_edited(project):
    world = project(PYTHON)
    world.write("sowloop.yaml", f"path: [{Path(sys.executable).parent}]\n")
    assert "Next: sowloop init --agent" in world.run("init").out
    assert tried(world, "--trial", "0")[0] == "doctor"
    assert tried(world)[0] == "sign"
    world.write("sow/main.yaml", world.read("sow/main.yaml") + "# mine\n")
    advice, _, text = tried(world)
    assert (advice, text.endswith("# mine\n")) == ("doctor", True)
