"""What is remembered of each file or table that a build wrote."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from catalog_core.store.store import Store


class Record(NamedTuple):
    version: str | None
    """Of the content that was written."""
    recipe: Mapping[str, Any] | None
    """What it was made from. None if an input changed meanwhile."""
    started: float
    classes: Mapping[str, str]
    """The fingerprints of the project's code that came to the step inside pickles."""
    types: Mapping[str, Any] | None
    """The profile that a text file is read back with."""
    contract: str
    """A digest of the contract that it was held to."""
    collection: str | None
    """The location of the collection that it was written as a member of."""


class Records:
    """By resolved location, so that environments share a record exactly where they share the data."""

    def __init__(self, store: Store) -> None:
        self._cache = store.cache("records")
        self._known: dict[str, Record | None] = {}

    def get(self, location: str) -> Record | None:
        if location not in self._known:
            stored = self._cache.get(location)
            is_ours = isinstance(stored, dict) and tuple(stored) == Record._fields
            self._known[location] = Record(**stored) if is_ours else None
        return self._known[location]

    def put(self, records: Mapping[str, Record]) -> None:
        self._cache.update({location: record._asdict() for location, record in records.items()})
        self._known.update(records)

    def drop(self, location: str) -> None:
        self._cache.delete([location])
        self._known[location] = None
