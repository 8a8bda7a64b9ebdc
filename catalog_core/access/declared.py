"""Giving a table the types declared for its columns, where no value changes by it."""

from collections.abc import Callable

import pyarrow as pa

from catalog_core.formats.kinds import type_name
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error

_Test = Callable[[pa.DataType], bool]
_is = pa.types
# For each declared type: Arrow's, and the types that libraries give to such values by the way.
_CONVERSIONS: dict[str, tuple[pa.DataType, tuple[_Test, ...]]] = {
    "boolean": (pa.bool_(), ()),
    "integer": (pa.int64(), (_is.is_floating, _is.is_decimal)),
    "float": (pa.float64(), (_is.is_integer, _is.is_decimal)),
    "decimal": (pa.decimal128(38, 0), (_is.is_integer,)),
    "date": (pa.date32(), (_is.is_timestamp,)),
    "time": (pa.time64("us"), ()),
    "datetime": (pa.timestamp("us"), (_is.is_date,)),
    "text": (pa.string(), ()),
    "binary": (pa.binary(), ()),
}


def declared_schema(dataset: Dataset, schema: pa.Schema) -> pa.Schema:
    """Any other difference from what is declared is left for the contract to report."""
    declared = {column.name: column.type or "" for column in dataset.columns}
    return pa.schema([_field(each, declared.get(each.name, "")) for each in schema])


def with_declared_types(dataset: Dataset, batches: pa.RecordBatchReader) -> pa.RecordBatchReader:
    schema = declared_schema(dataset, batches.schema)
    if schema.types == batches.schema.types:
        return batches
    converted = (
        pa.RecordBatch.from_arrays(list(map(_cast, batch.columns, schema)), schema=schema)
        for batch in batches
    )
    return pa.RecordBatchReader.from_batches(schema, converted)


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
