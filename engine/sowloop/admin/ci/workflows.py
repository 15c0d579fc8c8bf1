"""Read the jobs that judge a change: in GitHub's workflows and their copies, GitLab CI, CircleCI and Travis."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci.model import Container, Job, Step
from sowloop.admin.ci.shell import UNKNOWN
from sowloop.admin.data import entries, table, text, texts, variables

MAX_VARIANTS = 12  # of one job's matrix

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_TRIGGERS = {"push", "pull_request", "merge_group", "workflow_call"}
_NOT_FOR_CHANGES = re.compile(
    r"(?i)release|deploy|publish|nightly|bench|fuzz|codspeed|downstream|codeql|autofix|\bdocs?\b"
)
_MAIN = re.compile(r"(?i)\b(ci|tests?|testing|unit|main|build|checks?)\b")
_PLATFORM = re.compile(r"(?i)os|platform|arch|runner|(python|py|node|go|java|jdk|rust|toolchain|ruby)([-_]?version)?")
_EXPRESSION = re.compile(r"\$\{\{(.{0,500}?)\}\}", re.DOTALL)
_COMPARISON = re.compile(r"(?:\$\{\{)? *([\w.-]+) *([=!])= *'([^']*)' *(?:\}\})?")
# Actions that stand for a command.
_ACTIONS = {
    "pre-commit/action": "pre-commit run",
    "j178/prek-action": "pre-commit run",
    "astral-sh/ruff-action": "ruff {args}",
    "chartboost/ruff-action": "ruff {args}",
    "psf/black": "black .",
    "golangci/golangci-lint-action": "golangci-lint run",
}


def unreadable(checkout: Checkout) -> list[str]:
    """Return the files of CI that hold no YAML mapping."""
    return [
        path for path in checkout.tracked if (_WORKFLOW.fullmatch(path) or path in _READERS) and not checkout.data(path)
    ]


def read_jobs(checkout: Checkout) -> list[Job]:
    """Return the jobs that run on a push or a pull request, the likeliest to be the main one first."""
    jobs: list[Job] = []
    for path in checkout.tracked:
        read = _github if _WORKFLOW.fullmatch(path) else _READERS.get(path)
        jobs += read(checkout, path, checkout.data(path)) if read else ()
    wanted = (job for job in jobs if _MAIN.search(job.name) or not _NOT_FOR_CHANGES.search(job.name))
    return sorted(wanted, key=lambda job: (not _MAIN.search(job.source.rpartition("/")[2]), not _MAIN.search(job.name)))


@dataclass(frozen=True)
class _Context:
    """What a workflow's expressions can name."""

    names: Mapping[str, str]

    def fill(self, value: object) -> str:
        return _EXPRESSION.sub(lambda found: self._value(found[1]), text(value))

    def env(self, value: object) -> dict[str, str]:
        return {name: self.fill(its) for name, its in variables(value).items()}

    def having(self, prefix: str, names: Mapping[str, str]) -> "_Context":
        return _Context({**self.names, **{f"{prefix}.{name}": value for name, value in names.items()}})

    def allows(self, condition: object) -> bool:
        """Say whether an `if` may hold. Only one comparison with a known value can rule that out."""
        found = _COMPARISON.fullmatch(text(condition).strip())
        if not found or found[1] not in self.names:
            return not re.search(r"refs/tags|failure\(\)", text(condition))
        return (self.names[found[1]].lower() == found[3].lower()) == (found[2] == "=")

    def _value(self, expression: str) -> str:
        for choice in map(str.strip, expression.split("||")):
            constant = re.fullmatch(r"'([^']*)'|job\.services\.[\w-]+\.ports\W+(\d+)\W*", choice)
            if constant or choice in self.names:
                return constant[1] or constant[2] or "" if constant else self.names[choice]
            if not re.fullmatch(r"(matrix|inputs|secrets|vars)\.[\w.-]+", choice):
                break
        return UNKNOWN


def _github(checkout: Checkout, path: str, workflow: dict[str, Any]) -> Iterator[Job]:
    triggers = {*texts(workflow.get("on")), *table(workflow, "on")}
    if "tags" in table(workflow, "on", "push") and "branches" not in table(workflow, "on", "push"):
        triggers.remove("push")
    if not triggers & _TRIGGERS or (_NOT_FOR_CHANGES.search(path) and not _MAIN.search(path.rpartition("/")[2])):
        return
    for name, job in ((name, table(job)) for name, job in table(workflow, "jobs").items()):
        defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        seen = []
        for matrix in islice(_variants(table(job, "strategy", "matrix")), MAX_VARIANTS):
            context = _Context({"github.workspace": ROOT, "runner.os": "Linux"}).having("matrix", matrix)
            context = context.having("inputs", _defaults(table(workflow, "on", "workflow_call", "inputs")))
            env = context.env(workflow.get("env"))
            env |= context.having("env", env).env(job.get("env"))
            context = context.having("env", env)
            base = Step("", context.fill(defaults.get("working-directory")), env)
            steps = list(_steps(checkout, job.get("steps"), context, base))
            elsewhere = re.search(r"(?i)windows|macos", context.fill(job.get("runs-on")))
            if steps not in seen and not elsewhere and context.allows(job.get("if")):
                seen.append(steps)
                yield Job(path, name, steps, list(_containers(job, context)), in_ci=True)


def _defaults(inputs: dict[str, Any]) -> dict[str, str]:
    return {name: text(table(its)["default"]) for name, its in inputs.items() if "default" in table(its)}


def _variants(matrix: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Yield the first combination of a matrix, and then each other value in turn, but for platforms and versions."""

    def flat(key: str, value: object) -> dict[str, str]:
        inner = {f"{key}.{name}": text(its) for name, its in table(value).items()}
        return inner or {key: UNKNOWN if "${{" in text(value) else text(value)}

    def combined(chosen: Mapping[str, object]) -> dict[str, str]:
        return {name: its for key, value in chosen.items() for name, its in flat(key, value).items()}

    axes = {key: entries(its) for key, its in matrix.items() if key not in ("include", "exclude") and entries(its)}
    first = {key: next((one for one in its if "ubuntu" in text(one)), its[0]) for key, its in axes.items()}
    included = [table(entry) for entry in entries(matrix.get("include"))]
    if first or not included:
        yield combined(first)
    for key in (key for key in axes if not _PLATFORM.fullmatch(key)):
        yield from (combined(first | {key: value}) for value in axes[key][1:])
    yield from (combined(first | entry) for entry in included)


def _steps(checkout: Checkout, steps: object, context: _Context, base: Step, depth: int = 0) -> Iterator[Step]:
    for step in (step for step in map(table, entries(steps)) if context.allows(step.get("if"))):
        env = {**base.env, **context.env(step.get("env"))}
        action, given = text(step.get("uses")).partition("@")[0], table(step, "with")
        own = context.having("env", env)
        if "run" in step and text(step.get("shell", "bash")).startswith(("bash", "sh")):
            yield Step(own.fill(step["run"]), own.fill(step.get("working-directory")) or base.folder, env)
        elif action.lower() in _ACTIONS:
            yield Step(_ACTIONS[action.lower()].format(args=own.fill(given.get("args", "check"))), "", env)
        elif action.startswith("./") and depth < 2:
            files = (f"{action[2:].rstrip('/')}/action.{end}" for end in ("yml", "yaml"))
            for local in map(checkout.data, files):
                inputs = _defaults(table(local, "inputs")) | {name: own.fill(its) for name, its in given.items()}
                inner = table(local, "runs").get("steps")
                yield from _steps(checkout, inner, own.having("inputs", inputs), Step("", "", env), depth + 1)


def _containers(job: dict[str, Any], context: _Context) -> Iterator[Container]:
    for name, service in table(job, "services").items():
        its = table(service)
        ports = tuple(map(context.fill, texts(its.get("ports"))))
        image = context.fill(its.get("image", service))
        if image:
            yield Container(name, image, context.env(its.get("env")), ports)
    for step in map(table, entries(job.get("steps"))):
        server = re.search(r"(?i)postgres|redis|mysql|mariadb|mongo", text(step.get("uses")))
        if server:
            given = {key.rpartition(" ")[2].lower(): context.fill(its) for key, its in table(step, "with").items()}
            names = {"POSTGRES_USER": ("username", "user"), "POSTGRES_DB": ("database", "db")}
            env = {name: given[key] for name, keys in names.items() for key in keys if key in given}
            yield Container(server[0].lower(), server[0].lower(), env)


def _gitlab(_checkout: Checkout, path: str, pipeline: dict[str, Any]) -> Iterator[Job]:
    def extended(name: str, depth: int = 0) -> dict[str, Any]:
        job = table(pipeline, name)
        for parent in texts(job.get("extends"))[:4] if depth < 4 else ():
            inherited = extended(parent, depth + 1)
            job = inherited | job | {"variables": table(inherited, "variables") | table(job, "variables")}
        return job

    shared = {key: pipeline[key] for key in ("before_script", "services") if key in pipeline}
    for name in (name for name in pipeline if not name.startswith(".")):
        job = shared | table(pipeline, "default") | extended(name)
        if "script" in job and job.get("when") != "manual" and not _NOT_FOR_CHANGES.search(text(job.get("stage"))):
            env = variables(pipeline.get("variables")) | variables(job.get("variables"))
            containers = []
            for service in entries(job.get("services")):
                image = text(table(service).get("name", service))
                alias = text(table(service).get("alias")) or image.partition(":")[0].replace("/", "-")
                containers.append(Container(alias, image, env | variables(table(service).get("variables"))))
            script = "\n".join(texts([job.get("before_script"), job["script"]]))
            yield Job(path, name, [Step(script, "", env)], containers, in_ci=True)


def _circle(_checkout: Checkout, path: str, pipeline: dict[str, Any]) -> Iterator[Job]:
    for name, job in ((name, table(job)) for name, job in table(pipeline, "jobs").items()):
        own, *others = [table(image) for image in entries(job.get("docker"))] or [{}]
        env = variables(own.get("environment")) | variables(job.get("environment"))
        steps = []
        for run in (table(step).get("run") for step in entries(job.get("steps"))):
            script = re.sub(r"<< *[\w.-]+ *>>", UNKNOWN, text(table(run).get("command", run)))
            folder = text(table(run).get("working_directory"))
            steps.append(Step(script, folder, env | variables(table(run).get("environment"))))
        images = [(text(image.get("image")), variables(image.get("environment"))) for image in others]
        containers = [Container(image.rpartition("/")[2].partition(":")[0], image, its) for image, its in images]
        yield Job(path, name, steps, containers, in_ci=True)


def _travis(_checkout: Checkout, path: str, build: dict[str, Any]) -> Iterator[Job]:
    script = "\n".join(texts([build.get("before_script"), build.get("script")]))
    containers = [Container(name, name) for name in texts(build.get("services")) if name not in ("docker", "xvfb")]
    yield Job(path, "test", [Step(script, "", variables(table(build, "env").get("global")))], containers, in_ci=True)


_READERS = {".gitlab-ci.yml": _gitlab, ".circleci/config.yml": _circle, ".travis.yml": _travis}
