"""Finding the files of a dataset, wherever they are. A subclass supplies a few operations on paths."""

import posixpath
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from catalog_core.formats.registry import get_format
from catalog_core.formats.seam import Format
from catalog_core.formats.storage import layout
from catalog_core.formats.storage.base import Part, Storage
from catalog_core.formats.storage.layout import REPLACEMENT, Entry
from catalog_core.formats.storage.pattern import Pattern
from catalog_core.model.finding import CatalogError, error


class Listing(Storage):
    @property
    def format(self) -> Format:
        return get_format(self.dataset.format or "file")

    def location(self, key: str | None = None) -> str:
        if key is None or self._pattern is None:
            return self._location
        if fault := self._pattern.fault_in(key):
            raise error(
                "bad-key", f"{key!r} cannot be a key of '{self.dataset.name}': {fault}", **self._about
            )
        return self._pattern.location(key)

    def parts(self, keys: Sequence[str] | None = None) -> list[Part]:
        with self._failing("read", self._location):
            if self._pattern is None:
                return self._parts_at(None)
            if keys is not None and not self._lists_faster(len(keys)):
                return [part for key in sorted(set(keys)) for part in self._parts_at(key)]
            members = self._members(self._pattern)
            chosen = sorted(members if keys is None else members.keys() & keys)
            return [part for key in chosen for part in self._parts_of(key, members[key])]

    def _members(self, pattern: Pattern) -> dict[str, list[Entry]]:
        """Each key's files, from one listing. They are named from the member's own location."""
        members = defaultdict(list)
        for entry in self._walk(pattern.folder, pattern.stem):
            for path in self._possible_members(pattern, entry.name):
                if (key := pattern.key_of(path)) is not None:
                    members[key].append(Entry(entry.name[len(path) + 1 :], *entry[1:]))
                    break
        return members

    def _possible_members(self, pattern: Pattern, name: str) -> list[str]:
        """The file itself, after those folders above it that could be a member."""
        steps = name.split("/")
        above = ["/".join(steps[:end]) for end in range(1, len(steps))]
        if self.dataset.versioned:
            return [path for end, path in enumerate(above[:-1]) if steps[end] == steps[end + 2]]
        if self._may_be_folder and self._declared_folder:
            return above
        # With nothing after the key every folder would match, so the pattern must show that it means one.
        folders_match = self._may_be_folder and (pattern.suffix or pattern.stem.endswith("="))
        return [*above, name] if folders_match else [name]

    def _parts_at(self, key: str | None) -> list[Part]:
        return self._parts_of(key, self._entries_at(self.location(key)))

    def _entries_at(self, location: str) -> list[Entry]:
        """The file at a location, under the empty name, or the files in the folder there."""
        entry = self._stat(location)
        if entry is None:
            return []
        if entry.kind != "folder":
            return [entry]
        if not (self._may_be_folder or self.dataset.versioned):
            raise self._not_a_file(location)
        return list(self._walk(f"{location}/"))

    def _parts_of(self, key: str | None, entries: list[Entry]) -> list[Part]:
        location = self._pattern.location(key) if self._pattern and key else self._location
        if self.dataset.versioned:
            basename = posixpath.basename(location)
            if (version := self._latest_version(location, entries)) is None:
                return []
            location, entries = (
                f"{location}/{version}/{basename}",
                layout.below(entries, f"{version}/{basename}"),
            )
        if len(entries) != 1 or entries[0].name:
            entries = self._data_in(location, entries)
        return [self._part(location, key, each) for each in entries]

    def _part(self, location: str, key: str | None, entry: Entry) -> Part:
        path = _join(location, entry.name)
        if entry.kind == "broken link":
            hint = "restore what it points to, or delete the link"
            raise error(
                "io-error", f"'{path}' is a link to a file that is not there", hint=hint, **self._about
            )
        return Part(
            path, key, layout.partition_of(entry.name) if entry.name else (), entry.size, entry.version
        )

    def _latest_version(self, location: str, entries: list[Entry]) -> str | None:
        if entries and not entries[0].name:
            message = f"'{location}' is a file, where a versioned dataset keeps a folder of versions"
            raise error("wrong-layout", message, hint="move the file, or remove `versioned`", **self._about)
        return layout.latest_version(entries, posixpath.basename(location))

    def _data_in(self, folder: str, entries: list[Entry]) -> list[Entry]:
        if entries and not self._may_be_folder:
            raise self._not_a_file(folder)
        parquet = self.dataset.format == "parquet"
        if parquet and any(each.name.startswith("_delta_log/") for each in entries):
            message = f"'{folder}' is a Delta table, whose files also hold rows that were deleted"
            raise error("wrong-layout", message, hint="declare it with `type: delta`", **self._about)
        whole = [each for each in entries if each.name in ("", REPLACEMENT)]
        return whole[:1] or layout.data_files(entries, parquet=parquet)

    @cached_property
    def _pattern(self) -> Pattern | None:
        placeholder = self.dataset.placeholder
        return Pattern.of(self._location, placeholder) if placeholder else None

    @property
    def _may_be_folder(self) -> bool:
        """Kedro's classes, such as Spark's, keep folders in any format."""
        return self.dataset.format in ("parquet", None) or self.dataset.loader == "kedro"

    @property
    def _declared_folder(self) -> bool:
        return (self.dataset.filepath or "").endswith("/")

    def _not_a_file(self, location: str) -> CatalogError:
        message = f"'{location}' is a folder, where '{self.dataset.name}' needs a file"
        extension = next(iter(self.format.extensions), "")
        hint = f'for the files in it as a collection, write `filepath: "{location}/{{key}}{extension}"`'
        return error("wrong-layout", message, hint=hint, **self._about)

    # What a subclass supplies. Folders end in a slash, or are empty for the project's root.

    @property
    @abstractmethod
    def _location(self) -> str:
        """The declared location in its one spelling."""

    @abstractmethod
    def _stat(self, location: str) -> Entry | None:
        """What is there, under the empty name; None only if the store says that nothing is."""

    @abstractmethod
    def _walk(self, folder: str, stem: str = "") -> Iterable[Entry]:
        """The files at any depth whose path below the folder starts with `stem`."""

    @abstractmethod
    def _lists_faster(self, keys: int) -> bool:
        """Whether one listing costs less than asking for so many members one by one."""

    @abstractmethod
    def _failing(self, verb: str, location: str) -> AbstractContextManager[None]:
        """Turns what the store raises into a `CatalogError`."""


def _join(location: str, name: str) -> str:
    return f"{location}/{name}" if name else location
