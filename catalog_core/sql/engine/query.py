"""Running a query in a DuckDB that can reach nothing but the tables it is given."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

import duckdb

from catalog_core.model.findings import CatalogError, Place, error
from catalog_core.sql.engine.errors import Locate, explained
from catalog_core.sql.engine.inputs import Input, is_partitioned, natively, register, rows_in
from catalog_core.sql.engine.memory import is_memory_tight, memory_limit
from catalog_core.sql.engine.params import values_for
from catalog_core.sql.engine.prepared import PreparedQueries, may_stay_bound
from catalog_core.sql.engine.pruning import needed_files
from catalog_core.sql.engine.results import arrow_batches, has_intervals, portable, without_months
from catalog_core.sql.engine.sources import NativeFiles
from catalog_core.sql.parser import literal
from catalog_core.sql.volatility import stopped_clock, volatility
from catalog_core.util.threads import CORES, started

if TYPE_CHECKING:
    import pyarrow as pa


# Up to here a second thread gains little, and one thread gives the same bytes on every run.
SMALL_ROWS = 100_000
_HEAVY_ROWS = 5_000_000
_THREAD_BYTES = 125 << 20  # The least that DuckDB asks for.
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    # It would cast a CSV's text and not the column's value, so that a zoned time's `::date` ignored the zone.
    "disabled_optimizers": "type_pushdown",
}
_heavy = threading.RLock()

_CHUNK_ROWS = 8192


class Engine:
    """Safe to share between threads. It spills beneath `spill`, or else the system's temporary folder."""

    def __init__(self, spill: Path | None = None, prefix: str = "spill-") -> None:
        self._spill, self._prefix = spill, prefix
        self._lock = threading.RLock()
        self.is_new = True
        self._small: duckdb.DuckDBPyConnection | None = None
        self._spare: Callable[[], duckdb.DuckDBPyConnection] | None = None
        self._open: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()
        self.prepared = PreparedQueries[Bound]()

    def query(
        self,
        sql: str,
        tables: Mapping[str, Input],
        params: Mapping[str, Any] | None = None,
        *,
        place: Locate | None = None,
        now: float | None = None,
    ) -> Query:
        """Nothing runs until the result is asked for. `place` finds a position of the query in its file."""
        return Query(self, sql, tables, params or {}, place, now)

    def interrupt(self) -> None:
        """Stop the queries that other threads are running, since Ctrl-C reaches only the main one."""
        for connection in self._open.copy():
            with suppress(duckdb.Error):  # It is closed already.
                connection.interrupt()

    def small_cursor(self) -> duckdb.DuckDBPyConnection:
        """On one thread, with no files at all. An instance costs more than a small query, so it is kept."""
        with self._lock:
            self._small = self._small or self.connect((), alone=True)
            self._open.add(cursor := self._small.cursor())
        return cursor

    def warm_up(self) -> None:
        """Start the next instance on another thread. That takes as long as listing a thousand files."""
        self.is_new = False
        if CORES > 1 and not memory_limit():
            self._spare = started(self._instance)

    def connect(self, files: Iterable[str], *, alone: bool = False) -> duckdb.DuckDBPyConnection:
        """A new instance, since the files that one may open cannot be changed. `alone` is on one thread."""
        settings: dict[str, Any] = {"memory_limit": f"{limit}B"} if (limit := memory_limit()) else {}
        spare = None if settings else self._take_spare()
        connection = spare() if spare else self._instance(**settings, **{"threads": 1} if alone else {})
        if limit or (alone and spare):
            most = max(1, limit // _THREAD_BYTES) if limit else 1
            connection.execute(f"set threads = least(current_setting('threads'), {most})")
        connection.execute(
            f"set allowed_paths = [{', '.join(map(literal, files))}];"
            "set enable_progress_bar = false;"
            "set global TimeZone = 'UTC';"  # The same result on every machine.
            "set enable_external_access = false;"
            "set lock_configuration = true"
        )
        self._open.add(connection)
        return connection

    def _take_spare(self) -> Callable[[], duckdb.DuckDBPyConnection] | None:
        with self._lock:
            spare, self._spare = self._spare, None
        return spare

    def _instance(self, **settings: Any) -> duckdb.DuckDBPyConnection:
        spill = Path(self._spill or tempfile.gettempdir(), self._prefix + os.urandom(6).hex())
        return duckdb.connect(config={**SETTINGS, "temp_directory": str(spill), **settings})


def _batch_rows() -> int:
    """A batch or a row group cannot be spilled, so under a tight limit it is made small."""
    return 8192 if is_memory_tight() else 122_880


@lru_cache(maxsize=1)
def shared_engine(spill: Path | None = None) -> Engine:
    """An engine that is kept from call to call."""
    return Engine(spill)


@dataclass(frozen=True)
class Query:
    """A query with its inputs. Each way of asking for the result runs it anew."""

    engine: Engine
    sql: str
    tables: Mapping[str, Input]
    params: Mapping[str, Any]
    place: Locate | None = None
    now: float | None = None
    """What its clock shows, if not the real time."""
    repeats: bool = False
    """It is about to be run on other partitions too."""
    spares_arrow: bool = False
    """Until Arrow is imported, even small files are left to DuckDB."""

    @property
    def is_small(self) -> bool:
        return self._rows <= SMALL_ROWS

    @property
    def _rows(self) -> int:
        return sum(map(rows_in, self.tables.values()))

    def turn(self) -> AbstractContextManager[object]:
        """Hold this while running it, so that queries which may each fill the memory do not overlap."""
        is_heavy = not self.is_small and (self._rows > _HEAVY_ROWS or memory_limit())
        return _heavy if is_heavy else nullcontext()

    def schema(self) -> pa.Schema:
        with self.bound() as (_, relation, _):
            return arrow_batches(relation.limit(0), 1).schema

    def table(self) -> pa.Table:
        with self.turn(), self.bound() as (_, relation, _):
            return arrow_batches(relation, _batch_rows()).read_all()

    def batches(self) -> pa.RecordBatchReader:
        import pyarrow as pa

        stream = self._schema_then_batches()
        return pa.RecordBatchReader.from_batches(next(stream), stream)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        with self.bound() as bound:
            for chunk in bound.chunks(without_months(bound.relation)):
                yield from chunk

    def plan(self, *, analyze: bool = False) -> list[str]:
        """The lines of DuckDB's `EXPLAIN`."""
        with self.bound() as (cursor, _, values):
            rows = cursor.execute(f"explain {'analyze ' * analyze}{self.sql}", values).fetchall()
        return [line for _, text in rows for line in text.splitlines()]

    def to_parquet(self, path: Path) -> None:
        """DuckDB writes the file by itself, which is the quickest way for a large result."""
        target = os.path.realpath(path)
        with self.bound(writes=target) as (_, relation, _):
            if has_intervals(relation):
                import pyarrow.parquet as pq

                batches = arrow_batches(relation, _batch_rows())
                with pq.ParquetWriter(target, batches.schema) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
            else:
                relation.to_parquet(target, use_tmp_file=False, row_group_size=_batch_rows())

    @contextmanager
    def bound(self, *, writes: str | None = None) -> Iterator[Bound]:
        """DuckDB's errors within the block become findings."""
        with self.pruned()._bound(writes) as bound:
            yield bound

    def pruned(self) -> Query:
        """Without the files that its filters rule out. Its clock stops, so that both see one time."""
        now = time.time() if self.now is None else self.now
        fewer: dict[str, Input] = {}
        for name, table in self.tables.items():
            if is_partitioned(table):
                needed = needed_files(self.sql, name, table.key_values, self.params, now)
                fewer |= {} if needed is None else {name: table.only(needed)}
        return replace(self, tables={**self.tables, **fewer}, now=now) if fewer else self

    @contextmanager
    def _bound(self, writes: str | None) -> Iterator[Bound]:
        small, failures = self.is_small and writes is None, list[Exception]()
        tables: dict[str, Input | NativeFiles] = dict(self.tables)
        if not small or (self.spares_arrow and "pyarrow" not in sys.modules):
            tables = {
                name: natively(each, self.sql, is_small=self.is_small) for name, each in self.tables.items()
            }
        native = [each for each in tables.values() if isinstance(each, NativeFiles)]
        with ExitStack() as end:
            try:
                if small and self.repeats and may_stay_bound(self.sql, tables):
                    with self.engine.prepared.bound(
                        self.sql, tables, self.params, self.engine.small_cursor, self._bind, failures
                    ) as bound:
                        yield bound
                    return
                cursor = end.enter_context(closing(self._cursor(small, native, writes)))
                register(cursor, tables, failures, end)
                if self.now is not None and volatility(self.sql) != "never":
                    cursor.execute(stopped_clock(self.now))
                yield self._bind(cursor)
            except (CatalogError, BrokenPipeError):
                raise
            except Exception as failure:
                _require_unchanged(native)
                raise self._cause(failure, failures) from None
            _require_unchanged(native)

    def _bind(self, cursor: duckdb.DuckDBPyConnection) -> Bound:
        return bind(cursor, self.sql, self.params, self.place(1, 1) if self.place else None)

    def _cursor(
        self, small: bool, native: list[NativeFiles], writes: str | None
    ) -> duckdb.DuckDBPyConnection:
        if small and not native:
            return self.engine.small_cursor()
        # A pattern is checked first, and then the file that it stands for.
        files = chain(*(chain(each.patterns, each.real_paths) for each in native))
        return self.engine.connect({*files, *filter(None, [writes])}, alone=small)

    def _schema_then_batches(self) -> Iterator[Any]:
        with self.bound() as (_, relation, _):
            batches = arrow_batches(relation, _batch_rows())
            yield batches.schema
            yield from batches

    def _cause(self, failure: Exception, failures: list[Exception]) -> BaseException:
        if isinstance(failure, duckdb.InterruptException) or str(failure) == "Query interrupted":
            return KeyboardInterrupt()
        if failures and not isinstance(failures[0], MemoryError):
            return failures[0]
        through_arrow = type(failure).__module__.startswith("pyarrow") or (
            isinstance(failure, OSError) and failure.errno is None
        )
        if through_arrow or isinstance(failure, duckdb.Error | MemoryError):
            return explained(failures[0] if failures else failure, self.sql, self.place)
        return failure


def _require_unchanged(native: list[NativeFiles]) -> None:
    for each in native:
        each.require_unchanged()


class Bound(NamedTuple):
    cursor: duckdb.DuckDBPyConnection
    relation: duckdb.DuckDBPyRelation
    params: dict[str, Any] | None

    def chunks(self, relation: duckdb.DuckDBPyRelation) -> Iterator[list[tuple[Any, ...]]]:
        """The rows of the relation, or of one made from it. Its own fetching would hold all of them first."""
        self.cursor.execute(relation.sql_query(), self.params)
        try:
            while chunk := self.cursor.fetchmany(_CHUNK_ROWS):
                yield chunk
        except GeneratorExit:
            with suppress(duckdb.Error):
                self.cursor.abort()
            raise


def bind(
    cursor: duckdb.DuckDBPyConnection, sql: str, params: Mapping[str, Any], start: Place | None
) -> Bound:
    statements = cursor.extract_statements(sql)
    # A PIVOT that takes its columns from the data counts as MULTI.
    if [each.type.name for each in statements] not in (["SELECT"], ["MULTI"]):
        raise error("sql-not-a-query", "the SQL must be one query, such as a SELECT", place=start)
    values = values_for(statements[0].named_parameters, params, start) or None
    try:
        return Bound(cursor, portable(cursor.sql(_without_semicolon(sql), params=values)), values)
    except (duckdb.BinderException, duckdb.CatalogException):
        cursor.execute(sql, values)  # Fails in the same way, and says where.
        raise


def _without_semicolon(sql: str) -> str:
    """DuckDB builds on a query by wrapping its text, which a final `;` before a comment would break."""
    if ";" not in sql:
        return sql
    text = bytearray(sql.encode())
    for start, kind in duckdb.tokenize(sql):
        if kind.name != "comment" and text[start : start + 1] == b";":
            text[start] = ord(" ")
    return text.decode()
