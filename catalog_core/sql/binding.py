"""The binder's side of a question: empty tables are made, and the query is bound over them."""

import json
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from catalog_core.sql.sandbox import identifier, sandbox

Table = tuple[Sequence[str], str]
"""A table's folded name, in parts, and its columns as CREATE TABLE lists them."""
Answer = list[list[Any]] | str
"""Each column's name with its type or its first value; or why there is no answer."""

CPU_SECONDS = 3
MEMORY = 512 << 20

_made: dict[tuple[str, ...], str] = {}


def answer(query: str, tables: Sequence[Table], params: Mapping[str, Any], run: bool) -> Answer:
    """The types of a query's columns, or with `run` its first row."""
    import duckdb

    with sandbox() as db:
        try:
            for path, columns in tables:
                _provide(tuple(path), columns)
            if run:
                row = db.execute(query).fetchall()[0]
                return [[each[0], value] for each, value in zip(db.description, row, strict=True)]
            return [[*each[:2]] for each in db.execute(f"describe {query}", params or None).fetchall()]
        except (duckdb.Error, MemoryError) as refusal:
            return str(refusal)[:1000]


def serve() -> None:
    """Answer a question a line, in a process that the system ends if one of them takes too much."""
    sys.modules.update(numpy=None, pandas=None)  # type: ignore[call-overload] # DuckDB looks for both.
    with sandbox():
        _limit_memory()
        print(flush=True)  # noqa: T201
        for line in sys.stdin.buffer:
            if sys.platform != "win32":
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            print(json.dumps(answer(*json.loads(line)), default=str), flush=True)  # noqa: T201


def _limit_memory() -> None:
    """DuckDB's own limit leaves out the values that it works out while it binds."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A lower limit holds already.
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def _provide(path: tuple[str, ...], columns: str) -> None:
    """Tables stay for the queries that follow, since most are read by several."""
    if _made.get(path) != columns:
        *schemas, table = (".".join(map(identifier, path[: at + 1])) for at in range(len(path)))
        setup = "".join(f"create schema if not exists {each};" for each in schemas)
        with sandbox() as db:
            db.execute(f"{setup} create or replace table {table} ({columns})").fetchall()
        _made[path] = columns
