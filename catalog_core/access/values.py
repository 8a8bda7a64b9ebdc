"""What `load` returns, and what a Python transform is given."""

from __future__ import annotations

import atexit
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, cast

from catalog_core.access.frames import convert, from_arrow
from catalog_core.access.located import (
    TABLE_STORES,
    Found,
    holds_tables,
    keys_of,
    library_of,
    parts_by_key,
    parts_of,
    stands_alone,
)
from catalog_core.access.members import Members
from catalog_core.access.naming import about
from catalog_core.access.objects import handling
from catalog_core.formats.storage.base import Part
from catalog_core.model.finding import error

if TYPE_CHECKING:
    from catalog_core.scan.observation import Observation


def load_value(found: Found, *, key: str | None = None, as_: str | None = None) -> Any:
    """`found` is an observation where `needs_scan` says so. `as_` is a kind of frame, or `path`."""
    dataset = found.dataset
    if stands_alone(dataset):
        return _load(found, [], None, as_)
    if dataset.placeholder is None or key is not None:
        return _load(found, parts_of(found, key), key, as_)
    read = partial(_member, found, parts_by_key(found), as_)
    return Members(dataset.name, dataset.placeholder, keys_of(found), read)


def _member(found: Found, by_key: dict[str | None, list[Part]], as_: str | None, key: str) -> Any:
    return _load(found, by_key[key], key, as_)


def _load(found: Found, parts: Sequence[Part], key: str | None, as_: str | None) -> Any:
    dataset = found.dataset
    with about(dataset):
        if as_ == "path":
            return local_path(found, parts, key)
        if library_of(dataset):
            return convert(_through_library(found, parts, key), as_)
        if holds_tables(dataset) and (observation := cast("Observation", found)).profile.rows is not None:
            return from_arrow(observation.reader(key).table(), as_)
        return _load_object(found, parts[0], key)


def _load_object(found: Found, part: Part, key: str | None) -> Any:
    storage, dataset = found.storage, found.dataset
    with handling(dataset, storage.root, "load"):
        return storage.format.load(storage.source(part), dataset.options_for(key))


def _through_library(found: Found, parts: Sequence[Part], key: str | None) -> Any:
    if library_of(found.dataset) == "kedro":
        from catalog_core.access import kedro

        return kedro.load(found, key)
    from catalog_core.access import libraries

    return libraries.load(found.dataset, local_path(found, parts, key), key)


def local_path(found: Found, parts: Sequence[Part], key: str | None) -> Path:
    """The file or folder itself, or a copy of it that lasts as long as this process."""
    storage, dataset = found.storage, found.dataset
    if not parts or dataset.format in TABLE_STORES:
        raise error("bad-argument", f"'{dataset.name}' is not a file, so it has no path")
    top = parts[0].location if dataset.versioned else storage.location(key)
    inner = [
        part.location.removeprefix(top).lstrip("/") if part.location.startswith(top) else "" for part in parts
    ]
    if path := storage.source(parts[0]).path:
        return path.parents[inner[0].count("/")] if inner[0] else path
    copy = lasting_folder() / PurePosixPath(top).name
    for part, name in zip(parts, inner, strict=True):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        with storage.source(part).open() as remote, (copy / name).open("wb") as local:
            shutil.copyfileobj(remote, local)
    return copy


def lasting_folder() -> Path:
    """A temporary folder that is kept until this process ends."""
    folder = Path(tempfile.mkdtemp(prefix="catalog-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
