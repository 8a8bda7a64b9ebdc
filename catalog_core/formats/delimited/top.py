"""The top of a delimited file: its dialect, its header, and where its rows begin."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from catalog_core.formats import limits, streams
from catalog_core.formats.delimited.blocks import take_sep_line, without_skipped
from catalog_core.formats.delimited.records import Dialect, OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.delimited.sniff import NO_SEPARATOR, sniff, unused_separator
from catalog_core.formats.header import Header, read_header
from catalog_core.formats.options import rows_above_header
from catalog_core.formats.seam import Options, Source
from catalog_core.formats.titles import Row
from catalog_core.model.finding import CatalogError

_TOP_BYTES = 1 << 16
_TOP_LINES = 50
_LINE_END = re.compile(rb"\r\n?|\n")


class Top(NamedTuple):
    dialect: Dialect
    header: Header
    line: int
    """The first line of `blocks`."""
    blocks: Iterator[bytes]


def read_top(source: Source, options: Options) -> Top:
    blocks = without_skipped(streams.line_blocks(source, options), options)
    top, end = _enough(blocks, options)
    text = _decoded(top[:end], source, options)
    if source.verbatim:
        dialect = Dialect(options["sep"], options.get("quotechar", '"'))
        rows = list(islice(_strictly(text, dialect, source), 1))
    else:
        sep, text = take_sep_line(text)
        dialect, rows = sniff(text, {"sep": sep, **options})
        _check_top(text, dialect, rows, source)
    header = read_header(rows, source, options)
    line = header.line
    if not header.is_data:
        line += 1 + count_lines(" ".join(next(row.cells for row in rows if row.line == line)))
    return Top(dialect, header, line, chain([top[_after_lines(top, line - 1) :]], blocks))


def unclosed_quote(source: Source, line: int, more: str = "") -> CatalogError:
    hint = "close it, or set `quotechar` or `escapechar` under `load_args` if the file quotes in another way"
    return source.error("unclosed-quote", f"a quote opens on line {line} and never closes{more}", line, hint)


def _enough(blocks: Iterator[bytes], options: Options) -> tuple[bytes, int]:
    """The first blocks, and how much of them to look for the header in."""
    lines = _TOP_LINES + rows_above_header(options)
    top, start = b"", 0
    for block in blocks:
        start += len(block) - len(block.lstrip()) if start == len(top) else 0
        top += block
        if len(top) > start + _TOP_BYTES:
            end = _after_lines(top, 1, max(start + _TOP_BYTES, _after_lines(top, lines, start) - 1))
            if end < len(top) or len(top) > limits.RECORD_BYTES:
                return top, end
    return top, len(top)


def _decoded(top: bytes, source: Source, options: Options) -> str:
    text = streams.decode(top, source, 1)
    if "\0" in text and ("\0" in text[:2] or text.count("\0") * 4 > len(text)):
        raise streams.undecodable(source, options.get("encoding") or "UTF-8", 1)
    return text


def _check_top(text: str, dialect: Dialect, rows: list[Row], source: Source) -> None:
    if not rows:  # A quote may be the reason.
        next((row for row in _strictly(text, dialect, source) if row.filled), None)
    elif dialect.sep == NO_SEPARATOR and (sep := unused_separator(rows)):
        message = f"the file was read as one column, since its header lacks the {sep!r} that most rows have"
        hint = "if there are lines above the header, set `skiprows` under `load_args`"
        source.note("doubtful-header", message, rows[0].line, hint, "warning")


def _strictly(text: str, dialect: Dialect, source: Source) -> Iterator[Row]:
    try:
        yield from records(text, dialect)
    except (OpenQuote, StrayQuote) as fault:
        raise unclosed_quote(source, fault.line) from None


def _after_lines(block: bytes, count: int, start: int = 0) -> int:
    for found in islice(_LINE_END.finditer(block, start), count):
        start = found.end()
    return start
