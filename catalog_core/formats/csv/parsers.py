"""Splitting CSV into records: in Python, which knows every rule, or with pyarrow where both agree."""

import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from catalog_core.formats import arrays, limits, streams
from catalog_core.formats.csv import stray_quotes
from catalog_core.formats.rows import Row

WHITESPACE = r"\s+"
"""pandas' way to say that runs of spaces separate the fields."""
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_CANNOT_END = re.compile(r"[\r\n]|\\\Z")
# A possessive group needs no memory, but Python before 3.11.5 gets it wrong.
_REPEAT = "(?:{})*+" if sys.version_info >= (3, 11, 5) else "(?>(?:{})*)"

_NEVER = r"\A(?!)"

_SPACE, _LF, _CR = b" \n\r"
_TEXT, _QUOTE, _BORDER = range(3)


@dataclass(frozen=True)
class Dialect:
    sep: str = ","
    quote: str = '"'
    """Empty if quotes are text."""
    escape: str | None = None
    comment: str | None = None
    spaced: bool = False
    """A space follows each separator, and is not part of the value."""
    doubts_quotes: bool = False
    """Quotes around what look like whole rows are an error."""

    @property
    def is_usual(self) -> bool:
        return self.sep in ",;|\t" and self.quote == '"' and not (self.escape or self.comment or self.spaced)

    def swallows_rows(self, cells: list[str], width: int) -> bool:
        return self.doubts_quotes and stray_quotes.swallows_rows(cells, width, self.sep, spaced=self.spaced)


@dataclass
class OpenQuote(Exception):
    """The text ends inside a quote. More text may close it."""

    line: int
    record_line: int
    record_start: int


@dataclass
class StrayQuote(Exception):
    """A quote met another that cannot be its end: on a later line, or after a backslash."""

    line: int


def records(text: str, dialect: Dialect, line: int = 1) -> Iterator[Row]:
    """Every record, blank ones too. One that has too many fields is cut just past the limit."""
    special = _special(dialect)
    position = 0
    while position < len(text):
        found = _LINE.match(text, position)
        assert found
        if special.search(found[1]):
            cells, end = _careful_record(text, position, dialect, line)
            height = count_lines(text[position:end])
            yield Row(line, cells, text[position] == dialect.quote, height)
            line += height
            position = end
        else:
            cells = found[1].split(dialect.sep, limits.COLUMNS)
            yield Row(line, [cell.lstrip(" ") for cell in cells] if dialect.spaced else cells)
            line += 1
            position = found.end()


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _careful_record(text: str, start: int, dialect: Dialect, line: int) -> tuple[list[str], int]:
    """The cells of the record at `start`, and where the next one begins."""
    field = _field(dialect)
    cells: list[str] = []
    position = start
    while len(cells) <= limits.COLUMNS:
        found = field.match(text, position)
        assert found
        quoted, bare = found["quoted"], found["bare"]
        unclosed = quoted is None and bool(bare) and bare[0] == dialect.quote
        has_tail = quoted is not None and bool(bare.strip())
        if unclosed or (has_tail and _CANNOT_END.search(quoted)):
            here = line + count_lines(text[start:position])
            raise OpenQuote(here, line, start) if unclosed else StrayQuote(here)
        if has_tail:  # "Hi" she said: the quotes were part of the text.
            cells.append(text[found.start("quoted") - 1 : found.end("bare")])
        else:
            cells.append(_unescaped(quoted, bare, dialect))
        position = found.end()
        if found["sep"] is None:
            break
    rest = _LINE.match(text, position)
    assert rest
    return cells, rest.end()


def _unescaped(quoted: str | None, bare: str, dialect: Dialect) -> str:
    if dialect.escape is None:
        return bare if quoted is None else quoted.replace(dialect.quote * 2, dialect.quote)
    escape, quote = re.escape(dialect.escape), re.escape(dialect.quote)
    if quoted is None:
        return re.sub(f"(?s){escape}(.)", r"\1", bare)
    return re.sub(f"(?s){escape}(.)|{quote}({quote})", r"\1\2", quoted)


@cache
def _special(dialect: Dialect) -> re.Pattern[str]:
    """Matches in a line that a plain split would get wrong."""
    marks = "".join(filter(None, [dialect.quote, dialect.escape, dialect.comment]))
    return re.compile("" if dialect.sep == WHITESPACE else f"[{re.escape(marks)}]" if marks else _NEVER)


@cache
def _field(dialect: Dialect) -> re.Pattern[str]:
    quote, escape, comment = (
        re.escape(each or "") for each in (dialect.quote, dialect.escape, dialect.comment)
    )
    escaped = f"|{escape}." if escape else ""
    lead, sep = " *" if dialect.spaced else "", re.escape(dialect.sep)
    stops, more = re.escape(dialect.sep[0]), f"|(?!{sep}){re.escape(dialect.sep[0])}"
    if dialect.sep == WHITESPACE:
        lead, sep, stops, more = r"[ \t]*", r"[ \t]+(?![ \t\r\n])", r" \t", ""
    inside = _REPEAT.format(f"[^{quote}{escape}]+|{quote}{quote}{escaped}") if quote else _NEVER
    bare = _REPEAT.format(rf"[^{stops}{escape}{comment}\r\n]+{escaped}{more}")
    return re.compile(f"(?s){lead}(?:{quote}(?P<quoted>{inside}){quote})?(?P<bare>{bare})(?P<sep>{sep})?")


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

    def _swallows_rows(self, columns: list[pa.Array], breaks: list[stray_quotes.Breaks]) -> bool:
        if not self._dialect.doubts_quotes:
            return False
        suspects = stray_quotes.suspects(columns, breaks, self._dialect.sep, spaced=self._dialect.spaced)
        return any(self._dialect.swallows_rows(cells, len(columns)) for cells in suspects)

    def _quoting(self, block: bytes) -> tuple[bool, bool]:
        """Whether quotes pair up around values, and whether none that closes could be taken to open.

        An inch mark has no partner. `"a,"` is not clear to a reader that starts in mid-file, as DuckDB does.
        """
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == self._quote[0])
        if len(quotes) % 2:
            return False, False
        # The block ends with a line end.
        before, after = (self._classes.take(data.take(quotes + step)) for step in (-1, 1))
        outside, inside = min(before[::2].min(), after[1::2].min()), max(after[::2].max(), before[1::2].max())
        return outside > _TEXT, inside < _BORDER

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


def _line_breaks(column: pa.Array) -> stray_quotes.Breaks:
    offsets, data = arrays.layout(column)
    places = np.flatnonzero(_line_ends(data))
    return stray_quotes.Breaks(places, np.searchsorted(offsets, places, "right") - 1)


def _with_true_lines(columns: list[pa.Array], breaks: list[stray_quotes.Breaks]) -> Parsed:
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
