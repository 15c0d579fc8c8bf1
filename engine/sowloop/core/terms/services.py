"""The servers that a SOW's runs need, such as a database."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sowloop.core.terms.config import Command, ConfigModel, FieldError, Seconds, Variable

Preset = Literal["postgres", "redis"]
PRESET_PORTS: dict[Preset, int] = {"postgres": 5432, "redis": 6379}
MAX_SERVICES = 16


def _identifier(value: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,62}", value, re.ASCII):
        raise ValueError(f"expected up to 63 letters, digits, _ and -, found {value[:60]!r}")
    return value


def _port(value: int) -> int:
    if not 1024 <= value <= 65535:
        raise ValueError(f"expected a port from 1024 to 65535, since a service is not root; found {value}")
    return value


Identifier = Annotated[str, AfterValidator(_identifier)]


class Service(ConfigModel):
    """A server that is started afresh for each run of an agent or a check, on that run's own loopback."""

    use: Preset | None = Field(None, description="A preset, in place of `run`.")
    run: Command | None = Field(None, description="Starts the server, at the root of the tree.")
    port: Annotated[int, AfterValidator(_port)] | None = Field(None, description="It is ready once this is open.")
    ready: Command | None = Field(None, description="It is ready once this exits 0.")
    env: dict[Variable, Annotated[str, BeforeValidator(lambda text: text or "")]] = Field(
        default_factory=dict, description="Variables for the service and the run."
    )
    user: Identifier | None = Field(None, description="For postgres: its superuser, if not `postgres`.")
    database: Identifier | None = Field(None, description="For postgres: its database, if not named as the user is.")
    timeout: Seconds = Field(60, description="How long it may take to be ready.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if bool(self.use) == bool(self.run):
            raise ValueError("give either `use: postgres`, `use: redis` or a command to `run`")
        if self.run and not (self.port or self.ready):
            raise ValueError("say when it is ready: give its `port`, or a `ready` command")
        for key in ("user", "database"):
            if getattr(self, key) and self.use != "postgres":
                raise FieldError((key,), "only `use: postgres` takes this")
        return self

    @property
    def listens_on(self) -> int | None:
        """The port that it is known to take."""
        return self.port or (PRESET_PORTS[self.use] if self.use else None)


def _apart(services: Mapping[str, Service]) -> Mapping[str, Service]:
    if len(services) > MAX_SERVICES:
        raise ValueError(f"a SOW may have {MAX_SERVICES} services, and this has {len(services)}")
    first: dict[int, str] = {}
    for name, service in services.items():
        port = service.listens_on
        if port and first.setdefault(port, name) != name:
            raise FieldError((name,), f"{first[port]} has port {port} too; give one of them another `port`")
    return services


Services = Annotated[dict[Identifier, Service], AfterValidator(_apart)]
