"""The catalog as OpenLineage events: one for each dataset and each transform, and none for runs."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from catalog_core.lineage.columns import ColumnLineage, Link
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.project import Project, Transform
from catalog_core.model.version import VERSION
from catalog_core.publish.locations import local_path, parse_url
from catalog_core.publish.metadata import DatasetMetadata, Json, gather, published
from catalog_core.sql.analysis.result import ALL_ROWS, ROWS, UNKNOWN, VALUE
from catalog_core.state.directory import StateDirectory

_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json"
_PRODUCER = f"urn:catalog-core:{VERSION}"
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

_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfs": "abfss", "wasb": "wasbs"}
_OBJECT_STORES = ("s3", "gs", "wasbs")

_TRANSFORMATIONS = {
    VALUE: {"type": "DIRECT"},
    ROWS: {"type": "INDIRECT", "description": "filters, joins, groups or orders the rows"},
    UNKNOWN: {"type": "INDIRECT", "description": "assumed, since the code does not show it"},
}


def events(project: Project, state: StateDirectory, *, namespace: str | None = None) -> list[Json]:
    """`namespace` holds the jobs and the catalog's own names for datasets."""
    namespace = namespace or ".".join(filter(None, [project.root.name, project.env]))
    known, lineage = gather(project, state)
    names = _identities({node: each.dataset for node, each in known.items()}, project.root, namespace)
    datasets = {
        node: {**names[node], "facets": _dataset_facets(record, lineage, names, namespace)}
        for node, record in known.items()
    }
    bodies = [
        *(("DatasetEvent", {"dataset": dataset}) for dataset in datasets.values()),
        *(("JobEvent", _job(each, namespace, names, datasets)) for each in project.transforms.values()),
    ]
    head = {"eventTime": datetime.now(UTC).isoformat(timespec="seconds"), "producer": _PRODUCER}
    return [published({**head, "schemaURL": f"{_SPEC}#/$defs/{kind}", **body}) for kind, body in bodies]


def _job(
    transform: Transform, namespace: str, names: Mapping[str, Json], datasets: Mapping[str, Json]
) -> Json:
    """Outputs come with their facets, since that is where consumers look for column lineage."""
    return {
        "job": {"namespace": namespace, "name": transform.name, "facets": _job_facets(transform)},
        "inputs": [names[node] for node in dict.fromkeys(map(node_of, transform.inputs))],
        "outputs": [datasets[node] for node in dict.fromkeys(map(node_of, transform.outputs))],
    }


def _dataset_facets(
    record: DatasetMetadata, lineage: ColumnLineage, names: Mapping[str, Json], namespace: str
) -> Json:
    """A facet that would be empty is None."""
    dataset, node = record.dataset, node_of(record.dataset.name)
    alias = {"namespace": namespace, "name": node}
    tags = [*map(_tag, dataset.tags), *_column_tags(record)]
    if dataset.layer:
        tags.append({"key": "layer", "value": dataset.layer, "source": "USER"})
    return {
        "schema": _facet("SchemaDatasetFacet", fields=_fields(record)),
        "columnLineage": _facet("ColumnLineageDatasetFacet", **_column_lineage(node, lineage, names)),
        "symlinks": _facet(
            "SymlinksDatasetFacet", identifiers=alias != names[node] and [{**alias, "type": "TABLE"}]
        ),
        **_described("Dataset", dataset.description, dataset.owner, tags),
    }


def _job_facets(transform: Transform) -> Json:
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


def _fields(record: DatasetMetadata) -> list[Json]:
    return [
        {
            "name": each.name,
            "type": each.type,
            "description": each.declared.description
            or (each.inherited_description and str(each.inherited_description)),
            "ordinal_position": at,
        }
        for at, each in enumerate(record.columns, 1)
    ]


def _tag(tag: str, value: str = "true", source: str = "USER") -> Json:
    return {"key": tag, "value": value, "source": source}


def _column_tags(record: DatasetMetadata) -> Iterable[Json]:
    """Each tag once for each column, and certain rather than possible."""
    for column in record.columns:
        tags = {tag: _tag(tag) for tag in column.declared.tags}
        for each in sorted(column.inherited, key=lambda each: each.possible):
            tags.setdefault(each.tag, _tag(each.tag, "possible" if each.possible else "true", "INTEGRATION"))
        yield from ({**tag, "field": column.name} for tag in tags.values())


def _facet(schema: str, **content: Any) -> Json | None:
    if not any(content.values()):
        return None
    url = f"https://openlineage.io/spec/facets/{_VERSIONS[schema]}/{schema}.json#/$defs/{schema}"
    return {"_producer": _PRODUCER, "_schemaURL": url, **content}


def _identities(datasets: Mapping[str, Dataset], root: Path, namespace: str) -> dict[str, dict[str, str]]:
    """A collection goes by its folder, as a partitioned table does, unless another dataset would too."""
    exact = {node: _identity(node, dataset, root, namespace) for node, dataset in datasets.items()}
    short = {node: (space, _folder(name, datasets[node])) for node, (space, name) in exact.items()}
    claims = Counter(short.values())
    chosen = {node: short[node] if claims[short[node]] == 1 else exact[node] for node in datasets}
    return {node: {"namespace": space, "name": name} for node, (space, name) in chosen.items()}


def _identity(node: str, dataset: Dataset, root: Path, namespace: str) -> tuple[str, str]:
    if dataset.format in ("memory", "view"):
        return "inmemory://", f"{namespace}.{node}"
    if not dataset.location or dataset.unresolved or "table_name" in dataset.options:
        return namespace, node  # A database's address is in its credentials, which are never published.
    if url := parse_url(dataset.location):
        scheme = _SCHEMES.get(url.scheme, url.scheme)
        path = url.path.strip("/") if scheme in _OBJECT_STORES else url.path.rstrip("/")
        return f"{scheme}://{url.authority}", path or "/"
    return "file", Path(os.path.normpath(root / local_path(dataset.location))).as_posix()


def _folder(path: str, dataset: Dataset) -> str:
    if not dataset.partitioning:
        return path
    names = "|".join(map(re.escape, dataset.partitioning.columns))
    partition = rf"(?<=.)(/(\w+=)?\{{({names})\}})+(\.[\w.]+)?$"
    return re.sub(partition, "", path)


def _column_lineage(node: str, lineage: ColumnLineage, names: Mapping[str, Mapping[str, str]]) -> Json:
    """What affects every column but gives none its value, as a filter does, is listed under `dataset`."""
    links = {column: dict.fromkeys(lineage.parents[node, column]) for _, column in lineage.links.points(node)}
    counts = Counter(link for each in links.values() for link in each if link.via != VALUE)
    shared = dict.fromkeys(
        link for link, count in counts.items() if count == len(links) or link.point == (node, ALL_ROWS)
    )

    def input_fields(chosen: Iterable[Link]) -> list[Json]:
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
