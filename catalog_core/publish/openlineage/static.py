"""Static lineage: an event for each dataset and each transform, and none for runs."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from catalog_core.model.dataset import node_of
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.publish.openlineage.facets import PRODUCER, Json, dataset_facets, job_facets
from catalog_core.publish.openlineage.naming import identities
from catalog_core.publish.records import gather, published
from catalog_core.store.store import Store

_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json"


def events(project: Project, store: Store, *, namespace: str | None = None) -> list[dict[str, Any]]:
    """`namespace` holds the jobs and the catalog's own names for datasets."""
    namespace = namespace or ".".join(filter(None, [project.root.name, project.env]))
    known, lineage = gather(project, store)
    names = identities({node: each.dataset for node, each in known.items()}, project.root, namespace)
    datasets = {
        node: {**names[node], "facets": dataset_facets(record, lineage, names, namespace)}
        for node, record in known.items()
    }
    bodies = [
        *(("DatasetEvent", {"dataset": dataset}) for dataset in datasets.values()),
        *(("JobEvent", _job(each, namespace, names, datasets)) for each in project.transforms.values()),
    ]
    head = {"eventTime": datetime.now(UTC).isoformat(timespec="seconds"), "producer": PRODUCER}
    return [published({**head, "schemaURL": f"{_SPEC}#/$defs/{kind}", **body}) for kind, body in bodies]


def _job(
    transform: Transform, namespace: str, names: Mapping[str, Json], datasets: Mapping[str, Json]
) -> Json:
    """Outputs come with their facets, since that is where consumers look for column lineage."""
    return {
        "job": {"namespace": namespace, "name": transform.name, "facets": job_facets(transform)},
        "inputs": [names[node] for node in dict.fromkeys(map(node_of, transform.inputs))],
        "outputs": [datasets[node] for node in dict.fromkeys(map(node_of, transform.outputs))],
    }
