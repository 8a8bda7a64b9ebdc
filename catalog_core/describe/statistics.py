"""`profile`: what a table's values are like. It holds cell values, so it is never stored."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.datasets.reader import Reader
from catalog_core.formats import arrays
from catalog_core.formats.arrays import type_name
from catalog_core.model.types import NUMERIC, TEMPORAL
from catalog_core.util.threads import ahead

_COMMONEST = 5
_BINS = 10
_MERGE_AT = 1 << 20


@dataclass
class ColumnStatistics:
    name: str
    type: str
    nulls: int = 0
    distinct: int | None = None
    """None for lists, structs and the like, whose values are not compared."""
    min: Any = None
    max: Any = None
    mean: float | None = None
    commonest: list[dict[str, Any]] = field(default_factory=list)
    """Each with its `value` and `count`."""
    histogram: list[int] = field(default_factory=list)
    """Counts in equal steps from `min` to `max`."""


@dataclass
class Statistics:
    rows: int
    columns: list[ColumnStatistics]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def statistics(reader: Reader) -> Statistics:
    """Exact, in one pass. Memory grows with the number of distinct values."""
    counters = [_Counter(each.name, each.type) for each in reader.schema]
    for batch in reader.batches():
        for counter, column in zip(counters, batch.columns, strict=True):
            counter.add(column)
    return Statistics(reader.rows, list(ahead(_Counter.result, counters)))


class _Counter:
    """Counts each value of one column."""

    def __init__(self, name: str, kind: pa.DataType) -> None:
        self._result = ColumnStatistics(name, type_name(kind))
        self._comparable = self._result.type not in ("list", "struct", "other", "empty")
        self._tables: list[pa.Table] = []
        self._merge_at = _MERGE_AT

    def add(self, column: pa.Array) -> None:
        self._result.nulls += column.null_count
        if self._comparable and column.null_count < len(column):
            counts = _hashable(column).drop_null().value_counts()
            self._tables.append(pa.Table.from_arrays(counts.flatten(), ["value", "count"]))
            if sum(map(len, self._tables)) > self._merge_at:
                self._merge_at = max(_MERGE_AT, 4 * len(self._merged()))

    def result(self) -> ColumnStatistics:
        result = self._result
        result.distinct = 0 if self._comparable or result.type == "empty" else None
        if self._tables:
            table = self._merged()
            result.distinct = len(table)
            top = pc.select_k_unstable(table, _COMMONEST, [("count", "descending"), ("value", "ascending")])
            result.commonest = [row | {"value": _shown(row["value"])} for row in table.take(top).to_pylist()]
            result.min, result.max = map(_shown, pc.min_max(table["value"]).as_py().values())
            if result.type in (*NUMERIC, *TEMPORAL):
                _add_spread(result, table["value"].combine_chunks(), table["count"].combine_chunks())
        return result

    def _merged(self) -> pa.Table:
        if len(self._tables) > 1:
            # Not `group_by`, which is many times slower on floats.
            values, counts = (each.combine_chunks() for each in pa.concat_tables(self._tables).columns)
            encoded = values.dictionary_encode()
            sums = np.bincount(arrays.numbers(encoded.indices, np.int32), arrays.numbers(counts, np.int64))
            columns = [encoded.dictionary, arrays.to_arrow(sums.astype(np.int64))]
            self._tables = [pa.Table.from_arrays(columns, ["value", "count"])]
        return self._tables[0]


def _hashable(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    wider = {"text": pa.large_string(), "binary": pa.large_binary()}.get(type_name(column.type))
    return column.cast(pa.float32() if column.type == pa.float16() else wider or column.type)


def _add_spread(result: ColumnStatistics, values: pa.Array, counts: pa.Array) -> None:
    if result.type in TEMPORAL:
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    numbers = arrays.numbers(values.cast(pa.float64(), safe=False), np.float64)
    finite = np.isfinite(numbers)
    numbers, weights = numbers[finite], arrays.numbers(counts, np.int64)[finite]
    if len(numbers) and result.type in NUMERIC:
        result.mean = float((numbers * (weights / weights.sum())).sum())
    if len(numbers) and (span := numbers.max() / 2 - numbers.min() / 2):  # Halves cannot overflow.
        steps = ((numbers / 2 - numbers.min() / 2) / span * _BINS).astype(int).clip(0, _BINS - 1)
        result.histogram = np.bincount(steps, weights, _BINS).astype(int).tolist()


def _shown(value: Any) -> Any:
    """JSON has no infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
