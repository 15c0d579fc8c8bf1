"""Fuzz the parsers that read an agent's bytes: reports, patches, the outbox, vendors' streams and shell.

`make fuzz` runs this. What it has found is kept in `test_finds.py`.
Each may raise only the error that its callers expect, and whatever it returns must be fit to store.
The first byte of an input chooses the parser. The first argument names the corpus, and the rest go to libFuzzer.
"""

import json
import random
import re
import shlex
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["sowloop.agents", "sowloop.checks", "sowloop.review.diff", "sowloop.core.terms.document"]
):
    from sowloop.agents.external.events import Events
    from sowloop.agents.external.routes import Rejected, admit
    from sowloop.agents.models import chat, messages, responses, textual
    from sowloop.agents.models.model import Unanswered, echoed
    from sowloop.agents.models.parser import ResponseParser
    from sowloop.agents.models.pricing import priced
    from sowloop.agents.models.refusals import fault, refusal
    from sowloop.agents.outbox import FollowUp, Outbox
    from sowloop.agents.permissions.launchers import forms, scripts
    from sowloop.agents.permissions.shell import KEYWORDS, UnreadableCommand, commands
    from sowloop.agents.trace import Tracer, read_steps
    from sowloop.audit.patch import paths_of
    from sowloop.checks.reports import reader
    from sowloop.core.errors import BadEvidence
    from sowloop.core.records.evidence import Conduct
    from sowloop.ontology.memory import Discovery, Lesson, Procedure
    from sowloop.review.diff import read_patch
    from sowloop.settings import Agent

SAMPLES = Path(__file__).parents[1] / "checks/samples"
AGENT = Agent.model_validate({"api": "openai", "model": "gpt-4o", "base_url": "http://model.invalid"})
ODD = (
    *(
        b"null",
        b"true",
        b"[]",
        b"{}",
        b"[[]]",
        b"[{}]",
        b"[null]",
        b'""',
        b'"x"',
        b'{"x": 1}',
        b"-1",
        b"0.5",
        b"9" * 30,
    ),
    *(b"1e999", b"-1e999", b"NaN", b"1e300", b'"\\ud800"', b'"\\u0000"', b"9" * 5000, b"[" * 400 + b"]" * 400),
)
VALUE = re.compile(rb'(?<=: )(?:"(?:\\.|[^"\\])*"|[\w.+-]+|\{[^{}]*\}|\[[^][]*\])|\d+')


def storable(record):
    assert type(record).decode(record.encode()) == record


def report(format, data):
    reading = reader(format)
    reading.feed(data)
    reading.legible(data)
    for result in (reading.finish(data), reader(format).finish(data)):
        if result:
            storable(result)
            ids = [*result.passed, *result.failed, *result.skipped]
            assert len(ids) == len(set(ids))


def patch(data):
    """What the auditor lets by is shown to a reviewer, who must see the same files."""
    with suppress(BadEvidence):
        paths, files = paths_of(data), read_patch(data)
        for file in files:
            _ = [*file.readable()], file.remarks, file.conceals
        assert {file.path for file in files} == {
            path.encode(errors="surrogateescape").decode(errors="backslashreplace") for path in paths
        }


def outbox(data):
    box = Outbox(data)
    entries = zip(
        ("backlog", "lessons", "procedures", "constraints"), (FollowUp, Lesson, Procedure, Discovery), strict=True
    )
    for key, kind in entries:
        for entry in box.entries(key, kind):
            json.dumps(entry.as_written(), ensure_ascii=False).encode()
    said = [box.kind, box.interface, box.approval, box.objection, *map(str, box.states())]
    storable(box.applied_to(Conduct(notes=(*box.notes, *said))))


def events(cli, data):
    tracer = Tracer()
    stream = Events(cli, tracer, lambda _: None)
    stream.watch(data + b"\n")
    read_steps(tracer.encode())
    storable(tracer.redact(Conduct(message=stream.summary + stream.error)).replace(usage=stream.usage))
    if stream.failure:
        storable(fault(stream.failure))


def answer(protocol, data):
    parser, tracer = ResponseParser(100, streamed=data.startswith(b"data")), Tracer()
    try:
        reply = textual.with_calls(protocol.reply(parser.events([data])))
        tracer.add("model", text=reply.text, calls=reply.calls, opaque=reply.opaque, stop=reply.stop)
        json.dumps([*map(echoed, reply.calls)], allow_nan=False)
    except Unanswered as failure:
        storable(fault(failure))
    except BadEvidence:
        pass
    tracer.add("model", usage=priced(AGENT, AGENT.model, parser.tokens()))
    read_steps(tracer.encode())


def refused(data):
    for status in (400, 429):
        storable(fault(refusal(status, {"retry-after": data[:40].decode("latin-1")}, data)))


def request(data):
    target, _, body = data.partition(b"\n")
    with suppress(Rejected):
        json.loads(admit(AGENT, target.decode("latin-1"), [], body).body)


def shell(data):
    line = data.decode(errors="replace")
    scripts(line)
    with suppress(UnreadableCommand):
        for words in commands(line):
            forms(words)
        words = ("run", *(word for word in line.split("\t") if word not in KEYWORDS))
        assert commands(shlex.join(words)) == [words]


def lines(*values, start=""):
    return "".join(f"{start}{json.dumps(value)}\n{start and chr(10)}" for value in values).encode()


sse = partial(lines, start="data: ")
USAGE = {"input_tokens": 5, "output_tokens": 2, "cached_input_tokens": 1, "service_tier": "flex"}
CALL = {"index": 0, "id": "a", "function": {"name": "run", "arguments": '{"a": 1}'}}
ITEM = {"type": "function_call", "id": "a", "call_id": "b", "name": "run", "arguments": "{}"}
STATE = {"time": {"start": 1, "end": 2}, "input": {"a": 1}, "output": "b", "status": "completed"}
ERROR = {"error": {"message": "try again in 2s", "code": 429, "resets_at": 9, "details": [{"retryDelay": "3s"}]}}
FORMATS = {"junit": "*.xml", "jest": "*.json", "go": "go*", "cargo": "cargo*", "unittest": "unit*", "tap": "*[ep].txt"}
SEEDS = {
    **{partial(report, name): [path.read_bytes() for path in SAMPLES.glob(glob)] for name, glob in FORMATS.items()},
    patch: [
        b'diff --git "a/\\303" "b/\\303"\nindex 1..2 100644\n--- "a/\\303"\n+++ "b/\\303"\n@@ -1 +1 @@\n-a\n+b\n'
        b"diff --git a/b b/b\nnew file mode 100755\nindex 0..2\nGIT binary patch\nliteral 3\nKcmZ\n"
    ],
    outbox: [
        b"summary: a\nkind: tests\nescalate: b\nstate: {a: b}\nlessons:\n- {text: a, files: [b]}\nobject: &a [c]\n",
        lines(
            {"backlog": [{"title": "a", "task": "b", "id": "c", "checks": [{"id": "d", "run": "e", "timeout": "5m"}]}]}
        ),
        lines({"constraints": {"a": {"text": "b", "run": "c", "covers": ["d/[a-z]*"], "repeat": 2}}, "approve": True}),
    ],
    partial(events, "claude"): [
        lines(
            {"type": "system", "subtype": "task_started", "task_id": "a", "task_type": "local_bash"},
            {
                "type": "assistant",
                "error": "x",
                "message": {"content": [{"type": "tool_use", "id": "a", "name": "b", "input": {}}]},
            },
            {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "a", "content": "c"}]}},
        ),
        lines(
            {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1e10}},
            {
                "type": "result",
                "subtype": "a",
                "result": "b",
                "is_error": True,
                "api_error_status": 429,
                "usage": USAGE,
            },
            {"type": "result", "is_error": False, "modelUsage": {"a": {"inputTokens": 1, "outputTokens": 2}}},
        ),
    ],
    partial(events, "codex"): [
        lines(
            {"type": "item.completed", "item": {"type": "command_execution", "id": "a", "command": "b"}},
            {"type": "item.completed", "item": {"type": "agent_message", "text": "a"}},
            {"type": "turn.completed", "usage": USAGE},
            {"type": "turn.failed", "error": {"message": "429: again at Jan 2nd, 2999 3:04 PM"}},
        )
    ],
    partial(events, "gemini"): [
        lines(
            {"type": "tool_use", "tool_id": "a", "tool_name": "b", "parameters": {}},
            {"type": "tool_result", "tool_id": "a", "status": "success", "output": "c"},
            {"type": "message", "role": "assistant", "content": "a"},
            {"type": "result", "status": "error", "error": {"type": "a", "message": "503"}, "stats": USAGE},
        )
    ],
    partial(events, "opencode"): [
        lines(
            {"type": "tool_use", "part": {"callID": "a", "tool": "b", "state": STATE}},
            {
                "type": "step_finish",
                "part": {"tokens": {"input": 1, "output": 1, "reasoning": 1, "cache": {"read": 1, "write": 1}}},
            },
            {
                "type": "error",
                "error": {"name": "a", "data": {"statusCode": 429, "responseHeaders": {"retry-after": "5"}}},
            },
        )
    ],
    partial(answer, chat): [
        sse(
            {
                "choices": [{"delta": {"content": '{"tool": "a"}', "tool_calls": [CALL]}, "finish_reason": "stop"}],
                "usage": USAGE,
            }
        ),
        lines(ERROR),
    ],
    partial(answer, messages): [
        sse(
            {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "input": {}}},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "thinking", "thinking": "a"}},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"iterations": [USAGE]}},
        )
    ],
    partial(answer, responses): [
        sse({"type": "response.output_item.done", "item": ITEM}, {"type": "a", "response": {"status": "completed"}}),
        lines({"status": "completed", "output": [{"type": "message", "content": [{"text": "a"}]}], "usage": USAGE}),
    ],
    refused: [lines(ERROR), b"Wed, 21 Oct 2099 07:28:00 GMT"],
    request: [
        b"/v1/chat/completions?a\n"
        + lines(
            {
                "model": "a",
                "service_tier": "flex",
                "tools": [{"type": "function"}],
                "messages": [{"content": [{"type": "text"}]}],
            }
        )
    ],
    shell: [
        b"A=1 env xargs -I{} sh -c 'a $(b `c`)' <<-E | find -exec d {} \\;\n\t${e:-f}\nE\nfor G in $((1)); do :; done"
    ],
}
PARSERS = list(SEEDS)


def parse(data):
    PARSERS[sum(data[:1]) % len(PARSERS)](data[1:])


def mutate(data, limit, seed):
    """Half of the time, put a value of another type or size in place of one, which flipping bytes seldom does."""
    chance, values = random.Random(seed), list(VALUE.finditer(data, 1))
    if not values or chance.random() < 0.5:
        return data[:1] + atheris.Mutate(data[1:], limit - 1) if limit > 1 else data
    start, end = chance.choice(values).span()
    return (data[:start] + chance.choice(ODD) + data[end:])[:limit]


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seeds in enumerate(SEEDS.values()):
        for position, seed in enumerate(seeds):
            (corpus / f"seed-{number}-{position}").write_bytes(bytes([number]) + seed)
    options = [f"-artifact_prefix={corpus}-", "-timeout=5", "-max_len=12000"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:]], parse, custom_mutator=mutate)
    atheris.Fuzz()
