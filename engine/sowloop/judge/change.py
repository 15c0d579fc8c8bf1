"""Describe a deliverable by how it differs from its base."""

import os

from sowloop.judge.bench import Bench
from sowloop.model.evidence import Change
from sowloop.model.globs import matches
from sowloop.model.paths import escapes
from sowloop.store.blobs import Blobs
from sowloop.store.capture import Captured
from sowloop.store.lfs import in_lfs
from sowloop.store.trees import LINK, Trees


def unchanged(base: str, blobs: Blobs) -> Change:
    return Change(tree=base, patch=blobs.put(b""))


def delivered(bench: Bench, given: str, captured: Captured, hide: tuple[str, ...] = ()) -> Change:
    """What an agent made of the tree that it was given."""
    written = [path for path, leaf in captured.changes.items() if leaf]
    large = set(in_lfs(bench.trees, bench.base, written))
    tree = bench.trees.edit(given, {path: leaf for path, leaf in captured.changes.items() if path not in large})
    leaves = bench.trees.leaves(tree)
    refused = [path for path in written if path in large or path not in leaves]
    return describe(bench, tree, hide).but(unstorable=(*captured.unstorable, *refused))


def describe(bench: Bench, tree: str, hide: tuple[str, ...] = ()) -> Change:
    trees = bench.trees
    changed, edited = trees.changed(bench.base, tree), trees.changed(bench.start, tree)
    denied = bench.workshop.settings.permissions.denied_paths()
    barred = {path for path in edited if matches(hide, path) or any(matches((glob,), path) for glob in denied)}
    before, after = trees.leaves(bench.base), trees.leaves(tree)
    if any(leaves[path].mode == LINK for path in changed for leaves in (before, after) if path in leaves):
        # A link can also make another one escape, by standing on its way.
        barred |= _escaping(trees, tree) - _escaping(trees, bench.base).difference(changed)
    patch = bench.blobs.put(trees.patch(bench.base, tree))
    return Change(tree=tree, patch=patch, changed=changed, edited=edited, barred=tuple(sorted(barred)))


def _escaping(trees: Trees, tree: str) -> set[str]:
    links = [path for path, leaf in trees.leaves(tree).items() if leaf.mode == LINK]
    targets = {path: os.fsdecode(target) for path, target in trees.read(tree, links).items()}
    return {link for link in links if escapes(link, targets)}
