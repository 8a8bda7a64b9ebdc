"""Column lineage for a whole project."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from catalog_core.lineage.links import ANYTHING, JUNCTIONS, Link, Links, Point
from catalog_core.lineage.mistakes import mistaken_columns
from catalog_core.lineage.schemas import Schemas
from catalog_core.lineage.tags import InheritedTag, spread_tags
from catalog_core.lineage.walk import Walk
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding, error
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.sql.analysis import ALL_ROWS, UNKNOWN, VALUE, VIA, column_hint
from catalog_core.sql.tables import match_name
from catalog_core.store.store import Store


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
        store: Store | None = None,
        *,
        slot: str = "now",
    ) -> None:
        self.project = project
        self.schemas = Schemas(project, profiles, store, slot=slot)

    def columns(self, dataset: str) -> list[tuple[str, str | None]] | None:
        """Names and types, as far as they are known; None if nothing is."""
        shape = self.schemas.shape(node_of(dataset))
        return [(each.name, each.type) for each in shape.columns] if shape.columns or not shape.open else None

    @cached_property
    def findings(self) -> list[Finding]:
        """Queries, checks and `from:` declarations that name a column which is not there."""
        return mistaken_columns(self.schemas)

    def tags(self, dataset: str) -> dict[str, list[InheritedTag]]:
        """The tags that a dataset's columns have from those that their values come from."""
        return self._tags.get(node_of(dataset), {})

    def starts(self, node: str, column: str) -> list[tuple[Point, int]]:
        """Where a walk from a column begins. One that is not known may be among those that nobody knows."""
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
        begun, position = dict(starts), self._positions
        rank = {node: at for at, node in enumerate(found.depth)}
        points = [each for each in found.via if each[1] not in JUNCTIONS and each not in begun]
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
        points = (each for node in self.schemas.declarations for each in self.links.points(node))
        return {point: at for at, point in enumerate(points)}

    @cached_property
    def _tags(self) -> dict[str, dict[str, list[InheritedTag]]]:
        tagged: dict[Point, tuple[str, ...]] = {}
        for name, dataset in self.project.datasets.items():
            for column in dataset.columns:
                if column.tags:
                    point = (node_of(name), self.links.spelling(node_of(name), column.name))
                    tagged[point] = (*tagged.get(point, ()), *column.tags)
        return spread_tags(tagged, self.children, hidden=JUNCTIONS) if tagged else {}

    def direct(self, dataset: str, links: list[Link]) -> Iterator[Link]:
        """A column's links, with the junctions on their way replaced by the columns that gather there."""
        for link in links:
            if link.point == (dataset, ALL_ROWS):
                yield from (each for each in self.parents[link.point] if each.point[1] != ALL_ROWS)
            elif link.point[1] == ANYTHING:
                yield from (link._replace(point=each) for each in self.links.points(link.point[0]))
            elif link.point[1] != ALL_ROWS:
                yield link
