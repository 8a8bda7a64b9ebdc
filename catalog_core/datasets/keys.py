"""Which keys a collection should have, and so which steps a transform has."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error, error_from
from catalog_core.model.keys import MOST_KEYS, key_text, values_in
from catalog_core.model.partitioning import Key, Partitioning, label
from catalog_core.model.project import Project


class KeySet(NamedTuple):
    partitioning: Partitioning
    keys: Collection[Key] | None
    """None if they are not known. A missing source says nothing about what was built from it."""

    def only(self, columns: Collection[str]) -> "KeySet":
        """With those of these columns that it has, in their order."""
        kept = Partitioning(tuple(each for each in columns if each in self.partitioning.columns))
        if kept == self.partitioning or self.keys is None:
            return KeySet(kept, self.keys)
        return KeySet(kept, set(map(self.partitioning.projection(kept.columns), self.keys)))

    def joined(self, other: "KeySet") -> "KeySet":
        """Each pair of keys that agree on the columns that they share."""
        shared = self.partitioning.only(other.partitioning.columns).columns
        more = other.partitioning.without(shared).columns
        both = Partitioning(self.partitioning.columns + more)
        if self.keys is None or other.keys is None:
            return KeySet(both, None)
        ours, theirs = self.partitioning.projection(shared), other.partitioning.projection(shared)
        added, groups = other.partitioning.projection(more), dict[Key, list[Key]]()
        for key in other.keys:
            groups.setdefault(theirs(key), []).append(added(key))
        return KeySet(both, [key + each for key in self.keys for each in groups.get(ours(key), ())])


def combined(wanted: Partitioning, declared: KeySet, given: Iterable[KeySet]) -> list[Key] | None:
    """The declared keys, joined with those that others give. Sets with the same columns add up."""
    by_columns: dict[Partitioning, list[Collection[Key] | None]] = {}
    for each in given:
        partitioning, keys = each.only(wanted.columns)
        by_columns.setdefault(partitioning, []).append(keys)
    result, all_columns = declared, [set(each.columns) for each in by_columns]
    for partitioning, sets in by_columns.items():
        own = set(partitioning.columns)
        if own <= set(declared.partitioning.columns) or any(own < each for each in all_columns):
            continue  # It adds no column, and a step must fail where it lacks a partition, not vanish.
        known = [each for each in sets if each is not None]
        keys = {key for each in known for key in each} if known else None
        result = result.joined(KeySet(partitioning, keys))
    keys = result.only(wanted.columns).keys
    return None if keys is None else sorted(keys)


def declared_keys(project: Project, dataset: Dataset) -> KeySet:
    """With no `keys` it has no columns and the one empty key, which joins with any."""
    partitioning, keys = dataset.partitioning.only(dataset.declared_key_columns), dataset.keys
    if keys is None or isinstance(keys, Mapping):
        values = [values_in(keys[column], project.time()) for column in partitioning.columns if keys]
        if math.prod(map(len, values)) > MOST_KEYS:
            message = f"the `keys` of '{dataset.name}' give more than the limit of {MOST_KEYS:,} partitions"
            raise error("bad-keys", message, dataset=dataset.name, place=dataset.origins.get("keys"))
        return KeySet(partitioning, set(product(*values)))
    labels = _call_keys_function(project, dataset) if isinstance(keys, str) else keys
    found = set(map(partitioning.parse, labels))
    if short := sorted(label(key) for key in found if len(key) < len(partitioning.columns)):
        message = f"the key '{short[0]}' of '{dataset.name}' needs a value for each of {partitioning}"
        raise error("bad-keys", message, dataset=dataset.name, place=dataset.origins.get("keys"))
    return KeySet(partitioning, found)


def without_renamed(keys: Iterable[Key], current: Iterable[Key]) -> set[Key]:
    """Without those that differ from a current key in letter case alone. They did not lose their source."""
    folded = {label(key).casefold() for key in current} if keys else set()
    return {key for key in keys if label(key).casefold() not in folded}


def label_of(key: object, partitioning: Partitioning) -> str:
    """Of a key that a user's code gives as one value, a tuple, or a mapping by placeholder."""
    if isinstance(key, Mapping):
        key = tuple(key[column] for column in partitioning.columns)
    return label(tuple(map(key_text, key))) if isinstance(key, tuple | list) else key_text(key)


def _call_keys_function(project: Project, dataset: Dataset) -> list[str]:
    from catalog_core.python.importer import load_function

    try:
        keys = load_function(project.root, str(dataset.keys))()
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            raise TypeError(f"it returned a {type(keys).__name__}, not a list")
        return [label_of(key, dataset.partitioning) for key in keys]
    except CatalogError:
        raise
    except Exception as failure:
        lead, place = f"the keys function {dataset.keys} failed:", dataset.origins.get("keys")
        raise error_from(failure, "bad-keys", lead, dataset=dataset.name, place=place) from failure
