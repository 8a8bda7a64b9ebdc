"""The interface of every storage back end, choosing one for a dataset, and telling paths from URLs."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import unquote

from catalog_core.formats.seam import Format, Source
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.state.cache import Cache, digest
from catalog_core.util import atomic

if TYPE_CHECKING:
    from catalog_core.state.hashes import FileHashes


_URL = re.compile(r"(?:\w+::)*[A-Za-z][\w+.-]+://")
_FILE_URL = re.compile(r"(?:file|local)://(?:localhost(?=/))?", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)([^/:@[]*):(?!\d+/|:\w+://).*@")

_DATABASES = {"sqlite": "Sqlite", "postgresql": "Postgres", "postgres": "Postgres"}


WriteMode = Literal["replace", "create", "append"]
"""What a write does with the data that is there: drop it, fail because of it, or add to it."""


class DataFile(NamedTuple):
    """One file or table. A Parquet folder is several parts with the same key."""

    location: str
    key: Key = ()
    hive: tuple[tuple[str, str | None], ...] = ()
    """The columns that hive folders above the file give, as text."""
    size: int = 0
    version: str | None = None
    """What a listing said of it, such as its ETag."""
    name: str = ""
    """In a `folder` dataset, its path within the folder."""


class Seen(NamedTuple):
    """The data, or one partition, as it was when a write that builds on it began."""

    files: list[DataFile]
    versions: list[str | None]


class StagedFile(NamedTuple):
    """A local file to write with `format`. Nothing is replaced until `commit` is called."""

    path: Path
    format: Format
    commit: Callable[[], None]


@dataclass(frozen=True)
class Storage(ABC):
    """Where one dataset's data is. It can be pickled, and connects only when it is used.

    A failure is a `CatalogError`. A store that cannot be reached is never taken for an empty one.
    """

    dataset: Dataset
    root: Path

    @property
    @abstractmethod
    def format(self) -> Format:
        """What reads this storage's sources."""

    @abstractmethod
    def files(self, keys: Sequence[Key] | None = None) -> list[DataFile]:
        """What exists, in order of key; only those partitions if `keys` is given. Empty if it is missing."""

    @abstractmethod
    def source(self, file: DataFile) -> Source: ...

    @abstractmethod
    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        """Changes when the content does, or None if that cannot be told. See `FileHashes` for `exact`."""

    def versions(
        self, files: Sequence[DataFile], hashes: FileHashes, *, exact: bool = True
    ) -> list[str | None]:
        return [self.version(file, hashes, exact=exact) for file in files]

    @abstractmethod
    def location(self, key: Key = ()) -> str:
        """Names the place of the data or of one partition, without any secret. Equal places are equal."""

    def last_written(self, files: Sequence[DataFile]) -> float | None:
        """When the newest of these was."""
        message = f"the store of '{self.dataset.name}' does not say when it was written"
        raise error("bad-storage", message, hint="give `freshness` a `column`", **self._about)

    def local_location(self) -> str | None:
        """The path on this machine that it needs, if any, which a worker elsewhere may not see."""
        return None

    def declared_mode(self, key: Key = ()) -> WriteMode:
        """The mode that the dataset's entry asks for."""
        return "replace"

    def see(self, key: Key = ()) -> Seen:
        """What is there now, by no cache."""
        files = self.files([key] if key else None)
        return Seen(files, [self._version_now(file) for file in files])

    def require_as_seen(self, key: Key, seen: Seen) -> None:
        if self.see(key) != seen:
            raise self._conflict(key)

    @abstractmethod
    def stage(
        self, key: Key = (), mode: WriteMode = "replace", seen: Seen | None = None
    ) -> AbstractContextManager[StagedFile]:
        """Start writing the data or one partition. The staged file is gone when the block ends.

        With `seen`, the commit fails unless the data is still as it was then.
        """

    @abstractmethod
    def remove(self, key: Key) -> None:
        """Delete one partition of a collection."""

    def clear_leftovers(self) -> None:  # noqa: B027
        """Delete what killed writers left behind. Call it only while holding the lock."""

    @property
    def _about(self) -> dict[str, Any]:
        """The fields that tie a finding to this dataset."""
        return {"dataset": self.dataset.name, "place": self.dataset.place}

    def _version_now(self, file: DataFile) -> str | None:
        from catalog_core.state.hashes import FileHashes

        return self.version(file, FileHashes(Cache(None)))

    def _conflict(self, key: Key = ()) -> CatalogError:
        message = f"someone else wrote '{self.location(key)}' after its old rows were read"
        return error("write-conflict", message, hint="nothing was overwritten; run it again", **self._about)

    def _store_error(self, message: str, *, denied: bool, cells: tuple[str, ...] = ()) -> CatalogError:
        if denied:
            hint = "check the dataset's `credentials`, and what they allow"
            return error("access-denied", message, hint=hint, **self._about)
        return error("store-error", message, cells=cells, **self._about)


def content_digest(files: Sequence[DataFile], versions: Sequence[str | None]) -> str | None:
    """Of a partition, from the versions of its files. None if it has none, or one cannot be told."""
    pairs = [(file.name or file.hive, version) for file, version in zip(files, versions, strict=True)]
    return digest(pairs) if files and all(versions) else None


def is_remote(location: str) -> bool:
    return bool(_URL.match(location)) and not _FILE_URL.match(location)


def local_location(location: str, root: Path) -> str:
    """A POSIX path: from the project's root if it lies inside, and absolute otherwise."""
    if url := _FILE_URL.match(location):
        location = unquote(location[url.end() :])
        location = location.removeprefix("/") if os.path.splitdrive(location[1:])[0] else location
    path = os.path.normpath(os.path.join(root, os.path.expanduser(location)))
    return path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")


@contextmanager
def scratch_file(name: str) -> Iterator[Path]:
    """A path in the system's temporary folder, out of other users' sight. It ends as the name does."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="catalog-") as folder:
        yield atomic.temporary_beside(Path(folder, name))


def without_password(url: str) -> str:
    return _LOGIN.sub(r"\1@", url, count=1)


def open_storage(dataset: Dataset, root: Path) -> Storage:
    """The storage of a dataset that `is_stored`. Nothing is touched yet."""
    if dataset.unresolved:
        message = f"the data of '{dataset.name}' cannot be used: {'; '.join(dataset.unresolved)}"
        raise error("unresolved-value", message, dataset=dataset.name, place=dataset.place)
    return _kind_of(dataset)(dataset, root)


def _kind_of(dataset: Dataset) -> type[Storage]:
    if dataset.format == "table":
        return _database(dataset)
    if dataset.format in ("delta", "iceberg"):
        return _imported(dataset.format, dataset.format.title())
    if dataset.location is None:
        raise _bad_storage(dataset, "has no filepath, so its data cannot be found")
    is_folder = dataset.format == "folder"
    if dataset.location.lower().startswith(("http://", "https://")):
        if is_folder:
            raise _bad_storage(dataset, "is a folder on a web server, whose files cannot be listed")
        return _imported("web", "WebFiles")
    if is_folder and is_remote(dataset.location):
        return _imported("remote", "RemoteFolders")
    if is_folder:
        return _imported("folders", "LocalFolders")
    return (
        _imported("remote", "RemoteFiles")
        if is_remote(dataset.location)
        else _imported("local", "LocalFiles")
    )


def _database(dataset: Dataset) -> type[Storage]:
    if (name := _DATABASES.get(scheme := address_of(dataset).scheme)) is None:
        raise _bad_storage(dataset, f"is in a {scheme} database, and only SQLite and PostgreSQL can be used")
    return _imported(name.lower(), name)


def _imported(module: str, name: str) -> type[Storage]:
    """All but local files need heavy libraries."""
    kind: type[Storage] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind


def _bad_storage(dataset: Dataset, fault: str) -> CatalogError:
    return error("bad-storage", f"'{dataset.name}' {fault}", dataset=dataset.name, place=dataset.place)


# As in SQLAlchemy's URLs, the scheme may name a driver and the password need not be escaped.
_DATABASE_URL = re.compile(r"(\w+)(?:\+\w+)?://(?:([^:/?]*)(?::(.*))?@)?(.*)", re.DOTALL)


class Address(NamedTuple):
    scheme: str
    user: str | None
    password: str | None
    rest: str
    """The host, the database and the query."""

    @classmethod
    def parse(cls, url: str) -> Address | None:
        if not (found := _DATABASE_URL.fullmatch(url.strip())):
            return None
        scheme, user, password, rest = found.groups()
        return cls(scheme.lower(), user and unquote(user), password and unquote(password), rest)

    def file(self, root: Path) -> str:
        """Of SQLite: three slashes start a relative path, and four an absolute one."""
        return local_location(self.rest.partition("?")[0].removeprefix("/").removeprefix("file:"), root)


def address_of(dataset: Dataset) -> Address:
    url = dataset.credentials.get("con") or dataset.options.get("con") or dataset.credentials.get("url")
    if isinstance(url, str) and (address := Address.parse(url)):
        return address
    message = f"'{dataset.name}' needs the URL of its database, under `con` in its credentials"
    hint = "such as postgresql://user@host/database or sqlite:///data/shop.db"
    raise error("bad-storage", message, hint=hint, dataset=dataset.name, place=dataset.place)
