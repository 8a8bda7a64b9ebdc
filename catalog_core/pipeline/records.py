"""Build records: what is remembered in `.catalog/` of each output that a build made."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.datasets.ownership import Ownership
from catalog_core.model.findings import CatalogError
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.pipeline.fingerprint import Fingerprint, Usage
from catalog_core.state.directory import StateDirectory

FORMAT = 1
"""Raise it only when a field changes its meaning. A new field takes a default, and voids no record."""


@dataclass(frozen=True)
class Record:
    version: str | None
    """Of the content that was written, or of the values that were held in `memory`."""
    fingerprint: Fingerprint | None
    """None if a table changed while the step ran."""
    started: float
    usage: Usage = field(default_factory=dict)
    schema: Profile | None = None
    """The types that a text file is read back with, or the columns of a split that gave no rows."""
    contract: str = ""
    """A digest of the contract that it was validated against."""
    ended: float | None = None
    """By the real clock, which `started` need not be."""
    seconds: float | None = None
    rows: int | None = None
    """How many its step gave for this output."""
    stateful: bool = False
    """It holds rows that no build can make again."""

    def to_json(self) -> dict[str, Any]:
        nested = {
            "fingerprint": self.fingerprint and self.fingerprint._asdict(),
            "schema": self.schema and self.schema.to_json(),
        }
        return {"format": FORMAT, **vars(self), **nested}

    @classmethod
    def from_json(cls, stored: Any) -> "Record | None":
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            return None
        known = {each.name: stored[each.name] for each in fields(cls) if stored.get(each.name) is not None}
        fingerprint, schema = known.pop("fingerprint", None), known.pop("schema", None)
        return cls(
            known.pop("version", None),
            fingerprint and Fingerprint.from_json(fingerprint),
            schema=None if schema is None else Profile.from_json(schema),
            **known,
        )


class Records:
    """By resolved location, so that environments share a record exactly where they share the data."""

    def __init__(self, state: StateDirectory) -> None:
        self._cache = state.cache("records")
        self._known: dict[str, Record | None] = {}
        self._ownership = Ownership(state)
        self.claimed: dict[str, tuple[DatasetHandle, Key]] = {}

    def get(self, location: str) -> Record | None:
        if location not in self._known:
            self._known[location] = Record.from_json(self._cache.get(location))
        return self._known[location]

    def current(self, handle: DatasetHandle, key: Key) -> Record | None:
        """The record of a partition, if that is still what a build wrote."""
        record, version = self.get(handle.location(key)), handle.versions.get(key)
        return record if record and version and record.version == version.content else None

    def schemas(self, handle: DatasetHandle) -> WrittenSchemas:
        """Records know the types of what a build wrote, even if it was killed before it wrote the index."""
        found = ((key, self.current(handle, key)) for key in handle.partitions)
        return {key: record.schema for key, record in found if record}

    def put(self, handle: DatasetHandle, key: Key, record: Record) -> None:
        self.put_at(location := handle.location(key), record)
        if location not in self.claimed:
            self._ownership.claim({location: handle.location()})
        self.claimed.pop(location, None)

    def put_at(self, location: str, record: Record) -> None:
        self._cache.put(location, record.to_json())
        self._known[location] = record

    def claim(self, partitions: Iterable[tuple[DatasetHandle, Key]]) -> None:
        """Note what is about to be written for the first time, in case the build is killed meanwhile."""
        new = {handle.location(key): (handle, key) for handle, key in partitions}
        self.claimed.update(new)
        self._ownership.claim({location: handle.location() for location, (handle, _) in new.items()})

    def release_unwritten(self) -> None:
        for location, (handle, key) in list(self.claimed.items()):
            with suppress(CatalogError):
                if not handle.list_now([key] if key else None):
                    self._ownership.release([location])

    def drop(self, location: str) -> None:
        self._cache.delete([location])
        self._ownership.release([location])
        self._known[location] = None
