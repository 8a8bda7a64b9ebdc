"""A table in PostgreSQL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

import pyarrow as pa

from catalog_core.formats.seam import Counts
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.state.cache import digest
from catalog_core.state.hashes import FileHashes
from catalog_core.storage import postgres_types
from catalog_core.storage.base import DataFile
from catalog_core.storage.credentials import reason
from catalog_core.storage.postgres_types import PostgresColumn, declared_type
from catalog_core.storage.tables import Database, TableLoad, decimal, empty_batch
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
_COLUMNS = """
    select attname, format_type(base, case when typtype = 'd' then typtypmod else atttypmod end),
        format_type(base, null),
        attnotnull or attacl is not null or col_description(attrelid, attnum) is not null
        or exists (select from pg_depend where refobjid = attrelid and refobjsubid = attnum)
    from pg_attribute join pg_type on pg_type.oid = atttypid,
        lateral (select coalesce(nullif(typbasetype, 0), atttypid) as base) as beneath
    where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum
"""
_CASCADES = """
    select conrelid::regclass::text from pg_constraint
    where confrelid = %s::regclass and conrelid != confrelid and confdeltype in ('c', 'n', 'd')
"""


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
            columns = [(each.name, each.declared) for each in self._columns(connection)]
            total = f'count(*), sum(hashtextextended(row(t.*)::text collate "C", 0)) from {self._table} as t'
            return digest([columns, connection.execute(f"select {total}").fetchone()])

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
            schema = self._schema(connection, wanted)
            values = ", ".join(
                postgres_types.selected(identifier(field.name), field.type) for field in schema
            )
            yield empty_batch(schema)
            with connection.cursor().copy(f"copy (select {values} from {self._table}) to stdout csv") as copy:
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

    def _columns(self, connection: Any) -> list[postgres_types.PostgresColumn]:
        connection.execute(f"select from {self._table} limit 0")  # Its lock keeps the columns as they are.
        return [postgres_types.PostgresColumn(*row) for row in connection.execute(_COLUMNS, [self._table])]

    def _schema(self, connection: Any, wanted: Sequence[str] | None) -> pa.Schema:
        kinds = {each.name: each.kind for each in self._columns(connection)}
        names = self.chosen(list(kinds), wanted)
        return pa.schema(
            (name, self._digits(connection, name) if kinds[name] is None else kinds[name]) for name in names
        )

    def _digits(self, connection: Any, name: str) -> pa.DataType:
        """A decimal that holds every value of an open `numeric`."""
        totals = f"max(length(trunc(abs({identifier(name)}))::text)), max(scale({identifier(name)}))"
        whole, scale = (
            each or 0 for each in connection.execute(f"select {totals} from {self._table}").fetchone()
        )
        return decimal(max(whole + scale, 38), scale)

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        return kind if postgres_types.declared_type(kind) else None

    def _replace(self, load: TableLoad) -> None:
        if long := next((name for name in load.schema.names if len(name.encode()) > _LONGEST_NAME), None):
            raise load.unwritable(
                long, f"PostgreSQL would cut its name to {_LONGEST_NAME} bytes", "rename it"
            )
        names = ", ".join(map(identifier, load.schema.names))
        with self._transaction() as connection:
            if relation := self._relation(connection):
                self._empty(connection, relation, load.schema)
            else:
                self._create(connection, load.schema)
            with connection.cursor().copy(f"copy {self._table} ({names}) from stdin csv") as copy:
                for batch in load.batches():
                    if name := next(
                        (n for n in batch.schema.names if postgres_types.holds_nul(batch[n])), None
                    ):
                        raise load.unwritable(name, "PostgreSQL's text cannot hold the character NUL")
                    copy.write(memoryview(postgres_types.to_csv(batch)))

    def _create(self, connection: Any, schema: pa.Schema) -> None:
        namespace = self._name[0] and identifier(self._name[0])
        exists = "select from pg_namespace where nspname = %s"
        if namespace and not connection.execute(exists, [self._name[0]]).rowcount:
            # Two steps may both find it absent, and `if not exists` does not see an uncommitted one.
            connection.execute("select pg_advisory_xact_lock(hashtext(%s))", [namespace])
            connection.execute(f"create schema if not exists {namespace}")
        connection.execute(f"create table {self._table} ({', '.join(map(definition, schema))})")

    def _empty(self, connection: Any, relation: str, schema: pa.Schema) -> None:
        """`delete`, since `truncate` would make readers wait, and show an empty table to some."""
        if relation not in ("r", "p"):
            raise error(
                "wrong-layout", f"cannot write '{self.location()}': it is a view, not a table", **self._about
            )
        connection.execute(f"set local row_security = off; lock table {self._table} in exclusive mode")
        if reached := [name for (name,) in connection.execute(_CASCADES, [self._table])]:
            raise self._failure(
                "write", f"replacing its rows would change {listed(reached)}, through `on delete`"
            )
        connection.execute(f"delete from {self._table}")
        if clauses := ", ".join(changes(self._columns(connection), schema)):
            connection.execute(f"alter table {self._table} {clauses}")


def definition(field: pa.Field) -> str:
    return f"{identifier(field.name)} {declared_type(field.type)}"


def changes(before: Sequence[PostgresColumn], schema: pa.Schema) -> Iterator[str]:
    """Clauses of `alter table`, for a table that holds no rows."""
    kept = _kept(before, schema.names)
    yield from (f"drop column {identifier(each.name)}" for each in before if each.name not in kept)
    for field in schema:
        if field.name not in kept:
            yield f"add column {definition(field)}"
        elif not _holds(kept[field.name], field.type):
            yield f"alter column {identifier(field.name)} type {declared_type(field.type)} using null"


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
    if column.declared == declared_type(kind) or pa.types.is_null(kind):
        return True
    if column.kind is None:
        return bool(pa.types.is_decimal(kind))
    if column.depended_on and pa.types.is_integer(kind):
        return bool(pa.types.is_integer(column.kind))
    if column.depended_on and pa.types.is_decimal(kind):
        return bool(pa.types.is_decimal(column.kind) and column.kind.scale >= kind.scale)
    return bool(pa.types.is_string(kind) and column.kind == kind)
