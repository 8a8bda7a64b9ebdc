"""Filling the search database: a full-text table for each field, the words in them, and the documents."""

import json
import sqlite3
from collections.abc import Iterable

from catalog_core.search.documents import WEIGHTS, Document
from catalog_core.search.query import FACETS
from catalog_core.search.words import spaced, squashed

EDGE = "¦"
"""A word that no text holds. It stands around each value, so that a phrase can ask for a whole one."""

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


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
