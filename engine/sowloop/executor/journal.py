"""Write down a running job's work and spending, so that both outlast a crash of the engine."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from sowloop.agents.diagnosis import Diagnosis, diagnose
from sowloop.agents.trace import TRACE, TraceStep, read_steps
from sowloop.core.encoding import Record, digest
from sowloop.core.errors import BadEvidence
from sowloop.core.records.evidence import Change, Conduct, IndependentTests, Run
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.usage import Meter, Usage
from sowloop.executor.job import AgentOutput, Job
from sowloop.log.index import LogIndex
from sowloop.store.blobs import Blobs
from sowloop.store.files import remove
from sowloop.workspace.capture import Captured
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.folder import Workspace
from sowloop.workspace.session import Session, lent_file


def folder_of(state: Path, item: str) -> Path:
    """Return the folder of an item's journal."""
    return state / "runs" / digest(item.encode())[:16]


class Unstored(Blobs):
    """Takes an agent's blobs and only holds them, so that its end is in the journal before any slow write."""

    def __init__(self, blobs: Blobs) -> None:
        super().__init__(blobs.folder)
        self.held: list[bytes] = []

    def put(self, data: bytes) -> str:
        """Hold the data, and return the digest that it will be stored under."""
        self.held.append(data)
        return digest(data)


class Ended(Record):
    """How an agent's run ended, with the content of its outbox and of every blob that its conduct names."""

    conduct: Conduct
    outbox: bytes
    held: tuple[bytes, ...]

    def stored(self, blobs: Blobs, change: Change) -> AgentOutput:
        """Store the blobs, and return the agent's output."""
        for data in self.held:
            blobs.put(data)
        return AgentOutput(change=change, conduct=self.conduct, outbox=blobs.put(self.outbox) if self.outbox else None)


class Journal:
    """The files in which one job notes its workspace, its agent's trace and its output."""

    def __init__(self, state: Path, job: Job) -> None:
        self._item = folder_of(state, job.start.terms.item)
        self._run = self._item / job.run[:16]
        self.receipts = self._run.with_suffix(".receipts")  # beside it, since each step of a mode begins it afresh
        self.tests = self._run.with_suffix(".tests")  # the independent tests; empty while the first writer works
        self.working = self._run.with_suffix(".working")  # exists once the writer is done, and the worker may start
        self.remote = self._run / "remote"  # a coordinator's notes on work that is being done elsewhere
        self.agent = self._item / "agent"  # the agent's own files, which pass from one run of an item to the next
        self.trace = self.agent / TRACE

    @property
    def begun(self) -> bool:
        """Whether the job has started an agent."""
        return self._run.exists()

    def begin(self, session: Session, given: str) -> None:
        """Note the workspace and the tree that an agent is about to be given."""
        self.agent.mkdir(parents=True, exist_ok=True)
        remove(self._run)
        self._run.mkdir()
        session.add_secrets({})  # the next engine may have other variables, and the granted files may change
        session.workspace.save(self._run / "workspace")
        noted = {"tree": given, "mounted": sorted(session.mounted), "generated": session.capturer.litter.generated}
        (self._run / "given").write_text(json.dumps(noted))

    def note_ending(self, ended: Ended) -> None:
        """Note that the agent has come to its end, so that no crash from here on has it run again."""
        (self._run / "ended").write_bytes(ended.encode())

    def ending(self) -> Ended | None:
        """Return how the agent ended, if it did."""
        try:
            return Ended.decode((self._run / "ended").read_bytes())
        except (FileNotFoundError, BadEvidence):
            return None

    def end(self, work: AgentOutput) -> None:
        """Keep the agent's output, which makes its workspace needless."""
        (self._run / "work").write_bytes(work.encode())
        (self._run / "workspace").unlink()

    def keep_trace(self, name: str | None, blobs: Blobs) -> None:
        """Keep a trace from another machine, from which a suspended agent goes on with its conversation."""
        if name:
            self.agent.mkdir(parents=True, exist_ok=True)
            self.trace.write_bytes(blobs.get(name))

    def work(self) -> AgentOutput | None:
        """Return what the agent delivered, if it came to its end."""
        try:
            return AgentOutput.decode((self._run / "work").read_bytes())
        except (FileNotFoundError, BadEvidence):
            return None

    def left(self, environment: RunEnvironment) -> tuple[str, Captured] | None:
        """Return the tree that the agent was given and what it had done to it, if its workspace is still there."""
        try:
            given = json.loads((self._run / "given").read_text())
            if not environment.trees.holds(given["tree"]):
                return None
            workspace = Workspace.load(self._run / "workspace", environment.trees)
        except (FileNotFoundError, ValueError):
            return None
        environment.litter.generated = tuple(given.get("generated", ()))
        lent = json.loads(lent_file(workspace).read_text()) if lent_file(workspace).exists() else {}
        return given["tree"], environment.capturer(workspace, lent).capture(given["mounted"])

    def close(self, *, keep_agents: bool) -> None:
        """Remove the journal. With `keep_agents`, the agent's own files stay for its next run."""
        for path in (self.receipts, self.tests, self.working):
            remove(path)
        remove(self._run if keep_agents else self._item)


@dataclass(frozen=True)
class Receipts:
    """A meter that also keeps a file: an empty line before each call, and a line with its usage after it."""

    path: Path
    meter: Meter

    def allows(self) -> bool:
        """Ask the meter, and note a call that is about to be made."""
        allowed = self.meter.allows()
        if allowed:
            self._write(b"")
        return allowed

    def charge(self, usage: Usage) -> None:
        """Charge the meter, and note what the call cost."""
        self.meter.charge(usage)
        self._write(usage.encode())

    def _write(self, line: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(line + b"\n")


def unaccounted(path: Path, accounted: Usage) -> Usage:
    """Return what the receipts in a file show was spent, beyond what is already accounted for."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    charges = []
    for line in filter(None, lines):
        with suppress(BadEvidence):  # torn by a full disk, so its call counts as unanswered
            charges.append(Usage.decode(line))
    charged = sum(charges, Usage())
    unanswered = lines.count(b"") - len(charges) - max(accounted.calls - charged.calls, 0)
    counts = ("calls", "input_tokens", "cached_tokens", "output_tokens", "nano_usd", "estimated_nano_usd")
    beyond = {name: max(getattr(charged, name) - getattr(accounted, name), 0) for name in counts}
    return Usage(unpriced=charged.unpriced or unanswered > 0).replace(**beyond)


@dataclass(frozen=True)
class Traced:
    """The steps of one run, for `sowloop trace` and the player."""

    item: str
    run: str  # the id of its `started` record
    steps: list[TraceStep]
    order: WorkOrder | None = None  # None while it runs
    pruned: bool = False  # the agent's own steps are no longer kept
    diagnosis: Diagnosis | None = None
    id: str = ""  # of its witness, once it has one
    checks: dict[TraceStep, Run] = field(default_factory=dict)  # the run behind each step that the witness holds


def traced(index: LogIndex, name: str) -> Traced:
    """Return the steps of a run, given its id, its work order's, or the name of an item whose latest it is."""
    with index:
        running = index.state.running
        live = running.get(name) or next((run for run in running.values() if name and run.id.startswith(name)), None)
        if not live:
            id, order = index.order(name)
            return _from_witness(index, id, order)
    journal, steps = Journal(index.project.state, Job(run=live.id, start=live.start)), []
    with suppress(FileNotFoundError):  # the agent has yet to start, or the run has just ended
        steps = read_steps(journal.trace.read_bytes()) if journal.begun else []
    with suppress(FileNotFoundError):  # the item has no test writer
        noted = journal.tests.read_bytes()
        written = _writers_steps(IndependentTests.decode(noted) if noted else None, index.project.blobs)
        steps = [*written, *(steps if journal.working.exists() else _as_writers(steps))]
    return Traced(live.start.terms.item, live.id, steps)


def _kept(name: str | None, blobs: Blobs) -> list[TraceStep]:
    return read_steps(blobs.get(name)) if name and name in blobs else []


def _writers_steps(tests: IndependentTests | None, blobs: Blobs) -> list[TraceStep]:
    return _as_writers(_kept(tests.conduct.trace if tests else None, blobs))


def _as_writers(steps: list[TraceStep]) -> list[TraceStep]:
    return [step if step.role == "orchestrator" else step.replace(role="test_writer") for step in steps]


def _from_witness(index: LogIndex, id: str, order: WorkOrder) -> Traced:
    began, ended = index.entry(order.run).place.time, index.entry(id).place.time
    blobs, evidence = index.project.blobs, order.evidence
    runs = [*filter(None, [evidence.setup]), *(run for run in evidence.runs if run.cut != "unaffected")]
    before = next((place for place, run in enumerate(runs) if run.on not in ("base", "emptied")), len(runs))
    own = _kept(evidence.conduct.trace, blobs)
    written = _writers_steps(evidence.independent, blobs)
    review = _kept(evidence.review.trace if evidence.review else None, blobs)
    checks = [_check(run, began if place < before or run.on == "written" else ended) for place, run in enumerate(runs)]
    later = list(zip(checks[before:], runs[before:], strict=True))
    steps = [
        *checks[:before],
        *written,
        *(step for step, run in later if run.on == "written"),
        *own,
        *(step for step, run in later if run.on != "written"),
        *(step.replace(role="reviewer") for step in review),
    ]
    diagnosis = diagnose(order.ruling.reason, evidence.conduct, own, order.ruling.checks)
    pruned = any(
        run and run.conduct.trace and run.conduct.trace not in blobs for run in (evidence, evidence.independent)
    )
    return Traced(order.item, order.run, steps, order, pruned, diagnosis, id, dict(zip(checks, runs, strict=True)))


def _check(run: Run, time: datetime) -> TraceStep:
    """Make a step of a check's run. One that was reused, or has no time of its own, takes the given one."""
    time = run.began if run.began and not run.reused else time
    ending = f"cut off: {run.cut}" if run.cut else f"exit {run.exit}"
    text = f"on {run.on}: {ending} (reused)" if run.reused else f"on {run.on}: {ending}"
    return TraceStep(
        kind="check", time=time, name=run.check, ms=run.ms, text=text, fault="failed" if run.exit else None
    )
