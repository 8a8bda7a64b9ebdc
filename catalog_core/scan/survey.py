"""Sorting one batch of a column's cells into kinds."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.scan.moments import read_moments
from catalog_core.scan.shapes import Shapes, shapes_of
from catalog_core.scan.spellings import moment_in, spelling_of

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
    kinds, strays = [], 0
    for shape in found.shapes:
        kinds.append(spelling_of(shape).kind)
        if (strays := strays + (kinds[-1] == "text")) > _STRAY_SHAPES and not thorough:
            return all_of_kind("prose", cells), {}
    doubts = {
        test for kind, shape in zip(kinds, found.shapes, strict=True) if (test := _test_for(kind, shape))
    }
    if _judge_moments in doubts and _are_iso(found, set(kinds)):
        doubts.remove(_judge_moments)
    if len(set(kinds)) == 1 and not doubts:
        return all_of_kind(kinds[0], cells), _digits(found.shapes, kinds)
    rows = _Rows(found, kinds)
    for test in doubts:
        test(rows)
    return rows.counts(), _digits(found.shapes, kinds)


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
    ends = offsets[: 4 * _PEEK + 1].tolist()
    words = [data[start:end] for start, end in pairwise(ends) if end > start][:_PEEK]
    shapes = (word[:500].tobytes().translate(_NINES).decode(errors="replace").strip() for word in words)
    return len(words) == _PEEK and all(spelling_of(shape).kind == "text" for shape in shapes)


def _digits(shapes: list[str], kinds: list[str]) -> dict[str, int]:
    most: dict[str, int] = {}
    for shape, kind in zip(shapes, kinds, strict=True):
        if kind in _MOMENTS:
            most |= {":": 9} if spelling_of(shape).nanos else {}
        elif kind[0] in "01":
            for mark in ".,":
                if mark in shape:
                    most[mark] = max(most.get(mark, 0), len(shape) - shape.rindex(mark) - 1)
    return most


class _Rows:
    """The kind of every cell, which tests of the values themselves may change."""

    def __init__(self, found: Shapes, kinds: list[str]) -> None:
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


def _test_for(kind: str, shape: str) -> Callable[[_Rows], None] | None:
    """A shape alone does not rule out 30 February, or a number that is too large."""
    if kind in _MOMENTS:
        return _judge_moments
    return _judge_integers if kind == "long" else _judge_exponents if _may_overflow(shape) else None


def _may_overflow(shape: str) -> bool:
    return (
        spelling_of(shape).kind in ("float", "1.5", "1,5")
        and len(shape.lower().partition("e")[2].lstrip("+-")) > 2
    )


def _judge_integers(rows: _Rows) -> None:
    chosen = rows.where(lambda shape: spelling_of(shape).kind == "long")
    cells, positions = rows.cells(chosen), np.flatnonzero(chosen)
    wide = cells.cast(pa.decimal128(19, 0))
    low, high = arrays.numbers(wide, np.dtype("2i8")).T  # The two halves of each 128-bit number.
    rows.set(positions[(high == low >> 63) & (np.abs(low.astype(float)) < _EXACT)], "integer")
    rows.set(positions[high != low >> 63], "digits")


def _judge_exponents(rows: _Rows) -> None:
    chosen = rows.where(_may_overflow)
    values = arrays.numbers(pc.replace_substring(rows.cells(chosen), ",", ".").cast(pa.float64()), np.float64)
    rows.set(np.flatnonzero(chosen)[np.isinf(values)], "text")


def _are_iso(found: Shapes, kinds: set[str]) -> bool:
    target = _MOMENTS.get("datetime" if kinds == {"date", "datetime"} else min(kinds))
    if target is None or not all(spelling_of(shape).iso for shape in found.shapes):
        return False
    try:
        found.cells.cast(target)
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
