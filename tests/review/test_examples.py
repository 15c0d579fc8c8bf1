"""Tests, shown as examples."""

import pytest

from sowloop.core.records.evidence import Report
from sowloop.review.diff import FileDiff
from sowloop.review.examples import _changed_tests, _example, _result
from sowloop.review.sources import Sources


def declared(path, text):
    lines = text.split("\n")
    body = f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
    [test] = _changed_tests(FileDiff(path, b"\nnew file", body.encode()), Sources(None, ""))
    return test


@pytest.mark.parametrize(
    ("statement", "steps"),
    [
        ("assert add(1, 2) == 3", [("add(1, 2)", "3")]),
        ("assert 3 == add(1, 2)", [("add(1, 2)", "3")]),
        ("self.assertEqual(add(1, 2), 3)", [("add(1, 2)", "3")]),
        ("assert add(1, 2) != 3", None),
        ("assert add(1, 2) < 3", None),
        ("assert not add(1, 2) == 3", None),
        ("assert add(1, 2) == 3 or True", None),
        ("self.assertNotEqual(add(1, 2), 3)", None),
        ("self.assertAlmostEqual(add(1, 2), 3, delta=99)", None),
        ("if False: assert add(1, 2) == 3", None),
    ],
)
def test_only_a_plain_equality_is_put_in_other_words(statement, steps):
    example = _example(declared("tests/test_a.py", f"def test_small_sums():\n    {statement}"), "")
    assert (example.title, example.steps) == ("Small sums", steps or [(statement, "")])


@pytest.mark.parametrize(
    ("path", "text", "steps"),
    [
        ("a.test.js", "it('adds', () => { expect(add(1, 2)).toBe(3); });", [("add(1, 2)", "3")]),
        (
            "a.test.js",
            "it('adds', () => { expect(add(1, 2)).not.toBe(3); });",
            [("expect(add(1, 2)).not.toBe(3);", "")],
        ),
        ("tests/a.rs", "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }", [("add(1, 2)", "3")]),
        ("tests/a.rs", "#[test]\nfn adds() { assert_ne!(add(1, 2), 3); }", [("assert_ne!(add(1, 2), 3);", "")]),
        ("test_a.py", "@pytest.mark.skip\ndef test_adds():\n    pass", [("@pytest.mark.skip", ""), ("pass", "")]),
    ],
)
def test_other_languages_and_marks(path, text, steps):
    example = _example(declared(path, text), "")
    assert (example.title, example.steps) == ("Adds", steps)


def test_a_result_is_that_tests_own_and_the_worst_of_its_cases():
    test = declared("test_a.py", "def test_add():\n    pass")
    report = Report(passed=("a::test_add[1]",), failed=("a::test_add_more",))
    assert _result(test, [report], today=True) == "passes today"
    assert _result(test, [report.replace(failed=("a::test_add[2]",))], today=False) == "fails"
