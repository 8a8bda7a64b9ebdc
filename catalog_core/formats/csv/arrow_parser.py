"""Parsing a block of CSV with pyarrow, where that agrees with `records`."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from catalog_core.formats import arrays, limits, streams
from catalog_core.formats.csv.records import Dialect
from catalog_core.formats.rows import DATA_LIKE

_SPACE, _LF, _CR = b" \n\r"
_BLANK, _QUOTE, _BORDER = 1, 2, 3
"""Classes of bytes. Any other is 0."""


class Breaks(NamedTuple):
    """The line ends within a column's values."""

    places: arrays.Numbers
    """In the column's bytes."""
    rows: arrays.Numbers


class Parsed(NamedTuple):
    columns: list[pa.Array]
    starts: arrays.Numbers
    """The line of each row, from 0 at the top of the block."""
    lines: int
    ending: str = ""
    """How each line ends, if the block is regular: a short line for each row, and clear quotes."""


class ArrowParser:
    def __init__(self, dialect: Dialect, width: int, *, verbatim: bool) -> None:
        self._dialect = dialect
        self._verbatim = verbatim
        self._quote = dialect.quote.encode()
        marks = [dialect.escape, dialect.comment, dialect.quote if dialect.spaced else None]
        self._beyond = [mark.encode() for mark in marks if mark]
        if width == 1 and self._quote and not verbatim:
            # There `""` is a row with a null, and an empty line is no row.
            self._beyond.append(self._quote * 2)
        self._usable = len(dialect.sep.encode()) == 1 and len(self._quote) <= 1
        if self._usable:
            self._classes = np.zeros(256, np.uint8)
            self._classes[_SPACE] = _BLANK
            self._classes[[_LF, _CR, ord(dialect.sep)]], self._classes[[*self._quote]] = _BORDER, _QUOTE
            self._names = [str(number) for number in range(width)]
            self._parse = csv.ParseOptions(
                delimiter=dialect.sep,
                quote_char=dialect.quote or False,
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
        has_quotes = bool(self._quote) and self._quote in block
        if has_quotes and (_spans_lines(block, table.num_rows) or _ends_in_quote(table)):
            breaks = [_line_breaks(column) for column in columns]
            if self._swallows_rows(columns, breaks):
                return None
            parsed = _with_true_lines(columns, breaks)
        are_paired, are_clear = self._quoting(block) if has_quotes else (True, True)
        has_doubts = parsed.lines > table.num_rows or not are_paired
        if are_clear and not has_doubts and streams.has_short_lines(block):
            parsed = parsed._replace(ending=_common_ending(block, table.num_rows))
        if has_doubts and not self._quotes_are_sound(block):
            return None
        if self._verbatim and len(columns) > 1 and parsed.lines == table.num_rows and _has_empty_line(block):
            return None  # We write none.
        if self._dialect.spaced:
            parsed = parsed._replace(columns=[_without_leading_spaces(each) for each in columns])
        return parsed if self._verbatim else _without_blank_rows(parsed)

    def _swallows_rows(self, columns: list[pa.Array], breaks: list[Breaks]) -> bool:
        if not self._dialect.doubts_quotes:
            return False
        suspects = _suspects(columns, breaks, self._dialect.sep, spaced=self._dialect.spaced)
        return any(self._dialect.swallows_rows(cells, len(columns)) for cells in suspects)

    def _quoting(self, block: bytes) -> tuple[bool, bool]:
        """Whether quotes pair up around values, and whether none that closes could be taken to open.

        An inch mark has no partner. `"a,"` is not clear to a reader that starts in mid-file, as DuckDB does.
        """
        data = np.frombuffer(block, np.uint8)
        quotes = arrays.positions(data == self._quote[0])
        if len(quotes) % 2:
            return False, False
        outward = np.tile([-1, 1], len(quotes) // 2)
        outside = self._classes.take(data.take(quotes + outward))  # The block ends with a line end.
        inside = self._classes.take(data.take(quotes - outward))
        spaced = np.flatnonzero(inside == _BLANK)  # DuckDB passes over spaces beside a quote.
        beyond = self._classes.take(data.take(quotes[spaced] - 2 * outward[spaced]))
        are_clear = inside.max() < _BORDER and not np.isin(beyond, (_BLANK, _BORDER)).any()
        return outside.min() >= _QUOTE, are_clear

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


def _common_ending(block: bytes, lines: int) -> str:
    if b"\r" not in block:
        return "\n"
    data = np.frombuffer(block, np.uint8)
    return "\r\n" if np.count_nonzero(data == _CR) == np.count_nonzero(data == _LF) == lines else ""


def _spans_lines(block: bytes, rows: int) -> bool:
    return bool(np.count_nonzero(_line_ends(np.frombuffer(block, np.uint8), has_cr=b"\r" in block)) != rows)


def _has_empty_line(block: bytes) -> bool:
    return block.startswith((b"\n", b"\r")) or b"\n\n" in block or (b"\r" in block and b"\n\r" in block)


def _ends_in_quote(table: pa.Table) -> bool:
    """Then the last value took the block's last line end for its own."""
    return (table.column(table.num_columns - 1)[-1].as_py() or "").endswith(("\n", "\r"))


def _line_breaks(column: pa.Array) -> Breaks:
    offsets, data = arrays.layout(column)
    places = np.flatnonzero(_line_ends(data))
    return Breaks(places, np.searchsorted(offsets, places, "right") - 1)


def _with_true_lines(columns: list[pa.Array], breaks: list[Breaks]) -> Parsed:
    heights = np.ones(len(columns[0]), np.int64)
    for each in breaks:
        heights += np.bincount(each.rows, minlength=len(heights))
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
    if not len(blank):
        return parsed
    keep = np.ones(len(parsed.starts), bool)
    keep[blank] = False
    flags = arrays.to_arrow(keep)
    return Parsed([each.filter(flags) for each in parsed.columns], parsed.starts[keep], parsed.lines)


def _suspects(
    columns: list[pa.Array], breaks: list[Breaks], sep: str, *, spaced: bool
) -> Iterator[list[str]]:
    """The few records worth a closer look: a value's first and last lines have the separators of a row."""
    for number, (column, (places, rows)) in enumerate(zip(columns, breaks, strict=True)):
        if not len(rows):
            continue
        offsets, data = arrays.layout(column)
        seps = np.flatnonzero(data == ord(sep))
        if not spaced and (data.take(seps + 1, mode="clip") == ord(" ")).all():
            continue
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        tall, lasts = rows[firsts], np.append(firsts[1:], len(rows)) - 1
        before = np.searchsorted(seps, places[firsts]) - np.searchsorted(seps, offsets[tall])
        after = np.searchsorted(seps, offsets[tall + 1]) - np.searchsorted(seps, places[lasts])
        fit = (before == len(columns) - 1 - number) & (after == number)
        if not fit.any():
            continue
        found = arrays.to_arrow(tall[fit])
        found = found.filter(pc.match_substring_regex(column.take(found), _row_like(sep, spaced)))
        for cells in zip(*(each.take(found).to_pylist() for each in columns), strict=True):
            yield [cell or "" for cell in cells]


def _row_like(sep: str, spaced: bool) -> str:
    """What `swallows_rows` needs at least: a tab, a field with a number, or a whole line that is no prose."""
    mark = f"\\x{ord(sep):02x}"
    if sep == "\t":
        return mark
    number = rf"(^|[{mark}\r\n]){DATA_LIKE.pattern}($|[{mark}\r\n])"
    return rf"{number}|[\r\n].*{mark}{'' if spaced else '[^ ]'}(?s:.*)[\r\n]|[\r\n].*{mark}[\r\n]"
