"""The top of a CSV file: its separator and quoting, its header, and where its rows begin."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from catalog_core.formats import limits, streams
from catalog_core.formats.csv.parsers import Dialect, OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.header import (
    TABLE_ROWS,
    Header,
    Row,
    count_titles,
    read_header,
    rows_above_header,
    skipped_lines,
    take_top,
)
from catalog_core.formats.seam import Options, Source
from catalog_core.model.findings import CatalogError

_TOP_BYTES = 1 << 16
_TOP_LINES = 50
_LINE_END = re.compile(rb"\r\n?|\n")

NO_SEPARATOR = "\x1f"
"""For a single column: ASCII's unit separator, which no text holds."""
# The comma is last: it loses a tie, because values hold commas far more often than they hold the others.
_SEPARATORS = "\t;|,"
_ONE_NUMBER = re.compile(r"\s*-?(\d[\d.]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?)\s*")

_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[ ,;\t]*(?=[\r\n])', re.IGNORECASE)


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


def sniff(top: str, options: Options) -> tuple[Dialect, list[Row]]:
    """The dialect, and the top rows in it."""
    plain = Dialect(",", options.get("quotechar", '"'), options.get("escapechar"), options.get("comment"))
    if declared := options.get("sep"):
        return _try(top, replace(plain, sep=declared.replace(r"\t", "\t")), options)
    candidates = [replace(plain, sep=sep) for sep in _SEPARATORS if sep in top]
    if len(candidates) == 1:
        dialect, rows = _try(top, candidates[0], options, 1)
        if not rows or 1 < rows[0].filled == len(rows[0].cells):
            return dialect, rows  # The usual file: nothing below this header could change the answer.
    tried = (_try(top, each, options) for each in candidates)
    if wide := [(dialect, rows) for dialect, rows in tried if _is_wide(rows, dialect.sep, options)]:
        return max(wide, key=lambda each: _agreement(each[1], options))
    return _try(top, replace(plain, sep=NO_SEPARATOR), options)


def unused_separator(rows: list[Row]) -> str | None:
    """One that most rows of a single column hold equally often, and not as prose or a number does."""
    cells = [row.cells[0] for row in rows[1:] if not _ONE_NUMBER.fullmatch(row.cells[0])]
    for sep in _SEPARATORS:
        counts = [count for cell in cells if (count := cell.count(sep)) and f"{sep} " not in cell]
        if len(counts) > 1 and 2 * counts.count(counts[-1]) >= len(rows):
            return sep
    return None


def _try(top: str, dialect: Dialect, options: Options, most: int = TABLE_ROWS) -> tuple[Dialect, list[Row]]:
    rows = take_top(_from_header(top, dialect, options), most)
    header = rows[count_titles(rows, options) :][:1]
    names = [cell for row in header for cell in row.cells[1:] if cell]
    if options.get("skipinitialspace") or (names and all(name.startswith(" ") for name in names)):
        dialect = replace(dialect, spaced=True)
        rows = take_top(_from_header(top, dialect, options), most)
    return dialect, rows


def _from_header(top: str, dialect: Dialect, options: Options) -> Iterator[Row]:
    """`header` counts as in pandas: rows of bare separators, but not blank lines."""
    with suppress(OpenQuote, StrayQuote):  # Reading the rows reports these.
        filled = top.lstrip("\r\n")
        every = records(filled, dialect, 1 + count_lines(top[: len(top) - len(filled)]))
        rows = (row for row in every if len(row.cells) > 1 or row.filled)
        yield from islice(rows, rows_above_header(options), None)


def _is_wide(rows: list[Row], sep: str, options: Options) -> bool:
    titles = count_titles(rows, options)
    if titles >= len(rows) or len(rows[titles].cells) == 1:
        return False
    one_name = sep == "," and titles > 0 and len(rows[titles - 1].cells) == 1
    return not (one_name and all(_ONE_NUMBER.fullmatch(",".join(row.cells)) for row in rows[titles:]))


def _agreement(rows: list[Row], options: Options) -> tuple[int, int]:
    """How many rows are as wide as the header, and how few are not."""
    table = rows[count_titles(rows, options) :]
    agreeing = sum(len(row.cells) == len(table[0].cells) for row in table)
    return agreeing, agreeing - len(table)


def take_sep_line(top: str) -> tuple[str | None, str]:
    """The separator that Excel's first line names, and the text with that line left blank."""
    found = _SEP_LINE.match(top)
    return (found[1], top[found.end() :]) if found else (None, top)


def without_skipped(blocks: Iterator[bytes], options: Options) -> Iterator[bytes]:
    if skipped := skipped_lines(options):
        blocks = _blanked(blocks, skipped)
    if skipfooter := options.get("skipfooter"):
        blocks = _without_footer(blocks, skipfooter)
    return blocks


def _blanked(blocks: Iterator[bytes], skipped: Collection[int]) -> Iterator[bytes]:
    """Skipped lines stay, empty, so that the others keep their numbers."""
    seen, last = 0, skipped[-1] if isinstance(skipped, range) else max(skipped)
    for block in blocks:
        if seen <= last:
            lines = block.splitlines(keepends=True)
            block = b"".join(b"\r\n" if n in skipped else line for n, line in enumerate(lines, seen))
            seen += len(lines)
        yield block


def _without_footer(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """Blank lines at the very end do not count, since people do not see them."""
    held = b""
    for block in blocks:
        held += block
        cut = len(held.rstrip(b" \r\n"))
        for _ in range(count):
            end = cut - 2 if held[max(cut - 2, 0) : cut] == b"\r\n" else cut - 1
            feed = held.rfind(b"\n", 0, max(end, 0))
            if not (cut := max(feed, held.rfind(b"\r", feed + 1, max(end, 0))) + 1):
                break
        if cut:
            yield held[:cut]
            held = held[cut:]
