"""Which datasets are stored in the same place. Nothing is contacted."""

import math
import os
import posixpath
import re
import time
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError
from catalog_core.model.keys import MOST_KEYS, values_in
from catalog_core.model.partitioning import Key
from catalog_core.model.path_template import PathTemplate
from catalog_core.storage.base import Storage, is_remote, local_location, open_storage, without_password

_ANY_KEY = "\x1a"
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs"}
_FOLDER_ENDINGS = {"parquet": ".parquet", "delta": "", "folder": ""}


class LocationIndex:
    """The locations that some datasets are declared on."""

    def __init__(self, root: Path, datasets: Iterable[Dataset] = ()) -> None:
        self._root = root
        self._folders: dict[str, str] = {}
        self.exact: dict[str, list[Dataset]] = defaultdict(list)
        self._patterns: dict[str, list[tuple[re.Pattern[str], Dataset]]] = defaultdict(list)
        for dataset in datasets:
            for location in self.of(dataset):
                self._add(location, dataset)
        self._prefix_lengths = sorted({len(prefix) for prefix in self._patterns})

    def of(self, dataset: Dataset, key: Key = ()) -> list[str]:
        """A dataset's or partition's location; one for each key where a collection lists them."""
        if not dataset.is_stored or dataset.unresolved:
            return []
        if dataset.location is None:
            return _table(dataset, self._root)
        if not (partitioning := dataset.partitioning):
            return [self._canonical(dataset.location)]
        keys = [key or (_ANY_KEY,) * len(partitioning.columns)]
        if not key and isinstance(dataset.keys, tuple):
            keys = [each for each in map(partitioning.parse, dataset.keys) if len(each) == len(keys[0])]
        elif not key and isinstance(grid := dataset.keys, Mapping) and dataset.declares_all_keys:
            values = [values_in(grid[column], time.time()) for column in partitioning.columns]
            keys = list(product(*values)) if math.prod(map(len, values)) <= MOST_KEYS else keys
        template = PathTemplate(dataset.location, partitioning)
        return [self._canonical(template.location(each)) for each in keys]

    def stored_at(self, location: str) -> list[Dataset]:
        """The datasets that would take a file at this location for their data, or for part of it."""
        found = list(self.exact.get(location, ()))
        for length in self._prefix_lengths:
            for ending, dataset in (
                self._patterns.get(location[:length], ()) if length < len(location) else ()
            ):
                if ending.fullmatch(location, length) and dataset not in found:
                    found.append(dataset)
        return found

    def below(self, folder: str) -> list[Dataset]:
        """The datasets that lie inside a folder."""
        start, end = (bisect_left(self._in_order, folder + after) for after in ("/", chr(ord("/") + 1)))
        return [dataset for location in self._in_order[start:end] for dataset in self.exact[location]]

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.exact)

    def _add(self, location: str, dataset: Dataset) -> None:
        self.exact[location].append(dataset)
        before, is_pattern, after = location.partition(_ANY_KEY)
        if is_pattern and not dataset.declares_all_keys:
            rest = _rest_of_path(after)
            if dataset.format == "folder":
                rest = re.compile(f"{rest.pattern}(/.+)?", re.DOTALL)
            self._patterns[before].append((rest, dataset))
        elif not is_pattern and dataset.format in _FOLDER_ENDINGS:
            self._patterns[f"{location}/"].append((_rest_of_path(_FOLDER_ENDINGS[dataset.format]), dataset))

    def _canonical(self, location: str) -> str:
        if is_remote(location):
            scheme, _, rest = without_password(location).partition("://")
            return f"{_SCHEMES.get(scheme, scheme)}://{posixpath.normpath(rest)}"
        before, is_pattern, after = local_location(location, self._root).partition(_ANY_KEY)
        folder, slash, name = before.rpartition("/")
        if (folder := folder + slash) not in self._folders:
            self._folders[folder] = os.path.join(os.path.realpath(self._root / folder), "")
        path = self._folders[folder] + name
        if not is_pattern and os.path.islink(path):
            path = os.path.realpath(path)
        return folded(path + is_pattern + after)


@cache
def _rest_of_path(after: str) -> re.Pattern[str]:
    """Matches from the first placeholder on. Only a lone one spans folders."""
    value = "[^/]+" if _ANY_KEY in after else ".+"
    return re.compile(value + value.join(map(re.escape, after.split(_ANY_KEY))), re.DOTALL)


def folded(location: str) -> str:
    """Local paths that differ only in letter case, or in the encoding of accents, can be one file."""
    return location if is_remote(location) else unicodedata.normalize("NFC", location).casefold()


def _table(dataset: Dataset, root: Path) -> list[str]:
    """Where the credentials are not at hand, their name stands for the database."""
    if dataset.format in ("table", "iceberg") and (dataset.credentials or dataset.credentials_name is None):
        with suppress(CatalogError):
            return [_folded_file(open_storage(dataset, root))]
    table = dataset.options.get("table_name")
    if table is None or dataset.credentials_name is None:
        return []
    return [f"{dataset.format} {dataset.credentials_name} {dataset.load_args.get('schema')} {table}"]


def _folded_file(storage: Storage) -> str:
    """SQLite's file is local. A server tells the case of its tables' names."""
    return (
        folded(storage.location())
        if storage.dataset.format == "table" and storage.local_location()
        else storage.location()
    )
