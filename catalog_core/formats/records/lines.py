"""Reading JSON Lines. pyarrow parses the blocks that fit the types seen so far, and Python the others."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from catalog_core.formats import arrays, cells, limits, streams
from catalog_core.formats.ahead import ahead
from catalog_core.formats.records.batch import DECODER, json_faults, record_batches
from catalog_core.formats.seam import QUOTED, Options, Source
from catalog_core.formats.values import EXACT

_SAMPLE_BYTES = 1 << 16
_NARROW = 1000


class LinesReader:
    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._options = options
        self._line = 1
        self._schema: pa.Schema | None = None

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        for block, guess in ahead(lambda block: (block, self._quickly(block)), self._blocks()):
            for batch in self._carefully(block) if guess is None else self._numbered(guess):
                rows += batch.num_rows
                yield batch
        if not rows and not self._source.verbatim:
            raise self._source.error("empty-file", "the file is empty")
        if not rows:
            yield cells.with_lines([], [], [])

    def _blocks(self) -> Iterator[bytes]:
        """The first is short, since Python must read it to learn the types."""
        blocks = streams.line_blocks(self._source, self._options)
        first = next(blocks, b"")
        cut = first.find(b"\n", _SAMPLE_BYTES) + 1
        yield from filter(None, [first[:cut], first[cut:]])
        yield from blocks

    def _quickly(self, block: bytes) -> pa.Table | None:
        if (schema := self._schema) is None or len(block) > limits.RECORD_BYTES:
            return None
        read = pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        parse = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        try:
            table = pa.json.read_json(pa.py_buffer(block), read, parse)
            table.validate(full=True)
        except pa.ArrowException:
            return None
        lines = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        sound = table.num_rows == lines and all(_is_exact(each.combine_chunks()) for each in table.columns)
        return pa.Table.from_arrays(table.columns, schema=schema) if sound else None

    def _numbered(self, table: pa.Table) -> list[pa.RecordBatch]:
        lines = arrays.to_arrow(np.arange(self._line, self._line + table.num_rows))
        self._line += table.num_rows
        return list(table.append_column(cells.LINE_FIELD, lines).to_batches())

    def _carefully(self, block: bytes) -> Iterator[pa.RecordBatch]:
        numbered = [*enumerate(block.splitlines(), self._line)]
        self._line += len(numbered)
        filled = {line: text for line, text in numbered if text.strip()}
        records = [self._record(text, line) for line, text in filled.items()]
        for batch in record_batches(records, [*filled], self._source):
            fields = [*batch.schema][:-1]
            if 0 < len(fields) <= _NARROW:
                self._schema = pa.schema(map(_as_json_gives_it, fields))
            yield batch

    def _record(self, text: bytes, line: int) -> dict[str, Any]:
        if len(text) > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, line)
        try:
            record = DECODER.decode(streams.decode(text, self._source, line))
        except (json.JSONDecodeError, RecursionError):
            with json_faults(self._source, line):
                raise
        if not isinstance(record, dict):
            hint = "if the file is one JSON value, use `type: json`"
            raise self._source.error("unreadable-data", f"line {line} is not a JSON object", line, hint)
        return record


def _as_json_gives_it(field: pa.Field) -> pa.Field:
    return cells.cell_field(field.name, QUOTED) if field.type == pa.string() else field


def _is_exact(column: pa.Array) -> bool:
    """pyarrow rounds a long integer that it meets in a column of floats, and takes NaN for a value."""
    if pa.types.is_floating(column.type):
        return (pc.max(pc.abs(column)).as_py() or 0) < EXACT and not pc.any(pc.is_nan(column)).as_py()
    if pa.types.is_list(column.type):
        return _is_exact(column.flatten())
    return not pa.types.is_struct(column.type) or all(map(_is_exact, column.flatten()))
