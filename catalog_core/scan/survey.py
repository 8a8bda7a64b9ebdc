"""Sorting one batch of a column's cells into kinds."""

from collections.abc import Callable
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.scan.moments import read_moments
from catalog_core.scan.shapes import Shapes, shapes_of
from catalog_core.scan.spellings import Spelling, moment_in, spelling_of

Counts = dict[str, tuple[int, int]]
"""For each kind, how many cells are of it and the row of the first."""

_PEEK = 4
_STRAY_SHAPES = 20
_MOMENTS = {
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
    "time": None,
}
_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_EXACT = 2**53


def survey(cells: pa.Array, *, thorough: bool) -> tuple[Counts, dict[str, int]]:
    """The counts, and `Seen.digits`. Unless `thorough`, what is plainly words is counted as `prose`."""
    if not thorough and _starts_with_words(cells):
        return all_of_kind("prose", cells), {}
    found = shapes_of(cells)
    if not thorough and len(found.shapes) > _STRAY_SHAPES and _are_many_words(found.shapes):
        return all_of_kind("prose", cells), {}
    spellings = {*map(spelling_of, found.shapes)}
    kinds = {each.kind for each in spellings}
    tests = [_judge_exponents] if any(each.may_overflow for each in spellings) else []
    if "long" in kinds:
        tests.append(_judge_integers)
    if not kinds.isdisjoint(_MOMENTS) and not _are_valid_iso(found.cells, spellings):
        tests.append(_judge_moments)
    digits = dict(sorted(pair for each in spellings for pair in each.digits))  # The greatest stays.
    if len(kinds) == 1 and not tests:
        return all_of_kind(kinds.pop(), cells), digits
    rows = _Rows(found)
    for test in tests:  # A shape alone does not rule out 30 February, or a number that is too large.
        test(rows)
    return rows.counts(), digits


def all_of_kind(kind: str, column: pa.Array) -> Counts:
    values = len(column) - column.null_count
    first = int(arrays.valid(column).argmax()) if values and column.null_count else 0
    return {kind: (values, first)} if values else {}


def is_long(integers: pa.Array) -> arrays.Mask:
    values = arrays.numbers(integers, np.int64)
    long: arrays.Mask = ((values > _EXACT) | (values < -_EXACT)) & arrays.valid(integers)
    return long


def _starts_with_words(cells: pa.Array) -> bool:
    offsets, data = arrays.layout(cells)
    words = 0
    for start, end in pairwise(offsets[: 4 * _PEEK].tolist()):
        if end > start:
            shape = data[start:end].tobytes().translate(_NINES).decode()
            if spelling_of(shape.strip()).kind != "text":
                return False
            if (words := words + 1) == _PEEK:
                return True
    return False


def _are_many_words(shapes: list[str]) -> bool:
    words = (shape for shape in shapes if spelling_of(shape).kind == "text")
    return next(islice(words, _STRAY_SHAPES, None), None) is not None


class _Rows:
    """The kind of every cell, which tests of the values themselves may change."""

    def __init__(self, found: Shapes) -> None:
        kinds = [spelling_of(shape).kind for shape in found.shapes]
        self.found = found
        self.codes = found.codes()
        self._numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
        self._kinds = np.array([*map(self._numbers.get, kinds), 0], np.int8).take(self.codes)

    def where(self, test: Callable[[str], object]) -> arrays.Mask:
        """The cells whose shape passes."""
        passes: arrays.Mask = np.array([*(bool(test(shape)) for shape in self.found.shapes), False])
        return passes.take(self.codes)

    def cells(self, chosen: arrays.Mask) -> pa.Array:
        return self.found.cells.filter(arrays.to_arrow(chosen))

    def set(self, chosen: arrays.Numbers, kind: str) -> None:
        self._kinds[chosen] = self._numbers.setdefault(kind, len(self._numbers) + 1)

    def counts(self) -> Counts:
        matches = ((kind, self._kinds == number) for kind, number in self._numbers.items())
        found = {kind: (int(np.count_nonzero(each)), int(each.argmax())) for kind, each in matches}
        return {kind: count for kind, count in found.items() if count[0]}


def _judge_integers(rows: _Rows) -> None:
    chosen = rows.where(lambda shape: spelling_of(shape).kind == "long")
    cells, positions = rows.cells(chosen), np.flatnonzero(chosen)
    wide = cells.cast(pa.decimal128(19, 0))
    low, high = arrays.numbers(wide, np.dtype("2i8")).T  # The two halves of each 128-bit number.
    rows.set(positions[(high == low >> 63) & (np.abs(low.astype(float)) < _EXACT)], "integer")
    rows.set(positions[high != low >> 63], "digits")


def _judge_exponents(rows: _Rows) -> None:
    chosen = rows.where(lambda shape: spelling_of(shape).may_overflow)
    values = arrays.numbers(pc.replace_substring(rows.cells(chosen), ",", ".").cast(pa.float64()), np.float64)
    rows.set(np.flatnonzero(chosen)[np.isinf(values)], "text")


def _are_valid_iso(cells: pa.Array, spellings: set[Spelling]) -> bool:
    """The quick way, for the usual column."""
    if not all(each.iso for each in spellings):
        return False
    target = _MOMENTS[max(each.kind for each in spellings)]
    try:
        cells.cast(target)
    except pa.ArrowInvalid:
        return False
    return True


def _judge_moments(rows: _Rows) -> None:
    """Where day and month could be swapped, the kind also says which orders the cell allows."""
    day_first = read_moments(rows.found, dayfirst=True).valid
    month_first = day_first
    if marks := {_swappable(shape) for shape in rows.found.shapes} - {None}:
        month_first = read_moments(rows.found, dayfirst=False).valid
    for kind, mark in {(spelling_of(shape).kind, _swappable(shape)) for shape in rows.found.shapes}:
        if kind in _MOMENTS:
            chosen = rows.where(lambda shape: (spelling_of(shape).kind, _swappable(shape)) == (kind, mark))  # noqa: B023
            rows.set(chosen & ~day_first & ~month_first, "text")
            if mark in marks:
                rows.set(chosen & day_first & month_first, f"{kind} {'dotted' if mark == '.' else 'either'}")
                rows.set(chosen & day_first & ~month_first, f"{kind} day-first")
                rows.set(chosen & ~day_first & month_first, f"{kind} month-first")


def _swappable(shape: str) -> str | None:
    """The mark between day and month, if nothing in the shape says which is which."""
    parts = found.groupdict() if (found := moment_in(shape)) else {}
    return parts["mark"] if "first" in parts else None
