"""Whom the loop calls, and what it says."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sowloop.model.data import Record, Time, digest
from sowloop.model.form import Command, Form, Many, Seconds

Event = Literal["proposed", "parked", "refused", "daily_budget", "agent_fault", "drill_failed", "fault"]


def _url(text: str) -> str:
    # The message doesn't quote it, since a webhook's address is its password.
    if not (re.fullmatch(r"[A-Za-z][A-Za-z0-9+]*://\S+", text) and text.isprintable()):
        raise ValueError("expected a webhook such as https://example.org/hook, or an Apprise URL such as ntfy://topic")
    return text


class Target(Form):
    command: Command | None = Field(None, description="Run by sh -c, with the notification as JSON on standard input.")
    url: Annotated[str, AfterValidator(_url)] | None = Field(None, description="A webhook, or an Apprise URL.")
    events: Many[Event] = Field((), description="Only these. By default, all.")
    timeout: Seconds = 10

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self

    @property
    def id(self) -> str:
        return digest(f"{self.command or self.url}".encode())[:16]

    def wants(self, event: Event) -> bool:
        return not self.events or event in self.events


class Notification(Record):
    id: str  # the same if it is sent twice, as it may be after a crash
    event: Event
    item: str | None
    reason: str | None
    text: str  # one line, for a person
    time: Time
    repository: str
    witness: str | None = None  # the work order that it is about
