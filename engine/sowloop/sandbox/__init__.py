"""Contain a process. Read `launch` first: it has the interface, which `bubblewrap` and `unsandboxed` implement.

Files:      layout, toolchain, scratch
Network:    proxy, relay
Processes:  program, script, servers, supervise, limits, reaper
"""

import os
from functools import lru_cache
from pathlib import Path

from sowloop.sandbox.bubblewrap import Bubblewrap
from sowloop.sandbox.launch import Sandbox


def open_sandbox(path: tuple[str, ...], *, unsandboxed: bool = False) -> Sandbox:
    """Return the sandbox for commands that find their tools on `path`. Raises MachineFault if bubblewrap fails."""
    # A daemon must see a tool that is installed while it runs.
    changed = tuple(os.stat(folder).st_mtime_ns for folder in path if os.path.isdir(folder))
    return _open(path, Path.home(), unsandboxed, changed)


@lru_cache(maxsize=8)
def _open(path: tuple[str, ...], home: Path, unsandboxed: bool, _changed: tuple[int, ...]) -> Sandbox:
    if unsandboxed:
        from sowloop.sandbox.unsandboxed import Unsandboxed  # psutil is slow to import, and seldom needed

        return Unsandboxed(path, home)
    return Bubblewrap(path, home)
