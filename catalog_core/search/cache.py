"""The search database in `.catalog/`, kept until the catalog or its index changes."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128

from catalog_core.model.project import Project
from catalog_core.search.index import SearchIndex
from catalog_core.state.cache import digest, report_rebuilt
from catalog_core.state.directory import StateDirectory
from catalog_core.util import atomic
from catalog_core.util.disks import sqlite_uri

_DIGEST = 32
_CHUNK = 1 << 16


@contextmanager
def open_database(project: Project, state: StateDirectory) -> Iterator[SearchIndex]:
    """It is saved with two keys: its model's, and that of the model from which edits led to it."""
    scanned, models = state.index.fingerprint(), (project.fingerprint, project.edited_from)
    key, family = (digest([each or project.fingerprint, scanned])[:_DIGEST].encode() for each in models)
    path = state.folder and state.folder / f"search.{project.env or 'base'}.bin"
    db, is_current = (path and _saved(path, key, family)) or (None, False)
    if not (db and is_current):
        from catalog_core.search.indexing import filled, updated

        db = updated(db, project, state) if db else filled(project, state)
        if path:
            _save(path, key + family, db.serialize())
    with closing(db):
        yield SearchIndex(db)


def _save(path: Path, keys: bytes, image: bytes) -> None:
    """SQLite ignores what follows its last page, and would not notice every damaged byte before it."""
    with suppress(OSError), atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines([image, keys, xxh3_128(image).hexdigest().encode()])


def _saved(path: Path, key: bytes, family: bytes) -> tuple[sqlite3.Connection, bool] | None:
    """The database if it has either key, and whether it has the first. It cannot be written to."""
    with suppress(OSError, sqlite3.Error), path.open("rb", buffering=0) as file:
        size = max(0, file.seek(0, os.SEEK_END) - 3 * _DIGEST)
        file.seek(size)
        its_key, its_family, checksum = (file.read(_DIGEST) for _ in range(3))
        if its_key != key and its_family != family and checksum.isalnum():
            return None
        if _checksum(file, size) != checksum:
            report_rebuilt(path)
            return None
        db = sqlite3.connect(f"{sqlite_uri(path)}?immutable=1", uri=True)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # No other process has replaced it.
            return db, its_key == key
        db.close()
    return None


def _checksum(file: BinaryIO, size: int) -> bytes:
    hasher = xxh3_128()
    file.seek(0)
    for done in range(0, size, _CHUNK):
        hasher.update(file.read(min(_CHUNK, size - done)))
    return hasher.hexdigest().encode()
