"""The manual is true: its commands run, its links lead somewhere, and its reference is the code's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sowloop.model.ruling import TABLE

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("witnesses/*.md")])


def blocks(page, language="sh"):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for its, text in fenced if language in (None, its)]


def shell(script, folder, *path, **variables):
    identity = {
        f"GIT_{who}_{what}": "reader@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = os.pathsep.join([*map(str, path), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, **identity, **variables, "PATH": path}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_runs(tmp_path):
    assert "accepted contract_met" in shell("".join(blocks("docs/tutorial.md")), tmp_path)
    assert "a + b" in (tmp_path / "calculator/src/calc.py").read_text()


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
