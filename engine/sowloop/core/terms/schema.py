"""The terms of work, as people write them: a Statement of Work, and an item under it."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sowloop.core.schedule import Cron
from sowloop.core.terms.budget import Budget
from sowloop.core.terms.config import (
    Command,
    ConfigModel,
    FieldError,
    Glob,
    Many,
    Name,
    RelativePath,
    Seconds,
    Text,
    Variable,
)
from sowloop.core.terms.permissions import Permissions
from sowloop.core.terms.services import Services
from sowloop.core.terms.tools import ToolTerms

Role = Literal["goal", "guard"]
ReportFormat = Literal["junit", "jest", "go", "cargo", "unittest", "tap"]
Validation = Literal["checks", "reviewer", "human"]
ItemKind = Literal["change", "refactor", "tests", "other"]
Status = Literal["open", "done", "dropped"]
FlagKind = Literal[
    "unheeded_test", "unexecuted", "special_case", "loose_equality", "kept_state", "test_aware", "patched_runtime",
    "early_exit", "obfuscated", "shadowed_tool", "check_settings", "silenced", "weakened_test", "secret",
    "binary", "unread",
]  # fmt: skip
_ROLE = "A goal fails on the base and must pass. A guard must not get worse."


def _host(text: str) -> str:
    if not re.fullmatch(r"(\*\.)?[a-z0-9]([a-z0-9._-]*[a-z0-9])?(:\d{1,5})?", text.lower()):
        raise ValueError(f"expected a host such as example.org, *.example.org or example.org:8443, found {text!r}")
    return text.lower()


def _day(value: Any) -> Any:
    # pydantic would read 20270630 as seconds since 1970.
    if isinstance(value, str) and not re.match(r"\d{4}-\d\d-\d\d", value):
        raise ValueError(f"expected a date as YEAR-MONTH-DAY, such as 2027-06-30, found {value!r}")
    return value


Host = Annotated[str, AfterValidator(_host)]


class Scope(ConfigModel):
    """The paths that an agent may and may not change."""

    write: Annotated[Many[Glob], Field(min_length=1, description="What an agent may change.")]
    tests: Many[Glob] = Field((), description="Writable too, but editing them earns nothing.")
    protect: Many[Glob] = Field((), description="Never writable. Wins over write and tests.")
    prose: Many[Glob] = Field((), description="Paths of `write` that need no check to cover them, such as a README.")


class CheckSpec(ConfigModel):
    """What every kind of check says: how to run it, and how to read its result."""

    run: Command = Field(description="Run by bash at the root of the tree. Any command in it that fails, fails it.")
    report: ReportFormat | None = Field(None, description="Without one, the exit code decides.")
    timeout: Seconds = Field(600, description="For one run. A run that reaches it fails.")
    repeat: int = Field(1, ge=1, le=100, description="It must pass this many times.")
    violated_by: Command | None = Field(None, description="Plants the fault that `drill` expects this check to find.")


class Select(ConfigModel):
    """How a check runs only some of its tests."""

    files: Annotated[Many[Glob], Field(min_length=1, description="The test files that can be run alone.")]
    run: Command = Field(description='Runs the files in "$@", and reports them as the whole check would.')

    @model_validator(mode="after")
    def _takes_the_files(self) -> Self:
        if not re.search(r"\$\{?[@*]", self.run):
            raise FieldError(("run",), 'it never uses the chosen files; add "$@" where the runner takes paths')
        return self


class SowCheck(CheckSpec):
    """A check of a SOW's contract, which judges every item under it."""

    id: Name
    role: Role = Field("guard", description=_ROLE)
    covers: Many[Glob] = Field(description="The paths that this check vouches for. A linter's is `[]`.")
    hidden: Many[RelativePath] = Field((), description="Files of sow/hidden/, at $SOWLOOP_HIDDEN for this check alone.")
    select: Select | None = Field(None, description="Spares most runs of a slow suite.")

    @model_validator(mode="after")
    def _selects_with_a_report(self) -> Self:
        if self.select and (self.hidden or not self.report):
            raise FieldError(("select",), "only a visible check with a `report` can select tests; remove `select`")
        return self


class ItemCheck(CheckSpec):
    """A check that one item adds to its SOW's contract."""

    id: Name
    role: Role = Field("goal", description=_ROLE)
    covers: Many[Glob] = Field((), description="Recorded in the witness. It extends no coverage.")

    @model_validator(mode="before")
    @classmethod
    def _in_the_open(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.get("hidden"):
            raise FieldError(("hidden",), "an item's check can't be hidden; move it to the SOW's contract")
        return {key: given for key, given in value.items() if key != "hidden"}


class Grants(ConfigModel):
    """What agents and checks may use from outside the sandbox."""

    read: Many[Text] = Field((".venv", "**/node_modules"), description="Paths or globs that runs may read.")
    cache: Many[Text] = Field((), description="Build caches: warmed on the base, with each run's writes thrown away.")
    env: Many[Variable] = Field((), description="Variables passed on from the engine's environment.")
    network: Many[Host] = Field((), description="Hosts that runs may reach, through a proxy.")
    login: bool = Field(False, description="Lend an agent CLI its login file.")
    pull_requests: bool = Field(False, description="Push proposals before any approval, where CI will run them.")
    unsandboxed: bool = Field(False, description="Run with no sandbox at all. Needs `items: sealed`.")


class Setup(ConfigModel):
    """A command that installs dependencies before any check or agent runs."""

    run: Command = Field(description="Installs dependencies. The ignored files that it leaves are its result.")
    inputs: Many[Glob] = Field((), description="It runs again when one of these changes.")
    network: Many[Host] = Field((), description="Hosts that setup alone may reach.")
    timeout: Seconds = 1800


def _distinct(key: str, ids: list[str]) -> None:
    first: dict[str, int] = {}
    for position, name in enumerate(ids):
        if first.setdefault(name, position) != position:
            raise FieldError((key, position, "id"), f"two checks are called {name}; rename one")


class Sow(ToolTerms):
    """A Statement of Work: what agents may change, and how their work is judged."""

    title: Text
    intent: str = Field("", description="Prose that the agent is given.")
    scope: Scope
    contract: Annotated[Many[SowCheck], Field(min_length=1, description="The checks that judge every item.")]
    validation: Validation = Field("checks", description="Who else must agree: nobody, a second model, or a person.")
    independent_tests: Literal["off", "blind", "ratified"] = Field(
        "off", description="Whether another agent writes tests for an item that has no goal, and an owner reads them."
    )
    budget: Budget = Field(default_factory=Budget)
    grants: Grants = Field(default_factory=Grants)
    setup: Setup | None = None
    services: Services = Field(default_factory=dict, description="Servers that each run gets afresh, by name.")
    permissions: Permissions = Field(default_factory=Permissions)
    expires: Annotated[date | None, BeforeValidator(_day)] = Field(None, description="The last day of work, in UTC.")
    agents: Many[Name] = Field((), description="Only these agents may work under it.")
    items: Literal["any", "sealed"] = Field("any", description="With `sealed`, only items that an owner signed.")
    checked_by: Literal["any", "another_worker"] = Field("any", description="In a fleet: who may run the checks.")
    escalate_flags: Many[Literal["all", FlagKind]] = Field(
        (), description="Flags that point to a cheat send work to a person. These kinds do too, or `all`."
    )
    allow_flags: Many[FlagKind] = Field((), description="Kinds of flag that are shown, and send no work to a person.")
    goal: dict[Name, Name] = Field({}, description="Dimension: state. Once reached, nothing more starts.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _distinct("contract", [check.id for check in self.contract])
        reported = any(check.report and not check.hidden for check in self.contract)
        if self.independent_tests != "off" and not (self.scope.tests and reported):
            raise FieldError(("independent_tests",), "this needs `scope.tests`, and a visible check with a `report`")
        for kind in self.allow_flags:
            if kind in self.escalate_flags:
                raise FieldError(("allow_flags",), f"{kind} is in escalate_flags too; take it out of one of them")
        if self.grants.unsandboxed and self.items != "sealed":
            message = "anyone's item would run on the host, so this needs `items: sealed`"
            raise FieldError(("grants", "unsandboxed"), message)
        if self.grants.unsandboxed and self.services:
            message = "only the sandbox gives each run a loopback of its own; take out `grants.unsandboxed`"
            raise FieldError(("services",), message)
        return self

    @property
    def hidden(self) -> tuple[str, ...]:
        """The names of the hidden files that its checks use, sorted."""
        return tuple(sorted({name for check in self.contract for name in check.hidden}))


class Item(ConfigModel):
    """One piece of work in the backlog. It can only tighten the terms of its SOW."""

    title: Text
    sow: Name = Field(description="The SOW that it is under.")
    task: Text = Field(description="What the agent is asked to do.")
    checks: Many[ItemCheck] = Field((), description="They add to the SOW's contract.")
    files: dict[RelativePath, Annotated[str, BeforeValidator(lambda text: text or "")]] = Field(
        default_factory=dict,
        description="Tests that come with the item. They lie in scope.tests, and land on approval.",
    )
    new_tests: bool = Field(False, description="The agent writes the goal: a test that fails without its change.")
    kind: ItemKind | None = Field(None, description="What sort of work it is. Otherwise the test writer says.")
    priority: int = Field(100, description="1 runs first.")
    after: Many[Name] = Field((), description="Items that must be done first.")
    scope: Many[Glob] = Field((), description="Narrows the SOW's write.")
    validation: Validation = Field("checks", description="It counts only if it is stricter than the SOW's.")
    permissions: Permissions = Field(default_factory=Permissions)
    schedule: Cron | None = Field(None, description="As in crontab, in quotes. It makes the item recur.")
    agent: Name | None = Field(None, description="One of the settings' agents, in place of the default.")
    by_hand: bool = Field(False, description="No agent takes it up. Its work is brought to `sowloop judge`.")
    mode: Name | None = Field(None, description="A workflow of the ontology, to run as its steps.")
    view: Name | None = Field(None, description="A view of the ontology, which composes the agent's context.")
    advances: dict[Name, Name] = Field(default_factory=dict, description="Dimension: state. Proposes that transition.")
    status: Status = Field("open", description="An approval sets done. Set by hand, it is logged as unwitnessed.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _distinct("checks", [check.id for check in self.checks])
        return self
