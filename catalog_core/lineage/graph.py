"""Lineage between datasets: the graph, its cycles, and what one dataset or column reaches."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx

from catalog_core.lineage.columns import walk
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import error
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage, Reached


SIDES = {"downstream": ("downstream",), "upstream": ("upstream",), "both": ("upstream", "downstream")}


def dataset_graph(project: Project) -> nx.MultiDiGraph[str]:
    """An edge from each input to each output, keyed by the transform. Transcoded names are one node."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(map(node_of, project.datasets))
    for name, transform in project.transforms.items():
        for source in transform.inputs:
            for derived in transform.outputs:
                graph.add_edge(node_of(source), node_of(derived), key=name, transform=name)
    return graph


def cycles(project: Project) -> list[list[str]]:
    """One loop for each knot of transforms that feed each other, starting at the first declared."""
    graph = _transform_graph(project)
    declared = {name: at for at, name in enumerate(project.transforms)}
    loops = []
    for knot in nx.strongly_connected_components(graph):
        if len(knot) > 1:
            first = min((name for kind, name in knot if kind == "transform"), key=declared.__getitem__)
            loops.append(_shortest_loop(graph.subgraph(knot), ("transform", first)))
    return sorted(loops, key=lambda loop: declared[loop[0]])


def _transform_graph(project: Project) -> nx.DiGraph[tuple[str, str]]:
    graph: nx.DiGraph[tuple[str, str]] = nx.DiGraph()
    for name, transform in project.transforms.items():
        graph.add_edges_from((("dataset", node_of(each)), ("transform", name)) for each in transform.inputs)
        graph.add_edges_from((("transform", name), ("dataset", node_of(each))) for each in transform.outputs)
    return graph


def _shortest_loop(knot: nx.DiGraph[tuple[str, str]], start: tuple[str, str]) -> list[str]:
    distance = nx.single_source_shortest_path_length(knot, start)
    last = min(knot.predecessors(start), key=lambda node: (distance[node], node))
    return [name for kind, name in nx.shortest_path(knot, start, last) if kind == "transform"]


class Stop(NamedTuple):
    name: str
    depth: int
    """The fewest transforms between the start and this dataset."""
    direction: str


class Edge(NamedTuple):
    source: str
    transform: str | None
    """None where only a `from:` links the two."""
    derived: str


class Side(NamedTuple):
    """What lies in one direction, nearest first."""

    direction: str
    depths: dict[str, int]
    edges: list[Edge]
    columns: list[Reached]


@dataclass(frozen=True)
class Trace:
    start: str
    column: str | None
    sides: tuple[Side, ...]

    @property
    def title(self) -> str:
        return self.start if self.column is None else f"{self.start}.{self.column}"

    @property
    def datasets(self) -> list[Stop]:
        """Without the start. One that lies both ways, in a loop, is listed where it is nearer."""
        found: dict[str, Stop] = {}
        for side in self.sides:
            for name, depth in side.depths.items():
                if name != self.start and (name not in found or depth < found[name].depth):
                    found[name] = Stop(name, depth, side.direction)
        return list(found.values())

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(edge for side in self.sides for edge in side.edges))

    @property
    def columns(self) -> list[Reached]:
        return list(dict.fromkeys(column for side in self.sides for column in side.columns))

    def to_json(self) -> dict[str, Any]:
        return {
            "datasets": [each._asdict() for each in self.datasets],
            "edges": [each._asdict() for each in self.edges],
            "columns": [each._asdict() for each in self.columns],
        }


def trace(
    project: Project,
    state: StateDirectory,
    start: str,
    *,
    direction: str = "downstream",
    depth: int | None = None,
    to: str | None = None,
    column: str | None = None,
) -> Trace:
    if direction not in SIDES:
        raise error("bad-argument", f"the direction '{direction}' is none of downstream, upstream and both")
    if depth is not None and depth < 0:
        raise error("bad-argument", f"the depth {depth} is below 0")
    start, end = node_of(start), node_of(to) if to else None
    if column is None:
        graph = dataset_graph(project)
        graph.add_node(start)  # A factory's dataset that no transform names.
        sides = [_side(graph, start, each, depth, end) for each in SIDES[direction]]
    else:
        from catalog_core.lineage.columns import ColumnLineage

        lineage = ColumnLineage(project, state.index.profiles(project), state)
        sides = [_column_side(lineage, start, column, each, depth, end) for each in SIDES[direction]]
    if end and (paths := [each for each in sides if each.edges]):
        sides = [min(paths, key=lambda each: len(each.depths))]
    return Trace(start, column, tuple(sides))


def _side(
    graph: nx.MultiDiGraph[str], start: str, direction: str, limit: int | None, end: str | None
) -> Side:
    onward = graph if direction == "downstream" else graph.reverse(copy=False)
    depths = dict(nx.single_source_shortest_path_length(onward, start, cutoff=limit))
    steps: Iterable[tuple[str, str]]
    if end is None:
        steps = [(near, far) for near, depth in depths.items() if depth != limit for far in onward[near]]
    else:
        path = nx.shortest_path(onward, start, end) if end in depths else [start]
        depths, steps = {name: depths[name] for name in path}, pairwise(path)
    pairs = steps if direction == "downstream" else ((far, near) for near, far in steps)
    edges = [Edge(a, each["transform"], b) for a, b in pairs for each in graph[a][b].values()]
    return Side(direction, depths, edges, [])


def _column_side(
    lineage: ColumnLineage, start: str, column: str, direction: str, limit: int | None, end: str | None
) -> Side:
    """As for a dataset, over only those edges that the column's influence takes."""
    starts = lineage.starts(start, column)
    found = walk(lineage.children if direction == "downstream" else lineage.parents, starts, limit)
    rank = {name: at for at, name in enumerate(found.depth)}
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_node(start)
    steps = sorted(found.steps, key=lambda each: (rank[each[0]], rank[each[2]], str(each[1])))
    for near, transform, far in steps:
        source, derived = (near, far) if direction == "downstream" else (far, near)
        graph.add_edge(source, derived, transform=transform)
    side = _side(graph, start, direction, limit, end)
    columns = lineage.reached(found, starts)
    return side._replace(columns=[each for each in columns if each.dataset in side.depths])
