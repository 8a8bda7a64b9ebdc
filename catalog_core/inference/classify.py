"""Classifying a batch of cells. Each is reduced to a shape, `-12.50` to `-99.99`, and a column has few."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, floats
from catalog_core.formats.arrays import type_name
from catalog_core.formats.cells import is_nameless
from catalog_core.formats.seam import PLAIN
from catalog_core.formats.values import EXACT
from catalog_core.inference.amounts import plain_numbers
from catalog_core.inference.arrow_types import serialized, stored_as
from catalog_core.inference.dates import Timestamps, in_iso, is_all_digits, parse_timestamps, timestamp_in
from catalog_core.inference.file_stats import ColumnStats, ValueCount, regrouped
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import NO_UNIT, NUMBERS, CellPattern, covering, fixed, pattern_of
from catalog_core.model.types import NUMERIC

KindCounts = dict[str, tuple[int, int]]
"""For each kind, how many cells are of it and the row of the first."""
_PEEKS = 6
_STRAY_SHAPES = 20
_NINES = bytes.maketrans(b"012345678", b"9" * 9)

_ZERO, _ONE, _NINE, _MINUS = b"019-"
_FEW = 500
_SHORT_DIGITS = 15
_FLOAT_DIGITS = 17
_ALWAYS = 1000
_WITH_COMMA = {kind for kind, (point, _) in NUMBERS.items() if not point}

_TIMESTAMPS = ("date", "datetime", "zoned", "time")
_ISO_TYPES = {"date": pa.date32(), "datetime": pa.timestamp("us"), "zoned": pa.timestamp("us", "UTC")}
_NANO_DAYS = 106_750
"""How far from 1970 a count of nanoseconds reaches."""


def classify(cells: pa.Array, seen: ColumnStats, *, thorough: bool) -> KindCounts:
    """It also fills in the rest of `seen`. Unless `thorough`, what is plainly words counts as `prose`."""
    if not thorough and _is_words_throughout(cells):
        return all_of_kind("prose", cells)
    found = shapes_of(cells)
    if not thorough and len(found.shapes) > _STRAY_SHAPES and _are_many_words(found.shapes):
        return all_of_kind("prose", cells)
    patterns = frozenset(map(pattern_of, found.shapes))
    if found.cells is not cells:
        seen.traits = sorted({*seen.traits, "irregular"})
    kinds = {each.kind for each in patterns}
    widest = covering(patterns)
    _measure_numbers(found, patterns, widest, seen)
    if "1,5" in kinds and "no list" not in seen.traits and _has_padded_fraction(found.cells):
        seen.traits.append("no list")
    tests = [_check_exponents] if widest.exponent > 2 else []
    if "long" in kinds:
        tests.append(_check_integers)
    if not kinds.isdisjoint(_TIMESTAMPS) and not _are_valid_iso(found.cells, patterns):
        tests.append(_check_timestamps)
    if len(kinds) == 1 and not tests:
        return all_of_kind(kinds.pop(), cells)
    tested = _CellKinds(found)
    for test in tests:
        test(tested)
    seen.traits = sorted({*seen.traits, *tested.traits})
    return tested.counts()


def _measure_numbers(
    found: Shapes, patterns: frozenset[CellPattern], widest: CellPattern, seen: ColumnStats
) -> None:
    """What decides between float, decimal and text, and what a decimal would need to hold them."""
    seen.digits, seen.whole_digits = dict(widest.digits), widest.whole_digits
    if widest.traits:
        seen.traits = sorted({*seen.traits, *widest.traits})
    if widest.exponent:
        _apply_exponents(found, seen)
    if (widest.length > floats.SAFE_DIGITS or widest.exponent > 2) and "rounded" not in seen.traits:
        try:
            _require_floats(found, patterns, seen)
        except floats.Rounded:
            seen.traits.append("rounded")


def _has_padded_fraction(cells: pa.Array) -> bool:
    """As in 1,05. One of the first cells mostly shows it."""
    parts = (cells.slice(0, _FEW), cells.slice(_FEW))
    return any(pc.any(pc.match_substring_regex(each, r",0\d")).as_py() for each in parts)


def _apply_exponents(found: Shapes, seen: ColumnStats) -> None:
    """They move the mark, and so change what a decimal needs to hold the numbers."""
    patterns, codes = [*map(pattern_of, found.shapes), CellPattern("text")], found.codes()
    sizes = [(each.exponent, each.whole_digits, dict(each.digits).get(".", 0)) for each in patterns]
    rows = np.flatnonzero(np.array([each.exponent != 0 for each in patterns]).take(codes))
    widths, before, after = np.array(sizes).T.take(codes[rows], 1)
    offsets, data = arrays.layout(found.cells)
    ends = offsets[rows + 1]
    places = ((data[ends - 1 - n].astype(int) - _ZERO) * (np.abs(widths) > n) * 10**n for n in range(3))
    powers = sum(places) * np.sign(widths)
    seen.whole_digits = max(seen.whole_digits, int((before + powers).max()))
    plain = dict(sorted(pair for each in patterns if not each.exponent for pair in each.digits))
    seen.digits = {mark: max(plain.get(mark, 0), int((after - powers).max())) for mark in ".,"}


def _require_floats(found: Shapes, patterns: frozenset[CellPattern], seen: ColumnStats) -> None:
    def length(pattern: CellPattern) -> int:
        """One that may be too small for a float is always tested."""
        return _ALWAYS if pattern.exponent < -2 else pattern.length

    long = [each for each in patterns if length(each) > max(floats.SAFE_DIGITS, seen.printed)]
    for mark in {_mark_of(each) for each in long}:
        own = [length(each) * (_mark_of(each) == mark) for each in map(pattern_of, found.shapes)]
        lengths = np.array([*own, 0], np.int16).take(found.codes())
        seen.printed = floats.printed_digits(lengths, partial(_numbers_at, found.cells, mark), seen.printed)


def _mark_of(pattern: CellPattern) -> str:
    return "," if pattern.kind in _WITH_COMMA else "."


def _numbers_at(cells: pa.Array, mark: str, rows: arrays.Numbers) -> pa.Array:
    return plain_numbers(cells.take(arrays.to_arrow(rows)), mark)


def all_of_kind(kind: str, column: pa.Array) -> KindCounts:
    values = len(column) - column.null_count
    first = int(arrays.valid(column).argmax()) if values and column.null_count else 0
    return {kind: (values, first)} if values else {}


def _is_words_throughout(cells: pa.Array) -> bool:
    """By a few cells from all over the batch. One word makes a column text, so only a note could be lost."""
    offsets, data = arrays.layout(cells)
    words = 0
    for row in range(0, len(cells), len(cells) // _PEEKS) if len(cells) > 4 * _PEEKS else ():
        if word := data[offsets[row] : offsets[row + 1]].tobytes():
            if pattern_of(word.translate(_NINES).decode().strip()).kind != "text":
                return False
            words += 1
    return words * 2 >= _PEEKS


def _are_many_words(shapes: list[str]) -> bool:
    words = (shape for shape in shapes if pattern_of(shape).kind == "text")
    return next(islice(words, _STRAY_SHAPES, None), None) is not None


class Shapes(NamedTuple):
    cells: pa.Array
    """Without the spaces around them."""
    shapes: list[str]
    """Every cell's shape is among these."""
    indices: pa.Array | None = None
    """Each cell's position in `shapes`, if that is known already."""

    def timestamps(self, *, dayfirst: bool) -> Timestamps:
        return parse_timestamps(self.cells, self.shapes, self.codes(), dayfirst=dayfirst)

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


class _CellKinds:
    """The kind of every cell of a batch, which the tests may change."""

    def __init__(self, found: Shapes) -> None:
        kinds = [pattern_of(shape).kind for shape in found.shapes]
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


def _are_valid_iso(cells: pa.Array, patterns: frozenset[CellPattern]) -> bool:
    """The quick way to check the usual column of dates."""
    if not all(each.iso for each in patterns):
        return False
    kind = max(each.kind for each in patterns)
    try:
        ticks = arrays.numbers(cells.cast(_ISO_TYPES[kind]), np.int32 if kind == "date" else np.int64)
    except pa.ArrowInvalid:
        return False
    reach = _NANO_DAYS * (1 if kind == "date" else 86_400_000_000)
    return bool(-reach < ticks.min() and ticks.max() < reach)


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
    for kind, mark in {form for form in forms.values() if form[0] in _TIMESTAMPS}:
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


def column_stats(
    field: pa.Field,
    column: pa.Array,
    flavour: bytes | None,
    units: pa.Array | None,
    options: ReadOptions,
    typed: bool,
    first: int,
    lines: arrays.Numbers | None,
    earlier: ColumnStats | None = None,
) -> ColumnStats:
    """`column`, `flavour` and `units` are as `prepared` gives them. `earlier` batches save some tests."""
    if flavour is None and typed:
        is_beyond = column.type == pa.uint64() and (pc.max(column).as_py() or 0) >= 2**63
        return stored_as(column.type, len(column) - column.null_count, first, beyond_signed=is_beyond)
    seen = ColumnStats(nameless=is_nameless(field))
    if column.null_count == len(column):
        return seen

    def counted(values: int, row: int) -> ValueCount:
        return ValueCount(values, 0, first + row, None if lines is None else int(lines[row]))

    if options.declared.get(field.name) in NUMERIC:
        seen.units = {unit: counted(*each) for unit, each in _units(column, units).items()}
    if earlier:
        seen.printed, seen.traits = earlier.printed, [*earlier.traits]
    if flavour is None:
        seen.kinds = {kind: counted(*each) for kind, each in _own_values(column, seen).items()}
        return seen
    counts = _cells(field.name, column, options, seen, is_code=bool(earlier and "007" in earlier.kinds))
    seen.kinds = regrouped((fixed(kind, flavour, options), counted(*each)) for kind, each in counts.items())
    if mark := "." if flavour == PLAIN else options.mark:
        seen.digits = seen.digits_after(mark)
    if flavour == PLAIN and "bare exponent" in seen.traits:
        seen.traits.remove("bare exponent")  # The format says that it is a number.
    return seen


def _units(column: pa.Array, units: pa.Array | None) -> KindCounts:
    if units is not None:
        rows = {
            unit.as_py(): pc.indices_nonzero(pc.equal(units, unit)) for unit in units.unique().drop_null()
        }
        return {unit: (len(each), each[0].as_py()) for unit, each in rows.items()}
    if column.type == pa.string():
        has_number = bool(((arrays.layout(column)[1] - _ONE) < 9).any())  # It wraps around.
    else:
        has_number = type_name(column.type) in NUMERIC and pc.any(column.cast(pa.bool_())).as_py()
    return all_of_kind(NO_UNIT, column) if has_number else {}


def _cells(name: str, column: pa.Array, options: ReadOptions, seen: ColumnStats, is_code: bool) -> KindCounts:
    wanted, date_format = options.wanted(name), options.option("date_format", name)
    if wanted == "text" or (is_code and not wanted):
        return all_of_kind("prose", column)
    if wanted in NUMERIC:
        seen.printed = _ALWAYS  # Its type is settled, whatever a float would do.
    if not date_format or wanted not in (None, "date", "datetime", "time"):
        return classify(column, seen, thorough=wanted is not None)
    respelt = in_iso(column, date_format)
    counts = classify(respelt, seen, thorough=wanted is not None)
    if date_format.startswith("%Y") and is_all_digits(date_format) and not respelt.equals(column):
        seen.traits.append("digits")
    return counts


def _own_values(column: pa.Array, seen: ColumnStats) -> KindCounts:
    """A format's own numbers, booleans, lists and objects."""
    counts = all_of_kind(type_name(column.type), column)
    if column.type not in (pa.int64(), pa.float64()):
        seen.stored = [] if "boolean" in counts else [serialized(column.type)]
        return counts
    is_float = column.type == pa.float64()
    values = arrays.numbers(column, "f8" if is_float else "i8")
    sizes = np.abs(values[arrays.valid(column)] if column.null_count else values, dtype=float)
    # Bounds are enough, in case a number elsewhere makes the column decimal.
    largest = np.fmax.reduce(sizes, initial=0)
    seen.whole_digits = len(f"{largest:.0f}") if np.isfinite(largest) else _ALWAYS
    if is_float:
        least = sizes.min(where=sizes > 0, initial=1)
        is_short = largest < 1e9 and np.array_equal(sizes.round(6), sizes)
        after = 6 if is_short else _FLOAT_DIGITS - 1 - math.floor(math.log10(least))
        seen.digits = dict.fromkeys(".,", after)
    elif largest >= EXACT and (long := ((values > EXACT) | (values < -EXACT)) & arrays.valid(column)).any():
        spelt = map(str, values[long])
        if "rounded" not in seen.traits and any(map(floats.would_round, spelt)):
            seen.traits.append("rounded")
        return {"long": (counts["integer"][0], int(long.argmax()))}
    return counts
