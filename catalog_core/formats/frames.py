"""Between the frames that pandas and polars read from a file, and our batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells, values
from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import LINE
from catalog_core.util.extras import kind_of

_BATCH_ROWS = 1 << 16


def table_of(frame: Any, declared: Mapping[str, str]) -> pa.Table:
    """With the library's types. A column that is declared as another is spelt out, to be read as that."""
    if kind_of(frame) == "pandas":
        named = [(name, _array(column)) for name, column in _columns(frame)]
    else:
        table = frame.lazy().collect().to_arrow()
        named = [(name, table[name].combine_chunks()) for name in table.column_names]
    fields, columns = [], []
    for name, column in named:
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        kind = type_name(column.type)
        is_spelt = declared.get(name, kind) != kind and kind in ("text", "datetime", "date")
        usual = {"text": pa.string(), "float": pa.float64()}.get(kind, column.type)
        usual = pa.int64() if kind == "integer" and column.type != pa.uint64() else usual
        column = values.as_text(column) if is_spelt else column.cast(usual)
        if is_spelt and kind == "datetime":  # pandas has no type for a date alone.
            column = pc.replace_substring_regex(column, " 00:00:00$", "")
        columns.append(column)
        fields.append(cells.cell_field(name) if is_spelt else pa.field(name, usual))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def batches_of(table: pa.Table) -> Iterator[pa.RecordBatch]:
    return iter(table.to_batches(_BATCH_ROWS) or [pa.RecordBatch.from_pylist([], table.schema)])


def _columns(frame: Any) -> list[tuple[str, Any]]:
    """The index comes first, unless it only numbers the rows. A name of several levels is joined."""
    frame = frame.to_frame("value" if frame.name is None else frame.name) if frame.ndim == 1 else frame
    levels = (frame.index.get_level_values(number) for number in range(frame.index.nlevels))
    labelled = [
        ("index" if each.name is None else each.name, each)
        for each in levels
        if each.name is not None or each.inferred_type not in ("integer", "integer-na", "empty")
    ]
    return [
        ("_".join(str(each) for each in name if each != "") if isinstance(name, tuple) else str(name), column)
        for name, column in (*labelled, *frame.items())
    ]


def _array(column: Any) -> pa.Array:
    """Values of mixed types are text."""
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        spelt = (each if isinstance(each, list | dict) else str(each) for each in column)
        pairs = zip(spelt, column.isna(), strict=True)
        return arrays.texts([None if is_null else values.value_as_text(each) for each, is_null in pairs])
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def with_nulls(batch: pa.RecordBatch, words: Sequence[str]) -> pa.RecordBatch:
    """Cells that are one of these words become null."""
    columns, wanted = batch.columns, arrays.texts(words)
    for number, column in enumerate(columns):
        if column.type == pa.string() and (is_word := pc.is_in(column, wanted)).true_count:
            columns[number] = pc.if_else(is_word, arrays.text(None), column)
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def without_lines(batch: pa.RecordBatch, blank: Callable[[], list[int]]) -> pa.RecordBatch:
    """The `blank` lines are asked for only if some row has nothing after its first cell."""
    rest = batch.columns[1:-1]
    if not all(each.null_count for each in rest) or not reduce(pc.and_, map(pc.is_null, rest)).true_count:
        return batch
    return batch.filter(pc.invert(pc.is_in(batch[LINE], arrays.to_arrow(np.array(blank(), np.int64)))))


def text_rows(batch: pa.RecordBatch, count: int) -> list[list[str]]:
    top = [batch[name][:count].to_pylist() for name in batch.schema.names if name != LINE]
    return [[values.value_as_text(cell) or "" for cell in row] for row in zip(*top, strict=True)]
