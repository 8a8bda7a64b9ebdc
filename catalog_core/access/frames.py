"""A table as the kind of frame that was asked for."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from catalog_core.model.extras import require
from catalog_core.model.finding import error
from catalog_core.model.wording import did_you_mean

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

KINDS = ("pandas", "polars", "arrow")
_CLASSES = {
    "pandas": ("pandas", "DataFrame", "Series"),
    "polars": ("polars", "DataFrame", "LazyFrame"),
    "arrow": ("pyarrow", "Table", "RecordBatch", "RecordBatchReader"),
    "query": ("catalog_core.sql.engine", "Query"),
}


def kind_of(value: Any) -> str | None:
    """The library of a table. A value cannot come from one that is not imported, so none is imported."""
    for kind, (module, *classes) in _CLASSES.items():
        if isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in classes)):
            return kind
    return None


def is_frame(value: Any) -> bool:
    return kind_of(value) is not None


def refuse_unknown_kind(as_: str | None, *more: str | None) -> None:
    if as_ not in (*KINDS, *more):
        message = f"as_ is 'pandas', 'polars' or 'arrow', not {as_!r}"
        raise error("bad-argument", message, hint=did_you_mean(str(as_), KINDS))


def convert(value: Any, as_: str | None) -> Any:
    """A table as that kind of frame. With no kind, a frame stays as it is. An object always does."""
    kind = kind_of(value)
    if kind is None or (kind in ("pandas", "polars") and as_ in (kind, None)):
        return value
    from catalog_core.access.arrow import as_table

    return from_arrow(as_table(value), as_ or ("arrow" if kind == "arrow" else "pandas"))


def from_arrow(table: pa.Table, as_: str | None) -> Any:
    if as_ == "arrow":
        return table
    if as_ == "polars":
        return require("polars", "polars").from_arrow(table, rechunk=False)
    return _to_pandas(table)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """NumPy's types where they hold the values, and else types that allow for gaps."""
    import pandas as pd
    import pyarrow as pa

    gapped = [
        (number, column)
        for number, column in enumerate(table.columns)
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type))
    ]
    skipped = {number for number, _ in gapped}
    plain = table.select([number for number in range(table.num_columns) if number not in skipped])
    # A date as datetime64 would be saved as a datetime, and as an object it has no `.dt`.
    dates = {pa.date32(): pd.ArrowDtype(pa.date32())}
    frame = plain.to_pandas(ignore_metadata=True, integer_object_nulls=True, types_mapper=dates.get)
    if not gapped:
        return frame
    columns = dict(frame.items())
    for number, column in gapped:
        name = str(column.type).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
        columns[table.field(number).name] = pd.api.types.pandas_dtype(name).__from_arrow__(column)
    return pd.DataFrame({name: columns[name] for name in table.column_names}, copy=False)
