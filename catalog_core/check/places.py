"""Where datasets lie, spelt so that one place always reads the same. Nothing is contacted."""

import os
import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.paths import is_remote, local_location, without_password
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError

_ANY_KEY = "\x1a"
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs"}
_FOLDER_ENDINGS = {"parquet": ".parquet", "delta": ""}


class Places:
    """The places that some datasets are declared on."""

    def __init__(self, root: Path, datasets: Iterable[Dataset] = ()) -> None:
        self._root = root
        self._folders: dict[str, str] = {}
        self.exact: dict[str, list[Dataset]] = defaultdict(list)
        self._patterns: dict[str, list[tuple[str, Dataset]]] = defaultdict(list)
        for dataset in datasets:
            for place in self.of(dataset):
                self._add(place, dataset)
        self._prefix_lengths = sorted({len(prefix) for prefix in self._patterns})

    def of(self, dataset: Dataset, key: str | None = None) -> list[str]:
        """A dataset's or member's place; one for each key where a collection lists them."""
        if not dataset.is_stored or dataset.unresolved:
            return []
        if dataset.location is None:
            return _table(dataset, self._root)
        if dataset.placeholder is None:
            return [self._canonical(dataset.location)]
        keys = dataset.keys if isinstance(dataset.keys, tuple) else (_ANY_KEY,)
        before, _, after = dataset.location.partition(f"{{{dataset.placeholder}}}")
        return [self._canonical(before + each + after) for each in (keys if key is None else (key,))]

    def holding(self, place: str) -> list[Dataset]:
        """The datasets that would take a file at this place for their data, or for part of it."""
        found = list(self.exact.get(place, ()))
        for length in self._prefix_lengths:
            for ending, dataset in self._patterns.get(place[:length], ()) if length < len(place) else ():
                if len(place) > length + len(ending) and place.endswith(ending) and dataset not in found:
                    found.append(dataset)
        return found

    def below(self, folder: str) -> list[Dataset]:
        """The datasets that lie inside a folder."""
        start, end = (bisect_left(self._in_order, folder + after) for after in ("/", chr(ord("/") + 1)))
        return [dataset for place in self._in_order[start:end] for dataset in self.exact[place]]

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.exact)

    def _add(self, place: str, dataset: Dataset) -> None:
        self.exact[place].append(dataset)
        before, is_pattern, after = place.partition(_ANY_KEY)
        if is_pattern and dataset.keys is None:
            self._patterns[before].append((after, dataset))
        elif not is_pattern and dataset.format in _FOLDER_ENDINGS:
            self._patterns[f"{place}/"].append((_FOLDER_ENDINGS[dataset.format], dataset))

    def _canonical(self, location: str) -> str:
        if is_remote(location):
            scheme, _, rest = without_password(location).partition("://")
            return f"{_SCHEMES.get(scheme, scheme)}://{posixpath.normpath(rest)}"
        before, is_pattern, after = local_location(location, self._root).partition(_ANY_KEY)
        folder, slash, name = before.rpartition("/")
        if (folder := folder + slash) not in self._folders:
            self._folders[folder] = os.path.join(os.path.realpath(self._root / folder), "")
        path = self._folders[folder] + name
        if is_pattern:
            return path + _ANY_KEY + after
        return os.path.realpath(path) if os.path.islink(path) else path


def _table(dataset: Dataset, root: Path) -> list[str]:
    """Where the credentials are not at hand, their name stands for the database."""
    if dataset.format in ("table", "iceberg") and (dataset.credentials or dataset.credentials_name is None):
        with suppress(CatalogError):
            return [open_storage(dataset, root).location()]
    table = dataset.options.get("table_name")
    if table is None or dataset.credentials_name is None:
        return []
    return [f"{dataset.format} {dataset.credentials_name} {dataset.load_args.get('schema')} {table}"]
