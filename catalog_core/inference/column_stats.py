"""The statistics of one Arrow column of one batch, whether it holds cells or a format's own values."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, floats
from catalog_core.formats.arrays import type_name
from catalog_core.formats.cells import is_nameless
from catalog_core.formats.values import EXACT
from catalog_core.inference.arrow_cells import ArrowCells, all_of_kind
from catalog_core.inference.arrow_types import serialized, stored_as
from catalog_core.inference.cast import prepared
from catalog_core.inference.classify import ALWAYS, KindCounts, add_kinds, classify
from catalog_core.inference.file_stats import ColumnStats, ValueCount
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import NO_UNIT
from catalog_core.inference.timestamps import in_iso, is_all_digits
from catalog_core.model.types import NUMERIC

_ONE = ord("1")
_FLOAT_DIGITS = 17


def column_stats(
    field: pa.Field,
    column: pa.Array,
    options: ReadOptions,
    *,
    typed: bool,
    first: int = 0,
    lines: arrays.Numbers | Sequence[int] | None = None,
    earlier: ColumnStats | None = None,
) -> ColumnStats:
    """`typed` is `keeps_types`, and `first` its first row's number. `earlier` batches save some tests."""
    raw, (column, flavour, units) = column, prepared(field, column, options, typed=typed)
    if flavour is None and typed:
        is_beyond = column.type == pa.uint64() and (pc.max(column).as_py() or 0) >= 2**63
        return stored_as(column.type, len(column) - column.null_count, first, beyond_signed=is_beyond)
    seen = ColumnStats(nameless=is_nameless(field))
    if column is not raw and not column.equals(raw):
        seen.traits = ["respelt"]
    if column.null_count == len(column):
        return seen

    def counted(values: int, row: int) -> ValueCount:
        return ValueCount(values, 0, first + row, None if lines is None else int(lines[row]))

    if options.declared.get(field.name) in NUMERIC:
        seen.units = {unit: counted(*each) for unit, each in _units(column, units).items()}
    if earlier:
        seen.printed, seen.traits = earlier.printed, sorted({*seen.traits, *earlier.traits})
    if flavour is None:
        seen.kinds = {kind: counted(*each) for kind, each in _own_values(column, seen).items()}
        return seen
    counts = _cells(field.name, column, options, seen, is_code=bool(earlier and "007" in earlier.kinds))
    add_kinds(seen, ((kind, counted(*each)) for kind, each in counts.items()), flavour, options)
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
        seen.printed = ALWAYS  # Its type is fixed, whatever a float would do.
    if not date_format or wanted not in (None, "date", "datetime", "time"):
        return classify(ArrowCells(column), seen, thorough=wanted is not None)
    respelt = in_iso(column, date_format)
    counts = classify(ArrowCells(respelt), seen, thorough=wanted is not None)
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
    seen.whole_digits = len(f"{largest:.0f}") if np.isfinite(largest) else ALWAYS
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
