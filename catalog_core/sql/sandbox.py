"""A DuckDB that holds no data and can reach none, for asking what a query says."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,
    "memory_limit": "256MB",
    "max_execution_time": 10_000,
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_SETUP = """
    pragma disable_optimizer;
    prepare syntax_of as
        select json_serialize_sql(unnest($1::varchar[]), skip_null := true, skip_empty := true);
    set enable_external_access = false;
    set lock_configuration = true
"""
# DuckDB allows 1,000 levels of nesting, and each takes several frames to read.
_FRAMES = 20_000
_lock = threading.RLock()


@contextmanager
def sandbox() -> Iterator[DuckDBPyConnection]:
    """The connection, for one thread at a time, with room to recurse over any syntax tree."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _FRAMES))
        try:
            yield _connect()
        finally:
            sys.setrecursionlimit(limit)


def start_afresh() -> None:
    """Let go of the connection, with all the tables in it."""
    _connect.cache_clear()


@cache
def _connect() -> DuckDBPyConnection:
    import duckdb  # Not at the top: with a warm cache, no query is read.

    db = duckdb.connect(config=_SETTINGS)
    db.execute(_SETUP).fetchall()
    return db


@lru_cache(maxsize=1 << 16)
def fold(name: str) -> str:
    """A name as DuckDB compares it: only ASCII letters have a case."""
    return name.lower() if name.isascii() else "".join(c.lower() if c.isascii() else c for c in name)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
