"""A query that stays bound, to be run on one partition after another.

Binding costs twice what running a small query does. DuckDB still plans each run by its own inputs' sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from catalog_core.sql.engine.inputs import Rereadable, register
from catalog_core.sql.engine.params import values_for
from catalog_core.sql.volatility import volatility

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from catalog_core.sql.engine.query import Bound, Query

_MOST_QUERIES = 8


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


class _Prepared:
    def __init__(self, cursor: DuckDBPyConnection, tables: Mapping[str, Any]) -> None:
        self.cursor, self.failures = cursor, list[Exception]()
        self.tables: dict[str, Any] = {name: _Standing(each) for name, each in tables.items()}
        self.bound: Bound | None = None
        self.values = ""
        register(cursor, self.tables, self.failures, ExitStack())

    def fits(self, tables: Mapping[str, Any]) -> bool:
        return self.tables.keys() == tables.keys() and all(
            self.tables[name].schema.equals(each.schema, check_metadata=True) for name, each in tables.items()
        )


class PreparedQueries:
    """Safe to share between threads. A cursor is used by one at a time, and not again after a failure."""

    def __init__(self, new_cursor: Callable[[], DuckDBPyConnection]) -> None:
        self._new_cursor = new_cursor
        self._idle: dict[str, list[_Prepared]] = {}

    @staticmethod
    def suit(query: Query) -> bool:
        """Not if binding it looks at the rows or the clock, or leaves anything to clear up."""
        return (
            volatility(query.sql) == "never"
            and not any(word in query.sql.lower() for word in ("pivot", "setseed"))
            and all(
                hasattr(each, "batches") and "." not in name and "decimal256" not in str(each.schema.types)
                for name, each in query.tables.items()
            )
        )

    @contextmanager
    def bound(
        self, query: Query, bind: Callable[[DuckDBPyConnection], Bound], failures: list[Exception]
    ) -> Iterator[Bound]:
        """What a reader raises is added to `failures`."""
        idle = self._idle.setdefault(query.sql, [])
        for old in list(self._idle)[:-_MOST_QUERIES]:
            self._idle.pop(old, None)
        own = _last(idle)
        if own is None or not own.fits(query.tables):
            own = _Prepared(self._new_cursor(), query.tables)
        try:
            for name, each in query.tables.items():
                own.tables[name].reader = each
            if own.bound is None or own.values != _values(own.bound, query):
                own.bound = bind(own.cursor)
                own.values = _values(own.bound, query)
            yield own.bound
        except BaseException:
            failures += own.failures
            own.cursor.close()
            raise
        idle.append(own)


def _last(idle: list[_Prepared]) -> _Prepared | None:
    with suppress(IndexError):
        return idle.pop()
    return None


def _values(bound: Bound, query: Query) -> str:
    """Of the params that it uses. Their text tells `1` from `1.0` and `true`."""
    return repr(sorted(values_for(set(bound.params or ()), query.params, None).items()))
