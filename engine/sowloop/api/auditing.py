"""Verify a log, or one witness. A failure raises, so that no caller can overlook it."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sowloop.api.records import as_json
from sowloop.audit.auditor import Audit
from sowloop.audit.bundle import Verified
from sowloop.audit.findings import Finding
from sowloop.audit.owner import audit_for_owner, verify_for_owner
from sowloop.core.crypto.keys import PublicKey
from sowloop.core.crypto.note import MAX_NOTE, Checkpoint
from sowloop.core.errors import BadEvidence, BadUsage, SowloopError
from sowloop.store.log import LogFolder
from sowloop.store.project import Project
from sowloop.store.ssh import read_public_key


class Unverified(SowloopError):
    """The evidence failed verification. Each of `findings` has an `index`, a `code` and a `message`."""

    exit_code = 1

    def __init__(self, findings: list[dict[str, Any]]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(f"{finding['code']}: {finding['message']}" for finding in self.findings)


def audit_log(
    folder: str | os.PathLike[str],
    *,
    owner: str | os.PathLike[str] | None = None,
    since: str | os.PathLike[str] | None = None,
    keep: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Audit the log in a `witnesses` folder. Returns what `sowloop audit --json` prints, or raises Unverified."""
    log = LogFolder(Path(folder).resolve())
    project = Project.holding(log.folder.parent) or Project.holding(".")
    result = audit_for_owner(log, project, read_owner(owner), read_checkpoint(since), keep=Path(keep) if keep else None)
    return _passed(audit_json(result))


def verify_witness(
    folder: str | os.PathLike[str],
    *,
    owner: str | os.PathLike[str] | None = None,
    since: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Verify what `sowloop export` wrote. Returns what `sowloop verify --json` prints, or raises Unverified."""
    result = verify_for_owner(Path(folder), Project.holding("."), read_owner(owner), read_checkpoint(since))
    return _passed(verified_json(result))


def read_owner(source: str | os.PathLike[str] | None) -> PublicKey | None:
    """Read the owner's public key from its text or its file, if one was given."""
    if source == "":  # an unset variable in CI must not switch the pin off
        raise BadUsage("the owner is empty; give the owner's public key, or its file")
    return None if source is None else read_public_key(source)


def read_checkpoint(path: str | os.PathLike[str] | None) -> Checkpoint | None:
    """Read a checkpoint that an auditor kept, if a file was given."""
    if path is None:
        return None
    try:
        with open(path, "rb") as file:
            return Checkpoint.parse(file.read(MAX_NOTE + 1).replace(b"\r\n", b"\n"))
    except OSError as error:
        raise BadUsage(f"the checkpoint {path}: {error.strerror}") from None
    except BadEvidence as fault:
        raise BadUsage(f"the checkpoint {path}: {fault}; give an unaltered copy of witnesses/checkpoint") from None


def audit_json(result: Audit) -> dict[str, Any]:
    """Return an audit's result as `sowloop audit --json` prints it."""
    return {
        "ok": result.ok,
        "records": result.records,
        "verified_earlier": result.earlier,
        "pinned": result.pinned,
        "findings": findings_json(result.findings),
        "withheld": result.withheld,
        "running": list(result.running),
        "checkpoint": result.checkpoint.note.data.decode() if result.ok and result.checkpoint else None,
    }


def verified_json(result: Verified) -> dict[str, Any]:
    """Return the result for an exported witness as `sowloop verify --json` prints it."""
    witness = as_json(result.witness) if result.ok and result.witness else None
    return {"ok": result.ok, "pinned": result.pinned, "findings": findings_json(result.findings), "witness": witness}


def findings_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Return each finding's index, code and message."""
    return [asdict(finding) for finding in findings]


def _passed(report: dict[str, Any]) -> dict[str, Any]:
    if not report["ok"]:
        raise Unverified(report["findings"])
    return dict(json.loads(json.dumps(report)))  # lists for tuples, as in the commands' JSON
