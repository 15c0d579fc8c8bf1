"""Draft `setup` from a lock file, so that runs get the dependencies that a tree names and a bump can be judged."""

import re
import shlex
import shutil

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.ci.shell import values
from sowloop.admin.data import table, texts
from sowloop.admin.detect.found import Detected, Install
from sowloop.admin.detect.rewrite import within

MAX_HOSTS = 8

# By lock file: the installer, and its command. Runs keep no bytecode, so each would compile every dependency again.
_PYTHON = {
    "uv.lock": ("uv", "uv sync --locked --no-python-downloads --compile-bytecode"),
    "poetry.lock": ("poetry", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --compile"),
    "pdm.lock": ("pdm", "pdm install --check"),
    "Pipfile.lock": ("pipenv", "PIPENV_VENV_IN_PROJECT=1 pipenv install --deploy --dev"),
}
_NODE = {
    # With the machine's own pnpm, as checks have. Another version would be fetched into a home that is thrown away.
    "pnpm-lock.yaml": ("pnpm", "npm_config_manage_package_manager_versions=false pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
_PYPI = ["pypi.org", "files.pythonhosted.org"]
_EXTRAS = ("project", "optional-dependencies")
_FOR_CHECKS = re.compile(r"dev|tests?|testing|lint|linting|typing|types|mypy")
_REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/.](base|dev|tests?|testing|lint))?\.txt")
# Only a name: an address could be one of this machine's own network.
_HOST = re.compile(
    r"""(?:resolved"?:? |tarball: |^url = |[{,] (?:url|registry) = )"?https://([a-z0-9.-]+\.[a-z]{2,})/""", re.M
)


def python(checkout: Checkout, survey: Survey, folder: str, found: Detected) -> str | None:
    """Add the install for the Python project in a folder. Returns the environment that it makes, if there is one."""
    home = checkout.nearest(folder, *_PYTHON)
    if home is None:
        return _pinned(checkout, folder, found)
    lock = next(name for name in _PYTHON if checkout.holds(home + name))
    tool, run = _PYTHON[lock]
    if not _available(checkout, tool, home + lock, found):
        return None
    members = [at for at in checkout.named("pyproject.toml") if checkout.nearest(at, *_PYTHON) == home]
    manifests = [home + "Pipfile"] if tool == "pipenv" else [f"{at}pyproject.toml" for at in members]
    if tool in ("uv", "poetry"):
        run += _choices(checkout, survey, tool, home, manifests)
    managed = checkout.home / ".local/share/uv/python"
    found.read += checkout.portable([managed]) if tool == "uv" and managed.is_dir() else []
    settings = [home + name for name in (".python-version", "uv.toml", "poetry.toml") if checkout.holds(home + name)]
    hosts = _hosts(checkout, home + lock, _PYPI)
    _add(found, Install("python", _in(home, run), [*map(literal, (*manifests, home + lock))], settings, hosts))
    return f"{home}.venv"


def _choices(checkout: Checkout, survey: Survey, tool: str, home: str, manifests: list[str]) -> str:
    """Return the options for the groups and extras that CI installs, and for those whose names say tests or linters."""
    projects = list(map(checkout.data, manifests))
    calls = [" ".join(one.text for one in command.lineage()) for command in survey.in_ci]
    words = [word for call in calls if not re.search(r"\bdocs?\b", call) for word in call.split()]

    def wanted(option: str, *keys: str) -> list[str]:
        asked = ",".join(values(words, option)).replace('"', "").split(",")
        defined = dict.fromkeys(name for project in projects for name in table(project, *keys))
        return [shlex.quote(name) for name in defined if name in asked or _FOR_CHECKS.fullmatch(name)]

    extras = [f"--extra{'s' * (tool == 'poetry')} {name}" for name in wanted("--extras?|-E", *_EXTRAS)]
    options = ["--all-extras"] if "--all-extras" in words else extras
    uv = table(checkout.data(f"{home}pyproject.toml"), "tool", "uv")
    default = texts(uv.get("default-groups", "dev"))
    if tool == "poetry":
        options += [f"--with {name}" for name in wanted("--with", "tool", "poetry", "group")]
    elif default != ["all"]:
        options += [f"--group {name}" for name in wanted("--(only-)?group", "dependency-groups") if name not in default]
    options += ["--all-packages"] if "workspace" in uv else []
    return "".join(f" {option}" for option in options)


def _pinned(checkout: Checkout, folder: str, found: Detected) -> str | None:
    """Add an install for requirements files that pin every package, which makes them lock files."""
    files = [
        path for path in checkout.tracked if path.startswith(folder) and _REQUIREMENTS.fullmatch(path[len(folder) :])
    ]
    text = "\n".join(map(checkout.text, files))
    lines = re.findall(r"(?m)^[A-Za-z].*", text)
    if not (found.with_setup and lines and all("==" in line for line in lines)):
        return None
    named = "".join(f" -r {shlex.quote(path[len(folder) :])}" for path in files)
    # Before Python 3.13, an environment doesn't have git ignore it, and `setup` keeps only what is ignored.
    run = f"python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install{named}"
    included = [
        checkout.path(path.rpartition("/")[0], name)
        for path in files
        for name in values(checkout.text(path).split(), "-[rc]")
    ]
    _add(found, Install("python", _in(folder, run), [*map(literal, files)], [*filter(checkout.holds, included)], _PYPI))
    return f"{folder}.venv"


def manager(checkout: Checkout, folder: str) -> str:
    """Return the package manager of the Node package in a folder."""
    home = checkout.nearest(folder, *_NODE) or ""
    return next((tool for lock, (tool, _) in _NODE.items() if checkout.holds(home + lock)), "npm")


def node(checkout: Checkout, folder: str, found: Detected, *, writable: bool) -> bool:
    """Add the install for the Node package in a folder, and say whether there is one.

    Args:
        writable: Whether agents may change package.json. They may not if a check runs one of its scripts.
    """
    home = checkout.nearest(folder, *_NODE)
    if home is None:
        return False
    lock = next(name for name in _NODE if checkout.holds(home + name))
    tool, run = _NODE[lock]
    if not _available(checkout, tool, home + lock, found):
        return False
    if not checkout.ignores(f"{home}node_modules/"):
        found.notes.append(f"Add node_modules/ to .gitignore, and `setup` can install from {home}{lock}.")
        return False
    if tool == "yarn" and checkout.holds(f"{home}.yarnrc.yml"):
        run = "YARN_NODE_LINKER=node-modules yarn install --immutable"
    members = [at for at in checkout.named("package.json") if checkout.nearest(at, *_NODE) == home]
    packages = (
        [f"{literal(home)}**/package.json"] if len(members) > 4 else [f"{literal(at)}package.json" for at in members]
    )
    others = (home + name for name in ("pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", "patches/"))
    settings = [checkout.glob_of(path.rstrip("/")) for path in others if checkout.holds(path)]
    hosts = _hosts(checkout, home + lock, ["registry.npmjs.org", *["registry.yarnpkg.com"] * (tool == "yarn")])
    manifests, settings = (packages, settings) if writable else ([], [*packages, *settings])
    _add(found, Install("node", _in(home, run), [*manifests, literal(home + lock)], settings, hosts))
    return True


def _available(checkout: Checkout, tool: str, lock: str, found: Detected) -> bool:
    installed = shutil.which(tool, path=checkout.env.get("PATH"))
    if found.with_setup and not installed:
        found.notes.append(f"{tool} is not installed, so the draft has no `setup` to install from {lock}.")
    return found.with_setup and bool(installed)


def _hosts(checkout: Checkout, lock: str, usual: list[str]) -> list[str]:
    return list(dict.fromkeys([*usual, *_HOST.findall(checkout.text(lock))]))[:MAX_HOSTS]


def _add(found: Detected, install: Install) -> None:
    if all(install.run != other.run for other in found.installs):
        found.installs.append(install)


def _in(folder: str, run: str) -> str:
    return f"({within(folder, run)})" if folder else run
