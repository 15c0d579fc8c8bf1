"""The manual is true: its commands run, its links lead somewhere, and its reference is the code's."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from reference import arguments
from sowloop.cli.app import COMMANDS, load_command
from sowloop.core.records.ruling import TABLE

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("witnesses/*.md")])


def blocks(page, language="sh"):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for its, text in fenced if language in (None, its)]


def as_a_reader(**variables):
    identity = {
        f"GIT_{who}_{what}": "reader@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, **identity, **variables, "PATH": path}


def shell(script, folder):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=as_a_reader(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_runs(tmp_path):
    assert "accepted: it meets its goal" in shell("".join(blocks("docs/tutorial.md")), tmp_path)
    assert "a + b" in (tmp_path / "calculator/src/calc.py").read_text()


def test_the_readmes_commands_run_with_a_scripted_agent_for_claude(tmp_path):
    shell("".join(blocks("docs/tutorial.md")[:2]), tmp_path)  # a project with a bug, and a key
    script = "".join(block for block in blocks("README.md", None) if block.startswith(("sowloop init", "sowloop add")))
    test = "from calc import add\\ndef test_add(): assert add(2, 3) == 5"
    agent = f"sed -i 's/a - b/a + b/' src/calc.py; printf '{test}' > tests/test_add.py"
    script = script.replace("--agent claude", f"--agent {shlex.quote(agent)}")
    project, env = tmp_path / "calculator", as_a_reader(SOWLOOP_KEY=str(tmp_path / "owner"))
    with pexpect.spawn("bash", ["-ec", script], 300, cwd=project, env=env, encoding="utf-8") as terminal:
        terminal.expect_exact("uit > ")
        terminal.send("a")
        said = terminal.read()
    assert terminal.exitstatus == 0, said
    assert "a + b" in (project / "src/calc.py").read_text()


def test_the_readmes_make_targets_are_run_by_ci():
    targets = re.findall(r"^make \w+", "".join(blocks("README.md")), re.MULTILINE)
    assert targets
    assert set(targets) <= set((ROOT / ".ci/run").read_text().splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_flag_that_a_page_names_exists(page):
    spans = re.findall(r"`([^`]+)`", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE))
    lines = [line.partition(" #")[0] for block in blocks(page, None) for line in block.splitlines()]
    for text in (*spans, *lines):
        if named := re.match(r"(?:\$ )?(sowloop )?([a-z]+)\b((?:\s+[^\s|&;\"']+)*)", text.strip()):
            prefixed, command, rest = named.groups()
            assert command in COMMANDS or not prefixed, text
            if command in COMMANDS:
                known = {flag for *_, flags in arguments(load_command(command)) for flag in flags}
                assert set(re.findall(r"--[a-z-]+", rest)) <= {*known, "--help"}, text


def test_the_reference_is_the_codes():
    written = subprocess.run([sys.executable, ROOT / "docs/reference.py"], capture_output=True, text=True, check=True)
    assert written.stdout == (ROOT / "docs/reference.md").read_text(), "run `make reference`"


def test_the_page_of_verdicts_has_the_tables_rows_in_order():
    rows = re.findall(r"^\| (accepted|escalated|rejected) \| (.*?) \|", (ROOT / "docs/verdicts.md").read_text(), re.M)
    documented = [(reason, verdict) for verdict, reasons in rows for reason in re.findall(r"`(\w+)`", reasons)]
    assert documented == [(reason, row[0]) for reason, row in TABLE.items()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page
        assert found.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", found.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
