"""Keeping the digits of JSON numbers that a float would round."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from catalog_core.formats import arrays, floats
from catalog_core.formats.values import LongNumber

_POINT, _ZERO, _NINE, _COLON, _E, _QUOTE, _PLUS, _MINUS = b'.09:e"+-'
_WORD = 8
_LEADING_ONES = np.array([_WORD - (255 - byte).bit_length() for byte in range(256)])
_TRAILING_ONES = np.array([(byte ^ (byte + 1)).bit_length() - 1 for byte in range(256)])
_BEFORE_A_NUMBER = np.isin(np.arange(256), list(b":,[- \t\r\n"))
# Short numbers beyond a float's range. A pattern that starts with two fixed bytes is searched for quickly.
_TINY = [re.compile(letter + rb"-[3-9]\d\d(?![\w\"-])") for letter in (b"e", b"E")]
_HUGE = re.compile(rb"[eE]\+?[3-9]\d\d(?![\w\"-])")


def _constant(word: str) -> float | None:
    return None if word == "NaN" else float(word)


def _number(text: str) -> Any:
    return LongNumber(text) if floats.would_round(text) else float(text)


DECODER = json.JSONDecoder(parse_constant=_constant)
EXACT_DECODER = json.JSONDecoder(parse_constant=_constant, parse_float=_number)
"""Slower, and so only for the text that needs it."""


class NumberScreen:
    """Looks through one file's text in bulk, without parsing it."""

    def __init__(self) -> None:
        self._printed: dict[int, int] = {}
        """As `printed_digits` gives it, by the last bytes of a key."""

    def decoder(self, text: bytes) -> json.JSONDecoder:
        return EXACT_DECODER if self.may_round(text) or _HUGE.search(text) else DECODER

    def may_round(self, text: bytes) -> bool:
        if any(each.search(text) for each in _TINY):
            return True
        data = np.frombuffer(b"".join([b" " * _WORD, b":", text, b" " * 2 * _WORD]), np.uint8)
        starts, ends, lengths = _long_numbers(data)
        if not len(starts):
            return False
        offsets = np.stack([starts, ends], 1).astype(np.int32)
        spans = pa.Array.from_buffers(
            pa.string(), offsets.size - 1, [None, *map(pa.py_buffer, (offsets, data))]
        )

        def take(rows: arrays.Numbers) -> pa.Array:
            return spans.take(arrays.to_arrow(2 * rows))

        keys = _keys(data, starts)
        try:
            for key, count in zip(
                *(each.tolist() for each in np.unique(keys, return_counts=True)), strict=True
            ):
                if count > floats.SAMPLE:
                    own = keys == key
                    self._printed[key] = floats.printed_digits(lengths * own, take, self._printed.get(key, 0))
                    lengths[own] = 0
            if lengths.any():
                floats.require_floats(take(np.flatnonzero(lengths)))
        except (floats.Rounded, pa.ArrowInvalid):  # What is no number stands in a string, or is a fault.
            return True
        return False


def _long_numbers(data: arrays.Numbers) -> tuple[arrays.Numbers, arrays.Numbers, arrays.Numbers]:
    """Where each long number that is no integer starts and ends, and its digits."""
    # A bit for each digit or point, and for the slash that lies between them. A long number fills a byte.
    bits = np.packbits(data - _POINT <= _NINE - _POINT)
    full = bits == 255
    first, after = (np.flatnonzero(full[1:] != full[:-1]) + 1).reshape(-1, 2).T
    starts, ends = _WORD * first - _TRAILING_ONES[bits[first - 1]], _WORD * after + _LEADING_ONES[bits[after]]
    if not (is_long := ends - starts > floats.SAFE_DIGITS).any():
        return (starts[:0],) * 3
    starts, ends = starts[is_long], ends[is_long]
    points = np.append(np.flatnonzero(data == _POINT), len(data))
    has_point = points[points.searchsorted(starts)] < ends
    lengths = ends - starts - has_point - (data[starts] == _ZERO)
    if (has_exponent := data[ends] | 32 == _E).any():
        ends += has_exponent
        ends += has_exponent & np.isin(data[ends], (_PLUS, _MINUS))
        for _ in range(3):
            ends += has_exponent & (data[ends] - _ZERO < 10)
    kept = (has_point | has_exponent) & _BEFORE_A_NUMBER[data[starts - 1]] & (lengths > floats.SAFE_DIGITS)
    return starts[kept], ends[kept], lengths[kept]


def _keys(data: arrays.Numbers, starts: arrays.Numbers) -> arrays.Numbers:
    """The last bytes of the key that each number follows."""
    colons = np.flatnonzero(data == _COLON)
    words = np.ndarray(len(data) - _WORD + 1, "<u8", data, strides=(1,))
    keys: arrays.Numbers = words[colons[colons.searchsorted(starts) - 1] - _WORD]
    for shift in range(0, 48, 8):  # Leave out what stands before a short key.
        keys = np.where((keys >> shift) & 255 == _QUOTE, keys >> shift << shift, keys)
    return keys
