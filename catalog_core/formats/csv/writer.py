"""Writing delimited text, with quotes only where a value needs them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, streams
from catalog_core.formats.seam import Options
from catalog_core.formats.values import as_text, require_storable, slices
from catalog_core.util.threads import ahead


def write_delimited(batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
    require_storable(batches.schema, "csv", nested=False)
    texts = ahead(lambda batch: _rows(batch, options), slices(batches, "csv"))
    with streams.writing_text(path, options) as file:
        if options.get("header", True):
            first = _lines([_quoted(arrays.texts([name]), options) for name in batches.schema.names], options)
        else:
            first = next(texts, "")
        file.write(streams.keeping_mark(first))
        file.writelines(texts)


def _rows(batch: pa.RecordBatch, options: Options) -> str:
    columns = []
    for column in batch.columns:
        cells = as_text(column)
        numeric = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
        if numeric and options.get("decimal") == ",":
            cells = pc.replace_substring(cells, ".", ",")
        columns.append(_quoted(cells, options))
    return _lines(columns, options)


def _quoted(cells: pa.Array, options: Options) -> pa.Array:
    """Empty text is quoted too, which tells it from a null."""
    quote = options.get("quotechar", '"')
    marks = [options["sep"], quote, "\r", "\n"]
    offsets, data = arrays.layout(cells)
    content = data[offsets[0] :].tobytes()
    empty = int((offsets[1:] == offsets[:-1]).sum()) > cells.null_count
    if not empty and not any(mark.encode() in content for mark in marks):
        return cells
    escaped = "".join(f"\\x{{{ord(mark):x}}}" for mark in marks)
    doubled = pc.replace_substring(cells, quote, quote * 2)
    wrapped = pc.binary_join_element_wise(arrays.text(quote), doubled, arrays.text(quote), arrays.text(""))
    return pc.if_else(pc.match_substring_regex(cells, f"^$|[{escaped}]"), wrapped, cells)


def _lines(columns: list[pa.Array], options: Options) -> str:
    rows = pc.binary_join_element_wise(*columns, arrays.text(options["sep"]), null_handling="replace")
    ended = pc.binary_join_element_wise(
        rows, arrays.text(""), arrays.text(options.get("lineterminator", "\n"))
    )
    return str(arrays.layout(ended)[1].data, "utf-8")
