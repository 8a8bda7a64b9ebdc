"""Python values to Arrow columns, and Arrow columns to text. Nothing is rounded or dropped."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells, limits
from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import PLAIN, QUOTED
from catalog_core.model.findings import CatalogError, error

EXACT = 2**53
"""Up to here a float holds every integer."""
_SPARSEST = 32
_FEW_CELLS = 1_000_000
_SPELLS_A_VALUE = re.compile(r"\s*([-+]?[\d.][\d.,e+]*(e-\d+)?|true|false)\s*", re.IGNORECASE | re.ASCII)

_ENCODE = json.JSONEncoder(ensure_ascii=False, default=str).encode

_SLICE_ROWS = 1 << 16
_SPELT = ("decimal", "date", "time", "datetime")
"""Written as strings. Only a whole column of them gets its type back."""
_SCALARS = ("boolean", "integer", "float", "text", "empty")
_DAYS = range(-719_162, 2_932_897)  # The years 1 to 9999, from 1970.
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


class LongNumber(str):
    """The digits of a number that a float would round."""


class TooDeep(Exception):
    pass


class TooWide(Exception):
    pass


class TooSparse(Exception):
    """The records share so few keys that their columns would be nearly all nulls."""


def column_of(name: str, values: Sequence[Any]) -> tuple[pa.Field, pa.Array]:
    """Where types are mixed the values are spelt out, and the scan infers what they are."""
    array = array_of(values)
    if array.type != pa.string():
        return pa.field(name, array.type), array
    words = [value for value in values if type(value) is str]
    quoted = len(words) == len(array) - array.null_count or any(map(_SPELLS_A_VALUE.fullmatch, words))
    return cells.cell_field(name, QUOTED if quoted else PLAIN), array


def by_key(records: Sequence[dict[str, Any] | None], few: int = _FEW_CELLS) -> dict[str, list[Any]]:
    """More than a `few` cells must not be nearly all nulls."""
    keys = dict.fromkeys(chain.from_iterable(filter(None, records)))
    if len(keys) > limits.COLUMNS:
        raise TooWide
    whole = [record or {} for record in records]
    if len(keys) * len(whole) > max(few, _SPARSEST * (sum(map(len, whole)) + len(whole))):
        raise TooSparse
    return {key: [record.get(key) for record in whole] for key in keys}


def array_of(values: Sequence[Any], depth: int = 1) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if depth >= limits.NESTING and kinds & {list, dict}:
        raise TooDeep
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {str}:
        return arrays.texts(values)
    if kinds == {list}:
        return _lists(values, depth)
    if kinds == {dict}:
        return _structs(values, depth)
    if dtype := _dtype(values, kinds):
        return arrays.to_arrow(
            np.array([0 if v is None else v for v in values], dtype), arrays.present(values)
        )
    for kind in kinds & {list, dict}:
        array_of(
            [value for value in values if type(value) is kind], depth
        )  # Only to hold them to the limits.
    return arrays.texts([value_as_text(value) for value in values])


def value_as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return _as_json(value)


def _as_json(value: Any) -> str:
    """`json.dumps` would put a long number in quotes."""
    if type(value) is list:
        return f"[{', '.join(map(_as_json, value))}]"
    if type(value) is dict:
        return f"{{{', '.join(f'{_ENCODE(key)}: {_as_json(each)}' for key, each in value.items())}}}"
    return value if type(value) is LongNumber else _ENCODE(value)


def _dtype(values: Sequence[Any], kinds: set[type]) -> type[np.generic] | None:
    if kinds == {bool}:
        return np.bool_
    if not kinds <= {int, float}:
        return None
    whole = [value for value in values if type(value) is int] or [0]
    if kinds == {int}:
        return np.int64 if min(whole) >= -(2**63) and max(whole) < 2**63 else None
    return np.float64 if min(whole) >= -EXACT and max(whole) <= EXACT else None


def _lists(values: Sequence[list[Any] | None], depth: int) -> pa.Array:
    offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
    items = array_of([*chain.from_iterable(filter(None, values))], depth + 1)
    return pa.ListArray.from_arrays(arrays.to_arrow(offsets), items, mask=_absent(values))


def _structs(values: Sequence[dict[str, Any] | None], depth: int) -> pa.Array:
    fields = {key: array_of(column, depth + 1) for key, column in by_key(values).items()}
    kind = pa.struct([(key, array.type) for key, array in fields.items()])
    valid = arrays.to_arrow(arrays.present(values)).buffers()[1]
    return pa.Array.from_buffers(kind, len(values), [valid], children=[*fields.values()])


def _absent(values: Sequence[Any]) -> pa.Array:
    return arrays.to_arrow(~arrays.present(values))


def require_storable(schema: pa.Schema, format: str, *, nested: bool) -> None:
    """Refuse a table that the format could not give back."""
    if not schema.names:
        raise error("unwritable-value", f"a table with no columns cannot be saved as {format}")
    for field in schema:
        if type_name(field.type) not in _SPELT and not _is_storable(field.type, nested):
            raise unwritable(field.name, f"has the type {field.type}", format)


def unwritable(column: str, fault: str, format: str) -> CatalogError:
    message = f"column '{column}' {fault}, which {format} cannot store"
    return error("unwritable-value", message, column=column, hint="convert it, or save the table as parquet")


def _is_storable(kind: pa.DataType, nested: bool) -> bool:
    name = type_name(kind)
    if nested and name in ("list", "struct") and not pa.types.is_map(kind):
        return all(_is_storable(kind.field(number).type, nested) for number in range(kind.num_fields))
    return name in _SCALARS


def slices(batches: Iterable[pa.RecordBatch], format: str) -> Iterator[pa.RecordBatch]:
    """Batches small enough to spell in little memory, and none empty. Each value can be read back."""
    for batch in batches:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if fault := next(filter(None, map(_out_of_range, leaves(column))), None):
                raise unwritable(name, f"holds {fault}", format)
        for start in range(0, batch.num_rows, _SLICE_ROWS):
            yield batch.slice(start, _SLICE_ROWS)


def leaves(column: pa.Array) -> Iterator[pa.Array]:
    """The column's values, or those inside its lists and structs."""
    if pa.types.is_struct(column.type):
        yield from chain.from_iterable(map(leaves, column.flatten()))
    elif type_name(column.type) == "list":
        yield from leaves(column.flatten())
    elif pa.types.is_dictionary(column.type) and type_name(column.type) != "text":
        yield column.dictionary_decode()
    else:
        yield column


def _out_of_range(column: pa.Array) -> str | None:
    """What would be read back as text."""
    kind = column.type
    if column.null_count == len(column):
        return None
    if kind == pa.uint64() and pc.max(column).as_py() >= 2**63:
        return "an integer beyond signed 64 bits"
    if type_name(kind) in ("date", "datetime"):
        per_day = 1 if kind == pa.date32() else _PER_DAY[getattr(kind, "unit", "ms")]
        if any(each.value // per_day not in _DAYS for each in pc.min_max(column).values()):
            return "a date outside the years 1 to 9999"
    return None


def as_text(column: pa.Array) -> pa.Array:
    """Strings that read back as the same type, with no help from the index where that can be done."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):  # The shortest digits of a narrow float would be read as another number.
        return _with_point(column.cast(pa.float64()).cast(pa.string()))
    if pa.types.is_decimal(kind) and kind.scale > 6:  # Arrow would write small ones with an exponent.
        return arrays.texts([None if each is None else f"{each:f}" for each in column.to_pylist()])
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return _timestamps(column)
    return column.cast(pa.string())


def _with_point(numbers: pa.Array) -> pa.Array:
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(numbers, "-"))
    return pc.if_else(
        whole, pc.binary_join_element_wise(numbers, arrays.text("0"), arrays.text(".")), numbers
    )


def _timestamps(column: pa.Array) -> pa.Array:
    """In UTC if they have a zone, and without a fraction of a second that is all zeros."""
    zoned = pa.types.is_timestamp(column.type) and column.type.tz is not None
    spelling = (column.cast(pa.timestamp(column.type.unit)) if zoned else column).cast(pa.string())
    if digits := {"ms": 3, "us": 6, "ns": 9}.get(column.type.unit):
        spelling = pc.replace_substring(spelling, "." + "0" * digits, "")
    return pc.binary_join_element_wise(spelling, arrays.text("Z"), arrays.text("")) if zoned else spelling
