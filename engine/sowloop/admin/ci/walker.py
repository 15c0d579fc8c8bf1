"""Follow a job's steps down to the programs that they start."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci import compose, python_tasks, tasks
from sowloop.admin.ci.model import Command, Job, Step
from sowloop.admin.ci.shell import UNKNOWN, expand, plain, split, values

MAX_COMMANDS = 20_000
MAX_DEPTH = 8

# Programs that only start another one. Of their options, those of _VALUED take a value.
_LAUNCHER = re.compile(
    r"(uv tool run|(uv|poetry|pipenv|pipx|rye|pixi|coverage) run|bundle exec|timeout \S+|uvx|npx|pnpx|bunx|cross-env"
    r"|env|time|exec|sudo|nice|nyc|c8|xvfb-run|dotenv|corepack)(?= )"
)
_VALUED = re.compile(
    r"-[prxeu]|--(python|with(-\w+)?|(only-|no-)?group|extra|package|project|directory|env-file|from|spec|resolution"
    r"|source|include|omit|rcfile|data-file|context|concurrency|reporter|exclude|lines|branches|functions|statements)"
)
_PYTHON = re.compile(r"(python|pypy)[\d.]*|py")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)""")
_SHELL_SCRIPT = re.compile(r"#! *\S*(/| )(ba|da|z)?sh\b")
_SYNONYMS = {"py.test": "pytest", "_mocha": "mocha", "gmake": "make", "docker-compose": "docker", "podman": "docker"}


def _script(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Follow a shell into its `-c` or into a tracked script."""
    words = command.words
    start = next((n for n, word in enumerate(words) if word[:1] != "-" and word != "pipefail"), None)
    if start is not None and start and re.fullmatch(r"-\w*c", words[start - 1]):
        yield Step(words[start])
    elif start is not None and checkout.holds(path := checkout.path(command.folder, words[start])):
        script = _OWN_FOLDER.sub(f"{ROOT}/{posixpath.dirname(path)}", checkout.text(path))
        yield Step(script, "", {"@": " ".join(command.args[start + 1 :])})


_RUNNERS: dict[str, Callable[[Checkout, Command], Iterator[Step]]] = {
    **dict.fromkeys(("sh", "bash", "zsh"), _script),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), tasks.package_script),
    **dict.fromkeys(("turbo", "lerna", "nx"), tasks.workspace_tasks),
    **dict.fromkeys(("npm-run-all", "run-s", "run-p", "concurrently"), tasks.several_scripts),
    **dict.fromkeys(("pre-commit", "pre_commit", "prek"), tasks.pre_commit_hooks),
    **dict.fromkeys(("poe", "task", "pdm", "hatch"), python_tasks.pyproject_task),
    "make": tasks.make_target,
    "just": tasks.just_recipe,
    "tox": python_tasks.tox_environments,
    "nox": python_tasks.nox_sessions,
    "docker": compose.follow,
}


@dataclass
class Walker:
    """Lists the commands of jobs, each one followed by those that it runs."""

    checkout: Checkout
    _walked: int = 0
    _made: set[str] = field(default_factory=set)  # untracked folders, such as one to build in

    def job(self, job: Job) -> Iterator[Command]:
        """Yield a job's commands in order."""
        self._made.clear()
        for step in job.steps:
            yield from self._step(step, job, None)

    def _step(self, step: Step, job: Job, caller: Command | None) -> Iterator[Command]:
        folders = [self._enter(caller.folder if caller else "", step.folder)]
        env = {**(caller.env if caller else {}), **step.env}
        local = {"@": env.pop("@", "")}
        for raw in split(step.script):
            self._walked += 1
            words = expand(raw, env | local)
            if self._walked > MAX_COMMANDS:
                return
            if words == ["("] or words[:1] == ["pushd"]:
                folders.append(folders[-1])
            if words in ([")"], ["popd"], ["("]):
                del folders[max(1, len(folders) - (words != ["("])) :]
            elif words[:1] in (["cd"], ["pushd"]):
                folders[-1] = self._enter(folders[-1], plain(words[-1]))
            elif words[:1] == ["export"] or all(map(_ASSIGNMENT.match, words)):
                assigned = {found[1]: plain(found[2]) for found in map(_ASSIGNMENT.match, words) if found}
                env |= assigned if words[:1] == ["export"] else {}
                local |= assigned
            else:
                text = " ".join(words if UNKNOWN not in "".join(words) else raw)
                yield from self._follow(Command("", words, folders[-1], dict(env), job, text, caller))

    def _enter(self, folder: str, name: str) -> str:
        path = self.checkout.path(folder, name)
        return f"{path}/" if path in self._made else self.checkout.folder(folder, name)

    def _follow(self, command: Command) -> Iterator[Command]:
        self._unwrap(command)
        if not command.program:
            return
        yield command
        if command.program in ("mkdir", "cmake", "meson"):
            paths = (self.checkout.path(command.folder, word) for word in command.words)
            self._made.update(path for path in paths if re.fullmatch(r"\w[\w/-]*", path))
        callers = list(command.lineage())[1:]
        runner = _RUNNERS.get(command.program)
        again = any((one.line, one.folder) == (command.line, command.folder) for one in callers)
        for step in runner(self.checkout, command) if runner and len(callers) < MAX_DEPTH and not again else ():
            command.followed = True
            yield from self._step(step, command.job, command)

    def _unwrap(self, command: Command) -> None:
        """Set a command's program, by taking variables and launchers off the front of its words."""
        words, env = command.args, dict(command.env)
        while words:
            first = plain(words[0])
            name = posixpath.basename(first)
            assigned = _ASSIGNMENT.match(words[0])
            launcher = _LAUNCHER.match(" ".join([name, *words[1:4]]))
            path = self.checkout.path(command.folder, first)
            if assigned:
                env[assigned[1]], words = plain(assigned[2]), words[1:]
            elif launcher:
                options, words = _options(words[len(launcher[0].split()) :], _VALUED)
                command.folder = self.checkout.folder(command.folder, "".join(values(options, "--directory")[:1]))
            elif _PYTHON.fullmatch(name):
                options, words = _options(words[1:], re.compile("-[WX]"))
                words = ["-c", *words] if "-c" in options else words
                if not words or not re.fullmatch(r"-[A-Za-z]*m", words[0]):
                    command.program = "python"
                    break
            elif name == UNKNOWN or re.fullmatch(r"-[A-Za-z]*m", name):
                words = words[1:]
            elif self.checkout.holds(path) and name.endswith(".py"):
                command.program = "python"
                break
            elif "/" in first and name[-1:] != "w" and self.checkout.holds(path) and self._is_shell(path):
                command.program = "sh"
                break
            else:
                name = re.sub(r"(?<=.)(@.*|==.*|\.[cm]?js)$", "", name)
                command.program, words = _SYNONYMS.get(name, name), ["compose"] * (name == "docker-compose") + words[1:]
                break
        command.args, command.env = words, env

    def _is_shell(self, path: str) -> bool:
        return path.endswith(".sh") or bool(_SHELL_SCRIPT.match(self.checkout.text(path)))


def _options(words: list[str], valued: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """Split words into the options at their front and the rest. Python's -m belongs to the rest."""
    end = 0
    while end < len(words) and words[end].startswith("-") and not re.fullmatch(r"-[A-Za-z]*m", words[end]):
        takes_value = valued.fullmatch(words[end]) and not "".join(words[end + 1 : end + 2]).startswith("-")
        end += 2 if takes_value else 1
    return words[:end], words[end:]
