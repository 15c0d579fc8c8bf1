"""Govern a scratch repository, with a throwaway key and a log of its own."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from sowloop.admin.init import start_log
from sowloop.admin.sign import sign
from sowloop.evaluation.suite import SOW
from sowloop.store.project import Project
from sowloop.store.ssh import OwnerKey


def govern(root: Path, files: Mapping[str, str]) -> Project:
    """Write the settings, the SOW and the items into a git repository, and sign the SOW. The key lies beside `root`."""
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")
    owner = root.with_name("owner")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", owner], check=True)
    project, key = Project.find(root), OwnerKey(str(owner))
    start_log(project, key)
    sign(project, [str(root / f"sow/{SOW}.yaml")], key)
    return project
