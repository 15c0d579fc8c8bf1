"""Answer questions about the ontology, as plain data. It changes nothing, and serves a draft or a fresh clone too."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

from sowloop.agents.permissions.enforcement import unreadable
from sowloop.core.errors import BadUsage, InvalidFile
from sowloop.core.records.kinds import WorkOrder
from sowloop.core.state.authority import Refused, contract_of
from sowloop.core.state.position import Position
from sowloop.core.terms.config import nearest
from sowloop.core.terms.ontology import Ontology, term_guard
from sowloop.core.terms.ontology.meaning import DEFAULT
from sowloop.core.terms.ontology.modes import Mode
from sowloop.core.terms.ontology.state import Transition
from sowloop.log.index import LogIndex
from sowloop.log.writer import authority_over
from sowloop.ontology import memory
from sowloop.ontology.agent_files import find_copies
from sowloop.ontology.lint import LintReport
from sowloop.ontology.state_files import cost_of
from sowloop.ontology.view import Viewer
from sowloop.settings import Settings
from sowloop.store.project import Project
from sowloop.store.project_files import current_project_files, read_project_files

Topic = Literal["project", "constraints", "state", "gates", "terms", "decisions", "memory"]
Answer = dict[str, Any]

_SHAPES = {"agent": '["{}"]', "command": '[["{}"]]', "human": '{{{{"{}"}}}}'}


T = TypeVar("T")


class OntologyQueries:
    """The queries behind `describe`, `mode show`, `qa show` and `view mount`.

    Use it in a `with` block, which raises InvalidFile if the ontology can't be read. If the ontology is not in force,
    `doubt` says why, and so does each answer.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = project.settings() if project.has_settings() else None
        self.project_files = (
            current_project_files(project, self.settings, fetch=False)
            if self.settings
            else read_project_files(project.root)
        )

    def __enter__(self) -> Self:
        problems = [problem for source in self.project_files.ontology.values() for problem in source.problems]
        if problems:
            raise InvalidFile(*problems)
        self.index = LogIndex(self.project)
        self.ontology, self.doubt = self._in_force()
        self.position = Position(self.ontology, self.index.state.knowledge)
        return self

    def __exit__(self, *error: object) -> None:
        self.index.close()

    def describe(self, topic: Topic, id: str | None = None, language: str | None = None) -> Answer:
        """Return one section of the ontology, or the entry of it with this id."""
        if topic == "decisions":
            return self._answer(decisions=self._decisions(id))
        with self.index:
            if topic == "project":
                return self._answer(**self._project())
            key, rows = {
                "constraints": ("constraints", self._constraints),
                "state": ("dimensions", self._dimensions),
                "gates": ("gates", self._gates),
                "terms": ("terms", lambda: self._terms(language)),
                "memory": ("memory", lambda: self._memory("lesson", "procedure", "constraint")),
            }[topic]
            listed = rows()
        if id:
            listed = [_named(key.removesuffix("s"), id, {row["id"]: row for row in listed})]
        return self._answer(**{key: listed})

    def modes(self, id: str | None = None) -> Answer:
        """Return every mode, or this one, with its steps and its flowchart."""
        modes = self.ontology.all_modes
        return self._answer(
            modes=[
                {
                    "id": name,
                    "about": mode.about,
                    "shipped": name not in self.ontology.modes,
                    "steps": [{"id": step, **mode.steps[step].model_dump(mode="json")} for step in mode.order],
                    "mermaid": flowchart(mode),
                }
                for name, mode in ({id: _named("mode", id, modes)} if id else modes).items()
            ]
        )

    def procedures(self, words: str = "") -> Answer:
        """Return the approved procedures whose id or text holds each of these words."""
        with self.index:
            rows = self._memory("procedure")
        texts = (" ".join((row["id"], row["question"], *row["steps"], *row["traps"])).casefold() for row in rows)
        wanted = words.casefold().split()
        found = [row for row, text in zip(rows, texts, strict=True) if all(word in text for word in wanted)]
        return self._answer(procedures=found)

    def mount(self, view: str | None = None, item: str | None = None, language: str | None = None) -> Answer:
        """Return a view. With an item, return it as that item's agent would be given it."""
        contract = None
        hidden: tuple[str, ...] = ()
        if item:
            contract = contract_of(_named("item", item, self.project_files.items), self.project_files, self.ontology)
            view = view or contract.item.view
            hidden = unreadable(self.settings or Settings(), contract)
        name = view or DEFAULT
        chosen = _named("view", name, self.ontology.all_views)
        with self.index:
            viewer = Viewer(
                self.position, chosen, self.project.trees, self._base, contract, hidden, self._spoken(language)
            )
            mounted = viewer.mount()
        return self._answer(view=name, budget=chosen.budget, digest=mounted.digest, **mounted._asdict())

    def _in_force(self) -> tuple[Ontology, str | None]:
        doubt = "this clone has no witness log to verify its seals against" if self.project_files.ontology else None
        with self.index as index:
            try:
                if index.size:
                    return authority_over(self.project_files, index).ontology, None
            except Refused as refusal:
                doubt = str(refusal)
        return Ontology.join({source.path: source.text for source in self.project_files.ontology.values()}), doubt

    def _answer(self, **fields: Any) -> Answer:
        return {**fields, "in_force": not self.doubt, "doubt": self.doubt}

    @cached_property
    def _base(self) -> str:
        if self.settings:
            return self.project.base(self.settings.branch).tree
        head = self.project.git.commit_of("HEAD")
        return self.project.trees.without_governed(head) if head else self.project.trees.empty()

    def _project(self) -> Answer:
        ontology, report = self.ontology, LintReport(self.ontology, self.project_files)
        sections = ("terms", "decisions", "constraints", "dimensions", "gates", "modes", "views")
        return {
            "project": ontology.project.model_dump(mode="json"),
            "declared": {section: list(getattr(ontology, section)) for section in sections},
            "dimensions": self._dimensions(),
            "inert": [found._asdict() for found in report.unused()],
            "warnings": [*report.warnings(), *find_copies(self.project.root, ontology)],
        }

    def _constraints(self) -> list[Answer]:
        knowledge, rows = self.position.knowledge, []
        declared = {id: (its.model_dump(mode="json"), its.criterion) for id, its in self.ontology.constraints.items()}
        for id, (fields, criterion) in declared.items():
            proof, drill = self.position.proof(id), knowledge.drills.get(f"ontology/{id}")
            known = {"proved_by": proof and proof.witness, "fired": drill and drill.fired}
            rows.append({"id": id, **fields, "criterion": criterion, "binding": not self.doubt, **known})
        for held in memory.held(knowledge, "constraint").values():
            for id, fields in memory.fields_of(held.kind, held.text).items():
                if id not in declared:
                    known = {"witness": held.source.witness, "proved_by": None, "fired": None}
                    blank = {"type": None, "decision": None}
                    rows.append({"id": id, **blank, **fields, "criterion": "discovered", "binding": False, **known})
        return rows

    def _dimensions(self) -> list[Answer]:
        position, rows = self.position, []
        for id, dimension in self.ontology.dimensions.items():
            transition, reached = position.next(id), position.knowledge.states.get(id)
            rows.append(
                {
                    "id": id,
                    "current": position.current(id),
                    "desired": dimension.desired,
                    "next": transition and transition.to,
                    "blocker": transition and transition.blocker,
                    "held": position.obstacle(transition.gate) if transition and transition.gate else None,
                    "ahead": [self._ahead(way) for way in dimension.route(position.current(id), dimension.desired)],
                    "witness": reached.witness if reached and reached.state in dimension.states else None,
                    "transitions": [step.model_dump(by_alias=True) for step in dimension.transitions],
                }
            )
        return rows

    def _ahead(self, way: Transition) -> Answer:
        return {
            "to": way.to,
            "blocker": way.blocker,
            "gate": way.gate,
            "held": way.gate and self.position.obstacle(way.gate),
        }

    def _gates(self) -> list[Answer]:
        gates = ((id, gate, self.position.obstacle(id)) for id, gate in self.ontology.gates.items())
        return [{"id": id, **gate.model_dump(mode="json"), "passed": not why, "why": why} for id, gate, why in gates]

    def _terms(self, language: str | None) -> list[Answer]:
        language, rows = self._spoken(language), []
        for id, term in self.ontology.terms.items():
            name, definition = term.localized(language)
            rows.append({"id": id, **term.model_dump(mode="json"), "name": name, "definition": definition})
        return rows

    def _spoken(self, language: str | None) -> str | None:
        terms = self.ontology.terms.values()
        known = dict.fromkeys((*self.ontology.project.languages, *(tag for term in terms for tag in term.name)))
        if language and known and language not in known:
            raise BadUsage(f"no term is declared in {language}; {nearest(language, known)}")
        return language or next(iter(self.ontology.project.languages), None)

    def _decisions(self, only: str | None) -> list[Answer]:
        ontology, rows = self.ontology, []
        decisions = {only: _named("decision", only, ontology.decisions)} if only else ontology.decisions
        for id, decision in decisions.items():
            constraints, terms = ontology.derived_from(id)
            row = {"id": id, **decision.model_dump(mode="json"), "constraints": constraints, "terms": terms}
            row |= {"status": ontology.status(id), "superseded_by": ontology.successor(id)}
            rows.append(row | {"witnesses": self._witnesses({*constraints, *map(term_guard, terms)})} if only else row)
        return rows

    def _witnesses(self, checks: set[str]) -> list[Answer]:
        """Return the work orders that any of these checks judged. It reads them all, so ask for one decision only."""
        rows = []
        for entry in self.index.entries(WorkOrder) if checks else ():
            order = entry.body
            assert isinstance(order, WorkOrder)
            ran = {g.id: g.passed for g in order.ruling.checks if g.id in checks and g.sealed and g.passed is not None}
            if ran:
                rows.append({"id": entry.id, "item": order.item, "verdict": order.ruling.verdict, "checks": ran})
        return rows

    def _memory(self, *kinds: str) -> list[Answer]:
        known, rows = memory.held(self.position.knowledge, *kinds), []
        changed = memory.changed_since(known, self.project.trees, self._base) if known else {}
        for id, held in known.items():
            source, fields = held.source, memory.fields_of(held.kind, held.text)
            rows.append(
                {
                    "id": id,
                    "kind": held.kind,
                    "text": memory.as_text(held),
                    **({"traps": []} | fields if held.kind == "procedure" else {}),
                    "files": held.files,
                    "possibly_stale": id in changed,
                    "changed": changed.get(id, []),
                    "item": source.item,
                    "witness": source.witness,
                    "cost": cost_of(source),
                }
            )
        return rows


def _named(noun: str, id: str, known: Mapping[str, T]) -> T:
    if id not in known:
        raise BadUsage(f"no {noun} is called {id}; {nearest(id, known)}")
    return known[id]


def flowchart(mode: Mode) -> str:
    """Return a mode as a Mermaid flowchart."""
    nodes = {name: f"s{number}" for number, name in enumerate(mode.order)}
    lines, links = ["flowchart TD"], []
    for name, node in nodes.items():
        step = mode.steps[name]
        attempts = f", {step.attempts} attempts" if step.attempts > 1 else ""
        lines.append(node + _SHAPES[step.actor].format(f"{_label(name)} ({step.actor}{attempts})"))
        arrow = "-->|any|" if step.join == "any" else "-->"
        links += [f"{nodes[other]} {arrow} {node}" for other in step.after]
        if step.repair:
            links.append(f"{node} <-.->|repair| {nodes[step.repair]}")
        if step.on_failure:
            links.append(f"{node} -.->|on failure| {nodes[step.on_failure]}")
    return "\n    ".join(lines + links) + "\n"


def _label(name: str) -> str:
    """Escape a name with entity codes, so that Mermaid reads it only as text."""
    return re.sub(r"[^\w .,-]", lambda found: f"#{ord(found[0])};", name)
