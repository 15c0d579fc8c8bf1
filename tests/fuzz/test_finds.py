"""Inputs on which a parser of an agent's bytes once crashed, or took time out of all proportion to their size."""

import json

import pytest

from sowloop.agents.external.events import Events
from sowloop.agents.models import chat, messages, responses
from sowloop.agents.models.parser import ResponseParser
from sowloop.agents.models.refusals import fault, refusal
from sowloop.agents.permissions.launchers import forms
from sowloop.agents.permissions.shell import UnreadableCommand
from sowloop.agents.trace import Tracer
from sowloop.audit.patch import paths_of
from sowloop.checks.reports import reader
from sowloop.checks.reports.base import MAX_ERRORS
from sowloop.review.diff import read_patch

HALF = "a\ud83d"


@pytest.mark.parametrize(
    ("protocol", "answer"),
    [
        (chat, {"choices": [{"message": {"content": HALF}, "finish_reason": "stop"}]}),
        (messages, {"content": [{"type": "text", "text": HALF}], "stop_reason": "end_turn"}),
        (responses, {"status": "completed", "output": [{"type": "message", "content": [{"text": HALF}]}]}),
    ],
)
def test_a_reply_with_half_of_a_surrogate_pair_is_read(protocol, answer):
    assert protocol.reply(ResponseParser(0, streamed=False).events([json.dumps(answer).encode()])).text == "a?"


def test_a_fault_that_quotes_half_of_a_surrogate_pair_can_be_stored():
    stream = Events("claude", Tracer(), lambda _: None)
    stream.watch(json.dumps({"type": "user", "message": {"content": []}, "error": HALF}).encode() + b"\n")
    for failure in (stream.failure, refusal(500, {}, json.dumps({"error": HALF}).encode())):
        assert rb"a\\ud83d" in fault(failure).encode()


@pytest.mark.parametrize("name", [rb"\x", rb"\u1234", rb"\303\251"])
def test_a_reviewer_is_shown_the_path_that_the_auditor_reads(name):
    patch = b'diff --git "a/%b" "b/%b"\n' % (name, name)
    assert {file.path for file in read_patch(patch)} == paths_of(patch)


def test_a_patch_with_an_endless_number_is_still_shown():
    number = b"1" * 5000
    patch = b"diff --git a/a b/a\n@@ -%b +1 @@\n+b\ndiff --git a/b b/b\nGIT binary patch\nliteral %b\n" % (
        number,
        number,
    )
    text, binary = read_patch(patch)
    assert [line.kind for line in text.lines()][-1] == "add"
    assert binary.remarks[0].startswith("binary")


@pytest.mark.parametrize("words", [("find", *["-exec"] * 10_000), ("xargs", *["-i"] * 10_000)])
def test_a_launcher_with_endless_words_is_refused(words):
    with pytest.raises(UnreadableCommand, match="words"):
        forms(words)


def test_a_report_that_counts_millions_of_errors_keeps_the_first():
    assert (
        len(reader("junit").finish(b"<testsuite>%b</testsuite>" % (b"<!-- fail 999 -->" * 20_000)).errors) == MAX_ERRORS
    )


def test_subtests_repeat_only_the_start_of_their_parents_name():
    [_, inner] = sorted(reader("tap").finish(b"  ok 1 a\nok 1 %b\n1..1\n" % (b"b" * 300)).passed, key=len, reverse=True)
    assert inner == f"tap::{'b' * 100} > a"


# A pattern that backtracks would hold the engine up on each of these.


@pytest.mark.parametrize(
    ("format", "output"),
    [("cargo", b"error: could not compile `" + b"a" * 60_000), ("jest", b"Jest: threshold " * 4000)],
    ids=len,
)
def test_a_long_line_that_nearly_matches_is_no_report(format, output):
    reading = reader(format)
    reading.feed(output + b"\n")
    assert reading.finish(None) is None


def test_a_long_option_of_a_shell_is_read():
    assert ("a",) in forms(("sh", f"-{'o' * 100_000}!", "-c", "a"))


def test_a_long_error_of_a_cli_is_read():
    stream = Events("codex", Tracer(), lambda _: None)
    stream.watch(json.dumps({"type": "turn.failed", "error": {"message": "model " * 20_000}}).encode() + b"\n")
    assert (stream.ended, stream.failure) == (True, None)
