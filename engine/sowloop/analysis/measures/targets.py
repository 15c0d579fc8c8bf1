"""Choose what to measure: the statements that a change touches, or else those that its new tests call."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from sowloop.analysis.edits import MAX_SOURCE, is_test_file
from sowloop.analysis.measures.mutation import Fault, faults_in, faults_in_text
from sowloop.analysis.measures.statements import code_of, is_executed, lines_of, statements_in, touched_lines
from sowloop.analysis.syntax.nodes import Node
from sowloop.analysis.syntax.parsing import SourceFile, UnreadableSource, language_of
from sowloop.analysis.syntax.tests import tests_in
from sowloop.checks.lcov import Coverage
from sowloop.checks.runner import CheckRunner
from sowloop.core.text import abbreviate

MAX_FILES = 200
MAX_CALLED = 20  # files that are searched for the functions which new tests call

_DEFINES = r"(def|fn|func|function|const|\)) NAME *[(<=[]|^ *(async |static )*NAME\(.*\{"
_OTHER_CODE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hpp|m|mm|cs|fs|java|kt|scala|groovy|clj|swift|dart|rb|php|pl|pm|lua|r|jl|exs?|erl|hs|ml|zig"
    r"|nim|vue|svelte|pyx|sh|bash)$",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Target:
    """A statement, or a line of a language that no parser here reads."""

    path: str
    line: int
    faults: list[Fault]
    traced: bool  # a run can show whether it ran
    lines: Collection[int]  # the changed lines that it stands on
    source: SourceFile | None = None
    node: Node | None = None


@dataclass
class Targets:
    """Collects the targets of one deliverable. `gaps` says what had to be left out."""

    runner: CheckRunner
    found: list[Target] = field(default_factory=list)
    code: list[str] = field(default_factory=list)  # the files whose code changed
    tests: set[str] = field(default_factory=set)  # the names of the tests that changed, after `add_called`
    gaps: list[str] = field(default_factory=list)

    def add_changed(self, changed: Iterable[str], coverages: Collection[Coverage]) -> None:
        """Add the changed statements of the source. `coverages` are what the checks wrote as LCOV."""
        paths = [path for path in changed if self._is_source(path)]
        paths = [p for p in paths if language_of(p) or _OTHER_CODE.search(p) or any(c.lines(p) for c in coverages)]
        if len(paths) > MAX_FILES:
            self.gaps.append(f"all but the first {MAX_FILES} of the changed files")
        untraced = []
        for path in paths[:MAX_FILES]:
            old, new = self._read(self.runner.environment.base, path), self._read(self.runner.deliverable, path)
            try:
                if max(len(old), len(new)) > MAX_SOURCE:
                    raise UnreadableSource(f"it is larger than {MAX_SOURCE >> 20} MiB")
                if not language_of(path):
                    known = {line for coverage in coverages for line in coverage.lines(path)}
                    untraced += [path] if new and not known else []
                    self._add_lines(path, new, known)
                elif code_of(SourceFile(path, old)) != code_of(SourceFile(path, new)):
                    self.code.append(path)
                    self._add_statements(SourceFile(path, new), self._changed_lines(path, new))
            except UnreadableSource as why:
                self.gaps.append(f"{path}, since {why}")
        if untraced:
            self.gaps.append(f"which lines of {abbreviate(untraced)} ran, since no check wrote LCOV for that")

    def add_called(self, changed: Iterable[str]) -> None:
        """Add the statements of the functions that the changed tests call by name. Raises UnreadableSource."""
        tree, names = self.runner.deliverable, set[str]()
        for path in list(filter(language_of, changed))[:MAX_FILES]:
            source = SourceFile(path, self._read(tree, path)[:MAX_SOURCE])
            lines = self._changed_lines(path, source.data)
            for test in (test for unit in source.units() for test in tests_in(unit, source.language)):
                if not lines.isdisjoint(lines_of(test.whole)):
                    self.tests.add(test.name)
                    names |= test.whole.names()
        defined = "\n".join(_DEFINES.replace("NAME", name) for name in names if name.isidentifier()).encode()
        environment = self.runner.environment
        rows = (
            environment.trees.git.fields("grep", "-lzIE", "-f", "-", tree, stdin=defined, ok=(0, 1)) if defined else ()
        )
        paths = filter(language_of, (row.partition(":")[2] for row in rows))
        for path in [path for path in paths if not is_test_file(environment.contract, path)][:MAX_CALLED]:
            source = SourceFile(path, self._read(tree, path)[:MAX_SOURCE])
            called = (node for unit in source.units() for node in unit.find("function") if node.given_name in names)
            self._add_statements(source, {line for function in called for line in lines_of(function)})

    def _is_source(self, path: str) -> bool:
        contract = self.runner.environment.contract
        return contract.is_source(path) and not is_test_file(contract, path)

    def _read(self, tree: str, path: str) -> bytes:
        trees = self.runner.environment.trees
        leaf = trees.leaves(tree).get(path)
        return trees.read(tree, [path])[path] if leaf and leaf.mode.startswith("100") else b""

    def _changed_lines(self, path: str, new: bytes) -> set[int]:
        environment = self.runner.environment
        old = self._read(environment.base, path)
        if not (old and new):
            return set(range(1, new.count(b"\n") + 2))
        blobs = (environment.trees.leaves(tree)[path].id for tree in (environment.base, self.runner.deliverable))
        diff = environment.trees.git.run("diff", "-U0", "--text", "--ignore-space-change", *blobs)
        hunks = re.findall(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return {int(first) + offset for first, length in hunks for offset in range(int(length or 1))}

    def _add_statements(self, source: SourceFile, lines: set[int]) -> None:
        for node in statements_in(source):
            if touched := touched_lines(node, lines):
                faults, traced = faults_in(node, source.language, lines), is_executed(node, source.language)
                self.found.append(Target(source.path, node.line, faults, traced, touched, source, node))

    def _add_lines(self, path: str, data: bytes, known: Collection[int]) -> None:
        self.code.append(path)
        starts = [0, 0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
        for line in sorted(self._changed_lines(path, data)):
            if line in known or not known:
                self.found.append(Target(path, line, faults_in_text(data, line, starts[line]), bool(known), (line,)))
