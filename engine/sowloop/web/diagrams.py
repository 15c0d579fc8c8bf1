"""State dimensions and modes, drawn from left to right."""

from starlette.responses import Response

from sowloop.model.ontology.modes import Mode
from sowloop.model.ontology.position import Position
from sowloop.web.layout import MAX_LETTERS, Diagram, Edge, Node, lay_out
from sowloop.web.page import Page
from sowloop.web.project import survey_of


def ontology_page(page: Page) -> Response:
    ontology = survey_of(page).authority.ontology
    with page.desk.ledger as ledger:
        position = Position(ontology, ledger.fold.knowledge)
        dimensions = [
            (name, dimension, _dimension(position, name), step, step and step.gate and position.obstacle(step.gate))
            for name, dimension in ontology.dimensions.items()
            for step in [position.next(name)]
        ]
    modes = [(name, mode, _mode(mode)) for name, mode in ontology.all_modes.items()]
    return page.render("ontology.html", dimensions=dimensions, modes=modes, letters=MAX_LETTERS)


def _dimension(position: Position, name: str) -> Diagram:
    dimension, current, following = position.ontology.dimensions[name], position.current(name), position.next(name)
    nodes = []
    for state in dimension.states:
        marks = [mark for mark, its in (("current", current), ("desired", dimension.desired)) if state == its]
        nodes.append(Node(state, ", ".join(marks), " ".join(marks), len(dimension.route(dimension.initial, state))))
    edges = [
        Edge(way.source, way.to, "gate" if way.gate else "blocked" if way.blocker else "", "next" * (way == following))
        for way in dimension.transitions
    ]
    return lay_out(nodes, edges)


def _mode(mode: Mode) -> Diagram:
    edges = [
        Edge(before, name, "any" * (step.join == "any"), "")
        for name, step in mode.steps.items()
        for before in step.after
    ]
    for name, step in mode.steps.items():
        edges += [Edge(name, other, key.replace("_", " "), "failure") for key, other in step.handlers.items()]
    columns: dict[str, int] = {}
    for name in mode.order:
        columns[name] = max((columns[edge.source] + 1 for edge in edges if edge.to == name), default=0)
    handlers_last = sorted(mode.order, key=lambda name: name in mode.handlers)
    return lay_out(
        [Node(name, actor, actor, columns[name]) for name in handlers_last for actor in [mode.steps[name].actor]], edges
    )
