"""How a dataset is split into partitions, and their keys."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

Key = tuple[str, ...]
"""A value for each partition column. A dataset that is no collection has one partition, with the key ()."""
Where = Mapping[str, str]
"""Values for some of the partition columns. It selects the partitions that have them."""
ALL: Where = MappingProxyType({})
Grid = Mapping[str, Sequence[str] | Mapping[str, str]]
"""By placeholder, a list of values, or the `from` and `to` of a range of days or months."""


def label(key: Key) -> str:
    """A key as people read and type it."""
    return "/".join(key)


class Partitioning(NamedTuple):
    """How a dataset is split. It is false for a dataset that is no collection."""

    columns: tuple[str, ...] = ()
    """The placeholders in its path, in order."""

    def __bool__(self) -> bool:
        return bool(self.columns)

    def __str__(self) -> str:
        return label(self.columns)

    def parse(self, text: str) -> Key:
        """The key with this label."""
        return tuple(text.split("/", len(self.columns) - 1))

    def where(self, key: Key) -> dict[str, str]:
        return dict(zip(self.columns, key, strict=False))

    def key(self, where: Where) -> Key | None:
        """The one partition that is selected, or None if a column is left open."""
        return tuple(where[each] for each in self.columns) if len(where) == len(self.columns) else None

    def only(self, columns: Collection[str]) -> "Partitioning":
        return Partitioning(tuple(each for each in self.columns if each in columns))

    def without(self, columns: Collection[str]) -> "Partitioning":
        return Partitioning(tuple(each for each in self.columns if each not in columns))

    def projection(self, columns: Iterable[str]) -> Callable[[Key], Key]:
        """Gives a key's values for some of the columns."""
        positions = list(map(self.columns.index, columns))
        return lambda key: tuple([key[at] for at in positions])

    def select(self, where: Where, keys: Collection[Key]) -> Iterator[Key]:
        if (key := self.key(where)) is not None:
            return iter([key] if key in keys else [])
        values, wanted = self.projection(where), tuple(where.values())
        return (each for each in keys if values(each) == wanted)
