"""What an agent of any kind is given, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sowloop.judge.site import Site
from sowloop.model.contract import Contract
from sowloop.model.evidence import Conduct
from sowloop.model.usage import Meter
from sowloop.settings import Settings
from sowloop.store.blobs import Blobs

MAX_MESSAGE = 2000  # characters of what an agent says that stand in the witness


@dataclass(frozen=True)
class Assignment:
    run: str  # the id of its `started` record
    item: str
    attempt: int
    prompt: str
    agent: str  # a name in `settings.agents`
    settings: Settings
    contract: Contract
    allowed: tuple[str, ...]  # calls that an owner allowed with `retry --allow`
    site: Site  # the workspace, and the only way to run anything in it
    run_checks: Callable[[], tuple[bool, str]]  # the visible checks on the workspace as it stands: green, and why
    meter: Meter
    journal: Path  # a folder out of the agent's reach, which outlasts a crash or a pause of this attempt
    blobs: Blobs


@dataclass(frozen=True)
class Result:
    conduct: Conduct
    outbox: bytes = b""  # as the agent wrote it, unread
