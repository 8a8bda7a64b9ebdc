"""Reading JSON arrays and JSON Lines as batches."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from catalog_core.formats import arrays, cells, limits, streams, values
from catalog_core.formats.json.numbers import DECODER, NumberScreen
from catalog_core.formats.seam import QUOTED, NotATable, Options, Source
from catalog_core.formats.values import EXACT
from catalog_core.util.threads import ahead

_SPACE = re.compile(r"[ \t\r\n]*")

_LF, _OPEN, _CLOSE, *_PADDING = b"\n{} \t\r"
_MOST_PADDING = 16
_SAMPLE_BYTES = 1 << 16
_NARROW = 1000
_LONG_RECORD = 1 << 20


class _Blocks:
    """Arrow parses a block of records that have the types of earlier ones, and Python any other."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._schema: pa.Schema | None = None
        self._screen = NumberScreen()
        self._keys: set[str] = set()
        self._is_regular = True
        """Arrow could read all so far. So no key is repeated, no types are mixed and no number is odd."""

    def _quickly(self, block: bytes, rows: int) -> pa.Table | None:
        if (schema := self._schema) is None or len(block) > limits.RECORD_BYTES:
            return None
        read = pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        parse = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        try:
            table = pa.json.read_json(pa.py_buffer(block), read, parse)
            table.validate(full=True)
        except pa.ArrowException:
            return None
        sound = table.num_rows == rows and all(_is_exact(each.combine_chunks()) for each in table.columns)
        if not sound or self._screen.may_round(block):
            return None
        return pa.Table.from_arrays(table.columns, schema=schema)

    def _carefully(
        self, block: bytes, records: list[dict[str, Any]], lines: list[int]
    ) -> Iterator[pa.RecordBatch]:
        self._keys.update(*records)
        if len(self._keys) > limits.COLUMNS:  # Making the columns first would take seconds.
            raise limits.too_many_columns(self._source)
        for batch in record_batches(records, lines, self._source):
            fields = [*batch.schema][:-1]
            if 0 < len(fields) <= _NARROW:
                self._schema = pa.schema(map(_as_json_gives_it, fields))
            yield batch
        self._is_regular = self._is_regular and (
            not records or self._quickly(block, len(records)) is not None
        )

    def _end(self, format: str) -> None:
        if self._is_regular and self._schema is not None:
            self._source.layout[:] = [format]


class ArrayReader(_Blocks):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source)
        self._pieces = streams.text_pieces(source, options)
        self._text = ""
        self._at = 0
        self._line = 1
        """The line of `_at`."""
        self._decoder = DECODER

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Raises `NotATable` at the first thing that is not as in an array of records."""
        found: list[tuple[dict[str, Any], str, int]] = []
        size = 0
        self._take("[")
        more = self._peek() != "]"
        while more:
            if self._peek() != "{":
                raise NotATable
            line = self._line
            record, text = self._record()
            found.append((record, text, line))
            if more := self._peek() == ",":
                self._at += 1
                if (size := size + len(text)) >= streams.BLOCK_BYTES // 4:  # Objects are bulky.
                    yield from self._batches(found)
                    found, size = [], 0
        self._take("]")
        self._take("")
        yield from self._batches(found)
        self._end("json")

    def _batches(self, found: list[tuple[dict[str, Any], str, int]]) -> Iterable[pa.RecordBatch]:
        texts, lines = [text for _, text, _ in found], [line for _, _, line in found]
        block = "\n".join([*texts, ""]).encode(errors="surrogatepass")
        self._is_regular &= max(map(len, texts), default=0) < _LONG_RECORD
        if found and (table := self._quickly(block, len(found))) is not None:
            return _numbered(table, np.array(lines, np.int64))
        return self._carefully(block, [record for record, _, _ in found], lines)

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise NotATable
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not a space."""
        while True:
            found = _SPACE.match(self._text, self._at)
            assert found
            self._advance(found.end())
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _record(self) -> tuple[dict[str, Any], str]:
        while True:
            try:
                record, end = self._decoder.raw_decode(self._text, self._at)
                break
            except (json.JSONDecodeError, RecursionError) as fault:
                if not (isinstance(fault, json.JSONDecodeError) and self._may_be_cut(fault)):
                    with json_faults(self._source, self._line - self._text.count("\n", 0, self._at)):
                        raise
        text = self._text[self._at : end]
        if len(text) > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, self._line)
        self._advance(end)
        return record, text

    def _may_be_cut(self, fault: json.JSONDecodeError) -> bool:
        """Whether the fault may be only the end of what has been read; if so, read more."""
        if not fault.msg.startswith("Unterminated") and fault.pos < len(self._text) - len("-Infinity"):
            return False
        if len(self._text) - self._at > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, self._line)
        return self._fill()

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Read at least as much again as is waiting, so that a long record is parsed few times."""
        waiting, read = len(self._text) - self._at, ""
        for piece in self._pieces:
            if len(read := read + piece) > min(waiting, limits.RECORD_BYTES - waiting):
                break
        if read:
            self._text, self._at = self._text[self._at :] + read, 0
            self._decoder = self._screen.decoder(self._text.encode(errors="replace"))
        return bool(read)


class LinesReader(_Blocks):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source)
        self._options = options
        self._line = 1

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        for block, guess in ahead(lambda block: (block, self._guess(block)), self._blocks()):
            self._is_regular &= streams.has_short_lines(block)
            for batch in self._line_by_line(block) if guess is None else self._in_order(guess):
                rows += batch.num_rows
                yield batch
        if not rows and not self._source.verbatim:
            raise self._source.error("empty-file", "the file is empty")
        if not rows:
            yield cells.with_lines([], [], [])
        self._end("jsonl")

    def _blocks(self) -> Iterator[bytes]:
        """The first is short, since Python must read it to learn the types."""
        blocks = streams.line_blocks(self._source, self._options)
        first = next(blocks, b"")
        cut = first.find(b"\n", _SAMPLE_BYTES) + 1
        yield from filter(None, [first[:cut], first[cut:]])
        yield from blocks

    def _guess(self, block: bytes) -> pa.Table | None:
        """Arrow takes no notice of line ends, and reads `null` as a record."""
        ends = arrays.positions(np.frombuffer(block, np.uint8) == _LF)
        return self._quickly(block, len(ends)) if _is_one_object_a_line(block, ends) else None

    def _in_order(self, table: pa.Table) -> list[pa.RecordBatch]:
        self._line += table.num_rows
        return _numbered(table, np.arange(self._line - table.num_rows, self._line))

    def _line_by_line(self, block: bytes) -> Iterator[pa.RecordBatch]:
        numbered = [*enumerate(block.splitlines(), self._line)]
        self._line += len(numbered)
        self._is_regular &= len(numbered) == block.count(b"\n")  # No CR ends a line by itself.
        filled = {line: text for line, text in numbered if text.strip()}
        decoder = self._screen.decoder(block)
        records = [self._record(text, line, decoder) for line, text in filled.items()]
        return self._carefully(block, records, [*filled])

    def _record(self, text: bytes, line: int, decoder: json.JSONDecoder) -> dict[str, Any]:
        if len(text) > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, line)
        try:
            record = decoder.decode(streams.decode(text, self._source, line))
        except (json.JSONDecodeError, RecursionError):
            with json_faults(self._source, line):
                raise
        if not isinstance(record, dict):
            hint = "if the file is one JSON value, use `type: json`"
            raise self._source.error("unreadable-data", f"line {line} is not a JSON object", line, hint)
        return record


def _is_one_object_a_line(block: bytes, ends: arrays.Numbers) -> bool:
    """If the block is sound JSON with as many records as lines: each line has a brace at both ends."""
    data = np.frombuffer(block, np.uint8)
    for places, step, brace in ((np.append(0, ends[:-1] + 1), 1, _OPEN), (ends - 1, -1, _CLOSE)):
        for _ in range(_MOST_PADDING):
            places = places[data.take(places) != brace]
            if not len(places) or not np.isin(data.take(places), _PADDING).all():
                break
            places = places + step
        if len(places):
            return False
    return True


def _numbered(table: pa.Table, lines: arrays.Numbers) -> list[pa.RecordBatch]:
    return list(table.append_column(cells.LINE_FIELD, arrays.to_arrow(lines)).to_batches())


def _as_json_gives_it(field: pa.Field) -> pa.Field:
    return cells.cell_field(field.name, QUOTED) if field.type == pa.string() else field


def _is_exact(column: pa.Array) -> bool:
    """pyarrow rounds a long integer that it meets in a column of floats, and takes NaN for a value."""
    if pa.types.is_floating(column.type):
        return (pc.max(pc.abs(column)).as_py() or 0) < EXACT and not pc.any(pc.is_nan(column)).as_py()
    if pa.types.is_list(column.type):
        return _is_exact(column.flatten())
    return not pa.types.is_struct(column.type) or all(map(_is_exact, column.flatten()))


def record_batches(
    records: list[dict[str, Any]], lines: list[int], source: Source
) -> Iterator[pa.RecordBatch]:
    """One batch, or several where the records share so few keys that one would be mostly nulls."""
    try:
        with json_faults(source):
            columns = [values.column_of(key, column) for key, column in values.by_key(records, few=0).items()]
    except values.TooSparse:
        if len(records) == 1:
            message = "a record holds a list of objects that share too few keys to make a table"
            raise source.error("limit", message, lines[0]) from None
        half = len(records) // 2
        yield from record_batches(records[:half], lines[:half], source)
        yield from record_batches(records[half:], lines[half:], source)
    else:
        yield cells.with_lines([field for field, _ in columns], [array for _, array in columns], lines)


@contextmanager
def json_faults(source: Source, first_line: int | None = None) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as fault:
        line = (first_line or 1) + fault.lineno - 1
        message = f"the JSON is not valid: {fault.msg[0].lower()}{fault.msg[1:].removesuffix(' at')}"
        raise source.error("unreadable-data", message, line, _hint(fault)) from None
    except (RecursionError, values.TooDeep):
        raise limits.nested_too_deep(source, first_line) from None
    except values.TooWide:
        raise limits.too_many_columns(source, first_line) from None


def _hint(fault: json.JSONDecodeError) -> str | None:
    before, after = fault.doc[: fault.pos].rstrip(), fault.doc[fault.pos :]
    if after.startswith("```"):
        return "remove the Markdown fence"
    if after.startswith(("//", "/*", "#")):
        return "remove the comment, since JSON has none"
    if (before[-1:] + after[:2].strip()).startswith((",]", ",}")) or after.rstrip() == ",":
        return "remove the comma after the last item"
    if before in ("[", "{") and not after:
        return "if the file is one JSON value over several lines, use `type: json`"
    if fault.msg != "Extra data":
        return None
    if "\n" in fault.doc[len(before) : fault.pos]:
        return "if it holds a record on each line, use `type: jsonl`"
    return "start a new line after each record, and read the file as JSON Lines" if after[0] == "{" else None
