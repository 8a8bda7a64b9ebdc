"""Choosing the separator from the top of a file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from catalog_core.formats.delimited.records import Dialect, OpenQuote, StrayQuote, count_lines, records
from catalog_core.formats.options import rows_above_header
from catalog_core.formats.seam import Options
from catalog_core.formats.titles import TABLE_ROWS, Row, count_titles, take_top

NO_SEPARATOR = "\x1f"
"""For a single column: ASCII's unit separator, which no text holds."""

# The comma is last: it loses a tie, because values hold commas far more often than they hold the others.
_SEPARATORS = "\t;|,"
_ONE_NUMBER = re.compile(r"\s*-?(\d[\d.]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?)\s*")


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
