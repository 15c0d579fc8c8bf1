"""Read an agent's outbox: what it says and proposes besides its deliverable.

All of it is untrusted input, and no proposal takes effect until an owner approves it.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from sowloop.agents.assignment import MAX_MESSAGE
from sowloop.core.errors import InvalidFile
from sowloop.core.records.evidence import Conduct
from sowloop.core.state.project_files import F
from sowloop.core.terms.config import ConfigModel, Many, Name, Text, nearest
from sowloop.core.terms.document import Document, decode, parse
from sowloop.core.terms.schema import ItemCheck, ItemKind
from sowloop.core.text import clip, one_line, visible

PROPOSALS = ("backlog", "lessons", "state", "procedures", "constraints")
KEYS = ("summary", "escalate", "dispute", "interface", "kind", "approve", "object", *PROPOSALS)
MAX_ENTRIES = 50  # under each key
DROPPED = "dropped from the outbox"  # how each note begins
_NAME = "outbox"


class FollowUp(ConfigModel):
    """A backlog item that an agent proposes."""

    title: Name
    task: Text
    checks: Many[ItemCheck] = ()
    id: Name | None = None  # by which the other entries name it
    after: Many[Name] = ()


class Outbox:
    """A parsed outbox. Reading it never fails: a bad entry is dropped, and `notes` says why."""

    def __init__(self, data: bytes = b"") -> None:
        self.notes: list[str] = []
        self.content: dict[str, Any] = {}
        try:
            value = _read(decode(_NAME, data))
        except InvalidFile as error:
            self.drop("all of it", str(error))
            return
        if isinstance(value, dict):
            self.content = value
        elif value is not None:
            self.drop("all of it", "expected keys and values")
        for key in [key for key in self.content if key not in KEYS][:5]:
            self.drop(key, f"unknown key; {nearest(key, KEYS)}")
        for key in ("summary", "dispute", "interface", "kind"):
            if not isinstance(self.content.get(key) or "", str):
                self.drop(key, "expected text")
                del self.content[key]

    @property
    def kind(self) -> ItemKind:
        """What sort of work a test writer takes the item for."""
        kinds: tuple[ItemKind, ...] = get_args(ItemKind)
        return next((kind for kind in kinds if kind == self._text("kind").lower()), "change")

    @property
    def interface(self) -> str:
        """The names and signatures that a test writer's tests rely on."""
        return self._text("interface")

    @property
    def escalation(self) -> str:
        """Why the agent hands the work to a human. Empty if it doesn't."""
        return self._reason("escalate")

    @property
    def approval(self) -> str:
        """Why a reviewer approves the work. Empty if it doesn't."""
        return self._reason("approve") if isinstance(self.content.get("approve"), str | bool) else ""

    @property
    def objection(self) -> str:
        """Why a reviewer objects to the work. Empty if it doesn't."""
        return self._reason("object")

    def applied_to(self, conduct: Conduct) -> Conduct:
        """Return the conduct with this outbox's summary and escalation added."""
        conduct = conduct.replace(dispute=self._text("dispute") or conduct.dispute)
        summary = self._text("summary")
        if summary:
            finished = conduct.stop == "finished" and not conduct.asked
            conduct = conduct.replace(summary=summary, message=summary if finished else conduct.message)
        why = self.escalation
        return conduct.replace(asked="agent_asked", message=why) if why and not conduct.asked else conduct

    def states(self) -> Iterator[tuple[str, str]]:
        """Yield each proposed change of state, as a dimension and its new state."""
        for position, value in enumerate(self.values("state")):
            if not isinstance(value, dict) or not all(isinstance(state, str) for state in value.values()):
                self.drop(f"state[{position}]", "expected dimension: state")
            else:
                yield from islice(value.items(), MAX_ENTRIES)

    def values(self, key: str) -> list[Any]:
        """Return up to MAX_ENTRIES entries of a key, not yet validated."""
        given = self.content.get(key)
        if key == "constraints" and isinstance(given, dict) and all(isinstance(its, dict) for its in given.values()):
            given = [{"id": id, **its} for id, its in given.items()]  # by id, as an ontology file has them
        if given is None:
            return []
        values = given if isinstance(given, list) else [given]
        if len(values) > MAX_ENTRIES:
            self.drop(f"{key}[{MAX_ENTRIES}] and after", f"the limit is {MAX_ENTRIES} entries")
        return values[:MAX_ENTRIES]

    def entries(self, key: str, kind: type[F]) -> Iterator[F]:
        """Yield the entries of a key that are valid as this model, and drop the others."""
        for position, value in enumerate(self.values(key)):
            try:
                yield kind.fill(Document(_NAME, value, {}))
            except InvalidFile as error:
                self.drop(f"{key}[{position}]", error.problems[0].message)

    def drop(self, what: str, why: str) -> None:
        """Note that something was dropped, and why."""
        if len(self.notes) < MAX_ENTRIES:
            self.notes.append(one_line(f"{DROPPED}: {what[:100]}: {why[:300]}"))

    def _reason(self, key: str) -> str:
        why = str(self.content.get(key) or "").strip()
        return "" if why.lower() in ("false", "no") else clip(visible(why), MAX_MESSAGE)

    def _text(self, key: str) -> str:
        return clip(visible(self.content.get(key) or ""), MAX_MESSAGE).strip()


def merged(outboxes: Iterable[Outbox]) -> dict[str, list[Any]]:
    """Return the proposals of several outboxes, such as those of a mode's steps, by key."""
    together: dict[str, list[Any]] = {}
    for outbox in outboxes:
        for key in PROPOSALS:
            values = outbox.values(key)
            if values:
                together.setdefault(key, []).extend(values)
    return together


def _read(text: str) -> Any:
    # JSON is nearly YAML, but YAML has no surrogate pairs, and json.dumps writes an emoji as one.
    with suppress(ValueError, RecursionError):
        text = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
    return parse(_NAME, text).value
