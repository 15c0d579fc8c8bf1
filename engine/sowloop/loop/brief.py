"""Where an attempt starts from, and what its agent is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from sowloop.context import knowledge
from sowloop.context.prompt import Briefing, compose, for_step
from sowloop.harness.permissions.enforcement import unreadable
from sowloop.ledger.ledger import Ledger
from sowloop.model.contract import Contract
from sowloop.model.evidence import Evidence
from sowloop.model.ontology.modes import Mode
from sowloop.model.ontology.records import StepTaken
from sowloop.model.records import WorkOrder
from sowloop.runner.job import Brief, Job
from sowloop.settings import Settings
from sowloop.settings.agents import for_attempt
from sowloop.store.trees import Conflict
from sowloop.store.witnessed import Witnessed


@dataclass(frozen=True)
class Briefer:
    job: Job
    contract: Contract
    baseline: Evidence
    ledger: Ledger
    settings: Settings

    def brief(self, agent: str) -> Brief:
        project, base, agents = self.ledger.project, self.job.start.base.tree, self.settings.agents
        with self.ledger as ledger:
            progress = ledger.fold.progress(self.job.start.terms.item)
            background = knowledge.background(self.contract, ledger.fold, project.trees, base, self.settings)
        fresh = project.trees.write(base, self.contract.files)
        tree = self._carried(self._order(progress.kept), fresh)
        baseline, previous = self.baseline, self._order(progress.judged)
        if self._withholds:
            baseline, previous = baseline.but(runs=()), previous and _without_output(previous)
        briefing = Briefing(
            self.contract,
            baseline,
            previous=previous,
            carried=tree != fresh,
            word=progress.word,
            background=background,
            outbox=not agents[for_attempt(agents, agent, self.job.start.attempt)].built_in,
        )
        resume = self._takes_up(self._order(progress.last), tree, fresh)
        return Brief(agent=agent, prompt=compose(briefing, project.blobs), tree=tree, resume=resume)

    def for_step(self, mode: Mode, name: str, earlier: Sequence[StepTaken]) -> Brief:
        brief = self.brief(mode.steps[name].agent or self.job.start.agent)
        if self._withholds:
            earlier = [taken.but(detail=None) for taken in earlier]
        return brief.but(prompt=for_step(brief.prompt, mode, name, earlier, self.ledger.project.blobs))

    @property
    def _withholds(self) -> bool:
        """Checks and guards run with the closed paths present, so what they print could quote one."""
        return bool(unreadable(self.settings, self.contract, self.job.allowed))

    def _carried(self, kept: WorkOrder | None, fresh: str) -> str:
        """The last deliverable that was in scope, on today's base. If it no longer merges, the agent starts afresh."""
        if kept is None:
            return fresh
        project, trees = self.ledger.project, self.ledger.project.trees
        work = Witnessed(project.blobs).deliverable(trees, kept.start.base, kept.evidence.change)
        try:
            tree = trees.merge(trees.write(kept.start.base.tree, self.contract.files), fresh, work)
        except Conflict:
            return fresh
        # The scope may have narrowed since, and the agent may have no way to undo what it may not touch.
        outside = [path for path in trees.changed(fresh, tree) if not self.contract.writable(path)]
        return trees.graft(tree, fresh, outside)

    def _takes_up(self, last: WorkOrder | None, tree: str, fresh: str) -> bool:
        """An agent can go on where it stopped only with the same task, and the very tree that it left."""
        if last is None or not last.ruling.suspends or last.start.terms.revision != self.job.start.terms.revision:
            return False
        change = last.evidence.change
        return tree == (change.tree if change.edited else fresh)

    def _order(self, id: str | None) -> WorkOrder | None:
        return self.ledger.order(id)[1] if id else None


def _without_output(order: WorkOrder) -> WorkOrder:
    grades = tuple(grade.but(notes=()) for grade in order.ruling.checks)
    return order.but(evidence=order.evidence.but(runs=()), ruling=order.ruling.but(checks=grades))
