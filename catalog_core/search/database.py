"""The search database: used in memory, and kept in `.catalog/` until the catalog or the index changes."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from catalog_core.model.project import Project
from catalog_core.search.documents import Document, document
from catalog_core.search.tables import facet_text, fill
from catalog_core.store.cache import report_rebuilt
from catalog_core.store.digests import code_version, digest
from catalog_core.store.store import Store

_DIGEST = len(digest(b""))


class Database:
    """Datasets go by their position in the project."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def vocabulary(self) -> dict[str, str]:
        """Each field's words, each between two line ends."""
        return dict(self._db.execute("select field, words from vocabulary"))

    def relevance(self, field: str, phrases: Sequence[str]) -> dict[int, float]:
        """BM25 where a field holds any of the phrases. One that ends in `*` need only start a word there."""
        # Words hold only letters and digits, so nothing that a user typed can leave these quotes.
        match = " OR ".join(f'"{each[:-1]}"*' if each.endswith("*") else f'"{each}"' for each in phrases)
        sql = f"select rowid, -bm25(by_{field}) from by_{field} where by_{field} match ?"
        return dict(self._db.execute(sql, [match]))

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
    with closing(sqlite3.connect(":memory:")) as db:
        if path and (image := _read(path, key)):
            db.deserialize(image)
        else:
            profiles = store.index.profiles(project)
            fill(db, [document(dataset, profiles.get(name)) for name, dataset in project.datasets.items()])
            if path:
                _write(path, key, db.serialize())
        yield Database(db)


def _read(path: Path, key: bytes) -> bytes | None:
    """SQLite would not notice every damaged byte, so the image goes with its digest."""
    try:
        with path.open("rb", buffering=0) as file:
            stored, checksum = file.read(_DIGEST), file.read(_DIGEST)
            if stored != key and len(checksum) == _DIGEST and checksum.isalnum():
                return None
            image = file.read()
    except OSError:
        return None
    if digest(image).encode() == checksum:
        return image
    report_rebuilt(path)
    return None


def _write(path: Path, key: bytes, image: bytes) -> None:
    from catalog_core.store import atomic

    with suppress(OSError):
        atomic.write_bytes(path, key + digest(image).encode() + image)
