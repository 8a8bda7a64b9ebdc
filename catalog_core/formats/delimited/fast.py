"""Parsing a block with pyarrow, wherever it is sure to give what `records` would."""

from codecs import BOM_UTF8
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from catalog_core.formats import arrays, limits
from catalog_core.formats.delimited.records import Dialect

_SPACE, _LF, _CR = b" \n\r"


class Parsed(NamedTuple):
    columns: list[pa.Array]
    starts: arrays.Numbers
    """The line of each row, from 0 at the top of the block."""
    lines: int


class FastParser:
    def __init__(self, dialect: Dialect, width: int, *, verbatim: bool) -> None:
        self._dialect = dialect
        self._verbatim = verbatim
        self._quote = dialect.quote.encode()
        marks = [dialect.escape, dialect.comment, dialect.quote if dialect.spaced else None]
        self._beyond = [mark.encode() for mark in marks if mark]
        if width == 1 and not verbatim:  # There `""` is a row with a null, and an empty line is no row.
            self._beyond.append(self._quote * 2)
        self._usable = len(dialect.sep.encode()) == len(self._quote) == 1
        if self._usable:
            self._is_text = np.ones(256, bool)
            self._is_text[[_LF, _CR, self._quote[0], ord(dialect.sep)]] = False
            self._names = [str(number) for number in range(width)]
            self._parse = csv.ParseOptions(
                delimiter=dialect.sep,
                quote_char=dialect.quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
            )
            self._convert = {
                is_ascii: csv.ConvertOptions(
                    column_types=dict.fromkeys(self._names, pa.string()),
                    check_utf8=not is_ascii,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=not verbatim,
                )
                for is_ascii in (False, True)
            }

    def parse(self, block: bytes) -> Parsed | None:
        """None if the block needs the careful parser, which can also say what is wrong with it."""
        plain = self._usable and len(block) <= limits.RECORD_BYTES and not block.startswith(BOM_UTF8)
        if not plain or any(mark in block for mark in self._beyond):
            return None
        try:
            read = csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self._names)
            table = csv.read_csv(pa.py_buffer(block), read, self._parse, self._convert[block.isascii()])
        except pa.ArrowInvalid:
            return None
        columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
        parsed = Parsed(columns, np.arange(table.num_rows), table.num_rows)
        if self._quote in block and (_spans_lines(block, table.num_rows) or _ends_in_quote(table)):
            parsed = _with_true_lines(columns)
        has_doubts = parsed.lines > table.num_rows or (self._quote in block and self._has_inner_quote(block))
        if has_doubts and not self._quotes_are_sound(block):
            return None
        if self._verbatim and len(columns) > 1 and not has_doubts and _has_empty_line(block):
            return None  # We write none.
        if self._dialect.spaced:
            parsed = parsed._replace(columns=[_without_leading_spaces(each) for each in columns])
        return parsed if self._verbatim else _without_blank_rows(parsed)

    def _has_inner_quote(self, block: bytes) -> bool:
        """One with text on both sides: an inch mark, or the end of a quote that pyarrow would drop."""
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == self._quote[0])
        after = self._is_text.take(data.take(quotes + 1))  # The block ends with a line end.
        return bool((after & self._is_text.take(data.take(quotes - 1))).any())

    def _quotes_are_sound(self, block: bytes) -> bool:
        """pyarrow lets a quote that was never closed swallow rows, up to the next quote or the end."""
        sep, quote = (f"\\x{ord(each):02x}" for each in (self._dialect.sep, self._dialect.quote))
        field = rf"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|[^{quote}{sep}\r\n][^{sep}\r\n]*|)"
        ends = pa.py_buffer(np.array([0, len(block)], np.int32))
        whole = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(block)])
        return bool(pc.match_substring_regex(whole, rf"\A(?:{field}[{sep}\r\n])*\z")[0].as_py())


def _line_ends(data: arrays.Numbers, *, has_cr: bool = True) -> arrays.Mask:
    ends: arrays.Mask = data == _LF
    if has_cr:
        returns = data == _CR
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return ends


def _spans_lines(block: bytes, rows: int) -> bool:
    return bool(np.count_nonzero(_line_ends(np.frombuffer(block, np.uint8), has_cr=b"\r" in block)) != rows)


def _has_empty_line(block: bytes) -> bool:
    return block.startswith((b"\n", b"\r")) or b"\n\n" in block or (b"\r" in block and b"\n\r" in block)


def _ends_in_quote(table: pa.Table) -> bool:
    """Then the last value took the block's last line end for its own."""
    return (table.column(table.num_columns - 1)[-1].as_py() or "").endswith(("\n", "\r"))


def _with_true_lines(columns: list[pa.Array]) -> Parsed:
    heights = np.ones(len(columns[0]), np.int64)
    for column in columns:
        offsets, data = arrays.layout(column)
        rows = np.searchsorted(offsets, np.flatnonzero(_line_ends(data)), "right") - 1
        heights += np.bincount(rows, minlength=len(heights))
    ends = np.cumsum(heights)
    return Parsed(columns, ends - heights, int(ends[-1]))


def _without_leading_spaces(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_ltrim(column, " ")
    return pc.if_else(pc.binary_length(trimmed).cast(pa.bool_()), trimmed, arrays.text(None))


def _without_blank_rows(parsed: Parsed) -> Parsed:
    blank = np.arange(len(parsed.starts))
    for column in parsed.columns:
        offsets, data = arrays.layout(column)
        starts = offsets[blank]
        if len(data):  # A quick sieve: a blank cell is empty, or starts with a space of some kind.
            first = data.take(starts, mode="clip")
            blank = blank[(offsets[blank + 1] == starts) | (first <= _SPACE) | (first >= 0xC2)]
        if not len(blank):
            return parsed
    for column in parsed.columns:
        cells = pc.utf8_trim_whitespace(column.take(arrays.to_arrow(blank)))
        blank = blank[np.diff(arrays.layout(cells)[0]) == 0]
    keep = np.ones(len(parsed.starts), bool)
    keep[blank] = False
    flags = arrays.to_arrow(keep)
    return Parsed([each.filter(flags) for each in parsed.columns], parsed.starts[keep], parsed.lines)
