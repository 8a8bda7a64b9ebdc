"""Typed values as the text that text formats store."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.formats.kinds import type_name
from catalog_core.model.finding import CatalogError, error

_SLICE_ROWS = 1 << 16
_SCALARS = ("boolean", "integer", "float", "decimal", "date", "time", "datetime", "text", "empty")


def refuse_unless(schema: pa.Schema, format: str, *, nested: bool) -> None:
    """Refuse a table that the format could not give back."""
    if not schema.names:
        raise error("unwritable-value", f"a table with no columns cannot be saved as {format}")
    for field in schema:
        if not _is_storable(field.type, nested):
            raise unwritable(field.name, f"has the type {field.type}", format)


def unwritable(column: str, fault: str, format: str) -> CatalogError:
    message = f"column '{column}' {fault}, which {format} cannot store"
    return error("unwritable-value", message, column=column, hint="convert it, or save the table as parquet")


def _is_storable(kind: pa.DataType, nested: bool) -> bool:
    name = type_name(kind)
    if nested and name in ("list", "struct") and not pa.types.is_map(kind):
        return all(_is_storable(kind.field(number).type, nested) for number in range(kind.num_fields))
    return name in _SCALARS


def slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches small enough to spell in little memory, and none empty."""
    for batch in batches:
        for start in range(0, batch.num_rows, _SLICE_ROWS):
            yield batch.slice(start, _SLICE_ROWS)


def spelt(column: pa.Array) -> pa.Array:
    """Strings that read back as the same type, with no help from the index where that can be done."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):
        return _with_point(column.cast(pa.string()))
    if pa.types.is_decimal(kind) and kind.scale > 6:  # Arrow would write small ones with an exponent.
        return arrays.texts([None if each is None else f"{each:f}" for each in column.to_pylist()])
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return _moments(column)
    return column.cast(pa.string())


def _with_point(numbers: pa.Array) -> pa.Array:
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(numbers, "-"))
    return pc.if_else(
        whole, pc.binary_join_element_wise(numbers, arrays.text("0"), arrays.text(".")), numbers
    )


def _moments(column: pa.Array) -> pa.Array:
    """In UTC if they have a zone, and without a fraction of a second that is all zeros."""
    zoned = pa.types.is_timestamp(column.type) and column.type.tz is not None
    spelling = (column.cast(pa.timestamp(column.type.unit)) if zoned else column).cast(pa.string())
    if digits := {"ms": 3, "us": 6, "ns": 9}.get(column.type.unit):
        spelling = pc.replace_substring(spelling, "." + "0" * digits, "")
    return pc.binary_join_element_wise(spelling, arrays.text("Z"), arrays.text("")) if zoned else spelling
