"""Lineage between columns, from queries and `from:` declarations."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from catalog_core.lineage.schemas import Schemas
from catalog_core.lineage.sql_findings import all_findings
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, error
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.sql.analysis.result import (
    ALL_ROWS,
    ROWS,
    UNKNOWN,
    VALUE,
    VIA,
    Analysis,
    Origin,
    Origins,
    column_hint,
)
from catalog_core.sql.analysis.scope import named_in
from catalog_core.sql.parser import fold
from catalog_core.sql.tables import match_name
from catalog_core.state.directory import StateDirectory

Point = tuple[str, str | None]
"""A dataset and its column, which is None for the columns that are not known."""
ANYTHING = "\0"
"""Stands in for a column's name to mean all that a dataset holds."""
JUNCTIONS = (ALL_ROWS, ANYTHING)
"""Links gather at these, so that n columns which affect m others need n + m links. They are never shown."""


class Reached(NamedTuple):
    dataset: str
    column: str | None
    """None for those that are not known, as in a dataset that was never scanned."""
    via: str


class ColumnLineage:
    """Worked out from declarations, queries and the index. It reads no data and runs none of the project."""

    def __init__(
        self,
        project: Project,
        profiles: Mapping[str, Profile],
        state: StateDirectory | None = None,
        *,
        slot: str = "now",
    ) -> None:
        self.project = project
        self.schemas = Schemas(project, profiles, state, slot=slot)

    def columns(self, dataset: str) -> list[tuple[str, str | None]] | None:
        """Names and types, as far as they are known; None if nothing is."""
        shape = self.schemas.shape(node_of(dataset))
        return [(each.name, each.type) for each in shape.columns] if shape.columns or not shape.open else None

    @cached_property
    def findings(self) -> list[Finding]:
        return all_findings(self.schemas)

    def starts(self, node: str, column: str) -> list[tuple[Point, int]]:
        """Where a walk from a column begins. One that is not known may be among the unknown ones."""
        points = self.links.points(node)
        names = [name for _, name in points if name is not None]
        if (name := match_name(column, names)) is not None:
            return [((node, name), VALUE)]
        if (node, None) not in points:
            message, hint = f"'{node}' has no column '{column}'", column_hint(column, names)
            raise error("unknown-column", message, dataset=node, column=column, hint=hint)
        named = match_name(column, [name for each, name in self.parents if each == node and name])
        return [((node, named or column), VALUE), ((node, None), UNKNOWN)]

    def reached(self, found: Walk, starts: Iterable[tuple[Point, int]]) -> list[Reached]:
        """A walk's columns without its start, by distance, then in each dataset's own order."""
        first, position = dict(starts), self._positions
        rank = {node: at for at, node in enumerate(found.depth)}
        points = [each for each in found.via if each[1] not in JUNCTIONS and each not in first]
        points.sort(key=lambda each: (rank[each[0]], position.get(each, len(position))))
        return [Reached(*each, VIA[found.via[each]]) for each in points]

    @cached_property
    def links(self) -> Links:
        return Links(self.schemas)

    @property
    def parents(self) -> dict[Point, list[Link]]:
        return self.links.parents

    @cached_property
    def children(self) -> dict[Point, list[Link]]:
        found: dict[Point, list[Link]] = {}
        for point in sorted(self.parents, key=lambda each: self._positions.get(each, len(self._positions))):
            for parent, via, transform in self.parents[point]:
                found.setdefault(parent, []).append(Link(point, via, transform))
        return found

    @cached_property
    def _positions(self) -> dict[Point, int]:
        points = (each for node in self.project.nodes for each in self.links.points(node))
        return {point: at for at, point in enumerate(points)}

    def direct(self, dataset: str, links: list[Link]) -> Iterator[Link]:
        """A column's links, with the junctions on their way replaced by the columns that gather there."""
        for link in links:
            if link.point == (dataset, ALL_ROWS):
                yield from (each for each in self.parents[link.point] if each.point[1] != ALL_ROWS)
            elif link.point[1] == ANYTHING:
                yield from (link._replace(point=each) for each in self.links.points(link.point[0]))
            elif link.point[1] != ALL_ROWS:
                yield link


class Link(NamedTuple):
    point: Point
    via: int
    transform: str | None
    """None within one dataset, and for a `from:` on a dataset that no transform makes."""


class Links:
    """The direct parents of every column."""

    def __init__(self, schemas: Schemas) -> None:
        self.parents: dict[Point, list[Link]] = {}
        self._schemas = schemas
        self._project = schemas.project
        self._names: dict[str, dict[str, str]] = {}
        self._pending: list[Point] = []
        self._declared = {
            (node, self.spelling(node, column.name)): column.derived_from
            for node, datasets in schemas.project.nodes.items()
            for dataset in datasets
            for column in dataset.columns
            if column.derived_from is not None
        }
        self._origins: dict[str, dict[str, Origins]] = {}
        self._key_sources = {
            name: schemas.key_sources(each) for name, each in self._project.transforms.items()
        }
        for node in schemas.project.nodes:
            self._pending += self.points(node)
        while self._pending:
            if (point := self._pending.pop()) not in self.parents:
                self.parents[point] = [self._link(point, each) for each in self._origins_of(*point)]

    def points(self, node: str) -> list[Point]:
        """A dataset's columns, as far as they are known."""
        shape = self._schemas.whole(node)
        return [(node, name) for name in (*shape.names, *([None] if shape.open else ()))]

    def spelling(self, node: str, column: str) -> str:
        """A column's own name, or the first spelling met of one that only a query names."""
        if node not in self._names:
            known = self._schemas.whole(node).names
            folded = {fold(name): name for name in reversed(known)}
            self._names[node] = folded | {name: name for name in known}
        names = self._names[node]
        return names.get(column) or names.setdefault(fold(column), column)

    def _link(self, child: Point, origin: Origin) -> Link:
        node, column = origin.dataset, origin.column
        parent = (node, column if column is None or column in JUNCTIONS else self.spelling(node, column))
        self._pending.append(parent)
        producer = self._project.producer(child[0])
        inside = child[1] == ANYTHING or parent == (child[0], ALL_ROWS)
        return Link(parent, origin.via, producer.name if producer and not inside else None)

    def _origins_of(self, node: str, column: str | None) -> Iterable[Origin]:
        if column == ANYTHING:
            return [Origin(node, ALL_ROWS, ROWS), *(Origin(*each, VALUE) for each in self.points(node))]
        declared = self._declared.get((node, column or ""))
        stated = [Origin(node_of(dataset), name, VALUE) for dataset, name in declared or ()]
        if (producer := self._project.producer(node)) is None:
            return stated
        key_sources = self._key_sources[producer.name]
        if column in key_sources and column not in self._schemas.shape(node).names:
            rows = [] if producer.sql is None else [Origin(node, ALL_ROWS, ROWS)]
            return [*(Origin(each, column, VALUE) for each in key_sources[column]), *rows]
        if (analysis := self._schemas.analyses.get(producer.name)) is None:
            return stated if declared is not None else self._assumed(producer, node, column)
        found = sorted(
            self._from_query(producer, analysis, node, column),
            key=lambda each: (each.dataset, each.column or "", each.via),
        )
        return [*stated, *(each for each in found if declared is None or each.via != UNKNOWN)]

    def _assumed(self, producer: Transform, node: str, column: str | None) -> list[Origin]:
        """Anything that the code reads. But where every column has a `from:`, those decide the rows too."""
        shape = self._schemas.shape(node)
        if (
            column == ALL_ROWS
            and not shape.open
            and all((node, each) in self._declared for each in shape.names)
        ):
            sources = dict.fromkeys(each for name in shape.names for each in self._declared[node, name])
            return [Origin(node_of(dataset), name, ROWS) for dataset, name in sources]
        return [Origin(node_of(each), ANYTHING, UNKNOWN) for each in producer.inputs]

    def _from_query(self, producer: Transform, analysis: Analysis, node: str, column: str | None) -> Origins:
        if column == ALL_ROWS:
            return self._row_origins(analysis)
        if producer.name not in self._origins:
            self._origins[producer.name] = dict(zip(analysis.shape.names, analysis.origins, strict=True))
        if history := next(
            (each for each in self._schemas.project.nodes[node] if column in each.added_columns), None
        ):
            # The key and the tracked columns decide when a version begins and ends.
            deciding = (
                each
                for name, origins in self._origins[producer.name].items()
                if not history.track or name in (*history.track, *history.primary_key)
                for each in origins
            )
            return frozenset({*(each._replace(via=ROWS) for each in deciding), Origin(node, ALL_ROWS, ROWS)})
        own = analysis.rest if column is None else self._origins[producer.name].get(column)
        if own is None:
            own = named_in(analysis.rest, column or "")
        return own | {Origin(node, ALL_ROWS, ROWS)}

    def _row_origins(self, analysis: Analysis) -> Origins:
        """A query that reads only columns with a `from:` depends on what those declare, and on no more."""
        if not self._declared:
            return analysis.rows
        read = {
            each[:2]
            for each in analysis.rows.union(analysis.rest, *analysis.origins)
            if each.column != ALL_ROWS
        }
        declared_only = {node for node, _ in read} - {
            point[0] for point in read if point not in self._declared
        }
        producers = {node: self._project.producer(node) for node in declared_only}
        not_sql = {node for node, producer in producers.items() if producer and producer.sql is None}
        return frozenset(
            each for each in analysis.rows if each.column != ALL_ROWS or each.dataset not in not_sql
        )


class Walk(NamedTuple):
    via: dict[Point, int]
    """For each point, the strongest of the paths to it. Nearer points come first."""
    depth: dict[str, int]
    """For each dataset, the fewest transforms on the way."""
    steps: set[tuple[str, str | None, str]]
    """From which dataset, through which transform, to which dataset."""


def walk(
    links: Mapping[Point, list[Link]],
    starts: Iterable[tuple[Point, int]],
    limit: int | None = None,
    ends: Container[str] = (),
) -> Walk:
    """Breadth first. A point is visited again only by a stronger path, so at most three times.

    It goes at most `limit` transforms far, and not beyond the datasets in `ends`.
    """
    found = Walk({}, {}, set())
    pending = deque((point, via, 0) for point, via in starts)
    while pending:
        point, via, depth = pending.popleft()
        if found.via.get(point, via + 1) <= via:
            continue
        found.via[point] = via
        found.depth.setdefault(point[0], depth)
        for other, step, transform in links.get(point, ()):
            if other[0] == point[0] and transform is None:
                pending.appendleft((other, max(via, step), depth))
            elif depth != limit and not (depth and point[0] in ends):
                found.steps.add((point[0], transform, other[0]))
                pending.append((other, max(via, step), depth + 1))
    return found
