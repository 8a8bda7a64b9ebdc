"""A table in a SQLite file."""

import marshal
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from blake3 import blake3

from catalog_core.formats.seam import Counts
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.state.cache import digest
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import DataFile, Seen, local_location
from catalog_core.storage.sqlite_schema import SqliteTable
from catalog_core.storage.sqlite_types import SqliteType, candidate_types, declared_type, storable, usual_name
from catalog_core.storage.table_load import TableChange, TableLoad
from catalog_core.storage.tables import Database, empty_batch
from catalog_core.util.disks import changed_ns, sqlite_uri
from catalog_core.util.text import identifier, listed

_BATCH_ROWS = 1 << 15
_MOST_RESULTS = 1000
_LARGE = 32 << 20

_TIMEOUT = 30
_PAUSE = 0.02
_STABLE_NS = 2_000_000_000
_writer = threading.Lock()  # Our own steps queue behind a write, however long it takes.


class Sqlite(Database):
    def location(self, key: Key = ()) -> str:
        file = local_location(os.path.realpath(self._file), self.root.resolve())
        return f"{file}#{self._table.encode().lower().decode()}"  # SQLite ignores the case of ASCII alone.

    def local_location(self) -> str | None:
        return self._address.file(self.root)

    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        """By its own rows, since writing one table must not make the others in its file look changed."""
        with self.failing("read"):
            basis = stamp(self._file)
            if not exact and self._file.stat().st_size > _LARGE:
                return basis
            known = _known(basis, self._table)
            known.digest = known.digest or hashes.derived(
                f"{self._file}#{self._table}", basis, self._content_digest
            )
            return known.digest

    def counts(self) -> Counts:
        with reading(self._file) as connection:
            chosen = self._types(connection, None, stamp(self._file))
            rows, *filled = self._totals(
                connection, ["count(*)", *(f"count({identifier(name)})" for name in chosen)]
            )
        return Counts(
            _schema(chosen), rows, {name: rows - count for name, count in zip(chosen, filled, strict=True)}
        )

    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        with reading(self._file) as connection:
            yield from self._rows(connection, self._types(connection, wanted, stamp(self._file)))

    def read_matching(self, column: str, values: pa.Array) -> Iterator[pa.RecordBatch]:
        with reading(self._file) as connection:
            chosen, wanted = self._types(connection, None, stamp(self._file)), f"wanted_{os.urandom(6).hex()}"
            connection.execute(f"create temp table {wanted} (value)")
            connection.executemany(f"insert into {wanted} values (?)", zip(values.to_pylist()))
            value = chosen[column].value.replace("@", identifier(column))
            yield from self._rows(connection, chosen, f"{value} in (select value from {wanted})")

    def _rows(
        self, connection: sqlite3.Connection, chosen: dict[str, SqliteType], where: str = "1"
    ) -> Iterator[pa.RecordBatch]:
        schema = _schema(chosen)
        values = ", ".join(each.value.replace("@", identifier(name)) for name, each in chosen.items())
        cursor = connection.execute(
            f"select {values} from {identifier(self._table)} not indexed where {where}"
        )
        yield empty_batch(schema)
        while rows := cursor.fetchmany(_BATCH_ROWS):
            columns = zip(chosen.values(), zip(*rows, strict=True), strict=True)
            yield pa.RecordBatch.from_arrays([each.array(cells) for each, cells in columns], schema=schema)

    @contextmanager
    def failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            raise self._failure(verb, failure.strerror or str(failure)) from None
        except sqlite3.Error as failure:
            reason, _, cell = str(failure).partition(" with text ")
            raise self._failure(verb, reason, cells=(cell,) if cell else ()) from None
        except pa.ArrowInvalid as failure:
            raise self._failure(
                verb, "a value does not fit its column's type", cells=(str(failure),)
            ) from None

    @property
    def _file(self) -> Path:
        if self._address.rest.partition("?")[0] in ("", "/", "/:memory:"):
            raise self._misdeclared("is in a SQLite database with no file, where nothing would be kept")
        return self.root / self._address.file(self.root)

    @property
    def _table(self) -> str:
        """SQLite has no schemas, so `crm.customers` is one name, and an entry can serve PostgreSQL too."""
        schema, table = self._name
        return table if schema in (None, "main") else f"{schema}.{table}"

    def _find(self) -> DataFile | None:
        try:
            self._file.stat()
        except FileNotFoundError:
            return None
        with reading(self._file) as connection:
            return DataFile(self.location()) if self._columns(connection) else None

    def _columns(self, connection: sqlite3.Connection) -> dict[str, str]:
        return SqliteTable(connection, self._table).columns()

    def _types(
        self, connection: sqlite3.Connection, wanted: Sequence[str] | None, basis: str | None
    ) -> dict[str, SqliteType]:
        """One pass confirms the columns that are what they say; the others try their next reading."""
        declared = self._columns(connection)
        names = self.chosen(list(declared), wanted)
        inferred = _known(basis, self._table).types
        left = {name: candidate_types(declared[name]) for name in names if name not in inferred}
        while left:
            passed = self._totals(
                connection, [each[0].holds_for(identifier(name)) for name, each in left.items()]
            )
            for name, holds in zip(list(left), passed, strict=True):
                tried = left[name].pop(0)
                if holds != 0:
                    inferred[name] = tried
                    del left[name]
        return {name: inferred[name] for name in names}

    def _totals(self, connection: sqlite3.Connection, totals: list[str]) -> list[int]:
        groups = (
            ", ".join(totals[start : start + _MOST_RESULTS]) for start in range(0, len(totals), _MOST_RESULTS)
        )
        rows = (
            connection.execute(f"select {group} from {identifier(self._table)}").fetchone()
            for group in groups
        )
        return [total for row in rows for total in row]

    def _content_digest(self) -> str:
        with reading(self._file) as connection:
            return self._digest(connection)

    def _digest(self, connection: sqlite3.Connection) -> str:
        hasher = blake3(digest(self._columns(connection)).encode())
        connection.text_factory = bytes
        cursor = connection.execute(f"select * from {identifier(self._table)} not indexed")
        while rows := cursor.fetchmany(_BATCH_ROWS):
            hasher.update(marshal.dumps(rows, 2))  # Later versions also note which objects are shared.
        connection.text_factory = str
        return hasher.hexdigest()

    def _version_in(self, connection: sqlite3.Connection, table: SqliteTable) -> str | None:
        """In a transaction that has written nothing yet."""
        if not table.columns():
            return None
        return _known(stamp(self._file), self._table).digest or self._digest(connection)

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        return kind if declared_type(kind) else None

    def _replace(self, load: TableLoad, seen: Seen | None) -> None:
        with self._changing([load], load, seen) as (connection, table):
            self._refill(connection, table, load)

    def _apply(self, change: TableChange, seen: Seen) -> None:
        try:
            self._apply_with(change, None, seen)
        except _NeedsOutcome:  # The table cannot be read beside the transaction.
            self._apply_with(change, change.outcome(), seen)

    def _apply_with(self, change: TableChange, outcome: TableLoad | None, seen: Seen) -> None:
        with self._changing(change.loads, outcome, seen) as (connection, table):
            if outcome is None and _doubtful(table, change.added):
                raise _NeedsOutcome
            if self._update(connection, table, change) == change.replacing.rows:
                self._insert(connection, self._table, change.added, table.generated())
            elif outcome is None:
                raise _NeedsOutcome
            else:  # Another program spelt the keys in its own way, as it may a time.
                self._refill(connection, table, outcome)

    @contextmanager
    def _changing(
        self, loads: Sequence[TableLoad], outcome: TableLoad | None, seen: Seen | None
    ) -> Iterator[tuple[sqlite3.Connection, SqliteTable]]:
        """A transaction that writes the `loads`, and must leave the table with the `outcome`."""
        if "mode=ro" in self._address.rest.partition("?")[2].split("&"):
            raise self._misdeclared("cannot be written, since its URL says `mode=ro`")
        for load in loads:
            load.require_calendar()
            floats = (each.name for each in load.schema if pa.types.is_floating(each.type))
            load.refuse(floats, pc.is_nan, "SQLite would turn its NaN into null", "make it null first")
        with writing(self._file) as connection:
            table = SqliteTable(connection, self._table)
            if table.definitions("view"):
                raise error("wrong-layout", f"cannot write '{self.location()}': it is a view", **self._about)
            self._require_version(seen, lambda: self._version_in(connection, table))
            self._require_whole(table.columns())
            with self._harmless(table):
                yield connection, table
            if outcome and (doubtful := _doubtful(table, outcome)):
                stored = self._rows(connection, self._types(connection, doubtful, None))
                hint = "see how the table declares it, and the table's triggers"
                outcome.require_same(doubtful, stored, hint)

    def _refill(self, connection: sqlite3.Connection, table: SqliteTable, load: TableLoad) -> None:
        table.empty(_declared(load))
        self._insert(connection, self._table, load, table.generated())

    def _update(self, connection: sqlite3.Connection, table: SqliteTable, change: TableChange) -> int:
        """Gives the number of rows that it found. Without an index, it passes over the table once."""
        if not change.replacing.rows:
            return 0
        names = [name for name in change.replacing.schema.names if name not in table.generated()]
        columns, key = (", ".join(map(identifier, each)) for each in (names, change.key))
        target, aside = identifier(self._table), f"changes_{os.urandom(6).hex()}"
        connection.execute(f"create temp table {aside} as select {columns} from {target} limit 0")
        self._insert(connection, aside, change.replacing, table.generated())
        connection.execute(f"create index temp.{aside}_key on {aside} ({key})")
        same_key = " and ".join(f"{aside}.{each} = {target}.{each}" for each in map(identifier, change.key))
        values = f"({columns}) = (select {columns} from {aside} where {same_key})"
        return connection.execute(
            f"update or abort {target} set {values} where ({key}) in (select {key} from {aside})"
        ).rowcount

    def _insert(
        self, connection: sqlite3.Connection, into: str, load: TableLoad, generated: set[str]
    ) -> None:
        names = [name for name in load.schema.names if name not in generated]
        target = f"{identifier(into)} ({', '.join(map(identifier, names))})"
        insert = f"insert or abort into {target} values ({', '.join('?' * len(names))})"
        for batch in load.batches(names):
            connection.executemany(insert, zip(*map(storable, batch.columns), strict=True))

    @contextmanager
    def _harmless(self, table: SqliteTable) -> Iterator[None]:
        """Foreign keys are tested at the end. Enforcing them throughout would run their `on delete`."""
        views, orphans = table.working_views(), table.orphans()
        with table.watching_triggers() as reached:
            yield
        self._require_alone(reached, "a trigger")
        if broken := sorted(views - table.working_views()):
            raise self._failure("write", f"the view {listed(broken)} needs a column that would be dropped")
        if children := sorted({child for child, _ in table.orphans() - orphans}):
            raise self._failure("write", f"a foreign key of {listed(children)} needs rows that would be gone")
        if parents := table.missed_parents():
            raise self._failure("write", f"a foreign key refers to rows that are not in {listed(parents)}")


class _NeedsOutcome(Exception):
    """A change cannot be made or verified without all the rows that it should leave."""


@dataclass
class _Known:
    """What took a pass over a table to find out. It holds for as long as the file is unchanged."""

    types: dict[str, SqliteType] = field(default_factory=dict)
    digest: str | None = None


def _known(file_stamp: str | None, table: str) -> _Known:
    return _kept(file_stamp, table) if file_stamp else _Known()


@lru_cache(maxsize=64)
def _kept(file_stamp: str, table: str) -> _Known:
    return _Known()


def _doubtful(table: SqliteTable, load: TableLoad) -> list[str]:
    """A column's affinity, a key, a generated column or a trigger may each store another value."""
    columns, declared = _declared(load), table.columns()
    if table.computes_values():
        return list(columns)
    key = [name for name in table.primary_key() if name in columns]
    numbered = {name for batch in load.batches(key) for name in key if batch[name].null_count}
    return [name for name in columns if name in numbered or usual_name(declared[name]) != columns[name]]


def _declared(load: TableLoad) -> dict[str, str]:
    return {each.name: declared_type(each.type) or "" for each in load.schema}


def _schema(chosen: dict[str, SqliteType]) -> pa.Schema:
    return pa.schema((name, each.kind) for name, each in chosen.items())


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    """`rw` creates no file, settles for reading, and unlike `ro` can undo what a killed writer began."""
    with _connect(file, "rw", _TIMEOUT) as connection:
        with _writer:
            connection.executescript("begin; select count(*) from sqlite_master")
        yield connection


@contextmanager
def writing(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction.

    SQLite's own waiting keeps new readers out, which would stall a join that has opened its first table
    and needs its second. So each attempt gives up at once.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    for attempt in count():
        with _writer, _connect(file, "rwc", 0) as connection:
            if _begun(connection, last=attempt * _PAUSE > _TIMEOUT):
                yield connection
                connection.execute("commit")
                return
        time.sleep(_PAUSE)


def _begun(connection: sqlite3.Connection, *, last: bool) -> bool:
    try:
        connection.execute("pragma foreign_keys = off")  # Some builds have them on.
        connection.execute("begin exclusive")
    except sqlite3.OperationalError as failure:
        if last or not failure.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
    return connection.in_transaction


def _connect(file: Path, mode: str, patience: float) -> closing[sqlite3.Connection]:
    address = f"{sqlite_uri(file)}?mode={mode}"
    return closing(
        sqlite3.connect(address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True)
    )


def stamp(file: Path) -> str | None:
    """Changes with the file; None for one so young that it could change again unseen.

    The file is not read: closing it would drop the locks that this process's connections hold on it.
    """
    now, found = time.time_ns(), {str(file): file.stat()}
    with suppress(FileNotFoundError):
        if (log := os.stat(path := f"{file.resolve()}-wal")).st_size:
            found[path] = log
    marks = [
        (each.st_size, each.st_mtime_ns, changed_ns(path, each), each.st_ino) for path, each in found.items()
    ]
    return None if any(now - max(each[1:3]) < _STABLE_NS for each in marks) else digest(marks)
