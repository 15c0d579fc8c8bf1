"""Read what was left in a workspace into git objects, trusting none of it."""

import os
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sowloop.store.git import terminated
from sowloop.store.trees import EXECUTABLE, FILE, LINK, SUBMODULE, Leaf, Trees
from sowloop.store.workspace import Drift, Workspace, unlock

MAX_FILES = 10_000
MAX_BYTES = 100 * 1024 * 1024
MAX_PATH = 1024
MAX_NAMES = 1024 * 1024  # all the paths together, since a witness lists them
MAX_SEEN = 500_000  # ignored files too
MAX_NAMED = 100

# Caches that ignore themselves, or that people ignore in their own git settings, so that a base often doesn't.
LITTER = ("__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis")

Ignored = Callable[[list[str]], set[str]]
"""Picks out the ignored paths. A folder's ends in a slash."""


@dataclass(frozen=True)
class Captured:
    changes: dict[str, Leaf | None]
    unstorable: tuple[str, ...]
    ignored: list[str]


@contextmanager
def ignored_by(trees: Trees, base: str) -> Iterator[Ignored]:
    """The base's ignore rules. An agent's own could hide what it did."""
    with tempfile.TemporaryDirectory(dir=trees.folder, prefix="ignore-") as folder:
        rules = Path(folder, "rules")

        def ignored(paths: list[str]) -> set[str]:
            if not paths:
                return set()
            if not rules.exists():
                _write_rules(trees, base, rules)
            git = trees.git.having(GIT_WORK_TREE=rules)
            asked = terminated(f"./{path}" for path in paths)
            litter = f"core.excludesFile={folder}/litter"
            found = git.fields(
                "-C", rules, "-c", litter, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)
            )
            return {path.removeprefix("./") for path in found}

        Path(folder, "litter").write_text("".join(f"{name}/\n" for name in LITTER))
        yield ignored


def _write_rules(trees: Trees, base: str, folder: Path) -> None:
    folder.mkdir()
    files = [path for path, leaf in trees.leaves(base).items() if path.endswith(".gitignore") and leaf.mode != LINK]
    for path, data in trees.read(base, files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def capture(workspace: Workspace, ignored: Ignored, mounted: Collection[str] = ()) -> Captured:
    """How the workspace differs from the tree that was laid in it. `mounted` paths were lent, and are no part of it."""
    assert workspace.tree
    leaves, drift = workspace.trees.leaves(workspace.tree), workspace.drift()
    submodules = tuple(f"{path}/" for path, leaf in leaves.items() if leaf.mode == SUBMODULE)
    strangers = [path for path in drift.strangers if path != ".git" and not path.startswith(submodules)]
    new, refused, dropped = _explore(workspace.folder, strangers, ignored, mounted)
    standing = _still_files(workspace, drift)
    changes: dict[str, Leaf | None] = dict.fromkeys(drift.touched)
    found, total = {}, 0
    for path in (*standing, *new):
        status = os.lstat(workspace.folder / path)
        total += status.st_size
        if total > MAX_BYTES or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            total -= status.st_size
            refused.append(path)
        else:
            found[path] = status.st_mode
    if len(new) > MAX_FILES:
        return Captured({}, _named(new), dropped)
    changes |= _store(workspace, found)
    changes = {path: leaf for path, leaf in changes.items() if leaves.get(path) != leaf}
    if len(changes) > MAX_FILES or sum(map(len, changes)) > MAX_NAMES:
        return Captured({}, _named(changes), dropped)
    refused += [path for path in changes if not _is_utf8(path)]
    for path in refused:
        changes.pop(path, None)
    return Captured(changes, _named(refused), dropped)


def altered(workspace: Workspace) -> tuple[str, ...]:
    """The files of the tree whose content or mode has changed. Rewriting one as it was is no change.

    It is the last thing to be done with the workspace before it is laid again.
    """
    assert workspace.tree
    drift = workspace.drift(final=True)
    statuses = {path: os.lstat(workspace.folder / path) for path in _still_files(workspace, drift)}
    readable = {
        path: status.st_mode
        for path, status in statuses.items()
        if status.st_size <= MAX_BYTES and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))
    }
    now, leaves = _store(workspace, readable), workspace.trees.leaves(workspace.tree)
    return _named(path for path in drift.touched if now.get(path) != leaves[path])


def _still_files(workspace: Workspace, drift: Drift) -> list[str]:
    """The touched paths that can be looked at without going through something that has taken a folder's place."""
    strangers = set(drift.strangers)
    return [
        path
        for path in drift.touched
        if strangers.isdisjoint((path, *map(str, Path(path).parents))) and os.path.lexists(workspace.folder / path)
    ]


def _explore(
    root: Path, level: list[str], ignored: Ignored, mounted: Collection[str]
) -> tuple[list[str], list[str], list[str]]:
    """New files, what git can't store, and what is ignored. It goes level by level, never into an ignored folder."""
    new: list[str] = []
    refused: list[str] = []
    dropped: list[str] = []
    seen = 0
    while level := [path for path in level if path not in mounted]:
        seen += len(level)
        if seen > MAX_SEEN:
            return new, level, dropped
        names = [f"{path}/" if stat.S_ISDIR(os.lstat(root / path).st_mode) else path for path in level]
        skipped, level = ignored(names), []
        for name in names:
            path = name.removesuffix("/")
            if name in skipped:
                dropped.append(path)
            elif len(os.fsencode(path)) > MAX_PATH or path.rpartition("/")[2].lower() == ".git" or path.count("/") > 64:
                refused.append(path)
            elif name == path:
                new.append(path)
            else:
                unlock(f"{root}/{path}")
                level += [name + child for child in os.listdir(root / path)]
    return new, refused, dropped


def _store(workspace: Workspace, modes: dict[str, int]) -> dict[str, Leaf]:
    folder, trees = workspace.folder, workspace.trees
    links = [path for path, mode in modes.items() if stat.S_ISLNK(mode)]
    files = [path for path, mode in modes.items() if stat.S_ISREG(mode)]
    for path in files:
        if not modes[path] & stat.S_IRUSR:
            os.chmod(folder / path, modes[path] | stat.S_IRUSR)
    pointers = {path: id for path in files if (id := workspace.pointer_to(path))}
    stored = [path for path in files if path not in pointers]
    ids = pointers | dict(zip(stored, trees.put_files([folder / path for path in stored]), strict=True))
    return {
        **{path: Leaf(LINK, trees.put(os.fsencode(os.readlink(folder / path)))) for path in links},
        **{path: Leaf(EXECUTABLE if modes[path] & stat.S_IXUSR else FILE, id) for path, id in ids.items()},
    }


def _is_utf8(path: str) -> bool:
    return os.fsencode(path).decode(errors="ignore") == path


def _named(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.fsencode(path).decode(errors="backslashreplace") for path in sorted(set(paths))[:MAX_NAMED])
