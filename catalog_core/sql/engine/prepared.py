"""A query that stays bound, to be run on one partition after another.

Binding costs twice what running a small query does. DuckDB still plans each run by its own inputs' sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from catalog_core.sql.engine.inputs import register
from catalog_core.sql.engine.params import values_for
from catalog_core.sql.engine.sources import Rereadable
from catalog_core.sql.engine.wide_decimals import is_wide
from catalog_core.sql.volatility import volatility

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_QUERIES = 8


class _BoundQuery(Protocol):
    @property
    def params(self) -> dict[str, Any] | None: ...


B = TypeVar("B", bound=_BoundQuery)


class _Standing:
    """A table's name stays registered for this, while the rows that it stands for change."""

    def __init__(self, reader: Rereadable) -> None:
        self.reader, self.schema = reader, reader.schema

    @property
    def rows(self) -> int:
        return self.reader.rows

    def batches(self) -> Any:
        return self.reader.batches()

    def select(self, columns: list[str]) -> Rereadable:
        return self.reader if columns == self.schema.names else self.reader.select(columns)


class _PreparedCursor(Generic[B]):
    def __init__(self, cursor: DuckDBPyConnection, tables: Mapping[str, Any]) -> None:
        self.cursor, self.failures = cursor, list[Exception]()
        self.tables: dict[str, Any] = {name: _Standing(each) for name, each in tables.items()}
        self.bound: B | None = None
        self.values = ""
        register(cursor, self.tables, self.failures, ExitStack())

    def fits(self, tables: Mapping[str, Any]) -> bool:
        return self.tables.keys() == tables.keys() and all(
            self.tables[name].schema.equals(each.schema, check_metadata=True) for name, each in tables.items()
        )


def may_stay_bound(sql: str, tables: Mapping[str, Any]) -> bool:
    """Not if binding it looks at the rows or the clock, or leaves anything to clear up."""
    if volatility(sql) != "never" or any(word in sql.lower() for word in ("pivot", "setseed")):
        return False
    return all(
        hasattr(each, "batches") and "." not in name and not any(map(is_wide, each.schema.types))
        for name, each in tables.items()
    )


class PreparedQueries(Generic[B]):
    """Safe to share between threads. A cursor is used by one at a time, and not again after a failure."""

    def __init__(self) -> None:
        self._idle: dict[str, list[_PreparedCursor[B]]] = {}

    @contextmanager
    def bound(
        self,
        sql: str,
        tables: Mapping[str, Any],
        params: Mapping[str, Any],
        new_cursor: Callable[[], DuckDBPyConnection],
        bind: Callable[[DuckDBPyConnection], B],
        failures: list[Exception],
    ) -> Iterator[B]:
        """What a reader raises is added to `failures`."""
        idle, own = self._idle.setdefault(sql, []), None
        for old in list(self._idle)[:-_MOST_QUERIES]:
            self._idle.pop(old, None)
        with suppress(IndexError):
            own = idle.pop()
        if own is None or not own.fits(tables):
            own = _PreparedCursor(new_cursor(), tables)
        try:
            for name, each in tables.items():
                own.tables[name].reader = each
            if own.bound is None or own.values != _values(own.bound, params):
                own.bound = bind(own.cursor)
                own.values = _values(own.bound, params)
            yield own.bound
        except BaseException:
            failures += own.failures
            own.cursor.close()
            raise
        idle.append(own)


def _values(bound: _BoundQuery, params: Mapping[str, Any]) -> str:
    """Of the params that it uses. Their text tells `1` from `1.0` and `true`."""
    return repr(sorted(values_for(set(bound.params or ()), params, None).items()))
