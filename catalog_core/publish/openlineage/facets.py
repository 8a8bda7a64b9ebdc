"""What the spec's standard facets can say of datasets and transforms."""

from collections.abc import Iterable, Mapping
from typing import Any

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.model.dataset import node_of
from catalog_core.model.transform import Transform
from catalog_core.model.version import VERSION
from catalog_core.publish.openlineage.column_lineage import column_lineage
from catalog_core.publish.records import Record

Json = dict[str, Any]

PRODUCER = f"urn:catalog-core:{VERSION}"

_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DocumentationDatasetFacet": "1-1-0",
    "DocumentationJobFacet": "1-1-0",
    "JobTypeJobFacet": "2-0-4",
    "OwnershipDatasetFacet": "1-0-1",
    "OwnershipJobFacet": "1-0-1",
    "SchemaDatasetFacet": "1-2-0",
    "SQLJobFacet": "1-1-0",
    "SymlinksDatasetFacet": "1-0-1",
    "TagsDatasetFacet": "1-0-0",
    "TagsJobFacet": "1-0-0",
}


def dataset_facets(record: Record, lineage: ColumnLineage, names: Mapping[str, Json], namespace: str) -> Json:
    """A facet that would be empty is None."""
    dataset, node = record.dataset, node_of(record.dataset.name)
    alias = {"namespace": namespace, "name": node}
    tags = [*map(_tag, dataset.tags), *_column_tags(record)]
    if dataset.layer:
        tags.append({"key": "layer", "value": dataset.layer, "source": "USER"})
    return {
        "schema": _facet("SchemaDatasetFacet", fields=_fields(record)),
        "columnLineage": _facet("ColumnLineageDatasetFacet", **column_lineage(node, lineage, names)),
        "symlinks": _facet(
            "SymlinksDatasetFacet", identifiers=alias != names[node] and [{**alias, "type": "TABLE"}]
        ),
        **_described("Dataset", dataset.description, dataset.owner, tags),
    }


def job_facets(transform: Transform) -> Json:
    kind = "QUERY" if transform.sql else "TASK"
    return {
        "jobType": _facet(
            "JobTypeJobFacet", processingType="BATCH", integration="CATALOG_CORE", jobType=kind
        ),
        "sql": _facet("SQLJobFacet", query=transform.sql, dialect=transform.sql and "duckdb"),
        **_described("Job", transform.description, transform.owner, [*map(_tag, transform.tags)]),
    }


def _described(kind: str, description: str | None, owner: str | None, tags: list[Json]) -> Json:
    return {
        "documentation": _facet(f"Documentation{kind}Facet", description=description),
        "ownership": _facet(f"Ownership{kind}Facet", owners=owner and [{"name": owner}]),
        "tags": _facet(f"Tags{kind}Facet", tags=tags),
    }


def _fields(record: Record) -> list[Json]:
    return [
        {
            "name": each.name,
            "type": each.type,
            "description": each.declared.description,
            "ordinal_position": at,
        }
        for at, each in enumerate(record.columns, 1)
    ]


def _tag(tag: str, value: str = "true", source: str = "USER") -> Json:
    return {"key": tag, "value": value, "source": source}


def _column_tags(record: Record) -> Iterable[Json]:
    """Each tag once for each column, as surely as it is known."""
    for column in record.columns:
        tags = {tag: _tag(tag) for tag in column.declared.tags}
        for each in sorted(column.inherited, key=lambda each: each.possible):
            tags.setdefault(each.tag, _tag(each.tag, "possible" if each.possible else "true", "INTEGRATION"))
        yield from ({**tag, "field": column.name} for tag in tags.values())


def _facet(schema: str, **content: Any) -> Json | None:
    if not any(content.values()):
        return None
    url = f"https://openlineage.io/spec/facets/{_VERSIONS[schema]}/{schema}.json#/$defs/{schema}"
    return {"_producer": PRODUCER, "_schemaURL": url, **content}
