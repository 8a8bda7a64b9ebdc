"""Which files and tables a build wrote. Only those may be replaced without asking, or deleted.

`.catalog/` knows what was built on this machine. The committed index tells a fresh clone.
"""

import os
from collections.abc import Collection, Iterable, Mapping

from catalog_core.model.dataset import Dataset
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.state.cache import digest
from catalog_core.state.directory import StateDirectory
from catalog_core.storage.base import Storage, is_remote, without_password


def location_mark(dataset: Dataset) -> str:
    """A digest of where it is built, and of whether it keeps old rows. It is the same on every machine."""
    where = dataset.location or ""
    if is_remote(where):
        where = without_password(where).partition("?")[0]
    elif _is_absolute(where):
        filepath = dataset.filepath or ""
        where = "/" + (os.path.basename(filepath) if _is_absolute(filepath) else filepath)
    return digest([where, dataset.options.get("table_name"), *["stateful"] * dataset.is_stateful])[:8]


class Ownership:
    def __init__(self, state: StateDirectory) -> None:
        self._state, self._owners = state, state.cache("owners")

    def built(self, storage: Storage, keys: Collection[Key], indexed: Profile | None) -> set[Key]:
        """Of all the partitions that have data, those that a build of this dataset wrote."""
        locations, whole = {key: storage.location(key) for key in keys}, storage.location()
        owners = self._owners.get_many(locations.values())
        known = {key for key, location in locations.items() if owners[location] == whole}
        if len(known) == len(keys) or not self._is_built_by_index(storage.dataset, indexed):
            return known
        # Other machines build into a shared location too, without the index always following.
        is_shared = is_remote(whole) or _is_absolute(whole)
        is_new_here = not known or (indexed and indexed.counted_elsewhere)
        if is_shared or is_new_here or len(keys) <= ((indexed and indexed.members) or 0):
            return {key for key, location in locations.items() if owners[location] in (None, whole)}
        return known

    def built_as_another(self, location: str) -> bool:
        """Whether any build on this machine wrote there, whatever the dataset was."""
        return self._owners.get(location) is not None

    def claim(self, collections: Mapping[str, str]) -> None:
        """By the location of each partition, that of its dataset."""
        self._owners.update(collections)

    def release(self, locations: Iterable[str]) -> None:
        self._owners.delete(locations)

    def _is_built_by_index(self, dataset: Dataset, indexed: Profile | None) -> bool:
        entries = filter(None, [indexed, self._state.index.committed().get(dataset.name)])
        return any(each.built in (True, location_mark(dataset)) for each in entries)


def _is_absolute(path: str) -> bool:
    return path.startswith("~") or os.path.isabs(path)
