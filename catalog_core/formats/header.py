"""Finding the header among the first rows of a sheet or a delimited file, and naming the columns."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from catalog_core.formats import limits
from catalog_core.formats.seam import Options, Source

_DATA_LIKE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_NEAR = 20


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - sum(map(str.isspace, self.cells)) - self.cells.count("")


class Header(NamedTuple):
    names: list[str]
    nameless: set[int]
    line: int
    """The line on which the header starts, or the first row if there is no header."""
    is_data: bool
    """That line is a row."""


def count_titles(rows: Sequence[Row], options: Options) -> int:
    """How many of these rows, of which none is blank, stand above the table."""
    if options.get("header") is not None:
        return int(options["header"])
    if "header" in options or "names" in options or isinstance(options.get("skiprows"), int):
        return 0
    titles = next((number for number, row in enumerate(rows) if row.filled > 1), 0)
    if titles and _names_one_column_beside_an_index(rows[titles - 1], rows[titles]):
        return titles - 1
    return titles if titles and _is_a_table(rows, titles) else 0


def _names_one_column_beside_an_index(row: Row, below: Row) -> bool:
    """As pandas saves a series."""
    return len(row.cells) == len(below.cells) == 2 and not row.cells[0].strip() and below.line == row.line + 1


def _is_a_table(rows: Sequence[Row], start: int) -> bool:
    """As opposed to a single column in which a few values hold the separator."""
    wide = sum(len(row.cells) > 1 for row in rows[start:])
    if wide * 2 <= len(rows) - start:
        return False
    above = rows[start - 1]
    set_apart = rows[start].line > above.line + 1
    if len(rows[0].cells) > 1 and rows[start].filled * 2 <= len(rows[0].cells) and not set_apart:
        return any(row.filled > rows[start].filled for row in rows[start:])
    return set_apart or len(above.cells) > 1 or wide > min(start, 2)


def read_header(rows: Sequence[Row], source: Source, options: Options) -> Header:
    """The header of a table whose first rows, blank ones left out, these are."""
    titles = 0 if source.verbatim else count_titles(rows, options)
    if titles >= len(rows):
        why = "nothing is left of the file once rows are skipped" if rows else "the file is empty"
        raise source.error("empty-file", why)
    first = rows[titles]
    if len(first.cells) > limits.COLUMNS:
        raise limits.too_many_columns(source, first.line)
    is_data = options.get("header", None if "names" in options else 0) is None
    if source.verbatim and not is_data:
        return Header(first.cells, set(), first.line, is_data)
    if not is_data and "header" not in options:
        _remark(rows, titles, source)
    given = options.get("names") or ([""] * len(first.cells) if is_data else first.cells)
    names = [str(name).strip() for name in given]
    nameless = {number for number, name in enumerate(names) if not name}
    return Header(distinct(names), nameless, first.line, is_data)


def distinct(names: Sequence[str]) -> list[str]:
    """A blank name becomes `column_N` by its position, and a repeated one gets `_2`, `_3` and so on."""
    taken = set(names)
    if len(taken) == len(names) and "" not in taken:
        return list(names)
    result, repeats = [], dict[str, int]()
    for position, name in enumerate(names, 1):
        stem = fresh = name or f"column_{position}"
        while fresh in taken and (not name or name in repeats):
            repeats[stem] = repeats.get(stem, 1) + 1
            fresh = f"{stem}_{repeats[stem]}"
        repeats.setdefault(name, 1)
        taken.add(fresh)
        result.append(fresh)
    return result


def _remark(rows: Sequence[Row], titles: int, source: Source) -> None:
    """Say what was skipped, and where the header may not be the one that was meant."""
    header = rows[titles]
    if titles:
        first, last = rows[0].line, rows[titles - 1].line
        which = f"line {first} was" if first == last else f"lines {first} to {last} were"
        hint = f"under `load_args`, `skiprows: {header.line - 1}` confirms that, and `header: 0` undoes it"
        source.note("title-skipped", f"{which} skipped as a title above the header", first, hint)
    if header.filled < len(header.cells) and (better := _fuller_header(rows[titles : titles + _NEAR])):
        message = f"line {header.line} names only some columns, and line {better.line} looks like the header"
        hint = f"set `load_args: {{skiprows: {better.line - 1}}}`, or `header: {titles}` to keep it as it is"
        if better.line > rows[rows.index(better) - 1].line + 1:
            raise source.error("doubtful-header", message, header.line, hint)
        source.note("doubtful-header", message, header.line, hint, "warning")
    elif any(_DATA_LIKE.fullmatch(cell.strip()) for cell in header.cells):
        hint = "if there is no header, set `load_args: {header: null}` or give `names`"
        source.note("doubtful-header", "the header looks like a row of data", header.line, hint)


def _fuller_header(rows: Sequence[Row]) -> Row | None:
    """The first fuller row, if it is all words while the row after it is not."""
    for row, below in pairwise(rows[1:]):
        if row.filled > rows[0].filled:
            numeric = [
                any(_DATA_LIKE.fullmatch(cell.strip()) for cell in each.cells) for each in (row, below)
            ]
            return row if numeric == [False, True] else None
    return None
