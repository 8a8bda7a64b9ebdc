"""A plain copy or rename has its source's description. A computed column means something else."""

from typing import NamedTuple

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.model.dataset import node_of
from catalog_core.sql.parser import fold


class InheritedDescription(NamedTuple):
    text: str
    source: str
    """Where it is declared, as `dataset.column`."""

    def __str__(self) -> str:
        return f"{self.text} (from {self.source})"


def inherited_description(lineage: ColumnLineage, node: str, column: str) -> InheritedDescription | None:
    """That of the nearest column which has one, back along a chain of copies."""
    seen, point = set(), (node, column)
    while point not in seen and (source := _copied_from(lineage, *point)):
        seen.add(point)
        point = source
        declared = (
            each for dataset in lineage.schemas.declarations.get(point[0], ()) for each in dataset.columns
        )
        for each in declared:
            if each.description and fold(each.name) == fold(point[1]):
                return InheritedDescription(each.description, f"{point[0]}.{each.name}")
    return None


def _copied_from(lineage: ColumnLineage, node: str, column: str) -> tuple[str, str] | None:
    producer = lineage.project.producer(node)
    if not (analysis := producer and lineage.schemas.analyses.get(producer.name)):
        return None
    for at in analysis.untouched:
        if fold(analysis.shape.columns[at].name) == fold(column) and len(analysis.origins[at]) == 1:
            [origin] = analysis.origins[at]
            return (node_of(origin.dataset), origin.column) if origin.column else None
    return None
