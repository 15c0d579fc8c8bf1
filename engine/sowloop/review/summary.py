"""Summarise a work order, for the terminal, the web page and the pull request alike.

It is made from the witness and its blobs alone, so it reads the same on a machine that has no repository.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from sowloop.agents.outbox import FollowUp, Outbox
from sowloop.audit.record_blobs import private_patches
from sowloop.checks.wording import summary
from sowloop.core.crypto.keys import PublicKey
from sowloop.core.globs import matches
from sowloop.core.records.evidence import Flag, Run
from sowloop.core.records.kinds import Delta, WorkOrder
from sowloop.core.records.ruling import Grade
from sowloop.core.rules.grading import Grader
from sowloop.core.rules.verdict import covered
from sowloop.core.terms.contract import Contract
from sowloop.core.text import abbreviate, clip, count, listing, one_line, uncoloured
from sowloop.log.index import LogIndex
from sowloop.review.assessment import Assessment
from sowloop.review.deltas import describe, label
from sowloop.review.diff import FileDiff, read_patch
from sowloop.review.effort import effort_of, price
from sowloop.review.queue import Fate, Pending, fate_of
from sowloop.review.runs import failures_of
from sowloop.review.staleness import Current
from sowloop.review.wording import Label, attributed, awaits_ratification, label_of, meaning_of
from sowloop.store.witness_loader import WitnessLoader

MAX_OUTPUT = 3000  # characters of a failed check's output

Result = Literal["passed", "failed", "in doubt", "not run"]


class CheckRow(NamedTuple):
    """One check's result on the base and on the deliverable."""

    grade: Grade
    before: Result
    after: Result
    tests_before: str  # such as "12 passed, 1 failed"; empty for a check with no report
    tests_after: str

    @property
    def seal_state(self) -> str:
        """Whether the check is hidden, sealed or unsealed, as that word."""
        if self.grade.hidden:
            return "hidden"
        return "sealed" if self.grade.sealed else "unsealed"


class FileRow(NamedTuple):
    """One changed file, with its coverage and its flags."""

    diff: FileDiff
    coverage: Literal["covered", "test", "prose", "uncovered", "out_of_scope"]
    checks: tuple[str, ...]  # the sealed checks that vouch for it
    says: str
    flags: tuple[Flag, ...]


class DeltaRow(NamedTuple):
    """One delta, with the number by which `approve --only` names it."""

    number: int
    delta: Delta
    label: str  # by which `approve --only` names it
    says: str
    text: str  # all that it would write, where the diff doesn't show it


@dataclass(frozen=True)
class WorkOrderSummary:
    """A work order, as it is shown. Its properties raise BadEvidence if a blob is missing or altered."""

    proposal: Pending
    loader: WitnessLoader
    fate: Fate

    @classmethod
    def of(cls, index: LogIndex, proposal: Pending) -> "WorkOrderSummary":
        """Summarise a work order, with its fate under today's item and terms."""
        return cls(proposal, WitnessLoader(index.project.blobs), fate_of(index, proposal, Current.of(index)))

    @property
    def id(self) -> str:
        """The id of the witness."""
        return self.proposal.id

    @property
    def order(self) -> WorkOrder:
        """The witness's record."""
        return self.proposal.order

    @cached_property
    def contract(self) -> Contract:
        """The terms that the work was done under."""
        return self.loader.contract(self.order.start.terms, self.order.rules)

    @property
    def task(self) -> str:
        """What the item asked for."""
        return self.contract.item.task

    @property
    def label(self) -> Label:
        """The verdict, in plain words."""
        return label_of(self.order)

    @property
    def meaning(self) -> str:
        """What the verdict means, in a clause."""
        return meaning_of(self.order)

    @cached_property
    def assessment(self) -> Assessment:
        """How well the work was tested."""
        return Assessment(self.order, self.contract, self.loader.observed(self.order.evidence))

    @property
    def ratifying(self) -> bool:
        """Whether it stopped for an owner to read its independent tests."""
        return awaits_ratification(self.order)

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """What the tests leave untested, each kind under its heading."""
        found, survived = self.assessment.measures, self.assessment.survived
        paths = {place.path for place in found.unrun}
        diffs = (row.diff for row in self.files if row.diff.path in paths)
        source = {(diff.path, line.new): line.text.strip()[:200] for diff in diffs for line in diff.lines()}
        unrun = [f"{each.path}:{each.line}  {source.get((each.path, each.line), '')}" for each in found.unrun]
        faults = [each.path + f":{each.line}" * bool(each.line) + f"  {each.fault}" for each in survived]
        return _headed({
            "Lines that no test ran": listing(unrun),
            "Planted faults that no test caught": listing(faults),
            "Not measured": found.unmeasured if self.order.evidence.measures else "",
        })  # fmt: skip

    @cached_property
    def written_files(self) -> list[FileRow]:
        """A row for each file of the independent tests, if they count. One that would land is shown as it lands."""
        tests = self.order.evidence.independent
        if not tests or not (self.assessment.written or self.ratifying):
            return []
        if tests.included:
            return [row for row in self.files if row.diff.path in tests.paths]
        says = "to be ratified" if self.ratifying else "the test writer's tests, not part of the change"
        return [FileRow(diff, "test", (), says, ()) for diff in self._written.values()]

    @cached_property
    def objection_files(self) -> list[FileRow]:
        """A row for each file of the tests that back the reviewer's objection, unless they are withheld."""
        review = self.order.evidence.review
        if not (review and review.tests and not review.approves and review.tests in self.loader.blobs):
            return []
        says = "the reviewer's tests, not part of the change"
        return [FileRow(diff, "test", (), says, ()) for diff in read_patch(self.loader.blobs.get(review.tests))]

    @property
    def other_files(self) -> list[FileRow]:
        """The changed files that are not among `written_files`, so that none is shown twice."""
        written = {id(row) for row in self.written_files}
        return [row for row in self.files if id(row) not in written]

    @property
    def tests_withheld(self) -> bool:
        """Whether the independent tests count, and were left out of this export or published log."""
        return bool(self.assessment.written or self.ratifying) and not self.written_files

    @cached_property
    def withheld(self) -> bool:
        """Whether the patch was left out of this export or published log."""
        patch = self.order.evidence.change.patch
        return patch not in self.loader.blobs and patch in private_patches(self.order)

    @cached_property
    def patch(self) -> bytes:
        """The change, as a git patch. Empty if it is withheld."""
        return b"" if self.withheld else self.loader.blobs.get(self.order.evidence.change.patch)

    @cached_property
    def files(self) -> list[FileRow]:
        """A row for each changed file."""
        return list(self._files())

    @property
    def uncovered(self) -> list[str]:
        """The changed paths that no sealed check vouches for."""
        return [row.diff.path for row in self.files if row.coverage == "uncovered"]

    @cached_property
    def lines(self) -> tuple[int, int]:
        """The numbers of lines added and removed."""
        return sum(row.diff.added for row in self.files), sum(row.diff.removed for row in self.files)

    @property
    def size(self) -> str:
        """The size of the change in words, such as "2 files, +10 -3"."""
        if not self.files:
            return "patch withheld" if self.withheld else "no change"
        return f"{count(len(self.order.evidence.change.changed), 'file')}, +{self.lines[0]:,} -{self.lines[1]:,}"

    @cached_property
    def checks(self) -> list[CheckRow]:
        """A row for each check that was graded."""
        rows = []
        for grade in self.order.ruling.checks:
            before, after = self._run(grade, "base"), self._run(grade, "deliverable")
            on_base = _result(grade.before if before is None or grade.before is not None else not before.exit)
            judged = _result(grade.passed if self.order.ruling.agent_ran else None)
            judged = "in doubt" if judged == "passed" and grade.reason else judged
            rows.append(CheckRow(grade, on_base, judged, self._tests(before), self._tests(after)))
        return rows

    def output(self, grade: Grade) -> str:
        """Return what a check printed when it went wrong. Empty if it didn't, or if that has been pruned."""
        return next(map(self._printed, failures_of(self.order, grade)), "")

    @property
    def words(self) -> list[tuple[str, str]]:
        """What was asked and what was said, each under its heading."""
        evidence, conduct = self.order.evidence, self.order.evidence.conduct
        failed_setup = evidence.setup if self.order.ruling.reason == "setup_failed" else None
        # `message` is the agent's own only when it asks a question or finishes. Otherwise the engine wrote it.
        asks = conduct.asked == "agent_asked"
        finished = conduct.stop == "finished" and not (conduct.halt or conduct.asked)
        writer, review = evidence.independent if self.ratifying else None, evidence.review
        said = {
            "Asked": self.task,
            "The agent asks": conduct.message if asks else "",
            "The agent says": conduct.summary or (conduct.message if finished else ""),
            "How the run ended": "" if asks or finished or self.ratifying else conduct.message,
            "The test writer says": writer.conduct.summary if writer else "",
            "The tests rely on": writer.interface if writer else "",
            "The agent suggests these items": self._unproposed_items(),
            "Left out of the change": "\n".join(map(one_line, evidence.change.left_out)),
            "Discarded, for holding a secret": "\n".join(map(one_line, evidence.change.leaked)),
            "It asks permission for": "" if self.ratifying else conduct.call,
            "The reviewer says": review.message if review and (review.approves or conduct.halt) else "",
            "Setup printed": self._printed(failed_setup) if failed_setup else "",
            "Notes": "\n".join(conduct.notes),
        }
        return _headed(said)

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """Where and how the work ran, as labelled facts."""
        evidence = self.order.evidence
        steps = (step.name if step.passed else f"{step.name} (failed)" for step in evidence.conduct.steps)
        facts = {
            "Sandbox": evidence.sandbox,
            "Steps": ", ".join(steps),
            "Reached": abbreviate(evidence.hosts.reached),
            "Ran on": abbreviate(sorted({PublicKey.parse(signed.worker).fingerprint for signed in evidence.ran})),
            "Checked on": PublicKey.parse(evidence.checked.worker).fingerprint if evidence.checked else "",
        }
        return [(name, value) for name, value in facts.items() if value]

    @property
    def deltas(self) -> list[DeltaRow]:
        """A row for each change that an approval would make."""
        return [self._delta(number, delta) for number, delta in enumerate(self.order.deltas, 1)]

    @property
    def cost(self) -> str:
        """What the work order spent on models, as text."""
        return price(self.order.evidence.usage)

    @property
    def effort(self) -> str:
        """The attempt, the agents, the time and the cost, in one line."""
        return effort_of(self.order)

    def _unproposed_items(self) -> str:
        """List the follow-ups of work that made no proposal. Those of a proposal are among its deltas."""
        outbox = self.order.evidence.conduct.outbox
        if self.order.deltas or not outbox or outbox not in self.loader.blobs:
            return ""
        items = Outbox(self.loader.blobs.get(outbox)).entries("backlog", FollowUp)
        return "\n".join(f"- {item.title}: {clip(item.task, MAX_OUTPUT).strip()}" for item in items)

    def _files(self) -> Iterator[FileRow]:
        contract, evidence, ruling = self.contract, self.order.evidence, self.order.ruling
        grader = Grader(contract, evidence.change, self.loader.observed(evidence))
        ran = {run.check for run in evidence.runs if (run.on, run.number) == ("deliverable", 0)}
        vouching = [check for check in contract.checks if check.id in ran and grader.vouches(check)]
        for diff in read_patch(self.patch):
            path, flags = diff.path, tuple(flag for flag in evidence.flags if flag.path == diff.path)
            ids = tuple(check.id for check in vouching if matches(check.covers, path))
            if ruling.reason == "out_of_scope" and path in ruling.paths:
                yield FileRow(diff, "out_of_scope", (), "outside the scope", flags)
            elif not covered(contract, vouching, path) or (ruling.reason == "uncovered" and path in ruling.paths):
                why = "the checks ran on the old dependencies" if ids else "no sealed check covers it"
                why = "no check was seen to depend on it" if covered(contract, vouching, path) else why
                yield FileRow(diff, "uncovered", (), why if ran else "no check ran on it", flags)
            elif contract.is_test(path):
                yield FileRow(diff, "test", (), attributed(self.order, self._whose(diff)), flags)
            elif contract.is_prose(path):
                yield FileRow(diff, "prose", (), "prose, unchecked", flags)
            else:
                yield FileRow(diff, "covered", ids, f"covered by {abbreviate(ids)}", flags)

    def _whose(self, test: FileDiff) -> str:
        evidence = self.order.evidence
        if test == self._written.get(test.path):
            return "the test writer's tests"
        if evidence.independent and evidence.independent.included and test.path in evidence.independent.paths:
            return "the test writer's tests, with the worker's"
        return "the agent's test" if test.path in evidence.change.edited else "a test that came with the item"

    @cached_property
    def _written(self) -> dict[str, FileDiff]:
        """The test writer's patch, by path. Empty if there is none, or it is withheld."""
        tests = self.order.evidence.independent
        patch = tests.tests if tests else None
        if not patch or (patch not in self.loader.blobs and patch in private_patches(self.order)):
            return {}
        return {diff.path: diff for diff in read_patch(self.loader.blobs.get(patch))}

    def _delta(self, number: int, delta: Delta) -> DeltaRow:
        says = f"{describe(delta)}: {self.size}" if delta.kind == "code" else describe(delta)
        return DeltaRow(number, delta, label(delta), says, delta.value if label(delta) in ("add", "memory") else "")

    def _run(self, grade: Grade, on: str) -> Run | None:
        return next((run for run in self.order.evidence.runs if (run.check, run.on) == (grade.id, on)), None)

    def _tests(self, run: Run | None) -> str:
        return summary(self.loader.report(run.report)) if run and run.report else ""

    def _printed(self, run: Run) -> str:
        return clip(uncoloured(self.loader.blobs.text(run.output)), MAX_OUTPUT).strip()


def _headed(texts: dict[str, str]) -> list[tuple[str, str]]:
    return [(heading, text) for heading, text in texts.items() if text.strip()]


def _result(passed: bool | None) -> Result:
    if passed is None:
        return "not run"
    return "passed" if passed else "failed"
