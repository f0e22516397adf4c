"""Boxes in columns, joined by arrows from left to right. Places are in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean

HEIGHT, LANE_HEIGHT, SPACE, GAP, MARGIN = 54, 6, 16, 48, 4
MIN_WIDTH, PADDING = 116, 42
# Generous widths of a character, since the browser's font is not known here.
LABEL_CHARACTER, DETAIL_CHARACTER = 7.8, 6.3
MAX_DETAIL = 40


@dataclass(slots=True, eq=False)
class Node:
    label: str  # empty for the lane in which a long arrow crosses a column
    detail: str = ""
    state: str = ""  # gives its colour; empty for what is no task or run
    href: str = ""
    style: str = ""
    tip: str = ""
    progress: float | None = None
    x: int = 0
    y: float = 0  # of its middle
    width: int = 0

    @property
    def height(self) -> int:
        return HEIGHT if self.label else LANE_HEIGHT


@dataclass(slots=True)
class Edge:
    start: Node
    end: Node
    style: str
    lanes: list[Node] = field(default_factory=list)
    path: str = ""
    tip: tuple[int, int] = (0, 0)


@dataclass(slots=True)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    width: int = 0
    height: int = 0
    max_detail = MAX_DETAIL


def in_columns(nodes: Sequence[Node], edges: Sequence[Edge]) -> list[list[Node]]:
    """Puts each node to the right of all that lead to it."""
    starts: dict[Node, list[Node]] = {node: [] for node in nodes}
    for edge in edges:
        starts[edge.end].append(edge.start)
    try:
        order = list(TopologicalSorter(starts).static_order())
    except CycleError:  # tasks may follow each other in a ring
        order = list(nodes)
    depths: dict[Node, int] = {}
    for node in order:
        depths[node] = 1 + max((depths.get(start, -1) for start in starts[node]), default=-1)
    return [[node for node in nodes if depths[node] == depth] for depth in range(max(depths.values(), default=-1) + 1)]


def arrange(columns: Sequence[list[Node]], edges: Sequence[Edge]) -> Graph:
    """A column is as wide as its longest name, so no name is cut."""
    columns = [list(column) for column in columns if column]
    depths = {node: depth for depth, column in enumerate(columns) for node in column}
    edges = [edge for edge in edges if depths[edge.start] < depths[edge.end]]
    before: dict[Node, list[Node]] = {}
    for edge in edges:
        for column in columns[depths[edge.start] + 1 : depths[edge.end]]:
            edge.lanes.append(Node(""))
            column.append(edge.lanes[-1])
        for start, end in pairwise([edge.start, *edge.lanes, edge.end]):
            before.setdefault(end, []).append(start)
    x = MARGIN
    for column in columns:
        _stack(column, {node: fmean(start.y for start in before[node]) if node in before else 0 for node in column})
        width = max(MIN_WIDTH, *map(_width, column))
        for node in column:
            node.x, node.width = x, width
        x += width + GAP
    every = [node for column in columns for node in column]
    top = min((node.y - node.height / 2 for node in every), default=0) - MARGIN
    for node in every:
        node.y = round(node.y - top)
    drawn: set[tuple[Node, Node]] = set()
    for edge in edges:
        _route(edge, 10 if (edge.start, edge.end) in drawn else 0)
        drawn.add((edge.start, edge.end))
    height = round(max((node.y + node.height / 2 for node in every), default=0)) + MARGIN
    return Graph([node for node in every if node.label], edges, x - GAP + MARGIN, height)


def _stack(column: list[Node], wanted: dict[Node, float]) -> None:
    """Keeps each node as near to the height of those before it as its neighbours allow."""
    column.sort(key=wanted.__getitem__)
    bottom = float("-inf")
    for node in column:
        node.y = max(wanted[node], bottom + SPACE + node.height / 2)
        bottom = node.y + node.height / 2
    drift = fmean(node.y - wanted[node] for node in column)
    for node in column:
        node.y -= drift


def _width(node: Node) -> int:
    return PADDING + round(max(len(node.label) * LABEL_CHARACTER, min(len(node.detail), MAX_DETAIL) * DETAIL_CHARACTER))


def _route(edge: Edge, shift: int) -> None:
    edge.path = f"M{edge.start.x + edge.start.width} {edge.start.y + shift}"
    edge.tip = edge.end.x - 7, round(edge.end.y + shift)
    for start, end in pairwise([edge.start, *edge.lanes, edge.end]):
        x1, x2, y1, y2 = start.x + start.width, end.x - 7, start.y + shift, end.y + shift
        edge.path += f"C{x1 + 24} {y1} {x2 - 22} {y2} {x2} {y2}" + ("" if end.label else f"H{end.x + end.width}")
