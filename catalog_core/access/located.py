"""A dataset's files, found but not read."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from catalog_core.formats.registry import get_format
from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error
from catalog_core.model.wording import did_you_mean

TABLE_STORES = ("table", "delta", "iceberg")


class Found(Protocol):
    """What a `Located` and an `Observation` have in common."""

    @property
    def dataset(self) -> Dataset: ...
    @property
    def storage(self) -> Storage: ...
    @property
    def parts(self) -> Sequence[Part]: ...


class Located(NamedTuple):
    dataset: Dataset
    storage: Storage
    parts: Sequence[Part]


def locate(dataset: Dataset, root: Path, keys: Sequence[str] | None = None) -> Located:
    storage = open_storage(dataset, root)
    return Located(dataset, storage, [] if stands_alone(dataset) else storage.parts(keys))


def stands_alone(dataset: Dataset) -> bool:
    """Whether only its Kedro class knows where the data is."""
    return dataset.loader == "kedro" and dataset.location is None


def library_of(dataset: Dataset) -> str | None:
    """What loads and saves the dataset's files in our place: pandas, polars or kedro."""
    return None if dataset.format in TABLE_STORES else dataset.loader


def holds_tables(dataset: Dataset) -> bool:
    if dataset.format is None or not dataset.is_stored:
        return False
    return dataset.format in TABLE_STORES or get_format(dataset.format).holds_tables


def needs_scan(dataset: Dataset, as_: str | None) -> bool:
    """Whether loading it takes the types that only an observation gives."""
    return as_ != "path" and library_of(dataset) is None and holds_tables(dataset)


def keys_of(found: Found) -> list[str]:
    return list(dict.fromkeys(part.key for part in found.parts if part.key is not None))


def parts_by_key(found: Found) -> dict[str | None, list[Part]]:
    by_key: dict[str | None, list[Part]] = {}
    for part in parts_of(found, None):
        by_key.setdefault(part.key, []).append(part)
    return by_key


def parts_of(found: Found, key: str | None) -> Sequence[Part]:
    """The files of the dataset, or of one member. It is an error if there are none."""
    refuse_stray_key(found.dataset, key)
    parts = found.parts if key is None else [part for part in found.parts if part.key == key]
    if not parts:
        raise absent(found, key)
    return parts


def copy_current(storage: Storage, key: str | None, target: Path) -> None:
    """Start a new file as a copy of the old one, for a writer that may append to it."""
    parts = [] if storage.dataset.versioned else storage.parts(None if key is None else [key])
    if [part.location for part in parts] == [storage.location(key)]:
        with storage.source(parts[0]).open() as old, target.open("wb") as new:
            shutil.copyfileobj(old, new)


def refuse_stray_key(dataset: Dataset, key: str | None) -> None:
    if key is not None and dataset.placeholder is None:
        raise error(
            "bad-key", f"'{dataset.name}' is not a collection, so it takes no key", dataset=dataset.name
        )
    if not isinstance(key, str | None):
        raise error("bad-key", f"a key is text, and {key!r} is not", dataset=dataset.name)


def absent(found: Found, key: str | None = None, hint: str | None = None) -> CatalogError:
    dataset = found.dataset
    what = "no data" if key is None else f"no member '{key}'"
    return error(
        "missing-data",
        f"'{dataset.name}' has {what} at {found.storage.location(key)}",
        dataset=dataset.name,
        place=dataset.place,
        hint=hint or (did_you_mean(key, keys_of(found)) if key else None),
    )
