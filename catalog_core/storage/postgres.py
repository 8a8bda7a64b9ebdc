"""A table in PostgreSQL."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import pyarrow as pa

from catalog_core.formats.seam import Counts
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.model.types import MOST_DIGITS
from catalog_core.state.cache import digest
from catalog_core.state.hashes import FileHashes
from catalog_core.storage import postgres_types
from catalog_core.storage.base import DataFile, Seen
from catalog_core.storage.credentials import reason
from catalog_core.storage.postgres_types import PostgresColumn, declared_type
from catalog_core.storage.table_load import TableChange, TableLoad
from catalog_core.storage.tables import Database, empty_batch
from catalog_core.util.extras import require
from catalog_core.util.text import identifier, listed

_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "keepalives_count": 3}
# Values travel as text, which must not depend on how the server or the user is set up.
_SETTINGS = """
    set local datestyle = 'ISO, YMD'; set local timezone = 'UTC'; set local extra_float_digits = 3;
    set local intervalstyle = 'iso_8601'; set local synchronize_seqscans = off
"""

_BATCH_BYTES = 8 << 20
_LONGEST_NAME = 63
_COMPARED_AS_READ = re.compile(r"smallint|integer|bigint|text|character varying(\(\d+\))?")
_COLUMNS = """
    select attname, format_type(base, case when typtype = 'd' then typtypmod else atttypmod end),
        format_type(base, null),
        attnotnull or attacl is not null or col_description(attrelid, attnum) is not null
        or exists (select from pg_depend where refobjid = attrelid and refobjsubid = attnum),
        has_column_privilege(attrelid, attnum, 'select'),
        coalesce(to_jsonb(pg_attribute) ->> 'attgenerated', '') != ''  -- PostgreSQL 11 lacks the column.
    from pg_attribute join pg_type on pg_type.oid = atttypid,
        lateral (select coalesce(nullif(typbasetype, 0), atttypid) as base) as beneath
    where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum
"""
_FAMILY = """
    with recursive family as (
        select %s::regclass::oid as member
        union select inhrelid from pg_inherits join family on inhparent = member
    )
    select oid::regclass::text, relispartition, relhasrules or exists (
        select from pg_trigger where tgrelid = member and not tgisinternal
    ), relkind = 'r' and relreplident != 'f' and pg_get_replica_identity_index(oid) is null,
    exists (select from pg_constraint where confrelid = member and condeferrable)
    from family join pg_class on oid = member order by member != %s::regclass
"""
# Whatever changes a table's rows takes one of these locks, and keeps it until the commit.
_LOCKS = """
    select relation::regclass::text, mode from pg_locks join pg_class on pg_class.oid = relation
    where pid = pg_backend_pid() and mode in ('RowExclusiveLock', 'AccessExclusiveLock', 'ExclusiveLock')
        and relkind in ('r', 'p', 'f', 'm') and relpersistence != 't'
        and relnamespace != 'pg_catalog'::regnamespace
"""


class _Member(NamedTuple):
    """A table, or one of its partitions or children."""

    name: str
    is_partition: bool
    has_triggers: bool
    lacks_identity: bool
    """Logical replication could not say which of its rows was deleted."""
    has_deferred_references: bool


class PostgresServer(Database):
    def location(self, key: Key = ()) -> str:
        """Not spelt as the URL, which is a secret."""
        server, _, query = self._address.rest.partition("?")
        host, _, database = server.partition("/")
        where = [
            each for each in parse_qsl(query) if each[0] in ("host", "port", "dbname", "service", "options")
        ]
        schema, table = self._name
        name = table if schema in (None, "public") else f"{schema}.{table}"
        elsewhere = f"~{digest(sorted(where))[:8]}" if where else ""
        return f"postgresql:{host.lower().removesuffix(':5432')}{elsewhere}:{database}#{name}"

    @contextmanager
    def failing(self, verb: str) -> Iterator[None]:
        psycopg = require("psycopg", "db")
        try:
            yield
        except psycopg.Error as failure:
            raise self._explained(verb, failure) from None

    def _explained(self, verb: str, failure: Any) -> CatalogError:
        """The server quotes values in the message of a data error, and in the detail of others."""
        state, said = failure.sqlstate or "", failure.diag.message_primary
        if state.startswith("22"):
            column = re.search(r", column (.*?): ", failure.diag.context or "")
            fault = (
                f"a value does not fit column '{column[1]}'" if column else "a value does not fit its type"
            )
            return self._failure(verb, fault, cells=(said,))
        if state in ("2BP01", "0A000") and failure.diag.message_detail:  # It names the views in the way.
            said = f"{said}: {'; '.join(failure.diag.message_detail.splitlines())}"
        said = said or reason(
            failure, {**self._login(), **dict(parse_qsl(self._address.rest.partition("?")[2]))}
        )
        # A failed login comes with no state.
        denied = state == "42501" if state else bool(re.search("authentication|password|pg_hba", said))
        return self._failure(verb, said, denied=denied)

    def _login(self) -> dict[str, Any]:
        given = {"user": self._address.user, "password": self._address.password}
        return {name: value for name, value in given.items() if value} | dict(
            self.dataset.credentials.get("connect_args", {})
        )

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        rest = self._address.rest
        options = {name: value for name, value in _TIMEOUTS.items() if f"{name}=" not in rest} | self._login()
        options["client_encoding"] = "utf8"
        with require("psycopg", "db").connect(f"postgresql://{rest}", **options) as connection:
            connection.execute(_SETTINGS)
            yield connection


class Postgres(PostgresServer):
    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        """The server sums a hash of each row. Its statistics would be quicker, but they lag."""
        with self.failing("read"), self._transaction() as connection:
            return self._digest(connection)

    def _digest(self, connection: Any) -> str:
        declared = {each.name: each.declared for each in self._chosen(connection, None)}
        row = f'row({", ".join(map(identifier, declared))})::text collate "C"'
        totals = connection.execute(f"select count(*), sum(hashtextextended({row}, 0)) from {self._table}")
        return digest([list(declared.items()), totals.fetchone()])

    def counts(self) -> Counts:
        with self._transaction() as connection:
            schema = self._schema(connection, None)
            totals = "".join(f", count({identifier(name)})" for name in schema.names)
            rows, *filled = connection.execute(f"select count(*){totals} from {self._table}").fetchone()
        return Counts(
            schema, rows, {name: rows - count for name, count in zip(schema.names, filled, strict=True)}
        )

    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        with self._transaction() as connection:
            yield from self._rows(connection, wanted)

    def read_matching(self, column: str, values: pa.Array) -> Iterator[pa.RecordBatch]:
        with self._transaction() as connection:
            declared = {each.name: each.declared for each in self._columns(connection)}[column]
            if not _COMPARED_AS_READ.fullmatch(declared) or postgres_types.holds_nul(values):
                yield from self._rows(connection, None)
                return
            kind = "bigint" if pa.types.is_integer(values.type) else "text"
            listing = require("psycopg", "db").sql.quote(values.to_pylist(), connection)
            yield from self._rows(
                connection, None, f"{identifier(column)} in (select unnest({listing}::{kind}[]))"
            )

    def _rows(
        self, connection: Any, wanted: Sequence[str] | None, where: str = "true"
    ) -> Iterator[pa.RecordBatch]:
        schema = self._schema(connection, wanted)
        values = ", ".join(postgres_types.selected(identifier(field.name), field.type) for field in schema)
        yield empty_batch(schema)
        select = f"select {values} from {self._table} where {where}"
        with connection.cursor().copy(f"copy ({select}) to stdout csv") as copy:
            rows = bytearray()
            for row in copy:
                rows += row
                if len(rows) > _BATCH_BYTES:
                    yield self._parsed(rows, schema)
                    rows.clear()
        if rows:
            yield self._parsed(rows, schema)

    def _parsed(self, rows: bytearray, schema: pa.Schema) -> pa.RecordBatch:
        try:
            return postgres_types.from_csv(rows, schema)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as failure:
            number = re.search(r"column #(\d+)", str(failure))
            column = schema.names[int(number[1])] if number else None
            fault = (
                f"column '{column}' holds a value such as infinity or NaN"
                if column
                else "an array has several dimensions"
            )
            message = f"cannot read '{self.location()}': {fault}, which a table here cannot hold"
            raise error(
                "unreadable-data",
                message,
                column=column,
                cells=(str(failure),),
                hint="declare a view that casts it",
                **self._about,
            ) from None

    @property
    def _table(self) -> str:
        if any(len(name.encode()) > _LONGEST_NAME for name in self._name if name):
            raise self._misdeclared(
                f"has a name of over {_LONGEST_NAME} bytes, which PostgreSQL would cut short"
            )
        return ".".join(identifier(name) for name in self._name if name)

    def _find(self) -> DataFile | None:
        with self._transaction() as connection:
            return DataFile(self.location()) if self._relation(connection) else None

    def _relation(self, connection: Any) -> str | None:
        """What kind of relation has the name, if any does."""
        found = connection.execute(
            "select relkind from pg_class where oid = to_regclass(%s)", [self._table]
        ).fetchone()
        return str(found[0]) if found else None

    def _columns(self, connection: Any) -> list[PostgresColumn]:
        connection.execute(f"select from {self._table} limit 0")  # Its lock keeps the columns as they are.
        return [PostgresColumn(*row) for row in connection.execute(_COLUMNS, [self._table])]

    def _chosen(self, connection: Any, wanted: Sequence[str] | None) -> list[PostgresColumn]:
        """To a role with grants on some columns, the table has just those, as in `information_schema`."""
        named = self.dataset.load_args.get("columns") or ()
        columns = {
            each.name: each for each in self._columns(connection) if each.readable or each.name in named
        }
        return [columns[name] for name in self.chosen(list(columns), wanted)]

    def _schema(self, connection: Any, wanted: Sequence[str] | None) -> pa.Schema:
        return pa.schema(
            (each.name, self._digits(connection, each.name) if each.kind is None else each.kind)
            for each in self._chosen(connection, wanted)
        )

    def _digits(self, connection: Any, name: str) -> pa.DataType:
        """A decimal that holds every value of a `numeric`, or else text, which does too."""
        column = identifier(name)
        whole, scale = (
            each or 0
            for each in connection.execute(
                f"select max(length(ltrim(trunc(abs({column}))::text, '0'))), max(scale({column}))"
                f" from {self._table}"
            ).fetchone()
        )
        if whole + scale > MOST_DIGITS:
            needed = f"max(length(rtrim(split_part({column}::text, '.', 2), '0')))"
            [scale] = connection.execute(f"select {needed} from {self._table}").fetchone()
        return pa.decimal128(MOST_DIGITS, scale) if whole + scale <= MOST_DIGITS else pa.string()

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        return kind if postgres_types.declared_type(kind) else None

    def _replace(self, load: TableLoad, seen: Seen | None) -> None:
        if long := next((name for name in load.schema.names if len(name.encode()) > _LONGEST_NAME), None):
            raise load.unwritable(
                long, f"PostgreSQL would cut its name to {_LONGEST_NAME} bytes", "rename it"
            )
        load.require_calendar()
        with self._transaction() as connection:
            family, locks = self._lock(connection, seen), set[tuple[str, str]]()
            if family:
                locks = self._empty(connection, family, load)
            else:
                self._create(connection, load.schema)
            self._copy(connection, self._table, load)
            self._verify(connection, family, locks, load.schema, lambda: load)

    def _apply(self, change: TableChange, seen: Seen) -> None:
        """Rows are updated and never deleted, so those that other tables refer to can change too."""
        for load in change.loads:
            load.require_calendar()
        with self._transaction() as connection:
            family = self._lock(connection, seen)
            if change.replacing.rows:
                self._update(connection, family, change)
            self._copy(connection, self._table, change.added)
            self._verify(connection, family, set(), change.added.schema, change.outcome)

    def _update(self, connection: Any, family: Sequence[_Member], change: TableChange) -> None:
        aside = f"pg_temp.changes_{os.urandom(6).hex()}"
        connection.execute(f"create temp table {aside} on commit drop as table {self._table} with no data")
        names = [name for name in self._copy(connection, aside, change.replacing) if name not in change.key]
        connection.execute(f"analyze {aside}")
        values = ", ".join(f"{name} = b.{name}" for name in map(identifier, names))
        same_key = " and ".join(f"a.{name} = b.{name}" for name in map(identifier, change.key))
        update = f"update {self._table} as a set {values} from {aside} as b where {same_key}"
        if self._change_rows(connection, family, update) != change.replacing.rows:
            raise self._failure("write", f"{listed(change.key)} does not find just the rows to be changed")

    def _verify(
        self,
        connection: Any,
        family: Sequence[_Member],
        locks: set[tuple[str, str]],
        given: pa.Schema,
        outcome: Callable[[], TableLoad],
    ) -> None:
        """No other table was changed, and this one holds the values that it was given."""
        if family:
            connection.execute("set constraints all immediate")  # Deferred triggers run now.
            reached = {name for name, _ in set(connection.execute(_LOCKS)) - locks}
            self._require_alone(reached - {each.name for each in family}, "`on delete`, a trigger or a rule")
        has_triggers, columns = any(each.has_triggers for each in family), self._columns(connection)
        if doubtful := [
            each.name for each in columns if has_triggers or _may_alter(each, given.field(each.name))
        ]:
            hint = "see its type in the database and the table's triggers; past 38 digits, cast it to text"
            outcome().require_same(doubtful, self._rows(connection, doubtful), hint)

    def _copy(self, connection: Any, table: str, load: TableLoad) -> list[str]:
        """Gives the columns that it filled."""
        names = [each.name for each in self._columns(connection) if not each.generated]
        target = f"{table} ({', '.join(map(identifier, names))})"
        with connection.cursor().copy(f"copy {target} from stdin csv") as copy:
            for batch in load.batches(names):
                if name := next((each for each in names if postgres_types.holds_nul(batch[each])), None):
                    raise load.unwritable(name, "PostgreSQL's text cannot hold the character NUL")
                copy.write(memoryview(postgres_types.to_csv(batch)))
        return names

    def _create(self, connection: Any, schema: pa.Schema) -> None:
        namespace = self._name[0] and identifier(self._name[0])
        exists = "select from pg_namespace where nspname = %s"
        if namespace and not connection.execute(exists, [self._name[0]]).rowcount:
            # Two steps may both find it absent, and `if not exists` does not see an uncommitted one.
            connection.execute("select pg_advisory_xact_lock(hashtext(%s))", [namespace])
            connection.execute(f"create schema if not exists {namespace}")
        connection.execute(f"create table {self._table} ({', '.join(map(definition, schema))})")

    def _lock(self, connection: Any, seen: Seen | None) -> list[_Member]:
        """Keep other writers out. Gives the tables in it, which are none if it does not exist."""
        # At a stricter level, what was committed while we waited for the lock would stay unseen.
        connection.execute("set transaction isolation level read committed")
        if (relation := self._relation(connection)) is None:
            self._require_version(seen, lambda: None)
            return []
        if relation not in ("r", "p"):
            raise error(
                "wrong-layout", f"cannot write '{self.location()}': it is a view, not a table", **self._about
            )
        connection.execute(
            f"set local row_security = off; set constraints all deferred;"
            f" lock table {self._table} in exclusive mode"
        )
        family = [_Member(*row) for row in connection.execute(_FAMILY, [self._table, self._table])]
        self._require_alone([each.name for each in family[1:] if not each.is_partition], "`inherits`")
        before = self._columns(connection)
        self._require_whole([each.name for each in before])
        if hidden := [each.name for each in before if not each.readable]:
            raise self._failure(
                "write", f"it has {listed(hidden)}, which this role may not read", denied=True
            )
        self._require_version(seen, lambda: self._digest(connection))
        return family

    def _empty(self, connection: Any, family: Sequence[_Member], load: TableLoad) -> set[tuple[str, str]]:
        """Leave no rows, and the load's columns. Gives the locks that altering took."""
        before = self._columns(connection)
        load.widen({each.name: each.kind for each in before if each.kind is not None})
        # Deleting referenced rows leaves checks pending, and until they are done nothing can be altered.
        if any(each.has_deferred_references for each in family):
            locks = self._alter(connection, changes(before, load.schema, has_rows=True))
            self._delete(connection, family)
        else:
            self._delete(connection, family)
            locks = self._alter(connection, changes(before, load.schema, has_rows=False))
        return locks

    def _alter(self, connection: Any, clauses: Iterable[str]) -> set[tuple[str, str]]:
        """Changing a column locks the tables that its foreign keys lead to, but leaves their rows alone."""
        if not (listing := ", ".join(clauses)):
            return set()
        before = set(connection.execute(_LOCKS))
        connection.execute(f"alter table {self._table} {listing}")
        return set(connection.execute(_LOCKS)) - before

    def _delete(self, connection: Any, family: Sequence[_Member]) -> None:
        """Not `truncate`, which would make readers wait, and show an empty table to some."""
        self._change_rows(connection, family, f"delete from {self._table}")

    def _change_rows(self, connection: Any, family: Sequence[_Member], statement: str) -> int:
        """Run a `delete` or an `update`, and count its rows."""
        try:
            with connection.transaction():
                return int(connection.execute(statement).rowcount)
        except require("psycopg", "db").errors.ObjectNotInPrerequisiteState:  # A publication has the table.
            for member in family:
                if member.lacks_identity:
                    connection.execute(f"alter table {member.name} replica identity full")
            return int(connection.execute(statement).rowcount)


def definition(field: pa.Field) -> str:
    return f"{identifier(field.name)} {declared_type(field.type)}"


def changes(before: Sequence[PostgresColumn], schema: pa.Schema, *, has_rows: bool) -> Iterator[str]:
    """Clauses of `alter table`. Rows that are still there must meet its constraints until they go."""
    kept = _kept(before, schema.names)
    yield from (f"drop column {identifier(each.name)}" for each in before if each.name not in kept)
    for field in schema:
        if field.name not in kept:
            yield f"add column {definition(field)}"
        elif not _holds(kept[field.name], field.type):
            name, kind = identifier(field.name), declared_type(field.type)
            value = f"{name}::text::{kind}" if has_rows and kept[field.name].depended_on else "null"
            yield f"alter column {name} type {kind} using {value}"


def _may_alter(column: PostgresColumn, given: pa.Field) -> bool:
    """Such as `money`, `char(n)` and `jsonb`, which take one text and give back another."""
    if column.generated or column.kind is None:
        return True
    return column.declared != declared_type(given.type) and not pa.types.is_integer(column.kind)


def _kept(before: Sequence[PostgresColumn], names: list[str]) -> dict[str, PostgresColumn]:
    """A column can only be added last, so one out of order is made anew, unless something needs it."""
    remaining = iter(before)
    found = (next((each for each in remaining if each.name == name), None) for name in names)
    in_order = {each.name: each for each in found if each}
    staying = {each.name: each for each in before if each.name in names}
    return (
        staying
        if any(each.depended_on for name, each in staying.items() if name not in in_order)
        else in_order
    )


def _holds(column: PostgresColumn, kind: pa.DataType) -> bool:
    """Whether the column can stay as its owner declared it. The server refuses a value that does not fit."""
    if column.declared == declared_type(kind) or column.generated or pa.types.is_null(kind):
        return True
    if column.kind is None:
        return bool(pa.types.is_decimal(kind))
    if column.depended_on and pa.types.is_integer(kind):
        return bool(pa.types.is_integer(column.kind))
    if column.depended_on and pa.types.is_decimal(kind):
        return bool(pa.types.is_decimal(column.kind) and column.kind.scale >= kind.scale)
    return bool(pa.types.is_string(kind) and column.kind == kind)
