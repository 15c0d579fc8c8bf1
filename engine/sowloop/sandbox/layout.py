"""Build the file system that a sandboxed command sees, as layers. A deeper path is mounted over a shallower one.

`lay_out` chooses the layers, `realise` prepares the host for them, and `options` turns each into bubblewrap's options.
The part of the operating system that every sandbox sees is listed here too.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from sowloop.sandbox.launch import INSIDE, Launch, Mount
from sowloop.sandbox.scratch import copy, fits, make_place, scratch_folder
from sowloop.store.idle import git_dir_at

Kind = Literal["read", "write", "discard", "copy", "link", "empty", "masked"]

# The sandbox has its own of these, whatever is granted.
_OWN = (Path("/proc"), Path("/dev"), Path("/run"), INSIDE)


@dataclass(frozen=True)
class Layer:
    """One mount of `source`, a host path or a link's text. An empty layer takes writes; a masked one hides `source`."""

    kind: Kind
    target: Path
    source: Path = Path()


def trace(path: Path) -> tuple[list[Layer], Path]:
    """Return the links on the way to `path`, and where they lead."""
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
    """Return a launch's layers. `tools` are shown unless they lie in the repository, which only a grant shows."""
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
    """Return the folder elsewhere that holds the engine's key, for a linked worktree or a submodule."""
    folder = Path(git_dir_at(str(root)) or root)
    if folder in (root, root / ".git"):
        return []
    return [folder.parent.parent if folder.parent.name == "worktrees" else folder]


def _within(path: Path, folder: Path) -> bool:
    """Do as `is_relative_to` does, which is slow enough to show in a sandbox's start."""
    return path.parts[: len(folder.parts)] == folder.parts


def _under(target: Path, layers: dict[tuple[str, ...], Layer]) -> Layer | None:
    """Return the layer on which `target` lies."""
    parts = target.parts
    return next((layers[parts[:depth]] for depth in range(len(parts) - 1, 0, -1) if parts[:depth] in layers), None)


def with_parents(layers: list[Layer]) -> Iterator[tuple[Layer, Layer | None]]:
    """Pair each layer with the one on which it lies."""
    by_target = {layer.target.parts: layer for layer in layers}
    return ((layer, _under(layer.target, by_target)) for layer in layers)


_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sys/devices/system/cpu")

# /etc is shown by name and never whole: it holds keys and passwords, and an engine that is root owns them all.
_ETC = """
    alternatives ld.so.cache ld-musl-*.path localtime os-release debian_version protocols services mime.types
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted crypto-policies
    pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    fonts java java-* maven/m2.conf maven/logging python3* php R texmf chromium.d ImageMagick-*
""".split()  # noqa: SIM905

# These name a registry's mirror, which `setup` needs, and sometimes its password.
_REGISTRY_SETTINGS = ("pip.conf", "npmrc", "uv/uv.toml", "maven/settings.xml")
_CREDENTIAL = re.compile(rb"://[^/\s]+@|_auth|password|token|secret", re.IGNORECASE)


def holds_credential(file: Path) -> bool:
    """Say whether a package manager's settings may hold a login. An unreadable file is taken to."""
    with suppress(OSError):
        return bool(_CREDENTIAL.search(re.sub(rb"(?ms)^\s*[#;][^\n]*|<!--.*?-->", b"", file.read_bytes())))
    return True


@cache
def system_paths() -> tuple[Path, ...]:
    """Return the system's folders, and the parts of /etc that are safe to show."""
    etc = Path("/etc")
    settings = [etc / name for name in _REGISTRY_SETTINGS if not holds_credential(etc / name)]
    named = [path for name in _ETC for path in (sorted(etc.glob(name)) if "*" in name else [etc / name])]
    return tuple(path for path in (*map(Path, _FOLDERS), *named, *settings) if os.path.exists(path))


def identity() -> tuple[int, int]:
    """Return the user and group inside. Never root: tools refuse to run as it, and it could nest no sandbox."""
    return os.getuid() or 1000, os.getgid() or 1000


def system_files(home: Path) -> dict[Path, bytes]:
    """Return the files of /etc that are written for the sandbox, since the real ones list users and hosts."""
    user, group = identity()
    return {
        Path("/etc/passwd"): os.fsencode(
            f"root:x:0:0::/root:/bin/sh\nsowloop:x:{user}:{group}::{home}:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"
        ),
        Path("/etc/group"): f"root:x:0:\nsowloop:x:{group}:\nnogroup:x:65534:\n".encode(),
        Path("/etc/hosts"): b"127.0.0.1 localhost sowloop\n::1 localhost\n",
        Path("/etc/nsswitch.conf"): b"passwd: files\ngroup: files\nhosts: files\n",
    }


MAX_REBUILT = 1500  # entries of read-only folders that are mounted one by one; bubblewrap takes about 3,000 in all
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp")


def realise(layers: list[Layer], cleanup: ExitStack, copies: Path, *, overlays: bool) -> list[Layer]:
    """Prepare the host: give each layer a place to be mounted on, and make in `copies` those that must be copied."""
    if not overlays:
        layers = arrange([*_node_caches(layers), *layers])
    layers = [_throwaway(layer, cleanup, copies, overlays) for layer in layers]
    while crowded := next((under for layer, under in with_parents(layers) if _lacks_place(layer, under)), None):
        # Nothing can be made in a read-only folder, so it is rebuilt from its entries.
        entries = [_entry(crowded, path) for path in crowded.source.iterdir()]
        layers = arrange([*entries, *layers, Layer("empty", crowded.target)])
    blocked: list[Path] = []
    placed = []
    for layer, under in with_parents(layers):
        if any(map(layer.target.is_relative_to, blocked)) or (under and not _has_place(layer, under, cleanup)):
            blocked.append(layer.target)
        else:
            placed.append(layer)
    return placed


def options(layer: Layer) -> list[str]:
    """Return the options that make bubblewrap mount a layer."""
    source, target = str(layer.source), str(layer.target)
    match layer.kind:
        case "link":
            return ["--symlink", source, target]
        case "write":
            return ["--bind", source, target]
        case "discard":
            return ["--overlay-src", source, "--tmp-overlay", target]
        case "masked" if not os.path.isdir(source):
            return ["--dev-bind", os.devnull, target]
        case "empty" | "masked":
            return ["--tmpfs", target]
        case _:
            return ["--ro-bind", source, target]


def shown_again(layer: Layer) -> list[str]:
    """Return the options that show a layer, read-only, in a nested sandbox whose own mounts would cover it."""
    return options(layer if layer.kind == "link" else Layer("read", layer.target, layer.target))


def _node_caches(layers: list[Layer]) -> Iterator[Layer]:
    """Where `node_modules` can take no writes, give tools the few folders in it that they can't do without."""
    folders = [layer for layer in layers if layer.kind == "discard" and layer.target.name == "node_modules"]
    vite = any(os.path.lexists(layer.source / ".bin" / tool) for layer in folders for tool in ("vite", "vitest"))
    room = MAX_REBUILT
    for layer in folders:
        yield from (Layer("empty", layer.target / name) for name in _NODE_CACHES if (layer.source / name).is_dir())
        room -= len(os.listdir(layer.source)) if vite else 0
        if vite and room >= 0:
            yield Layer("empty", layer.target / ".vite-temp")


def _throwaway(layer: Layer, cleanup: ExitStack, copies: Path, overlays: bool) -> Layer:
    if layer.kind not in ("discard", "copy"):
        return layer
    if os.path.isdir(layer.source):
        if overlays:
            return replace(layer, kind="discard")
        if layer.kind == "discard":
            return replace(layer, kind="read")
    twin = scratch_folder(cleanup, copies) / "copy"
    copy(layer.source, twin)
    return Layer("write", layer.target, twin)


def _has_place(layer: Layer, under: Layer, cleanup: ExitStack) -> bool:
    """Make a mount point. Return False if a link or the wrong kind of file is in the way, which then stays visible."""
    if under.kind in ("empty", "masked"):
        return True
    relative = layer.target.relative_to(under.target)
    is_folder = layer.kind == "empty" or os.path.isdir(layer.source)
    if under.kind == "link" or layer.kind == "link" or not fits(under.source, relative, is_folder=is_folder):
        return False
    if under.kind == "write":
        make_place(under.source, relative, cleanup, is_folder=is_folder)
    return True


def _lacks_place(layer: Layer, under: Layer | None) -> bool:
    if not under or under.kind != "read":
        return False
    return not os.path.lexists(under.source / layer.target.relative_to(under.target))


def _entry(folder: Layer, path: Path) -> Layer:
    target = folder.target / path.name
    return Layer("link", target, path.readlink()) if path.is_symlink() else Layer("read", target, path)
