"""Files in object storage, and wherever else fsspec reaches."""

from __future__ import annotations

import io
import os
import posixpath
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import fsspec

from catalog_core.formats.seam import Source
from catalog_core.model.findings import CatalogError, error
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import DataFile, scratch_file, without_password
from catalog_core.storage.credentials import merged, reason, s3_options
from catalog_core.storage.files import Files, PathInfo
from catalog_core.util.extras import require

# These show an object only once all of it is there, and list by any prefix.
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "az")
_VERSION_FIELDS = ("ETag", "etag", "generation")
_SMALL = 256 << 10
_READ_AHEAD = 8 << 20
_FEW_KEYS = 4
_AT_ONCE = 16

# botocore and s3fs each retry, so with their defaults a store that is gone takes minutes to report.
_S3_TIMEOUTS = {
    "connect_timeout": 4,
    "read_timeout": 10,
    "retries": {"total_max_attempts": 2, "mode": "standard"},
    "max_pool_connections": 32,
}
_HTTP_TIMEOUTS = {"sock_connect": 4, "sock_read": 30}
_AWS_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_KEDRO_ONLY = ("open_args_load", "open_args_save")
_SILENCE = 1.0
_silent_until: dict[str, float] = {}
_connected: dict[str, Any] = {}
_connecting = threading.Lock()


class RemoteFiles(Files):
    def source(self, file: DataFile) -> Source:
        if 0 < file.size <= _SMALL:
            content = cache(partial(self._content, file.location))
            return Source(file.location, lambda: io.BytesIO(content()))
        return Source(file.location, partial(self._open, file.location))

    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        return file.version

    def _content(self, location: str) -> bytes:
        with self._failing("read", location):
            return bytes(self._system.cat_file(self._path(location), start=0))  # A range saves a HEAD.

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

    def _stat(self, location: str) -> PathInfo | None:
        try:
            return entry_of("", self._system.info(self._path(location)))
        except FileNotFoundError:
            return None

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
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


def entry_of(name: str, info: Mapping[str, Any]) -> PathInfo:
    """Without an ETag there is no version: a size and a time in seconds can miss a change."""
    version = next((str(info[field]).strip('"') for field in _VERSION_FIELDS if info.get(field)), None)
    return PathInfo(name, info.get("size") or 0, version, "folder" if info["type"] == "directory" else "file")


def protocol_of(url: str) -> str:
    return url.partition("://")[0].lower()


def connect(url: str, options: Mapping[str, Any]) -> Any:
    """The file system of a URL, shared by all threads. It remembers no listing, so none is ever stale."""
    identity = _identity(url, options)
    with _connecting:
        if identity not in _connected:
            _connected[identity] = _connect(url, {k: v for k, v in options.items() if k not in _KEDRO_ONLY})
        return _connected[identity]


def _identity(url: str, options: Mapping[str, Any]) -> str:
    origin = url.partition("::")[2] or "/".join(url.split("/")[:3])
    return repr((os.getpid(), protocol_of(url), origin, options, [*map(os.environ.get, _AWS_VARIABLES)]))


def _connect(url: str, options: dict[str, Any]) -> Any:
    protocol = protocol_of(url)
    if protocol in ("s3", "s3a"):
        require("s3fs", "s3")
        options = merged({"config_kwargs": _S3_TIMEOUTS}, s3_options("s3fs", options))
    elif protocol in ("http", "https"):
        timeout = require("aiohttp", "s3").ClientTimeout(**_HTTP_TIMEOUTS)
        options = merged({"client_kwargs": {"timeout": timeout}}, options)
    try:
        system, _ = fsspec.url_to_fs(
            url, **{**options, "use_listings_cache": False, "skip_instance_cache": True}
        )
    except ImportError as absent:
        raise error(
            "missing-extra", f"{protocol}:// needs a library that is not installed: {absent}"
        ) from None
    if protocol in ("s3", "s3a"):
        system.retries = 2
        system.s3.meta.events.register_first("needs-retry.s3", _stop_after_silence)
    return system


def _stop_after_silence(caught_exception: Exception | None = None, **_: Any) -> None:
    """s3fs tries once more after a timeout. With botocore's own tries, the wait would double again."""
    if caught_exception and _is_timeout(caught_exception):
        raise caught_exception


def _is_timeout(failure: Exception) -> bool:
    return "Timeout" in type(failure).__name__  # The clients' classes share nothing else.


@contextmanager
def unless_silent(url: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Just after a store timed out, fail at once, or each of a thousand datasets would wait its turn."""
    identity = _identity(url, options)
    if time.monotonic() < _silent_until.get(identity, 0):
        raise TimeoutError("the store is not answering")
    try:
        yield
    except Exception as failure:
        if _is_timeout(failure):
            _silent_until[identity] = time.monotonic() + _SILENCE
        raise


class RemoteFile(io.RawIOBase):
    """A file of fsspec's whose failures are findings, in whichever library they surface."""

    def __init__(self, file: Any, failing: Callable[[], AbstractContextManager[None]]) -> None:
        self._file = file
        self._failing = failing

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell())

    def readall(self) -> bytes:
        with self._failing():
            return bytes(self._file.read())

    def readinto(self, buffer: Any) -> int:
        with self._failing():
            chunk = self._file.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._file.close()
        super().close()
