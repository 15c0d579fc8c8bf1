"""What a work order observed: everything that its verdict is computed from, besides the terms."""

from typing import Literal

from sowloop.core.encoding import Count, Digest, GitId, Integer, Record, Time
from sowloop.core.records.measures import Measures
from sowloop.core.terms.check import ClosedGoal
from sowloop.core.terms.ontology.modes import Taken
from sowloop.core.terms.schema import ItemKind
from sowloop.core.usage import Usage

Tree = Literal[
    "base", "deliverable", "base_tests", "base_source", "emptied", "edits_emptied",
    "written", "with_written", "writers_fix", "with_objection", "instrumented", "mutant",
]  # fmt: skip
"""The trees that a check runs on.

base           the base; for an item's own checks, with the item's files
deliverable    what the agent left
base_tests     the deliverable's source, with the base's tests
base_source    the base's source, with the deliverable's tests
emptied        the base, with the source that the check covers emptied
edits_emptied  the base, with only the part of that source emptied which the agent edited
written        the base, with the test writer's tests
with_written   the deliverable's source, with the base's tests and the test writer's
writers_fix    the test writer's own fix, with the deliverable's tests
with_objection the deliverable, with the tests that back the reviewer's objection
instrumented   the deliverable, altered to note which of its changed statements run
mutant         the deliverable, with one fault planted in it
"""

Stop = Literal["finished", "time_limit", "turn_limit", "spend_limit", "stuck", "crashed"]
Halt = Literal["interrupted", "paused", "cancelled", "agent_fault"]
Cut = Literal["time", "memory", "processes", "disk", "cancelled"]
Unstarted = Literal["setup", "service", "no_source", "unaffected"]


class Report(Record):
    """Each test's result in one run.

    Ids read `MODULE::NAME`, are sorted, and stand in one list only. Where tests share a name, the second is
    `MODULE::NAME #2`.
    """

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    unloaded: tuple[str, ...] = ()  # modules that didn't import or compile; their tests are in no list
    partial: bool = False  # the runner stopped before its end
    errors: tuple[str, ...] = ()  # failures outside any test, such as a hook's or an unhandled rejection
    commands: tuple[str, ...] = ()  # the commands of the check's script that failed


class Hosts(Record):
    """The hosts that a run asked the proxy for, as `host:port`."""

    reached: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()

    def __or__(self, other: "Hosts") -> "Hosts":
        return Hosts(
            reached=tuple(sorted({*self.reached, *other.reached})),
            refused=tuple(sorted({*self.refused, *other.refused})),
        )


class Run(Record):
    """One execution of one check on one tree."""

    check: str
    on: Tree
    number: Count = 0  # among this check's runs on this tree
    exit: Integer
    cut: Cut | Unstarted | None = None  # why it didn't run to its own end, or at all
    only: tuple[str, ...] = ()  # the test files that it was given, if it was not the whole check
    altered: tuple[str, ...] = ()  # tracked files that it changed
    created: tuple[str, ...] = ()  # new files that it left, and that no rule ignores
    report: Digest | None = None  # an evidence blob that holds a Report
    output: Digest | None = None  # a private blob
    ms: Count = 0
    began: Time | None = None  # by the clock of the machine that ran it
    hosts: Hosts = Hosts()
    reused: bool = False  # taken from an earlier work order on the same base

    @property
    def selected(self) -> bool:
        """Whether it left tests out on purpose."""
        return bool(self.only) or self.cut == "unaffected"


class Change(Record):
    """The deliverable, and how it differs from the base."""

    tree: GitId
    patch: Digest  # from the base to the deliverable
    changed: tuple[str, ...] = ()  # against the base
    edited: tuple[str, ...] = ()  # against the base with the item's files: the agent's own doing
    unstorable: tuple[str, ...] = ()  # past a limit, or not for git to store; none of these is in the tree
    barred: tuple[str, ...] = ()  # links that leave the tree, and paths that this machine's permissions deny
    leaked: tuple[str, ...] = ()  # paths that held a value which the engine lent; their edits are not in the tree
    left_out: tuple[str, ...] = ()  # new files that no person would commit; none of these is in the tree


class Conduct(Record):
    """How the agent's run went. Nothing here can have code proposed or accepted."""

    stop: Stop | None = None  # null if no agent ran
    halt: Halt | None = None
    asked: Literal["agent_asked", "permission_asked"] | None = None
    message: str = ""  # the question, the fault or the summary
    summary: str = ""  # the agent's own account of its work; `message` may hold the engine's words
    planned: bool = False  # it changed nothing, and its outbox holds a valid plan
    dispute: str = ""  # why the agent holds the independent tests to be wrong
    call: str = ""  # what `retry --allow` must name, after `permission_asked`
    retry_at: Time | None = None  # when a usage limit resets
    usage: Usage = Usage()
    ms: Count = 0
    model: str = ""
    login: bool = False  # it was lent a login file
    hosts: Hosts = Hosts()
    context: Digest | None = None  # a private blob: the prompt
    trace: Digest | None = None  # a private blob
    output: Digest | None = None  # a private blob
    outbox: Digest | None = None  # a private blob
    notes: tuple[str, ...] = ()  # such as an entry of the outbox that was dropped
    steps: tuple[Taken, ...] = ()  # if the item has a mode: all so far, with those of earlier runs that it took up


class Flag(Record):
    """Something in a change that deserves a second look."""

    kind: str
    message: str
    path: str = ""
    line: Count = 0


class Review(Record):
    """The opinion of the reviewing agent. `core/rules/objection.py` grades any tests that back an objection."""

    approves: bool
    message: str = ""
    usage: Usage = Usage()
    trace: Digest | None = None  # a private blob
    paths: tuple[str, ...] = ()  # the files of `scope.tests` that it wrote
    tests: Digest | None = None  # the patch from the deliverable that writes them
    seen: bool = False  # the objection is to an earlier attempt, so the worker has been shown it


class Attestation(Record):
    """A worker's signature on its part of the evidence. `attestation.py` defines it."""

    worker: str  # its public key
    subject: Digest
    signature: str


class IndependentTests(Record):
    """What the test writer made of an item, and how this work order used it. `core/rules/independent.py` grades it."""

    writer: str  # the agent
    run: Digest  # the `started` record of the work order that it worked in
    conduct: Conduct  # its usage and its time stand only in that work order
    kind: ItemKind = "change"
    interface: str = ""  # the names and signatures that its tests rely on
    paths: tuple[str, ...] = ()  # the files of `scope.tests` that it wrote
    tests: Digest | None = None  # the patch from the base that writes them
    fix: Digest | None = None  # a private blob: the patch from the base that holds its changes to the source
    ratified: bool = False  # an owner has read the tests, and made them the goal
    seen: bool = False  # the worker has been shown them
    included: bool = False  # the deliverable holds them


class Evidence(Record):
    """All that a work order observed. With the terms, it decides the verdict."""

    sandbox: str  # the sandbox in force, or "none"
    change: Change
    conduct: Conduct = Conduct()
    closed: tuple[ClosedGoal, ...] = ()
    parts: tuple[str, ...] = ()  # the items of the item's approved plan that are done, once none is left to do
    setup: Run | None = None  # on the base
    runs: tuple[Run, ...] = ()  # in the order that they were asked for
    flags: tuple[Flag, ...] = ()
    independent: IndependentTests | None = None
    measures: Measures | None = None
    review: Review | None = None
    final: bool = False  # no attempt follows, so a reviewer's failing test goes to a person and not to the worker
    ran: tuple[Attestation, ...] = ()  # each worker that delivered a tree; empty if the engine ran the agent itself
    checked: Attestation | None = None  # the worker that made every run

    @property
    def usage(self) -> Usage:
        """What the worker, the test writer and the reviewer spent together."""
        usage = self.conduct.usage + self.review.usage if self.review else self.conduct.usage
        return usage + self.independent.conduct.usage if self.independent else usage

    @property
    def patches(self) -> tuple[str, ...]:
        """The blobs that give the trees, other than the deliverable, on which its checks ran."""
        written = (self.independent.tests, self.independent.fix) if self.independent else ()
        objection = self.review.tests if self.review else None
        return (*filter(None, (*written, objection)), *(self.measures.patches if self.measures else ()))

    @property
    def agent_ms(self) -> int:
        """How long the worker and the test writer worked together."""
        return self.conduct.ms + (self.independent.conduct.ms if self.independent else 0)

    @property
    def hosts(self) -> Hosts:
        """The hosts that the agent, `setup` and the checks asked for."""
        hosts = self.conduct.hosts | self.independent.conduct.hosts if self.independent else self.conduct.hosts
        for run in filter(None, (self.setup, *self.runs)):
            hosts |= run.hosts
        return hosts
