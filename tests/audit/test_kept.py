"""An audit that goes on from what the auditor kept of its last one."""

import sqlite3
from contextlib import closing

import pytest

from audit.forge import Forge
from sowloop.audit import kept
from sowloop.audit.owner import audit_for_owner
from sowloop.audit.record_verifier import RecordVerifier
from sowloop.audit.sequence_verifier import SequenceVerifier
from sowloop.core.crypto.keys import Signer
from sowloop.core.records.kinds import Control, Decision, WorkOrder
from stored.opened import ARCHIVES, Opened

PAUSE = Control(action="pause")


def audited(forge, since=None, owner=None):
    forge.commit()
    keep = forge.log.folder.with_name("kept.audit")
    return audit_for_owner(forge.log, None, owner or forge.world.key.public, since, keep=keep)


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_log_with_every_kind_of_record_passes_one_record_at_a_time(tmp_path):
    forge = Forge(Opened(ARCHIVES[-1], tmp_path), tmp_path / "audited")
    whole = forge.lines
    for size in range(1, len(whole) + 1):
        forge.lines = whole[:size]
        forge.commit()
        with kept.kept_audit(tmp_path / "kept.audit") as state:
            verifier = SequenceVerifier(forge.log, state.tables)
            [(_, record)] = verifier.take(list(forge.log.lines(size))[verifier.chain.tree.size :])
            assert (verifier.findings, RecordVerifier(forge.log.blobs).verify([record]).findings) == ([], [])
            verifier.save()
            state.commit(forge.log.checkpoint())


def test_only_new_records_are_read_and_they_are_held_to_the_old_ones(forge):
    whole, decision = list(forge.lines), forge.cut_at(Decision)
    assert (audited(forge).ok, audited(forge).earlier) == (True, 4)
    forge.add(decision.replace(landing=decision.landing.replace(tree=decision.landing.commit)))
    assert codes(audited(forge)) == {"decision"}
    forge.lines = [b"unread", *whole[1:]]
    forge.log.segment(0).write_bytes(b"\n".join([*forge.lines, b""]))
    forge.log.checkpoint_file.write_bytes(forge.world.project.log.checkpoint_file.read_bytes())
    result = audit_for_owner(forge.log, None, forge.world.key.public, keep=forge.log.folder.with_name("kept.audit"))
    assert (result.findings, result.earlier, result.records) == ([], 4, 5)


@pytest.mark.parametrize(("added", "code"), [(0, "checkpoint"), (1, "checkpoint"), (2, "order")])
def test_a_log_that_was_cut_or_rewritten_fails_even_after_an_upgrade(forge, monkeypatch, added, code):
    assert audited(forge).ok
    forge.cut_at(Decision)
    for _ in range(added):
        forge.add(PAUSE)
    assert codes(audited(forge)) == {code}
    monkeypatch.setattr(kept, "_version", lambda: "later")
    result = audited(forge)
    assert (codes(result), result.earlier) == ({"checkpoint"}, 0)


def test_nothing_is_kept_of_another_owners_log_and_an_earlier_checkpoint_has_all_read_again(forge):
    order, early = forge.cut_at(WorkOrder), audited(forge, owner=Signer().public)
    assert (codes(early), audited(forge).earlier) == ({"keys"}, 0)
    forge.add(order)
    assert audited(forge).earlier == 3
    assert codes(audited(forge, owner=Signer().public)) == {"keys"}
    again = audited(forge, since=early.checkpoint)
    assert (again.ok, again.earlier) == (True, 0)


def test_a_file_that_is_not_the_auditors_own_is_refused_and_left_alone(finished, tmp_path):
    assert "keep it somewhere else" in finished.run("audit", "--keep", "kept.audit", code=2).err
    (tmp_path / "notes").write_text("My notes.\n")
    with closing(sqlite3.connect(tmp_path / "other")) as db:
        db.execute("CREATE TABLE mine (x)")
    for name in ("notes", "other", "no/folder", "."):
        assert "name a new file" in finished.run("audit", "--keep", tmp_path / name, code=2).err
    assert (tmp_path / "notes").read_text() == "My notes.\n"
    finished.run("audit", "--keep", tmp_path / "kept")
    assert "Verified 0 new records" in finished.run("audit", "--keep", tmp_path / "kept").out
