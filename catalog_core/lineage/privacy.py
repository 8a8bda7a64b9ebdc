"""Which values must never be shown: those tagged `pii` or `confidential`, and all made from them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from catalog_core.lineage.columns import ANYTHING, ColumnLineage, Point
from catalog_core.model.dataset import node_of
from catalog_core.model.project import reachable
from catalog_core.sql.analysis.result import ALL_ROWS, ROWS
from catalog_core.sql.parser import fold
from catalog_core.sql.text import tokens

_TAGS = {"pii", "confidential"}


class Privacy:
    """A tag on either side counts, so a change cannot reveal a column by dropping its tag."""

    def __init__(self, *sides: ColumnLineage) -> None:
        self._sides = [(side, _tainted(side)) for side in sides]
        self._whole = {
            node_of(name)
            for side in sides
            for name, dataset in side.project.datasets.items()
            if _is_tagged(dataset.tags)
        }
        self._touched = {node for _, points in self._sides for node, _ in points}
        self._folded = {(node, fold(name)) for _, points in self._sides for node, name in points if name}
        self.tagged_names = {
            fold(column.name)
            for side in sides
            for dataset in side.project.datasets.values()
            for column in dataset.columns
            if _is_tagged(column.tags)
        }

    def is_tagged(self, node: str) -> bool:
        return node in self._whole

    def may_hold_any(self, node: str) -> bool:
        return node in self._touched

    def hides(self, node: str, column: str) -> bool:
        """A column that lineage does not know may be any of those that reach the dataset."""
        return (
            node in self._whole
            or (node, fold(column)) in self._folded
            or any(
                (node, None) in points and column not in side.schemas.whole(node).names
                for side, points in self._sides
            )
        )

    def names_from_data(self, node: str, columns: Iterable[str]) -> dict[str, str]:
        """Stand-ins for the names that a pivot may have made of tagged cells: those that no code spells."""
        if not self.may_hold_any(node):
            return {}
        unknown = (name for name in dict.fromkeys(columns) if fold(name) not in self._spelled_names)
        return {name: f"(hidden {number})" for number, name in enumerate(unknown, 1)}

    @cached_property
    def _spelled_names(self) -> set[str]:
        return {name for side, _ in self._sides for name in _spelled(side)}


def _spelled(side: ColumnLineage) -> Iterator[str]:
    """The words of every query, the declared columns, and the columns of sources."""
    for transform in side.project.transforms.values():
        yield from (fold(each.text.strip('"')) for each in tokens(transform.sql or ""))
    for name, dataset in side.project.datasets.items():
        yield from (fold(each.name) for each in dataset.columns)
        yield from map(fold, (*dataset.partitioning.columns, *dataset.added_columns))
        if not side.project.is_built(name):
            yield from map(fold, side.schemas.whole(node_of(name)).names)


def _is_tagged(tags: Iterable[str]) -> bool:
    return not _TAGS.isdisjoint(each.casefold() for each in tags)


def _tainted(side: ColumnLineage) -> set[Point]:
    """Unlike the tags that search finds, this follows a dataset's own tags, and unknown columns."""
    tagged: list[Point] = []
    for name, dataset in side.project.datasets.items():
        node = node_of(name)
        tagged += [*side.links.points(node), (node, ANYTHING)] if _is_tagged(dataset.tags) else []
        for column in dataset.columns:
            if _is_tagged(column.tags):
                tagged.append((node, side.links.spelling(node, column.name)))

    def children(point: Point) -> Iterator[Point]:
        links = side.children.get(point, ())
        return (child for child, via, _ in links if via != ROWS and child[1] != ALL_ROWS)

    return reachable(tagged, children)
