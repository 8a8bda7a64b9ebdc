"""The top of a CSV file: its separator and quoting, its header, and where its rows begin."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from catalog_core.formats import limits, signatures, streams
from catalog_core.formats.csv.records import Dialect, OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.header import (
    Header,
    distinct,
    header_rows,
    read_header,
    rows_above_header,
    skipped_lines,
    table_start,
)
from catalog_core.formats.preamble import Start
from catalog_core.formats.rows import TABLE_ROWS, Row, take_top
from catalog_core.formats.seam import Options, Source
from catalog_core.model.findings import CatalogError

BYTES_PER_COLUMN = 2000
"""The least of a block. Each column of each batch has a fixed cost, so a wide file needs larger ones."""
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


class Sniffed(NamedTuple):
    """The top rows in one dialect, and where the table starts among them."""

    dialect: Dialect
    rows: list[Row]
    start: Start

    @property
    def table(self) -> list[Row]:
        return self.rows[self.start.above :]


def read_top(source: Source, options: Options) -> Top:
    blocks = without_skipped(streams.line_blocks(source, options), options)
    top, end = _enough(blocks, options)
    text = _decoded(top[:end], source, options)
    if source.verbatim:
        dialect = Dialect(options["sep"], options.get("quotechar", '"'))
        found = Sniffed(dialect, list(islice(_strictly(text, dialect, source), 1)), Start())
    else:
        signatures.refuse_page(top, source)
        sep, text = take_sep_line(text)
        found = sniff(text, {"sep": sep, **options})
        _check_top(text, found, source, options)
    header = read_header(found.rows, source, options, found.start)
    if not (source.verbatim or options.get("names")):
        header = _with_trailing_separator(header, found.table[1:])
    line = header.line + (0 if header.is_data else found.table[0].height)
    return Top(found.dialect, header, line, chain([top[_after_lines(top, line - 1) :]], blocks))


def unclosed_quote(source: Source, line: int, more: str = "") -> CatalogError:
    hint = (
        "close it; or under `load_args` set `quoting: none` if quotes are text, "
        "or `quotechar` or `escapechar` if the file quotes in another way"
    )
    return source.error("unclosed-quote", f"a quote opens on line {line} and never closes{more}", line, hint)


def swallowed_rows(source: Source, row: Row) -> CatalogError:
    last = row.line + row.height - 1
    message = f"a quote joins lines {row.line} to {last} into one row, though each looks like a row"
    hint = "under `load_args`, set `quoting: none` if quotes are text, or `minimal` if this is one value"
    return source.error("unclosed-quote", message, row.line, hint)


def _with_trailing_separator(header: Header, body: list[Row]) -> Header:
    """Some programs end every row with a separator, but not the header."""
    width = len(header.names)
    if len(body) < 2 or not all(len(row.cells) == width + 1 and not row.cells[-1] for row in body):
        return header
    return header._replace(names=distinct([*header.names, ""]), nameless={*header.nameless, width})


def _enough(blocks: Iterator[bytes], options: Options) -> tuple[bytes, int]:
    """The first blocks, and how much of them to look for the header in."""
    lines = _TOP_LINES + max(header_rows(options), default=0)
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


def _check_top(text: str, found: Sniffed, source: Source, options: Options) -> None:
    dialect, table = found.dialect, found.table
    if not table:  # A quote may be the reason.
        next((row for row in _strictly(text, dialect, source) if row.filled), None)
    elif table[0].height > 1 and dialect.swallows_rows(table[0].cells, len(table[0].cells)):
        raise swallowed_rows(source, table[0])
    elif dialect.sep == NO_SEPARATOR and (sep := unused_separator(table)) and options.get("header") != 0:
        name = table[0].cells[0].strip()
        # A CSV does not quote a list with these marks, so below a plain name they raise no doubt.
        is_list = sep in ";|" and name.isidentifier() and (name.islower() or sep == "|")
        message = f"the file was read as one column, since its header lacks the {sep!r} that most rows have"
        hint = "under `load_args`, set `skiprows` if there are lines above the header, or else `header: 0`"
        source.note("doubtful-header", message, table[0].line, hint, "note" if is_list else "warning")


def _strictly(text: str, dialect: Dialect, source: Source) -> Iterator[Row]:
    try:
        yield from records(text, dialect)
    except (OpenQuote, StrayQuote) as fault:
        raise unclosed_quote(source, fault.line) from None


def _after_lines(block: bytes, count: int, start: int = 0) -> int:
    for found in islice(_LINE_END.finditer(block, start), count):
        start = found.end()
    return start


def sniff(top: str, options: Options) -> Sniffed:
    quoting = options.get("quoting")
    quote = "" if quoting in ("none", 3) else options.get("quotechar", '"')
    escape, comment = options.get("escapechar"), options.get("comment")
    plain = Dialect(",", quote, escape, comment, doubts_quotes=quoting is None)
    if declared := options.get("sep"):
        return _try(top, replace(plain, sep=declared.replace(r"\t", "\t")), options)
    candidates = [replace(plain, sep=sep) for sep in _SEPARATORS if sep in top]
    first = top.partition("\n")[0]
    likely = [each for each in candidates if each.sep in first]
    if len(likely) == 1 and (len(candidates) == 1 or likely[0].sep != ",") and len(header_rows(options)) < 2:
        found = _try(top, likely[0], options, 1)
        if _is_usual(found, top) if found.rows else len(candidates) == 1:
            return found
    wide = [found for each in candidates if _is_wide(found := _try(top, each, options))]
    if any(map(_has_commas_in_numbers, wide[:-1])):
        wide = [found for found in wide if found.dialect.sep != ","]
    return max(wide, key=_agreement) if wide else _try(top, replace(plain, sep=NO_SEPARATOR), options)


def _is_usual(found: Sniffed, top: str) -> bool:
    """A header on the first line, which nothing further down could put in doubt."""
    first, last = found.rows[0], found.rows[-1]
    width = len(first.cells)
    if found.start != Start() or not 1 < first.filled == width or first.is_comment:
        return False
    if last.line - first.line >= len(found.rows) or any(len(row.cells) != width for row in found.rows):
        return False
    # Two columns may be a long list of labels, which a blank line or a wider table would end.
    return width > 2 or top.count(found.dialect.sep) == top.count("\n")


def unused_separator(rows: list[Row]) -> str | None:
    """One that most rows of a single column hold equally often, and not as prose, a number or a list does."""
    cells = [row.cells[0] for row in rows[1:] if not (row.quoted or _ONE_NUMBER.fullmatch(row.cells[0]))]
    for sep in _SEPARATORS:
        split = [cell.split(sep) for cell in cells if sep in cell and f"{sep} " not in cell]
        alike = [parts for parts in split if len(parts) == len(split[-1])]
        if len(split) > 1 and 2 * len(alike) >= len(rows):
            is_list = sep in ";|" and any(part and part in other for part in split[0] for other in split[1:])
            return None if is_list else sep
    return None


def _try(top: str, dialect: Dialect, options: Options, most: int = TABLE_ROWS) -> Sniffed:
    rows = take_top(_from_header(top, dialect, options), most)
    found = Sniffed(dialect, rows, table_start(rows, options))
    names = [cell for row in found.table[:1] for cell in row.cells[1:] if cell]
    is_spaced = options.get("skipinitialspace") or (names and all(name.startswith(" ") for name in names))
    if not is_spaced:
        return found
    dialect = replace(dialect, spaced=True)
    spaced = take_top(_from_header(top, dialect, options), most)
    # The spaces told prose from names, so what was found with them holds.
    return Sniffed(dialect, spaced, found.start if len(spaced) == len(rows) else table_start(spaced, options))


def _from_header(top: str, dialect: Dialect, options: Options) -> Iterator[Row]:
    """`header` counts as in pandas: rows of bare separators, but not blank lines."""
    with suppress(OpenQuote, StrayQuote):  # Reading the rows reports these.
        filled = top.lstrip("\r\n")
        every = records(filled, dialect, 1 + count_lines(top[: len(top) - len(filled)]))
        rows = (row for row in every if len(row.cells) > 1 or row.filled)
        if len(header_rows(options)) > 1:
            rows = (row._replace(position=position) for position, row in enumerate(rows))
        yield from islice(rows, rows_above_header(options), None)


def _is_wide(found: Sniffed) -> bool:
    table, above = found.table, found.start.above
    if not table or len(table[0].cells) == 1:
        return False
    one_name = found.dialect.sep == "," and above > 0 and len(found.rows[above - 1].cells) == 1
    return not (one_name and all(_ONE_NUMBER.fullmatch(",".join(row.cells)) for row in table))


def _has_commas_in_numbers(found: Sniffed) -> bool:
    """Most rows have the header's fields, and all their commas are marks in numbers, not separators."""
    header, *body = found.table
    if 2 * sum(len(row.cells) >= len(header.cells) for row in body) <= len(body):
        return False
    return all(_ONE_NUMBER.fullmatch(cell) for row in body for cell in row.cells if "," in cell)


def _agreement(found: Sniffed) -> tuple[int, int]:
    """How many rows are as wide as the header, and how few are not."""
    table = found.table
    width = len(table[0].cells)
    agreeing = sum(len(row.cells) == width or row.reach == width for row in table)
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
