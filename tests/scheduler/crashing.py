"""Run commands that meet with disaster at their Nth durable write.

Reads lines of JSON, [folder, disaster, N, words], and answers each with the command's exit code: -9 if it was killed,
and null if it made fewer writes. It forks for each, so that the package is imported once.
"""

import errno
import itertools
import json
import os
import signal
import sys

import sowloop.cli.decisions
import sowloop.cli.operator
import sowloop.executor.local  # noqa: F401
from sowloop.agents import dispatch
from sowloop.cli import main
from sowloop.store.git import Git

SPARED = 99


def noting(run_agent, folder):
    """Have each run of an agent noted beside the repository, since the log alone can't show one that it lacks."""

    def noted(assignment):
        result = run_agent(assignment)
        with open(f"{folder}/../agents", "a") as file:
            print(assignment.item, assignment.role, file=file)
        return result

    return noted


def run(folder, disaster, at, words):
    writes, fsync, attempt = itertools.count(1), os.fsync, Git.attempt

    def write():
        if next(writes) < at:
            return
        if disaster == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def git(self, *args, **options):
        done = attempt(self, *args, **options)
        if disaster == "kill" and self.cwd.name == "repo" and args[0] in ("update-ref", "read-tree", "update-index"):
            write()
        return done

    # A file is synced before it is renamed into place and its folder after, so this meets both sides of a rename.
    os.fsync, Git.attempt = lambda handle: write() or fsync(handle), git
    dispatch.run_agent = noting(dispatch.run_agent, folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    code = main(["-C", folder, *words])
    return code if next(writes) > at else SPARED


if __name__ == "__main__":
    for line in sys.stdin:
        if not (child := os.fork()):
            os._exit(run(*json.loads(line)))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps(None if code == SPARED else code), flush=True)
