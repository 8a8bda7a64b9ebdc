"""Build records: what is remembered in `.catalog/` of each file or table that a build wrote."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.pipeline.fingerprint import Fingerprint
from catalog_core.state.directory import StateDirectory

FORMAT = 1
"""Raise it only when a field changes its meaning. A new field takes a default, and voids no record."""


@dataclass(frozen=True)
class Record:
    version: str | None
    """Of the content that was written."""
    fingerprint: Fingerprint | None
    """None if an input changed while the step ran."""
    started: float
    classes: Mapping[str, str] = field(default_factory=dict)
    """The fingerprints of the project's code that came to the step inside pickles."""
    schema: Profile | None = None
    """The types that a text file is read back with."""
    contract: str = ""
    """A digest of the contract that it was validated against."""
    collection: str | None = None
    """The location of the collection that it was written as a partition of."""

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

    def put(self, records: Mapping[str, Record]) -> None:
        self._cache.update({location: record.to_json() for location, record in records.items()})
        self._known.update(records)

    def drop(self, location: str) -> None:
        self._cache.delete([location])
        self._known[location] = None
