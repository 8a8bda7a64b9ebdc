"""The links between columns: from queries, from `from:` declarations, and assumed where nothing is known."""

from collections.abc import Iterable
from typing import NamedTuple

from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import node_of
from catalog_core.model.transform import Transform
from catalog_core.sql.analysis import ALL_ROWS, ROWS, UNKNOWN, VALUE, Analysis, Origin, Origins
from catalog_core.sql.relation import named_in
from catalog_core.sql.sandbox import fold

Point = tuple[str, str | None]
"""A dataset and its column, which is None for the columns that nobody knows."""

ANYTHING = "\0"
"""Stands in for a column's name to mean all that a dataset holds."""
JUNCTIONS = (ALL_ROWS, ANYTHING)
"""Links gather at these, so that n columns which affect m others need n + m links. They are never shown."""


class Link(NamedTuple):
    point: Point
    via: int
    transform: str | None
    """None within one dataset, and for a `from:` on a dataset that no transform makes."""


class Links:
    def __init__(self, schemas: Schemas) -> None:
        self.parents: dict[Point, list[Link]] = {}
        self._schemas = schemas
        self._project = schemas.project
        self._names: dict[str, dict[str, str]] = {}
        self._pending: list[Point] = []
        self._declared = {
            (node, self.spelling(node, column.name)): column.derived_from
            for node, datasets in schemas.declarations.items()
            for dataset in datasets
            for column in dataset.columns
            if column.derived_from is not None
        }
        self._origins: dict[str, dict[str, Origins]] = {}
        for node in schemas.declarations:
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
        key, drivers = self._schemas.drivers(producer)
        if key and column == key and key not in self._schemas.shape(node).names:
            rows = [] if producer.sql is None else [Origin(node, ALL_ROWS, ROWS)]
            return [*(Origin(each, key, VALUE) for each in drivers), *rows]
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
            return self._without_explained_rows(analysis)
        if producer.name not in self._origins:
            self._origins[producer.name] = dict(zip(analysis.shape.names, analysis.origins, strict=True))
        own = analysis.rest if column is None else self._origins[producer.name].get(column)
        if own is None:
            own = named_in(analysis.rest, column or "")
        return own | {Origin(node, ALL_ROWS, ROWS)}

    def _without_explained_rows(self, analysis: Analysis) -> Origins:
        """A query that reads only columns with a `from:` depends on what those declare, and on no more."""
        if not self._declared:
            return analysis.rows
        read = {
            each[:2]
            for each in analysis.rows.union(analysis.rest, *analysis.origins)
            if each.column != ALL_ROWS
        }
        explained = {node for node, _ in read} - {point[0] for point in read if point not in self._declared}
        producers = {node: self._project.producer(node) for node in explained}
        coded = {node for node, producer in producers.items() if producer and producer.sql is None}
        return frozenset(
            each for each in analysis.rows if each.column != ALL_ROWS or each.dataset not in coded
        )
