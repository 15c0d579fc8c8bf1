"""How a diff is laid out: its rows, its gaps, and the marks on a line."""

import html
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sowloop.review.annotations import Annotations, Note
from sowloop.review.diff import FileDiff, read_patch
from sowloop.review.sources import Sources
from sowloop.web.diffs import Block, FileView, Gap
from sowloop.web.syntax import Syntax, marked_up


def diff_of(folder, old, new, name="a.py"):
    for side, lines in (("a", old), ("b", new)):
        (folder / side).mkdir(exist_ok=True)
        (folder / side / name).write_text("".join(f"{line}\n" for line in lines or ()))
    command = ["git", "diff", "--no-index", "--no-prefix", f"a/{name}" if old is not None else "/dev/null", f"b/{name}"]
    body = subprocess.run(command, cwd=folder, capture_output=True).stdout
    return FileDiff(name, *(each for diff in read_patch(body) for each in (diff.header, diff.body)))


def view(folder, old, new, **more):
    """The old text reaches it as a stack's does: as an earlier patch."""
    return FileView("c0", diff_of(folder, old, new), Sources(None, "").after([diff_of(folder, None, old)]), **more)


def rows(segments):
    return [row for block in segments if isinstance(block, Block) for row in block.rows]


def opened(file, span, room, begin=0, shown=range(0)):
    """Every line that a reader sees who opens each gap in turn."""
    for segment in file.segments(span, room, begin, shown):
        if isinstance(segment, Gap):
            yield from opened(file, segment.span, room, shown=segment.span if segment.folded else range(0))
        else:
            yield from (row.line for row in segment.rows)


@settings(max_examples=30)
@given(
    edits=st.dictionaries(st.integers(0, 59), st.lists(st.just("new"), max_size=3), min_size=1, max_size=6),
    room=st.integers(1, 30),
    begin=st.integers(0, 80),
)
def test_opening_every_gap_shows_each_line_of_both_texts_once(tmp_path_factory, edits, room, begin):
    old = [f"line {number}" for number in range(60)]
    new = [line for number, kept in enumerate(old) for line in edits.get(number, [kept])]
    file = view(tmp_path_factory.getbasetemp(), old, new)
    assert len(rows(file.segments(range(999), room, begin))) <= room
    lines = list(opened(file, range(999), room, begin))
    assert [(line.old, line.text) for line in lines if line.old] == list(enumerate(old, 1))
    assert [(line.new, line.text) for line in lines if line.new] == list(enumerate(new, 1))


def test_a_fold_names_its_lines_and_definition_and_never_hides_a_flag(tmp_path):
    old = ["def far():", *(f"    step({number})" for number in range(99))]
    marks = Annotations(unrun=frozenset({90}), notes=((20, Note("Flag", "odd")),))
    segments = view(tmp_path, old, [*old[:89], "    leap()", *old[90:]], marks=marks).segments(range(999), 999)
    gaps = [(gap.numbers, gap.folded, gap.heading) for gap in segments if isinstance(gap, Gap)]
    assert gaps == [(range(1, 17), True, "def far():"), (range(24, 87), True, "def far():"), (range(94, 101), True, "")]
    marked = [(row.line.new, row.coverage, row.notes) for row in rows(segments) if row.coverage or row.notes]
    assert marked == [(20, "", [Note("Flag", "odd")]), (90, "unrun", [])]


def test_context_is_never_taken_from_another_text(tmp_path):
    old = [f"line {number}" for number in range(30)]
    other = Sources(None, "").after([diff_of(tmp_path, None, old[::-1])])
    assert other.whole(diff_of(tmp_path, old, [*old, "more"])) is None


def test_a_hunk_inside_a_string_is_coloured_as_one_and_only_the_changed_word_is_marked(tmp_path):
    old = ['TEXT = """', *["return it"] * 9, "if you ask", *["and so on"] * 9, '"""']
    file = view(tmp_path, old, [line.replace("ask", "beg") for line in old])
    added = next(row for row in rows(file.segments(range(99), 99)) if row.line.kind == "add")
    assert added.code == '<span class="s">if you </span><span class="s w">beg</span>'


@pytest.mark.parametrize("path", ["a.py", "a.html", "a.md", "a.rs", "Makefile", "a.unknown"])
@settings(max_examples=15)
@given(st.lists(st.text("<>&\"'`\\ \t#/*az1é", max_size=20), min_size=1, max_size=5))
def test_colours_never_alter_the_text_or_let_markup_through(path, lines):
    syntax = Syntax(path, lines)
    for number, line in enumerate(lines):
        text = re.sub(r'<span class="[a-z ]+">|</span>', "", str(marked_up(line, syntax.colours(number), [(1, 3)])))
        assert ("<" in text, html.unescape(text)) == (False, line)
