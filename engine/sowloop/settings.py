"""The settings of `sowloop.yaml`: how this machine runs the loop. `Settings`, at the end, is the whole file."""

import os
import re
from datetime import date, datetime, tzinfo
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from sowloop.core.encoding import Record, Time, digest
from sowloop.core.schedule import Cron, Hours, Zone, zone_named
from sowloop.core.terms.config import (
    Command,
    ConfigModel,
    FieldError,
    KeyName,
    Many,
    Name,
    Seconds,
    Size,
    Text,
    Url,
    Variable,
    nearest,
)
from sowloop.core.terms.document import parse
from sowloop.core.terms.permissions import Permissions
from sowloop.core.terms.schema import Sow

Api = Literal["openai", "anthropic", "gemini"]
Cli = Literal["claude", "codex", "gemini", "opencode"]
Event = Literal["proposed", "parked", "refused", "daily_budget", "agent_fault", "drill_failed", "fault"]
ForgeKind = Literal["github", "gitlab", "gitea"]
Rate = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False)]

TASK_QUEUE = "sowloop"
UNSANDBOXED = "a worker runs nothing outside the sandbox, where its key is"
FORGE_TOKEN = "FORGE_TOKEN"
DAY = 86400
_CLI_APIS = {"claude": "anthropic", "codex": "openai", "gemini": "gemini"}


class Price(ConfigModel):
    """USD per million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = Field(None, description="By default, the price of input.")
    cache_write: Rate | None = Field(None, description="By default, the price of input.")
    cache_write_1h: Rate | None = Field(None, description="For an hour's cache. By default, twice the price of input.")


class Agent(ConfigModel):
    """An agent that items can name: a `command`, a `cli`, or with `api` alone the built-in agent."""

    command: Command | None = Field(None, description="Any program, by sh -c. With `api`, it gets the gateway.")
    cli: Cli | None = Field(None, description="An agent CLI, which reaches its model through the gateway.")
    args: Many[Text] = Field((), description="More arguments for the CLI.")
    api: Api | None = Field(None, description="The protocol that the model's server speaks.")
    base_url: Url | None = Field(None, description="By default, the vendor's own.")
    model: Name | None = None
    key_env: KeyName | None = Field(None, description="The variable that holds the key. The agent never sees it.")
    price: Price | None = Field(None, description="By default, the model's price in genai-prices.")
    stall: Seconds = Field(300, description="How long the model's server may stay silent.")
    endpoint: Literal["responses", "chat"] | None = Field(
        None, description="With `api: openai`. By default, Responses at OpenAI, and wherever Chat is refused."
    )
    tool_calls: Literal["native", "text", "schema"] = Field("native", description="How the model names its move.")
    context_tokens: int = Field(128_000, ge=1024, description="The model's context window.")
    reply_tokens: PositiveInt | None = Field(None, description="The longest reply to ask for.")
    fallback: Name | None = Field(None, description="The agent whose model takes over when this one's can't answer.")
    orchestrator: Name | None = Field(None, description="The agent whose model guides this one, turn by turn.")
    retry_with: Name | None = Field(None, description="The agent that makes the next attempt.")

    @property
    def built_in(self) -> bool:
        """Whether it is sowloop's own agent, and not an outside program."""
        return not (self.command or self.cli)

    @property
    def protocol(self) -> str | None:
        """The API by which the engine reaches this agent's model, if it does."""
        return self.api or _CLI_APIS.get(self.cli or "")

    @property
    def reply_room(self) -> int:
        """The part of the context window that is kept free for the reply."""
        return self.reply_tokens or min(16_000, self.context_tokens // 4)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.command and self.cli:
            raise FieldError(("cli",), "an agent is a command or a CLI, not both")
        if self.built_in and not self.api:
            raise ValueError("an agent needs `command`, `cli` or `api`")
        if self.cli in _CLI_APIS and self.api not in (None, _CLI_APIS[self.cli]):
            raise FieldError(("api",), f"{self.cli} speaks only {_CLI_APIS[self.cli]}")
        if self.protocol and not self.model and (self.built_in or self.cli == "opencode"):
            raise FieldError(("model",), "required, and missing")
        for keys, fits, needs in (
            (("args",), self.cli, "`cli`"),
            (("base_url", "key_env", "price", "stall"), self.protocol, "`api`"),
            (("endpoint",), self.built_in and self.api == "openai", "the built-in agent and `api: openai`"),
            (("model",), self.protocol or self.cli, "`api`"),
            (
                ("tool_calls", "context_tokens", "reply_tokens", "fallback", "orchestrator"),
                self.built_in,
                "the built-in agent",
            ),
        ):
            for key in keys:
                if key in self.model_fields_set and not fits:
                    raise FieldError((key,), f"this has an effect only with {needs}")
        if self.reply_tokens and self.reply_tokens * 2 > self.context_tokens:
            raise FieldError(("reply_tokens",), "can be at most half of context_tokens")
        return self


def _linked(agents: dict[str, Agent]) -> dict[str, Agent]:
    for name, agent in agents.items():
        for key in ("fallback", "orchestrator", "retry_with"):
            other = getattr(agent, key)
            if other and other not in agents:
                raise FieldError((name, key), f"no agent is called {other}; {nearest(other, agents)}")
            if other and key != "retry_with" and not agents[other].built_in:
                message = f"{other} is a program; this needs an agent that has `api` and `model` only"
                raise FieldError((name, key), message)
    return agents


Agents = Annotated[dict[Name, Agent], AfterValidator(_linked)]


def chain(agents: dict[str, Agent], first: str, key: Literal["fallback", "retry_with"]) -> list[str]:
    """Return the names reached by following `key` from agent to agent, starting with `first`, each once."""
    names = [first]
    while (following := getattr(agents[names[-1]], key)) and following not in names:
        names.append(following)
    return names


def for_attempt(agents: dict[str, Agent], first: str, attempt: int) -> str:
    """Return the name of the agent that makes this attempt, counted from 1."""
    return chain(agents, first, "retry_with")[: max(attempt, 1)][-1]


def hands_over(agents: dict[str, Agent], first: str, attempt: int) -> bool:
    """Say whether another agent makes the attempt after this one, or made the one before it."""
    return for_attempt(agents, first, attempt - 1) != for_attempt(agents, first, attempt + 1)


def check_address(text: str) -> str:
    """Return the text if it is HOST:PORT, and raise ValueError if not."""
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        # The message must not repeat the value: a URL may hold a password.
        raise ValueError("expected HOST:PORT, such as temporal.example.org:7233, with no scheme")
    return text


def check_store(text: str) -> str:
    """Return the text if it names a shared folder or an S3 bucket, and raise ValueError if not."""
    if not re.fullmatch(r"/.*|file:///.*|s3://[a-z0-9][a-z0-9.-]+(/[^?#]*)?", text) or "::" in text:
        raise ValueError(
            "expected the absolute path of a folder that every machine shares, or s3://BUCKET/PREFIX;"
            " S3's endpoint and keys come from each machine's AWS_* variables"
        )
    return text


class Fleet(ConfigModel):
    """Where a coordinator finds its workers, and the store that they share."""

    address: Annotated[str, AfterValidator(check_address)] = Field(description="Temporal's, as HOST:PORT.")
    store: Annotated[Name, AfterValidator(check_store)] = Field(description="A shared folder, or s3://BUCKET/PREFIX.")
    namespace: Name | None = Field(None, description="By default $TEMPORAL_NAMESPACE, or `default`.")
    task_queue: Name = Field(TASK_QUEUE, description="Workers must be given the same.")
    heartbeat: Seconds = Field(30, ge=2, description="A worker that is silent for this long loses its job to another.")
    patience: Seconds = Field(30, description="How long to wait for a server that is down, or for any worker.")


def obstacle(fleet: Fleet | None, sow: Sow) -> str | None:
    """Return why this SOW's work can't run with this fleet, or without one. None if it can."""
    if fleet and sow.grants.unsandboxed:
        return f"{UNSANDBOXED}; drop the `unsandboxed` grant, or `fleet`"
    if not fleet and sow.checked_by == "another_worker":
        return "`checked_by: another_worker` needs two workers; set `fleet` in sowloop.yaml"
    return None


def _repository(text: str) -> str:
    name = text.strip("/").removesuffix(".git")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)+", name, re.ASCII) or {".", ".."} & set(name.split("/")):
        # The message must not repeat the value: a remote's address may hold a password.
        raise ValueError("expected OWNER/NAME, such as team/calc; the server's address goes in `url`")
    return name


class ForgeSettings(ConfigModel):
    """The repository whose labelled issues are items, and whose pull requests are proposals."""

    kind: ForgeKind = Field(description="Forgejo and Codeberg are `gitea`.")
    url: Url | None = Field(None, description="The server's home page. By default, github.com or gitlab.com.")
    repository: Annotated[str, AfterValidator(_repository)] = Field(description="As OWNER/NAME.")
    token_env: KeyName = Field(FORGE_TOKEN, description="The variable that holds the token. No run sees it.")
    sow: Name = Field("main", description="The SOW that issues are worked on under.")
    label: Name = Field("sowloop", description="The label by which a writer hands an issue to the loop.")
    writers: Many[Name] = Field((), description="Heed these logins alone. By default, all who have write access.")
    ignore_ci: Many[Text] = Field(
        ("gate", "* / gate (*)", "*sowloop*"), description="Jobs whose failure starts no attempt, as shell patterns."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.kind == "gitea" and not self.url:
            raise FieldError(("url",), "required for gitea, and missing")
        if re.search(rf"[?#]|/{re.escape(self.repository)}(\.git)?/?$", self.url or "", re.IGNORECASE):
            raise FieldError(("url",), "expected the server's address alone, such as https://git.example.org")
        if self.kind != "gitlab" and self.repository.count("/") > 1:
            raise FieldError(("repository",), "expected OWNER/NAME; the server's address goes in `url`")
        if "," in self.label:
            raise FieldError(("label",), "a forge reads a comma as the start of another label; name one label")
        return self

    @property
    def token(self) -> str:
        """The token from the engine's environment, or nothing if it isn't set."""
        return os.environ.get(self.token_env, "").strip()

    @property
    def home(self) -> str:
        """The address of the server's home page, without a final slash."""
        return re.sub(r"(/api/v\d)?/*$", "", self.url or f"https://{self.kind}.com", count=1)


class Limits(ConfigModel):
    """The memory, disk and processes that sandboxed commands may use."""

    memory: Size = Field(4 * 1024**3, description="For all the processes of one command together.")
    total_memory: Size | None = Field(
        None, description="For all commands that run at once. Without it, 80% of the machine's memory."
    )
    disk: Size = Field(
        20 * 1024**3, description="What may be written in one workspace, and never over half the free space."
    )
    processes: int = Field(1024, ge=16, description="Of one command.")


def _url(text: str) -> str:
    # The message doesn't quote it, since a webhook's address is its password.
    if not (re.fullmatch(r"[A-Za-z][A-Za-z0-9+]*://\S+", text) and text.isprintable()):
        raise ValueError("expected a webhook such as https://example.org/hook, or an Apprise URL such as ntfy://topic")
    return text


class Target(ConfigModel):
    """A command or a URL that receives notifications."""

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
        """A stable name for it, which doesn't reveal the URL."""
        return digest(f"{self.command or self.url}".encode())[:16]

    def wants(self, event: Event) -> bool:
        """Say whether it subscribes to this event."""
        return not self.events or event in self.events


class Notification(Record):
    """A message that something needs a person, as a target receives it."""

    id: str  # the same if it is sent twice, as it may be after a crash
    event: Event
    item: str | None
    reason: str | None
    text: str  # one line, for a person
    time: Time
    repository: str
    witness: str | None = None  # the work order that it is about


class Retention(ConfigModel):
    """How long to keep what no witness depends on."""

    private: Seconds = Field(30 * DAY, description="Traces, prompts and output, after their work order.")
    caches: Seconds = Field(7 * DAY, description="Installed dependencies, build caches and results, after last use.")
    workspaces: Seconds = Field(300, description="A daemon's idle workspaces. A tick removes its own as it ends.")


class Settings(ConfigModel):
    """How this machine runs the loop: its agents, toolchain, limits and notifications."""

    branch: Name = Field("main", description="Work starts from its tip, and approvals land on it.")
    agent: Name | None = Field(None, description="The agent of items that name none.")
    agents: Agents = Field({}, description="Each agent that items can name.")
    test_writer: Name | None = Field(None, description="The agent that writes independent tests; else the item's own.")
    reviewer: Name | None = Field(None, description="The agent that reviews work under `validation: reviewer`.")
    path: Many[Text] = Field(("/usr/local/bin", "/usr/bin", "/bin"), description="The PATH of agents and checks.")
    env: dict[Variable, str] = Field({}, description="The toolchain's variables. Every run sees them: no secrets.")
    timezone: Zone = Field("UTC", description="Of schedules, working hours and daily budgets.")
    hours: Hours | None = Field(None, description='Start work only then, as in "22:00-07:00".')
    max_proposals: PositiveInt | None = Field(None, description="Start nothing while this many await review.")
    notify: Many[Target] = Field((), description="Whom to call when something needs a person.")
    drill: Cron | None = Field(None, description="When to run `sowloop drill`, as in crontab.")
    retention: Retention = Field(default_factory=Retention)
    concurrency: int = Field(2, ge=1, le=10_000, description="Work orders at a time.")
    cooldown: Seconds = Field(300, description="The first wait after an agent's fault. Each further one doubles it.")
    coverage_time: Seconds = Field(600, description="For measuring the coverage of one proposal, and planting faults.")
    limits: Limits = Field(default_factory=Limits)
    permissions: Permissions = Field(default_factory=Permissions)
    fleet: Fleet | None = Field(None, description="Run work on other machines, through Temporal.")
    forge: ForgeSettings | None = Field(None, description="Take work from issues, and open pull requests.")

    @classmethod
    def load(cls, path: str, text: str) -> Self:
        """Read the settings strictly: they are never evidence."""
        return cls.fill(parse(path, text, strict=True))

    @model_validator(mode="after")
    def _agents_exist(self) -> Self:
        for key, name in (("agent", self.agent), ("test_writer", self.test_writer), ("reviewer", self.reviewer)):
            if name and name not in self.agents:
                raise FieldError((key,), f"no agent is called {name}; {nearest(name, self.agents)}")
        return self

    @property
    def zone(self) -> tzinfo:
        """The time zone that `timezone` names."""
        return zone_named(self.timezone)

    def day_of(self, moment: datetime) -> date:
        """Return the date of a moment in the configured zone, which is the day whose budget it spends."""
        return moment.astimezone(self.zone).date()
