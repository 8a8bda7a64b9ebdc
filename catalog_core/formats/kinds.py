"""The catalog's names for Arrow's types."""

import pyarrow as pa
from pyarrow import types

_NAMES = (
    ("text", (types.is_string, types.is_large_string, types.is_string_view)),
    ("integer", (types.is_integer,)),
    ("float", (types.is_floating,)),
    ("boolean", (types.is_boolean,)),
    ("decimal", (types.is_decimal,)),
    ("date", (types.is_date,)),
    ("time", (types.is_time,)),
    ("datetime", (types.is_timestamp,)),
    ("binary", (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)),
    ("struct", (types.is_struct, types.is_map)),
    ("list", (types.is_list, types.is_large_list, types.is_fixed_size_list, types.is_list_view)),
    ("empty", (types.is_null,)),
)


def type_name(kind: pa.DataType) -> str:
    if types.is_dictionary(kind):
        kind = kind.value_type
    return next((name for name, tests in _NAMES if any(test(kind) for test in tests)), "other")
