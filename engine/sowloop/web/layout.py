"""Place a graph's nodes in their columns, and route its edges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

HEIGHT, ACROSS, DOWN, MARGIN, ARC = 52, 84, 28, 4, 40
LETTER, MAX_LETTERS = 8.5, 28


class Node(NamedTuple):
    name: str
    note: str
    kind: str
    column: int


class Edge(NamedTuple):
    source: str
    to: str
    label: str
    kind: str


class Diagram(NamedTuple):
    width: float
    height: float
    box: tuple[float, float]  # the size of a node
    nodes: list[tuple[Node, float, float]]
    edges: list[tuple[Edge, str, float, float]]  # with its path, and where its label stands


def lay_out(nodes: Sequence[Node], edges: Sequence[Edge]) -> Diagram:
    width = 28 + LETTER * min(max(len(text) for node in nodes for text in (node.name, node.note, "-" * 8)), MAX_LETTERS)
    columns = {node.name: node.column for node in nodes}
    top = MARGIN + ARC * any(columns[edge.to] - columns[edge.source] != 1 for edge in edges)
    rows, places = Counter[int](), {}
    for node in nodes:
        places[node.name] = (MARGIN + node.column * (width + ACROSS), top + rows[node.column] * (HEIGHT + DOWN))
        rows[node.column] += 1
    return Diagram(
        width=max(x for x, _ in places.values()) + width + MARGIN + ARC,
        height=max(y for _, y in places.values()) + HEIGHT + MARGIN,
        box=(width, HEIGHT),
        nodes=[(node, *places[node.name]) for node in nodes],
        edges=[(edge, *_route(edge, columns, places, width)) for edge in edges],
    )


def _route(
    edge: Edge, columns: Mapping[str, int], places: Mapping[str, tuple[float, float]], width: float
) -> tuple[str, float, float]:
    """To the next column it goes straight across, within one it bows out, and otherwise it arcs over the top."""
    (x, y), (to_x, to_y), across = places[edge.source], places[edge.to], columns[edge.to] - columns[edge.source]
    if across in (0, 1):
        x, y, to_x, to_y = x + width, y + HEIGHT / 2, to_x + width * (1 - across), to_y + HEIGHT / 2
        bend = x + ACROSS / 2
        return f"M{x} {y} C{bend} {y} {bend} {to_y} {to_x} {to_y}", bend, (y + to_y) / 2 - 6
    lean = 12 if across > 0 else -12
    x, to_x, crest = x + width / 2 + lean, to_x + width / 2 - lean, min(y, to_y) - ARC
    return f"M{x} {y} C{x} {crest} {to_x} {crest} {to_x} {to_y}", (x + to_x) / 2, crest + 8
