"""OpenLineage names a dataset by where it is, so that the events of different tools meet."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from catalog_core.model.dataset import Dataset
from catalog_core.publish.locations import local_path, remote

_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfs": "abfss", "wasb": "wasbs"}
_OBJECT_STORES = ("s3", "gs", "wasbs")


def identities(datasets: Mapping[str, Dataset], root: Path, namespace: str) -> dict[str, dict[str, str]]:
    """A collection goes by its folder, as a partitioned table does, unless another dataset would too."""
    exact = {node: _identity(node, dataset, root, namespace) for node, dataset in datasets.items()}
    short = {node: (space, _folder(name, datasets[node])) for node, (space, name) in exact.items()}
    claims = Counter(short.values())
    chosen = {node: short[node] if claims[short[node]] == 1 else exact[node] for node in datasets}
    return {node: {"namespace": space, "name": name} for node, (space, name) in chosen.items()}


def _identity(node: str, dataset: Dataset, root: Path, namespace: str) -> tuple[str, str]:
    if dataset.format == "memory":
        return "inmemory://", f"{namespace}.{node}"
    if not dataset.location or dataset.unresolved or "table_name" in dataset.options:
        return namespace, node  # A database's address is in its credentials, which are never published.
    if url := remote(dataset.location):
        scheme = _SCHEMES.get(url.scheme, url.scheme)
        path = url.path.strip("/") if scheme in _OBJECT_STORES else url.path.rstrip("/")
        return f"{scheme}://{url.authority}", path or "/"
    return "file", Path(os.path.normpath(root / local_path(dataset.location))).as_posix()


def _folder(path: str, dataset: Dataset) -> str:
    if not dataset.placeholder:
        return path
    member = rf"(?<=.)/(\w+=)?\{{{re.escape(dataset.placeholder)}\}}(\.[\w.]+)?$"
    return re.sub(member, "", path)
