"""The protocol between the pipeline and an executor. All that passes is plain data, so a worker can take it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Event
from typing import Protocol, Self

from sowloop.agents.assignment import AgentRole
from sowloop.core.encoding import Digest, GitId, Record
from sowloop.core.records.evidence import Attestation, Change, Conduct, Evidence
from sowloop.core.records.kinds import Started
from sowloop.core.usage import Meter
from sowloop.executor.step import StepBudget, StepResult


class Job(Record):
    """A work order that has started, as an executor is given it."""

    run: Digest  # the id of its `started` record
    start: Started
    allowed: tuple[str, ...] = ()  # calls that an owner has allowed


class AgentRequest(Record):
    """A request to run one agent once, on one tree."""

    agent: str  # empty in a request `for_tree`
    prompt: str
    tree: GitId  # what it starts from
    role: AgentRole = "worker"
    resume: bool = False  # it goes on with a run that was suspended, on the tree that it left
    step: StepBudget | None = None  # if the item has a mode. A command may then stand in for the agent
    generated: tuple[str, ...] = ()  # the new files that the checks left on the base
    left_out: tuple[str, ...] = ()  # what was left out of that tree when it was made
    authors: tuple[str, ...] = ()  # with no agent: the workers that made the tree, if one of them must deliver it

    @classmethod
    def for_tree(cls, tree: str, left_out: tuple[str, ...] = (), authors: tuple[str, ...] = ()) -> Self:
        """Return a request that runs no agent, and only has the tree described as a deliverable."""
        return cls(agent="", prompt="", tree=tree, left_out=left_out, authors=authors)


class AgentOutput(Record):
    """What an agent left: its change, how its run went, and its outbox."""

    change: Change
    conduct: Conduct
    outbox: Digest | None = None  # a private blob, as the agent wrote it
    ran: tuple[Attestation, ...] = ()  # each worker that has delivered a tree for this job
    guarded: StepResult | None = None  # for a step of a mode that came to its end


@dataclass(frozen=True)
class JobControl:
    """The scheduler's hold on a running job: it meters spending, can stop the job, and hears its progress."""

    meter: Meter
    cancel: Event
    on_progress: Callable[[str], None]  # called with a few words on what is being done


class JobSteps(Protocol):
    """An executor's calls for one job. If it is stopped, `act` says so, and the others raise Cancelled."""

    def baseline(self) -> Evidence:
        """Run `setup` and the checks on the base."""

    def act(self, request: AgentRequest, baseline: Evidence) -> AgentOutput:
        """Run an agent, and capture what it leaves."""

    def judge(self, evidence: Evidence) -> Evidence:
        """Add the runs that the rules call for, the flags, and the reviewer's opinion."""

    def recheck(self, given: Evidence, authors: tuple[str, ...]) -> Evidence:
        """Run the checks on a proposal's merge onto the job's base. `authors` are the workers that made it."""


class Executor(Protocol):
    """A place where jobs run: this machine, or a fleet."""

    def reach(self, given_up: Callable[[], object]) -> None:
        """Wait until work could start, or the caller has given up. Raises MachineFault if it waits in vain."""

    def take(self, job: Job, control: JobControl) -> AbstractContextManager[JobSteps]:
        """Begin a job. Its workspaces last until the `with` block ends."""

    def salvage(self, job: Job) -> AgentOutput | None:
        """Return what is left of a job that was running when the engine died."""

    def finish(self, job: Job, *, suspended: bool) -> None:
        """Let go of a job that has its witness. What a `suspended` one needs in order to go on is kept."""
