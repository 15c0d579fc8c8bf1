"""Coverage and planted faults, through a real tick."""

import shlex

from sowloop.checks import runner
from sowloop.core.rules.measures import caught, survived
from sowloop.store.witness_loader import WitnessLoader
from world import FIX, PYTHON, TOOLCHAIN, World, check, outcome, suite

OLD = "def area(w, h):\n    return w\n"
NEW = """def area(w, h):
    if w < 0:
        return 0
    log.debug(w)
    calls.append(h)
    return w * h
import logging as log
calls = []
"""


def calling(code):
    """A test that runs Python in another folder, with no environment."""
    return f"cd src && env -i {PYTHON} -BS -c {shlex.quote(f'from shapes import *; {code}')}\n"


def put(path, text):
    return f"printf %s {shlex.quote(text)} > {path}"


def governed(tmp_path, files, *contract, **item):
    world = World(tmp_path, files)
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    world.sow(scope=scope, contract=list(contract), grants={"read": TOOLCHAIN})
    world.item(checks=None, **item)
    return world


def shapes(tmp_path, *more, old=OLD, test="assert area(2, 3) == 6"):
    files = {"src/shapes.py": old, "tests/area.sh": calling(test)}
    return governed(tmp_path, files, suite(role="goal"), *more)


def faults(world, order):
    """The lines of the faults that were caught, and of those that survived."""
    loader = WitnessLoader(world.project.blobs)
    given = loader.contract(order.start.terms), order.evidence, loader.observed(order.evidence)
    return [[fault.line for fault in found(*given)] for found in (caught, survived)]


def runs(order, on):
    return [run.check for run in order.evidence.runs if run.on == on]


def test_unrun_statements_and_surviving_faults_are_found_and_replay(tmp_path):
    world = shapes(tmp_path, check("tidy", "! grep -r _sowloop src && grep log src/*", role="goal"))
    order = world.attempt(put("src/shapes.py", NEW))
    measures = order.evidence.measures
    assert (measures.statements, [place.line for place in measures.unrun], measures.unmeasured) == (6, [3], "")
    assert faults(world, order) == [[2, 6], [5, 8]]
    assert set(runs(order, "mutant")) == {"suite"}  # the linter runs no statement, so it catches no fault
    world.run("replay", "spell")


def test_a_change_with_no_code_costs_no_run(world):
    assert world.attempt(FIX).evidence.measures is None


def test_nor_does_one_of_comments(tmp_path):
    world = governed(tmp_path, {"src/shapes.py": OLD}, check("noted", "grep -q wide src/shapes.py", role="goal"))
    order = world.attempt(put("src/shapes.py", '"""Shapes."""\ndef area(w, h):\n    return w  # wide\n'))
    assert (outcome(order)[0], order.evidence.measures) == ("accepted", None)


def test_a_small_change_takes_two_runs_and_no_other_check(tmp_path):
    world = shapes(tmp_path, check("loads", calling("area(1, 1)")))
    order = world.attempt("sed -i 's/return w/return w * h/' src/shapes.py")
    assert (runs(order, "instrumented"), runs(order, "mutant")) == (["suite"], ["suite"])


def test_a_fault_in_joining_texts_does_not_crash_a_test_that_asserts_nothing(tmp_path):
    world = shapes(tmp_path, old="", test="area('a', 'b')")
    order = world.attempt(put("src/shapes.py", "def area(w, h):\n    both = w + h\n    return both.upper()\n"))
    assert faults(world, order) == [[], [2, 3]]


def test_a_deletion_is_undone_as_its_fault(tmp_path):
    world = shapes(tmp_path, old="def area(w, h):\n    h -= 1\n    return w * h\n")
    order = world.attempt("sed -i 2d src/shapes.py")
    assert [fault.fault for fault in order.evidence.measures.faults] == ["the change was undone"]
    assert faults(world, order) == [[0], []]


def test_a_fault_that_hangs_is_cut_off_and_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "GRACE", 1.5)
    old = "import time\ndef area(w, h):\n    while w < 6:\n        time.sleep(0.01)\n        w += 5\n    return w\n"
    world = shapes(tmp_path, old=old)
    order = world.attempt("sed -i 's/+= 5/+= 4/' src/shapes.py")
    assert [run.cut for run in order.evidence.runs if run.on == "mutant"] == ["time"]
    assert faults(world, order) == [[5], []]


def test_when_the_time_is_up_nothing_is_claimed(tmp_path):
    world = shapes(tmp_path)
    world.settings(coverage_time="0.001s")
    measures = world.attempt(put("src/shapes.py", NEW)).evidence.measures
    assert (measures.statements, measures.faults) == (0, ())
    assert "time for measuring was up" in measures.unmeasured


def test_nor_when_instrumenting_breaks_the_run(tmp_path):
    world = shapes(tmp_path, test="assert area(2, 3) == 6 and len(open('shapes.py').read()) < 200")
    measures = world.attempt(put("src/shapes.py", NEW)).evidence.measures
    assert (measures.statements, measures.unrun, measures.faults) == (0, (), ())
    assert "suite, since it fails on the instrumented tree" in measures.unmeasured


LCOV = (
    r"""printf 'TN:\nSF:%s/src/pay.sh\nDA:1,1\nDA:2,1\nDA:3,0\nDA:x\nend_of_record\n' "$PWD" > "$SOWLOOP_COVERAGE" """
)
PAY = "tip=1\nexpr $1 + 2 && exit\necho 7\n"


def test_another_language_is_measured_by_its_lcov(tmp_path):
    goal = check("pays", f'{LCOV}; test "$(sh src/pay.sh 3)" = 5', role="goal")
    world = governed(tmp_path, {"src/pay.sh": "echo\n"}, goal)
    order = world.attempt(put("src/pay.sh", PAY))
    assert [place.line for place in order.evidence.measures.unrun] == [3]
    assert (faults(world, order), runs(order, "instrumented")) == ([[2], [1]], [])


def test_without_lcov_it_is_not_measured_and_a_fault_that_does_not_compile_counts_neither_way(tmp_path):
    build = 'grep -q tip=1 src/pay.sh || { echo "pay.sh:1: error: no tip"; exit 1; }'
    world = governed(tmp_path, {"src/pay.sh": "echo\n"}, check("pays", build, role="goal"))
    order = world.attempt("echo tip=1 > src/pay.sh")
    assert "no check wrote LCOV" in order.evidence.measures.unmeasured
    assert order.evidence.measures.faults
    assert faults(world, order) == [[], []]


def test_new_tests_are_credited_with_the_faults_that_only_they_catch(tmp_path):
    source = "def area(w, h):\n    if w > 9:\n        return 99\n    return w * h\n"
    tests = "def test_small():\n    assert area(2, 3) == 6\n"
    each = f"sed -n 's/^def \\(test_.*\\)().*/\\1/p' tests/test_area.py | while read name; do printf '<testcase name=\"%s\">' $name; cat src/shapes.py tests/test_area.py <(echo \"$name()\") | {PYTHON} -S - || echo '<failure/>'; echo '</testcase>'; done"  # noqa: E501
    script = (
        f"{{ echo '<testsuite>'; {each}; echo '</testsuite>'; }} > $SOWLOOP_REPORT; ! grep -q failure $SOWLOOP_REPORT"
    )
    files = {"src/shapes.py": source, "tests/test_area.py": tests, "run.sh": script}
    unit = check("unit", "bash run.sh", report="junit")
    world = governed(tmp_path, files, unit, kind="tests", validation="human")
    order = world.attempt(put("tests/test_area.py", f"{tests}def test_large():\n    assert area(10, 1) == 99\n"))
    assert faults(world, order) == [[3], []]
    assert order.evidence.measures.statements == 0


def test_a_writers_test_that_misses_the_first_fault_of_a_line_is_given_another(tmp_path):
    files = {"src/shapes.py": "def same(a, b):\n    return True\n", "tests/same.sh": calling("assert same('ab', 'ab')")}
    world = World(tmp_path, files)
    scope = {"write": ["src/**"], "tests": ["tests/**"]}
    world.sow(scope=scope, contract=[suite()], grants={"read": TOOLCHAIN}, independent_tests="blind")
    world.item(checks=None)
    writer = put("tests/differ.sh", calling("assert not same('ab', 'cd')"))
    worker = put("src/shapes.py", "def same(a, b):\n    return a[0] == b[0] and a[1] == b[1]\n")
    order = world.attempt(f"case $SOWLOOP_ROLE in test_writer) {writer} ;; *) {worker} ;; esac")
    assert outcome(order) == ("escalated", "independently_tested")
    assert len(order.evidence.measures.faults) > 1
