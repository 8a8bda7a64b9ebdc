"""The shapes of a column's cells: `-12.50` has the shape `-99.99`, and `007` has `099`.

A column of any length has few shapes, so each is judged once, in plain Python.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays

_ZERO, _NINE, _MINUS = b"09-"


class Shapes(NamedTuple):
    cells: pa.Array
    """Without the spaces around them."""
    shapes: list[str]
    indices: pa.Array
    """Each cell's position in `shapes`."""

    def codes(self) -> arrays.Numbers:
        """As `indices`, with one past the last shape for a null."""
        codes = arrays.numbers(self.indices, np.int32)
        if self.indices.null_count:
            return np.where(arrays.valid(self.indices), codes, len(self.shapes))
        return codes


def shapes_of(cells: pa.Array) -> Shapes:
    found = _shapes(cells)
    if any(shape != shape.strip() for shape in found.shapes):
        return _shapes(pc.utf8_trim_whitespace(cells))
    return found


def _shapes(cells: pa.Array) -> Shapes:
    offsets, data = arrays.layout(cells)
    gaps = _NINE - data  # It wraps around, so only digits end up below ten.
    gaps *= gaps < 10
    masked = gaps + data
    firsts = offsets[: offsets.searchsorted(len(data))]
    leads = data.take(firsts)
    masked[firsts[leads == _ZERO]] = _ZERO
    if len(seconds := firsts[leads == _MINUS]):
        seconds += 1
        masked[seconds[data.take(seconds, mode="clip") == _ZERO]] = _ZERO
    buffers = [*cells.buffers()[:2], pa.py_buffer(masked)]
    encoded = pa.Array.from_buffers(
        cells.type, len(cells), buffers, cells.null_count, cells.offset
    ).dictionary_encode()
    return Shapes(cells, encoded.dictionary.to_pylist(), encoded.indices)
