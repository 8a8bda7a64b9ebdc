"""Which datasets a command is about."""

from collections.abc import Iterable
from typing import NamedTuple

Words = str | Iterable[str]


class Selection(NamedTuple):
    """Names (all, if none), narrowed by every other field. Within a field any one value will do."""

    names: tuple[str, ...] = ()
    matches: tuple[str, ...] = ()
    """Regexes, searched for in names without regard to case."""
    tags: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    types: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, *, match: Words = (), tag: Words = (), layer: Words = (), owner: Words = (), type: Words = ()
    ) -> "Selection":
        return cls((), *map(as_tuple, (match, tag, layer, owner, type)))


def as_tuple(words: Words) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)
