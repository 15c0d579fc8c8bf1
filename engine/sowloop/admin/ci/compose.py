"""Find the containers that Docker and its compose files start."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sowloop.admin.checkout import ROOT, Checkout
from sowloop.admin.ci.model import Command, Container, Step
from sowloop.admin.ci.shell import expand, plain, values, without
from sowloop.admin.data import table, text, texts, variables

_FILES = [
    f"{start}compose{kind}.{end}" for kind in ("", ".override") for start in ("", "docker-") for end in ("yml", "yaml")
]
_MANIFESTS = ("pyproject.toml", "manage.py", "requirements.txt", "package.json", "go.mod", "Cargo.toml")
_VALUED = "-[fpevwu]|--(file|project-name|env-file|env|name|publish|volume|workdir|user|network|profile|health-\\w+)"


def follow(checkout: Checkout, command: Command) -> Iterator[Step]:
    """Add the containers that a `docker` command starts to its job, and yield what it runs in the project's own."""
    words = command.words
    operands = without(words, "-.*", _VALUED)
    if operands[:1] == ["run"] and len(operands) > 1 and re.search(r" (-\w*d\w*|--detach) ", command.line):
        name = next(iter(values(words, "--name")), posixpath.basename(operands[1]).partition(":")[0])
        ports = tuple(values(words, "-p|--publish"))
        command.job.containers.append(Container(name, operands[1], variables(values(words, "-e|--env")), ports))
    if operands[:2] not in (["compose", "up"], ["compose", "run"], ["compose", "exec"]):
        return
    services = _services(checkout, command.folder, values(words, "-f|--file"))
    named = operands[2:] if operands[1] == "up" else operands[2:3]
    command.job.containers.extend(containers(checkout, command.folder, services, named))
    service = table(services, *named[:1]) if operands[1] != "up" and named else {}
    if "build" in service:
        build = table(service, "build")
        context = text(build.get("context", service["build"]))
        folder = posixpath.join(context, posixpath.dirname(text(build.get("dockerfile"))))
        is_project = any(checkout.holds(checkout.path(command.folder, f"{folder}/{name}")) for name in _MANIFESTS)
        inner = command.args[words.index(named[0], words.index(operands[1])) + 1 :]
        env = _filled(variables(service.get("environment")), read_dotenv(checkout, command.folder))
        yield Step(" ".join(inner), f"{ROOT}/{checkout.folder(command.folder, folder if is_project else context)}", env)


def containers(
    checkout: Checkout, folder: str, services: dict[str, Any] | None = None, named: Sequence[str] = ()
) -> Iterator[Container]:
    """Yield the named services of a folder's compose file with those that they depend on, or else all of them."""
    services = _services(checkout, folder, []) if services is None else services
    wanted, dotenv = list(named or services), read_dotenv(checkout, folder)
    for name in wanted:  # the list grows as it is walked
        service = table(services, name)
        needs = (*texts(service.get("depends_on")), *table(service, "depends_on"))
        wanted += [other for other in needs if other not in wanted]
        if "image" in service and "build" not in service:
            env = (dotenv if "env_file" in service else {}) | _filled(variables(service.get("environment")), dotenv)
            ports = tuple(_fill(port, dotenv) for port in texts(service.get("ports")))
            yield Container(name, _fill(text(service["image"]), dotenv), env, ports)


def _services(checkout: Checkout, folder: str, files: list[str]) -> dict[str, Any]:
    """Return the services of the given files, or else of the nearest usual ones, merged as Compose merges them."""
    home = checkout.nearest(folder, *_FILES) or ""
    merged: dict[str, Any] = {}
    for path in [checkout.path(folder, file) for file in files] or [home + name for name in _FILES]:
        for name, service in table(checkout.data(path), "services").items():
            env = variables(table(merged, name).get("environment")) | variables(table(service).get("environment"))
            merged[name] = table(merged, name) | table(service) | {"environment": env}
    return merged


def read_dotenv(checkout: Checkout, folder: str) -> dict[str, str]:
    """Return the variables of a tracked .env. One that git doesn't track may hold real passwords."""
    names = (".env.example", ".env.sample", ".env", ".env.test")
    paths = filter(checkout.holds, (at + name for at in ("", folder) for name in names))
    lines = [line for path in paths for line in checkout.text(path).splitlines()]
    return {name: plain(value) for name, value in variables(lines).items()}


def _filled(env: dict[str, str], dotenv: dict[str, str]) -> dict[str, str]:
    return {name: _fill(value, dotenv) for name, value in env.items()}


def _fill(value: str, dotenv: dict[str, str]) -> str:
    return expand([f"_={value}"], dotenv)[0][2:]
