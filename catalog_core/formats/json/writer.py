"""Writing a table as JSON records."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import Options
from catalog_core.formats.values import as_text, leaves, require_storable, slices, unwritable


def encoded_records(batches: pa.RecordBatchReader, format: str, options: Options) -> Iterator[str]:
    """Each row as a JSON object."""
    require_storable(batches.schema, format, nested=True)
    names = batches.schema.names
    encode = json.JSONEncoder(ensure_ascii=False, indent=options.get("indent")).encode
    for batch in slices(batches, format):
        columns = [_values(name, column, format) for name, column in zip(names, batch.columns, strict=True)]
        for row in zip(*columns, strict=True):
            yield encode(dict(zip(names, row, strict=True)))


def _values(name: str, column: pa.Array, format: str) -> list[Any]:
    if type_name(column.type) in ("decimal", "date", "time", "datetime"):
        column = as_text(column)
    for leaf in leaves(column):
        if pa.types.is_floating(leaf.type) and pc.all(pc.is_finite(leaf.cast(pa.float64()))).as_py() is False:
            raise unwritable(name, "holds NaN or an infinity", format)
    return list(column.to_pylist())
