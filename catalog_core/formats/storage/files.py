"""Replacing the files of a dataset, wherever they are, so that it is always whole."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from catalog_core.formats.storage import layout
from catalog_core.formats.storage.base import Part, Staged
from catalog_core.formats.storage.layout import REPLACEMENT
from catalog_core.formats.storage.listing import Listing
from catalog_core.model.finding import error


class Files(Listing):
    @contextmanager
    def stage(self, key: str | None = None) -> Iterator[Staged]:
        if self._pattern is not None and key is None:
            message = f"'{self.dataset.name}' is a collection, so a write needs a key"
            raise error("bad-key", message, **self._about)
        with self._temporary(self.location(key)) as temporary:
            yield Staged(temporary, self.format, lambda: self._commit(temporary, key))

    def remove(self, key: str) -> None:
        location = self.location(key)
        if self.dataset.versioned:
            return  # Versions are history, and deleting the latest would only bring back an older one.
        with self._failing("delete", location):
            folder = self._pattern.folder if self._pattern else ""
            self._delete([part.location for part in self._parts_at(key)], folder)

    def _commit(self, temporary: Path, key: str | None) -> None:
        location = self.location(key)
        with self._failing("write", location):
            if self.dataset.versioned:
                self._put(temporary, self._new_version(location))
            elif self._is_folder(location):
                self._replace_folder(temporary, location)
            else:
                self._put(temporary, location)

    def _is_folder(self, location: str) -> bool:
        entry = self._stat(location)
        if entry is None:
            return self._declared_folder and self.dataset.format == "parquet"
        if entry.kind == "folder" and self.dataset.format != "parquet":
            raise self._not_a_file(location)
        return entry.kind == "folder"

    def _new_version(self, location: str) -> str:
        latest = self._latest_version(location, self._entries_at(location))
        version = layout.next_version(latest)
        if latest is not None and version <= latest:
            message = f"a new version of '{location}' would never be read, since '{latest}' sorts after it"
            raise error("wrong-layout", message, hint=f"rename the folder '{latest}'", **self._about)
        return f"{location}/{version}/{posixpath.basename(location)}"

    def _replace_folder(self, temporary: Path, folder: str) -> None:
        """At every moment the folder reads as all of the old rows or all of the new."""
        entries = list(self._walk(f"{folder}/"))
        self._data_in(folder, entries)
        old = [self._part(folder, None, each) for each in layout.data_files(entries, parquet=True)]
        if stranger := next((part for part in old if not self._is_parquet(part)), None):
            message = f"cannot replace the folder '{folder}': '{stranger.location}' is not a Parquet file"
            raise error("wrong-layout", message, hint="move it out of the folder", **self._about)
        summaries = [f"{folder}/{each.name}" for each in entries if each.name in layout.SUMMARIES]
        self._put(temporary, f"{folder}/{REPLACEMENT}")
        self._delete([*(part.location for part in old), *summaries], f"{folder}/")
        self._move(f"{folder}/{REPLACEMENT}", f"{folder}/part-0.parquet")

    def _is_parquet(self, part: Part) -> bool:
        if part.location.lower().endswith(self.format.extensions):
            return True
        with self.source(part).open() as file:
            return file.read(4) == b"PAR1"

    @abstractmethod
    def _temporary(self, location: str) -> AbstractContextManager[Path]:
        """A local path to write, which is gone when the block ends."""

    @abstractmethod
    def _put(self, temporary: Path, location: str) -> None:
        """Replace one file in one step."""

    @abstractmethod
    def _move(self, origin: str, location: str) -> None: ...

    @abstractmethod
    def _delete(self, locations: Sequence[str], folder: str) -> None:
        """Delete files that lie below a folder."""
