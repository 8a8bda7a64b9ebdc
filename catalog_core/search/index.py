"""The search index: a full-text database with a document for each dataset."""

import json
import sqlite3
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from catalog_core.search.query import squashed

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

EDGE = "¦"
"""A word that no text holds. It stands around each value, so that a phrase can ask for a whole one."""


class Document(NamedTuple):
    name: str
    rows: int | None
    values: dict[str, list[str]]
    """By field, and under `type` the dataset's types and its columns'."""
    columns: dict[str, list[str]]
    """For a field whose last values belong to columns, those columns."""
    references: list[str]
    """The datasets that its columns refer to."""

    def labelled(self, field: str) -> list[tuple[str, str | None]]:
        """A field's values, each with its column."""
        values, columns = self.values[field], self.columns.get(field, [])
        return list(zip(values, [*[None] * (len(values) - len(columns)), *columns], strict=True))


class SearchIndex:
    """Datasets go by their position in the project. That is their id too, until an edit moves them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._count, ids = db.execute("select count, ids from contents").fetchone()
        self._ids: list[int] | None = json.loads(ids)
        self._positions = self._ids and dict(zip(self._ids, range(self._count), strict=True))

    def __len__(self) -> int:
        return int(self._count)

    def vocabulary(self) -> dict[str, str]:
        """Each field's words, each between two line ends."""
        return dict(self._db.execute("select field, words from vocabulary order by rowid"))

    def relevance(self, field: str, phrases: Sequence[str]) -> Scores:
        """BM25 where a field holds any of the phrases. One that ends in `*` need only start a word there."""
        # Words hold only letters and digits, so nothing that a user typed can leave these quotes.
        match = " OR ".join(f'"{each[:-1]}"*' if each.endswith("*") else f'"{each}"' for each in phrases)
        sql = f"select rowid, -bm25(by_{field}) from by_{field} where by_{field} match ?"
        rows, at = self._db.execute(sql, [match]), self._positions
        return dict(sorted([(at[id], score) for id, score in rows]) if at else rows)

    def named(self, names: Container[str]) -> set[int]:
        (every,) = self._db.execute("select names from names").fetchone() if names else ["[]"]
        return {number for number, name in enumerate(json.loads(every)) if name in names}

    def having(self, facet: str, value: str) -> set[int]:
        return self._where(f'instr("{facet}", ?)', facet_text([value]))

    def with_rows(self, operator: str, count: float) -> set[int]:
        return self._where(f"rows {operator} ?", count)

    def document(self, number: int) -> Document:
        return stored_document(self._db, self._ids[number] if self._ids else number)

    def paths_and_references(self) -> Iterator[tuple[str, str, list[str]]]:
        """With each name, in declared order. It is far quicker than decoding documents or entries."""
        sql = "select id, json_extract(document, '$[0]', '$[2].path[0]', '$[4]') from documents"
        parts = dict(self._db.execute(sql))
        every = json.loads(f"[{','.join(map(parts.__getitem__, self._ids or range(self._count)))}]")
        return ((name, path or "", references) for name, path, references in every)

    def _where(self, condition: str, value: object) -> set[int]:
        ids = {id for (id,) in self._db.execute(f"select id from facets where {condition}", [value])}
        return set(map(self._positions.__getitem__, ids)) if self._positions else ids


def stored_document(db: sqlite3.Connection, id: int) -> Document:
    (text,) = db.execute("select document from documents where id = ?", [id]).fetchone()
    return Document(*json.loads(text))


def facet_text(values: Iterable[str]) -> str:
    """Values as a filter looks for them: one such text holds another if it has that value."""
    return f" {' '.join(set(map(squashed, values)))} "
