"""Terms as people really type and save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sowloop.agents.outbox import FollowUp, Outbox
from sowloop.core.errors import InvalidFile
from sowloop.core.paths import escapes
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.config import seconds
from sowloop.core.terms.document import MAX_BYTES, decode, parse
from sowloop.core.terms.schema import Item, Sow
from sowloop.core.text import one_line, visible
from sowloop.store.ignores import ignored_by, paths_named_in
from sowloop.store.trees import Trees
from sowloop.store.yaml_writer import dump, with_key

ITEM = "title: Café ☕\nsow: calc\ntask: Fix it.\n"
SOW = "title: T\nscope: {write: src/**}\ncontract:\n  - id: suite\n    run: make test\n    covers: src/**\n"


def item(text):
    return ParsedFile.of(Item, "backlog/a.yaml", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_change_neither_meaning_nor_digest(encoding, newline):
    saved, clean = item(ITEM.replace("\n", newline).encode(encoding)), item(ITEM)
    assert (saved.valid(), saved.digest) == (clean.valid(), clean.digest)


@pytest.mark.parametrize("word", ["no", "1.10", "010", "1:30", "true", "2026-13-01", "0x10"])
def test_a_word_stays_the_word_that_was_typed(word):
    read = item(f"title: {word}\nsow: {word}\ntask: t\nafter: {word}\n").valid()
    assert (read.title, read.sow, read.after) == (word, word, (word,))


def test_an_empty_value_is_the_default_and_one_value_is_a_list():
    read = item(f"---\n{ITEM}after:\npriority: ~\nnew_tests: yes\nchecks: {{id: a, run: true}}\n...\n").valid()
    assert (read.after, read.priority, read.new_tests, read.checks[0].run) == ((), 100, True, "true")


def test_anchors_and_merge_keys_work():
    read = item(f"{ITEM}checks:\n  - &first {{id: a, run: x, timeout: 1m}}\n  - {{<<: *first, id: b}}\n").valid()
    assert [(check.id, check.timeout) for check in read.checks] == [("a", 60), ("b", 60)]


BOMB = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (ITEM + "prioirty: 1\n", 4, "did you mean priority?"),
        (ITEM + "title: Again\n", 4, "given twice (first on line 1)"),
        (ITEM + "priority: high\n", 4, "found 'high'"),
        (ITEM + "status: finished\n", 4, "'open', 'done' or 'dropped'"),
        (ITEM + "checks:\n  - id: a\n    run: ! grep x y\n", 6, "in quotes"),
        (ITEM + "checks:\n  - id: a\n    run: [ -f x ]\n", 6, "in quotes"),
        (ITEM + "checks:\n  - id: a\n", 5, "checks[0].run: required"),
        (ITEM + "checks:\n  - {id: a, run: x}\n  - {id: a, run: y}\n", 6, "two checks are called a"),
        (ITEM + "checks:\n  - id: a\n    run: x\n    hidden: [t.py]\n", 7, "can't be hidden"),
        (ITEM + "checks:\n  - id: a\n    run: x\n    timeout: soon\n", 7, "such as 90s"),
        (ITEM + "checks:\n\t- id: a\n", 5, "not tabs"),
        (ITEM + "scope: **/*.py\n", 4, "in quotes"),
        (ITEM + "scope: src\\calc.py\n", 4, "backslash"),
        (ITEM + "scope: src/a.py, src/b.py\n", 4, "as a list"),
        (ITEM + "scope: ../other\n", 4, "leaves the repository"),
        (ITEM + "files:\n  ../x.py: ''\n", 5, "not a plain relative path"),
        (ITEM + "schedule: */5 * * * *\n", 4, "in quotes"),
        (ITEM + "---\n" + ITEM, 4, "second document"),
        (ITEM + "after: \x1b[2J\n", 4, "control character"),
        ("title: fix #12\nsow: s\ntask: t\n", 1, "would drop '#12'"),
        ("title: a\nsow: s\ntask: a: b: c\n", 3, "in quotes"),
        ('title: a\nsow: "s\ntask: t\n', 2, "quotes"),
        ("title:\xa0a\nsow: s\ntask: t\n", 1, "no-break space"),
        (f"```yaml\n{ITEM}```\n", 1, "Markdown fence"),
        ("- a\n- b\n", 1, "expected keys and values"),
        ("", 1, "required"),
        (ITEM.replace("☕", "").encode("cp1252"), 1, "save the file as UTF-8"),
        pytest.param(BOMB, 7, "aliases expand", id="aliases"),
        pytest.param("title: " + "[" * 50 + "]" * 50, 1, "nested deeper", id="nesting"),
        pytest.param("#" * (MAX_BYTES + 1), 1, "larger than the limit", id="size"),
    ],
)
def test_a_fault_is_named_with_its_line_and_remedy(text, line, said):
    problem = item(text).problems[0]
    assert (problem.path, problem.line) == ("backlog/a.yaml", line)
    assert said in problem.message


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("grants: {unsandboxed: true}", "needs `items: sealed`"),
        ("grants: {network: ['https://example.org']}", "expected a host"),
        ("expires: 20270630", "YEAR-MONTH-DAY"),
        ("expires: 2026-13-01", "month"),
        ("budget: {usd: .nan}", "usd"),
        ("budget: {attempts: 0}", "greater than 0"),
    ],
)
def test_a_fault_in_a_sow_is_named(more, said):
    with pytest.raises(InvalidFile, match=r"sow/s\.yaml:7: ") as caught:
        Sow.load("sow/s.yaml", SOW + more)
    assert said in str(caught.value)


@pytest.mark.parametrize(("text", "expected"), [("90", 90), ("10m", 600), ("1h30m", 5400), ("1.5 Hours", 5400)])
def test_durations(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("text", ["1:30", "-5s", "0s", "1h30", "1,5h", "5 parsecs"])
def test_a_duration_is_never_guessed(text):
    with pytest.raises(ValueError, match="expected a duration"):
        seconds(text)


@given(st.text(), st.text())
def test_any_file_is_read_or_refused(before, after):
    source = item((before + ITEM + after).encode(errors="replace"))
    assert bool(source.form) != bool(source.problems)


@given(st.text(min_size=1))
def test_what_is_dumped_reads_back(text):
    assert parse("a", decode("a", dump({"value": text}).encode())).value == {"value": text}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# ☕\r\na: 1  # one\r\n", "# ☕\r\na: 1  # one\r\nstatus: done\r\n"),
        ("status: open  # why\na: 1\n", "status: done  # why\na: 1\n"),
        ("status:\na: 1\n", "status: done\na: 1\n"),
        ("a: |\n  status: open\n", "a: |\n  status: open\nstatus: done\n"),
        ("  a: 1", "  a: 1\n  status: done\n"),
        ("---\na: 1\n...\n", "---\na: 1\nstatus: done\n...\n"),
        ('{"a": 1}\n', '{status: done, "a": 1}\n'),
    ],
)
def test_setting_a_key_keeps_the_rest_of_the_file(before, after, encoding):
    assert with_key(before.encode(encoding), "status", "done") == after.encode(encoding)


def test_only_what_an_item_asks_for_is_its_revision():
    revision = item(ITEM).revision
    assert item(f"# note\n{ITEM}priority: 1\nstatus: done\n").revision == revision
    assert item(ITEM.replace("Fix", "Break")).revision != revision


def test_a_bad_entry_of_the_outbox_is_dropped_and_noted():
    outbox = Outbox(b'{"backlog": [{"title": "A \\ud83d\\ude00", "task": "t"}, {"title": "B"}, 7], "backlgo": 1}')
    assert [entry.title for entry in outbox.entries("backlog", FollowUp)] == ["A 😀"]
    assert len(outbox.notes) == 3
    assert "did you mean backlog?" in outbox.notes[0]


@pytest.mark.parametrize(
    "content", [b"\xff\xfe\xfd", b"[" * 100_000, b"just words", BOMB.encode(), b" " * (MAX_BYTES + 1)], ids=len
)
def test_an_unreadable_outbox_says_nothing(content):
    outbox = Outbox(content)
    assert (outbox.escalation, outbox.values("backlog"), len(outbox.notes)) == ("", [], 1)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ({"src/l": "a.py"}, False),
        ({"src/l": "../docs/a.md"}, False),
        ({"src/l": "../../up"}, True),
        ({"src/l": "/etc/hostname"}, True),
        ({"src/l": "../.git/config"}, True),
        ({"src/l": "../sow/hidden"}, True),
        ({"src/l": "root/..", "src/root": ".."}, True),
        ({"src/l": "l"}, True),
        ({"src/l": "./../.."}, True),
        ({"src/l": "a//../../.."}, True),
        ({"src/l": "m", "src/m": "n", "src/n": "a.py"}, False),
    ],
)
def test_a_link_escapes(targets, expected):
    assert escapes("src/l", targets) == expected


def test_text_cannot_steer_a_terminal():
    assert visible("a\x1b[2J\x9b\u202e\udcff\r\nb") == "a\\x1b[2J\\x9b\\u202e\\udcff\\r\nb"
    assert one_line("a\nb") == "a\\nb"


def test_the_owners_ignore_rules_spare_what_the_task_names_and_the_bases_do_not(tmp_path):
    trees = Trees(tmp_path)
    base = trees.write(trees.empty(), {".gitignore": b"*.log\n"})
    named = paths_named_in("Add `db/first seed.sql` and (./local/conf.ini), then write run.log and a.sql.")
    kept = ["a.sql", "db/first seed.sql", "local/", "local/conf.ini"]
    dropped = ["db/a.sql", "local/other.ini", "run.log"]
    with ignored_by(trees, base, "*.sql\nlocal/\n", named) as ignored:
        assert ignored(kept + dropped) == set(dropped)
