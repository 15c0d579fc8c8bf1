"""What a task runner would do: the steps of a package script, a make target, a just recipe or pre-commit's hooks.

Each function takes the command that calls the runner, and yields nothing if there is no such task.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci.model import Command, Step
from sowloop.admin.ci.shell import UNKNOWN, values, without
from sowloop.admin.data import entries, table, text, texts

_FOLDER = "-C|--dir|--prefix|--cwd"
_FILTER = "-F|--filter|--workspace|--scope|--projects"
_EVERY = "-r|--recursive|--workspaces|-ws"
_MANAGERS_OWN = ("install", "i", "ci", "add", "audit", "publish", "pack", "config", "link", "version", "dedupe")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*?) *::?(?![:=])([^\n]*)((?:\n(?:\t.*|#.*|if.*|else.*|endif.*|$))*)", re.M)
_ASSIGNMENT = re.compile(r"^(export +)?([\w.-]+) *([:?+!]*)= *(.*)", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"\$(?:\(([^()$]*)\)|\{([^{}$]*)\}|[@<^*?])")
_RECIPE = re.compile(r"^@?([\w-]+)([^:\n]*):(?!=)([^\n]*)((?:\n(?:[ \t].*|$))*)", re.MULTILINE)
# Hooks of other repositories that stand for one of the project's own tools.
_HOOKS = {
    **dict.fromkeys(("ruff", "ruff-check"), "ruff check"),
    "ruff-format": "ruff format",
    **{tool: tool for tool in ("black", "isort", "flake8", "eslint")},
}


def package_script(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow npm, pnpm, yarn or bun into a script of each package that it is asked of, or into a program."""
    words, args = command.words, command.args
    filters = values(words, _FILTER if command.program == "pnpm" else f"{_FILTER}|-w")
    every = any(re.fullmatch(_EVERY, word) for word in words)
    ends = args.index("--") if "--" in args else len(args)
    valued = f"{_FOLDER}|{_FILTER}|--workspace-concurrency{'' if command.program == 'pnpm' else '|-w'}"
    rest = [*without(args[:ends], f"{_EVERY}|--if-present|--silent", valued), *args[ends + 1 :]]
    if rest[:1] == ["workspace"]:
        filters, rest = command.words[1:2], rest[2:]
    elif rest[:1] == ["workspaces"] and "run" in rest:
        every, rest = True, rest[rest.index("run") :]
    verb = ""
    while rest and (rest[0].startswith("-") or rest[0] in ("run", "run-script", "exec", "dlx", "x")):
        verb, rest = verb if rest[0].startswith("-") else rest[0], rest[1:]
    if not rest or (not verb and (rest[0] in _MANAGERS_OWN or (command.program, rest[0]) == ("bun", "test"))):
        return
    here = checkout.folder(command.folder, next(iter(values(words, _FOLDER)), ""))
    name, passed = "test" if rest[0] == "t" else rest[0], " ".join(rest[1:])
    for folder in _members(checkout, here, filters) if every or filters else [here]:
        owner = checkout.nearest(folder, "package.json") or ""
        scripts = table(checkout.data(f"{owner}package.json"), "scripts") if verb not in ("exec", "dlx", "x") else {}
        if name in scripts:
            parts = text(scripts.get(f"pre{name}")), f"{text(scripts[name])} {passed}", text(scripts.get(f"post{name}"))
            yield from (Step(part, f"{ROOT}/{owner}") for part in parts)
        elif verb in ("exec", "dlx", "x") or not (command.program == "npm" or every or filters):
            yield Step(f"{name} {passed}", f"{ROOT}/{folder}")


def _members(checkout: Checkout, top: str, filters: list[str]) -> Iterator[str]:
    patterns = [pattern.strip(".{}^").strip("/") for pattern in filters if not re.search(rf"^!|\[|{UNKNOWN}", pattern)]
    for folder in (folder for folder in checkout.named("package.json") if folder.startswith(top) and folder != top):
        name = text(checkout.data(f"{folder}package.json").get("name"))
        names = (name, name.rpartition("/")[2], folder.removeprefix(top)[:-1])
        if not patterns or any(fnmatchcase(one, pattern) for one in names for pattern in patterns):
            yield folder


def workspace_tasks(_checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow Turborepo, Lerna or Nx into the scripts of each package."""
    words = command.words
    names = values(words, "-t|--targets?") or without(words, "-.*|run|run-many|affected", _FILTER)
    filters = "".join(f" --filter '{pattern}'" for pattern in values(words, _FILTER))
    yield from (Step(f"pnpm -r{filters} run {name}") for listed in names for name in listed.split(","))


def several_scripts(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow npm-run-all and concurrently into the scripts that they name."""
    scripts = table(checkout.data(f"{command.folder}package.json"), "scripts")
    for word in without(command.words, "-.*", "-n|--names|--prefix-colors"):
        pattern = re.sub(r"^p?npm:|^yarn:", "", word)
        named = [f"npm run {name}" for name in scripts if fnmatchcase(name, pattern)]
        yield from map(Step, named or [word])


def make_target(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow make into the recipes of its targets and of their prerequisites."""
    folder = checkout.folder(command.folder, next(iter(values(command.words, "-C|--directory")), ""))
    names = [*values(command.words, "-f|--file"), "GNUmakefile", "makefile", "Makefile"]
    source = next((checkout.text(folder + name) for name in names if checkout.holds(folder + name)), "")
    included = (folder + name for line in re.findall(r"(?m)^-?include +(.*)", source) for name in line.split())
    source = "\n".join([source, *map(checkout.text, filter(checkout.holds, included))])
    source = re.sub(r"\\\n\s*", " ", source.replace("\r", ""))
    words = without(command.words, "-.*|\\d+", "-C|--directory|-f|--file")
    defined, exported = {"MAKE": "make", "CURDIR": f"{ROOT}/{folder}", "CC": "cc"}, []
    for export, name, how, value in _ASSIGNMENT.findall(source):
        if how != "?" or name not in defined:
            defined[name] = f"{defined.get(name, '') if how == '+' else ''} {value.partition(' #')[0]}".strip()
        exported += [name] if export else []
    defined |= dict(word.split("=", 1) for word in words if "=" in word)

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2] or " "
        return UNKNOWN if " " in name or ":" in name else defined.get(name, command.env.get(name, ""))

    def fill(line: str) -> str:
        for _ in range(6):
            line = _MAKE_VARIABLE.sub(value_of, line.replace("$$", "\2"))[:5000]
        return line.replace("\2", "$")

    rules: dict[str, tuple[list[str], list[str]]] = {}
    for targets, needs, recipe in _RULE.findall(source):
        needs, _, inline = needs.partition("#")[0].partition(";")
        for target in fill(targets).split() if "=" not in needs else ():
            rule = rules.setdefault(target, ([], []))
            rule[0].extend(fill(needs).split())
            rule[1].extend([inline, *(line for line in recipe.split("\n") if line.startswith("\t"))])
    goals = [word for word in words if "=" not in word] or [name for name in rules if name[0] != "."][:1]
    env = {name: fill(defined[name]) for name in exported}
    command.followed = any(goal in rules for goal in goals)
    for line in _recipes(rules, goals):
        yield Step(fill(line).lstrip("@+- \t"), f"{ROOT}/{folder}", env)


def just_recipe(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow just into a recipe and its dependencies."""
    source = checkout.text(f"{command.folder}justfile") or checkout.text(f"{command.folder}Justfile")
    defined = dict(re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["']$""", source))
    rules = {}
    for name, parameters, needs, body in _RECIPE.findall(source):
        given = defined | dict(re.findall(r"""([\w-]+)(?:=["']([^"']*)["'])?""", parameters))
        parts = re.split(r"\{\{ *(.*?) *\}\}", body.replace("\\\n", " "))
        parts[1::2] = [given.get(part, UNKNOWN) for part in parts[1::2]]
        rules[name] = re.findall(r"[\w-]+", needs), "".join(parts).split("\n")
    yield from (Step(line.lstrip("@- \t")) for line in _recipes(rules, without(command.words, "-.*")[:1]))


def _recipes(rules: dict[str, tuple[list[str], list[str]]], goals: list[str], depth: int = 0) -> Iterator[str]:
    for goal in goals if depth < 20 else ():
        needs, lines = rules.pop(goal, ([], []))
        yield from _recipes(rules, needs, depth + 1)
        yield from filter(str.strip, lines)


def pre_commit_hooks(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow pre-commit into its local hooks, and those that stand for a tool which the project may have itself."""
    if command.words[:1] != ["run"]:
        return
    chosen = without(command.words[1:], "-.*", "--(from|to)-ref|--hook-stage|--config|-c|--color|--files")
    for repository in map(table, entries(checkout.data(".pre-commit-config.yaml").get("repos"))):
        for hook in map(table, entries(repository.get("hooks"))):
            id = text(hook.get("id"))
            entry = text(hook.get("entry")) if repository.get("repo") == "local" else _HOOKS.get(id)
            if id in (chosen or [id]) and not {"manual", "commit-msg"} & {*texts(hook.get("stages"))}:
                files = [] if hook.get("pass_filenames") == "false" else ["."]
                yield Step(
                    " ".join([entry, *texts(hook.get("args")), *files]) if entry else f"pre-commit-hook {id}", ROOT
                )
