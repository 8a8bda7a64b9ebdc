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
        if self._holds_dates and (moments := _as_moments(other)) is not None:
            return op(self._midnights(), moments)
        return super()._cmp_method(other, op)

    def _maybe_convert_datelike_array(self) -> Any:
        """What `resample` and `merge_asof` work on."""
        array = self._midnights() if self._holds_dates else ArrowExtensionArray(self._pa_array)
        return array._maybe_convert_datelike_array()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled frame must load where this package is not installed."""
        return ArrowExtensionArray, (self._pa_array,)

    @property
    def _holds_dates(self) -> bool:
        return bool(self._pa_array.type == pa.date32())

    def _midnights(self) -> ArrowExtensionArray:
        return ArrowExtensionArray(self._pa_array.cast(pa.timestamp("us")))


def _as_moments(other: Any) -> Any:
    """None unless it is datetimes, or text that spells them."""
    with suppress(ValueError):
        if isinstance(other, datetime | np.datetime64) or (isinstance(other, str) and other):
            return pd.Timestamp(other)
        if pd.api.types.is_list_like(other) and pd.api.types.infer_dtype(other) in ("string", "datetime64"):
            return pd.array(pd.to_datetime(other, format="ISO8601"))
    return None
