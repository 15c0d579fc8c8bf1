"""Tell whether a proposal is still wanted and allowed. Every command that lists, shows or approves one asks here.

Nothing of this is logged. It is worked out from the item, the terms and the branch as they are now, so a proposal is
good again once the cause has been put right, unless the loop has redone the work by then.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self, get_args

from msgspec.structs import replace

from sowloop.core.errors import BadEvidence, BadUsage, MachineFault
from sowloop.core.globs import matches
from sowloop.core.records.kinds import Base, Stacked, Terms, WorkOrder
from sowloop.core.rules.independent import GRADE
from sowloop.core.state.authority import Authorised, Authority, Refused
from sowloop.core.state.fold import Proposal
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.check import Check
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item, Validation
from sowloop.core.text import abbreviate
from sowloop.log.index import LogIndex
from sowloop.log.writer import authority_over
from sowloop.review.landed import undone
from sowloop.settings import Settings
from sowloop.store.attributes import as_stored
from sowloop.store.clock import now
from sowloop.store.git import GitFailed
from sowloop.store.project_files import current_project_files
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class Current:
    """The items, the terms and the branch as they are now, against which proposals are checked."""

    authority: Authority
    index: LogIndex
    settings: Settings
    now: datetime

    @classmethod
    def of(cls, index: LogIndex) -> Self | None:
        """Read them. Return None where there are no settings, as in a clone, or no git: nothing is approved there."""
        try:
            settings = index.project.settings()
            project_files = current_project_files(index.project, settings, fetch=False)
        except (BadUsage, MachineFault):
            return None
        return cls(authority_over(project_files, index), index, settings, now())

    @cached_property
    def base(self) -> Base | None:
        """The tip of the branch. None if the branch is gone, which the loop and `approve` report."""
        try:
            return self.index.project.base(self.settings.branch)
        except BadUsage:
            return None

    @cached_property
    def undone(self) -> set[str]:
        """The closed items whose change is no longer on the branch."""
        try:
            return undone(self.index, self.settings.branch)
        except BadUsage:
            return set()

    def stale(self, proposal: Proposal) -> str | None:
        """Return why the proposal can't be approved now, or None if it can."""
        return self._objection(proposal) or self.unfounded(proposal)

    def unfounded(self, proposal: Proposal) -> str | None:
        """Return what has become of a proposal below this one, if that is the only thing against it."""
        if not proposal.stack or self._objection(proposal):
            return None
        with self.index:  # not kept in `_answers`, since the loop replaces proposals between two scans
            lapsed = ((below.item, self.lapsed(below)) for below in proposal.stack)
            return next((f"it is built on a proposal of {item} that {why}" for item, why in lapsed if why), None)

    def lapsed(self, below: Stacked) -> str | None:
        """Return why no work may stand on a proposal any more, as the end of "a proposal that ...". Hold the lock."""
        state, source = self.index.state, self.authority.project_files.items.get(below.item)
        standing, terms = state.standing(below), state.progress(below.item).terms
        if standing == "open":
            return "is stale" if self._objection(state.proposals[below.proposal]) else None
        if standing == "gone":
            return "was declined or redone"
        if standing == "pending" and source and source.form and terms:
            return "is no longer wanted" if source.form.status == "dropped" or self.rewritten(source, terms) else None
        return "is no longer on the branch" if below.item in self.undone else None

    def _objection(self, proposal: Proposal) -> str | None:
        if proposal.id not in self._answers:
            try:
                with self.index:
                    self._answers[proposal.id] = next(self._objections(proposal), None)
            except Refused as refusal:
                self._answers[proposal.id] = str(refusal)
            except (BadEvidence, BadUsage, GitFailed) as fault:  # one bad proposal stops no other work
                self._answers[proposal.id] = f"its evidence is damaged: {fault}"
        return self._answers[proposal.id]

    def rewritten(self, source: ParsedFile[Item], terms: Terms) -> bool:
        """Say whether an item now asks for something else than under these terms. Another spelling does not count."""
        if not source.form or source.revision == terms.revision:
            return False
        try:
            before = self._loader.item(terms).form
        except BadEvidence:  # an audit reports it
            return True
        ignored = {"title", "priority", "status"}
        return not before or before.model_dump(exclude=ignored) != source.form.model_dump(exclude=ignored)

    def _objections(self, proposal: Proposal) -> Iterator[str]:
        terms, source = proposal.terms, self.authority.project_files.items.get(proposal.terms.item)
        if self.index.state.revoked(proposal):
            yield "its seal has been revoked"
        if source is None:
            yield "its item has been deleted from backlog/"
            return
        if source.form and source.form.status != "open":
            yield f"its item has been marked {source.form.status}"
        if self.rewritten(source, terms):
            yield "its item has been rewritten"
        today = self.authority.authorise(source, self.now)
        reverted = [other for other in today.contract.item.after if other in self.undone]
        if reverted:
            yield f"it comes after {abbreviate(reverted)}, whose change is no longer on the branch"
        if proposal.commit in self._purged:
            yield f"the commit that it was made on, {proposal.commit[:12]}, is no longer in the repository"
        if any(getattr(today.terms, part) != getattr(terms, part) for part in ("sow_text", "hidden", "ontology")):
            yield from _tightened(self._order(proposal), self._loader.contract(terms), today)
        denied = self.settings.permissions.denied_paths()
        if denied:
            edited = self._order(proposal).evidence.change.edited
            barred = [path for path in edited if any(matches((glob,), path) for glob in denied)]
            if barred:
                yield f"this machine's permissions now deny {abbreviate(barred)}"
        paths = self._stored_otherwise(proposal)
        if paths:
            yield f"under the branch's .gitattributes, git would not store {abbreviate(paths)} as the proposal has it"

    def _stored_otherwise(self, proposal: Proposal) -> list[str]:
        """Return the paths that git would now convert: the work predates conversion, or the attributes changed."""
        trees, base = self.index.project.trees, self.base
        if not (base and self._attributes):
            return []
        then = trees.without_governed(proposal.commit)
        if proposal.rules > 1 and (then == base.tree or trees.attribute_files(then) == self._attributes):
            return []
        order = self._order(proposal)
        tree = self._loader.deliverable(trees, order.start.base, order.evidence.change)
        start = trees.graft(tree, order.start.base.tree, order.evidence.change.edited)
        return list(trees.changed(tree, as_stored(trees, base.tree, start, tree).tree))

    def _order(self, proposal: Proposal) -> WorkOrder:
        return self.index.order(proposal.id)[1]

    @cached_property
    def _answers(self) -> dict[str, str | None]:
        return {}

    @cached_property
    def _loader(self) -> WitnessLoader:
        return WitnessLoader(self.index.project.blobs)

    @cached_property
    def _purged(self) -> set[str]:
        return self.index.project.trees.lacking({each.commit for each in self.index.state.proposals.values()})

    @cached_property
    def _attributes(self) -> object:
        return self.base and self.index.project.trees.attribute_files(self.base.tree)


def _tightened(order: WorkOrder, old: Contract, today: Authorised) -> Iterator[str]:
    """Yield what today's terms ask of the work that the old ones didn't. A new budget, grant or date asks nothing."""
    new, changed = today.contract, order.evidence.change.changed
    sow = f"the SOW {today.terms.sow}"
    forbidden = [path for path in changed if not new.writable(path)]
    if forbidden:
        yield f"{sow} no longer lets work change {abbreviate(forbidden)}"
    passed, due = _checks(old, changed), _checks(new, changed)
    hidden = {name for name, _ in set(today.terms.hidden) - set(order.start.terms.hidden)}
    unmet = [check.id for check in due if check not in passed or hidden.intersection(check.hidden)]
    if unmet:
        yield f"it was not judged by today's check {abbreviate(unmet)}"
    unchecked = [path for path in changed if not (new.is_prose(path) or _covers(due, path))]
    not_prose = [path for path in unchecked if old.is_prose(path)]
    if not_prose:
        yield f"{sow} no longer lists {abbreviate(not_prose)} as prose"
    uncovered = [path for path in unchecked if _covers(passed, path)]
    if uncovered:
        yield f"no check covers {abbreviate(uncovered)} any more"
    moved = [path for path in changed if old.is_test(path) != new.is_test(path)]
    if moved:
        yield f"{sow} has changed whether {abbreviate(moved)} is a test"
    if new.sow.setup != old.sow.setup:
        yield f"{sow} has another `setup`"
    if new.sow.services != old.sow.services:
        yield f"{sow} has other `services`"
    if get_args(Validation).index(new.validation) > get_args(Validation).index(old.validation):
        yield f"{sow} now asks for `validation: {new.validation}`"
    was, mode = old.sow.independent_tests, new.sow.independent_tests
    unratified = (was, mode) == ("blind", "ratified") and any(grade.id == GRADE for grade in order.ruling.checks)
    if new.needs_test_writer and changed and (was == "off" or unratified):
        yield f"{sow} now asks for `independent_tests: {mode}`"
    if new.sow.agents and order.start.agent not in new.sow.agents:
        yield f"{sow} no longer allows the agent {order.start.agent}"
    if new.sow.checked_by == "another_worker" and old.sow.checked_by != "another_worker":
        yield f"{sow} now has another worker run the checks"


def _checks(contract: Contract, changed: tuple[str, ...]) -> list[Check]:
    """Return the sealed checks of a change, without the fields that can't turn a pass into a failure."""
    checks = contract.checks_for(changed)
    return [replace(check, timeout=0, violated_by=None) for check in checks if check.origin != "item"]


def _covers(checks: list[Check], path: str) -> bool:
    return any(matches(check.covers, path) for check in checks)
