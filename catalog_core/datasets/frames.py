"""A table as the kind of frame that was asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from catalog_core.model.findings import error
from catalog_core.util.extras import kind_of, require
from catalog_core.util.text import did_you_mean

if TYPE_CHECKING:
    import pyarrow as pa


KINDS = ("pandas", "polars", "arrow")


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


def from_arrow(table: pa.Table, as_: str | None) -> Any:
    if as_ == "arrow":
        return table
    if as_ == "polars":
        return require("polars", "polars").from_arrow(table, rechunk=False)
    from catalog_core.datasets.to_pandas import to_pandas

    return to_pandas(table)
