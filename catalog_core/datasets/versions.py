"""Reading an old version of a `versioned` dataset."""

import posixpath
from dataclasses import replace
from typing import Any

from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.model.dataset import KeyArgument, about
from catalog_core.model.findings import error
from catalog_core.storage.files import ListedFiles

_SHOWN = 50


def load_version(handle: DatasetHandle, key: KeyArgument, version: str, as_: str | None) -> Any:
    from catalog_core.datasets.schema import SchemaInferrer

    dataset = handle.dataset
    with about(dataset):
        if not (dataset.versioned and dataset.location and isinstance(handle.storage, ListedFiles)):
            raise error("bad-argument", f"'{dataset.name}' is not `versioned`, so it has no old versions")
        if (own := dataset.partitioning.key(where := dataset.where(key))) is None:
            message = f"each partition of '{dataset.name}' has its own versions"
            raise error("bad-key", message, hint="give a whole `key` too")
        known = handle.storage.version_names(own)
        if version not in known:
            more = f", and {len(known) - _SHOWN:,} older ones" if len(known) > _SHOWN else ""
            has = f"its versions are {', '.join(known[::-1][:_SHOWN])}{more}" if known else "it has none"
            raise error("missing-data", f"'{dataset.name}' has no version '{version}': {has}")
        location = dataset.location.rstrip("/")
        old = replace(
            dataset, versioned=False, location=f"{location}/{version}/{posixpath.basename(location)}"
        )
        pinned = DetachedHandle(old, handle.root, {}, None)
        listing = pinned.list_now([own] if own else None)
        table = None
        if listing and pinned.needs_schema(as_):
            table = SchemaInferrer(None).infer(pinned.storage, listing[own], handle.known_schema())
        return DetachedHandle(old, handle.root, listing, table).load(where, as_)
