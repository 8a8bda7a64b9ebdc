"""Choosing the separator from the top of a file."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from catalog_core.formats.delimited.records import Dialect, OpenQuote, StrayQuote, records
from catalog_core.formats.header import Row, count_titles
from catalog_core.formats.seam import Options

NO_SEPARATOR = "\x1f"
"""For a single column: ASCII's unit separator, which no text holds."""

# The comma is last: it loses a tie, because values hold commas far more often than they hold the others.
_SEPARATORS = "\t;|,"
_ROWS = 40
_COMMA_NUMBER = re.compile(r"\s*-?\d[\d.]*(,\d+)?\s*")


def sniff(top: str, options: Options) -> tuple[Dialect, list[Row]]:
    """The dialect, and the first rows in it that are not blank."""
    plain = Dialect(",", options.get("quotechar", '"'), options.get("escapechar"), options.get("comment"))
    declared = options.get("sep")
    candidates = [declared.replace(r"\t", "\t")] if declared else [sep for sep in _SEPARATORS if sep in top]
    if len(candidates) == 1 and not options.get("header"):
        dialect, rows = _try(top, replace(plain, sep=candidates[0]), options, 1)
        if rows and 1 < rows[0].filled == len(rows[0].cells):
            return dialect, rows  # The usual file: nothing below this header could change the answer.
    tried = [_try(top, replace(plain, sep=sep), options) for sep in candidates]
    if not declared:
        tried = [each for each in tried if _is_wide(each[1], each[0].sep, options)]
    if len(tried) > 1:
        return max(tried, key=lambda each: _agreement(each[1], options))
    return tried[0] if tried else _try(top, replace(plain, sep=NO_SEPARATOR), options)


def _top_rows(top: str, dialect: Dialect, most: int) -> list[Row]:
    rows: list[Row] = []
    with suppress(OpenQuote, StrayQuote):  # Reading the rows reports these.
        rows.extend(islice((row for row in records(top, dialect) if any(map(str.strip, row.cells))), most))
    return rows


def _try(top: str, dialect: Dialect, options: Options, most: int = _ROWS) -> tuple[Dialect, list[Row]]:
    most += options.get("header") or 0
    rows = _top_rows(top, dialect, most)
    header = rows[count_titles(rows, options) :][:1]
    names = [cell for row in header for cell in row.cells[1:] if cell]
    if options.get("skipinitialspace") or (names and all(name.startswith(" ") for name in names)):
        dialect = replace(dialect, spaced=True)
        rows = _top_rows(top, dialect, most)
    return dialect, rows


def _is_wide(rows: list[Row], sep: str, options: Options) -> bool:
    titles = count_titles(rows, options)
    if titles >= len(rows) or len(rows[titles].cells) == 1:
        return False
    one_name = sep == "," and titles > 0 and len(rows[titles - 1].cells) == 1
    return not (one_name and all(_COMMA_NUMBER.fullmatch(",".join(row.cells)) for row in rows[titles:]))


def _agreement(rows: list[Row], options: Options) -> tuple[int, int]:
    """How many rows are as wide as the header, and how few are not."""
    table = rows[count_titles(rows, options) :]
    agreeing = sum(len(row.cells) == len(table[0].cells) for row in table)
    return agreeing, agreeing - len(table)
