import json
import subprocess

import pytest

from sowloop.admin.checkout import Checkout
from sowloop.admin.detect import detect
from sowloop.admin.draft import draft
from sowloop.core.terms.schema import Sow
from sowloop.store.git import Git
from sowloop.store.restrictions import restriction_linter


@pytest.fixture
def drafted(tmp_path):
    """The SOW that is drafted for these files, with what was detected."""
    root, home = tmp_path / "repo", tmp_path / "home"

    def look(files, installed=(), **env):
        files = files | {f"~/bin/{program}": "" for program in installed}
        for name, text in files.items():
            path = home / name[2:] if name.startswith("~/") else root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(text) if isinstance(text, dict) else text.replace("ROOT", str(root)))
        for program in installed:
            (home / "bin" / program).chmod(0o755)
        subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
        found = detect(Checkout(root, Git.in_checkout(root), home, {"PATH": str(home / "bin"), **env}))
        sow = Sow.load("draft", draft("project", found, login=False))
        assert list(restriction_linter(root).faults(sow)) == []
        return sow, found

    return look
