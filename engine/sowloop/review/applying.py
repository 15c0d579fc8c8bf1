"""The last stage of a work order, "land": carry out an owner's signed decisions, wherever they were signed.

Each approval is validated, checked together with the others, checked again if the branch has moved, and made into a
commit. `landing` then puts that commit on the branch. The caller publishes whatever the outcomes say has landed.
"""

import logging
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from sowloop.checks.runner import OnProgress
from sowloop.core.errors import Denied, SowloopError
from sowloop.core.records.kinds import Base, Decision, Delta, Landing, Stacked
from sowloop.core.records.warrant import Choice, Warrant
from sowloop.core.state.project_files import ProjectFiles
from sowloop.core.text import abbreviate, slug
from sowloop.log.writer import LogWriter, authority_over, log_seals
from sowloop.review import batch, landing
from sowloop.review.checkout import checkout_of, require_room
from sowloop.review.combination import Combination
from sowloop.review.commit import commit, commit_message, with_governed
from sowloop.review.deltas import taken
from sowloop.review.edits import Edits, Where
from sowloop.review.markdown import write_description
from sowloop.review.pending_base import pending_base
from sowloop.review.plans import require_whole
from sowloop.review.queue import Pending, pending
from sowloop.review.recheck import recheck
from sowloop.review.stack import bottom_first, merge_work, unlanded
from sowloop.review.staleness import Current
from sowloop.review.summary import WorkOrderSummary
from sowloop.store.attributes import as_stored, attributes_of
from sowloop.store.project_files import current_project_files
from sowloop.store.ssh import verify_with_ssh_keygen
from sowloop.store.upstream import upstream_of
from sowloop.workspace.manager import WorkspaceManager


@dataclass(frozen=True)
class DecisionOutcome:
    """The result of one signed decision: its record, or the error that stopped it."""

    choice: Choice
    proposal: Pending | None  # None if this log has no such work order
    result: Decision | SowloopError
    published: bool = False  # the loop has a forge, where it opens the pull request itself

    @property
    def says(self) -> str:
        """A sentence that tells a person what happened."""
        result, choice = self.result, self.choice
        order = self.proposal.order if self.proposal else None
        if isinstance(result, SowloopError) or not order:
            return f"{order.item if order else choice.proposal[:12]} was not {choice.outcome}: {result}"
        if not result.landing:
            return f"Declined {order.item}."
        part = taken(order.deltas, choice.deltas)
        where = f"commit {result.landing.commit[:12]} on {result.landing.branch}"
        said = f"Approved {order.item}{' in part' * bool(part)}: {where}. {part}".strip()
        if any(delta.action == "close" for delta in order.deltas) and not result.closed:
            return f"{said} The item stays open."
        then = (
            "The next tick publishes it as a pull request." if self.published else "Push it, and open a pull request."
        )
        return f"{said} {then}" if result.landing.pending else said


@dataclass(frozen=True)
class _SignedChoice:
    warrant: Warrant
    choice: Choice
    proposal: Pending
    deltas: list[Delta]

    @property
    def has_code(self) -> bool:
        return any(delta.kind == "code" for delta in self.deltas)

    @property
    def takes_the_work(self) -> bool:
        return any(delta.kind == "code" or delta.action == "close" for delta in self.deltas)

    def outcome(self, result: Decision | SowloopError) -> DecisionOutcome:
        return DecisionOutcome(self.choice, self.proposal, result)


def carry_out(
    writer: LogWriter, warrants: Sequence[Warrant], on_progress: OnProgress | None = None
) -> list[DecisionOutcome]:
    """Apply each decision whole or not at all. Approvals land in the order given, but a stack bottom first."""
    with writer.index:
        writer.signer()  # find out now if this is not the loop's machine
    with landing.deciding(writer.project):
        _resume(writer)
        return _carry_out(writer, warrants, on_progress)


def finish_interrupted(writer: LogWriter) -> None:
    """Finish the approvals that a crash cut short, unless others are under way."""
    if any(writer.project.state.glob("approving*")):
        with landing.deciding(writer.project, wait=False) as alone:
            if alone:
                _resume(writer)


def _resume(writer: LogWriter) -> None:
    """Finish an approval that a crash cut short, and the rest of its batch. The caller holds the `deciding` lock."""
    landing.resume(writer)
    if batch.note_of(writer.project).exists():
        for outcome in _carry_out(writer, batch.unfinished(writer), None):
            logging.getLogger("sowloop").warning("finishing an interrupted batch: %s", outcome.says)


def _carry_out(writer: LogWriter, warrants: Sequence[Warrant], on_progress: OnProgress | None) -> list[DecisionOutcome]:
    with ExitStack() as stack:
        decisions = _Decisions(writer, stack, on_progress)
        outcomes = [replace(each, published=bool(decisions.settings.forge)) for each in decisions.run(warrants)]
    batch.note_of(writer.project).unlink(missing_ok=True)
    return outcomes


@dataclass
class _Decisions:
    """The decisions that are carried out together, under one hold of the approval lock."""

    writer: LogWriter
    stack: ExitStack
    on_progress: OnProgress | None
    landed: list[_SignedChoice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.project, self.index = self.writer.project, self.writer.index
        self.settings = self.project.settings()
        self._refresh(current_project_files(self.project, self.settings))
        self.protected = upstream_of(self.project.git, self.settings.branch) is not None

    def _refresh(self, project_files: ProjectFiles) -> None:
        log_seals(project_files, self.writer)  # a revocation may have come from elsewhere
        self.project_files = project_files
        authority = authority_over(project_files, self.index)
        self.current = Current(authority, self.index, self.settings, self.writer.clock())

    @cached_property
    def workspaces(self) -> WorkspaceManager:
        return self.stack.enter_context(WorkspaceManager.of(self.project, self.settings))

    def run(self, warrants: Sequence[Warrant]) -> Iterator[DecisionOutcome]:
        approvals: dict[str, _SignedChoice] = {}
        for warrant in warrants:
            choice, proposal = warrant.subject(Choice), None
            try:
                with self.index as index:
                    index.keyring.verify(warrant, verify_with_ssh_keygen)
                proposal = Pending(*self.index.order(choice.proposal))
                if proposal.id != choice.proposal or proposal.id in approvals:
                    raise Denied("a proposal is decided once, and by its own id")
                signed = self._validate(warrant, choice)
                if signed.deltas:
                    merge_work(
                        self.project, proposal.order, proposal.order.start.base.tree
                    )  # a damaged one must stop no other
                    approvals[choice.proposal] = signed
                else:
                    decision = Decision(warrant=warrant.text, item=proposal.order.item)
                    self.writer.append(decision)
                    yield signed.outcome(decision)
            except SowloopError as error:
                yield DecisionOutcome(choice, proposal, error)
        stacks = {id: signed.proposal.order.start.base.stack for id, signed in approvals.items()}
        waiting = [approvals[id] for id in bottom_first(stacks)]
        base = self.project.base(self.settings.branch).tree if waiting else ""
        while waiting:
            for outcome in self._approve_until_refused(base, list(waiting)):
                waiting.remove(approvals[outcome.choice.proposal])
                yield outcome

    def _validate(self, warrant: Warrant, choice: Choice) -> _SignedChoice:
        """Refuse now what is stale, or what the log would refuse, before a check is run or a branch is moved."""
        with self.index as index:
            proposal = pending(index, choice.proposal)
            awaiting = index.state.proposals[proposal.id]
            signed = _SignedChoice(warrant, choice, proposal, index.state.chosen(awaiting, choice))
            why = signed.deltas and self.current.stale(awaiting)
            if why:
                raise Denied(
                    f"it is stale: {why}. Put that right or decline it; `sowloop status` says where its item stands"
                )
            require_whole(proposal.order.deltas, signed.deltas)
            return signed

    def _below(self, signed: _SignedChoice) -> list[Stacked]:
        with self.index as index:
            return unlanded(index.state, signed.proposal.order.start.base.stack)

    def _out_of_order(self, signed: _SignedChoice, before: Iterable[_SignedChoice] = ()) -> Denied | None:
        """Return the error for a proposal that is built on one which is neither approved nor about to be."""
        coming = {each.proposal.id for each in before if each.takes_the_work}
        with self.index as index:
            stack = signed.proposal.order.start.base.stack
            lacking = [below for below in stack if index.state.standing(below) in ("open", "gone")]
            missing = [below for below in lacking if below.proposal not in coming]
            if not missing:
                return None
            said = f"it is built on {abbreviate([below.item for below in missing])}, which must be approved first"
            if any(index.state.standing(below) == "gone" for below in missing):
                return Denied(f"{said}; the next tick rebuilds it once that work has been redone")
        names = shlex.join([*(below.item for below in lacking), signed.proposal.order.item])
        return Denied(f"{said}. To approve the whole stack: `sowloop approve {names}`")

    def _approve_until_refused(self, base: str, waiting: list[_SignedChoice]) -> Iterator[DecisionOutcome]:
        """Approve in order, and stop at a refusal: the rest then form a new combination, which must be checked."""
        for position, signed in enumerate(waiting):
            early = self._out_of_order(signed, waiting[:position])
            if early:
                yield signed.outcome(early)
                return
        chosen = {signed.proposal.id: signed.proposal for signed in (*self.landed, *waiting) if signed.has_code}
        unmerged = dict.fromkeys(below.proposal for signed in waiting for below in self._below(signed))
        code = [*(Pending(*self.index.order(id)) for id in unmerged if id not in chosen), *chosen.values()]
        try:
            combination = Combination.of(self.project, base, code if len(chosen) > 1 else [])
            places = self._check_batch(combination, waiting)
            culprit, why = (not places and combination.breaker(self.workspaces, self.on_progress)) or (None, "")
        except SowloopError as error:
            yield from (signed.outcome(error) for signed in waiting)
            return
        blamed = next((signed for signed in waiting if signed.proposal == culprit), None)
        if blamed:
            yield blamed.outcome(Denied(f"{why}. To have it redone, decline it"))
            return
        for signed in waiting:
            rivals = combination.rivals(signed.proposal)
            try:
                if rivals and self.protected:
                    raise Denied("it can be redone once the other has been merged")
                yield signed.outcome(self._approve(signed, places.get(signed.proposal.id)))
                self.landed.append(signed)
            except SowloopError as error:
                if rivals:
                    error = Denied(f"it conflicts with {abbreviate(rivals)}; {error}")
                elif signed.proposal.id in places and self.landed:
                    error = Denied(f"{error}. Those before it were checked only together with it, so test the branch")
                yield signed.outcome(error)
                if signed.proposal in combination.members:
                    return

    def _check_batch(self, combination: Combination, waiting: list[_SignedChoice]) -> dict[str, batch.Place]:
        """Check the members at once, where they would each need a recheck. Empty unless all hold, and all can land."""
        tip, members = self.project.base(self.settings.branch), combination.members
        behind = any(
            one.order.start.base.tree != tree
            for one, tree in zip(members, [tip.tree, *combination.trees], strict=False)
        )
        if self.protected or self.landed or len(members) < 2 or not behind or combination.base != tip.tree:
            return {}
        coming = [signed for signed in waiting if signed.proposal in members]
        if not self._can_all_land(coming, tip, combination.trees[-1]):
            return {}
        if self.on_progress:
            self.on_progress(f"checking {len(members)} proposals at once")
        places = batch.check_batch(self.writer, self.workspaces, tip, combination)
        if places:
            batch.begin(self.project, (signed.warrant for signed in coming))
        return places

    def _can_all_land(self, coming: list[_SignedChoice], tip: Base, tree: str) -> bool:
        """Say whether nothing is known that would stop a batch halfway, on a tree that no check has seen."""
        moves = [delta.target for signed in coming for delta in signed.deltas if delta.kind == "state"]
        try:
            self._require_storable(tip.tree, tree)
            checkout = checkout_of(self.project, self.settings.branch)
            if checkout:
                require_room(checkout, tip.commit, with_governed(self.project, tree, tip.commit))
            for signed in coming:
                self._edits(signed, tip, checkout)
        except Denied:
            return False
        return len(moves) == len(set(moves))

    def _edits(self, signed: _SignedChoice, onto: Base, checkout: Path | None) -> Edits:
        where: Where = "here" if checkout == self.project.root else "apart"
        edits = Edits(self.project, onto.commit, "pending" if self.protected else where)
        edits.plan(self.index, signed.proposal, signed.deltas, self.project_files.items[signed.proposal.order.item])
        return edits

    def _approve(self, signed: _SignedChoice, place: batch.Place | None) -> Decision:
        project, proposal, item = self.project, signed.proposal, signed.proposal.order.item
        early = self._out_of_order(signed)
        if early:
            raise early
        onto = pending_base(self.index, project.base(self.settings.branch), proposal.order.start.base.stack)
        tree, rechecked = self._tree_to_land(signed, onto, place)
        # Checks take time, in which the item may have been edited, a seal revoked or a state moved.
        self._refresh(current_project_files(project, self.settings, fetch=False, known=self.project_files))
        self._validate(signed.warrant, signed.choice)
        self._require_storable(onto.tree, tree)
        branch = f"sowloop/{slug(item)}-{proposal.id[:8]}" if self.protected else self.settings.branch
        checkout = None if self.protected else checkout_of(project, branch)
        here, edits = checkout == project.root, self._edits(signed, onto, checkout)
        code = with_governed(project, tree, onto.commit)
        supplied = proposal.order.start.supplied
        author = supplied.author if supplied else ""
        message = commit_message(proposal, signed.warrant.signature.key.fingerprint)
        made = commit(project, message, code, onto.commit, edits.committed, author)
        if checkout:
            require_room(checkout, onto.commit, code if here else made)
        decision = Decision(
            warrant=signed.warrant.text,
            item=item,
            closed=edits.closed,
            recheck=rechecked,
            landing=Landing(commit=made, parent=onto.commit, tree=tree, branch=branch, pending=self.protected),
        )
        plan = landing.Plan(
            proposal=proposal.id,
            decision=decision,
            checkout=str(checkout or ""),
            code=code if here else made,
            written=tuple(edits.written),
            staged=edits.staged,
        )
        if self.protected:
            project.keep(made)  # to know it by when it is merged, though its branch be deleted
            write_description(project, WorkOrderSummary.of(self.index, proposal), signed.choice.deltas)
        landing.land(self.writer, plan)
        return decision

    def _require_storable(self, base: str, tree: str) -> None:
        """Refuse a file that git would have stored otherwise. The owner's own attributes may name a filter too."""
        trees = self.project.trees
        files = trees.files(tree)
        written = [path for path in trees.changed(base, tree) if path in files]
        filtered = attributes_of(self.project.git, written, "filter")
        paths = sorted({*filtered, *trees.changed(tree, as_stored(trees, base, base, tree).tree)})
        if paths:
            raise Denied(
                f"under its attributes, git would not store {abbreviate(paths)} as the proposal has it."
                " Decline it, or change the attributes"
            )

    def _tree_to_land(self, signed: _SignedChoice, onto: Base, place: batch.Place | None) -> tuple[str, str | None]:
        """Return the tree to land and, if the work order did not judge that tree, the id of the record that does."""
        if not any(delta.kind == "code" or delta.needs_code for delta in signed.deltas):
            return onto.tree, None
        if onto.tree == signed.proposal.order.start.base.tree:
            return merge_work(self.project, signed.proposal.order, onto.tree), None
        if place and place.onto == onto.tree:
            return place.tree, place.recheck
        return recheck(self.writer, self.workspaces, signed.proposal, onto, self.on_progress)
