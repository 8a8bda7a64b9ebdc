"""The JSON that the site's page embeds."""

import json
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from catalog_core.describe.columns import constraints
from catalog_core.formats.registry import holds_tables
from catalog_core.lineage.columns import JUNCTIONS, ColumnLineage
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError, Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.publish.locations import shown_location
from catalog_core.publish.markdown import markdown_tree
from catalog_core.publish.metadata import ColumnMetadata, DatasetMetadata, Json, gather, published
from catalog_core.publish.status import SiteStatus
from catalog_core.state.directory import StateDirectory
from catalog_core.state.runs import moment
from catalog_core.util import git
from catalog_core.util.text import identifier

Positions = Mapping[str, int]


def site_data(project: Project, state: StateDirectory, status: SiteStatus) -> Json:
    records, lineage = gather(project, state)
    positions = {name: position for position, name in enumerate(records)}
    return {
        "written": published(_provenance(project)),
        "datasets": [
            published(_dataset(record, project.root, project.env, status)) for record in records.values()
        ],
        "transforms": [
            published(_transform(each, positions, project.root)) for each in project.transforms.values()
        ],
        "links": _links(lineage, positions),
    }


def _dataset(record: DatasetMetadata, root: Path, env: str | None, status: SiteStatus) -> Json:
    dataset = record.dataset
    location = dataset.location and shown_location(dataset.location, root)
    return {
        "name": node_of(dataset.name),
        "type": dataset.type,
        "format": dataset.format,
        "location": dataset.options.get("table_name") or location,
        "declared": _place(dataset.place, root),
        "description": dataset.description,
        "prose": markdown_tree(dataset.description),
        "trust": status.of(dataset),
        "use": _snippets(dataset, record.profile, env),
        "owner": dataset.owner,
        "layer": dataset.layer,
        "tags": dataset.tags or None,
        "placeholder": str(dataset.partitioning) or None,
        "write": dataset.write if dataset.is_stateful else None,
        "cursor": dataset.cursor,
        "track": dataset.track or None,
        "members": record.profile.members,
        "rows": record.profile.rows,
        "columns": [_column(column, dataset) for column in record.columns] or None,
        "checks": [{"name": c.name, "sql": c.sql.strip(), "severity": c.severity} for c in dataset.checks]
        or None,
    }


def _column(column: ColumnMetadata, dataset: Dataset) -> Json:
    declared, copied = column.declared, column.inherited_description
    return {
        "name": column.name,
        "type": column.type,
        "nulls": column.nulls,
        "isKey": column.is_key or None,
        "description": declared.description,
        "prose": markdown_tree(declared.description),
        "copied": copied
        and {"description": copied.text, "prose": markdown_tree(copied.text), "from": copied.source},
        "tags": declared.tags or None,
        "inherited": [tag._asdict() for tag in column.inherited] or None,
        "rules": _rules(column, dataset) or None,
        "references": declared.references and (node_of(declared.references[0]), declared.references[1]),
    }


def _rules(column: ColumnMetadata, dataset: Dataset) -> list[str]:
    """What holds for a column, in words."""
    rules = [
        column.is_key and "from each partition's path",
        column.name in dataset.primary_key and "primary key",
        column.name in dataset.added_columns and "added by the history, in UTC",
        *constraints(column.declared),
    ]
    return [rule for rule in rules if rule]


def _links(lineage: ColumnLineage, positions: Positions) -> list[list[Any]]:
    """For each dataset, rows of (column, source, its column, via). A junction is a number, not a name."""
    numbers: dict[str | None, int] = {junction: number for number, junction in enumerate(JUNCTIONS)}
    links: list[list[Any]] = [[] for _ in positions]
    for (node, column), parents in lineage.parents.items():
        links[positions[node]] += (
            (numbers.get(column, column), positions[source], numbers.get(name, name), via)
            for (source, name), via, _ in parents
        )
    return links


def _transform(transform: Transform, positions: Positions, root: Path) -> Json:
    """Params are left out: nothing says that one is not a token."""
    return {
        "name": transform.name,
        "inputs": [positions[node_of(name)] for name in transform.inputs],
        "outputs": [positions[node_of(name)] for name in transform.outputs],
        "sql": transform.shown_sql and transform.shown_sql.strip(),
        "python": transform.python,
        "cmd": transform.shown_cmd,
        "description": transform.description,
        "prose": markdown_tree(transform.description),
        "owner": transform.owner,
        "declared": _place(Place(transform.sql_file) if transform.sql_file else transform.place, root),
    }


def _place(place: Place | None, root: Path) -> str | None:
    if place is None:
        return None
    return shown_location(place.file, root) + (f":{place.line}" if place.line else "")


def _provenance(project: Project) -> Json:
    """When the site was written, and from which commit."""
    found: Json = {"at": moment(time.time()).isoformat()}
    with suppress(CatalogError):  # There may be no git.
        code, commit, _ = git.run(project.root, "rev-parse", "--verify", "--quiet", "HEAD")
        if code == 0:
            _, changes, _ = git.run(project.root, "--no-optional-locks", "status", "--porcelain", "-uno", ".")
            found |= {"commit": commit.decode()[:12], "changed": bool(changes)}
    return found


def _snippets(dataset: Dataset, profile: Profile, env: str | None) -> dict[str, str] | None:
    """Lines that load the dataset and query it, for people to copy."""
    if not dataset.has_data:
        return None
    opened = f"Catalog.open(env={_python_string(env)})" if env else "Catalog.open()"
    lines = {
        "python": f"from catalog_core import Catalog\ndata = {opened}.load({_python_string(dataset.name)})"
    }
    if profile.is_table or dataset.is_view or holds_tables(dataset):
        # Always quoted, since a plain name may be a keyword.
        query = f"select * from {identifier(dataset.name)} limit 10"
        lines["query"] = shlex.join(["catalog", "query", *(("-e", env) if env else ()), query])
    return lines


def _python_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
