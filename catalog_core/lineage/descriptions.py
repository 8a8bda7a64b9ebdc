"""A plain copy or rename has its source's description. A computed column means something else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from catalog_core.model.dataset import node_of
from catalog_core.sql.parser import fold

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage


class InheritedDescription(NamedTuple):
    text: str
    source: str
    """Where it is declared, as `dataset.column`."""

    def __str__(self) -> str:
        return f"{self.text} (from {self.source})"


_Column = tuple[str, str]
"""A node, and the folded name of one of its columns."""


class Descriptions:
    """Each link of a chain of copies is followed once, however many columns are asked about."""

    def __init__(self, lineage: ColumnLineage) -> None:
        self._declared: dict[_Column, InheritedDescription] = {}
        for node, datasets in lineage.project.nodes.items():
            for column in (each for dataset in datasets for each in dataset.columns):
                if column.description:
                    found = InheritedDescription(column.description, f"{node}.{column.name}")
                    self._declared.setdefault((node, fold(column.name)), found)
        self._copied_from = dict(_copies(lineage)) if self._declared else {}
        self._inherited: dict[_Column, InheritedDescription | None] = {}

    def inherited(self, node: str, column: str) -> InheritedDescription | None:
        """That of the nearest column which has one, back along a chain of copies."""
        point, chain, found = (node, fold(column)), [], None
        while not found and point not in self._inherited and point in self._copied_from:
            self._inherited[point] = None  # This ends a loop.
            chain.append(point)
            point = self._copied_from[point]
            found = self._declared.get(point)
        found = found or self._inherited.get(point)
        self._inherited.update(dict.fromkeys(chain, found))
        return found


def _copies(lineage: ColumnLineage) -> Iterator[tuple[_Column, _Column]]:
    """Each column that a query passes through unchanged, with its source."""
    for node in lineage.project.nodes:
        producer = lineage.project.producer(node)
        if analysis := producer and lineage.schemas.analyses.get(producer.name):
            for at in analysis.untouched:
                origins = list(analysis.origins[at])
                if len(origins) == 1 and origins[0].column:
                    name = analysis.shape.columns[at].name
                    yield (node, fold(name)), (node_of(origins[0].dataset), fold(origins[0].column))
