"""What tox, nox and the task runners of pyproject.toml would do. Each function is as those of `tasks.py` are."""

import ast
import configparser
import re
import shlex
import warnings
from collections.abc import Iterator
from itertools import product, takewhile
from typing import Any

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci.model import Command, Step
from sowloop.admin.ci.shell import UNKNOWN, values, without
from sowloop.admin.data import table, text, texts, variables

_SUBSTITUTION = re.compile(r"(?<!\$)\{([^{}]*)\}")
_CONDITION = re.compile(r"([\w{},.!-]+): +(.*)")
_MAX_ENVIRONMENTS = 100


def tox_environments(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow tox into the commands of the environments that it is given, or else of those that it lists."""
    folder, words = command.folder, command.words
    settings = checkout.data(f"{folder}tox.toml") or table(checkout.data(f"{folder}pyproject.toml"), "tool", "tox")
    ini = checkout.text(f"{folder}tox.ini") or text(settings.get("legacy_tox_ini"))
    sections = _sections(ini) if ini else _toml_sections(settings)
    core = sections.get("tox", {})
    factors = set(values(words, "-f"))
    asked = [name for name in _names(core.get("envlist", "")) if factors.intersection(name.split("-"))]
    asked += values(words, "-e|-f|-m") or [word[2:] for word in words if re.fullmatch(r"-e.+", word)]
    listed = " ".join(asked) or command.env.get("TOXENV") or core.get("envlist") or "py"
    passed = " ".join(command.args[words.index("--") + 1 :]) if "--" in words else ""
    seen: list[Step] = []
    for name in _names(listed) if "--notest" not in words else ():
        own = [its for title, its in sections.items() if title.startswith("testenv:") and name in _names(title[8:])]
        merged = {key: value for its in (sections.get("testenv", {}), *own) for key, value in its.items()}
        lines = {key: _for_factors(_substituted(its, sections, folder, passed), name) for key, its in merged.items()}
        wanted = [f"--extra {extra}" for extra in re.findall(r"[\w-]+", " ".join(lines.get("extras", ())))]
        wanted += [f"--group {group}" for group in re.findall(r"[\w-]+", " ".join(lines.get("dependencygroups", ())))]
        commands = [line.lstrip("-! ") for key in ("commandspre", "commands") for line in lines.get(key, ())]
        script = "\n".join([f"uv sync {' '.join(wanted)}", *commands])
        step = Step(script, "".join(lines.get("changedir", ())), variables(lines.get("setenv")))
        if commands and step not in seen:
            seen.append(step)
            yield step


def _sections(ini: str) -> dict[str, dict[str, str]]:
    """Return tox.ini's sections. Keys lose their underscores, which tox 4 added."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(ini)
    except configparser.Error:
        return {}
    return {name: {key.replace("_", ""): value for key, value in parser[name].items()} for name in parser.sections()}


def _toml_sections(settings: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return tox's TOML settings as tox.ini would have them."""

    def word(value: object) -> str:
        if table(value).get("replace") == "posargs":
            return f"{{posargs:{' '.join(texts(table(value).get('default')))}}}"
        return shlex.quote(text(value)) if " " in text(value) else text(value) or UNKNOWN

    def lines(value: object) -> str:
        if isinstance(value, list):
            return "\n".join(" ".join(map(word, line)) if isinstance(line, list) else text(line) for line in value)
        return text(value) or "\n".join(f"{name}={its}" for name, its in variables(value).items())

    tables = {"tox": settings, "testenv": table(settings, "env_run_base")}
    tables |= {f"testenv:{name}": table(its) for name, its in table(settings, "env").items()}
    return {title: {key.replace("_", ""): lines(value) for key, value in its.items()} for title, its in tables.items()}


def _names(listed: str) -> list[str]:
    """Return the names in a list such as `py{311,312}-unit, lint`."""
    names: list[str] = []
    for name in re.findall(r"(?:\{[^}]*\}|[^\s,{])+", listed):
        choices = [part.replace(" ", "").split(",") for part in re.split(r"[{}]", name)]
        combinations = takewhile(lambda _: len(names) < _MAX_ENVIRONMENTS, product(*choices))
        for parts in combinations:
            names.append("".join(parts))
    return names


def _for_factors(value: str, name: str) -> list[str]:
    """Return the lines of a setting that hold for an environment: `lint: ruff check` holds for `py312-lint`."""

    def holds(condition: str) -> bool:
        return all((part.lstrip("!") in name.split("-")) != part.startswith("!") for part in condition.split("-"))

    lines = []
    for line in filter(None, map(str.strip, re.sub(r"\\\n\s*", " ", value).split("\n"))):
        conditional = _CONDITION.fullmatch(line)
        if not conditional or any(map(holds, _names(conditional[1]))):
            lines.append(conditional[2] if conditional else line)
    return lines


def _substituted(value: str, sections: dict[str, dict[str, str]], folder: str, passed: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        kind, _, rest = found[1].partition(":")
        reference = re.fullmatch(r"\[(.*)\](\w+)", found[1])
        if reference:
            return sections.get(reference[1], {}).get(reference[2].replace("_", ""), "")
        if kind in ("posargs", "env"):
            return passed or rest if kind == "posargs" else rest.partition(":")[2]
        root = f"{ROOT}/{folder}".rstrip("/")
        fixed = {"toxinidir": root, "toxroot": root, "envpython": "python", "/": "/", "tty": ""}
        return fixed.get(kind.replace("_", ""), UNKNOWN)

    # A condition's braces are no substitution, so they are spelled out first.
    for _ in range(4):
        value = re.sub(r"(?m)^[\w{},.!-]+(?=: )", lambda found: ",".join(_names(found[0])), value)
        value = _SUBSTITUTION.sub(replacement, value)[:20_000]
    return value


def nox_sessions(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow nox into the `session.run` calls of the sessions that it is given, or else of its default ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(checkout.text(f"{command.folder}noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(module) if isinstance(node, ast.Assign)}

    def words(node: ast.expr, depth: int = 0) -> list[str]:
        if isinstance(node, ast.Constant):
            return [shlex.quote(str(node.value))]
        if isinstance(node, ast.List | ast.Tuple):
            return [word for entry in node.elts[:50] for word in words(entry, depth)]
        if isinstance(node, ast.Starred):
            return [word for word in words(node.value, depth) if word != UNKNOWN]
        if isinstance(node, ast.Name) and node.id in assigned and depth < 2:
            return words(assigned[node.id], depth + 1)
        return words(node.values[-1], depth) if isinstance(node, ast.BoolOp) else [UNKNOWN]

    given = re.search(r"(?:^| )(?:-s|-e|--sessions?)[ =]([^-].*?)(?= -|$)", " ".join(command.words))
    default = words(assigned["nox.options.sessions"]) if "nox.options.sessions" in assigned else []
    asked = [
        re.sub(rf"[-(][\d{UNKNOWN}].*|-pypy.*|\(.*", "", name) for name in (given[1].split() if given else default)
    ]
    for function in (node for node in module.body if isinstance(node, ast.FunctionDef)):
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        name = next(iter(re.findall(r"\bname='([^']*)'", decorators)), function.name)
        chosen = name in asked if set(asked) - {UNKNOWN} else "default=False" not in decorators
        if "session" in decorators and chosen:
            calls = sorted((node for node in ast.walk(function) if isinstance(node, ast.Call)), key=lambda n: n.lineno)
            starts = {"run": "", "chdir": "cd", "cd": "cd"}
            methods = ((ast.unparse(call.func).removeprefix("session."), call) for call in calls)
            lines = ([starts[it], *words(ast.List(call.args))] for it, call in methods if it in starts)
            yield Step("\n".join(map(" ".join, lines)))


def pyproject_task(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow Poe, taskipy, PDM or Hatch into a task of pyproject.toml. PDM and Hatch also run any program."""
    tool = table(checkout.data(f"{command.folder}pyproject.toml"), "tool")
    args = command.args
    if command.program in ("pdm", "hatch"):
        if args[:1] != ["run"]:
            yield from [Step("pytest")] if (command.program, args[:1]) == ("hatch", ["test"]) else []
            return
        args = args[1:]
    first = next(iter(without(args, r"[-+].*")), "")
    environment, _, name = first.rpartition(":") if command.program == "hatch" else ("", "", first)
    passed = " ".join(args[args.index(first) + 1 :]) if first else ""
    tasks = table(tool, "poe", "tasks") | table(tool, "taskipy", "tasks") | table(tool, "pdm", "scripts")
    tasks |= table(tool, "hatch", "envs", "default", "scripts") | table(tool, "hatch", "envs", environment, "scripts")
    if name not in tasks:
        yield from [Step(f"{name} {passed}")] if command.program in ("pdm", "hatch") else []
        return
    task = table(tasks[name])
    lines = texts(next((task[key] for key in ("cmd", "shell", "sequence", "composite") if key in task), tasks[name]))
    for line in lines:
        line = re.sub(r"\{args(?::([^{}]*))?\}", lambda found: passed or found[1] or "", line)
        other = line.partition(" ")[0]
        again = f"hatch run {environment}:" if other in tasks and other != name else ""
        yield Step(again + line, "", variables(task.get("env")))
