"""The top of a delimited file: its dialect, its header, and where its rows begin."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from catalog_core.formats import limits, streams
from catalog_core.formats.delimited.blocks import take_sep_line, without_skipped
from catalog_core.formats.delimited.records import Dialect, OpenQuote, StrayQuote, records
from catalog_core.formats.delimited.sniff import sniff
from catalog_core.formats.header import Header, Row, read_header
from catalog_core.formats.seam import Options, Source
from catalog_core.model.finding import CatalogError

_TOP_BYTES = 1 << 16
_TOP_LINES = 50
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


class Top(NamedTuple):
    dialect: Dialect
    header: Header
    line: int
    """The first line of `blocks`."""
    blocks: Iterator[bytes]


def read_top(source: Source, options: Options) -> Top:
    blocks = without_skipped(streams.line_blocks(source, options), options)
    top = _enough(blocks, options)
    sep, top = (None, top) if source.verbatim else take_sep_line(top)
    text = _text(top, source, options)
    dialect, rows = sniff(text, {"sep": sep, **options})
    if source.verbatim:
        dialect = Dialect(dialect.sep, dialect.quote)
    with suppress(StopIteration):
        if source.verbatim or not rows:
            first = _first_row(text, dialect, source)
            rows = [first] if source.verbatim else rows
    header = read_header(rows, source, options)
    start = _after_lines(top, header.line - 1)
    line = header.line
    if not header.is_data:
        height = 1 + sum(len(_LINE.findall(cell.encode())) for cell in _row_at(rows, line).cells)
        start, line = _after_lines(top, height, start), line + height
    return Top(dialect, header, line, chain([top[start:]], blocks))


def unclosed_quote(source: Source, line: int, more: str = "") -> CatalogError:
    hint = "close it, or set `quotechar` or `escapechar` under `load_args` if the file quotes in another way"
    return source.error("unclosed-quote", f"a quote opens on line {line} and never closes{more}", line, hint)


def _enough(blocks: Iterator[bytes], options: Options) -> bytes:
    """Enough of the file to find the header in."""
    top = b""
    for block in blocks:
        top += block
        filled = top.lstrip()
        if len(top) > limits.RECORD_BYTES or _after_lines(filled, _lines_needed(options)) < len(filled):
            break
    return top


def _text(top: bytes, source: Source, options: Options) -> str:
    start = len(top) - len(top.lstrip())
    end = _after_lines(top, _lines_needed(options), start)
    if options.get("comment") or b'"' in top[:end]:  # Then lines are not rows.
        end = _after_lines(top, 1, max(end, min(len(top), start + _TOP_BYTES)))
    text = streams.decode(top[:end], source, 1)
    if "\0" in text[: start + 2] or text.count("\0") * 4 > len(text):
        raise streams.undecodable(source, options.get("encoding") or "UTF-8", 1)
    return text


def _lines_needed(options: Options) -> int:
    return _TOP_LINES + int(options.get("header") or 0)


def _first_row(text: str, dialect: Dialect, source: Source) -> Row:
    """Raises if a quote is the reason that there is none."""
    try:
        return next(row for row in records(text, dialect) if source.verbatim or row.filled)
    except (OpenQuote, StrayQuote) as fault:
        raise unclosed_quote(source, fault.line) from None


def _row_at(rows: list[Row], line: int) -> Row:
    return next(row for row in rows if row.line == line)


def _after_lines(block: bytes, count: int, start: int = 0) -> int:
    for _ in range(count):
        if not (found := _LINE.match(block, start)):
            return len(block)
        start = found.end()
    return start
