"""Files in object storage, and wherever else fsspec reaches."""

from __future__ import annotations

import inspect
import io
import os
import posixpath
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import fsspec
from xxhash import xxh3_128

from catalog_core.formats.seam import Source
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import DataFile, Seen, scratch_file, without_password
from catalog_core.storage.credentials import merged, reason, s3_options
from catalog_core.storage.files import Files, PathInfo
from catalog_core.storage.folders import Folders
from catalog_core.util import atomic
from catalog_core.util.extras import require
from catalog_core.util.threads import ahead

_S3 = ("s3", "s3a")
_AZURE = ("abfs", "abfss", "az")
_WEB = ("http", "https")
# These show an object only once all of it is there, and list by any prefix.
_OBJECT_STORES = (*_S3, *_AZURE, "gs", "gcs")
_VERSION_FIELDS = ("ETag", "etag", "generation")
_UUID = re.compile(
    r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}"
)  # Lake tables put one in each file's name.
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
_S3_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_HTTP_TIMEOUTS = {"sock_connect": 4, "sock_read": 30}
_AWS_VARIABLES = (
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_CONFIG_FILE"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
_KEDRO_ONLY = ("open_args_load", "open_args_save")
_SILENCE = 1.0
_silent_until: dict[str, float] = {}
_connected: dict[str, Any] = {}
_connecting = threading.Lock()


class RemoteFiles(Files):
    def files(self, keys: Sequence[Key] | None = None) -> list[DataFile]:
        if split_chain(self._url)[1]:  # An archive is read once on connecting, and may have changed since.
            _connected.pop(_identity(self._url, self._options), None)
        return super().files(keys)

    def source(self, file: DataFile) -> Source:
        if 0 < file.size <= _SMALL:
            content = cache(partial(self._content, file.location))
            return Source(file.location, lambda: io.BytesIO(content()))
        return Source(file.location, partial(self._open, file.location))

    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        return file.version

    def _version_now(self, file: DataFile) -> str | None:
        """A store with no ETags is asked for the content."""
        if file.version:
            return file.version
        hasher = xxh3_128()
        with self.source(file).open() as stream:
            while block := stream.read(_READ_AHEAD):
                hasher.update(block)
        return hasher.hexdigest()

    def last_written(self, files: Sequence[DataFile]) -> float | None:
        with self._failing("read", self._location), suppress(NotImplementedError):
            times = ahead(lambda file: self._system.modified(self._path(file.location)), files, _AT_ONCE)
            return max((each.timestamp() for each in times), default=None)
        return super().last_written(files)

    def _content(self, location: str) -> bytes:
        with self._failing("read", location):
            return bytes(self._system.cat_file(self._path(location), start=0))  # A range saves a HEAD.

    def _open(self, location: str) -> BinaryIO:
        # Parquet asks for just the ranges that it needs; the other formats read on from the start.
        caching = "none" if self.dataset.format == "parquet" else "readahead"
        with self._failing("read", location):
            file = self._system.open(self._path(location), "rb", block_size=_READ_AHEAD, cache_type=caching)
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
        return str(self._system._strip_protocol(split_chain(location)[0]))

    def _require_literal(self, location: str) -> None:
        """Some clients cut a name at `#` or `?versionId=`, which would send two keys to one file."""
        name, path = posixpath.basename(location), self._path(location)
        seen = self._system.split_path(path)[1] if self._is_object_store else path
        if not seen.endswith(name) and not split_chain(location)[1]:
            message = f"cannot write '{location}': its store's client would take it for '{seen}'"
            raise error("bad-storage", message, hint="leave `#` and `?` out of the name", **self._about)

    def _require_bucket(self, absent: FileNotFoundError | None) -> None:
        """A mistyped bucket must not look like data that was deleted."""
        if not self._is_object_store:
            return
        bucket = self._path(self._location).lstrip("/").partition("/")[0]
        if protocol_of(self._url) in _S3:  # Its answer has told already.
            exists = _s3_code(absent) != "NoSuchBucket"
        else:
            exists = self._system.exists(bucket)
        if not exists:
            raise OSError(f"the bucket '{bucket}' does not exist")

    def _stat(self, location: str) -> PathInfo | None:
        try:
            return entry_of("", self._system.info(self._path(location)))
        except FileNotFoundError as absent:
            self._require_bucket(absent)
            return None

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
        path = self._path(folder).rstrip("/")
        # Left to itself, fsspec's walk takes a folder that it cannot list for an empty one.
        how = {"prefix": stem} if self._is_object_store else {"on_error": "raise"}
        try:
            found = self._system.find(path, detail=True, **how)
        except FileNotFoundError as absent:
            self._require_bucket(absent)
            return
        if not found:
            self._require_bucket(None)
        for name, info in found.items():
            if name.startswith(f"{path}/{stem}") and not name.endswith("/"):
                yield entry_of(name[len(path) + 1 :], info)

    def _lists_faster(self, keys: int) -> bool:
        return keys > _FEW_KEYS

    def _is_worth_probing(self, file: DataFile) -> bool:
        return bool(_UUID.search(posixpath.basename(file.location)))

    def _temporary(self, location: str) -> AbstractContextManager[Path]:
        with self._failing("write", location):
            self._require_literal(location)
        return scratch_file(posixpath.basename(split_chain(location)[0]))

    def _put(self, temporary: Path, location: str) -> None:
        path = self._path(location)
        if self._is_object_store:
            self._system.put_file(os.fspath(temporary), path)
            return
        beside = posixpath.join(posixpath.dirname(path), atomic.temporary_name(posixpath.basename(path)))
        self._system.makedirs(posixpath.dirname(path), exist_ok=True)
        try:
            self._system.put_file(os.fspath(temporary), beside)
            self._system.mv(beside, path)
        except BaseException:
            with suppress(Exception):
                self._system.rm_file(beside)
            raise

    def _put_over(self, temporary: Path, key: Key, seen: Seen) -> None:
        if protocol_of(self._url) not in _S3:
            super()._put_over(temporary, key, seen)
            return
        condition = {"IfMatch": f'"{seen.versions[0]}"'} if seen.files else {"IfNoneMatch": "*"}
        # Only what a client is made with reaches the request that completes an upload in parts.
        system = _connect(self._url, merged(self._options, {"s3_additional_kwargs": condition}))
        try:
            system.put_file(os.fspath(temporary), self._path(self.location(key)))
        except OSError as failure:
            if _s3_code(failure) in _S3_CONFLICTS:
                raise self._conflict(key) from None
            raise

    def _move(self, origin: str, location: str, copy: Path) -> None:
        if not self._is_object_store:
            self._system.mv(self._path(origin), self._path(location))
            return
        if protocol_of(self._url) in _AZURE:  # Its copy may still be pending when `cp_file` returns.
            self._put(copy, location)
        else:  # Their `mv` takes [ and ? for a pattern.
            self._system.cp_file(self._path(origin), self._path(location))
        self._system.rm_file(self._path(origin))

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
            denied = isinstance(failure, PermissionError) or type(failure).__name__ == "NoCredentialsError"
            raise self._store_error(message, denied=denied) from None


class RemoteFolders(Folders, RemoteFiles):
    def _put_copy(self, file: Path, location: str) -> None:
        self._require_literal(location)
        self._put(file, location)


def _s3_code(failure: OSError | None) -> object:
    return getattr(failure and failure.__cause__, "response", {}).get("Error", {}).get("Code")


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
        if (system := _connected.get(identity)) is None:
            system = _connected[identity] = _connect(url, options)
        return system


def split_chain(url: str) -> tuple[str, str]:
    """`zip://a.csv::s3://b/c.zip` is a file and what holds it. Elsewhere, `::` is only text."""
    inner, _, outer = url.partition("::")
    return (inner, outer) if outer and _wraps_another(protocol_of(inner)) else (url, "")


@cache
def _wraps_another(protocol: str) -> bool:
    try:
        parameters = inspect.signature(fsspec.get_filesystem_class(protocol).__init__).parameters
    except (ImportError, ValueError):  # Connecting will say so.
        return False
    return "target_protocol" in parameters


def _identity(url: str, options: Mapping[str, Any]) -> str:
    origin = split_chain(url)[1] or "/".join(url.split("/")[:3])
    return repr((os.getpid(), protocol_of(url), origin, options, [*map(os.environ.get, _AWS_VARIABLES)]))


def _web_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without `trust_env`, aiohttp would ignore the proxy variables."""
    timeout = require("aiohttp", "s3").ClientTimeout(**_HTTP_TIMEOUTS)
    return merged({"client_kwargs": {"timeout": timeout, "trust_env": True}}, options)


def _connect(url: str, given: Mapping[str, Any]) -> Any:
    options = {name: each for name, each in given.items() if name not in _KEDRO_ONLY}
    protocol, outer = protocol_of(url), split_chain(url)[1]
    options = merged(options, options.pop(protocol, {}))  # fsspec takes them under the protocol's name too.
    if protocol in _S3:
        require("s3fs", "s3")
        options = merged({"config_kwargs": _S3_TIMEOUTS}, s3_options("s3fs", options))
    elif protocol in _WEB:
        options = _web_options(options)
    elif (holder := protocol_of(outer)) in _WEB:
        options[holder] = _web_options(options.get(holder, {}))
    options |= {"use_listings_cache": False, "skip_instance_cache": True}
    try:
        if outer:
            return fsspec.url_to_fs(url, **options)[0]
        kind = fsspec.get_filesystem_class(protocol)  # `url_to_fs` would split the URL at any `::`.
        system = kind(**kind._get_kwargs_from_urls(url) | options)
    except ImportError as absent:
        raise error(
            "missing-extra", f"{protocol}:// needs a library that is not installed: {absent}"
        ) from None
    if protocol in _S3:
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
