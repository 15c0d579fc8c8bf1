"""List everything that users build on, a fact a line. `make surface` pins it in surface.txt.

The fields of JSON are read from what the commands print. Any may be null; one that was only ever null has no type.
"""

import ast
import asyncio
import inspect
import re
import shlex
import tempfile
from pathlib import Path
from typing import get_args

import pytest

import sowloop
from evaluation.test_eval import SOW, task
from reference import arguments, keys_of
from sowloop.api.playing import Ending
from sowloop.audit.findings import CHECKS, UPGRADE
from sowloop.cli.dispatch import parser_of
from sowloop.cli.table import COMMANDS
from sowloop.context import outbox
from sowloop.evaluation.suite import SuiteFile
from sowloop.fleet.roster import Worker
from sowloop.harness import trace
from sowloop.loop.standing import State
from sowloop.mcp import server
from sowloop.model import errors
from sowloop.model.entry import KINDS, predicate_type
from sowloop.model.evidence import Flag, Stop
from sowloop.model.records import DeltaKind
from sowloop.model.ruling import TABLE
from sowloop.probe import gate
from sowloop.settings.notify import Notification
from sowloop.store.schemas import FORMS, schema
from sowloop.web.app import ACTIONS, PAGES
from stored.opened import ARCHIVES, Opened
from world import World, apart_from_the_user

PINNED = Path(__file__).with_name("surface.txt")
ENGINE = Path(sowloop.__file__).parent

# Each is run in turn, with --json, on the newest stored project. What is left of the colon names the shape.
REPORTS = """
audit: audit
check: check
describe project: describe project
describe constraints: describe constraints
describe state: describe state
describe gates: describe gates
describe terms: describe terms
describe decisions: describe decisions soft
describe memory: describe memory
doctor: doctor main --no-checks
export: export spell ../exported
verify: verify ../exported
verify: verify .
gate: gate HEAD~2..HEAD
keys: keys
mode: mode show
proposals: proposals
publish: publish
qa: qa show
replay: replay spell
show: show bent
trace: trace modelled
trace: trace strayed
try: try bent
try --clean: try --clean
view: view mount
approve --out: approve modelled --out ../approval
decline --out: decline bent --reason No --out ../refusal
retry --out: retry asked --out ../release
approve: approve --from ../signed
decline: decline bent --reason No
retry: retry asked
drill: drill
add: add Another --human --sow main
eval: eval ../suite.yaml --out ../evaluated
eval maze: eval maze --trials 1 --size 2 --out ../maze
"""
TYPES = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def commands():
    for name in COMMANDS:
        yield f"command {name}"
        for usage, _, action in arguments(parser_of(name)):
            short = [option for option in action.option_strings if not option.startswith("--")]
            choices = ["of", *action.choices] if action.choices and action.metavar and action.nargs != "A..." else []
            default = ["=", str(action.default)] if action.default else []
            required = ["required"] if action.option_strings and action.required else []
            yield " ".join(["command", name, usage, *short, *choices, *default, *required])
    for error in (errors.Denied, errors.BadEvidence, errors.BadUsage, errors.InvalidFile, errors.MachineFault):
        yield f"exit {error.exit_code} {error.__name__}"


def keys():
    forms = {kind: schema(kind) for kind in FORMS} | {"suite": SuiteFile.model_json_schema()}
    entries = {
        "backlog": outbox.FollowUp,
        "lessons": outbox.Lesson,
        "procedures": outbox.Procedure,
        "constraints": outbox.Discovery,
    }
    forms |= {f"outbox.{key}[]": form.model_json_schema() for key, form in entries.items()}
    for kind, form in forms.items():
        for key, value, default, _ in keys_of(form):
            if kind != "suite" or "sow." not in key:  # a SOW's keys are listed once
                yield f"key {kind} {key}: {value or 'keys'}{default and f' = {default}'}".replace("`", "")
    yield from (f"key outbox {key}" for key in outbox.KEYS)
    yield from (f"variable {name}" for name in in_the_source(r"SOWLOOP_[A-Z]+"))


def in_the_source(pattern):
    return {found for path in ENGINE.rglob("*.py") for found in re.findall(pattern, path.read_text())}


def printed(folder):
    """The name of each shape, with a value of it."""
    world = Opened(ARCHIVES[-1], folder / "stored")
    world.write("../suite.yaml", {"sow": SOW, "tasks": [task()]})
    yield from ((f"log {record['kind']}", record) for record in world.run("log", "--json").json_lines)
    for name, _, words in (line.partition(": ") for line in REPORTS.strip().splitlines()):
        for value in world.run(*shlex.split(words), "--json", code=(0, 1)).json_lines:
            yield name, value
    world.task("nightly", schedule="0 3 * * *")
    world.write("backlog/broken.yaml", "title: [")
    yield "schedule", world.run("schedule", "nightly", "--json").json
    yield "check", world.run("check", "--json", code=2).json
    yield "status", world.run("status", "--json", "--since", "2020-01-01").json
    yield "init", World(folder / "new", governed=False).run("init", "--agent", "true", "--json").json


def fields(value, path=""):
    yield path, TYPES.get(type(value))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            if isinstance(inner, dict):
                yield from fields(inner, f"{path}[]")


def json_fields(folder):
    seen = {}
    for name, value in printed(folder):
        for path, kind in fields(value):
            if path and not path.endswith("[]"):
                seen.setdefault(f"{name} {path}", set()).add(kind)
    for field, kinds in seen.items():
        yield f"json {field}: {' or '.join(sorted(kinds - {None}))}".removesuffix(": ")
    for path, record in {
        "status .workers[]": Worker,
        "log work_order .flags[]": Flag,
        "notification ": Notification,
    }.items():
        yield from (f"json {path}.{field}" for field in record.__struct_fields__)


def words():
    listed = {
        "record": map(predicate_type, KINDS),
        "verdict": (f"{row[0]} {reason}" for reason, row in TABLE.items()),
        "finding": (*CHECKS.values(), UPGRADE),
        "state": get_args(State),
        "refusal": in_the_source(r'Refused\(\s*"(\w+)"'),
        "hold": in_the_source(r'Hold\(\s*"(\w+)"'),
        "stop": get_args(Stop),
        "delta": get_args(DeltaKind),
        "gate": get_args(gate.Reason),
        "trace": get_args(trace.Kind),
        "fault": get_args(trace.Fault),
        "ending": get_args(Ending),
    }
    return (f"word {kind} {word}" for kind, its in listed.items() for word in its)


def routes():
    yield from (f"route GET {path}" for path in PAGES)
    yield from (f"route POST {path}" for path in ACTIONS)
    for tool in asyncio.run(server(None).list_tools()):
        yield f"mcp {tool.name}({', '.join(tool.input_schema['properties'])})"


def exports():
    """From the source, since each Python prints a signature in its own way."""
    for name in sowloop.__all__:
        [node] = ast.parse(inspect.getsource(getattr(sowloop, name))).body
        if isinstance(node, ast.FunctionDef):
            yield f"python {signature(node)}"
            continue
        data = [ast.unparse(member) for member in node.body if isinstance(member, ast.AnnAssign)]
        yield f"python class {name}({', '.join(map(ast.unparse, node.bases))}) {'; '.join(data)}".strip()
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and member.name != "__str__":
                yield f"python {name}.{signature(member)}"


def signature(function):
    return f"{function.name}({ast.unparse(function.args)}) -> {ast.unparse(function.returns)}"


def surface(folder):
    return sorted({*commands(), *keys(), *json_fields(folder), *words(), *routes(), *exports()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        apart_from_the_user(patch, scratch)
        PINNED.write_text("".join(f"{line}\n" for line in surface(Path(scratch))))
