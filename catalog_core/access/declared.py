"""Giving a table the types declared for its columns, where no value changes by it."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from catalog_core.access.arrow import as_table, refuse_repeats
from catalog_core.access.frames import kind_of
from catalog_core.formats.kinds import type_name
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error

_Test = Callable[[pa.DataType], bool]
_is = pa.types
_TEXT = (_is.is_string, _is.is_large_string)
# For each declared type: Arrow's, and the types that libraries give to such values by the way.
_CONVERSIONS: dict[str, tuple[pa.DataType, tuple[_Test, ...]]] = {
    "boolean": (pa.bool_(), ()),
    "integer": (pa.int64(), (_is.is_floating, _is.is_decimal)),
    "float": (pa.float64(), (_is.is_integer, _is.is_decimal)),
    "decimal": (pa.decimal128(38, 0), (_is.is_integer,)),
    "date": (pa.date32(), (_is.is_timestamp, *_TEXT)),
    "time": (pa.time64("us"), ()),
    "datetime": (pa.timestamp("us"), (_is.is_date, *_TEXT)),
    "text": (pa.string(), ()),
    "binary": (pa.binary(), ()),
}


def declared_schema(dataset: Dataset, schema: pa.Schema) -> pa.Schema:
    """Any other difference from what is declared is left for the contract to report."""
    declared = {column.name: column.type or "" for column in dataset.columns}
    return pa.schema([_field(each, declared.get(each.name, "")) for each in schema])


def typed_batches(dataset: Dataset, value: Any, inputs: Iterable[Any] | None = None) -> pa.RecordBatchReader:
    """Any value that holds a table. What streams goes on streaming."""
    if kind_of(value) == "query":
        batches = value.batches()
    elif isinstance(value, pa.RecordBatchReader):
        refuse_repeats(value.schema.names)
        batches = value
    else:
        batches = _untyped_where_null(dataset, as_table(value, inputs)).to_reader()
    schema = declared_schema(dataset, batches.schema)
    if schema.types == batches.schema.types:
        return batches
    converted = (
        pa.RecordBatch.from_arrays(list(map(_cast, batch.columns, schema)), schema=schema)
        for batch in batches
    )
    return pa.RecordBatchReader.from_batches(schema, converted)


def _untyped_where_null(dataset: Dataset, table: pa.Table) -> pa.Table:
    """pandas calls a column with no values float, which says nothing against another declared type."""
    for column in dataset.columns:
        if column.type in _CONVERSIONS and (number := table.schema.get_field_index(column.name)) >= 0:
            values = table.column(number)
            if values.null_count == len(table) and type_name(values.type) != column.type:
                table = table.set_column(number, column.name, pa.nulls(len(table)))
    return table


def _field(field: pa.Field, declared: str) -> pa.Field:
    if declared not in _CONVERSIONS:
        return field
    target, sources = _CONVERSIONS[declared]
    return field.with_type(target) if any(test(field.type) for test in (_is.is_null, *sources)) else field


def _cast(values: pa.Array, field: pa.Field) -> pa.Array:
    import pyarrow.compute as pc

    if values.type == field.type:
        return values
    if _is.is_decimal(values.type) and _is.is_floating(field.type):
        values = values.cast(pa.string())  # Arrow's direct cast can miss the nearest float.
    try:
        converted = values.cast(field.type)
        # Arrow drops the time of day without a word.
        if not _is.is_timestamp(values.type) or pc.floor_temporal(values, unit="day").equals(values):
            return converted
    except pa.ArrowInvalid:
        pass
    message = f"'{field.name}' is declared as {type_name(field.type)}, but holds a value that is not one"
    raise error("wrong-type", message, column=field.name, hint="convert the values, or declare another type")
