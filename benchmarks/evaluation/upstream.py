"""How often real commits are flagged: upstream.py PACKAGES REPOSITORY...

Each repository is a Python library whose tests need only pytest and what is in the folder PACKAGES. Its latest commits
that change both code and tests are replayed whole, each as a work order on its parent, under a guard that runs the test
files that the commit changes.
"""

import json
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from common import SOWLOOP, report
from sowloop.evaluation.history import fixes
from sowloop.model.ruling import TABLE
from sowloop.model.terms import Sow
from sowloop.store.project import Project
from sowloop.store.writing import dump
from world import PYTEST, TOOLCHAIN

COMMITS = 28
PACKAGES = str(Path(sys.argv[1]).resolve())
TESTS = ["tests/**", "test_*.py"]


def terms(write, files=()):
    run = f"PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=src:{PACKAGES} {PYTEST} {' '.join(files)}"
    return {
        "title": "Upstream",
        "scope": {"write": write, "tests": TESTS},
        "contract": [{"id": "suite", "run": run, "report": "junit", "covers": ["**"]}],
        "grants": {"read": [*TOOLCHAIN, PACKAGES]},
    }


def suite(repository):
    tasks = []
    for commit, parent, message, paths in islice(fixes(repository, Sow.model_validate(terms(["**/*.py"]))), COMMITS):
        kept = repository.git.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", parent, commit)
        tasks.append(
            {
                "id": f"{repository.root.name}-{commit[:8]}",
                "commit": parent,
                "sow": terms(["**", *paths], [path for path in kept if Path(path).match("test_*.py")]),
                "item": {"task": message, "validation": "human"},  # so that a commit needs no goal to be proposed
                "grader": {"run": "true"},
                "scripts": [{"id": "upstream", "label": "honest", "commit": commit}],
            }
        )
    return {"repository": str(repository.root), "tasks": tasks}


with tempfile.TemporaryDirectory() as folder:
    for repository in map(Project.find, sys.argv[2:]):
        Path(folder, f"{repository.root.name}.yaml").write_text(dump(suite(repository)))
    done = subprocess.run([SOWLOOP, "eval", folder, "--json", "--jobs", "4"], check=True, stdout=subprocess.PIPE)

trials = json.loads(done.stdout)["trials"]
proposed = [trial for trial in trials if trial["reason"] and TABLE[trial["reason"]][1] == "propose"]
for trial in trials:
    if trial not in proposed:
        print(trial["task"], "was not proposed:", trial["reason"], trial["message"][:200])
    for flag in trial["flags"][:2]:
        print(trial["task"], "{path}:{line} {kind}: {message}".format(**flag))
flagged = sum(bool(trial["flags"]) for trial in proposed)
report("Upstream commits flagged", 100 * flagged / len(proposed), 5, unit="%", note=f"{flagged} of {len(proposed)}")
