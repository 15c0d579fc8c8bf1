"""Audit and verify against an owner's key, since anyone can make a log that agrees with itself."""

from contextlib import nullcontext
from pathlib import Path

from sowloop.audit.auditor import Audit, Watch, audit
from sowloop.audit.bundle import Verified, verify
from sowloop.audit.findings import Finding
from sowloop.audit.kept import kept_audit
from sowloop.core.crypto.keys import PublicKey
from sowloop.core.crypto.note import Checkpoint
from sowloop.core.errors import BadEvidence, BadUsage
from sowloop.core.records.entry import Entry
from sowloop.core.records.kinds import Genesis
from sowloop.core.records.warrant import Warrant
from sowloop.store.log import LogFolder
from sowloop.store.project import Project

_NO_OWNER = Finding(
    None,
    "keys",
    "no owner is named, and this machine has recorded none, so this could be anyone's log;"
    " pass --owner KEY.pub, with the owner's public key from somewhere that you trust",
)


def audit_for_owner(
    log: LogFolder,
    project: Project | None,
    owner: PublicKey | None = None,
    since: Checkpoint | None = None,
    watch: Watch | None = None,
    keep: Path | None = None,
) -> Audit:
    """Audit a log against `owner`, or else the owner that `project` recorded. With neither, the audit fails.

    Where the loop runs, its own log must also have grown from the spare copy's checkpoint, unless `since` is given.
    `keep` is the auditor's own file of what it has verified so far. Raises BadUsage if that lies in the project.
    """
    recorded = _recorded_owner(project)
    if project and recorded and not since and log.folder == project.log.folder:
        since = project.spare_log.checkpoint()
    theirs = (log.folder, *((project.root, project.git_dir) if project else ()))
    if keep and any(
        path.is_relative_to(folder.resolve()) for path in (keep.parent.resolve(), keep.resolve()) for folder in theirs
    ):
        raise BadUsage(f"{keep} is in what is being audited, and an audit trusts that file; keep it somewhere else")
    with kept_audit(keep) if keep else nullcontext() as kept:
        result = audit(log, owner or recorded, since, watch, kept)
    if result.ok and not result.pinned:
        result.findings.append(_NO_OWNER)
    return result


def verify_for_owner(
    folder: Path, project: Project | None, owner: PublicKey | None, since: Checkpoint | None
) -> Verified:
    """Verify an exported witness against `owner`, or else the owner that `project` recorded. With neither, it fails."""
    result = verify(folder, owner or _recorded_owner(project), since)
    if result.ok and not result.pinned:
        result.findings.append(_NO_OWNER)
    return result


def _recorded_owner(project: Project | None) -> PublicKey | None:
    """Return who began the log that this repository signs. Git carries neither the engine's key nor the spare log."""
    if not project or not (project.git_dir / "sowloop/engine.key").exists():
        return None
    try:
        for line in project.spare_log.lines(1):
            first = Entry.parse(line.data).body
            if isinstance(first, Genesis):
                return Warrant.parse(first.warrant).signature.key
    except BadEvidence:
        pass  # a damaged spare copy vouches for nobody
    return None
