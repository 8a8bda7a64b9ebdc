"""Connecting to fsspec's file systems, and reading from them."""

import io
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import fsspec

from catalog_core.formats.storage.credentials import merged, s3_options
from catalog_core.model.extras import require
from catalog_core.model.finding import error

# botocore and s3fs each retry, so with their defaults a store that is gone takes minutes to report.
_S3_PATIENCE = {
    "connect_timeout": 4,
    "read_timeout": 10,
    "retries": {"total_max_attempts": 2, "mode": "standard"},
    "max_pool_connections": 32,
}
_HTTP_PATIENCE = {"sock_connect": 4, "sock_read": 30}
_AWS_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_KEDRO_ONLY = ("open_args_load", "open_args_save")
_SILENCE = 1.0
_silent_until: dict[str, float] = {}
_connected: dict[str, Any] = {}
_connecting = threading.Lock()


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
        options = merged({"config_kwargs": _S3_PATIENCE}, s3_options("s3fs", options))
    elif protocol in ("http", "https"):
        timeout = require("aiohttp", "s3").ClientTimeout(**_HTTP_PATIENCE)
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
