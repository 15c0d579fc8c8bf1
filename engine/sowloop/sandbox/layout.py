"""The file system that a sandboxed command sees: layers, each laid over those that lie above it in the tree."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sowloop.sandbox.launch import INSIDE, Launch, Mount
from sowloop.store.idle import git_dir_at

Kind = Literal["read", "write", "discard", "copy", "link", "empty", "masked"]

# The sandbox has its own of these, whatever is granted.
_OWN = (Path("/proc"), Path("/dev"), Path("/run"), INSIDE)


@dataclass(frozen=True)
class Layer:
    """`source` is a host path, or a link's text. An empty layer takes writes; a masked one hides `source`."""

    kind: Kind
    target: Path
    source: Path = Path()


def trace(path: Path) -> tuple[list[Layer], Path]:
    """The links on the way to `path`, and where they lead."""
    links: list[Layer] = []
    real, parts = "/", list(path.parts[:0:-1])
    while parts and len(links) < 40:
        step = os.path.normpath(os.path.join(real, parts.pop()))
        if os.path.islink(step):
            text = Path(os.readlink(step))
            links.append(Layer("link", Path(step), text))
            real = "/" if text.is_absolute() else real
            parts += text.relative_to(text.anchor).parts[::-1]
        else:
            real = step
    return links, Path(real)


def in_place(paths: Iterable[Path], kind: Kind = "read") -> list[Layer]:
    """Show host paths where they are. Links stay links, since programs find their libraries by resolving them."""
    layers: list[Layer] = []
    for path in paths:
        links, real = trace(path)
        layers += [*links, Layer(kind, real, real)]
    return layers


def arrange(layers: Iterable[Layer]) -> list[Layer]:
    """Order layers from the top of the tree down, without those that add nothing. The last for a target wins."""
    kept: dict[tuple[str, ...], Layer] = {}
    for layer in sorted({layer.target: layer for layer in layers}.values(), key=lambda layer: layer.target.parts):
        under = _under(layer.target, kept)
        shown = under is not None and under.source == under.target and under.kind != "masked"
        if under and shown and (layer.kind == "link" or (layer.kind, layer.source) == (under.kind, layer.target)):
            continue
        if layer.kind == "masked" and layer.source == layer.target and (not under or under.kind in ("empty", "masked")):
            continue
        kept[layer.target.parts] = layer
    return list(kept.values())


def lay_out(launch: Launch, tools: Iterable[Layer], home: Path) -> list[Layer]:
    """`tools` are shown unless they lie in the repository: only a grant shows any of that."""
    root_links, root = trace(launch.root)
    private = [trace(folder) for folder in (Path("/tmp"), Path("/var/tmp"), home)]
    layers = [layer for layer in tools if not _within(layer.target, root)]
    for mount in launch.mounts:
        layers += _granted(mount, launch.root, root)
    hidden = {root, private[-1][1], *_git_folder(root)}
    layers = [*layers, *(mask for layer in layers for mask in _masks(layer, hidden)), *root_links]
    for links, real in private:
        layers += [*links, Layer("empty", real)]
    return arrange([*layers, Layer("write", root, launch.workspace)])


def _granted(mount: Mount, root: Path, real_root: Path) -> list[Layer]:
    if mount.target.is_relative_to(root):
        return [Layer(mount.mode, real_root / mount.target.relative_to(root), Path(os.path.realpath(mount.source)))]
    if mount.source != mount.target:
        target = mount.target if mount.target.is_relative_to(INSIDE) else trace(mount.target)[1]
        return [Layer(mount.mode, target, Path(os.path.realpath(mount.source)))]
    everything = os.path.realpath(mount.source) == "/"
    paths = [path for path in Path("/").iterdir() if os.path.exists(path)] if everything else [mount.source]
    return [layer for layer in in_place(paths, mount.mode) if layer.target not in _OWN]


def _masks(layer: Layer, hidden: Iterable[Path]) -> Iterator[Layer]:
    """Cover what a broad mount would show of the real home and the real repository."""
    if layer.kind not in ("link", "masked"):
        for path in hidden:
            if _within(path, layer.source) and os.path.exists(path):
                yield Layer("masked", layer.target / path.relative_to(layer.source), path)


def _git_folder(root: Path) -> list[Path]:
    """In a linked worktree or a submodule, the folder elsewhere that holds the engine's key."""
    folder = Path(git_dir_at(str(root)) or root)
    if folder in (root, root / ".git"):
        return []
    return [folder.parent.parent if folder.parent.name == "worktrees" else folder]


def _within(path: Path, folder: Path) -> bool:
    """As `is_relative_to`, which is slow enough to show in a sandbox's start."""
    return path.parts[: len(folder.parts)] == folder.parts


def _under(target: Path, layers: dict[tuple[str, ...], Layer]) -> Layer | None:
    """The layer on which `target` lies."""
    parts = target.parts
    return next((layers[parts[:depth]] for depth in range(len(parts) - 1, 0, -1) if parts[:depth] in layers), None)


def footing(layers: list[Layer]) -> Iterator[tuple[Layer, Layer | None]]:
    """Each layer with the one on which it lies."""
    by_target = {layer.target.parts: layer for layer in layers}
    return ((layer, _under(layer.target, by_target)) for layer in layers)
