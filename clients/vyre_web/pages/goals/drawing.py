"""Lays a plan out from top to bottom, with the steps that can run together side by side."""

from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from vyre_kernel.values import JsonObject

_WIDTH, _HEIGHT = 210, 56
_ACROSS, _DOWN = _WIDTH + 20, _HEIGHT + 40


class Node(NamedTuple):
    step: JsonObject
    x: int
    y: int


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[str]  # SVG path data.
    width: int
    height: int
    box: tuple[int, int] = (_WIDTH, _HEIGHT)


def draw(steps: list[JsonObject]) -> Graph:
    """The steps come in the order of their levels."""
    rows = [list(row) for _, row in groupby(steps, lambda step: step["level"])]
    widest, nodes = max(map(len, rows), default=0), dict[str, Node]()
    for level, row in enumerate(rows):
        # Standing under what it waits for keeps a step's edges from crossing others.
        row.sort(key=lambda step: fmean([nodes[key].x for key in step["after"]] or [0]))
        left = (widest - len(row)) * _ACROSS // 2
        for place, step in enumerate(row):
            nodes[step["key"]] = Node(step, left + place * _ACROSS + 2, level * _DOWN + 2)
    edges = [_edge(nodes[key], node) for node in nodes.values() for key in node.step["after"]]
    size = ((widest - 1) * _ACROSS + _WIDTH + 4, (len(rows) - 1) * _DOWN + _HEIGHT + 4)
    return Graph(list(nodes.values()), edges, *size)


def _edge(source: Node, target: Node) -> str:
    start, end = source.x + _WIDTH // 2, target.x + _WIDTH // 2
    top, bottom = source.y + _HEIGHT, target.y
    middle = (top + bottom) // 2
    return f"M{start} {top}C{start} {middle} {end} {middle} {end} {bottom}"
