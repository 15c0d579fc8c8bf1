"""The packages of a Node project: what each needs, where its source is, and which must be built before its tests."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.data import table, text
from sowloop.core.globs import matches

SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte")
_MAX_LISTED = 8  # packages of one shape; more are written as one glob
_IMPORT = "(from|require|import)[ (]*['\"]({})['\"]"


@dataclass(frozen=True, eq=False)
class Package:
    """A Node package, as its package.json describes it."""

    folder: str  # empty, or ends in a slash
    manifest: dict[str, Any]

    @classmethod
    def read(cls, checkout: Checkout, folder: str) -> Self:
        """Read the package in a folder. A manifest that is not a JSON object counts as empty."""
        return cls(folder, checkout.data(f"{folder}package.json"))

    def script(self, name: str) -> str:
        """Return a script's command, which is empty if there is no such script."""
        return text(table(self.manifest, "scripts").get(name))

    @property
    def dependencies(self) -> set[str]:
        """The names of the packages that it needs, for development too."""
        return {
            name
            for key in ("dependencies", "devDependencies", "peerDependencies")
            for name in table(self.manifest, key)
        }

    @property
    def entries(self) -> list[str]:
        """The files by which other packages import this one."""
        named = _strings([self.manifest.get(key) for key in ("main", "module", "exports")])
        return [self.folder + path.removeprefix("./") for path in named]

    def needs(self, members: list["Package"]) -> list["Package"]:
        """Return itself and the members that it depends on, directly or not, each after those that it needs."""
        seen = set()
        ordered = []

        def visit(package: Package) -> None:
            seen.add(package)
            for member in members:
                if member not in seen and str(member.manifest.get("name")) in package.dependencies:
                    visit(member)
            ordered.append(package)

        visit(self)
        return ordered


@dataclass(frozen=True)
class Workspace:
    """The package at the root, and the members below it."""

    checkout: Checkout
    top: Package
    members: list[Package]

    @classmethod
    def read(cls, checkout: Checkout) -> Self:
        """Read every package of a checkout, other than examples and the like."""
        packages = [Package.read(checkout, folder) for folder in checkout.named("package.json")]
        top = next((package for package in packages if not package.folder), Package("", {}))
        return cls(checkout, top, [package for package in packages if package.folder])

    def owner(self, folder: str) -> Package:
        """Return the innermost package that holds a folder."""
        holding = (member for member in self.members if folder.startswith(member.folder))
        return max(holding, key=lambda member: len(member.folder), default=self.top)

    def used_by(self, package: Package) -> list[Package]:
        """Return the packages whose code a package's tests may run, each after those that it needs."""
        within = [member for member in self.members if member.folder.startswith(package.folder)]
        return list(dict.fromkeys([*package.needs(self.members), *within]))

    def to_build(self, package: Package, tests: tuple[str, ...]) -> list[Package]:
        """Return those of the packages that a package's tests reach through built files, which would be stale."""
        used = self.used_by(package)
        built = [one for one in used if any(map(self.checkout.ignores, one.entries[:4]))]
        needed = {name for one in used for name in one.dependencies}
        return [one for one in built if text(one.manifest.get("name")) in needed or self._imported(one, package, tests)]

    def _imported(self, built: Package, tested: Package, tests: tuple[str, ...]) -> bool:
        """Say whether a test imports a package by its name, by its folder, or by the path of a built file."""
        outputs = {re.escape(entry.removeprefix(built.folder).partition("/")[0]) for entry in built.entries}
        name = re.escape(text(built.manifest.get("name"))).replace("\\-", "-")
        by_name = self.checkout.matching(_IMPORT.format(f"{name}(/.*)?"), tested.folder) if name else []
        by_path = self.checkout.matching(_IMPORT.format(f"[./]+(({'|'.join(outputs)})(/.*)?)?"), built.folder)
        return any(matches(tests, path) for path in (*by_name, *by_path))

    def covers(self, tested: Package) -> list[str]:
        """Return globs of the source that a package's tests may run."""
        packages = self.used_by(tested)
        shapes = {glob: _shape(package, glob) for package in packages for glob in self._sources(package)}
        alike = Counter(shapes.values())
        return list(dict.fromkeys(shape if alike[shape] > _MAX_LISTED else glob for glob, shape in shapes.items()))

    def _sources(self, package: Package) -> list[str]:
        """Return a package's source folders that hold no other package, and the scripts beside its manifest."""
        others = [literal(other.folder) for other in self.members if other is not package]
        folders = [
            glob
            for glob in self.checkout.sources(SUFFIXES, package.folder)
            if not any(other.startswith(glob.removesuffix("**")) for other in others)
        ]
        beside = re.compile(
            rf"{re.escape(package.folder)}(?![^/]*[.-](config|conf|test|test-d|spec|setup|workspace)\.|(test|Gruntfile|gulpfile|bench\w*)\.)\w[^/]*"
        )
        files = [path for path in self.checkout.tracked if path.endswith(SUFFIXES) and beside.fullmatch(path)]
        return [*folders, *map(literal, files)]


def _shape(package: Package, glob: str) -> str:
    """Widen a package's glob so that it also matches in the packages beside it."""
    folder = literal(package.folder)
    return re.sub(r"[^/]+/$", "*/", folder) + glob.removeprefix(folder)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
