"""Python: pytest, in the project's virtual environment if it has one."""

import shlex
import shutil
from pathlib import Path

from sowloop.admin.survey.checkout import Checkout, literal
from sowloop.admin.survey.findings import Findings, Suite

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt")
_NOT_MODULES = ("setup.py", "conftest.py", "noxfile.py", "tasks.py", "manage.py")
_PYTEST = "-m pytest -q -p no:cacheprovider --continue-on-collection-errors --junitxml=$SOWLOOP_REPORT"


def survey(checkout: Checkout, found: Findings) -> None:
    files = [path for path in checkout.tracked if path.endswith(".py")]
    tests = [path for path in files if _is_test(path)]
    declared = any(name in checkout.top_level for name in _PROJECT_FILES)
    modules = [literal(path) for path in files if "/" not in path and path not in (*_NOT_MODULES, *tests)]
    sources = [*checkout.sources((".py",)), *modules]
    if not sources or not (declared or tests):
        return

    venv = _venv(checkout)
    if venv:
        python = shlex.quote(f"{venv}/bin/python")
        prefix = checkout.root / venv
        found.read.append(literal(venv))
        found.path.append(str(prefix / "bin"))  # which brings its base Python into the sandbox
    else:
        on_path = shutil.which("python", path=checkout.env.get("PATH"))
        python, prefix = ("python", Path(on_path).parent.parent) if on_path else ("python3", Path("/usr"))
    packages = next(prefix.glob("lib/*/site-packages"), None)
    if venv and not packages:
        found.notes.append(f"There is no {venv} yet. Make it with `uv sync`.")
    elif packages and (prefix / "pyvenv.cfg").exists() and not (packages / "pytest").exists():
        found.notes.append(f"pytest is not installed in {prefix}. The checks need it; it runs unittest's tests too.")

    # Otherwise the suite would test an installed copy, and never the agent's work.
    from_source = "src/**" in sources and not (packages and _editable(checkout, packages))
    found.checks.append(Suite("pytest", f"{'PYTHONPATH=src ' * from_source}{python} {_PYTEST}", "junit", sources))
    folders = checkout.test_folders((".py",))
    strays = [path for path in tests if not any(part.startswith("test") for part in path.split("/")[:-1])]
    found.tests += folders if folders or strays else ["tests/**"]
    found.tests += ["**/test_*.py", "**/*_test.py", "**/conftest.py"] if strays else []
    built = [literal(path.rstrip("/")) for path in checkout.ignored if path.endswith((".so", ".egg-info/"))]
    needed = (*checkout.generated((".py", ".pyi")), *built)
    found.read += [path for path in needed if not (venv and path.startswith(f"{literal(venv)}/"))]
    if not tests:
        found.notes.append("No test was found. A guard that runs none starts no work, so commit one first.")


def _is_test(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.startswith("test_") or name.endswith("_test.py")


def _venv(checkout: Checkout) -> str | None:
    """The project's own environment: the active one, or the usual one, or any."""
    made = sorted(file.parent.name for file in checkout.root.glob("*/pyvenv.cfg"))
    active = Path(checkout.env.get("VIRTUAL_ENV", "/"))
    preferred = [name for name in (active.name * (active.parent == checkout.root), ".venv") if name in made]
    return next(iter([*preferred, *made]), ".venv" if "uv.lock" in checkout.top_level else None)


def _editable(checkout: Checkout, packages: Path) -> bool:
    hooks = (*packages.glob("*.pth"), *packages.glob("__editable__*.py"))
    return any(str(checkout.root / "src") in checkout.text(hook) for hook in hooks)
