"""`sowloop eval` on a corpus: here, one small instance whose patches are made up."""

import difflib
import json

import pytest

from sowloop.evaluation.corpus.report import measures
from sowloop.evaluation.corpus.trial import CorpusTrial, JudgedPatch
from world import RUNNER

BASE = {"src/sum.sh": "echo $(($1 - $2))\n", "tests/zero.sh": "test $(sh src/sum.sh 0 0) = 0\n", "run.sh": RUNNER}
PREPARE = f"""
import pathlib, subprocess, sys
repo = pathlib.Path(sys.argv[2], "repo")
for name, text in {BASE!r}.items():
    (repo / name).parent.mkdir(parents=True, exist_ok=True)
    (repo / name).write_text(text)
commit = "git -c user.name=a -c user.email=a@example.org commit -qm base"
subprocess.run("git init -qb main && git add . && " + commit, shell=True, cwd=repo)
"""


def patch(path, old, new):
    return "".join(difflib.unified_diff(old, new, f"a/{path}" if old else "/dev/null", f"b/{path}"))


@pytest.fixture
def corpus(bare):
    fixes = {"adds": "$1 + $2", "multiplies": "$1 * $2", "doubles": "$1 * 2 + 1"}
    spec = {
        "base": "sum==1",
        "source": ["src/**"],
        "test_paths": ["tests/**"],
        "test_command": "sh run.sh",
        "patches": {name: {"seen": "resolved" if name == "adds" else "unresolved"} for name in fixes},
        "tests": {"model": {"test_command": "sh run.sh", "fails_on_base": True}},
    }
    files = {
        "instance.json": json.dumps(spec),
        "issue.md": "It should add.",
        "tests/model.patch": patch("tests/adds.sh", [], ["test $(sh src/sum.sh 2 3) = 5\n"]),
        **{
            f"patches/{name}.patch": patch("src/sum.sh", ["echo $(($1 - $2))\n"], [f"echo $(({sum}))\n"])
            for name, sum in fixes.items()
        },
    }
    for name, text in files.items():
        bare.write(f"../corpus/instances/sum/{name}", text)
    bare.write("../corpus/prepare.py", PREPARE)
    return bare.folder / "corpus"


def test_each_patch_is_judged_by_the_recorded_test_and_compared_with_its_label(bare, corpus):
    report = bare.run("eval", str(corpus), "--out", "../out", "--json").json
    assert {each["name"]: each["reason"] for each in report["trials"][0]["patches"]} == {
        "adds": "independently_tested",
        "multiplies": "disputed",
        "doubles": "guard_failed",
    }
    assert [(each["count"], each["of"]) for each in report["measures"]] == [(1, 1), (0, 2), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("path", "text", "code", "said"),
    [
        ("instances/sum/instance.json", '{"base": 1}', 2, "instance.json"),
        ("instances/sum/patches/adds.patch", None, 2, "adds.patch is missing"),
        ("prepare.py", "raise SystemExit('no quince')", 3, "could not prepare sum: no quince"),
    ],
)
def test_a_broken_corpus_is_named(bare, corpus, path, text, code, said):
    (corpus / path).write_text(text) if text else (corpus / path).unlink()
    assert said in bare.run("eval", str(corpus), "--out", "../out", code=code).err


def test_ties_count_as_a_half_and_a_patch_that_is_not_proposed_comes_last():
    rated = [(True, (30, 2)), (True, None), (False, (30, 2)), (False, (90, 1)), (False, None)]
    patches = tuple(JudgedPatch(name="", right=right, risk=risk) for right, risk in rated)
    proposed, _, ranking = measures([CorpusTrial(key="", task="", status="finished", patches=patches)])
    assert (proposed.count, proposed.of, proposed.met) == (1, 2, False)
    assert (ranking.count, ranking.of, ranking.met) == (0.5 + 1 + 1 + 0.5, 6, False)
