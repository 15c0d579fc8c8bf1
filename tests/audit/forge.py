"""Spoil a log: with the real engine key, as a dishonest engine could, or without it."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from sowloop.audit.auditor import audit
from sowloop.model.entry import Entry, Place
from sowloop.model.keys import Signer
from sowloop.model.merkle import Frontier, leaf_hash
from sowloop.model.note import Checkpoint
from sowloop.record.warrants import issue
from sowloop.store.log import LogFolder

STRIDES = pytest.mark.parametrize("stride", [37, pytest.param(1, marks=pytest.mark.outside)])
"""Every byte takes minutes, so that is left to `make test-flips`."""


class Forge:
    """A copy of a world's log, to cut short and then add to."""

    def __init__(self, world, folder):
        shutil.copytree(world.root / "witnesses", folder)
        self.world, self.log = world, LogFolder(folder)
        self.signer = Signer.from_pem(world.project.engine_key.read_text())
        self.origin = self.log.checkpoint().origin
        self.lines = [line.data for line in self.log.lines(self.log.checkpoint().size)]

    def cut_at(self, kind):
        """Drop the first record of this kind, and all after it. Returns its body."""
        entry = next(entry for entry in map(Entry.parse, self.lines) if isinstance(entry.body, kind))
        del self.lines[entry.place.index :]
        return entry.body

    def add(self, body, signer=None, **place):
        tree = self._tree()
        given = {"origin": self.origin, "index": tree.size, "root": tree.root.hex(), "time": datetime.now(UTC)}
        entry = Entry.sign(Place(**given | place), body, signer or self.signer)
        self.lines.append(entry.line)
        return entry

    def warrant(self, subject, previous=None, key=None):
        return issue(key or self.world.key, self.origin, subject, previous).text

    def commit(self):
        self.log.segment(0).write_bytes(b"".join(line + b"\n" for line in self.lines))
        tree = self._tree()
        self.log.checkpoint_file.write_bytes(Checkpoint.sign(self.origin, tree.size, tree.root, self.signer))

    def findings(self):
        self.commit()
        return audit(self.log).findings

    def finds(self, code, said=""):
        """The last record, and nothing else, fails this check."""
        findings = self.findings()
        assert [(finding.index, finding.code) for finding in findings] == [(len(self.lines) - 1, code)], findings
        assert said in findings[0].message

    def _tree(self):
        tree = Frontier()
        for line in self.lines:
            tree.append(leaf_hash(line))
        return tree


def flip_each_byte(folder, findings, stride):
    """Every byte of every file, each at a bit that depends on its place. None passes for a later version."""
    for path in (path for path in folder.rglob("*") if path.is_file() and path.name != ".gitignore"):
        data = path.read_bytes()
        path.unlink()  # it may be read-only, or share its content with the spare copy
        with path.open("wb", buffering=0) as file:
            file.write(data)
            for at in range(0, len(data), stride):
                os.pwrite(file.fileno(), bytes([data[at] ^ 1 << at % 8]), at)
                codes = {finding.code for finding in findings()}
                assert codes, (path, at)
                assert "upgrade" not in codes, (path, at)
                os.pwrite(file.fileno(), data[at : at + 1], at)
    assert not findings()
