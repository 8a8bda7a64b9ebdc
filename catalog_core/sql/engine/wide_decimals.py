"""DuckDB refuses Arrow's 256-bit decimals. They go to it as its own decimals if they fit, or else as text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from catalog_core.model.types import MOST_DIGITS

if TYPE_CHECKING:
    import pyarrow as pa


def is_wide(kind: pa.DataType) -> bool:
    return "decimal256" in str(kind)


def narrowed_types(
    schema: pa.Schema, read: Callable[[str], Iterable[pa.RecordBatch]]
) -> dict[str, pa.DataType]:
    """A type that holds every value, for each column that needs another. `read` gives one column."""
    return {each.name: _narrowed_type(each, read) for each in schema if is_wide(each.type)}


def narrowed(schema: pa.Schema, kinds: Mapping[str, pa.DataType]) -> pa.Schema:
    import pyarrow as pa

    return (
        pa.schema([each.with_type(kinds.get(each.name, each.type)) for each in schema]) if kinds else schema
    )


def _narrowed_type(field: pa.Field, read: Callable[[str], Iterable[pa.RecordBatch]]) -> pa.DataType:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_decimal(field.type) or field.type.precision <= MOST_DIGITS:
        return _by_precision(field.type)
    before = after = 0
    for batch in read(field.name):
        for value in pc.unique(batch[field.name]).drop_null().to_pylist():
            whole, _, fraction = f"{value:f}".partition(".")
            before, after = max(before, len(whole.lstrip("-0"))), max(after, len(fraction.rstrip("0")))
        if before + after > MOST_DIGITS:
            return pa.string()
    # Its own scale, unless that would leave a sum of the values no room.
    return pa.decimal128(MOST_DIGITS, max(after, min(field.type.scale, (MOST_DIGITS - before) // 2)))


def _by_precision(kind: pa.DataType) -> pa.DataType:
    import pyarrow as pa

    if not is_wide(kind):
        return kind
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= MOST_DIGITS else pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_by_precision(each.type)) for each in kind])
    if pa.types.is_map(kind):
        return pa.map_(_by_precision(kind.key_type), _by_precision(kind.item_type))
    inner = _by_precision(kind.value_type)
    return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
