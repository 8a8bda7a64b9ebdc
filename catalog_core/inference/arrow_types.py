"""The Arrow type that each inferred column is read as."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import lru_cache, reduce

import pyarrow as pa

from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import Format
from catalog_core.inference.file_stats import ColumnStats, ValueCount
from catalog_core.inference.options import ReadColumn
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.model.types import widest_decimal

USUAL = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "decimal": pa.decimal128(38, 0),
    "float": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "datetime": pa.timestamp("us"),
    "text": pa.string(),
    "binary": pa.binary(),
}
OTHER_WIDTHS = {
    name: pa.type_for_alias(name)
    for name in ("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64", "float")
}


def arrow_type(column: ReadColumn) -> pa.DataType:
    if column.stored:
        stored = reduce(widened, stored_types(column))
        if column.type in (type_name(stored), "other"):
            return stored
    if column.detail and (detailed := _from_detail(column.type, column.detail)):
        return detailed
    return USUAL.get(column.type, pa.null())


def stored_types(column: ReadColumn) -> list[pa.DataType]:
    return list(map(_deserialized, column.stored))


def stored_as(
    kind: pa.DataType, values: int, first_row: int = 0, *, beyond_signed: bool = False
) -> ColumnStats:
    """A column of a format that keeps types."""
    if (name := type_name(kind)) == "empty":
        return ColumnStats()
    count = ValueCount(values, 0, first_row, None)
    kinds = {"zoned" if getattr(kind, "tz", None) else name: count}
    return ColumnStats(kinds, [serialized(kind)], traits=["beyond signed"] if beyond_signed else [])


def has_wide_decimal(stored: Sequence[str]) -> bool:
    return any("decimal256" in str(_deserialized(each)) for each in stored)


def has_signed(stored: Sequence[str]) -> bool:
    return any(pa.types.is_signed_integer(_deserialized(each)) for each in stored)


def detail_of(kind: pa.DataType) -> str | None:
    """`18,2` for a decimal; for a time, `ns` and the zone if it has them."""
    if pa.types.is_decimal(kind):
        return f"{kind.precision},{kind.scale}"
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return (
            " ".join(filter(None, ["ns" if kind.unit == "ns" else None, getattr(kind, "tz", None)])) or None
        )
    return None


def _from_detail(name: str, detail: str) -> pa.DataType | None:
    if name == "decimal" and (found := re.fullmatch(r"(\d+),(-?\d+)", detail)):
        return _decimal(*map(int, found.groups()))
    if name in ("integer", "float"):
        return OTHER_WIDTHS.get(detail)
    unit = "ns" if detail.split()[0] == "ns" else "us"
    zone = detail.removeprefix("ns").strip() or None
    return pa.time64(unit) if name == "time" else pa.timestamp(unit, zone) if name == "datetime" else None


def _decimal(precision: int, scale: int) -> pa.DataType:
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def widened(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """A type that holds the values of both; text where no other does."""
    if one == other:
        return one
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        fields |= {field.name: widened(fields.get(field.name, field.type), field.type) for field in other}
        return pa.struct(fields.items())
    if type_name(one) == type_name(other) == "list":
        return pa.list_(widened(one.value_type, other.value_type))
    if pa.types.is_decimal(one) and pa.types.is_decimal(other):
        return _decimal(*widest_decimal((each.precision, each.scale) for each in (one, other)))
    plain = [each.value_type if pa.types.is_dictionary(each) else each for each in (one, other)]
    try:
        return pa.unify_schemas([pa.schema([("", each)]) for each in plain], promote_options="permissive")[
            0
        ].type
    except pa.ArrowException:
        return pa.string()


@lru_cache(maxsize=1024)
def serialized(kind: pa.DataType) -> str:
    return b64encode(pa.schema([("", kind)]).serialize()).decode()


@lru_cache(maxsize=1024)
def _deserialized(text: str) -> pa.DataType:
    return pa.ipc.read_schema(pa.py_buffer(b64decode(text)))[0].type


def as_written(format: Format, schema: pa.Schema) -> Profile | None:
    """What to read a table back with once it is written; None if the format keeps its types itself."""
    if format.keeps_types:
        return None
    columns = (
        ColumnProfile(field.name, type_name(field.type), detail=detail_of(field.type)) for field in schema
    )
    return Profile(0, tuple(columns), written=True)
