"""Classes that only Kedro knows. It is imported when one of them is loaded or saved, and never before."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from catalog_core.access.located import Found, copy_current
from catalog_core.formats.storage.base import Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error


def class_of(dataset: Dataset) -> str:
    """The class that reads one file: for a partitioned dataset, the one inside."""
    return str(own_entry(dataset)["type"])


def load(found: Found, key: str | None) -> Any:
    with _failing(found.dataset, "unreadable-data", "load"):
        return _instance(found.dataset, found.storage.root, key).load()


def exists(dataset: Dataset, root: Path) -> bool:
    with _failing(dataset, "unreadable-data", "find"):
        return bool(_instance(dataset, root, None).exists())


def save(dataset: Dataset, root: Path, value: Any, key: str | None) -> None:
    """Straight to its place, as Kedro would."""
    with _failing(dataset, "unwritable-value", "save"):
        _instance(dataset, root, key).save(value)


def stage(storage: Storage, value: Any, key: str | None, staged: Path) -> bool:
    """Write the staged file, unless the class makes anything other than one file."""
    dataset, root = storage.dataset, storage.root
    with _failing(dataset, "unwritable-value", "save"), tempfile.TemporaryDirectory() as folder:
        file = Path(folder, _path(dataset, root, key).rpartition("/")[2])
        copy_current(storage, key, file)
        _instance(dataset, root, key, file).save(value)
        if list(Path(folder).iterdir()) != [file] or not file.is_file():
            return False
        shutil.move(file, staged)
        return True


def own_entry(dataset: Dataset) -> dict[str, Any]:
    """The type and constructor's keys for one file."""
    inner = dataset.options.get("dataset", dataset.options.get("data_set")) if dataset.placeholder else None
    if inner is None:
        return {**dataset.options, "type": dataset.type}
    return dict(inner) if isinstance(inner, Mapping) else {"type": inner}


def _instance(dataset: Dataset, root: Path, key: str | None, staged: Path | None = None) -> Any:
    if not find_spec("kedro"):
        message = f"'{dataset.name}' has the type '{dataset.type}', which only Kedro can load and save"
        raise error("missing-extra", message, hint="run: pip install kedro kedro-datasets")
    from kedro.io import AbstractDataset

    # Kedro puts a project's `src` on the path in the same way, for the project's own classes.
    sys.path += [folder for folder in map(str, (root / "src", root)) if folder not in sys.path]
    entry = own_entry(dataset)
    entry |= {
        which: given for which in ("load_args", "save_args") if (given := dataset.options_for(key, which))
    }
    if staged is None:
        reach = {"credentials": dict(dataset.credentials), "fs_args": dict(dataset.fs_args)}
        entry |= {name: each for name, each in (reach | {"versioned": dataset.versioned}).items() if each}
    elif opening := {name: each for name, each in dataset.fs_args.items() if name.startswith("open_args")}:
        entry["fs_args"] = opening
    if dataset.location is not None:
        entry = _at(entry, str(staged or _path(dataset, root, key)), is_staged=staged is not None)
    return AbstractDataset.from_config(dataset.name, entry)


def _at(entry: dict[str, Any], path: str, *, is_staged: bool) -> dict[str, Any]:
    """A wrapper, such as CachedDataset, leaves the path and the versions to the entry inside it."""
    unversioned = {key: each for key, each in entry.items() if key != "versioned"}
    for name in ("dataset", "data_set"):
        if isinstance(inner := entry.get(name), Mapping) and "filepath" in inner:
            return unversioned | {name: _at(dict(inner), path, is_staged=is_staged)}
    return (unversioned if is_staged else entry) | {"path" if "path" in entry else "filepath": path}


def _path(dataset: Dataset, root: Path, key: str | None) -> str:
    location = dataset.location or ""
    location = location if key is None else location.replace(f"{{{dataset.placeholder}}}", key)
    return location if "://" in location else (root / location).as_posix()


@contextmanager
def _failing(dataset: Dataset, rule: str, verb: str) -> Iterator[None]:
    try:
        yield
    except CatalogError:
        raise
    except Exception as failure:
        message = f"Kedro cannot {verb} '{dataset.name}': {' '.join(str(failure).split())}"
        raise error(rule, message, dataset=dataset.name, place=dataset.place) from failure
