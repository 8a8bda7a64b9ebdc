"""The search database: kept in `.catalog/` until the catalog or the index changes."""

import json
import os
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128

from catalog_core.model.project import Project
from catalog_core.search.documents import Document, document
from catalog_core.search.tables import facet_text, fill
from catalog_core.store import atomic
from catalog_core.store.cache import report_rebuilt
from catalog_core.store.digests import code_version, digest
from catalog_core.store.store import Store

_DIGEST = 32
_CHUNK = 1 << 16


class Database:
    """Datasets go by their position in the project."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __len__(self) -> int:
        return int(self._db.execute("select coalesce(max(id) + 1, 0) from facets").fetchone()[0])

    def vocabulary(self) -> dict[str, str]:
        """Each field's words, each between two line ends."""
        return dict(self._db.execute("select field, words from vocabulary"))

    def relevance(self, field: str, phrases: Sequence[str]) -> dict[int, float]:
        """BM25 where a field holds any of the phrases. One that ends in `*` need only start a word there."""
        # Words hold only letters and digits, so nothing that a user typed can leave these quotes.
        match = " OR ".join(f'"{each[:-1]}"*' if each.endswith("*") else f'"{each}"' for each in phrases)
        sql = f"select rowid, -bm25(by_{field}) from by_{field} where by_{field} match ?"
        return dict(self._db.execute(sql, [match]))

    def named(self, names: Container[str]) -> set[int]:
        (every,) = self._db.execute("select names from names").fetchone() if names else ["[]"]
        return {number for number, name in enumerate(json.loads(every)) if name in names}

    def having(self, facet: str, value: str) -> set[int]:
        return self._where(f'instr("{facet}", ?)', facet_text([value]))

    def with_rows(self, operator: str, count: float) -> set[int]:
        return self._where(f"rows {operator} ?", count)

    def document(self, number: int) -> Document:
        (text,) = self._db.execute("select document from documents where id = ?", [number]).fetchone()
        return Document(*json.loads(text))

    def _where(self, condition: str, value: object) -> set[int]:
        return {number for (number,) in self._db.execute(f"select id from facets where {condition}", [value])}


@contextmanager
def open_database(project: Project, store: Store) -> Iterator[Database]:
    key = digest([project.fingerprint, store.index.fingerprint(), code_version()]).encode()
    path = store.home and store.home / f"search.{project.env or 'base'}.bin"
    if not (db := path and _saved(path, key)):
        db, profiles = sqlite3.connect(":memory:"), store.index.profiles(project)
        fill(db, [document(dataset, profiles.get(name)) for name, dataset in project.datasets.items()])
        if path:
            _save(path, key, db.serialize())
    with closing(db):
        yield Database(db)


def _save(path: Path, key: bytes, image: bytes) -> None:
    """SQLite ignores what follows its last page, and would not notice every damaged byte before it."""
    with suppress(OSError), atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines([image, key, xxh3_128(image).hexdigest().encode()])


def _saved(path: Path, key: bytes) -> sqlite3.Connection | None:
    with suppress(OSError, sqlite3.Error), path.open("rb", buffering=0) as file:
        size = max(0, file.seek(0, os.SEEK_END) - 2 * _DIGEST)
        file.seek(size)
        stored, checksum = file.read(_DIGEST), file.read(_DIGEST)
        if stored != key and checksum.isalnum():
            return None
        if _checksum(file, size) != checksum:
            report_rebuilt(path)
            return None
        db = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # No other process has replaced it.
            return db
        db.close()
    return None


def _checksum(file: BinaryIO, size: int) -> bytes:
    hasher = xxh3_128()
    file.seek(0)
    for done in range(0, size, _CHUNK):
        hasher.update(file.read(min(_CHUNK, size - done)))
    return hasher.hexdigest().encode()
