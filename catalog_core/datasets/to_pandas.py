"""Arrow data as a pandas frame, from which the same values can be saved again."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import ArrowExtensionArray

_IS_PANDAS_2 = pd.__version__.startswith("2.")
_FEW_ROWS = 10_000
_MOST_BLOCKS = 50  # Uncopied columns are a block each, and pandas warns of a frame that has many.
_WITH_GAPS = {
    pa.bool_(): pd.BooleanDtype(),
    **{pa.type_for_alias(f"int{bits}"): pd.api.types.pandas_dtype(f"Int{bits}") for bits in (8, 16, 32, 64)},
    **{
        pa.type_for_alias(f"uint{bits}"): pd.api.types.pandas_dtype(f"UInt{bits}") for bits in (8, 16, 32, 64)
    },
}
# Inside a list, Arrow cannot give these as objects.
_NO_OBJECTS = (
    *(pa.types.is_string_view, pa.types.is_binary_view, pa.types.is_fixed_size_binary),
    *(pa.types.is_decimal32, pa.types.is_decimal64),
)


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
        return _DatesOfPandas2(column) if _IS_PANDAS_2 else Dates(column)
    if column.null_count and column.type in _WITH_GAPS:
        return _WITH_GAPS[column.type].__from_arrow__(column)
    becomes_objects = pa.types.is_nested(column.type) or pa.types.is_time(column.type)
    return (
        pd.arrays.ArrowExtensionArray(column) if becomes_objects and not _fits_objects(column.type) else None
    )


def _fits_objects(kind: pa.DataType) -> bool:
    """A map would become a list of pairs, Python's times have no nanoseconds, and NumPy's no zone."""
    if pa.types.is_map(kind) or getattr(kind, "unit", None) == "ns" or getattr(kind, "tz", None):
        return False
    if isinstance(kind, pa.BaseExtensionType) or any(is_kind(kind) for is_kind in _NO_OBJECTS):
        return False
    return all(_fits_objects(kind.field(number).type) for number in range(kind.num_fields))


class Dates(ArrowExtensionArray):  # type: ignore[misc]
    """`date32[pyarrow]` that acts as midnight where pandas' own would equal nothing, or be refused.

    pandas gives what it derives from an array the same class, so one may hold another type.
    """

    def _cmp_method(self, other: Any, op: Callable[[Any, Any], Any]) -> Any:
        if self.dtype.kind == "M" and (timestamps := _as_timestamps(other)) is not None:
            return op(self._with_midnights(), timestamps)
        return super()._cmp_method(other, op)

    def _maybe_convert_datelike_array(self) -> Any:
        """What `resample` and `merge_asof` work on."""
        return self._with_midnights()._maybe_convert_datelike_array()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled frame must load where this package is not installed."""
        return ArrowExtensionArray, (self._pa_array,)

    def _with_midnights(self) -> ArrowExtensionArray:
        values = self._pa_array
        return ArrowExtensionArray(values.cast(pa.timestamp("us")) if values.type == pa.date32() else values)


class _DatesOfPandas2(Dates):
    """What pandas 3 does by itself."""

    @property
    def __pandas_priority__(self) -> int:
        """Datetimes must leave a comparison with dates to this class; they would find none equal."""
        return int(ArrowExtensionArray.__pandas_priority__ + (self.dtype.kind == "M"))

    def _arith_method(self, other: Any, op: Callable[[Any, Any], Any]) -> Any:
        if self._pa_array.type != pa.date32():
            return super()._arith_method(other, op)
        if isinstance(other, pd.offsets.BaseOffset):
            moved = op(self._maybe_convert_datelike_array(), other)
            if not moved.dropna().is_normalized:
                raise TypeError(f"{other} would give a date a time of day; use pandas.to_datetime first")
            return type(self)(pa.array(moved).cast(pa.date32()))
        if isinstance(other, timedelta):  # In nanoseconds, dates would end in 2262.
            other = pd.Timedelta(other).as_unit("us", round_ok=False)
        return super()._arith_method(other, op)


def _resample_to_named_dates() -> None:
    """pandas 2 drops the name and type of the dates that it resamples. Other columns are left to it."""
    from pandas.core.resample import TimeGrouper

    time_bins = TimeGrouper._get_time_bins

    def date_bins(grouper: Any, axis: Any) -> tuple[Any, Any, Any]:
        edges, bins, labels = time_bins(grouper, axis)
        if isinstance(getattr(dates := grouper._gpr_index, "array", None), Dates):
            edges, labels = edges.rename(dates.name), labels.rename(dates.name)
            labels = labels.astype(dates.dtype) if labels.dropna().is_normalized else labels
        return edges, bins, labels

    TimeGrouper._get_time_bins = date_bins


if _IS_PANDAS_2:
    _resample_to_named_dates()


def _as_timestamps(other: Any) -> Any:
    """None unless it is datetimes, or text that spells them."""
    with suppress(ValueError):
        if isinstance(other, datetime | np.datetime64) or (isinstance(other, str) and other):
            return pd.Timestamp(other)
        if pd.api.types.is_list_like(other) and pd.api.types.infer_dtype(other) in ("string", "datetime64"):
            return ArrowExtensionArray(pa.array(pd.to_datetime(other, format="ISO8601")))
    return None
