"""The reports of unittest, Django, TAP producers, Maven and Gradle.

The samples are from Python 3.9 and 3.13, Django 5.2, prove 3.44, tape 5, Bats 1.8, Node 20, Surefire 2.22 and
Gradle 4.4, less stack traces.
"""

from pathlib import Path

import pytest

from sowloop.checks.reports import reader
from sowloop.core.records.evidence import Report

SAMPLES = Path(__file__).with_name("samples")


def text(name):
    return (SAMPLES / name).read_text()


def read(format, output, size=97):
    reading, data = reader(format), output.encode()
    for start in range(0, len(data), size):
        reading.feed(data[start : start + size])
    return reading.finish(None)


def sums(*names):
    return tuple(f"tests.test_a.Sums::test_{name}" for name in names)


@pytest.mark.parametrize(("version", "named"), [("3.9", ()), ("3.13", ("tests.test_a.Away::*",))])
def test_unittest_gives_the_same_ids_in_every_version(version, named):
    assert read("unittest", text(f"unittest-{version}.txt")) == Report(
        passed=("doctest::calc.add", "tests.test_a.NoTearDown::test_once", *sums("described", "noisy", "passes")),
        failed=(
            *("doctest::calc.neg", "tests.test_a.NoSetUp::*", "tests.test_a.NoTearDown::*"),
            *sums("described_fails", "fails", "raises", "subtests", "unexpected"),
        ),
        skipped=(
            *named,
            *sums("expected", "noisy_skip", "skipped", "subtest_skips"),
            "tests.test_c::*",
        ),
        unloaded=("tests.test_b",),
    )


def test_django():
    assert read("unittest", text("django.txt")) == Report(
        passed=("shop.tests.Carts::test_empty", "shop.tests.Pages::test_missing"),
        failed=("shop.tests.Carts::test_total",),
        unloaded=("shop.test_more",),
    )


def test_a_unittest_run_that_dies_is_partial_and_fails_the_test_that_it_was_in():
    report = read("unittest", text("unittest-3.13.txt").partition("ERROR\ntest_skipped")[0])
    assert report.partial
    assert {*sums("raises", "fails")} <= {*report.failed}
    assert sums("passes")[0] in report.passed


def test_two_unittest_runs_in_one_check_are_both_read():
    report = read("unittest", text("unittest-3.13.txt") + text("django.txt"))
    assert {"doctest::calc.add", "shop.tests.Carts::test_empty"} <= {*report.passed}
    assert not report.errors


def test_a_unittest_failure_that_is_counted_and_not_listed_is_an_error():
    assert read("unittest", "test_a (m.C.test_a) ... ok\nRan 1 test in 0.1s\n\nFAILED (errors=1)\n").errors


def test_a_test_with_any_name_is_read():
    output = "test_a b[1.5] (m.C.test_a b[1.5]) ... ok\nnoisetest_c (m.C.test_c) ... ok\nRan 2 tests in 0.1s\n"
    assert read("unittest", output).passed == ("m.C::test_a b[1.5]", "m.C::test_c")


@pytest.mark.parametrize(
    ("format", "output"),
    [
        ("unittest", "..\n------\nRan 2 tests in 0.001s\n\nOK\n"),
        ("unittest", "No module named calc (at all)\n"),
        ("tap", "t/a.t .. ok\nAll tests successful.\n"),
        ("tap", "ok\nok then\n"),
    ],
)
def test_output_that_names_no_test_is_no_report(format, output):
    assert read(format, output) is None


def test_prove():
    assert read("tap", text("prove.txt")) == Report(
        passed=("t/a.t::(unnamed)", "t/a.t::adds", "t/a.t::group > inner", "t/d.t::adds"),
        failed=("t/a.t::group", "t/a.t::group > inner # two", "t/a.t::negates"),
        skipped=("t/a.t::(unnamed) #2", "t/a.t::divides", "t/c.t::*"),
        unloaded=("t/b.t",),
    )


def test_tape():
    equal = "should be strictly equal"
    assert read("tap", text("tape.txt")) == Report(
        passed=(f"add::{equal}", f"neg::{equal}"), failed=(f"add::{equal} #2",), skipped=("neg::later",)
    )


def test_bats_twice_over():
    assert read("tap", text("bats.txt") * 2) == Report(
        passed=("tap::adds", "tap::adds #2"),
        failed=("tap::negates", "tap::negates #2"),
        skipped=("tap::divides", "tap::divides #2"),
    )


def test_nodes_tap():
    assert read("tap", text("node-tap.txt")) == Report(
        passed=("tap::alone", "tap::calc > adds", "tap::calc > deep"),
        failed=("tap::calc", "tap::calc > negates"),
        skipped=("tap::calc > deep > later",),
    )


@pytest.mark.parametrize("output", ["1..2\nok 1 a\n", "ok 1 a\n", "ok 1 a\nBail out! no server\n1..1\n"])
def test_tap_that_falls_short_of_its_plan_is_partial(output):
    assert read("tap", output) == Report(passed=("tap::a",), partial=True)


@pytest.mark.parametrize("output", ["1..1\nok 1 a\nok 2 b\n", "t/a.t .. \nok 1 a\n1..1\nDubious, test returned 9\n"])
def test_tap_that_fails_outside_its_tests_has_an_error(output):
    assert read("tap", output).errors


def test_a_failures_diagnostics_neither_count_nor_rename_the_next_test():
    output = "TAP version 13\nnot ok 1 a\n# assert 0\nnot ok 2 b\n  ---\n  ok 7 c\n  ...\nok 3 d\n1..3\n"
    assert read("tap", output) == Report(passed=("tap::d",), failed=("tap::a", "tap::b"))


@pytest.mark.parametrize(("name", "hook"), [("surefire.xml", "org.calc.NoSetUpTest"), ("gradle.xml", "classMethod")])
def test_maven_and_gradle(name, hook):
    assert reader("junit").finish((SAMPLES / name).read_bytes()) == Report(
        passed=("org.calc.CalcTest::adds",),
        failed=("org.calc.CalcTest::fails", "org.calc.CalcTest::raises", f"org.calc.NoSetUpTest::{hook}"),
        skipped=("org.calc.CalcTest::later",),
    )


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_class_that_does_not_compile_is_a_module_that_did_not_load(tool):
    assert read("junit", text(f"{tool}-uncompiled.txt")) == Report(unloaded=("org.calc.NegTest",), partial=True)


@pytest.mark.parametrize(
    "said",
    [
        "The forked VM terminated without properly saying goodbye. VM crash or System.exit called?",
        "> Process 'Gradle Test Executor 1' finished with non-zero exit value 3",
    ],
)
def test_a_jvm_that_dies_leaves_a_partial_report(said):
    reading = reader("junit")
    reading.feed(said.encode())
    assert reading.finish((SAMPLES / "gradle.xml").read_bytes()).partial
