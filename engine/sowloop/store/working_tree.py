"""Make a commit of the working tree, as `git add -A` and `git commit` would, and change nothing that the user sees."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sowloop.core.errors import BadUsage
from sowloop.core.paths import GOVERNED
from sowloop.store.git import ENGINE_IDENTITY
from sowloop.store.project import Project


def commit_working_tree(project: Project) -> str:
    """Return a commit on top of HEAD, on no branch, that holds the working files. Raises BadUsage during a conflict."""
    git = project.git
    if git.run("ls-files", "--unmerged"):
        raise BadUsage("the working tree has a conflict; resolve it, and `git add` the files")
    with TemporaryDirectory(dir=project.state) as folder:
        index = Path(folder, "index")
        with suppress(FileNotFoundError):  # the user's index knows what is staged, sparse and unchanged
            shutil.copy2(project.root / git.line("rev-parse", "--git-path", "index"), index)
        staging = git.having(GIT_INDEX_FILE=index)
        # As globs, since git refuses to exclude by name a path that it ignores anyway.
        staging.run(
            "add",
            "--all",
            "--",
            ".",
            *(f":(exclude)[{path[0]}]{path[1:]}{end}" for path in GOVERNED for end in ("", "/*")),
        )
        tree = staging.line("write-tree")
    if git.attempt("var", "GIT_COMMITTER_IDENT").returncode:
        git = git.having(**ENGINE_IDENTITY)
    return git.line("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "The working tree", tree)
