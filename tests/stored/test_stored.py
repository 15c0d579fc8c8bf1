"""What a release stored, every later version opens, audits and carries on from."""

import json
import shutil
import subprocess
import sys

import pytest

from sowloop.core.records.entry import KINDS
from stored.opened import ARCHIVES, Opened
from world import outcome


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    return Opened(request.param, tmp_path)


def holds(now, then):
    """Whether one JSON value has all that an older one had."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_newest_has_every_kind_of_record(tmp_path):
    assert {type(entry.body) for entry in Opened(ARCHIVES[-1], tmp_path).entries()} == set(KINDS)


def test_it_reads_as_it_did(stored):
    said = json.loads((stored.folder / "said.json").read_text())
    for now, then in zip(stored.run("log", "--json").json_lines, said["log"], strict=True):
        assert holds(now, then), (now, then)
    items = stored.run("status", "--json").json["items"]
    for key in ("id", "state", "reason", "attempts"):
        assert [item[key] for item in items] == [item[key] for item in said["items"]]
    assert stored.run("check", "--json").json["problems"] == []
    assert "run_checks" in stored.run("trace", "modelled").out


def test_its_evidence_verifies(stored):
    pin = ("--owner", "../owner.pub")
    assert stored.run("audit", *pin, "--since", "../kept", "--json").json["withheld"] == 0
    stored.run("verify", "../bundle", *pin)
    stored.run("replay", "spell")
    for commit in stored.git("log", "--format=%H", "--grep=^Witness:").split():
        stored.run("gate", commit, *pin)


def test_work_carries_on_from_it(stored):
    [follow_up] = (path.stem for path in stored.root.glob("backlog/follow-up*"))
    shutil.rmtree(stored.root / "witnesses")  # so the spare copy is read too
    stored.run("resume", follow_up)
    stored.run("tick")
    assert outcome(stored.orders()[-1]) == ("accepted", "contract_met")
    stored.run("approve", "--from", "../signed")
    stored.run("approve", "modelled", follow_up, "--key", "../deputy")
    stored.write("sow/main.yaml", stored.read("sow/main.yaml") + "# A later text.\n")
    stored.run("sign", "sow/main.yaml")
    stored.run("tick")
    assert [stored.standing(name)[0] for name in ("handed", "modelled", follow_up)] == ["done"] * 3
    stored.run("gate", "HEAD~3..HEAD")
    stored.run("audit", "--owner", "../owner.pub", "--since", "../bundle/checkpoint")


# What macOS lacks is taken away. To start bubblewrap, look into /proc or /sys, or call on Linux is an error.
ELSEWHERE = """
import os, select, signal, socket, sys, sysconfig
sysconfig.get_config_vars()
import urllib.request  # on a real macOS it would find its C module there
for module, names in {
    os: "memfd_create pidfd_open unshare setns eventfd sched_getaffinity getxattr listxattr pipe2 fdatasync splice "
        "posix_fadvise posix_fallocate copy_file_range getrandom O_PATH O_TMPFILE O_NOATIME O_DIRECT",
    select: "epoll", signal: "pidfd_send_signal", socket: "SO_PEERCRED AF_NETLINK",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.platform = "darwin"

def refuse(event, args):
    looks = event in ("open", "os.listdir", "os.scandir") and str(args[0]).startswith(("/proc/", "/sys/"))
    starts = event == "subprocess.Popen" and "bwrap" in str(args[1])
    calls = event == "ctypes.dlsym" and args[1] in ("prctl", "unshare", "syscall")
    if looks or starts or calls:
        print("only Linux has", *args, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(refuse)
import sowloop.__main__
"""


def elsewhere(stored, *words):
    """With only git and ssh-keygen on the PATH."""
    tools = stored.folder / "tools"
    if not tools.exists():
        tools.mkdir()
        for name in ("git", "ssh-keygen"):
            (tools / name).symlink_to(shutil.which(name))
    command = [sys.executable, "-c", ELSEWHERE, *words]
    env = {"PATH": str(tools), "HOME": str(stored.folder), "SOWLOOP_KEY": str(stored.owner)}
    return subprocess.run(command, cwd=stored.root, env=env, capture_output=True, text=True)


def test_the_commands_that_run_no_work_need_nothing_of_linux(tmp_path):
    stored = Opened(ARCHIVES[-1], tmp_path)
    stored.write("sow/main.yaml", stored.read("sow/main.yaml") + "# A later text.\n")
    for words, said in {
        "audit --owner ../owner.pub": "Verified",
        "verify ../bundle": "Verified",
        "log": "it meets its goal",
        "show modelled": "src/modelled.txt",
        "sign sow/main.yaml": "Signed",
    }.items():
        done = elsewhere(stored, *words.split())
        assert (done.returncode, said in done.stdout) == (0, True), (words, done.stderr)
    assert "only Linux has" in elsewhere(stored, "replay", "spell").stderr  # which does run work
