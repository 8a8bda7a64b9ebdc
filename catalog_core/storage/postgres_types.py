"""PostgreSQL's types as Arrow's and back. Rows travel as CSV, which both ends handle in native code."""

import json
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from catalog_core.model.types import MOST_DIGITS
from catalog_core.storage.table_types import decimal

"""SQL cannot use a table that has a longer decimal, even in a column that it leaves alone."""
_ARROW = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "text": pa.string(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
_DECLARED = {kind: name for name, kind in _ARROW.items()} | {pa.int8(): "smallint", pa.null(): "text"}
_ARRAY_ITEMS = (
    "boolean",
    "smallint",
    "integer",
    "bigint",
    "real",
    "double precision",
    "text",
    "character varying",
    "uuid",
    "date",
)


class PostgresColumn(NamedTuple):
    name: str
    declared: str
    """With its modifiers, as in `numeric(10,2)`. For a domain, the type beneath it."""
    base: str
    """Without them."""
    depended_on: bool
    """A view, index, constraint, default, grant or comment would be lost with it."""
    readable: bool
    generated: bool

    @property
    def kind(self) -> pa.DataType | None:
        """None for a `numeric` whose values must tell its digits. A type that Arrow lacks is read as text."""
        if self.base == "numeric":
            if self.declared == "numeric":
                return None
            precision, scale = map(int, self.declared.removeprefix("numeric(").removesuffix(")").split(","))
            digits = max(precision, scale, precision - scale)
            return decimal(digits, max(scale, 0)) if digits <= MOST_DIGITS else None
        if (item := self.base.removesuffix("[]")) != self.base and item in _ARRAY_ITEMS:
            return pa.list_(_ARROW.get(item, pa.string()))
        return _ARROW.get(self.base, pa.string())


def declared_type(kind: pa.DataType) -> str | None:
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision},{kind.scale})"
    if pa.types.is_list(kind):
        item = declared_type(kind.value_type)
        return f"{item}[]" if item in _ARRAY_ITEMS else None
    return None if isinstance(kind, pa.BaseExtensionType) else _DECLARED.get(kind)


def selected(column: str, kind: pa.DataType) -> str:
    """What to select for `from_csv`."""
    if pa.types.is_list(kind):
        return f"to_json({column}::text[])"
    if pa.types.is_decimal(kind):  # Arrow would count the zeros at the end as digits.
        return f"{column}::{declared_type(kind)}"
    return f"encode({column}, 'hex')" if pa.types.is_binary(kind) else column


def from_csv(rows: bytes | bytearray, schema: pa.Schema) -> pa.RecordBatch:
    """Null is an empty field, and empty text a pair of quotes."""
    types = {field.name: pa.string() if _is_encoded(field.type) else field.type for field in schema}
    table = csv.read_csv(
        # The first line is skipped, so that a value that starts with U+FEFF is not taken for a BOM.
        pa.py_buffer(b"-\n" + rows),
        csv.ReadOptions(column_names=schema.names, skip_rows=1, block_size=len(rows) + 2, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = [_decoded(table[field.name].combine_chunks(), field.type) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def to_csv(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    encoded = pa.RecordBatch.from_arrays([_encoded(column) for column in batch.columns], batch.schema.names)
    csv.write_csv(encoded, sink, csv.WriteOptions(include_header=False))
    return sink.getvalue()


def holds_nul(column: pa.Array) -> bool:
    text = column.flatten() if pa.types.is_list(column.type) else column
    return bool(pa.types.is_string(text.type) and pc.any(pc.match_substring(text, "\0")).as_py())


def _is_encoded(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_binary(kind))


def _decoded(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_binary(kind):
        return pa.array([each if each is None else bytes.fromhex(each) for each in column.to_pylist()], kind)
    if pa.types.is_list(kind):
        lists = [each and json.loads(each) for each in column.to_pylist()]
        return pa.array(lists, pa.list_(pa.string())).cast(kind)
    return column


def _encoded(column: pa.Array) -> pa.Array:
    if pa.types.is_binary(column.type):
        return pa.array(
            [each if each is None else f"\\x{each.hex()}" for each in column.to_pylist()], pa.string()
        )
    if pa.types.is_list(column.type):
        lists = column.cast(pa.list_(pa.string())).to_pylist()
        return pa.array([each if each is None else _array(each) for each in lists], pa.string())
    return column


def _array(items: list[str | None]) -> str:
    escaped = (each and each.replace("\\", "\\\\").replace('"', '\\"') for each in items)
    return "{" + ",".join("NULL" if each is None else f'"{each}"' for each in escaped) + "}"
