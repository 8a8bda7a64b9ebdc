"""A table in PostgreSQL."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from catalog_core.formats.seam import Counts
from catalog_core.formats.storage import postgres_types as types
from catalog_core.formats.storage.base import Part
from catalog_core.formats.storage.loading import Load, decimal, empty_batch
from catalog_core.formats.storage.postgres_changes import changes, definition
from catalog_core.formats.storage.postgres_server import PostgresServer
from catalog_core.model.finding import error
from catalog_core.model.quoting import identifier
from catalog_core.model.wording import listed
from catalog_core.store.digests import Digests, digest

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


class Postgres(PostgresServer):
    def version(self, part: Part, digests: Digests, *, exact: bool = True) -> str | None:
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
            values = ", ".join(types.selected(identifier(field.name), field.type) for field in schema)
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
            return types.from_csv(rows, schema)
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

    def _find(self) -> Part | None:
        with self._transaction() as connection:
            return Part(self.location()) if self._relation(connection) else None

    def _relation(self, connection: Any) -> str | None:
        """What kind of relation has the name, if any does."""
        found = connection.execute(
            "select relkind from pg_class where oid = to_regclass(%s)", [self._table]
        ).fetchone()
        return str(found[0]) if found else None

    def _columns(self, connection: Any) -> list[types.Column]:
        connection.execute(f"select from {self._table} limit 0")  # Its lock keeps the columns as they are.
        return [types.Column(*row) for row in connection.execute(_COLUMNS, [self._table])]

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
        return kind if types.declared_type(kind) else None

    def _replace(self, load: Load) -> None:
        if long := next((name for name in load.schema.names if len(name.encode()) > _LONGEST_NAME), None):
            raise load.refusal(long, f"PostgreSQL would cut its name to {_LONGEST_NAME} bytes", "rename it")
        names = ", ".join(map(identifier, load.schema.names))
        with self._transaction() as connection:
            if relation := self._relation(connection):
                self._empty(connection, relation, load.schema)
            else:
                self._create(connection, load.schema)
            with connection.cursor().copy(f"copy {self._table} ({names}) from stdin csv") as copy:
                for batch in load.batches():
                    if name := next((n for n in batch.schema.names if types.holds_nul(batch[n])), None):
                        raise load.refusal(name, "PostgreSQL's text cannot hold the character NUL")
                    copy.write(memoryview(types.to_csv(batch)))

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
