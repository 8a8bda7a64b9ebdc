"""Arrow arrays to and from NumPy and Python. pyarrow's own calls for this import pandas, which is slow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from pyarrow import types

Numbers = NDArray[Any]
Mask = NDArray[np.bool_]

_NAMES = (
    ("text", (types.is_string, types.is_large_string, types.is_string_view)),
    ("integer", (types.is_integer,)),
    ("float", (types.is_floating,)),
    ("boolean", (types.is_boolean,)),
    ("decimal", (types.is_decimal,)),
    ("date", (types.is_date,)),
    ("time", (types.is_time,)),
    ("datetime", (types.is_timestamp,)),
    ("binary", (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)),
    ("struct", (types.is_struct, types.is_map)),
    ("list", (types.is_list, types.is_large_list, types.is_fixed_size_list, types.is_list_view)),
    ("empty", (types.is_null,)),
)


def to_arrow(values: Numbers, known: Mask | None = None, kind: pa.DataType | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    kind = kind or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None if known is None else _bits(known), data])


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [value.encode(errors="replace") if value else b"" for value in values]
    offsets = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, encoded), np.int32, len(values)), out=offsets[1:])
    buffers = [_bits(present(values)), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def text(value: str | None) -> pa.Scalar:
    return texts([value])[0]


def present(values: Sequence[Any]) -> Mask:
    return np.array([value is not None for value in values], bool)


def numbers(array: pa.Array, dtype: DTypeLike) -> Numbers:
    """A view of a fixed-width array. What stands in the place of a null is arbitrary."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def valid(array: pa.Array) -> Mask:
    """Which values are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def layout(strings: pa.Array) -> tuple[Numbers, Numbers]:
    """A string array's offsets, and the bytes that they point into."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int32, len(strings) + 1, strings.offset * 4)
    return starts, np.frombuffer(data or b"", np.uint8, starts[-1])


def positions(flags: Mask) -> Numbers:
    """As `np.flatnonzero`, which is slow where about one in a hundred is set. So empty stretches go first."""
    whole = len(flags) & ~7
    words = flags[:whole].view(np.uint64)
    filled = np.flatnonzero(words != 0)
    inside = np.flatnonzero(words.take(filled).view(bool))
    found = (filled.take(inside >> 3) << 3) | (inside & 7)
    return np.concatenate([found, whole + np.flatnonzero(flags[whole:])])


def _bits(flags: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def type_name(kind: pa.DataType) -> str:
    if types.is_dictionary(kind):
        kind = kind.value_type
    return next((name for name, tests in _NAMES if any(test(kind) for test in tests)), "other")
