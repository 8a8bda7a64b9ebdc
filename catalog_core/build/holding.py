"""What one dataset holds: its files and their versions, listed once for a whole build."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from catalog_core.access.located import Located, stands_alone
from catalog_core.build.once import Once
from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.base import Part
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.model.dataset import Dataset
from catalog_core.store.digests import Digests, digest


class Member(NamedTuple):
    """A collection's member, or all of any other dataset."""

    parts: list[Part]
    version: str | None
    """None if it cannot say whether it changed."""
    times: list[tuple[int, int]]
    """They give away a local file that was changed and changed back."""


class Holding:
    def __init__(self, dataset: Dataset, root: Path, digests: Digests, keys: Sequence[str] | None) -> None:
        self.dataset, self.keys, self._digests = dataset, keys, digests
        self.storage = None if stands_alone(dataset) else open_storage(dataset, root)
        self._root = root
        self.members = self._list(keys)
        self.was_written = False
        self.derived = Once()
        """What follows from the content. It is dropped when a member is written."""

    def location(self, key: str | None = None) -> str:
        return self.storage.location(key) if self.storage else f"kedro:{self.dataset.name}"

    def current_keys(self) -> Sequence[str] | None:
        if self.keys is None and self.dataset.placeholder:
            return [key for key in self.members if key is not None]
        return self.keys

    def version(self, key: str | None = None) -> str | None:
        """Of one member, or of everything."""
        if key is None and self.dataset.placeholder:
            return self.derived.get("version", self._whole_version)
        return self.members[key].version if key in self.members else "missing"

    def located(self, key: str | None = None) -> Located:
        members = self.members.values() if key is None else filter(None, [self.members.get(key)])
        storage = self.storage or open_storage(self.dataset, self._root)
        return Located(self.dataset, storage, [part for member in members for part in member.parts])

    def is_unchanged(self, key: str | None = None) -> bool:
        """Whether a member, or everything, is still as it was listed."""
        if key is None:
            return self._list(self.keys) == self.members
        return self._list([key]).get(key) == self.members.get(key)

    def look(self, key: str | None) -> Member | None:
        """A member as it is now, whether or not its key is current."""
        return self._list(None if key is None else [key]).get(key)

    def note_written(self, key: str | None) -> None:
        if member := self.look(key):
            self.members[key] = member
        self.was_written, self.derived = True, Once()

    def _whole_version(self) -> str | None:
        versions = sorted((key, member.version) for key, member in self.members.items())
        return digest(versions) if all(version for _, version in versions) else None

    def _list(self, keys: Sequence[str] | None) -> dict[str | None, Member]:
        if self.storage is None:
            return {None: Member([], None, [])}
        grouped: dict[str | None, list[Part]] = {}
        for part in self.storage.parts(keys):
            grouped.setdefault(part.key, []).append(part)
        return {key: self._member(parts) for key, parts in grouped.items()}

    def _member(self, parts: list[Part]) -> Member:
        assert self.storage is not None
        times = [self._times(part) for part in parts] if isinstance(self.storage, LocalFiles) else []
        versions = [(part.partition, self.storage.version(part, self._digests)) for part in parts]
        return Member(parts, digest(versions) if all(version for _, version in versions) else None, times)

    def _times(self, part: Part) -> tuple[int, int]:
        with suppress(OSError):
            status = os.stat(os.path.join(self._root, part.location))
            return status.st_mtime_ns, status.st_ctime_ns
        return 0, 0
