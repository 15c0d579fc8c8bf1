"""The user's checkout, as `init` reads it."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from sowloop.admin import data
from sowloop.core.paths import GOVERNED, is_governed
from sowloop.sandbox.layout import system_paths
from sowloop.store.files import read_untrusted
from sowloop.store.git import Git
from sowloop.store.trees import SUBMODULE

ROOT = "\1"  # in a path or a command, it stands for the repository's root

_TEST_FOLDERS = ("tests", "test", "test-d", "__tests__", "__mocks__", "__fixtures__", "spec", "e2e")
# Below the top, a package of such a name is source: a library's helpers for its users.
_TEST_SUPPORT = re.compile(r"testing|fixtures|\w+[-_]tests|tests?[-_]?(helpers?|utils?|support|data)")
_NOT_SOURCE = (
    *("doc", "docs", "example", "examples", "bench", "benches", "benchmark", "benchmarks", "fuzz", "fuzzing"),
    *("playground", "dist"),
    *("script", "scripts", "tools", "ci", "docker", "vendor", "third_party", "node_modules", *_TEST_FOLDERS),
)
_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests|conftest)\.py")
_SCRIPTS = (".sh", ".py", ".js", ".mjs", ".ts", ".rb")
_GOVERNING = (".yaml", ".yml", ".seal", ".md", ".gitignore")
_MAX_READ = 1024 * 1024
_GENERATED = re.compile(r"generated|do not edit|don't change", re.IGNORECASE)


@dataclass(frozen=True)
class Checkout:
    """A repository's working tree, with the home folder and the variables of the shell that runs `init`."""

    root: Path
    git: Git
    home: Path
    env: Mapping[str, str]
    _data: dict[str, dict[str, Any]] = field(default_factory=dict)

    @cached_property
    def _modes(self) -> dict[str, str]:
        entries = (entry.split("\t", 1) for entry in self.git.fields("ls-files", "-z", "--stage"))
        return {path: about.split()[0] for about, path in entries if not is_governed(path) and path.isprintable()}

    @cached_property
    def tracked(self) -> list[str]:
        """The files that git tracks, other than submodules and sowloop's own."""
        return [path for path, mode in self._modes.items() if mode != SUBMODULE]

    @cached_property
    def shadowed(self) -> list[str]:
        """The project's own files that lie in sowloop's folders, where no run would see them."""
        paths = self.git.fields("ls-files", "-z", "--", *GOVERNED)
        return [path for path in paths if not path.endswith(_GOVERNING) and path.isprintable()]

    @cached_property
    def submodules(self) -> list[str]:
        """The paths of the submodules."""
        return [path for path, mode in self._modes.items() if mode == SUBMODULE]

    @cached_property
    def ignored(self) -> list[str]:
        """The paths that exist and that git ignores. A folder is one entry, which ends in a slash."""
        paths = self.git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [path for path in paths if not is_governed(path) and path.isprintable()]

    @cached_property
    def top_level(self) -> list[str]:
        """The names of the tracked files and folders at the root."""
        return sorted({path.partition("/")[0] for path in self.tracked})

    @cached_property
    def _folders(self) -> set[str]:
        return {f"{parent}/" for path in self._modes for parent in PurePosixPath(path).parents[:-1]}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.tracked:
            name = path.rpartition("/")[2]
            found.setdefault(name, []).append(path.removesuffix(name))
        return found

    def holds(self, path: str) -> bool:
        """Say whether git tracks this file or, if the path ends in a slash, anything in this folder."""
        return path in self._modes or path in self._folders

    def path(self, folder: str, name: str) -> str:
        """Return the path from the root of what a command in a folder calls `name`."""
        name = name.replace("$PWD", ".")
        return posixpath.normpath(f".{name[1:]}" if name.startswith(ROOT) else posixpath.join(folder, name))

    def folder(self, folder: str, name: str) -> str:
        """Return where `cd name` leads from a folder. If that is no folder of the project's, it stays where it is."""
        path = f"{self.path(folder, name)}/"
        return "" if path == "./" else path if self.holds(path) else folder

    def nearest(self, folder: str, *names: str) -> str | None:
        """Return the folder, at or above this one, that holds a tracked file of any of these names."""
        above = [folder[: end + 1] for end in range(len(folder) - 1, -1, -1) if folder[end] == "/"]
        return next((at for at in (*above, "") if any(self.holds(at + name) for name in names)), None)

    def data(self, path: str) -> dict[str, Any]:
        """Return the content of a tracked YAML, TOML or JSON file. It is empty if there is none, or it is malformed."""
        if path not in self._data:
            self._data[path] = data.load(path, self.text(path)) if self.holds(path) else {}
        return self._data[path]

    def ignores(self, path: str) -> bool:
        """Say whether git would ignore this path, which need not exist."""
        return self.git.attempt("check-ignore", "-q", "--", path).returncode == 0

    def text(self, path: str | Path) -> str:
        """Return a file's text, which is empty if there is no such file."""
        return (read_untrusted(self.root / path, _MAX_READ) or b"").decode("utf-8-sig", errors="replace")

    def matching(self, pattern: str, folder: str = "") -> list[str]:
        """Return the tracked files under a folder that have a line which matches an extended regular expression."""
        return self.git.fields("grep", "-zlIE", "-e", pattern, "--", f":(literal){folder or '.'}", ok=(0, 1))

    def named(self, name: str) -> list[str]:
        """Return the source folders that hold a tracked file of this name. Each is "" or ends in a slash."""
        folders = self._by_name.get(name, ())
        return sorted(folder for folder in folders if not any(map(_is_not_source, folder.split("/"))))

    def glob_of(self, path: str) -> str:
        """Return a glob for a file, or for everything in a folder."""
        return literal(path) + ("/**" if (self.root / path).is_dir() else "")

    def sources(self, suffixes: tuple[str, ...], folder: str = "") -> list[str]:
        """Return a glob for each subfolder that holds source files, other than tests, examples and the like."""
        inside = (path.removeprefix(folder) for path in self.tracked if path.startswith(folder))
        names = {path.partition("/")[0] for path in inside if "/" in path and path.endswith(suffixes)}
        return [f"{literal(folder + name)}/**" for name in sorted(names) if not _is_not_source(name)]

    def test_folders(self, suffixes: tuple[str, ...], within: str = "") -> list[str]:
        """Return globs for the test folders that hold such files. More than eight are matched by name."""
        folders = set()
        for path in self.tracked:
            parts = path.split("/")[:-1] if path.endswith(suffixes) and path.startswith(within) else []
            found = (
                n
                for n, part in enumerate(parts, 1)
                if part in _TEST_FOLDERS or (n == 1 and _TEST_SUPPORT.fullmatch(part))
            )
            depth = next(found, 0)
            if depth:
                folders.add("/".join(parts[:depth]))
        libraries = set(filter(self._is_library, folders))
        if len(folders) > 8 and not libraries:
            return sorted({f"{literal(within)}**/{folder.rpartition('/')[2]}/**" for folder in folders})
        return [f"{literal(folder)}/**" for folder in sorted(folders - libraries)]

    def _is_library(self, folder: str) -> bool:
        """Say whether a folder is a subpackage with no test in it, as django/test is: code for its users' tests."""
        nested = self.holds(f"{folder}/__init__.py") and self.holds(f"{posixpath.dirname(folder)}/__init__.py")
        return nested and not any(
            path.startswith(f"{folder}/") and _PYTHON_TEST.fullmatch(path) for path in self.tracked
        )

    def generated(self, suffixes: tuple[str, ...]) -> list[str]:
        """Return the ignored source files that a tool wrote. Any other might be local settings with a password."""
        return [
            literal(path)
            for path in self.ignored
            if path.endswith(suffixes)
            and (PurePosixPath(path).stem.strip("_") == "version" or _GENERATED.search(self.text(path)[:500]))
        ]

    def named_by(self, command: str) -> list[str]:
        """Return the scripts that a command names and a run would not see, such as an agent's own."""
        words = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s;&|<>()=]+)""", command)
        paths = (Path(os.path.normpath(self.root / os.path.expanduser("".join(word)))) for word in words)
        files = (path for path in paths if os.path.isfile(path) and not any(map(path.is_relative_to, system_paths())))
        scripts = (path for path in files if os.access(path, os.X_OK) or path.suffix in _SCRIPTS)
        return [path for path in self.portable(scripts) if path not in self._modes]

    def portable(self, paths: Iterable[Path]) -> list[str]:
        """Spell paths from the root or from `~` where possible, since a SOW is shared between machines."""
        return [self._portable(path) for path in paths]

    def _portable(self, path: Path) -> str:
        if path.is_relative_to(self.root):
            return str(path.relative_to(self.root))
        return f"~/{path.relative_to(self.home)}" if path.is_relative_to(self.home) else str(path)


def literal(path: str) -> str:
    """Return a glob for this path, with `?` in place of each character that is special in a glob."""
    return re.sub(r"[][*{}\\]|^[!#]|(?<=,) ", "?", path)


def _is_not_source(name: str) -> bool:
    return name.startswith(".") or name.lower() in _NOT_SOURCE or bool(_TEST_SUPPORT.fullmatch(name))
