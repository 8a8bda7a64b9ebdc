"""The catalog as the JSON that the site's scripts read. Datasets refer to each other by position."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.finding import Place
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.publish.locations import shown_location
from catalog_core.publish.records import ColumnRecord, Origin, Record, published, records
from catalog_core.store.store import Store

Json = dict[str, Any]
Positions = Mapping[str, int]


def site_data(project: Project, store: Store) -> Any:
    known = records(project, store)
    positions = {name: position for position, name in enumerate(known)}
    return published(
        {
            "datasets": [_dataset(record, positions, project.root) for record in known.values()],
            "transforms": [_transform(each, positions, project.root) for each in project.transforms.values()],
        }
    )


def _dataset(record: Record, positions: Positions, root: Path) -> Json:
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
        "columns": [_column(column, dataset, positions) for column in record.columns] or None,
        "sources": _sources(record.origins, positions),
        "checks": [{"name": c.name, "sql": c.sql.strip(), "severity": c.severity} for c in dataset.checks]
        or None,
    }


def _column(column: ColumnRecord, dataset: Dataset, positions: Positions) -> Json:
    declared = column.declared
    return {
        "name": column.name,
        "type": column.type,
        "nulls": column.nulls,
        "description": declared.description,
        "tags": declared.tags or None,
        "inherited": [tag._asdict() for tag in column.inherited] or None,
        "rules": _rules(declared, dataset) or None,
        "references": declared.references and (node_of(declared.references[0]), declared.references[1]),
        "sources": _sources(column.origins, positions),
    }


def _rules(column: Column, dataset: Dataset) -> list[str]:
    """A column's contract in words."""
    rules = [
        column.name in dataset.primary_key and "primary key",
        column.required and "required",
        column.unique and "unique",
        column.min is not None and f"at least {column.min}",
        column.max is not None and f"at most {column.max}",
        column.values is not None and f"one of {', '.join(column.values)}",
    ]
    return [rule for rule in rules if rule]


def _sources(origins: Iterable[Origin], positions: Positions) -> list[tuple[int, str | None, str]] | None:
    return [(positions[each.dataset], each.column, each.via) for each in origins] or None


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
    return str(Place(shown_location(place.file, root), place.line)) if place else None
