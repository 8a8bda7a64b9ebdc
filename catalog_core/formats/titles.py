"""Telling the title lines above a table from its header, in a sheet or a delimited file."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from catalog_core.formats.seam import Options

TABLE_ROWS = 40
_MOST_TITLES = 1000
_DATA_LIKE = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")


class Row(NamedTuple):
    line: int
    cells: list[str]
    quoted: bool = False
    """It starts with a quote."""

    @property
    def filled(self) -> int:
        return len(self.cells) - sum(map(str.isspace, self.cells)) - self.cells.count("")

    @property
    def has_data(self) -> bool:
        """Some cell is a number, a date or a time."""
        return any(map(_DATA_LIKE.fullmatch, self.cells))


def take_top(rows: Iterable[Row], most: int = TABLE_ROWS) -> list[Row]:
    """Whatever may be titles, and the first rows of what may be the table. Blank rows are left out."""
    top: list[Row] = []
    rest = (row for row in rows if row.filled)
    for row in rest:
        top.append(row)
        if row.filled > 1 or len(top) >= (_MOST_TITLES if most > 1 else 1):
            top += islice(rest, most - 1)
            break
    return top


def count_titles(rows: Sequence[Row], options: Options) -> int:
    """How many of the top rows stand above the table."""
    if (
        options.get("header", "infer") != "infer"
        or "names" in options
        or type(options.get("skiprows")) is int
    ):
        return 0
    titles = next((number for number, row in enumerate(rows) if row.filled > 1), 0)
    if titles and _names_one_of_two(rows[titles - 1], rows[titles]):
        return titles - 1
    return titles if titles and _is_a_table(rows[titles - 1], rows[titles:], titles) else 0


def _names_one_of_two(row: Row, below: Row) -> bool:
    """As pandas saves a series, or as people leave a column of numbers without a name."""
    if not len(row.cells) == len(below.cells) == 2 or below.line > row.line + 1:
        return False
    return not row.cells[0].strip() or (below.has_data and not _YEAR.fullmatch(below.cells[1]))


def _is_a_table(above: Row, rows: Sequence[Row], titles: int) -> bool:
    """As opposed to a single column in which some values hold the separator, or have a remark beside them."""
    header, *below = rows
    wide = [row for row in below if row.filled > 1]
    if header.line > above.line + 1:
        return bool(wide) or len(below) <= 1 or len(above.cells) > 1
    if len(above.cells) > 1:
        return bool(wide) or not below
    is_prose = all(cell.startswith(" ") for row in (header, *wide) for cell in row.cells[1:])
    if is_prose and not any(row.has_data for row in wide):
        return False
    return bool(below) and len(below[0].cells) > 1 and 2 * (1 + len(wide)) >= min(titles, TABLE_ROWS)
