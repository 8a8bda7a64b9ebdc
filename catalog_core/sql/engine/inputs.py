"""Making tables known to DuckDB under their datasets' names."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import duckdb
from duckdb._sources import ArrowScanSource

from catalog_core.model.findings import error
from catalog_core.sql.engine.sources import FILE_NUMBER, NativeFiles, Partitioned, Rereadable
from catalog_core.sql.engine.wide_decimals import narrowed, narrowed_types
from catalog_core.sql.parser import SqlError, literal
from catalog_core.sql.pruning import columns_used
from catalog_core.sql.tables import has_joins
from catalog_core.util.text import identifier

if TYPE_CHECKING:
    import pyarrow as pa

Input: TypeAlias = "Rereadable | pa.Table"


def rows_in(table: Input) -> int:
    return int(table.num_rows if hasattr(table, "num_rows") else table.rows)


def is_partitioned(table: Input) -> TypeGuard[Partitioned]:
    return hasattr(table, "only")


def natively(table: Input, sql: str, *, is_small: bool) -> Input | NativeFiles:
    """The files behind a table, where DuckDB reads them for this query just as we do.

    It takes any text file for a few rows, and so would hold the larger side of a join in memory.
    """

    def used(names: list[str]) -> list[str]:
        try:
            return columns_used(sql, names)
        except SqlError:
            return names

    files: NativeFiles | None = table.native_files(used) if hasattr(table, "native_files") else None
    return table if files is None or (files.is_text and not is_small and has_joins(sql)) else files


class _Scan(ArrowScanSource):
    """Reopens the data for each scan, so a self-join works, and reads only the columns that one needs."""

    schema_is_stable = True

    def __init__(self, reader: Rereadable, failures: list[Exception]) -> None:
        super().__init__(reader)
        self._failures = failures
        self._narrowed = narrowed_types(reader.schema, lambda name: reader.select([name]).batches())

    def rows(self) -> int:
        """With this the planner keeps the smaller side of a join in memory."""
        return int(self.obj.rows)

    def __arrow_c_schema__(self) -> object:
        return narrowed(self.obj.schema, self._narrowed).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.stream(None, ())[0]

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Any]) -> tuple[object, bool]:
        import pyarrow as pa

        names = self.obj.schema.names
        reader = self.obj.select([names[each] for each in columns]) if columns else self.obj
        schema = narrowed(reader.schema, self._narrowed)
        batches = pa.RecordBatchReader.from_batches(schema, self._batches(reader, schema))
        return batches.__arrow_c_stream__(), bool(columns)

    def _batches(self, reader: Rereadable, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        try:
            for batch in reader.batches():
                yield batch.cast(schema) if self._narrowed and len(schema) else batch
        except Exception as failure:
            self._failures.append(failure)  # Only its text would come back through DuckDB.
            raise


def register(
    cursor: duckdb.DuckDBPyConnection,
    tables: Mapping[str, Input | NativeFiles],
    failures: list[Exception],
    end: ExitStack,
) -> None:
    """Temporary views, which no other cursor sees. What a reader raises is added to `failures`."""
    _refuse_lookalikes(list(tables))
    for name, table in tables.items():
        if isinstance(table, NativeFiles):
            if select := select_from(cursor, table):
                cursor.execute(f"create temp view {identifier(name)} as {select}")
                continue
            table = table.reader
        cursor.register(
            name, _narrowed_table(table) if hasattr(table, "num_rows") else _Scan(table, failures)
        )
    if dotted := [name for name in tables if "." in name and all(name.split("."))]:
        _register_dotted(cursor, dotted, end)


def _narrowed_table(table: pa.Table) -> pa.Table:
    kinds = narrowed_types(table.schema, lambda name: table.select([name]).to_batches())
    return table.cast(narrowed(table.schema, kinds)) if kinds else table


def select_from(cursor: duckdb.DuckDBPyConnection, table: NativeFiles) -> str | None:
    """None if DuckDB has another name for one of the reader's columns, as where a file repeats one."""
    arguments = [
        f"[{', '.join(map(literal, table.patterns))}]",
        "hive_partitioning = false",
        *table.arguments,
    ]
    scan = f"from {table.function}({', '.join(arguments)})"
    added = {
        each.name: f"({each.as_list()})[{FILE_NUMBER}::bigint + 1] as {identifier(each.name)}"
        for each in table.reader.key_values
    }
    names = table.reader.names
    if not table.is_text:
        first = cursor.sql(f"from read_parquet({literal(table.patterns[0])}, hive_partitioning = false)")
        if not set(names) <= {*first.columns, *added}:
            return None
    return f"select {', '.join(added.get(name, identifier(name)) for name in names)} {scan}"


def _register_dotted(cursor: duckdb.DuckDBPyConnection, names: list[str], end: ExitStack) -> None:
    """Let `a.b` work without quotes. Schemas cannot be temporary, so they get a database of their own."""
    database = f"query_{os.urandom(6).hex()}"
    cursor.execute(f"attach ':memory:' as {database}; use {database}")
    end.callback(_detach, cursor, database)
    for name in names:
        path = [database, *map(identifier, name.split("."))]
        for depth in range(2, len(path)):
            cursor.execute(f"create schema if not exists {'.'.join(path[:depth])}")
        cursor.execute(f"create view {'.'.join(path)} as from temp.main.{identifier(name)}")


def _detach(cursor: duckdb.DuckDBPyConnection, database: str) -> None:
    with suppress(duckdb.Error):
        cursor.execute(f"use memory; detach {database}")


def _refuse_lookalikes(names: list[str]) -> None:
    """DuckDB ignores case, and takes `main.x` and `temp.x` for `x`."""
    seen: dict[bytes, str] = {}
    for name in names:
        folded = name.encode().lower().removeprefix(b"temp.").removeprefix(b"main.")
        if (other := seen.setdefault(folded, name)) != name:
            message = f"one query cannot tell '{other}' from '{name}'"
            raise error("sql-error", message, hint="rename one of these datasets")
