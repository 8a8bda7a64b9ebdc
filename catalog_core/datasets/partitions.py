"""A collection in Python: its partitions by key."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.partitioning import ALL, Key, Where, label
from catalog_core.util.text import counted, listed


class Partitions(Mapping[str, Any]):
    """By the values that `where` leaves open. Each is read when asked for, so a loop holds one at a time."""

    def __init__(
        self, dataset: Dataset, keys: Iterable[Key], load: Callable[[Key], Any], where: Where = ALL
    ) -> None:
        self._dataset, self._load, self._open = dataset, load, dataset.partitioning.without(where)
        values = dataset.partitioning.projection(self._open.columns)
        self._keys = {label(values(key)): key for key in sorted(keys)}

    def __getitem__(self, key: str | Key) -> Any:
        return self._load(self._keys[label(key) if isinstance(key, tuple) else key])

    def __contains__(self, key: object) -> bool:
        return (label(key) if isinstance(key, tuple) else key) in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def as_in_kedro(self) -> dict[str, Any]:
        """A function that loads each, in the order of their paths. An `IncrementalDataset` gives values."""
        suffix = (self._dataset.location or "").rpartition("}")[2]
        keys = sorted(self, key=lambda key: key + suffix)
        if self._dataset.type.lower().endswith("incrementaldataset"):
            return {key: self[key] for key in keys}
        return {key: partial(self.__getitem__, key) for key in keys}

    def __repr__(self) -> str:
        return f"<'{self._dataset.name}': {counted(len(self), 'partition')} by {self._open}: {listed(self)}>"


class KeySource(NamedTuple):
    """A collection that a frame may be made from. `pandas.concat` leaves its keys in an unnamed level."""

    column: str
    labels: frozenset[str]

    @classmethod
    def of(cls, dataset: Dataset, keys: Iterable[Key], where: Where = ALL) -> "KeySource":
        left = dataset.partitioning.without(where) or dataset.partitioning
        return cls(str(left), frozenset(map(label, map(dataset.partitioning.projection(left.columns), keys))))
