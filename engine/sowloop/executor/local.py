"""Run jobs on this machine: the checks on the base, the agent, and the evaluation of what it delivers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sowloop.agents import dispatch
from sowloop.agents.assignment import AgentResult, Assignment
from sowloop.agents.permissions.enforcement import reviewer_of, unreadable
from sowloop.agents.reviewer_prompt import for_reviewer
from sowloop.analysis import find_flags
from sowloop.checks.byproducts import without_byproducts
from sowloop.checks.merged import check_merged
from sowloop.checks.runner import CheckRunner
from sowloop.core.records.evidence import Change, Conduct, Evidence, Review
from sowloop.core.rules.independent import qualify
from sowloop.core.rules.verdict import decide, decide_on_base
from sowloop.executor.job import AgentOutput, AgentRequest, Executor, Job, JobControl
from sowloop.executor.journal import Ended, Journal, Unstored
from sowloop.executor.reviewing import review_from
from sowloop.executor.step import StepRunner, visible_checks
from sowloop.settings import Settings, for_attempt
from sowloop.store.blobs import Blobs
from sowloop.store.files import remove
from sowloop.store.project import Project
from sowloop.store.witness_loader import WitnessLoader
from sowloop.workspace.capture import MAX_NAMED
from sowloop.workspace.change import delivered, describe, unchanged
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager
from sowloop.workspace.session import Cancelled, Session


class LocalExecutor:
    """The `Executor` for this machine. Its threads share one set of workspaces and caches."""

    def __init__(self, workspaces: WorkspaceManager) -> None:
        self.workspaces = workspaces
        self._loader = WitnessLoader(workspaces.blobs)

    def reach(self, given_up: Callable[[], object]) -> None:
        """Return at once, since this machine is always within reach."""

    @contextmanager
    def take(self, job: Job, control: JobControl) -> Iterator["LocalSteps"]:
        """Open the job's environment, and yield its steps."""
        contract = self._loader.contract(job.start.terms)
        with RunEnvironment.for_start(self.workspaces, contract, job.start, control.cancel) as environment:
            yield LocalSteps(job, environment, control, Journal(self.workspaces.state, job))

    def salvage(self, job: Job) -> AgentOutput | None:
        """Return the agent's output from the job's journal, or else from the workspace that it left."""
        journal, blobs = Journal(self.workspaces.state, job), self.workspaces.blobs
        done = journal.work()
        if done or not journal.begun:
            return done
        contract = self._loader.contract(job.start.terms)
        denied_paths = unreadable(self.workspaces.settings, contract, job.allowed)
        with RunEnvironment.for_start(self.workspaces, contract, job.start) as environment:
            left = journal.left(environment)
            ended = journal.ending()
            if left and ended:
                return ended.stored(blobs, delivered(environment, *left, denied_paths))
            conduct = dispatch.salvage(job.run, journal.agent, blobs)
            if left:
                return AgentOutput(change=delivered(environment, *left, denied_paths), conduct=conduct)
        remove(journal.agent)  # it would go on as if its edits were there
        return AgentOutput(change=unchanged(job.start.base.tree, blobs), conduct=conduct)

    def finish(self, job: Job, *, suspended: bool) -> None:
        """Remove the job's journal."""
        Journal(self.workspaces.state, job).close(keep_agents=suspended)


@dataclass(frozen=True)
class LocalSteps:
    """The calls of one job, on this machine. A fleet's worker runs these too."""

    job: Job
    environment: RunEnvironment
    control: JobControl
    journal: Journal

    def baseline(self) -> Evidence:
        """Run `setup` and the checks on the base."""
        environment = self.environment
        if environment.contract.sow.setup:
            self.control.on_progress("setting up")
        setup = environment.set_up()
        runner = CheckRunner(environment, environment.base, on_progress=self.control.on_progress)
        if decide_on_base(environment.contract, setup, runner):
            runner.forget()  # someone will mend the cause, and it may be one that a digest can't show
        else:
            runner.remember()
        change = unchanged(environment.base, environment.blobs)
        conduct = Conduct(notes=environment.external.gaps)
        return Evidence(sandbox=environment.sandbox.name, change=change, conduct=conduct, setup=setup, runs=runner.runs)

    def act(self, request: AgentRequest, baseline: Evidence) -> AgentOutput:
        """Run the agent or the step that is asked for, and capture what it leaves."""
        work = self._act(request, baseline)
        still = (path for path in request.left_out if path not in work.change.changed)
        left_out = tuple(dict.fromkeys((*work.change.left_out, *still)))[:MAX_NAMED]
        return work.replace(change=work.change.replace(left_out=left_out))

    def judge(self, evidence: Evidence) -> Evidence:
        """Take each step of `EVALUATION`, and return the evidence with what they found."""
        runner = CheckRunner(self.environment, evidence.change.tree, evidence.runs, self.control.on_progress)
        runner.learn(evidence)
        for evaluate in EVALUATION:
            evidence = evaluate(evidence, runner, self)
        return evidence.replace(runs=runner.runs)

    def review(self, evidence: Evidence) -> tuple[Review, Conduct]:
        """Run the reviewing agent on the deliverable. Return its opinion and how its run ended. Raises Cancelled."""
        environment, tree, denied_paths = self.environment, evidence.change.tree, self._denied_paths
        settings = environment.workspaces.settings
        name = reviewer_of(settings)
        if not name:
            return Review(approves=False, message="no review: sowloop.yaml names no `reviewer`"), Conduct()
        outbox = not settings.agents[for_attempt(settings.agents, name, self.job.start.attempt)].built_in
        prompt = for_reviewer(environment.contract, evidence, environment.blobs, outbox=outbox)
        request = AgentRequest(agent=name, role="reviewer", prompt=prompt, tree=tree)
        self.control.on_progress(f"{name} is reviewing")
        # The job's journal stays the worker's, whose deliverable is what a crash must keep.
        with environment.session(tree, denied_paths=denied_paths) as session, environment.workspaces.scratch() as notes:
            result = self._dispatch(request, session, notes, evidence, None)
            left = delivered(environment, tree, session.capture(), denied_paths)
            self._scrub(session, left)
        if result.conduct.halt == "cancelled":
            raise Cancelled
        return review_from(environment, tree, result, left), result.conduct

    def recheck(self, given: Evidence, authors: tuple[str, ...] = ()) -> Evidence:
        """Run the checks on a proposal that has been merged onto the job's base."""
        return check_merged(self.environment, given, self.control.on_progress)

    @property
    def _denied_paths(self) -> tuple[str, ...]:
        return unreadable(self.environment.workspaces.settings, self.environment.contract, self.job.allowed)

    def _act(self, request: AgentRequest, baseline: Evidence) -> AgentOutput:
        environment = self.environment
        environment.litter.generated = request.generated
        step = None
        if request.step:
            step = StepRunner(environment, request.step, request.tree, baseline, self.control.on_progress)
        if not request.agent:
            work = AgentOutput(change=describe(environment, request.tree, self._denied_paths), conduct=Conduct())
        elif step and step.step.actor == "command":
            change, conduct = step.command(self._denied_paths)
            work = AgentOutput(change=change, conduct=conduct)
        else:
            work = self._run_agent(request, baseline, step)
            if request.role == "worker" and not work.conduct.halt:
                with suppress(Cancelled):  # the next check notices that too
                    work = work.replace(change=without_byproducts(environment, work.change))
        try:
            return work.replace(guarded=step.conclude(work.change, work.conduct)) if step else work
        except Cancelled:
            return work.replace(conduct=work.conduct.replace(halt="cancelled"))

    def _run_agent(self, request: AgentRequest, baseline: Evidence, step: StepRunner | None) -> AgentOutput:
        environment = self.environment
        if not request.resume:
            remove(self.journal.agent)
        self.control.on_progress(f"{request.agent} is working")
        with environment.session(request.tree, denied_paths=self._denied_paths) as session:
            self.journal.begin(session, request.tree)
            unstored = Unstored(environment.blobs)
            result = self._dispatch(request, session, self.journal.agent, baseline, step, unstored)
            ended = Ended(conduct=result.conduct, outbox=result.outbox, held=tuple(unstored.held))
            self.journal.note_ending(ended)
            change = delivered(environment, request.tree, session.capture(), self._denied_paths)
            work = ended.stored(environment.blobs, change)
            self.journal.end(work)  # before another run gets the workspace
            self._scrub(session, change)
        return work

    def _dispatch(
        self,
        request: AgentRequest,
        session: Session,
        journal: Path,
        baseline: Evidence,
        step: StepRunner | None,
        blobs: Blobs | None = None,
    ) -> AgentResult:
        environment, job = self.environment, self.job
        assignment = Assignment(
            run=job.run,
            item=job.start.terms.item,
            attempt=job.start.attempt,
            prompt=request.prompt,
            agent=request.agent,
            role=request.role,
            settings=environment.workspaces.settings,
            contract=step.contract if step else environment.contract,
            allowed=job.allowed,
            session=session,
            run_checks=partial(self._check_for_agent, session, request.tree, baseline, step),
            meter=self.control.meter,
            journal=journal,
            blobs=blobs or environment.blobs,
        )
        return dispatch.run_agent(assignment)

    def _scrub(self, session: Session, change: Change) -> None:
        if change.leaked and session.workspace.tree:  # an idle workspace would keep the secret on disk
            session.workspace.checkout(session.workspace.tree, self.environment.external.contents)

    def _check_for_agent(
        self, session: Session, given: str, baseline: Evidence, step: StepRunner | None
    ) -> tuple[bool, str]:
        """Run the visible checks for an agent that asks. They count for nothing: the deliverable is judged afresh."""
        environment, denied_paths = self.environment, self._denied_paths
        captured = session.capture()
        if captured.leaked:
            return False, f"These files hold a secret that you were lent; take it out: {', '.join(captured.leaked)}"
        change = describe(environment, environment.trees.edit(given, captured.changes), denied_paths)
        if change.barred:
            return False, f"These paths are out of scope: {', '.join(change.barred)}"
        if step:
            return step.check_for_agent(change, denied_paths)
        runner = CheckRunner(environment, change.tree, baseline.runs, self.control.on_progress, denied_paths)
        return visible_checks(runner, change)


def run_checks(evidence: Evidence, runner: CheckRunner, steps: LocalSteps) -> Evidence:
    """Run every check that the rules ask for. The runner keeps the runs."""
    ruling = decide(runner.environment.contract, evidence, runner)
    if any(grade.reason == "flaky" for grade in ruling.checks):
        runner.forget()
    elif ruling.verdict == "accepted" or evidence.independent:  # the next attempt reuses the qualifying runs
        runner.remember()
    return evidence


def analyze_diff(evidence: Evidence, runner: CheckRunner, steps: LocalSteps) -> Evidence:
    """Add the flags, if the work is going to be proposed."""
    if decide(runner.environment.contract, evidence, runner).then != "propose":
        return evidence
    return evidence.replace(flags=find_flags(runner, evidence.change))


def run_on_writers_fix(evidence: Evidence, runner: CheckRunner, steps: LocalSteps) -> Evidence:
    """Run the worker's own tests on the test writer's fix. One that fails there shows two readings of the task."""
    contract, written = runner.environment.contract, evidence.independent
    if not (written and written.fix) or decide(contract, evidence, runner).then != "propose":
        return evidence
    for tests in qualify(contract, written, runner):
        if runner.tree(tests.check, "with_written") != runner.deliverable:
            runner(tests.check, "writers_fix", 0)
    return evidence


def ask_reviewer(evidence: Evidence, runner: CheckRunner, steps: LocalSteps) -> Evidence:
    """Add the reviewer's opinion, if it is all that stands in the work's way, and run the tests that back it.

    An earlier objection whose tests still fail stands, and no reviewer is paid again.
    """
    contract = runner.environment.contract
    if contract.validation != "reviewer" or decide(contract, evidence, runner).reason != "reviewer_objects":
        return evidence
    if evidence.review:  # its tests have run on this tree, and a second set would take their place in the witness
        return evidence
    opinion, ended = steps.review(evidence.replace(runs=runner.runs))
    if ended.halt:  # the next run judges the same work again
        waiting = evidence.conduct.replace(halt=ended.halt, message=opinion.message, retry_at=ended.retry_at)
        evidence = evidence.replace(conduct=waiting)
    evidence = evidence.replace(review=opinion)
    runner.learn(evidence)
    decide(contract, evidence, runner)
    return evidence


def measure_coverage(evidence: Evidence, runner: CheckRunner, steps: LocalSteps) -> Evidence:
    """Add which changed statements the checks run and which planted faults they catch, if the work is proposed."""
    if decide(runner.environment.contract, evidence, runner).then != "propose":
        return evidence
    from sowloop.analysis.measures.measurement import Measurement  # its patterns are slow to compile

    return evidence.replace(measures=Measurement(runner, evidence).take())


EVALUATION = (run_checks, analyze_diff, run_on_writers_fix, ask_reviewer, measure_coverage)
"""The steps of the stage "evaluate", in order. On a fleet, one worker takes and signs all of it."""

OpenExecutor = Callable[[Project, Settings], AbstractContextManager[Executor]]
"""Opens an executor. The scheduler does so for its first job, and again when the settings change."""


@contextmanager
def on_this_machine(project: Project, settings: Settings) -> Iterator[Executor]:
    """Open the local executor."""
    with WorkspaceManager.of(project, settings) as workspaces:
        yield LocalExecutor(workspaces)
