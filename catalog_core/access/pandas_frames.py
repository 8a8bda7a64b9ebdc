"""Arrow data as a pandas frame, from which the same values can be saved again."""

from typing import Any

import pandas as pd
import pyarrow as pa

from catalog_core.access.dates import Dates

_FEW_ROWS = 10_000
_MOST_BLOCKS = 50  # Uncopied columns are a block each, and pandas warns of a frame that has many.
_WITH_GAPS = {
    pa.bool_(): pd.BooleanDtype(),
    **{pa.type_for_alias(f"int{bits}"): pd.api.types.pandas_dtype(f"Int{bits}") for bits in (8, 16, 32, 64)},
    **{
        pa.type_for_alias(f"uint{bits}"): pd.api.types.pandas_dtype(f"UInt{bits}") for bits in (8, 16, 32, 64)
    },
}


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """The types that Arrow would choose, but for the columns that those would bend."""
    arrays = dict(zip(table.column_names, map(_exact_array, table.columns), strict=True))
    usual = table.select([number for number, array in enumerate(arrays.values()) if array is None])
    frame = usual.to_pandas(
        ignore_metadata=True, integer_object_nulls=True, use_threads=len(table) > _FEW_ROWS
    )
    if usual.num_columns == table.num_columns:
        return frame
    columns = {name: frame[name] if each is None else each for name, each in arrays.items()}
    return pd.DataFrame(columns, copy=len(columns) > _MOST_BLOCKS)


def _exact_array(column: pa.ChunkedArray) -> Any:
    if column.type == pa.date32():
        return Dates(column)
    if column.null_count and column.type in _WITH_GAPS:
        return _WITH_GAPS[column.type].__from_arrow__(column)
    becomes_objects = pa.types.is_nested(column.type) or pa.types.is_time(column.type)
    return (
        pd.arrays.ArrowExtensionArray(column) if becomes_objects and not _fits_objects(column.type) else None
    )


def _fits_objects(kind: pa.DataType) -> bool:
    """A map would become a list of pairs, and Python's times have no nanoseconds."""
    if pa.types.is_map(kind) or getattr(kind, "unit", None) == "ns":
        return False
    return all(_fits_objects(kind.field(number).type) for number in range(kind.num_fields))
