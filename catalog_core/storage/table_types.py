"""The Arrow types in which tables keep their columns."""

from collections.abc import Callable

import pyarrow as pa

StoredAs = Callable[[pa.DataType], pa.DataType | None]
_PLAIN = {
    **dict.fromkeys(["large_string", "string_view", "extension<arrow.json>"], pa.string()),
    **dict.fromkeys(["large_binary", "binary_view"], pa.binary()),
    **dict.fromkeys(["uint32", "uint64"], pa.int64()),
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "halffloat": pa.float32(),
}


def converted(kind: pa.DataType, stored_as: StoredAs) -> pa.DataType | None:
    if pa.types.is_dictionary(kind):
        return converted(kind.value_type, stored_as)
    if not pa.types.is_nested(kind):
        return stored_as(_plain(kind))
    if pa.types.is_union(kind) or pa.types.is_run_end_encoded(kind):
        return None
    fields = (
        [kind.key_field, kind.item_field]
        if pa.types.is_map(kind)
        else map(kind.field, range(kind.num_fields))
    )
    inner = [converted(field.type, stored_as) for field in fields]
    if None in inner:
        return None
    if pa.types.is_struct(kind):
        return stored_as(pa.struct(zip(kind.names, inner, strict=True)))
    return stored_as(pa.map_(*inner) if pa.types.is_map(kind) else pa.list_(*inner))


def _plain(kind: pa.DataType) -> pa.DataType:
    """Of the types that hold the same values, the one that stores know. They all count in microseconds."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_date(kind):
        return pa.date32()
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


def holds_all(wide: pa.DataType, narrow: pa.DataType) -> bool:
    """Whether every value of one plain type is a value of the other, and of the same sort."""
    if pa.types.is_null(narrow):
        return True
    if any(is_sort(wide) and is_sort(narrow) for is_sort in (pa.types.is_integer, pa.types.is_floating)):
        return bool(wide.bit_width >= narrow.bit_width)
    if pa.types.is_decimal(wide) and pa.types.is_decimal(narrow):
        return bool(wide.precision - narrow.precision >= wide.scale - narrow.scale >= 0)
    if wide.id != narrow.id or not pa.types.is_nested(wide):
        return bool(wide == narrow)
    if pa.types.is_struct(wide) and wide.names != narrow.names:
        return False
    return all(holds_all(wide.field(at).type, narrow.field(at).type) for at in range(wide.num_fields))
