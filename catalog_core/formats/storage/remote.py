"""Files in object storage, and wherever else fsspec reaches."""

import io
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from catalog_core.formats.seam import Source
from catalog_core.formats.storage.base import Part
from catalog_core.formats.storage.credentials import merged, reason
from catalog_core.formats.storage.files import Files
from catalog_core.formats.storage.filesystems import RemoteFile, connect, protocol_of, unless_silent
from catalog_core.formats.storage.layout import Entry
from catalog_core.formats.storage.paths import scratch_file, without_password
from catalog_core.model.finding import CatalogError
from catalog_core.store.digests import Digests

# These show an object only once all of it is there, and list by any prefix.
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "az")
_VERSION_FIELDS = ("ETag", "etag", "generation")
_SMALL = 256 << 10
_READ_AHEAD = 8 << 20
_FEW_KEYS = 4
_AT_ONCE = 16


class RemoteFiles(Files):
    def source(self, part: Part) -> Source:
        if 0 < part.size <= _SMALL:
            content = cache(partial(self._content, part.location))
            return Source(part.location, lambda: io.BytesIO(content()))
        return Source(part.location, partial(self._open, part.location))

    def version(self, part: Part, digests: Digests, *, exact: bool = True) -> str | None:
        return part.version

    def _content(self, location: str) -> bytes:
        with self._failing("read", location):
            return bytes(self._system.cat_file(self._path(location), start=0))  # A range spares a HEAD.

    def _open(self, location: str) -> BinaryIO:
        # Parquet asks for just the ranges that it needs; the other formats read on from the start.
        ahead = "none" if self.dataset.format == "parquet" else "readahead"
        with self._failing("read", location):
            file = self._system.open(self._path(location), "rb", block_size=_READ_AHEAD, cache_type=ahead)
        return io.BufferedReader(RemoteFile(file, partial(self._failing, "read", location)))

    @cached_property
    def _url(self) -> str:
        return (self.dataset.location or "").rstrip("/")

    @cached_property
    def _location(self) -> str:
        return without_password(self._url).replace("s3a://", "s3://", 1)

    @property
    def _options(self) -> Mapping[str, Any]:
        return merged(self.dataset.credentials, self.dataset.fs_args)

    @property
    def _system(self) -> Any:
        return connect(self._url, self._options)

    @property
    def _is_object_store(self) -> bool:
        return protocol_of(self._url) in _OBJECT_STORES

    def _path(self, location: str) -> str:
        return str(self._system._strip_protocol(location.partition("::")[0]))

    def _stat(self, location: str) -> Entry | None:
        try:
            return entry_of("", self._system.info(self._path(location)))
        except FileNotFoundError:
            return None

    def _walk(self, folder: str, stem: str = "") -> Iterator[Entry]:
        path = self._path(folder).rstrip("/")
        # Left to itself, fsspec's walk takes a folder that it cannot list for an empty one.
        how = {"prefix": stem} if self._is_object_store else {"on_error": "raise"}
        try:
            found = self._system.find(path, detail=True, **how)
        except FileNotFoundError:
            return
        for name, info in found.items():
            if name.startswith(f"{path}/{stem}") and not name.endswith("/"):
                yield entry_of(name[len(path) + 1 :], info)

    def _lists_faster(self, keys: int) -> bool:
        return keys > _FEW_KEYS

    def _temporary(self, location: str) -> AbstractContextManager[Path]:
        return scratch_file(posixpath.basename(location.partition("::")[0]))

    def _put(self, temporary: Path, location: str) -> None:
        path = self._path(location)
        if self._is_object_store:
            self._system.put_file(os.fspath(temporary), path)
            return
        beside = posixpath.join(posixpath.dirname(path), temporary.name)
        self._system.makedirs(posixpath.dirname(path), exist_ok=True)
        try:
            self._system.put_file(os.fspath(temporary), beside)
            self._system.mv(beside, path)
        except BaseException:
            with suppress(Exception):
                self._system.rm_file(beside)
            raise

    def _move(self, origin: str, location: str) -> None:
        if self._is_object_store:  # Their `mv` takes [ and ? for a pattern.
            self._system.cp_file(self._path(origin), self._path(location))
            self._system.rm_file(self._path(origin))
        else:
            self._system.mv(self._path(origin), self._path(location))

    def _delete(self, locations: Sequence[str], folder: str) -> None:
        with ThreadPoolExecutor(_AT_ONCE if self._is_object_store else 1) as pool:
            list(pool.map(self._system.rm_file, map(self._path, locations)))

    @contextmanager
    def _failing(self, verb: str, location: str) -> Iterator[None]:
        try:
            with unless_silent(self._url, self._options):
                yield
        except CatalogError:
            raise
        except Exception as failure:  # Each client has its own exceptions, and few are OSErrors.
            message = f"cannot {verb} '{location}': {reason(failure, self._options)}"
            raise self._store_error(message, denied=isinstance(failure, PermissionError)) from None


def entry_of(name: str, info: Mapping[str, Any]) -> Entry:
    """Without an ETag there is no version: a size and a time in seconds can miss a change."""
    version = next((str(info[field]).strip('"') for field in _VERSION_FIELDS if info.get(field)), None)
    return Entry(name, info.get("size") or 0, version, "folder" if info["type"] == "directory" else "file")
