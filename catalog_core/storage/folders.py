"""A folder of any files, which is read and replaced as a whole."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key, label
from catalog_core.storage.base import DataFile, Seen
from catalog_core.storage.files import Files, PathInfo, below
from catalog_core.storage.local import LocalFiles, walk
from catalog_core.util import atomic
from catalog_core.util.threads import REQUESTS, ahead

_NEW = ".catalog-new-"
"""Where a store cannot swap two folders, the new files first go into a numbered subfolder of this name."""
_COMPLETE = re.compile(rf"{re.escape(_NEW)}(\d+)\.complete")
"""While this file is there, that subfolder is all of the data."""
_NUMBERED = re.compile(rf"{re.escape(_NEW)}(\d+)")
_UNFINISHED = re.compile(rf"(^|/){re.escape(_NEW)}\d+/")
# Merely looking at a folder, or importing from it, leaves these.
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"})


class Folders(Files):
    def location(self, key: Key = ()) -> str:
        if self._template and not self._template.suffix and any("/" in value for value in key):
            message = f"{label(key)!r} cannot be a key of '{self.dataset.name}': it lies in another's folder"
            raise error("bad-key", message, hint="leave out the slash", **self._about)
        return super().location(key)

    @property
    def _may_be_folder(self) -> bool:
        return True

    def _is_checkpoint(self, location: str) -> bool:
        return False

    @property
    def _declared_folder(self) -> bool:
        return True

    def _versions(self, location: str, entries: list[PathInfo]) -> list[str]:
        return super()._versions(location, [each for each in entries if not _UNFINISHED.search(each.name)])

    def _files_in(self, location: str, key: Key, entries: list[PathInfo]) -> list[DataFile]:
        self._refuse_file(location, entries)
        if complete := [int(found[1]) for each in entries if (found := _COMPLETE.fullmatch(each.name))]:
            location, entries = f"{location}/{_NEW}{max(complete)}", below(entries, f"{_NEW}{max(complete)}")
        own = sorted(each for each in entries if not any(map(_is_no_data, each.name.split("/"))))
        return [self._file(location, key, each)._replace(hive=(), name=each.name) for each in own]

    def _refuse_file(self, location: str, entries: list[PathInfo]) -> None:
        if any(not each.name for each in entries):
            message = f"'{location}' is a file, where '{self.dataset.name}' needs a folder"
            raise error("wrong-layout", message, hint="move it, or use `type: file`", **self._about)

    def _commit(self, temporary: Path, key: Key, seen: Seen | None) -> None:
        location = self.location(key)
        with self._failing("write", location):
            location = self._new_version(location) if self.dataset.versioned else location
            self._refuse_file(location, entries := self._entries_at(location))
            self._put_folder(temporary, location, [each.name for each in entries])

    def _put_folder(self, temporary: Path, folder: str, old: list[str]) -> None:
        """At every moment the folder reads as all of the old files or all of the new."""
        number = 1 + max((int(found[1]) for each in old if (found := _NUMBERED.match(each))), default=0)
        aside, names = f"{folder}/{_NEW}{number}", [each.name for each in files_below(temporary)]

        def copy_into(target: str) -> None:
            list(ahead(lambda name: self._put_copy(temporary / name, f"{target}/{name}"), names, REQUESTS))

        copy_into(aside)
        with self._temporary(f"{aside}.complete") as mark:
            mark.write_bytes(b"\n")
            self._put(mark, f"{aside}.complete")
        self._delete([f"{folder}/{name}" for name in self._in_the_way(old, names)], f"{folder}/")
        copy_into(folder)
        self._delete([f"{aside}.complete"], f"{folder}/")
        self._delete([f"{aside}/{name}" for name in names], f"{folder}/")

    @abstractmethod
    def _put_copy(self, file: Path, location: str) -> None:
        """As `_put`, and the file stays."""

    def _in_the_way(self, old: list[str], new: list[str]) -> set[str]:
        """The old files that must go before the new ones come."""
        return set(old).difference(new)


class LocalFolders(Folders, LocalFiles):
    def remove(self, key: Key) -> None:
        location = self.location(key)
        if self.dataset.versioned or not os.path.lexists(path := self.root / location):
            return
        with self._failing("delete", location):
            if not path.is_symlink():
                atomic.discard(path.rename(atomic.temporary_beside(path)))
            self._delete([location], self._template.folder if self._template else "")

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
        return walk(self._path(folder), stem, atomic.is_temporary)

    @contextmanager
    def _temporary(self, location: str) -> Iterator[Path]:
        if self.root.resolve().is_relative_to((self.root / location).resolve()):
            message = f"cannot replace the folder '{location}', which holds the project"
            raise error("wrong-layout", message, hint="give it a folder of its own", **self._about)
        with super()._temporary(location) as temporary:
            yield temporary

    def _put_folder(self, temporary: Path, folder: str, old: list[str]) -> None:
        if not atomic.promote_folder(temporary, self.root / folder):
            super()._put_folder(temporary, folder, old)

    def _put_copy(self, file: Path, location: str) -> None:
        with atomic.replacing(self.root / location) as copy:
            shutil.copyfile(file, copy)

    def _in_the_way(self, old: list[str], new: list[str]) -> set[str]:
        """All of them, since a write through an old link would change what it leads to."""
        return set(old)


def _is_no_data(name: str) -> bool:
    return name in _LITTER or name.startswith(_NEW) or atomic.is_temporary(name)


def files_below(folder: Path) -> list[PathInfo]:
    """Those of a local folder that a dataset keeps."""
    found = walk(os.fspath(folder), "", _is_no_data)
    return sorted(each for each in found if not _is_no_data(posixpath.basename(each.name)))
