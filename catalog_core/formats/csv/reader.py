"""A delimited file as batches of cells. Blocks are parsed side by side, and checked in order."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from catalog_core.formats import arrays, cells, limits, streams
from catalog_core.formats.csv.arrow_parser import ArrowParser, Parsed
from catalog_core.formats.csv.dialect import BYTES_PER_COLUMN, read_top, swallowed_rows, unclosed_quote
from catalog_core.formats.csv.records import OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.csv.selection import index_columns, used_columns
from catalog_core.formats.rows import Row
from catalog_core.formats.seam import Options, Source
from catalog_core.model.findings import CatalogError
from catalog_core.util.text import counted
from catalog_core.util.threads import ahead

_LARGEST_BLOCK = 24 << 20
# The partitions of a collection mostly share both.
_parser = lru_cache(maxsize=4)(ArrowParser)
_TRIES = 1000
_PIECE_BYTES = 1 << 15


class DelimitedReader:
    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._pad = bool(options.get("pad_short_rows"))
        self._dialect, header, self._line, self._blocks = read_top(source, options)
        if options.get("usecols") or index_columns(
            options
        ):  # Inference drops the others, once totals are found.
            _require_columns(source, header.names, options)
        self._left: int = sys.maxsize if options.get("nrows") is None else options["nrows"]
        self._width = len(header.names)
        self._fast = _parser(self._dialect, self._width, verbatim=source.verbatim)
        self._schema = _schema(tuple(header.names), frozenset(header.nameless), self._dialect.sep)
        self._quote = self._dialect.quote.encode()
        self._open = bytearray()
        """The start of a record whose quote was still open, and the blocks that have come since."""
        self._open_line = 0
        self._retry_at = 0

    def batches(self) -> Iterator[pa.RecordBatch]:
        nothing, top, endings = True, self._line, set()
        for parsed in self._parsed_blocks() if self._left else ():
            nothing, batch = False, self._batch(parsed)
            endings.add(parsed.ending)
            if batch.num_rows >= self._left:
                yield batch.slice(0, self._left)
                return
            self._left -= batch.num_rows
            yield batch
        if self._open:
            raise unclosed_quote(self._source, self._open_line)
        if nothing:
            yield self._batch(self._parsed([], 0))
        elif len(endings) == 1:
            self._source.layout[:] = self._dialect.layout(top, self._width, *endings)

    def _parsed_blocks(self) -> Iterator[Parsed]:
        least = min(self._width * BYTES_PER_COLUMN, _LARGEST_BLOCK)
        blocks = at_record_ends(self._blocks, self._quote, least)
        for block, guess in ahead(lambda block: (block, self._fast.parse(block)), blocks):
            if guess and not self._open:
                yield guess
            else:  # In pieces, so that one odd line does not make a whole block slow.
                pieces = at_record_ends(in_pieces(block), self._quote, least // 20)
                yield from filter(None, map(self._piece, pieces))
        if self._open:
            yield self._retried()

    def _piece(self, piece: bytes) -> Parsed | None:
        if not self._open:
            return self._fast.parse(piece) or self._carefully(piece)
        self._open += piece
        return self._retried() if len(self._open) > self._retry_at else None

    def _retried(self) -> Parsed:
        block, self._open = bytes(self._open), bytearray()
        return self._fast.parse(block) or self._carefully(block)

    def _carefully(self, block: bytes) -> Parsed:
        text = streams.decode(block, self._source, self._line)
        rows: list[Row] = []
        try:
            for row in records(text, self._dialect, self._line):
                if len(block) > limits.RECORD_BYTES and _size(row) > limits.RECORD_BYTES:
                    raise limits.record_too_long(self._source, row.line)
                if self._source.verbatim or row.filled or (self._width == 1 and row.quoted):
                    rows.append(self._fitted(row))
                if len(rows) == self._left:  # What follows need not be a table.
                    break
        except OpenQuote as fault:
            self._hold_open(text[fault.record_start :].encode(), fault.line)
            before = self._fast.parse(text[: fault.record_start].encode()) if rows else None
            return before or self._parsed(rows, fault.record_line - self._line)
        except StrayQuote as fault:
            raise unclosed_quote(self._source, fault.line) from None
        return self._parsed(rows, count_lines(text))

    def _hold_open(self, record: bytes, line: int) -> None:
        """Waiting until there is twice as much keeps a long record from being parsed many times."""
        if len(record) > limits.RECORD_BYTES:
            within = f" within the limit of {limits.RECORD_BYTES >> 20} MB for a record"
            raise unclosed_quote(self._source, line, within)
        self._open, self._open_line = bytearray(record), line
        self._retry_at = min(2 * len(record), limits.RECORD_BYTES)

    def _fitted(self, row: Row) -> Row:
        if row.height > 1 and self._dialect.swallows_rows(row.cells, self._width):
            raise swallowed_rows(self._source, row)
        lacking = self._width - len(row.cells)
        if lacking < 0 or (lacking and not self._pad):
            raise self._ragged(row)
        row.cells.extend([""] * lacking)
        return row

    def _ragged(self, row: Row) -> CatalogError:
        if len(row.cells) > limits.COLUMNS:
            return limits.too_many_columns(self._source, row.line)
        message = f"line {row.line} has {counted(len(row.cells), 'field')}, but the table has {self._width}"
        if row.height > 1:
            hint = "quotes join several lines into this row; if they are text, set `quoting: none`"
        elif len(row.cells) > self._width:
            hint = "quote values that hold the separator, or set `sep`, `skiprows` or `escapechar`"
        elif len(row.cells) == 1:
            hint = (
                f"for a section's title, set `skiprows: [{row.line - 1}]`; for notes at the end, "
                "`skipfooter`; to keep it as a row, `pad_short_rows: true`"
            )
        else:
            hint = (
                "if the file is whole, set `pad_short_rows: true`, or `skipfooter` or `skiprows` for notes,"
            )
        return self._source.error("ragged-row", message, row.line, f"{hint} under `load_args`")

    def _parsed(self, rows: list[Row], lines: int) -> Parsed:
        by_column = zip(*(row.cells for row in rows), strict=True) if rows else [()] * self._width
        columns = [arrays.texts([cell or None for cell in column]) for column in by_column]
        return Parsed(columns, np.array([row.line - self._line for row in rows], np.int64), lines)

    def _batch(self, parsed: Parsed) -> pa.RecordBatch:
        lines = arrays.to_arrow(parsed.starts + self._line)
        self._line += parsed.lines
        return pa.RecordBatch.from_arrays([*parsed.columns, lines], schema=self._schema)


def _require_columns(source: Source, names: Sequence[str], options: Options) -> None:
    try:
        used_columns(names, options)
    except CatalogError as failure:
        found = failure.findings[0]
        raise source.error(found.rule, found.message, hint=found.hint) from None


@lru_cache(maxsize=4)
def _schema(names: tuple[str, ...], nameless: frozenset[int], sep: str) -> pa.Schema:
    fields = [cells.cell_field(name) for name in names]
    for number in nameless:
        fields[number] = cells.nameless(fields[number])
    return pa.schema([*fields, cells.LINE_FIELD], {b"catalog.sep": sep.encode()})


def _size(row: Row) -> int:
    return sum(len(cell.encode()) + 1 for cell in row.cells) - 1


def in_pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        end = block.find(b"\n", start + _PIECE_BYTES) + 1 or len(block)
        yield block[start:end]
        start = end


def at_record_ends(blocks: Iterable[bytes], quote: bytes, least: int) -> Iterator[bytes]:
    """Blocks of at least `least` bytes, cut where quotes look closed. The parser checks that they are."""
    held: list[bytes] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= least:
            block = b"".join(held)
            cut = _last_even_line(block, quote)
            held = [block[cut:]] if cut < len(block) else []
            yield block[:cut]
    if held:
        yield b"".join(held)


def _last_even_line(block: bytes, quote: bytes) -> int:
    cut = len(block)
    odd = bool(quote) and quote in block and np.count_nonzero(np.frombuffer(block, np.uint8) == quote[0]) % 2
    for _ in range(_TRIES):
        if not odd or not cut:
            break
        start = block.rfind(b"\n", 0, max(block.rfind(quote, 0, cut), 0)) + 1
        odd ^= block.count(quote, start, cut) % 2
        cut = start
    return len(block) if odd or not cut else cut
