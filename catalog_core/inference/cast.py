"""Casting raw columns: applying `na_values` and declared types, and converting to the inferred type."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells, values
from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import PLAIN
from catalog_core.inference.amounts import amounts_in, plain_numbers
from catalog_core.inference.arrow_cells import ArrowCells
from catalog_core.inference.options import ReadColumn, ReadOptions
from catalog_core.inference.patterns import NULL_WORDS
from catalog_core.inference.timestamps import in_iso
from catalog_core.model.types import NUMERIC

_TRUTHS = {"true": "1|y|yes|t", "false": "0|n|no|f"}
_WHOLE = re.compile(r"(-?\d+)(\.0*)?")


class PreparedColumn(NamedTuple):
    column: pa.Array
    flavour: bytes | None
    """Of its cells; None if it keeps its type."""
    units: pa.Array | None = None
    """What was taken off a declared number, as in `Amounts`."""


def prepared(field: pa.Field, column: pa.Array, options: ReadOptions, *, typed: bool) -> PreparedColumn:
    """`typed` is `keeps_types`."""
    flavour, declared = cells.flavour_of(field), options.declared.get(field.name)
    kind = "text" if flavour else type_name(column.type)
    if flavour is None and (typed or kind not in ("boolean", "integer", "float")):
        return PreparedColumn(column, None)
    if absent := options.option("na_values", field.name):
        column = _without(column, absent if isinstance(absent, list) else [absent])
    if flavour is None:
        if declared in (None, kind) and options.wanted(field.name) != "decimal":
            return PreparedColumn(column, None)
        column, flavour = column.cast(pa.string()), PLAIN
    units = None
    if declared in NUMERIC and (amounts := amounts_in(column)):
        column, units = amounts
    if declared == "boolean":
        for truth, patterns in _TRUTHS.items():
            column = pc.replace_substring_regex(column, rf"(?i)^\s*(?:{patterns})\s*$", truth)
    elif declared == "integer" and _has_mark(column):  # pandas writes 12.0 in a column with gaps.
        column = pc.replace_substring_regex(column, r"^(\s*-?\d(?:[\d.,]*\d)?)[.,]00?\s*$", r"\1")
    return PreparedColumn(column, flavour, units)


def _without(column: pa.Array, absent: list[object]) -> pa.Array:
    """A number among `na_values` also stands for its other spellings: -999 for -999.0."""
    words = [str(word).strip() for word in absent]
    wholes = [found[1] for word in words if (found := _WHOLE.fullmatch(word))]
    words += [f"{whole}{zeros}" for whole in wholes for zeros in ("", ".0", ".00", ",0", ",00")]
    is_absent = pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.string())), arrays.texts(words))
    return pc.if_else(is_absent, pa.nulls(1, column.type)[0], column)


def _has_mark(column: pa.Array) -> bool:
    content = arrays.layout(column)[1].tobytes()
    return b"." in content or b"," in content


def converted(
    column: pa.Array,
    flavour: bytes | None,
    read_as: ReadColumn,
    kind: pa.DataType,
    options: ReadOptions,
    mark: str | None,
) -> pa.Array:
    """`mark` is the dataset's decimal mark."""
    if column.null_count == len(column) or kind == pa.null():
        return column if column.type == kind else pa.nulls(len(column), kind)
    if flavour is None and kind == pa.float64() and (read_as.name in options.declared or not read_as.stored):
        return column.cast(kind, safe=False)  # Its rounding was accepted by declaring it, or ruled out.
    if flavour is None and read_as.type == "decimal" and not read_as.stored:
        return column.cast(pa.string()).cast(kind)  # A float's own digits, and not its binary fraction's.
    if flavour is None or read_as.type == "text":
        return _conformed(column, kind)
    is_temporal = read_as.type in ("date", "datetime", "time")
    if is_temporal and (date_format := options.option("date_format", read_as.name)):
        column = in_iso(column, date_format)
    if read_as.plain and read_as.dayfirst is None and (mark := options.mark or mark) != ",":
        try:
            return column.cast(kind)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # Spaces, or another format.
    if is_temporal:
        dayfirst = read_as.dayfirst if options.dayfirst is None else options.dayfirst
        return ArrowCells(column).timestamps(dayfirst=bool(dayfirst)).to_arrow(kind)
    column = _without_null_words(pc.utf8_trim_whitespace(column), options)
    if read_as.type != "boolean":
        column = plain_numbers(column, "." if flavour == PLAIN else options.mark or mark or ".")
    return column.cast(kind)


def _without_null_words(cells: pa.Array, options: ReadOptions) -> pa.Array:
    if options.written is not None:
        return cells
    absent = pc.is_in(pc.ascii_lower(cells), arrays.texts(["", *NULL_WORDS]))
    return pc.if_else(absent, arrays.text(None), cells)


def _conformed(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """A typed column in the wider type that other batches or partitions need."""
    if column.type == kind:
        return column
    if kind == pa.string() and pa.types.is_nested(column.type):
        return arrays.texts([values.value_as_text(value) for value in column.to_pylist()])
    if pa.types.is_struct(kind) and pa.types.is_struct(column.type):
        have = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        children = [_conformed(have.get(f.name, pa.nulls(len(column))), f.type) for f in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=column.is_null())
    if pa.types.is_list(kind) and pa.types.is_list(column.type):
        whole = pa.concat_arrays([column])  # With no offset, which `from_arrays` needs.
        items = _conformed(whole.values, kind.value_type)
        return pa.ListArray.from_arrays(whole.offsets, items, kind, mask=whole.is_null())
    return pa.nulls(len(column), kind) if column.type == pa.null() else column.cast(kind)
