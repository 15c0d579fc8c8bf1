"""Read a corpus, and have its own script prepare the repository and the environment of each base."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from sowloop.core.encoding import digest
from sowloop.core.errors import InvalidFile, MachineFault, Problem
from sowloop.core.text import clip
from sowloop.store.files import write_durably

PREPARE = "prepare.py"
_INSTANCES = "instances/*/instance.json"


class RecordedPatch(msgspec.Struct, frozen=True):
    """A model's fix, with its label."""

    seen: Literal["resolved", "unresolved"]


class RecordedTest(msgspec.Struct, frozen=True):
    """A model's test, written from the issue alone."""

    test_command: str
    fails_on_base: bool


class InstanceFile(msgspec.Struct, frozen=True):
    """The keys of `instance.json` that are read. None of them says which test a right patch passes."""

    base: str
    source: tuple[str, ...]
    test_paths: tuple[str, ...]
    test_command: str
    patches: dict[str, RecordedPatch]
    tests: dict[str, RecordedTest] = {}
    python: str = ""
    requirements: tuple[str, ...] = ()


@dataclass(frozen=True)
class Instance:
    """One issue, with the patches and the tests that models wrote for it."""

    folder: Path
    spec: InstanceFile
    issue: str

    @property
    def id(self) -> str:
        """The name of its folder."""
        return self.folder.name

    def patch(self, name: str) -> Path:
        """Return the file of a recorded fix."""
        return self.folder / "patches" / f"{name}.patch"

    def test(self, name: str) -> Path:
        """Return the file of a recorded test."""
        return self.folder / "tests" / f"{name}.patch"

    def base_in(self, bases: Path) -> Path:
        """Return the folder of its `repo` and its `venv`, which instances with the same base share."""
        return bases / digest(repr((self.spec.base, self.spec.python, self.spec.requirements)).encode())[:12]

    def prepare(self, bases: Path) -> None:
        """Run the corpus's script, unless this base is ready. Raises MachineFault with the script's last words."""
        work, script = self.base_in(bases), self.folder.parents[1] / PREPARE
        if (work / "prepared").exists():
            return
        ran = subprocess.run([sys.executable, script, self.folder, work], stdin=subprocess.DEVNULL, capture_output=True)
        if ran.returncode:
            said = clip(ran.stderr.decode(errors="replace").strip().rpartition("\n")[2], 300)
            needs = f" It needs python{self.spec.python} on PATH, and the package index." if self.spec.python else ""
            raise MachineFault(f"{script} could not prepare {self.id}: {said}.{needs}")
        write_durably(work / "prepared", b"")


def is_corpus(folder: Path) -> bool:
    """Say whether a folder is laid out as a corpus."""
    return any(folder.glob(_INSTANCES))


def load(folder: Path) -> list[Instance]:
    """Read each instance of a corpus. Raises InvalidFile if one is malformed, or lacks a file that it names."""
    return [_instance(file) for file in sorted(folder.resolve().glob(_INSTANCES))]


def _instance(file: Path) -> Instance:
    try:
        spec = msgspec.json.decode(file.read_text("utf-8-sig", "replace"), type=InstanceFile)
    except msgspec.DecodeError as fault:
        raise InvalidFile(Problem(str(file), 0, f"{fault}; docs/evaluation.md lists an instance's keys")) from None
    issue = file.with_name("issue.md")
    instance = Instance(file.parent, spec, issue.read_text("utf-8-sig", "replace") if issue.is_file() else "")
    needed = (issue, file.parents[2] / PREPARE, *map(instance.patch, spec.patches), *map(instance.test, spec.tests))
    for path in needed:
        if not path.is_file():
            raise InvalidFile(Problem(str(file), 0, f"{path} is missing; add it, or take this instance out"))
    return instance
