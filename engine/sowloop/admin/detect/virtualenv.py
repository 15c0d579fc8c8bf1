"""Find the Python that a project's checks run in, and the tools that are installed beside it."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.detect import install
from sowloop.admin.detect.found import Detected
from sowloop.admin.detect.rewrite import ON_THE_MACHINE, relative


@dataclass(frozen=True)
class PythonEnvironment:
    """A virtual environment in the checkout, one that `setup` will make, or else the Python on PATH."""

    venv: str | None  # from the root
    python: str  # its name, where there is no `venv`
    packages: Path | None  # site-packages, unless it is yet to be made

    @classmethod
    def of(cls, checkout: Checkout, survey: Survey, project: str, found: Detected) -> Self:
        """Choose the environment of the project in a folder, and add its install or its grant."""
        installed = install.python(checkout, survey, project, found)
        venv = installed or _venv(checkout, project) or _venv(checkout, "")
        on_path = shutil.which("python", path=checkout.env.get("PATH"))
        prefix = checkout.root / venv if venv else Path(on_path or "/usr/bin/python3").parent.parent
        packages = next(prefix.glob("lib/*/site-packages"), None)
        if venv:
            found.read.append(literal(venv))
            found.path.append(str(prefix / "bin"))  # which brings its base Python into the sandbox
        if venv and not (packages or installed):
            found.notes.append(f"There is no {venv} yet. Make it with `uv sync`.")
        return cls(venv, "python" if on_path else "python3", None if installed else packages)

    def has(self, package: str) -> bool | None:
        """Say whether a package is installed, if that can be known yet."""
        return (self.packages / package).exists() if self.packages else None

    def locate(self, program: str, folder: str) -> str:
        """Return the word that starts a program from a folder."""
        program = "django-admin" if program == "django" else program
        if not self.venv or program in ON_THE_MACHINE:
            return self.python if program == "python" else program
        return shlex.quote(relative(f"{self.venv}/bin/{program}", folder))

    def import_roots(self, files: list[str], sources: list[str]) -> list[str]:
        """Return each `src` folder of these source files, and each other that holds a module with an installed copy."""
        installed = {path.name.removesuffix(".py") for path in self.packages.iterdir()} if self.packages else set()
        known = set(files)
        roots = set()
        for parts in (path.removesuffix(".py").split("/") for path in sources):
            for depth, name in enumerate(parts):
                folder = "/".join(parts[:depth])
                is_package = "/".join([*parts[: depth + 1], "__init__.py"]) in known
                copied = name in installed and (is_package or depth == len(parts) - 1 <= 1)
                if copied or folder.rpartition("/")[2] == "src":
                    roots.add(folder)
                    break
                if is_package and name != "src":
                    break
        return sorted(roots)


def _venv(checkout: Checkout, project: str) -> str | None:
    """Return the folder of a project's virtual environment: the active one, or `.venv`, or any other."""
    made = sorted(file.parent.name for file in (checkout.root / project).glob("*/pyvenv.cfg"))
    active = Path(checkout.env.get("VIRTUAL_ENV", "/"))
    names = [active.name, ".venv"] if active.parent == checkout.root / project else [".venv"]
    name = next(iter([*(name for name in names if name in made), *made]), "")
    return project + (name or ".venv") if name or checkout.holds(f"{project}uv.lock") else None
