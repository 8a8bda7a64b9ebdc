"""Files by name in a folder or a bucket, for the shared cache. Each appears whole or not at all."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from catalog_core.model.findings import CatalogError, error
from catalog_core.storage.base import is_remote, local_location, without_password
from catalog_core.util import atomic


class Blobs(ABC):
    """Only `listing` lists. A store that cannot be used raises the error `cache-unavailable`."""

    def __init__(self, location: str) -> None:
        self._location = location.rstrip("/")

    def read(self, name: str, most: int) -> bytes | None:
        """Up to so many bytes of it, or None if it is absent."""
        with self._failing("read"), suppress(FileNotFoundError):
            return self._read(f"{self._location}/{name}", most)
        return None

    def download(self, name: str, target: Path) -> bool:
        with self._failing("read"), suppress(FileNotFoundError):
            self._download(f"{self._location}/{name}", target)
            return True
        return False

    def upload(self, source: Path, name: str) -> None:
        with self._failing("written"):
            self._upload(source, f"{self._location}/{name}")

    def delete(self, name: str) -> None:
        with self._failing("pruned"), suppress(FileNotFoundError):
            self._delete(f"{self._location}/{name}")

    def listing(self, folder: str) -> dict[str, tuple[float, int]]:
        """By name, when each was written and its size."""
        with self._failing("read"), suppress(FileNotFoundError):
            return {f"{folder}/{name}": each for name, each in self._listing(f"{self._location}/{folder}")}
        return {}

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as failure:  # Each client has its own exceptions.
            cause = (
                failure.findings[0].message if isinstance(failure, CatalogError) else self._reason(failure)
            )
            message = f"the cache at {without_password(self._location)} cannot be {verb}: {cause}"
            raise error("cache-unavailable", message) from None

    def _reason(self, failure: Exception) -> str:
        return str(getattr(failure, "strerror", None) or failure)

    @abstractmethod
    def _read(self, path: str, most: int) -> bytes: ...
    @abstractmethod
    def _download(self, path: str, target: Path) -> None: ...
    @abstractmethod
    def _upload(self, source: Path, path: str) -> None: ...
    @abstractmethod
    def _delete(self, path: str) -> None: ...
    @abstractmethod
    def _listing(self, path: str) -> Iterator[tuple[str, tuple[float, int]]]: ...


def open_blobs(location: str, root: Path) -> Blobs:
    if is_remote(location):
        return _Bucket(location)
    return _FolderBlobs(os.path.join(root, local_location(location, root)))


class _FolderBlobs(Blobs):
    def _read(self, path: str, most: int) -> bytes:
        with open(path, "rb") as file:
            return file.read(min(most, os.fstat(file.fileno()).st_size))

    def _download(self, path: str, target: Path) -> None:
        shutil.copyfile(path, target)

    def _upload(self, source: Path, path: str) -> None:
        with atomic.replacing(Path(path)) as temporary:
            shutil.copyfile(source, temporary)

    def _delete(self, path: str) -> None:
        os.unlink(path)

    def _listing(self, path: str) -> Iterator[tuple[str, tuple[float, int]]]:
        for each in list(os.scandir(path)):
            with suppress(FileNotFoundError):
                yield each.name, ((status := each.stat()).st_mtime, status.st_size)


class _Bucket(Blobs):
    def _read(self, path: str, most: int) -> bytes:
        with self._system() as system:
            return bytes(system.cat_file(path, start=0))[:most] if most > 1 else self._probe(system, path)

    def _probe(self, system: Any, path: str) -> bytes:
        """`exists` would list the bucket when the object is absent."""
        return bytes(system.cat_file(path, start=0, end=1))

    def _download(self, path: str, target: Path) -> None:
        with self._system() as system:
            system.get_file(path, os.fspath(target))

    def _upload(self, source: Path, path: str) -> None:
        with self._system() as system:
            system.put_file(os.fspath(source), path)

    def _delete(self, path: str) -> None:
        with self._system() as system:
            system.rm_file(path)

    def _listing(self, path: str) -> Iterator[tuple[str, tuple[float, int]]]:
        with self._system() as system:
            for name, info in system.find(path, detail=True).items():
                written = info.get("LastModified") or system.modified(name)
                assert isinstance(written, datetime)
                yield name.rpartition("/")[2], (written.timestamp(), info["size"])

    @contextmanager
    def _system(self) -> Iterator[Any]:
        from catalog_core.storage.remote import connect, unless_silent

        try:
            with unless_silent(self._location, {}):
                yield connect(self._location, {})
        except FileNotFoundError as absent:
            if getattr(absent.__cause__, "response", {}).get("Error", {}).get("Code") == "NoSuchBucket":
                raise OSError("the bucket does not exist") from None
            raise

    def _reason(self, failure: Exception) -> str:
        from catalog_core.storage.credentials import reason

        return reason(failure, {})
