"""`catalog lineage`: what one dataset or column reaches, upstream or downstream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.dataset import node_of
from catalog_core.model.findings import error
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage, Reached

_DIRECTIONS = {"downstream": ("downstream",), "upstream": ("upstream",), "both": ("upstream", "downstream")}


class ReachedDataset(NamedTuple):
    name: str
    depth: int
    """The fewest transforms between the start and this dataset."""
    direction: str


class Edge(NamedTuple):
    source: str
    transform: str | None
    """None where only a `from:` links the two."""
    derived: str


class TraceSide(NamedTuple):
    """What lies in one direction, nearest first."""

    direction: str
    depths: dict[str, int]
    edges: list[Edge]
    columns: list[Reached]


@dataclass(frozen=True)
class Trace:
    start: str
    column: str | None
    sides: tuple[TraceSide, ...]

    @property
    def title(self) -> str:
        return self.start if self.column is None else f"{self.start}.{self.column}"

    @property
    def datasets(self) -> list[ReachedDataset]:
        """Without the start. One that lies both ways, in a loop, is listed where it is nearer."""
        found: dict[str, ReachedDataset] = {}
        for side in self.sides:
            for name, depth in side.depths.items():
                if name != self.start and (name not in found or depth < found[name].depth):
                    found[name] = ReachedDataset(name, depth, side.direction)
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
    if direction not in _DIRECTIONS:
        raise error("bad-argument", f"the direction '{direction}' is none of downstream, upstream and both")
    if depth is not None and depth < 0:
        raise error("bad-argument", f"the depth {depth} is below 0")
    start, end = node_of(start), node_of(to) if to else None
    if column is None:
        edges = dataset_edges(project)
        sides = [_side(edges, start, each, depth, end) for each in _DIRECTIONS[direction]]
    else:
        from catalog_core.lineage.columns import ColumnLineage

        lineage = ColumnLineage(project, state.index.profiles(project), state)
        sides = [_column_side(lineage, start, column, each, depth, end) for each in _DIRECTIONS[direction]]
    if end and (paths := [each for each in sides if each.edges]):
        sides = [min(paths, key=lambda each: len(each.depths))]
    return Trace(start, column, tuple(sides))


def dataset_edges(project: Project) -> list[Edge]:
    """One from each input of a transform to each output. Transcoded names are one node."""
    edges = (
        Edge(node_of(source), name, node_of(derived))
        for name, transform in project.transforms.items()
        for source in transform.inputs
        for derived in transform.outputs
    )
    return list(dict.fromkeys(edges))


def _side(edges: Iterable[Edge], start: str, direction: str, limit: int | None, end: str | None) -> TraceSide:
    """Breadth first. Importing NetworkX would take longer than the whole search."""
    onward: dict[str, dict[str, list[Edge]]] = defaultdict(dict)
    for edge in edges:
        near, far = (edge.source, edge.derived) if direction == "downstream" else (edge.derived, edge.source)
        onward[near].setdefault(far, []).append(edge)
    depths, previous, queue = {start: 0}, {}, [start]
    for near in queue:  # It grows.
        for far in onward[near] if depths[near] != limit else ():
            if far not in depths:
                depths[far], previous[far] = depths[near] + 1, near
                queue.append(far)
    if end is None:
        steps = [(near, far) for near, depth in depths.items() if depth != limit for far in onward[near]]
    else:
        path = [end if end in depths else start]
        while path[-1] != start:
            path.append(previous[path[-1]])
        depths = {name: depths[name] for name in reversed(path)}
        steps = list(pairwise(depths))
    return TraceSide(direction, depths, [edge for near, far in steps for edge in onward[near][far]], [])


def _column_side(
    lineage: ColumnLineage, start: str, column: str, direction: str, limit: int | None, end: str | None
) -> TraceSide:
    """As for a dataset, over only those edges that the column's influence takes."""
    from catalog_core.lineage.columns import walk

    starts = lineage.starts(start, column)
    found = walk(lineage.children if direction == "downstream" else lineage.parents, starts, limit)
    rank = {name: at for at, name in enumerate(found.depth)}
    steps = sorted(found.steps, key=lambda each: (rank[each[0]], rank[each[2]], str(each[1])))
    edges = (Edge(*(step if direction == "downstream" else step[::-1])) for step in steps)
    side = _side(edges, start, direction, limit, end)
    columns = lineage.reached(found, starts)
    return side._replace(columns=[each for each in columns if each.dataset in side.depths])
