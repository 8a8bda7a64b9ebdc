"""A staged Parquet file on its way into a table: every value arrives unchanged, or its column is refused."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error

StoredAs = Callable[[pa.DataType], pa.DataType | None]

_BATCH_ROWS = 1 << 16
_PLAIN = {
    **dict.fromkeys(["large_string", "string_view", "extension<arrow.json>"], pa.string()),
    **dict.fromkeys(["large_binary", "binary_view"], pa.binary()),
    **dict.fromkeys(["uint32", "uint64"], pa.int64()),
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "halffloat": pa.float32(),
}


class Load:
    def __init__(self, path: Path, dataset: Dataset, stored_as: StoredAs) -> None:
        self._path = path
        self._dataset = dataset
        given = pq.read_schema(path)
        self.schema = pa.schema(self._field(field, stored_as) for field in given)
        # A library that pulls the batches would bury a refusal in its own error, so try the casts first.
        if risky := [field.name for field in given if _may_not_fit(field.type)]:
            for batch in self._read():
                for name in risky:
                    self._cast(batch.column(name), self.schema.field(name))

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._read():
            columns = [self._cast(*each) for each in zip(batch.columns, self.schema, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches())

    def require_values(self, names: Collection[str]) -> None:
        """Refuse nulls in the columns that the table declares as required."""
        for batch in self._read() if names else ():
            if name := next((each for each in names if batch[each].null_count), None):
                raise self.refusal(name, "it has nulls, and the table requires a value")
        self.schema = pa.schema(field.with_nullable(field.name not in names) for field in self.schema)

    def refusal(self, column: str, fault: str, hint: str | None = None) -> CatalogError:
        message = f"column '{column}' cannot be stored in '{self._dataset.name}': {fault}"
        return error("unwritable-value", message, dataset=self._dataset.name, column=column, hint=hint)

    def _read(self) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(self._path) as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_BATCH_ROWS, [group])

    def _field(self, field: pa.Field, stored_as: StoredAs) -> pa.Field:
        if (kind := _converted(field.type, stored_as)) is None:
            raise self.refusal(
                field.name, f"this store has no type for {field.type}", "cast it, for example to text"
            )
        return pa.field(field.name, kind)

    def _cast(self, column: pa.Array, field: pa.Field) -> pa.Array:
        try:
            return column.cast(field.type)
        except pa.ArrowInvalid:
            fault = f"it holds values of {column.type} that {field.type} would change"
            hint = "round them to microseconds" if "[ns" in str(column.type) else "cast it to a decimal"
            raise self.refusal(field.name, fault, hint) from None


def _may_not_fit(kind: pa.DataType) -> bool:
    return "[ns" in str(kind) or "uint64" in str(kind)


def _converted(kind: pa.DataType, stored_as: StoredAs) -> pa.DataType | None:
    if pa.types.is_dictionary(kind):
        return _converted(kind.value_type, stored_as)
    if not pa.types.is_nested(kind):
        return stored_as(_plain(kind))
    fields = (
        [kind.key_field, kind.item_field]
        if pa.types.is_map(kind)
        else map(kind.field, range(kind.num_fields))
    )
    inner = [_converted(field.type, stored_as) for field in fields]
    if None in inner:
        return None
    if pa.types.is_struct(kind):
        return stored_as(pa.struct(zip(kind.names, inner, strict=True)))
    return stored_as(pa.map_(*inner) if pa.types.is_map(kind) else pa.list_(*inner))


def _plain(kind: pa.DataType) -> pa.DataType:
    """Of the types that hold the same values, the one that stores know. They all count in microseconds."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_time(kind):
        return pa.time64("us")
    if pa.types.is_decimal(kind):
        return decimal(kind.precision, kind.scale)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return _PLAIN.get(str(kind), kind)


def decimal(precision: int, scale: int) -> pa.DataType:
    """Text, past the 76 digits that Arrow can hold."""
    if precision > 76:
        return pa.string()
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
