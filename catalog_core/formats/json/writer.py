"""Writing a table as JSON records."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import Options
from catalog_core.formats.values import as_text, require_storable, slices, unwritable


def encoded_records(batches: pa.RecordBatchReader, format: str, options: Options) -> Iterator[str]:
    """Each row as a JSON object."""
    require_storable(batches.schema, format, nested=True)
    names = batches.schema.names
    encode = json.JSONEncoder(ensure_ascii=False, indent=options.get("indent"), default=str).encode
    for batch in slices(batches):
        columns = [_values(name, column, format) for name, column in zip(names, batch.columns, strict=True)]
        for row in zip(*columns, strict=True):
            yield encode(dict(zip(names, row, strict=True)))


def _values(name: str, column: pa.Array, format: str) -> list[Any]:
    kind = type_name(column.type)
    if kind in ("decimal", "date", "time", "datetime"):
        column = as_text(column)
    elif pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        if pc.any(pc.is_inf(column)).as_py():
            raise unwritable(name, "holds an infinity", format)
        column = pc.if_else(pc.is_nan(column), arrays.text(None).cast(pa.float64()), column)
    return list(column.to_pylist())
