"""The content of a dataset's column-lineage facet."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.links import Link
from catalog_core.sql.analysis import ALL_ROWS, ROWS, UNKNOWN, VALUE

_TRANSFORMATIONS = {
    VALUE: {"type": "DIRECT"},
    ROWS: {"type": "INDIRECT", "description": "filters, joins, groups or orders the rows"},
    UNKNOWN: {"type": "INDIRECT", "description": "assumed, since the code does not show it"},
}


def column_lineage(
    node: str, lineage: ColumnLineage, names: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    """What bears on every column but gives none its value, such as a filter, stands once under `dataset`."""
    links = {column: dict.fromkeys(lineage.parents[node, column]) for _, column in lineage.links.points(node)}
    counts = Counter(link for each in links.values() for link in each if link.via != VALUE)
    shared = dict.fromkeys(
        link for link, count in counts.items() if count == len(links) or link.point == (node, ALL_ROWS)
    )

    def input_fields(chosen: Iterable[Link]) -> list[dict[str, Any]]:
        return [
            {**names[dataset], "field": column, "transformations": [_TRANSFORMATIONS[via]]}
            for (dataset, column), via, _ in dict.fromkeys(lineage.direct(node, list(chosen)))
            if column is not None
        ]

    fields = {
        column: {"inputFields": inputs}
        for column, each in links.items()
        if column is not None and (inputs := input_fields(link for link in each if link not in shared))
    }
    return {"fields": fields, "dataset": input_fields(shared)}
