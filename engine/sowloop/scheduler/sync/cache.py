"""What one poll of the forge leaves for the next. Losing it costs requests, and nothing else."""

from contextlib import suppress
from datetime import datetime
from typing import Self

import msgspec

from sowloop.forge.http import Page
from sowloop.settings import ForgeSettings
from sowloop.store.files import write_durably
from sowloop.store.project import Project

_FILE = "forge.json"


class Watch(msgspec.Struct):
    """When a pull request's head was first seen, and when its CI was last read, in epoch seconds."""

    head: str
    since: float
    read: float = 0

    def urgency(self, now: float) -> float:
        """Return how overdue a look is. CI soon reports on a new head, and seldom changes its mind on an old one."""
        return (now - self.read) / (now - self.since + 60)


class PollCache(msgspec.Struct):
    """Where the polling of one repository stands."""

    settings: str
    since: datetime | None = None  # by the server's clock: all that changed before then is handled, or listed below
    issues: set[int] = msgspec.field(default_factory=set)  # that have changed, and are yet to be read
    pulls: set[int] = msgspec.field(default_factory=set)
    shown: dict[str, str] = msgspec.field(default_factory=dict)  # by item: what its pull request was last made to say
    told: dict[str, str] = msgspec.field(default_factory=dict)  # by item: its last notice
    watched: dict[str, Watch] = msgspec.field(default_factory=dict)  # by item
    pages: dict[str, Page] = msgspec.field(default_factory=dict)
    limited_until: float = 0

    @classmethod
    def load(cls, project: Project, settings: ForgeSettings) -> Self:
        """Read the cache. One that is damaged, or was kept under other settings, is begun afresh."""
        key = settings.model_dump_json()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            cache = msgspec.json.decode((project.cache / _FILE).read_bytes(), type=cls)
            if cache.settings == key:
                return cache
        return cls(key)

    def save(self, project: Project) -> None:
        """Write the cache."""
        write_durably(project.cache / _FILE, msgspec.json.encode(self))
