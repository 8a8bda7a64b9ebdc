"""What is known of a query before it runs. These values are all that leaves `sql/` about columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from catalog_core.util.text import did_you_mean, listed

VALUE, ROWS, UNKNOWN = range(3)
"""How one column depends on another. A path is as weak as its weakest step, which is the largest."""
VIA = ("value", "rows", "unknown")

ALL_ROWS = ""
"""Stands in for a column's name to mean which rows a dataset has, which is all that `count(*)` reads."""


NARROW_INTEGER = "INTEGER"


class Origin(NamedTuple):
    dataset: str
    column: str | None
    """None for those of the dataset's columns that are not known."""
    via: int


Origins = frozenset[Origin]
NOTHING: Origins = frozenset()


class QueryColumn(NamedTuple):
    name: str
    type: str | None = None
    """One of the index's types."""
    exact: str | None = None
    """DuckDB's type, where `type` leaves too much open and a query has decided it."""


class Shape(NamedTuple):
    """The columns of a table. An open one may have more."""

    columns: tuple[QueryColumn, ...] = ()
    open: bool = True

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]


class BadColumn(NamedTuple):
    """A name in a query that means no column, or several."""

    name: str
    line: int
    col: int
    datasets: tuple[str, ...]
    """Those in which it was looked for."""
    hint: str | None = None
    ambiguous: bool = False


def column_hint(name: str, present: Sequence[str]) -> str | None:
    """For a column that is absent: the near ones, or else those that there are."""
    others = f"the columns are {listed(dict.fromkeys(present), most=10)}" if present else None
    return did_you_mean(name, present) or others


class Analysis(NamedTuple):
    shape: Shape
    origins: tuple[Origins, ...]
    """For each of the shape's columns."""
    rows: Origins
    rest: Origins
    """For the further columns of an open shape."""
    errors: tuple[BadColumn, ...] = ()
    binds: bool = False
    """DuckDB accepted the query over tables of the shapes given."""
    bind_error: str | None = None
    """Why it did not, if that is certain and no column's name is the cause."""
    bind_line: int = 1
    bind_col: int = 1
    untouched: Sequence[int] = ()
    """The positions of the columns that are an input's as they stand."""

    def to_json(self) -> list[Any]:
        origins = [list(each) for each in (self.rows, self.rest, *self.origins)]
        bound = [self.binds, self.bind_error, self.bind_line, self.bind_col]
        return [*self.shape, origins, self.errors, self.untouched, *bound]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Analysis":
        columns, is_open, origins, errors, untouched, *bound = stored
        rows, rest, *own = (frozenset(map(Origin._make, each)) for each in origins)
        found = tuple(BadColumn._make([*each[:3], tuple(each[3]), *each[4:]]) for each in errors)
        return cls(
            Shape(tuple(map(QueryColumn._make, columns)), is_open), tuple(own), rows, rest, found, *bound
        )._replace(untouched=tuple(untouched))
