"""Scan the backlog: find what may start, and why the rest may not."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Self

from sowloop.agents.permissions.enforcement import unenforceable
from sowloop.core.errors import MachineFault, Problem
from sowloop.core.paths import SETTINGS
from sowloop.core.records.kinds import Base
from sowloop.core.schedule import opening
from sowloop.core.state.authority import Authorised, Authority, Refused
from sowloop.core.state.fold import Proposal
from sowloop.core.state.position import Position
from sowloop.core.state.progress import Progress
from sowloop.core.state.project_files import ParsedFile, ProjectFiles
from sowloop.core.terms.config import nearest
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item
from sowloop.log.index import LogIndex
from sowloop.log.writer import authority_over
from sowloop.pipeline.modes import validate_agents
from sowloop.review.staleness import Current
from sowloop.sandbox import open_sandbox
from sowloop.scheduler.chains import Chains
from sowloop.scheduler.control import is_alive
from sowloop.scheduler.status import Hold, ItemStatus, StopRules, ended, occurrence, status_of
from sowloop.scheduler.submissions import Submission, submitted
from sowloop.settings import Settings, obstacle
from sowloop.store.clock import now
from sowloop.store.project_files import current_project_files

_EXPLAINED = ("agent_asked", "permission_asked", "agent_fault", "interrupted")  # by the message in the witness


@dataclass(frozen=True)
class Backlog:
    """The items as a graph, in which each comes `after` others."""

    project_files: ProjectFiles
    closed: Callable[[str], bool]  # whether the log has an item as done; its file may be gone

    def validate_after(self, source: ParsedFile[Item]) -> None:
        """Raise Refused if the item waits for one that doesn't exist, or for itself."""
        items = self.project_files.items
        for position, other in enumerate(source.form.after if source.form else ()):
            if other not in items and not self.closed(other):
                raise Refused.invalid(
                    source.problem(("after", position), f"no item is called {other}; {nearest(other, items)}")
                )
        cycle = self._cycles.get(source.name)
        if cycle:
            way = " -> ".join(cycle if len(cycle) < 20 else [*cycle[:18], "...", cycle[-1]])
            raise Refused.invalid(source.problem(("after",), f"a cycle: {way}; remove one of these links"))

    @cached_property
    def _cycles(self) -> dict[str, list[str]]:
        forms = {name: source.form for name, source in self.project_files.items.items()}
        graph = {name: form.after for name, form in forms.items() if form and form.after and form.status == "open"}
        found: dict[str, list[str]] = {}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return found
            except CycleError as error:
                cycle = error.args[1][::-1]
                for name in cycle[1:]:
                    found[name] = cycle
                    del graph[name]


@dataclass(frozen=True)
class Candidate:
    """One item, with its status and, if it is authorised, what a run of it needs."""

    source: ParsedFile[Item]
    status: ItemStatus
    authorised: Authorised | None = None
    agent: str = ""
    refusal: Refused | None = None
    due: datetime | None = None  # which occurrence of a recurring item
    submission: Submission | None = None  # a commit that waits to be judged

    @property
    def name(self) -> str:
        """The item's name."""
        return self.source.name


@dataclass(frozen=True)
class BacklogScan:
    """The backlog under one reading of the files. Each item's status is worked out on demand, from the log."""

    authority: Authority
    index: LogIndex
    settings: Settings
    now: datetime

    @classmethod
    def of(cls, index: LogIndex, settings: Settings) -> Self:
        """Read the files as they are now, without fetching, for a command that only reports."""
        project_files = current_project_files(index.project, settings, fetch=False)
        return cls(authority_over(project_files, index), index, settings, now())

    def candidates(self) -> list[Candidate]:
        """Return every item, with its status."""
        with self.index:
            rules = StopRules(self.index.state, self.settings, self.now, self._current.stale)
            return [
                self._linked(self._candidate(source, rules)) for source in self.authority.project_files.items.values()
            ]

    def candidate(self, name: str, at: datetime | None = None) -> Candidate:
        """Return one item, with its status by the log as it is now, and at a later time if one is given."""
        with self.index:
            rules = StopRules(self.index.state, self.settings, at or self.now, self._current.stale)
            return self._linked(self._candidate(self.authority.project_files.items[name], rules))

    def resolve_base(self, contract: Contract) -> Base:
        """Return what a ready item starts from: the tip of the branch, with the proposals that it comes after."""
        return self._chains.base(contract)

    def recheckable(self) -> tuple[list[Proposal], Base | None, datetime | None]:
        """Return the proposals that could be approved and that no pause holds, the tip, and when `hours` next begin."""
        with self.index as index:
            state, hours = index.state, self.settings.hours
            shut = opening(hours, self.settings.zone, self.now) if hours and state.proposals else None
            if shut or "" in state.pauses or not state.proposals:
                return [], None, shut
            idle = (each for each in state.proposals.values() if each.terms.item not in state.pauses)
            return [each for each in idle if not self._current.stale(each)], self._current.base, None

    def written(self, source: ParsedFile[Item]) -> datetime:
        """Return when an item was last edited. One that is only on a remote branch dates from its SOW's seal."""
        try:
            return datetime.fromtimestamp(os.lstat(f"{self.index.project.root}/{source.path}").st_mtime, UTC)
        except FileNotFoundError:
            return self.authority.project_files.sows[source.valid().sow].warrants[-1].claim.time

    def _candidate(self, source: ParsedFile[Item], rules: StopRules) -> Candidate:
        name, state, settings, at = source.name, self.index.state, self.settings, rules.now
        progress = state.progress(name)
        if name in state.running and not is_alive(self.index.project):
            died = ItemStatus("ready", "interrupted", "the engine died; the next tick takes it up", progress.attempts)
            return Candidate(source, died)
        over = self._ended(source, progress)
        if over:
            return Candidate(source, over)
        proposal = state.proposals[progress.proposal] if progress.proposal else None
        stale = self._current.stale(proposal) if proposal else None
        if proposal and stale and self._current.unfounded(proposal):  # the loop sends it back, with its attempt
            return Candidate(source, ItemStatus("waiting", "after", stale, progress.attempts))
        awaited = bool(progress.proposal) and not stale
        submission = self.submissions.get(name)
        submission = None if submission and submission.answer(self.index) else submission
        try:
            authorised, agent = self._authorise(source, at)
        except Refused as refusal:
            refused = status_of(name, refusal, state, (), settings, at, awaited=awaited)
            return Candidate(source, refused, refusal=refusal)
        contract = authorised.contract
        due = None
        if contract.item.schedule:
            due = occurrence(authorised, state, self.written(source), settings, at, awaited=awaited or bool(submission))
        holds = chain(self._holds(name, contract), rules.holds(name, contract, submitted=bool(submission)))
        found = status_of(
            name, authorised, state, holds, settings, at, due, awaited=awaited, submitted=bool(submission)
        )
        if stale:
            detail = found.detail or "it is to be redone"
            cause = "" if stale == detail else f", since {stale}"
            found = replace(found, detail=f"{detail}; its proposal is stale{cause}")
        if found.reason in _EXPLAINED and progress.last:
            said = self.index.order(progress.last)[1].evidence.conduct.message
            found = replace(found, detail=f"{found.detail}: {said}") if said else found
        return Candidate(source, found, authorised, agent, due=due, submission=submission)

    def _linked(self, candidate: Candidate) -> Candidate:
        """Name the open pull request of an item that awaits a decision or a merge."""
        status = candidate.status
        link = self.index.state.pulls.get(candidate.name) if status.reason in ("proposed", "merge") else None
        if not (link and link.state == "open"):
            return candidate
        detail = f"{status.detail}, or {link.url}" if status.state == "review" else f"approved; merge {link.url}"
        return replace(candidate, status=replace(status, detail=detail))

    def problems(self, candidates: list[Candidate]) -> list[Problem]:
        """Return every fault in a file, once."""
        in_files = (problem for source in self.authority.project_files.sources for problem in source.problems)
        refusals = (candidate.refusal for candidate in candidates if candidate.refusal)
        return sorted({*in_files, *(problem for refusal in refusals for problem in refusal.problems)})

    def _ended(self, source: ParsedFile[Item], progress: Progress) -> ItemStatus | None:
        undone = bool(progress.landed) and source.name in self._current.undone
        rewritten = bool(progress.pending and progress.terms and self._current.rewritten(source, progress.terms))
        return ended(source, progress, undone=undone, rewritten=rewritten)

    def _authorise(self, source: ParsedFile[Item], at: datetime) -> tuple[Authorised, str]:
        self._backlog.validate_after(source)
        authorised = self.authority.authorise(source, at)
        contract = authorised.contract
        if not self.settings.agents and (contract.item.by_hand or source.name in self.submissions):
            agent, why = next(iter(contract.sow.agents), ""), None  # judging takes no agent
        else:
            agent = agent_of(source, contract, self.settings)
            if contract.ontology.mode_of(contract.item):
                validate_agents(source, contract, self.settings)
            why = unenforceable(agent, self.settings, contract)
        why = why or obstacle(self.settings.fleet, contract.sow)
        if self.settings.forge and self.settings.forge.token_env in contract.sow.grants.env:
            why = (
                f"no run may see the forge's token; take {self.settings.forge.token_env} out of the SOW's `grants.env`"
            )
        if why:
            raise Refused("unenforceable", why)
        if not (contract.sow.grants.unsandboxed or self.settings.fleet) and self._sandbox_fault:
            raise Refused("no_sandbox", self._sandbox_fault)
        return authorised, agent

    def _holds(self, name: str, contract: Contract) -> Iterator[Hold]:
        state = self.index.state
        yield from self._chains.holds(name, contract)
        position, item = Position(contract.ontology, state.knowledge), contract.item
        yield from (Hold(*hold) for hold in position.holding(name, item.sow, contract.sow.goal, item.advances))

    @cached_property
    def submissions(self) -> dict[str, Submission]:
        """The commits that were submitted, by item."""
        return submitted(self.index.project)

    @cached_property
    def _current(self) -> Current:
        return Current(self.authority, self.index, self.settings, self.now)

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self._current, self._ended)

    @cached_property
    def _backlog(self) -> Backlog:
        return Backlog(self.authority.project_files, lambda name: bool(self.index.state.progress(name).closed))

    @cached_property
    def _sandbox_fault(self) -> str | None:
        try:
            open_sandbox(self.settings.path, unsandboxed=False)
        except MachineFault as fault:
            return str(fault)
        return None


def agent_of(source: ParsedFile[Item], contract: Contract, settings: Settings) -> str:
    """Choose the item's agent, or else the default if the SOW allows it, or else its first. Raises Refused."""
    permitted = contract.sow.agents
    usable = [name for name in permitted or settings.agents if name in settings.agents]
    agent = contract.item.agent or (settings.agent if settings.agent in usable else next(iter(usable), None))
    if agent is None:
        which = f" that the SOW allows ({', '.join(permitted)})" if permitted else ""
        raise Refused.invalid(Problem(SETTINGS, 1, f"there is no agent{which}; add one under `agents`"))
    if agent not in settings.agents:
        raise Refused.invalid(
            source.problem(("agent",), f"{SETTINGS} has no agent called {agent}; {nearest(agent, settings.agents)}")
        )
    if agent not in usable:
        raise Refused.invalid(source.problem(("agent",), f"the SOW allows only {', '.join(permitted)}"))
    return agent
