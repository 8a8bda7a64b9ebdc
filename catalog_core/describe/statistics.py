"""`profile`: what a table's values are like. It holds cell values, so it is never stored."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.datasets.reader import Reader
from catalog_core.formats import arrays
from catalog_core.formats.arrays import type_name
from catalog_core.model.types import NUMERIC, TEMPORAL
from catalog_core.util.threads import CORES

_COMMONEST = 5
_BINS = 10
_SAMPLE = 8192
_MANY = 200_000
_BUCKETS = 64
_WAITING_BYTES = 1 << 30
"""For all columns together."""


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
    share = _WAITING_BYTES // max(1, len(reader.schema))
    counters = [_Counter(each.name, each.type, share) for each in reader.schema]
    with ThreadPoolExecutor(CORES) as pool:
        for batch in reader.batches():
            for counter, column in zip(counters, batch.columns, strict=True):
                counter.add(column)
            if any(each.is_full for each in counters):
                list(pool.map(_Counter.merge, [each for each in counters if each.is_full]))
        largest_first = sorted(counters, key=lambda each: -each.waiting_bytes)
        list(pool.map(_Counter.finish, largest_first))
    return Statistics(reader.rows, [each.result for each in counters])


class _Counter:
    """Counts each value of one column. Those that seldom repeat in a batch wait to be counted together."""

    def __init__(self, name: str, kind: pa.DataType, share: int) -> None:
        self.result = ColumnStatistics(name, type_name(kind))
        self.waiting_bytes, self._share = 0, share
        self._comparable = self.result.type not in ("list", "struct", "other", "empty")
        self._repeats: bool | None = None
        self._waiting: list[pa.Array] = []
        self._counted: list[_ValueCounts] = []
        self._merged_bytes = 0

    @property
    def is_full(self) -> bool:
        return self.waiting_bytes > max(self._share, 2 * self._merged_bytes)

    def add(self, column: pa.Array) -> None:
        self.result.nulls += column.null_count
        if not self._comparable or column.null_count == len(column):
            return
        values = _hashable(column).drop_null()
        if self._repeats is None and len(values) > _SAMPLE:
            self._repeats = 2 * len(values[:_SAMPLE].unique()) < _SAMPLE
        if self._repeats:
            self._counted.append(counts := _counted([values]))
            values = counts.values
        else:
            self._waiting.append(values)
        self.waiting_bytes += values.nbytes

    def merge(self) -> _ValueCounts:
        parts = [*self._counted, *([_counted(self._waiting)] if self._waiting else [])]
        whole = _added(parts) if len(parts) > 1 else parts[0]
        self._counted, self._waiting = [whole], []
        self.waiting_bytes, self._merged_bytes = 0, whole.values.nbytes
        return whole

    def finish(self) -> None:
        result = self.result
        result.distinct = 0 if self._comparable or result.type == "empty" else None
        if self._counted or self._waiting:
            values, counts = self.merge()
            self._counted, result.distinct = [], len(values)
            result.commonest = _commonest(values, counts)
            result.min, result.max = map(_shown, pc.min_max(values).as_py().values())
            if result.type in (*NUMERIC, *TEMPORAL):
                _add_spread(result, values, counts)


class _ValueCounts(NamedTuple):
    values: pa.Array
    counts: arrays.Numbers


def _counted(chunks: list[pa.Array]) -> _ValueCounts:
    """Numbers and times are sorted by their bits, which is many times quicker than hashing them."""
    if not pa.types.is_primitive(kind := chunks[0].type) or kind == pa.bool_():
        is_many = kind in (pa.large_string(), pa.large_binary()) and sum(map(len, chunks)) > _MANY
        groups = _in_buckets(chunks) if is_many else [chunks]
        found = [pa.chunked_array(groups.pop()).value_counts() for _ in range(len(groups))]
        values, counts = pa.concat_arrays(found).flatten()
        return _ValueCounts(values, arrays.numbers(counts, np.int64))
    bits = np.concatenate([arrays.numbers(each, f"i{kind.byte_width}") for each in chunks])
    if pa.types.is_floating(kind):  # Zero and NaN each have several patterns of bits.
        floats = bits.view(f"f{kind.byte_width}")
        floats[np.isnan(floats)] = np.nan
        floats += 0
    bits.sort()
    ends = np.flatnonzero(np.append(bits[1:] != bits[:-1], True))
    return _ValueCounts(arrays.to_arrow(bits[ends], kind=kind), np.diff(ends, prepend=-1))


def _in_buckets(chunks: list[pa.Array]) -> list[list[pa.Array]]:
    """By the sum of their bytes. A bucket's hash table fits the processor's cache. It empties `chunks`."""
    buckets: list[list[pa.Array]] = [[] for _ in range(_BUCKETS)]
    while chunks:
        chunk = chunks.pop()
        while chunks and len(chunk) < _SAMPLE:
            chunk = pa.concat_arrays([chunk, chunks.pop()])
        offsets = np.frombuffer(chunk.buffers()[1], np.int64, len(chunk) + 1, 8 * chunk.offset)
        data = np.frombuffer(chunk.buffers()[2] or b"", np.uint8, offsets[-1])
        sums, is_filled = np.zeros(len(chunk), np.uint8), offsets[1:] > offsets[:-1]
        sums[is_filled] = np.add.reduceat(data, offsets[:-1][is_filled], dtype=np.uint8) % _BUCKETS
        chunk = chunk.take(arrays.to_arrow(sums.argsort(kind="stable")))
        sizes = np.bincount(sums, minlength=_BUCKETS)
        for bucket, end, size in zip(buckets, sizes.cumsum().tolist(), sizes.tolist(), strict=True):
            bucket.append(chunk.slice(end - size, size))
    return buckets


def _added(parts: list[_ValueCounts]) -> _ValueCounts:
    """Not by `group_by`, which is many times slower on floats."""
    encoded = pa.concat_arrays([each.values for each in parts]).dictionary_encode()
    counts = np.concatenate([each.counts for each in parts])
    sums = np.bincount(arrays.numbers(encoded.indices, np.int32), counts)
    return _ValueCounts(encoded.dictionary, sums.astype(np.int64))


def _hashable(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    wider = {"text": pa.large_string(), "binary": pa.large_binary()}.get(type_name(column.type))
    return column.cast(pa.float32() if column.type == pa.float16() else wider or column.type)


def _commonest(values: pa.Array, counts: arrays.Numbers) -> list[dict[str, Any]]:
    """Of those that are as common, the least."""
    table = pa.Table.from_arrays([values, arrays.to_arrow(counts)], ["value", "count"])
    if len(counts) > _COMMONEST and (least := np.partition(counts, -_COMMONEST)[-_COMMONEST]) > 1:
        table = table.filter(arrays.to_arrow(counts >= least))
    top = pc.select_k_unstable(table, _COMMONEST, [("count", "descending"), ("value", "ascending")])
    return [row | {"value": _shown(row["value"])} for row in table.take(top).to_pylist()]


def _add_spread(result: ColumnStatistics, values: pa.Array, counts: arrays.Numbers) -> None:
    if result.type in TEMPORAL:
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    numbers = arrays.numbers(values.cast(pa.float64(), safe=False), np.float64)
    if not (finite := np.isfinite(numbers)).all():
        numbers, counts = numbers[finite], counts[finite]
    if len(numbers) and result.type in NUMERIC:
        result.mean = float((numbers * (counts / counts.sum())).sum())
    if len(numbers) and (span := numbers.max() / 2 - numbers.min() / 2):  # Halves cannot overflow.
        steps = ((numbers / 2 - numbers.min() / 2) / span * _BINS).astype(int).clip(0, _BINS - 1)
        result.histogram = np.bincount(steps, counts, _BINS).astype(int).tolist()


def _shown(value: Any) -> Any:
    """JSON has no infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
