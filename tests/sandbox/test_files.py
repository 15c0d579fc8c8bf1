"""What a command can see and change."""

import itertools
import os
import platform
import shutil
from pathlib import Path

import pytest

from sowloop.sandbox import open_sandbox
from sowloop.sandbox.launch import INSIDE, Mount


def test_the_workspace_stands_at_the_repositorys_path(machine):
    machine.write(machine.workspace / "mine")
    assert machine.says("pwd; ls").splitlines() == [str(machine.root), "mine"]


def test_home_and_tmp_are_empty_and_keep_nothing(machine):
    assert machine.says("echo $HOME; ls -A ~; touch ~/a /tmp/a && echo wrote").split() == [str(machine.home), "wrote"]
    assert machine.run("test -e ~/a || test -e /tmp/a").exit == 1
    assert not (machine.home / "a").exists()


def test_the_system_is_read_only_and_shows_no_secret(machine):
    assert machine.run("test -w /usr || test -w /etc || test -w /").exit == 1
    assert machine.run("test -e /etc/shadow || test -e /etc/ssh || test -e /etc/ssl/private").exit == 1
    assert machine.run("test -w /proc/sys/kernel/core_pattern").exit == 1


def test_a_command_is_not_root_and_has_no_capability(machine):
    said = machine.says("whoami; grep -E '^(CapPrm|CapEff|NoNewPrivs)' /proc/self/status | cut -f2")
    assert said.split() == ["sowloop", "0" * 16, "0" * 16, "1"]


def test_the_kernels_keyrings_are_closed(machine):
    keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
    call = f"import ctypes as c; c.CDLL(None, use_errno=True).syscall({keyctl}, -1); print(c.get_errno())"
    assert machine.says(f"python -S -c '{call}'") == "38"


@pytest.mark.parametrize(("mode", "kept"), [("read", "old"), ("write", "new"), ("discard", "old"), ("copy", "old")])
def test_only_a_write_mount_changes_the_host(machine, mode, kept):
    file = machine.write(machine.root / "deps/file", "old")
    mount = Mount(file.parent, file.parent, mode)
    seen = machine.says("cat deps/file; echo; (printf new > deps/file) 2>/dev/null; cat deps/file", mounts=(mount,))
    assert seen.split() in {"read": [["old", "old"]], "discard": [["old", "old"], ["old", "new"]]}.get(
        mode, [["old", "new"]]
    )
    assert file.read_text() == kept


@pytest.mark.parametrize("mode", ["read", "discard", "copy"])
def test_a_mount_leaves_nothing_in_the_workspace(either, mode):
    folder = either.write(either.root / "a/b/deps/file", "1").parent
    file = either.write(either.root / "src/_version.py", "2")
    mounts = (Mount(folder, folder, mode), Mount(file, file, mode))
    assert either.says("cat a/b/deps/file src/_version.py", mounts=mounts) == "12"
    assert os.listdir(either.workspace) == []


def test_mounts_nest_in_any_order(machine):
    outer, inner, file = (machine.write(machine.folder / name / "f", name) for name in "abc")
    mounts = [
        Mount(outer.parent, INSIDE / "x"),
        Mount(inner.parent, INSIDE / "x/new/y", "write"),
        Mount(file, INSIDE / "x/new/y/g"),
    ]
    for order in itertools.permutations(mounts):
        assert machine.says(f"cd {INSIDE}/x; cat f new/y/f new/y/g", mounts=order) == "abc"
    assert os.listdir(outer.parent) == os.listdir(inner.parent) == ["f"]


@pytest.mark.parametrize("link", ["pkg", "pkg/deps"])
def test_a_link_in_the_deliverable_steers_no_mount(either, link):
    (elsewhere := either.folder / "elsewhere").mkdir()
    (either.workspace / link).parent.mkdir(exist_ok=True)
    (either.workspace / link).symlink_to(elsewhere)
    folder = either.write(either.root / "pkg/deps/file").parent
    assert either.run("test -e pkg/deps/file", mounts=(Mount(folder, folder, "discard"),)).exit == 1
    assert os.listdir(elsewhere) == []


def test_a_link_made_during_the_run_steers_no_cleaning(either):
    precious = either.write(either.folder / "elsewhere/file")
    file = either.write(either.root / "pkg/file")
    either.run(f"mv pkg moved && ln -s {precious.parent} pkg", mounts=(Mount(file, file),))
    assert (either.workspace / "pkg").is_symlink()
    assert precious.exists()


@pytest.mark.parametrize("broad", ["/", "/tmp", "parent", "home", "alias", "home by another name"])
def test_a_broad_mount_shows_neither_the_home_nor_the_repository(machine, broad):
    source, target = {
        "parent": (machine.folder, machine.folder),
        "home": (machine.home, machine.home),
        "alias": (machine.folder, INSIDE / "alias"),
        "home by another name": (machine.home, machine.root / ".venv"),
    }.get(broad, (Path(broad), Path(broad)))
    places = f"'{machine.folder}' {INSIDE}"
    outcome = machine.run(f"find {places} -name canary", mounts=(Mount(source, target),))
    assert (outcome.exit, outcome.output) == (0, b"")


def test_a_broad_mount_hides_a_linked_worktrees_git_folder(machine):
    key = machine.write(machine.folder / "main/.git/sowloop/canary")
    machine.write(machine.folder / "main/.git/worktrees/one/HEAD")
    machine.write(machine.root / ".git", f"gitdir: {machine.folder}/main/.git/worktrees/one\n")
    mount = Mount(machine.folder / "main", machine.folder / "main")
    assert machine.run(f"test -d {mount.target} && test ! -e {key}", mounts=(mount,)).exit == 0


def test_a_grant_is_found_through_its_links(machine):
    machine.write(machine.folder / "real/file", "found")
    (link := machine.folder / "link").symlink_to("real")
    assert machine.says(f"cat {link}/file", mounts=(Mount(link, link),)) == "found"


def test_the_engines_own_folders_are_found_where_seen_says(either):
    mount = Mount(either.write(either.folder / "out/file").parent, INSIDE / "out", "write")
    seen = open_sandbox(either.path, unsandboxed=either.unsandboxed).seen(mount)
    either.run(f"echo said > {seen}/file", mounts=(mount,))
    assert (mount.source / "file").read_text() == "said\n"


@pytest.fixture
def no_overlays(machine):
    body = f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1; esac; exec {shutil.which("bwrap")} "$@"\n'
    machine.path = (str(machine.write(machine.home / "old/bwrap", body, 0o755).parent), *machine.path)
    return machine


@pytest.mark.parametrize(("mode", "code"), [("discard", 1), ("copy", 0)])
def test_without_overlays_only_a_copy_takes_writes(no_overlays, mode, code):
    file = no_overlays.write(no_overlays.root / "deps/file", "old")
    assert no_overlays.run("rm deps/file", mounts=(Mount(file.parent, file.parent, mode),)).exit == code
    assert file.exists()


def test_without_overlays_vite_can_still_write_in_node_modules(no_overlays):
    modules = no_overlays.write(no_overlays.root / "node_modules/.bin/vitest").parent.parent
    command = "cd node_modules; mkdir -p .vite-temp && touch .vite-temp/config.mjs && test -e .bin/vitest"
    assert no_overlays.run(command, mounts=(Mount(modules, modules, "discard"),)).exit == 0
    assert os.listdir(modules) == [".bin"]
