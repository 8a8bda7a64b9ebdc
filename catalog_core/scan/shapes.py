"""The shapes of a column's cells: `-12.50` has the shape `-99.99`, and `007` has `099`.

A column of any length has few shapes, so each is judged once, in plain Python.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays

_ZERO, _NINE, _MINUS = b"09-"
_FEW = 500
_SHORT_DIGITS = 15


class Shapes(NamedTuple):
    cells: pa.Array
    """Without the spaces around them."""
    shapes: list[str]
    """Every cell's shape is among these."""
    indices: pa.Array | None = None
    """Each cell's position in `shapes`, if that is known already."""

    def codes(self) -> arrays.Numbers:
        """Each cell's position in `shapes`, or one past the last for a null."""
        indices = self.indices
        if indices is None:
            indices = pc.index_in(_with_bytes(self.cells, _masked(self.cells)), arrays.texts(self.shapes))
        codes = arrays.numbers(indices, np.int32)
        return np.where(arrays.valid(indices), codes, len(self.shapes)) if indices.null_count else codes


def shapes_of(cells: pa.Array) -> Shapes:
    found = _shapes(cells)
    if any(shape != shape.strip() for shape in found.shapes):
        return _shapes(pc.utf8_trim_whitespace(cells))
    return found


def _shapes(cells: pa.Array) -> Shapes:
    masked = _masked(cells)
    if len(cells) > _FEW and (shapes := _obvious_shapes(cells, masked)):
        return Shapes(cells, shapes)
    encoded = _with_bytes(cells, masked).dictionary_encode()
    return Shapes(cells, encoded.dictionary.to_pylist(), encoded.indices)


def _masked(cells: pa.Array) -> arrays.Numbers:
    """Their bytes, with a 9 for every digit but a leading zero."""
    offsets, data = arrays.layout(cells)
    masked = _NINE - data  # It wraps around, so only digits end up below ten.
    masked *= masked < 10
    masked += data
    firsts = offsets[: offsets.searchsorted(len(data))]
    leads = data.take(firsts)
    masked[firsts[leads == _ZERO]] = _ZERO
    if len(seconds := firsts[leads == _MINUS]):
        seconds += 1
        masked[seconds[data.take(seconds, mode="clip") == _ZERO]] = _ZERO
    return masked


def _obvious_shapes(cells: pa.Array, masked: arrays.Numbers) -> list[str] | None:
    """Dates that all have one shape, and plain integers, need no hashing."""
    offsets, _ = arrays.layout(cells)
    lengths, masked = np.diff(offsets), masked[offsets[0] :]
    values, longest = len(cells) - cells.null_count, int(lengths.max())
    if not values or np.count_nonzero(lengths) != values:
        return None
    if len(masked) == values * longest and np.array_equal(masked[longest:], masked[:-longest]):
        return [masked[:longest].tobytes().decode()]
    if longest > _SHORT_DIGITS or masked.max() > _NINE or masked.min() < _ZERO:
        return None
    zeros = np.count_nonzero(masked == _ZERO)
    if zeros and zeros != np.count_nonzero(masked.take(offsets[:-1][lengths == 1] - offsets[0]) == _ZERO):
        return None  # Some lead other digits.
    return ["0", *("9" * length for length in range(1, longest + 1))]


def _with_bytes(cells: pa.Array, data: arrays.Numbers) -> pa.Array:
    buffers = [*cells.buffers()[:2], pa.py_buffer(data)]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, cells.null_count, cells.offset)
