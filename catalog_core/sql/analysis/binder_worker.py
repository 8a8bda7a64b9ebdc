"""The binder's side of a question: empty tables are made, and the query is bound over them."""

import json
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from catalog_core.sql.parser import sandbox, start_afresh
from catalog_core.util.text import identifier

Table = tuple[Sequence[str], str]
"""A table's folded name, in parts, and its columns as CREATE TABLE lists them."""
Answer = list[list[Any]] | str
"""Each column's name with its type or its first value; or why there is no answer."""

CPU_SECONDS = 3
MEMORY = 512 << 20

# Even an empty table takes kilobytes for each column. This much of their SQL fits well within MEMORY.
_MOST_DEFINED = 500_000
DESCRIBE = "describe "


class _Tables:
    """Tables stay for the queries that follow, since most are read by several."""

    def __init__(self) -> None:
        self._made: dict[tuple[str, ...], str] = {}
        self._defined = 0

    def provide(self, tables: Sequence[Table]) -> None:
        if tables and self._defined > _MOST_DEFINED:
            self._made, self._defined = {}, 0
            start_afresh()
        for path, columns in tables:
            if self._made.get(tuple(path)) != columns:
                with sandbox() as db:
                    db.execute(statement := _creation(path, columns)).fetchall()
                self._made[tuple(path)] = columns
                self._defined += len(statement)


_tables = _Tables()


def answer(query: str, tables: Sequence[Table], params: Mapping[str, Any], run: bool) -> Answer:
    """The types of a query's columns, or with `run` its first row. For one thread at a time."""
    import duckdb

    try:
        _tables.provide(tables)
        with sandbox() as db:
            if run:
                row = db.execute(query).fetchall()[0]
                return [[each[0], value] for each, value in zip(db.description, row, strict=True)]
            return [[*each[:2]] for each in db.execute(DESCRIBE + query, params or None).fetchall()]
    except (duckdb.Error, MemoryError) as failure:
        return str(failure)[:1000]


def serve() -> None:
    """Answer a question a line, in a process that the system ends if one of them takes too much."""
    sys.modules.update(numpy=None, pandas=None)  # type: ignore[call-overload] # DuckDB looks for both.
    with sandbox():
        _limit_memory()
        print(flush=True)  # noqa: T201 # Ready.
    for line in sys.stdin.buffer:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        print(json.dumps(answer(*json.loads(line)), default=str), flush=True)  # noqa: T201


def _limit_memory() -> None:
    """DuckDB's own limit leaves out the values that it works out while it binds."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):  # There is no /proc, or a lower limit holds already.
            # What is held so far counts too, and grows with the cores: each has a thread and its stack.
            held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_DATA, (held + MEMORY, held + MEMORY))


def _creation(path: Sequence[str], columns: str) -> str:
    *schemas, table = (".".join(map(identifier, path[: at + 1])) for at in range(len(path)))
    setup = "".join(f"create schema if not exists {each};" for each in schemas)
    return f"{setup} create or replace table {table} ({columns})"
