"""Have another agent write an item's tests, before its worker starts and out of that worker's sight.

Later attempts take the tests from the log, moved onto their own base. They are written again only if the item's text
changes, an owner sends them back, or they no longer merge.
"""

from dataclasses import dataclass

from sowloop.agents.outbox import Outbox
from sowloop.analysis.syntax.parsing import SourceFile, UnreadableSource, language_of
from sowloop.core.records.evidence import Conduct, Evidence, IndependentTests
from sowloop.core.rules import independent
from sowloop.core.state.progress import RATIFY
from sowloop.executor.job import AgentOutput, JobSteps
from sowloop.executor.journal import Journal
from sowloop.pipeline.attempt import Attempt
from sowloop.pipeline.merging import WrittenPatch
from sowloop.pipeline.request import RequestBuilder
from sowloop.store.files import remove, write_durably
from sowloop.store.trees import Conflict
from sowloop.store.witness_loader import WitnessLoader


@dataclass(frozen=True)
class TestWriter:
    """Gets an attempt its independent tests."""

    attempt: Attempt

    def provide(self, executor: JobSteps) -> Evidence:
        """Return the baseline with the tests and the runs that qualify them, or with why the work must wait."""
        earlier = self._from_the_log()
        evidence = self._with_runs(executor, earlier) if earlier else self._write(executor)
        tests, conduct = evidence.independent, evidence.conduct
        if conduct.halt or conduct.asked or not tests:
            return evidence
        if self.attempt.contract.sow.independent_tests == "ratified" and not tests.ratified and self._qualify(evidence):
            return evidence.replace(conduct=conduct.replace(asked="permission_asked", call=RATIFY))
        write_durably(self._journal.working, b"")
        return evidence

    def salvage(self, left: AgentOutput | None) -> tuple[IndependentTests | None, AgentOutput | None]:
        """Return the tests of a run that the engine didn't live to finish, and `left` unless it is the writer's."""
        journal = self._journal
        if not journal.tests.exists():
            return self._from_the_log(), left
        noted = journal.tests.read_bytes()
        tests = IndependentTests.decode(noted) if noted else None
        if left is None or (tests and left.conduct.context != tests.conduct.context and journal.working.exists()):
            return tests, left
        remove(journal.agent)
        if tests:
            return tests, None
        if left.conduct.stop and not (left.conduct.halt or left.conduct.asked):
            return self._tests_of(left, None), None
        return None, left.replace(change=self.attempt.evidence.change, outbox=None)

    def _write(self, executor: JobSteps) -> Evidence:
        """Run the writer. If a change gets no goal from it, tell it so, and run it once more."""
        baseline, journal, requests = self.attempt.evidence, self._journal, RequestBuilder(self.attempt)
        write_durably(journal.tests, b"")
        evidence = baseline
        for tried in (False, True):
            output = executor.act(requests.for_test_writer(evidence if tried else None), baseline)
            remove(journal.agent)  # a worker that resumed this conversation would read the tests in it
            tests = self._tests_of(output, evidence.independent)
            if tests.conduct.halt and evidence.independent:  # the first try is paid for, so it is kept
                return evidence.replace(conduct=output.conduct, ran=output.ran)
            if tests.conduct.halt or tests.conduct.asked:
                return baseline.replace(conduct=tests.conduct, ran=output.ran)
            if evidence.independent and evidence.independent.paths and not tests.paths and tests.kind == "change":
                tests = evidence.independent.replace(conduct=tests.conduct)  # its guards are better than nothing
            write_durably(journal.tests, tests.encode())
            evidence = self._with_runs(executor, tests)
            if evidence.conduct.halt or independent.kind_of(self.attempt.contract, evidence) != "change":
                break
            if independent.has_goal(self._qualify(evidence)):
                break
        return evidence

    def _with_runs(self, executor: JobSteps, tests: IndependentTests) -> Evidence:
        evidence = self.attempt.evidence.replace(independent=tests)
        return executor.judge(evidence) if tests.paths else evidence

    def _qualify(self, evidence: Evidence) -> list[independent.QualifiedTests]:
        return independent.qualify(self.attempt.contract, evidence.independent, self.attempt.observed(evidence))

    def _tests_of(self, output: AgentOutput, first_try: IndependentTests | None) -> IndependentTests:
        """Return what a writer left. Its changes to the source are kept only as its fix."""
        job, contract, project = self.attempt.job, self.attempt.contract, self.attempt.writer.project
        trees, base, change = project.trees, job.start.base, output.change
        outbox = Outbox(project.blobs.get(output.outbox) if output.outbox else b"")
        conduct = outbox.applied_to(output.conduct).replace(outbox=output.outbox)
        if first_try:
            spent = first_try.conduct
            conduct = conduct.replace(usage=spent.usage + conduct.usage, ms=spent.ms + conduct.ms)
        left = WitnessLoader(project.blobs).deliverable(trees, base, change)
        allowed = [path for path in change.edited if contract.writable(path) and path not in change.barred]
        # Deleting a test, or changing one that came with the item, shows nothing of the task.
        paths = [path for path in allowed if contract.is_test(path) and path in trees.files(left)]
        # A file that doesn't parse would fail twice on the base, and so be a goal that no work can meet.
        texts = trees.read(left, paths)
        paths = [path for path in paths if path not in contract.files and not _malformed(path, texts[path])]
        source = [path for path in allowed if contract.is_source(path)]
        return IndependentTests(
            writer=RequestBuilder(self.attempt).test_writer,
            run=job.run,
            conduct=conduct,
            kind=outbox.kind,
            interface=outbox.interface,
            paths=tuple(paths),
            tests=self._patch(trees.graft(base.tree, left, paths)) if paths else None,
            fix=self._patch(trees.graft(base.tree, left, source)) if paths and source else None,
        )

    def _from_the_log(self) -> IndependentTests | None:
        """Return the tests that an earlier work order holds, on this one's base. None if they must be written."""
        project, base = self.attempt.writer.project, self.attempt.job.start.base
        with self.attempt.writer.index as index:
            known = index.state.progress(self.attempt.job.start.terms.item).tests
        if known is None:
            return None
        order = self.attempt.writer.index.order(known.order)[1]
        tests, trees = order.evidence.independent, project.trees
        assert tests
        fix = tests.fix if tests.fix and tests.fix in project.blobs else None
        conduct = Conduct(stop=tests.conduct.stop, summary=tests.conduct.summary)
        tests = tests.replace(conduct=conduct, fix=fix, ratified=known.ratified, seen=known.seen, included=False)
        if not tests.tests or order.start.base.tree == base.tree:
            return tests
        if not trees.holds(order.start.base.commit):
            return None
        old = WitnessLoader(project.blobs).base(trees, order.start.base)
        moved = WrittenPatch(trees, old, trees.apply(old, project.blobs.get(tests.tests))).moved_to(base.tree)
        if moved is None or moved == base.tree:
            return None
        try:
            fix = fix and self._patch(trees.merge(old, base.tree, trees.apply(old, project.blobs.get(fix))))
        except Conflict:
            fix = None
        return tests.replace(tests=self._patch(moved), fix=fix)

    def _patch(self, tree: str) -> str:
        project = self.attempt.writer.project
        return project.blobs.put(project.trees.patch(self.attempt.job.start.base.tree, tree))

    @property
    def _journal(self) -> Journal:
        return Journal(self.attempt.writer.project.state, self.attempt.job)


def _malformed(path: str, data: bytes) -> bool:
    try:
        return bool(language_of(path)) and SourceFile(path, data).malformed
    except UnreadableSource:
        return False
