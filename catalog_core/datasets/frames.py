"""A table as the kind of frame that was asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from catalog_core.model.findings import error
from catalog_core.util.extras import kind_of, require
from catalog_core.util.text import did_you_mean
from catalog_core.util.threads import CORES, started

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.datasets.reader import Reader


KINDS = ("pandas", "polars", "arrow")
_MANY_ROWS = 100_000


def refuse_unknown_kind(as_: str | None, *more: str | None) -> None:
    if as_ not in (*KINDS, *more):
        message = f"as_ is 'pandas', 'polars' or 'arrow', not {as_!r}"
        raise error("bad-argument", message, hint=did_you_mean(str(as_), KINDS))


def convert(value: Any, as_: str | None) -> Any:
    """A table as that kind of frame. With no kind, a frame stays as it is. An object always does."""
    kind = kind_of(value)
    if kind is None or (kind in ("pandas", "polars") and as_ in (kind, None)):
        return value
    from catalog_core.datasets.to_arrow import as_table

    return from_arrow(as_table(value), as_ or ("arrow" if kind == "arrow" else "pandas"))


def read_frame(reader: Reader, as_: str | None) -> Any:
    """Importing pandas keeps one core busy for as long as reading millions of rows keeps the others."""
    read: Callable[[], pa.Table] = reader.table
    if as_ in (None, "pandas") and "pandas" not in sys.modules and CORES > 1 and reader.rows > _MANY_ROWS:
        import_module("pyarrow")
        read = started(read)
        import_module("pandas")
    return from_arrow(read(), as_)


def from_arrow(table: pa.Table, as_: str | None) -> Any:
    if as_ == "arrow":
        return table
    if as_ == "polars":
        return require("polars", "polars").from_arrow(table, rechunk=False)
    from catalog_core.datasets.to_pandas import to_pandas

    return to_pandas(table)
