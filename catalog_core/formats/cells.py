"""How a format says that a string column holds cells whose type is still to be inferred."""

import numpy as np
import pyarrow as pa

from catalog_core.formats import arrays
from catalog_core.formats.seam import BARE, LINE

LINE_FIELD = pa.field(LINE, pa.int64())


def cell_field(name: str, flavour: bytes = BARE) -> pa.Field:
    return pa.field(name, pa.string(), metadata={b"catalog.cells": flavour})


def flavour_of(field: pa.Field) -> bytes | None:
    """None for a column that has its type already."""
    return (field.metadata or {}).get(b"catalog.cells")


def nameless(field: pa.Field) -> pa.Field:
    """Mark a column whose name we made up; it is dropped if it is last and empty."""
    return field.with_metadata({**(field.metadata or {}), b"catalog.nameless": b"1"})


def is_nameless(field: pa.Field) -> bool:
    return b"catalog.nameless" in (field.metadata or {})


def with_lines(fields: list[pa.Field], columns: list[pa.Array], lines: list[int]) -> pa.RecordBatch:
    numbers = arrays.to_arrow(np.array(lines, np.int64))
    return pa.RecordBatch.from_arrays([*columns, numbers], schema=pa.schema([*fields, LINE_FIELD]))


def sep_of(batch: pa.RecordBatch) -> str | None:
    """The separator, if it came from delimited text."""
    sep = (batch.schema.metadata or {}).get(b"catalog.sep")
    return sep.decode() if sep else None


def lines_of(batch: pa.RecordBatch) -> arrays.Numbers | None:
    """None if the format has no lines, or the batch no rows."""
    last = batch.num_columns - 1
    if last < 0 or not batch.num_rows or batch.schema.field(last).name != LINE:
        return None
    return arrays.numbers(batch.column(last).cast(pa.int64()), np.int64)
