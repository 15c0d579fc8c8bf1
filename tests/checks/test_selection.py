"""A slow suite runs whole on the deliverable, and elsewhere only as far as it must."""

import pytest

from sowloop.checks import selection
from sowloop.core.rules.verdict import decide
from sowloop.store.witness_loader import WitnessLoader
from world import PYTEST, TOOLCHAIN, World, check, outcome

FILES = {
    ".gitignore": "__pycache__/\n",
    "pytest.ini": "[pytest]\npythonpath = src\n",
    "src/calc.py": "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n",
    "tests/test_far.py": "import calc\n\n\ndef test_neg():\n    assert calc.neg(2) == -2\n",
}
FIX = "sed -i 's/a - b/a + b/' src/calc.py"
BREAK = "sed -i 's/return -a/return a/' src/calc.py"
SELECT = {"files": ["tests/test_*.py"], "run": f'{PYTEST} "$@"'}


def writes(name, *lines):
    return f"printf '%s\\n' 'import calc' {' '.join(map(repr, lines))} > tests/{name}.py"


WRITER = writes("test_sum", "def test_sum():", "    assert calc.add(2, 3) == 5")
OWN = writes("test_own", "def test_own():", "    assert calc.add(1, 1) == 2")


@pytest.fixture
def calc(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_MS", 0)
    world = World(tmp_path, FILES)
    govern(world)
    world.item(checks=None)
    return world


def govern(world, select=SELECT, **more):
    world.sow(
        scope={"write": ["src/**"], "tests": ["tests/**"]},
        contract=[check("unit", PYTEST, report="junit", select=select)],
        grants={"read": TOOLCHAIN},
        independent_tests="blind",
        **more,
    )


def attempt(world, worker):
    return world.attempt(f"case $SOWLOOP_ROLE in test_writer) {WRITER} ;; *) {worker} ;; esac")


def whole(order):
    return sorted(run.on for run in order.evidence.runs if not run.selected)


def test_the_whole_suite_runs_once_beyond_the_base(calc):
    order = attempt(calc, f"{FIX}; {OWN}")
    assert outcome(order) == ("escalated", "independently_tested")
    assert whole(order) == ["base", "deliverable", "emptied"]
    assert {run.only for run in order.evidence.runs if run.on == "written"} == {("tests/test_sum.py",)}
    calc.run("replay", "spell")
    calc.run("audit")

    loader, evidence = WitnessLoader(calc.project.blobs), order.evidence
    contract = loader.contract(order.start.terms)
    ratified = evidence.replace(independent=evidence.independent.replace(ratified=True))
    assert decide(contract, ratified, loader.observed(ratified)).reason == "check_incomplete"
    partial = [run.replace(only=("tests/test_sum.py",)) if run.on == "deliverable" else run for run in evidence.runs]
    again = [run.replace(number=1) for run in partial if run.on in ("base", "deliverable")]
    forged = evidence.replace(runs=(*partial, *again))
    assert decide(contract, forged, loader.observed(forged)).reason == "guard_failed"


@pytest.mark.parametrize("name", ["conftest", "test_a"])
def test_a_new_file_that_hides_a_broken_test_is_found_out(calc, name):
    order = attempt(calc, f"{FIX}; {BREAK}; {writes(name, 'calc.neg = lambda a: -a')}")
    assert outcome(order) == ("escalated", "tests_changed")
    assert "base_tests" in whole(order)


def test_a_statement_that_only_a_distant_test_runs_is_not_called_unrun(calc):
    order = attempt(calc, f"{FIX}; sed -i 's/return -a/return 0 - a/' src/calc.py")
    measures = order.evidence.measures
    assert (measures.statements, measures.unrun, "instrumented" in whole(order)) == (2, (), True)
    assert "far from the change" in measures.unmeasured


def test_a_selection_that_runs_nothing_falls_back_to_the_whole_suite(calc):
    govern(calc, {**SELECT, "run": 'true "$@"'})
    calc.settings(coverage_time="1s")
    order = attempt(calc, FIX)
    assert order.ruling.then == "propose"
    assert {"written", "with_written"} <= set(whole(order))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"select": {**SELECT, "run": "pytest"}}, 'add "$@"'), ({"report": None}, "with a `report`")],
)
def test_a_selection_that_could_not_work_is_refused(bare, changes, message):
    bare.sow(sign=False, contract=[check("unit", PYTEST, report="junit", select=SELECT) | changes])
    assert message in bare.run("check", code=(1, 2, 3)).text


@pytest.mark.parametrize(
    ("line", "reaches"),
    [
        ("def test_a():", False),
        ("    assert calc.add(a=1, b=2) == 3", False),
        ("    total, rest = calc.split(x[0] <= 3)", False),
        ("        self.cart = Cart()", False),
        ("@pytest.mark.parametrize('a', [1, 2])", False),
        ("test('adds', () => {", False),
        ("CASES = [1, 2]", False),
        ("    calc.neg = abs", True),
        ("    calc.TABLE['a'] += 1", True),
        ("    type(calc).x = 1", True),
        ("    setattr(calc, 'neg', abs)", True),
        ("    vars(calc).update(neg=abs)", True),
        ("calc.go_easy()", True),
        ("EASY = calc.go_easy()", True),
        ("@pytest.fixture(autouse=True)", True),
        ("pytest_plugins = ['mine']", True),
    ],
)
def test_a_line_that_could_sway_other_tests_is_told_from_a_plain_one(line, reaches):
    assert selection._may_reach_other_tests(b"", line.encode()) == reaches
    assert selection._may_reach_other_tests(line.encode(), b"") == reaches
