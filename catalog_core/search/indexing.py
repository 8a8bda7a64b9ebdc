"""Writing the search database: all of it, or only what edits have changed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

from catalog_core.model.project import Project
from catalog_core.model.secrets import MASK, known_secrets, scrub
from catalog_core.search.documents import documents
from catalog_core.search.index import EDGE, WEIGHTS, Document, facet_text, stored_document
from catalog_core.search.query import FACETS, spaced
from catalog_core.search.selectors import reached
from catalog_core.state.directory import StateDirectory

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_ById = Mapping[int, Document]


def filled(project: Project, state: StateDirectory) -> sqlite3.Connection:
    db, names = sqlite3.connect(":memory:"), list(project.datasets)
    with db:
        db.execute("create table contents (count, ids)")
        db.execute("create table names (names, edited)")
        db.execute("create table documents (id integer primary key, document)")
        db.execute(f"create table facets (id integer primary key, rows, {', '.join(map(repr, FACETS))})")
        db.execute("create table vocabulary (field, words)")
        for field in WEIGHTS:
            # A table of its own makes BM25 weigh a name's length against other names only.
            # The words are split already, and the `ascii` tokenizer leaves other scripts as they are.
            db.execute(f"create virtual table by_{field} using fts5(words, content='', tokenize='ascii')")
            db.execute("insert into vocabulary values (?, char(10) || char(10))", [field])
        _replace(db, {}, dict(enumerate(documents(project, state, names))))
        _note_contents(db, project, list(range(len(names))))
    return db


def updated(saved: sqlite3.Connection, project: Project, state: StateDirectory) -> sqlite3.Connection:
    """A copy of a database whose model shares its origin with this one, and which had the same index."""
    with closing(saved):
        saved.backup(db := sqlite3.connect(":memory:"))
    stored = db.execute("select names, edited, ids from names, contents").fetchone()
    names, edited, old_ids = map(json.loads, stored)
    ids = dict(zip(names, old_ids or range(len(names)), strict=True))
    masked = set(_with_secrets(db))
    differing = (ids.keys() ^ project.datasets.keys()).union(edited, project.edited)
    below = reached(project, differing, downstream=True)  # Queries pass columns and descriptions on.
    doubtful = differing.union(below, (name for name, id in ids.items() if id in masked))
    old = {ids[name]: stored_document(db, ids[name]) for name in doubtful if name in ids}
    present = [name for name in project.datasets if name in doubtful]
    added = [name for name in present if name not in ids]
    ids |= {name: id for id, name in enumerate(added, max(ids.values(), default=-1) + 1)}
    with db:
        _replace(db, old, {ids[each.name]: each for each in documents(project, state, present)})
        _note_contents(db, project, [ids[name] for name in project.datasets])
    return db


def _with_secrets(db: sqlite3.Connection) -> Iterator[int]:
    """An edit to one entry can make a word in another a secret, or end that."""
    if known_secrets():
        yield from (
            id for id, text in db.execute("select id, document from documents") if scrub(text) != text
        )
    yield from (id for (id,) in db.execute("select id from documents where instr(document, ?)", [MASK]))


def _note_contents(db: sqlite3.Connection, project: Project, ids: list[int]) -> None:
    moved = None if ids == list(range(len(ids))) else ids
    db.execute("replace into contents (rowid, count, ids) values (1, ?, ?)", [len(ids), _encode(moved)])
    lists = [_encode(list(project.datasets)), _encode(project.edited)]
    db.execute("replace into names (rowid, names, edited) values (1, ?, ?)", lists)


def _replace(db: sqlite3.Connection, old: _ById, new: _ById) -> None:
    if old:
        same = {id for id, each in old.items() if new.get(id) == each}
        old, new = ({id: side[id] for id in sorted(side.keys() - same)} for side in (old, new))
    for table in ("documents", "facets"):
        db.executemany(f"delete from {table} where id = ?", zip(old))
    db.executemany("insert into documents values (?, ?)", zip(new, map(_encode, new.values()), strict=True))
    rows = (
        (id, each.rows, *[facet_text(each.values[facet]) for facet in FACETS]) for id, each in new.items()
    )
    db.executemany(f"insert into facets values (?, ?{', ?' * len(FACETS)})", rows)
    for field in WEIGHTS:
        before, after = (_texts(side.items(), field) for side in (old, new))
        if before != after:
            _index(db, field, before, after)


def _texts(documents: Iterable[tuple[int, Document]], field: str) -> list[tuple[int, str]]:
    between = f" {EDGE} "
    return [
        (id, f"{EDGE} {between.join(map(spaced, values))} {EDGE}")
        for id, each in documents
        if (values := each.values[field])
    ]


def _index(
    db: sqlite3.Connection, field: str, old: list[tuple[int, str]], new: list[tuple[int, str]]
) -> None:
    # The table keeps no text, so it must be told which words to forget.
    db.executemany(f"insert into by_{field} (by_{field}, rowid, words) values ('delete', ?, ?)", old)
    db.executemany(f"insert into by_{field} (rowid, words) values (?, ?)", new)
    db.execute(f"create virtual table temp.words_{field} using fts5vocab(main, by_{field}, row)")
    lines = "char(10) || coalesce(group_concat(term, char(10)), '') || char(10)"
    db.execute(f"update vocabulary set words = (select {lines} from words_{field}) where field = ?", [field])
