"""The cells of an Arrow column, for classifying: their shapes, and the tests that look at values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, floats
from catalog_core.formats.values import EXACT
from catalog_core.inference.amounts import plain_numbers
from catalog_core.inference.classify import PADDED_FRACTION, TIMESTAMPS, KindCounts
from catalog_core.inference.dates import timestamp_in
from catalog_core.inference.file_stats import ColumnStats
from catalog_core.inference.patterns import CellPattern, pattern_of
from catalog_core.inference.timestamps import Timestamps, parse_timestamps

_ZERO, _NINE, _MINUS = b"09-"
_FEW = 500
_SHORT_DIGITS = 15
_ISO_TYPES = {"date": pa.date32(), "datetime": pa.timestamp("us"), "zoned": pa.timestamp("us", "UTC")}
_NANO_DAYS = 106_750
"""How far from 1970 a count of nanoseconds reaches."""


class _Shapes(NamedTuple):
    cells: pa.Array
    shapes: list[str]
    indices: pa.Array | None = None
    """Each cell's position in `shapes`, if that is known already."""


class ArrowCells:
    """See `Cells`."""

    def __init__(self, cells: pa.Array) -> None:
        self._cells = cells
        self._known: _Shapes | None = None  # Before Python 3.12, threads take turns in a `cached_property`.

    def __len__(self) -> int:
        return len(self._cells)

    def at(self, rows: Iterable[int]) -> Iterable[bytes]:
        offsets, data = arrays.layout(self._cells)
        return filter(None, (data[offsets[row] : offsets[row + 1]].tobytes() for row in rows))

    @property
    def _found(self) -> _Shapes:
        if self._known is None:
            self._known = _shapes(self._cells)
            if any(shape != shape.strip() for shape in self._known.shapes):
                self._known = _shapes(pc.utf8_trim_whitespace(self._cells))
        return self._known

    @property
    def trimmed(self) -> pa.Array:
        return self._found.cells

    @property
    def is_padded(self) -> bool:
        return self.trimmed is not self._cells

    @property
    def shapes(self) -> list[str]:
        return self._found.shapes

    @property
    def codes(self) -> arrays.Numbers:
        """Each cell's position in `shapes`, or one past the last for a null."""
        cells, shapes, indices = self._found
        if indices is None:
            indices = pc.index_in(_with_bytes(cells, _masked(cells)), arrays.texts(shapes))
        codes = arrays.numbers(indices, np.int32)
        return np.where(arrays.valid(indices), codes, len(shapes)) if indices.null_count else codes

    def timestamps(self, *, dayfirst: bool) -> Timestamps:
        return parse_timestamps(self.trimmed, self.shapes, self.codes, dayfirst=dayfirst)

    def all_of_kind(self, kind: str) -> KindCounts:
        return all_of_kind(kind, self._cells)

    def counts(self, seen: ColumnStats, tests: Sequence[str]) -> KindCounts:
        tested = _CellKinds(self)
        for name in tests:
            _TESTS[name](tested)
        seen.traits = [*{*seen.traits, *tested.traits}]
        return tested.counts()

    def has_padded_fraction(self) -> bool:
        parts = (self.trimmed.slice(0, _FEW), self.trimmed.slice(_FEW))  # One of the first mostly shows it.
        return any(pc.any(pc.match_substring_regex(each, PADDED_FRACTION)).as_py() for each in parts)

    def are_valid_iso(self, kind: str) -> bool:
        try:
            stamps = self.trimmed.cast(_ISO_TYPES[kind])
        except pa.ArrowInvalid:
            return False
        ticks = arrays.numbers(stamps, np.int32 if kind == "date" else np.int64)
        reach = _NANO_DAYS * (1 if kind == "date" else 86_400_000_000)
        return bool(-reach < ticks.min() and ticks.max() < reach)

    def digits_with_exponents(self) -> tuple[int, int]:
        patterns, codes = [*map(pattern_of, self.shapes), CellPattern("text")], self.codes
        sizes = [(each.exponent, each.whole_digits, dict(each.digits).get(".", 0)) for each in patterns]
        rows = np.flatnonzero(np.array([each.exponent != 0 for each in patterns]).take(codes))
        widths, before, after = np.array(sizes).T.take(codes[rows], 1)
        offsets, data = arrays.layout(self.trimmed)
        ends = offsets[rows + 1]
        places = ((data[ends - 1 - n].astype(int) - _ZERO) * (np.abs(widths) > n) * 10**n for n in range(3))
        powers = sum(places) * np.sign(widths)
        return int((before + powers).max()), int((after - powers).max())

    def printed_digits(self, mark: str, lengths: Mapping[str, int], known: int) -> int:
        def take(rows: arrays.Numbers) -> pa.Array:
            return plain_numbers(self.trimmed.take(arrays.to_arrow(rows)), mark)

        own = np.array([*(lengths.get(shape, 0) for shape in self.shapes), 0], np.int16)
        return floats.printed_digits(own.take(self.codes), take, known)


def all_of_kind(kind: str, column: pa.Array) -> KindCounts:
    values = len(column) - column.null_count
    first = int(arrays.valid(column).argmax()) if values and column.null_count else 0
    return {kind: (values, first)} if values else {}


def _shapes(cells: pa.Array) -> _Shapes:
    masked = _masked(cells)
    if len(cells) > _FEW and (shapes := _obvious_shapes(cells, masked)):
        return _Shapes(cells, shapes)
    encoded = _with_bytes(cells, masked).dictionary_encode()
    return _Shapes(cells, encoded.dictionary.to_pylist(), encoded.indices)


def _masked(cells: pa.Array) -> arrays.Numbers:
    """Their bytes, with a 9 for every digit but a leading zero."""
    offsets, data = arrays.layout(cells)
    masked = _NINE - data  # It wraps around, so only digits end up below ten.
    masked *= masked < 10
    masked += data
    firsts = offsets[: offsets.searchsorted(len(data))]
    leads = data.take(firsts)
    if (signs := leads == _MINUS).any():
        firsts = firsts + signs
        leads = data.take(firsts, mode="clip")
    masked.put(firsts.compress(leads == _ZERO), _ZERO, mode="clip")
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


class _CellKinds:
    """The kind of every cell of a batch, which the tests may change."""

    def __init__(self, found: ArrowCells) -> None:
        kinds = [pattern_of(shape).kind for shape in found.shapes]
        self.found = found
        self.traits: set[str] = set()
        self._codes = found.codes
        self._numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
        self._kinds = np.array([*map(self._numbers.get, kinds), 0], np.int8).take(self._codes)

    def where(self, test: Callable[[str], object]) -> arrays.Mask:
        """The cells whose shape passes."""
        passes: arrays.Mask = np.array([*(bool(test(shape)) for shape in self.found.shapes), False])
        return passes.take(self._codes)

    def values(self, chosen: arrays.Mask) -> pa.Array:
        return self.found.trimmed.filter(arrays.to_arrow(chosen))

    def mark(self, chosen: arrays.Numbers, kind: str) -> None:
        self._kinds[chosen] = self._numbers.setdefault(kind, len(self._numbers) + 1)

    def counts(self) -> dict[str, tuple[int, int]]:
        matches = ((kind, self._kinds == number) for kind, number in self._numbers.items())
        found = {kind: (int(np.count_nonzero(each)), int(each.argmax())) for kind, each in matches}
        return {kind: count for kind, count in found.items() if count[0]}


def _check_integers(cells: _CellKinds) -> None:
    chosen = cells.where(lambda shape: pattern_of(shape).kind == "long")
    wide, positions = cells.values(chosen).cast(pa.decimal128(19, 0)), np.flatnonzero(chosen)
    low, high = arrays.numbers(wide, np.dtype("2i8")).T  # The two halves of each 128-bit number.
    cells.mark(positions[(high == low >> 63) & (np.abs(low.astype(float)) < EXACT)], "integer")
    cells.mark(positions[high != low >> 63], "digits")


def _check_exponents(cells: _CellKinds) -> None:
    chosen = cells.where(lambda shape: abs(pattern_of(shape).exponent) > 2)
    values = pc.replace_substring(cells.values(chosen), ",", ".").cast(pa.float64())
    cells.mark(np.flatnonzero(chosen)[np.isinf(arrays.numbers(values, np.float64))], "text")


def _check_timestamps(cells: _CellKinds) -> None:
    """Where day and month could be swapped, the kind also says which orders the cell allows."""
    forms = {shape: (pattern_of(shape).kind, _swappable(shape)) for shape in cells.found.shapes}
    timestamps = cells.found.timestamps(dayfirst=True)
    day_first = month_first = timestamps.valid
    if any(mark for _, mark in forms.values()):
        month_first = cells.found.timestamps(dayfirst=False).valid
    valid = day_first | month_first
    found = {"nanos": timestamps.nanos % 1000 != 0, "distant": np.abs(timestamps.days) >= _NANO_DAYS}
    cells.traits |= {"irregular"} | {trait for trait, where in found.items() if (where & valid).any()}
    for kind, mark in {form for form in forms.values() if form[0] in TIMESTAMPS}:
        chosen = cells.where({shape: form == (kind, mark) for shape, form in forms.items()}.get)
        cells.mark(chosen & ~valid, "text")
        if mark:
            cells.mark(chosen & day_first & month_first, f"{kind} {'dotted' if mark == '.' else 'either'}")
            cells.mark(chosen & day_first & ~month_first, f"{kind} day-first")
            cells.mark(chosen & ~day_first & month_first, f"{kind} month-first")


def _swappable(shape: str) -> str | None:
    """The mark between day and month, if nothing in the shape says which is which."""
    parts = found.groupdict() if (found := timestamp_in(shape)) else {}
    return parts["mark"] if "first" in parts else None


_TESTS = {"exponents": _check_exponents, "integers": _check_integers, "timestamps": _check_timestamps}
