"""An engine whose queries can be stopped from another thread."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import duckdb

from catalog_core.sql.engine import Engine


class InterruptibleEngine(Engine):
    """Ctrl-C reaches only the main thread, and would leave a step's query running in a notebook."""

    def __init__(self, spill: Path | None) -> None:
        super().__init__(spill)
        self._open: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()

    def small_cursor(self) -> duckdb.DuckDBPyConnection:
        self._open.add(cursor := super().small_cursor())
        return cursor

    def connect(self, *arguments: Any, **settings: Any) -> duckdb.DuckDBPyConnection:
        self._open.add(connection := super().connect(*arguments, **settings))
        return connection

    def interrupt(self) -> None:
        for connection in self._open.copy():
            with suppress(duckdb.Error):  # It is closed already.
                connection.interrupt()
