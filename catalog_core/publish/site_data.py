"""The catalog as the JSON that the site's scripts read. Datasets refer to each other by position."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.links import JUNCTIONS
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import Place
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.publish.locations import shown_location
from catalog_core.publish.records import ColumnRecord, Record, gather, published
from catalog_core.store.store import Store

Json = dict[str, Any]
Positions = Mapping[str, int]


def site_data(project: Project, store: Store) -> Json:
    records, lineage = gather(project, store)
    positions = {name: position for position, name in enumerate(records)}
    return {
        "datasets": [published(_dataset(record, project.root)) for record in records.values()],
        "transforms": [
            published(_transform(each, positions, project.root)) for each in project.transforms.values()
        ],
        "links": _links(lineage, positions),
    }


def _dataset(record: Record, root: Path) -> Json:
    dataset = record.dataset
    location = dataset.location and shown_location(dataset.location, root)
    return {
        "name": node_of(dataset.name),
        "type": dataset.type,
        "location": dataset.options.get("table_name") or location,
        "declared": _place(dataset.place, root),
        "description": dataset.description,
        "owner": dataset.owner,
        "layer": dataset.layer,
        "tags": dataset.tags or None,
        "placeholder": dataset.placeholder,
        "members": record.profile.members,
        "rows": record.profile.rows,
        "columns": [_column(column, dataset) for column in record.columns] or None,
        "checks": [{"name": c.name, "sql": c.sql.strip(), "severity": c.severity} for c in dataset.checks]
        or None,
    }


def _column(column: ColumnRecord, dataset: Dataset) -> Json:
    declared = column.declared
    return {
        "name": column.name,
        "type": column.type,
        "nulls": column.nulls,
        "isKey": column.is_key or None,
        "description": declared.description,
        "tags": declared.tags or None,
        "inherited": [tag._asdict() for tag in column.inherited] or None,
        "rules": _rules(column, dataset) or None,
        "references": declared.references and (node_of(declared.references[0]), declared.references[1]),
    }


def _rules(column: ColumnRecord, dataset: Dataset) -> list[str]:
    """What holds for a column, in words."""
    declared = column.declared
    rules = [
        column.is_key and "from each member's path",
        column.name in dataset.primary_key and "primary key",
        declared.required and "required",
        declared.unique and "unique",
        declared.min is not None and f"at least {declared.min}",
        declared.max is not None and f"at most {declared.max}",
        declared.values is not None and f"one of {', '.join(declared.values)}",
    ]
    return [rule for rule in rules if rule]


def _links(lineage: ColumnLineage, positions: Positions) -> list[list[Any]]:
    """For each dataset, rows of (column, source, its column, via). A junction is a number, not a name."""
    spots: dict[str | None, int] = {junction: number for number, junction in enumerate(JUNCTIONS)}
    links: list[list[Any]] = [[] for _ in positions]
    for (node, column), parents in lineage.parents.items():
        links[positions[node]] += (
            (spots.get(column, column), positions[source], spots.get(name, name), via)
            for (source, name), via, _ in parents
        )
    return links


def _transform(transform: Transform, positions: Positions, root: Path) -> Json:
    """Params are left out: nothing says that one is not a token."""
    return {
        "name": transform.name,
        "inputs": [positions[node_of(name)] for name in transform.inputs],
        "outputs": [positions[node_of(name)] for name in transform.outputs],
        "sql": transform.sql and transform.sql.strip(),
        "python": transform.python,
        "description": transform.description,
        "owner": transform.owner,
        "declared": _place(Place(transform.sql_file) if transform.sql_file else transform.place, root),
    }


def _place(place: Place | None, root: Path) -> str | None:
    if place is None:
        return None
    return shown_location(place.file, root) + (f":{place.line}" if place.line else "")
