"""Boxes in columns, joined by arrows from left to right. Places are in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

HEIGHT, ROW, GAP, MARGIN = 50, 66, 52, 3
MIN_WIDTH, PADDING = 128, 44
# Generous widths of a character, since the browser's font is not known here.
LABEL_CHARACTER, DETAIL_CHARACTER = 7.6, 6.0
MAX_DETAIL = 34


@dataclass(slots=True, eq=False)
class Node:
    label: str
    detail: str
    state: str = ""  # gives its colour; empty for what is no task or run
    href: str = ""
    style: str = ""
    x: int = 0
    y: int = 0
    width: int = 0


@dataclass(slots=True)
class Edge:
    start: Node
    end: Node
    style: str
    path: str = ""
    tip: tuple[int, int] = (0, 0)


@dataclass(slots=True)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    width: int = 0
    height: int = 0
    node_height = HEIGHT
    max_detail = MAX_DETAIL


def arrange(columns: Sequence[list[Node]], edges: list[Edge]) -> Graph:
    """A column is as wide as its longest name, so no name is cut."""
    columns = [column for column in columns if column]
    graph, x = Graph(edges=edges, height=max(map(len, columns), default=0) * ROW), MARGIN
    for column in columns:
        width = max(MIN_WIDTH, *map(_width, column))
        for row, node in enumerate(column):
            node.x, node.width = x, width
            node.y = (graph.height - len(column) * ROW + ROW - HEIGHT) // 2 + row * ROW
        graph.nodes += column
        x += width + GAP
    graph.width = x - GAP + MARGIN
    drawn: set[tuple[Node, Node]] = set()
    for edge in edges:
        _route(edge, 10 if (edge.start, edge.end) in drawn else 0)
        drawn.add((edge.start, edge.end))
    return graph


def _width(node: Node) -> int:
    return PADDING + round(max(len(node.label) * LABEL_CHARACTER, min(len(node.detail), MAX_DETAIL) * DETAIL_CHARACTER))


def _route(edge: Edge, shift: int) -> None:
    x1, y1 = edge.start.x + edge.start.width, edge.start.y + HEIGHT // 2 + shift
    x2, y2 = edge.tip = edge.end.x - 7, edge.end.y + HEIGHT // 2 + shift
    edge.path = f"M{x1} {y1}C{x1 + 26} {y1} {x2 - 22} {y2} {x2} {y2}"
