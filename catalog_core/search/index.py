"""The search index: a full-text database, kept in `.catalog/` until the catalog or its index changes."""

import json
import os
import sqlite3
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from xxhash import xxh3_128

from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.search.query import FACETS, spaced, squashed
from catalog_core.state.cache import code_version, digest, report_rebuilt
from catalog_core.state.directory import StateDirectory
from catalog_core.util import atomic
from catalog_core.util.disks import sqlite_uri

WEIGHTS = {
    "name": 12.0,
    "column": 4.0,
    "tag": 4.0,
    "owner": 3.0,
    "layer": 3.0,
    "description": 2.0,
    "path": 1.0,
}
"""The fields that terms are looked for in, and what a match in each is worth."""

Scores = dict[int, float]
"""By a dataset's position."""

_DIGEST = 32
_CHUNK = 1 << 16

EDGE = "¦"
"""A word that no text holds. It stands around each value, so that a phrase can ask for a whole one."""
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Document(NamedTuple):
    name: str
    rows: int | None
    values: dict[str, list[str]]
    """By field, and under `type` the dataset's types and its columns'."""
    columns: dict[str, list[str]]
    """For a field whose last values belong to columns, those columns."""

    def labelled(self, field: str) -> list[tuple[str, str | None]]:
        """A field's values, each with its column."""
        values, columns = self.values[field], self.columns.get(field, [])
        return list(zip(values, [*[None] * (len(values) - len(columns)), *columns], strict=True))


def documents(project: Project, state: StateDirectory) -> list[Document]:
    """The index never has a view, so its columns come from its query."""
    profiles, queried = state.index.profiles(project), {}
    if views := [name for name, dataset in project.datasets.items() if dataset.is_view]:
        from catalog_core.lineage.columns import ColumnLineage

        lineage = ColumnLineage(project, profiles, state)
        queried = {view: {name: kind or "" for name, kind in lineage.columns(view) or ()} for view in views}
    return [
        document(each, profiles.get(name), queried.get(name, {})) for name, each in project.datasets.items()
    ]


def document(dataset: Dataset, profile: Profile | None, queried: Mapping[str, str]) -> Document:
    types = {column.name: column.type for column in profile.columns} if profile else dict(queried)
    tags, notes = [], {}
    for column in dataset.columns:
        types[column.name] = column.type or types.get(column.name, "")
        tags += [(tag, column.name) for tag in column.tags]
        if column.description:
            notes[column.name] = column.description
    path = dataset.filepath or dataset.options.get("table_name")
    values = {
        "name": [dataset.name],
        "column": list(types),
        "tag": [*dataset.tags, *(tag for tag, _ in tags)],
        "owner": [dataset.owner] if dataset.owner else [],
        "layer": [dataset.layer] if dataset.layer else [],
        "description": [scrub(text) for text in (dataset.description, *notes.values()) if text],
        "path": [scrub(str(path))] if path else [],
        "type": [dataset.type, dataset.format or "", *types.values()],
    }
    columns = {"tag": [name for _, name in tags], "description": list(notes), "type": list(types)}
    return Document(dataset.name, profile.rows if profile else None, values, columns)


class SearchIndex:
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
def open_database(project: Project, state: StateDirectory) -> Iterator[SearchIndex]:
    key = digest([project.fingerprint, state.index.fingerprint(), code_version()])[:_DIGEST].encode()
    path = state.folder and state.folder / f"search.{project.env or 'base'}.bin"
    if not (db := path and _saved(path, key)):
        fill(db := sqlite3.connect(":memory:"), documents(project, state))
        if path:
            _save(path, key, db.serialize())
    with closing(db):
        yield SearchIndex(db)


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
        db = sqlite3.connect(f"{sqlite_uri(path)}?immutable=1", uri=True)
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


def fill(db: sqlite3.Connection, documents: list[Document]) -> None:
    """A dataset's id is its position, so ids give the declared order."""
    with db:
        db.execute("create table vocabulary (field, words)")
        for field in WEIGHTS:
            _index(db, field, (each.values[field] for each in documents))
        db.execute("create table names as select ? as names", [_encode([each.name for each in documents])])
        db.execute("create table documents (id integer primary key, document)")
        db.executemany("insert into documents values (?, ?)", enumerate(map(_encode, documents)))
        db.execute(f"create table facets (id integer primary key, rows, {', '.join(map(repr, FACETS))})")
        rows = (
            (number, each.rows, *[facet_text(each.values[facet]) for facet in FACETS])
            for number, each in enumerate(documents)
        )
        db.executemany(f"insert into facets values (?, ?{', ?' * len(FACETS)})", rows)


def facet_text(values: Iterable[str]) -> str:
    """Values as a filter looks for them: one such text holds another if it has that value."""
    return f" {' '.join(set(map(squashed, values)))} "


def _index(db: sqlite3.Connection, field: str, values: Iterable[list[str]]) -> None:
    # A table of its own makes BM25 weigh a name's length against other names only.
    # The words are split already, and the `ascii` tokenizer leaves other scripts as they are.
    db.execute(f"create virtual table by_{field} using fts5(words, content='', tokenize='ascii')")
    between = f" {EDGE} "
    texts = [(n, f"{EDGE} {between.join(map(spaced, each))} {EDGE}") for n, each in enumerate(values) if each]
    db.executemany(f"insert into by_{field} (rowid, words) values (?, ?)", texts)
    db.execute(f"create virtual table temp.words_{field} using fts5vocab(main, by_{field}, row)")
    lines = "char(10) || coalesce(group_concat(term, char(10)), '') || char(10)"
    db.execute(f"insert into vocabulary select ?, {lines} from words_{field}", [field])
