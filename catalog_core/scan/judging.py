"""Tests of the values themselves, where a shape does not rule out 30 February or too large a number."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.formats.values import EXACT
from catalog_core.scan.moments import read_moments
from catalog_core.scan.shapes import Shapes
from catalog_core.scan.spellings import Spelling, moment_in, spelling_of

MOMENTS = ("date", "datetime", "zoned", "time")
_ISO_TYPES = {"date": pa.date32(), "datetime": pa.timestamp("us"), "zoned": pa.timestamp("us", "UTC")}
_NANO_DAYS = 106_750
"""How far from 1970 a count of nanoseconds reaches."""


class Cells:
    """The kind of every cell of a batch, which the tests may change."""

    def __init__(self, found: Shapes) -> None:
        kinds = [spelling_of(shape).kind for shape in found.shapes]
        self.found = found
        self.traits: set[str] = set()
        self._codes = found.codes()
        self._numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
        self._kinds = np.array([*map(self._numbers.get, kinds), 0], np.int8).take(self._codes)

    def where(self, test: Callable[[str], object]) -> arrays.Mask:
        """The cells whose shape passes."""
        passes: arrays.Mask = np.array([*(bool(test(shape)) for shape in self.found.shapes), False])
        return passes.take(self._codes)

    def values(self, chosen: arrays.Mask) -> pa.Array:
        return self.found.cells.filter(arrays.to_arrow(chosen))

    def mark(self, chosen: arrays.Numbers, kind: str) -> None:
        self._kinds[chosen] = self._numbers.setdefault(kind, len(self._numbers) + 1)

    def counts(self) -> dict[str, tuple[int, int]]:
        matches = ((kind, self._kinds == number) for kind, number in self._numbers.items())
        found = {kind: (int(np.count_nonzero(each)), int(each.argmax())) for kind, each in matches}
        return {kind: count for kind, count in found.items() if count[0]}


def judge_integers(cells: Cells) -> None:
    chosen = cells.where(lambda shape: spelling_of(shape).kind == "long")
    wide, positions = cells.values(chosen).cast(pa.decimal128(19, 0)), np.flatnonzero(chosen)
    low, high = arrays.numbers(wide, np.dtype("2i8")).T  # The two halves of each 128-bit number.
    cells.mark(positions[(high == low >> 63) & (np.abs(low.astype(float)) < EXACT)], "integer")
    cells.mark(positions[high != low >> 63], "digits")


def judge_exponents(cells: Cells) -> None:
    chosen = cells.where(lambda shape: spelling_of(shape).may_overflow)
    floats = pc.replace_substring(cells.values(chosen), ",", ".").cast(pa.float64())
    cells.mark(np.flatnonzero(chosen)[np.isinf(arrays.numbers(floats, np.float64))], "text")


def are_valid_iso(cells: pa.Array, spellings: set[Spelling]) -> bool:
    """The quick way to judge the usual column of dates."""
    if not all(each.iso for each in spellings):
        return False
    kind = max(each.kind for each in spellings)
    try:
        ticks = arrays.numbers(cells.cast(_ISO_TYPES[kind]), np.int32 if kind == "date" else np.int64)
    except pa.ArrowInvalid:
        return False
    reach = _NANO_DAYS * (1 if kind == "date" else 86_400_000_000)
    return bool(-reach < ticks.min() and ticks.max() < reach)


def judge_moments(cells: Cells) -> None:
    """Where day and month could be swapped, the kind also says which orders the cell allows."""
    forms = {shape: (spelling_of(shape).kind, _swappable(shape)) for shape in cells.found.shapes}
    moments = read_moments(cells.found, dayfirst=True)
    day_first = month_first = moments.valid
    if any(mark for _, mark in forms.values()):
        month_first = read_moments(cells.found, dayfirst=False).valid
    valid = day_first | month_first
    found = {"nanos": moments.nanos % 1000 != 0, "distant": np.abs(moments.days) >= _NANO_DAYS}
    cells.traits |= {trait for trait, where in found.items() if (where & valid).any()}
    for kind, mark in {form for form in forms.values() if form[0] in MOMENTS}:
        chosen = cells.where({shape: form == (kind, mark) for shape, form in forms.items()}.get)
        cells.mark(chosen & ~valid, "text")
        if mark:
            cells.mark(chosen & day_first & month_first, f"{kind} {'dotted' if mark == '.' else 'either'}")
            cells.mark(chosen & day_first & ~month_first, f"{kind} day-first")
            cells.mark(chosen & ~day_first & month_first, f"{kind} month-first")


def _swappable(shape: str) -> str | None:
    """The mark between day and month, if nothing in the shape says which is which."""
    parts = found.groupdict() if (found := moment_in(shape)) else {}
    return parts["mark"] if "first" in parts else None
