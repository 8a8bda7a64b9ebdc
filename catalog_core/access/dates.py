"""Dates in pandas. As `datetime64` they would be saved as datetimes, so they stay Arrow's."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import ArrowExtensionArray


class Dates(ArrowExtensionArray):  # type: ignore[misc]
    """`date32[pyarrow]` that acts as midnight where pandas' own would equal nothing, or be refused.

    pandas gives what it derives from an array the same class, so one may hold another type.
    """

    def _cmp_method(self, other: Any, op: Callable[[Any, Any], Any]) -> Any:
        if self.dtype.kind == "M" and (moments := _as_moments(other)) is not None:
            return op(self._with_midnights(), moments)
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


def _as_moments(other: Any) -> Any:
    """None unless it is datetimes, or text that spells them."""
    with suppress(ValueError):
        if isinstance(other, datetime | np.datetime64) or (isinstance(other, str) and other):
            return pd.Timestamp(other)
        if pd.api.types.is_list_like(other) and pd.api.types.infer_dtype(other) in ("string", "datetime64"):
            return pd.array(pd.to_datetime(other, format="ISO8601"))
    return None
