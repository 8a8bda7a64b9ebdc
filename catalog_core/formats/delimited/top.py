"""The top of a delimited file: its dialect, its header, and where its rows begin."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from catalog_core.formats import limits, streams
from catalog_core.formats.delimited.blocks import take_sep_line, without_skipped
from catalog_core.formats.delimited.records import Dialect, OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.delimited.sniff import sniff
from catalog_core.formats.header import Header, Row, read_header
from catalog_core.formats.seam import Options, Source
from catalog_core.model.finding import CatalogError

_TOP_BYTES = 1 << 16
_TOP_LINES = 50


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
        rows = _first_row(text, dialect, source)
    else:
        sep, text = take_sep_line(text)
        dialect, rows = sniff(text, {"sep": sep, **options})
        rows = rows or _first_row(text, dialect, source)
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
    top, end = b"", 0
    for block in blocks:
        top += block
        start = len(top) - len(top.lstrip())
        end = _after_lines(top, _TOP_LINES + (options.get("header") or 0), start)
        if options.get("comment") or top.find(b'"', 0, end) >= 0:  # Then lines are not rows.
            end = _after_lines(top, 1, max(end, min(len(top), start + _TOP_BYTES)))
        if end < len(top) or len(top) > limits.RECORD_BYTES:
            break
    return top, end


def _decoded(top: bytes, source: Source, options: Options) -> str:
    text = streams.decode(top, source, 1)
    if "\0" in text and ("\0" in text[:2] or text.count("\0") * 4 > len(text)):
        raise streams.undecodable(source, options.get("encoding") or "UTF-8", 1)
    return text


def _first_row(text: str, dialect: Dialect, source: Source) -> list[Row]:
    """One row, or none. Raises if a quote is the reason that there is none."""
    try:
        return list(islice((row for row in records(text, dialect) if source.verbatim or row.filled), 1))
    except (OpenQuote, StrayQuote) as fault:
        raise unclosed_quote(source, fault.line) from None


def _after_lines(block: bytes, count: int, start: int = 0) -> int:
    found = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n)){0,%d}" % count).match(block, start)
    return found.end() if found else start
