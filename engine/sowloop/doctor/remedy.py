"""Guess from a check's output why it does worse in the sandbox, and say what would mend that."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from sowloop.core.paths import is_governed
from sowloop.core.rules.observation import Observation
from sowloop.core.text import abbreviate
from sowloop.store.ignores import LITTER
from sowloop.workspace import grants
from sowloop.workspace.environment import RunEnvironment

_OFFLINE = re.compile(
    "Network is unreachable|name resolution|Could not resolve|EAI_AGAIN|ENOTFOUND|ENOTCACHED|GOPROXY=off|offline mode"
)
_NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found")
_CUTS = {
    "time": "raise the check's `timeout`",
    "memory": "raise `limits.memory` in sowloop.yaml",
    "disk": "raise `limits.disk` in sowloop.yaml, or free some space",
    "processes": "raise `limits.processes` in sowloop.yaml",
}
_GENERALLY = "runs have an empty home, no network and few variables; see `grants.read`, `grants.network`, `grants.env`"


def remedy(environment: RunEnvironment, seen: Observation, output: bytes, *, works_on_host: bool = True) -> str:
    """Return advice for a check that failed in the sandbox, with a line for each likely cause."""
    if seen.run.cut in _CUTS:
        return _CUTS[seen.run.cut]
    if seen.check.report == "cargo" and not seen.report and b"test result:" in output:
        return "leave out cargo's --quiet, with which it names no test"
    if seen.check.report == "unittest" and not seen.report and b"\nRan " in output:
        return "add -v, or Django's --verbosity 2, without which it names no test"
    if seen.check.report == "tap" and not seen.report and b"\nFiles=" in output:
        return "add prove's -v, without which it names no test"
    if not works_on_host:
        return "mend the check's `run`, or install what it needs, until it works in the checkout"
    return "\n".join(_causes(environment, output[-1_000_000:].decode(errors="replace"))) or _GENERALLY


def _causes(environment: RunEnvironment, output: str) -> Iterator[str]:
    workspaces = environment.workspaces
    words = set(re.findall(r"[\w-]+", output))
    git = workspaces.checkout
    assert git
    granted = [mount.target for mount in grants.readable(workspaces, environment.contract.sow.grants)]
    granted += [grants.locate(workspaces.root, path) for path in environment.contract.sow.grants.cache]

    def listed(*options: str) -> list[str]:
        paths = git.fields("ls-files", "-z", "--exclude-standard", *options)
        ours = (path.rstrip("/") for path in paths if not is_governed(path) and PurePosixPath(path).name not in LITTER)
        return [path for path in ours if not any(map((workspaces.root / path).is_relative_to, granted))]

    ignored = listed("--others", "--ignored", "--directory")
    needed = [path for path in ignored if PurePosixPath(path).stem.lstrip(".") in words]
    if needed:
        paths = abbreviate(needed)
        yield f"git ignores {paths}, so runs don't see it; add it to `grants.read`, or build it in the check"
    changed = git.fields(
        "diff", "-z", "--name-only", "--no-ext-diff", f"refs/heads/{workspaces.settings.branch}", "--", ok=(0, 128)
    )
    uncommitted = [*(path for path in changed if not is_governed(path)), *listed("--others", "--directory")]
    if uncommitted:
        yield f"runs see only what is committed on {workspaces.settings.branch}, and {abbreviate(uncommitted)} is not"
    missing = _NOT_FOUND.search(output)
    if missing:
        yield f"add the folder of {missing[1]} to `path` in sowloop.yaml"
    at_home = dict.fromkeys(re.findall(rf"{re.escape(str(Path.home()))}/[\w./@+-]+", output))
    unseen = [path for path in at_home if not any(map(Path(path).is_relative_to, (workspaces.root, *granted)))]
    found = [path for path in unseen if os.path.exists(path) and not path.endswith((".py", ".js", ".go", ".rs"))]
    if found:
        yield f"runs have an empty home; if the suite needs {abbreviate(found)}, add it to `grants.read`"
    named = sorted(name for name in words & os.environ.keys() if len(name) > 4 and name not in workspaces.settings.env)
    if named:
        names = abbreviate(named)
        yield f"runs don't get ${names}; add it to `env` in sowloop.yaml, or to `grants.env` if it is a secret"
    if _OFFLINE.search(output):
        yield "runs have no network; fetch dependencies beforehand or in `setup`, or add the host to `grants.network`"
