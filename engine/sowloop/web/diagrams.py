"""Draw the ontology's dimensions and modes as graphs, from the top down, so that they fit a narrow screen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from starlette.responses import Response

from sowloop.core.errors import InvalidFile
from sowloop.core.state.position import Position
from sowloop.core.terms.ontology import Ontology
from sowloop.core.terms.ontology.modes import Mode
from sowloop.web.page import Page
from sowloop.web.project import ontology_fault, scan_of

HEIGHT, ACROSS, DOWN, MARGIN, ARC = 46, 24, 48, 4, 48
LETTER, MAX_LETTERS = 8.5, 28


class DiagramNode(NamedTuple):
    """A box. `kind` is its CSS classes."""

    name: str
    note: str
    kind: str
    level: int


class Edge(NamedTuple):
    """An arrow between two boxes, by their names."""

    source: str
    to: str
    label: str
    kind: str


class Diagram(NamedTuple):
    """A graph with every position worked out, ready to draw as SVG."""

    width: float
    height: float
    box: tuple[float, float]  # the size of a node
    nodes: list[tuple[DiagramNode, float, float]]
    edges: list[tuple[Edge, str, float, float]]  # with its path, and where its label stands


def lay_out(nodes: Sequence[DiagramNode], edges: Sequence[Edge]) -> Diagram:
    """Place the nodes on their levels, and route the edges."""
    texts = ("-" * 10, *(text for node in nodes for text in (node.name, node.note)))
    width = 28 + LETTER * min(max(map(len, texts)), MAX_LETTERS)
    levels = {node.name: node.level for node in nodes}
    drops = [levels[edge.to] - levels[edge.source] for edge in edges]
    side = MARGIN + ARC * any(drop not in (0, 1) for drop in drops)
    filled, places = Counter[int](), {}
    for node in nodes:
        places[node.name] = (side + filled[node.level] * (width + ACROSS), MARGIN + node.level * (HEIGHT + DOWN))
        filled[node.level] += 1
    return Diagram(
        width=max(x for x, _ in places.values()) + width + side,
        height=max(y for _, y in places.values()) + HEIGHT + MARGIN + DOWN / 2 * (0 in drops),
        box=(width, HEIGHT),
        nodes=[(node, *places[node.name]) for node in nodes],
        edges=[(edge, *_route(edge, drop, places, width)) for edge, drop in zip(edges, drops, strict=True)],
    )


def _route(edge: Edge, drop: int, places: Mapping[str, tuple[float, float]], width: float) -> tuple[str, float, float]:
    """Return an edge's path and its label's place. It goes straight to the next level, or else bows or arcs."""
    (x, y), (to_x, to_y) = places[edge.source], places[edge.to]
    if drop in (0, 1):
        x, y, to_x, to_y = x + width / 2, y + HEIGHT, to_x + width / 2, to_y + HEIGHT * (1 - drop)
        bend = y + DOWN / 2
        return f"M{x} {y} C{x} {bend} {to_x} {bend} {to_x} {to_y}", (x + to_x) / 2, bend + 2
    y, to_y = y + HEIGHT / 2, to_y + HEIGHT / 2
    x, to_x = (x + width, to_x + width) if drop > 0 else (x, to_x)
    crest, inward = (max(x, to_x) + ARC, -ARC / 2) if drop > 0 else (min(x, to_x) - ARC, ARC / 2)
    return f"M{x} {y} C{crest} {y} {crest} {to_y} {to_x} {to_y}", crest + inward, (y + to_y) / 2


def ontology_page(page: Page) -> Response:
    """Show each dimension with what stands in its way, the gates, and each mode's steps."""
    authority = scan_of(page).authority
    doubt = ontology_fault(authority)
    try:
        files = authority.project_files.ontology.values()
        ontology = Ontology.join({file.path: file.text for file in files}) if doubt else authority.ontology
    except InvalidFile:
        return page.render("ontology.html", doubt=doubt, readable=False)
    with page.context.index as index:
        position = Position(ontology, index.state.knowledge)
        gates = {name: (gate, position.obstacle(name)) for name, gate in ontology.gates.items()}
        dimensions = [
            (name, dimension, position.current(name), _dimension(position, name))
            for name, dimension in ontology.dimensions.items()
        ]
    modes = [(name, mode, _mode(mode)) for name, mode in ontology.all_modes.items()]
    values = {"dimensions": dimensions, "gates": gates, "modes": modes, "letters": MAX_LETTERS}
    return page.render("ontology.html", doubt=doubt, readable=True, **values)


def _dimension(position: Position, name: str) -> Diagram:
    dimension, current, following = position.ontology.dimensions[name], position.current(name), position.next(name)
    nodes = []
    for state in dimension.states:
        marks = [mark for mark, its in (("current", current), ("desired", dimension.desired)) if state == its]
        level = len(dimension.route(dimension.initial, state))
        nodes.append(DiagramNode(state, ", ".join(marks), " ".join(marks), level))
    edges = [
        Edge(way.source, way.to, f"gate {way.gate}" if way.gate else "", "next" if way == following else "")
        for way in dimension.transitions
    ]
    return lay_out(nodes, edges)


def _mode(mode: Mode) -> Diagram:
    edges = [
        Edge(before, name, "any" if step.join == "any" else "", "")
        for name, step in mode.steps.items()
        for before in step.after
    ]
    for name, step in mode.steps.items():
        edges += [Edge(name, other, key.replace("_", " "), "failure") for key, other in step.handlers.items()]
    levels: dict[str, int] = {}
    for name in mode.order:
        levels[name] = max((levels[edge.source] + 1 for edge in edges if edge.to == name), default=0)
    handlers_last = sorted(mode.order, key=lambda name: name in mode.handlers)
    actors = {name: mode.steps[name].actor for name in handlers_last}
    return lay_out([DiagramNode(name, actor, actor, levels[name]) for name, actor in actors.items()], edges)
