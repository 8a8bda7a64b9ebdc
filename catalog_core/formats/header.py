"""Finding the header of a sheet or CSV file below any title lines, and naming the columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from catalog_core.formats import first_row, limits
from catalog_core.formats.seam import Options, Source

_NEAR = 20

TABLE_ROWS = 40
_MOST_TITLES = 1000
_DATA_LIKE = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")


class Header(NamedTuple):
    names: list[str]
    nameless: set[int]
    line: int
    """The line on which the header starts, or the first row if there is no header."""
    is_data: bool
    """That line is a row."""


def read_header(rows: Sequence[Row], source: Source, options: Options) -> Header:
    """The header of a table whose first rows, blank ones left out, these are."""
    if not rows:
        skips = any(options.get(name) for name in ("skiprows", "skipfooter", "header"))
        raise source.error("empty-file", f"the file is empty{' once rows are skipped' * skips}")
    titles = 0 if source.verbatim else count_titles(rows, options)
    first = rows[titles]
    if len(first.cells) > limits.COLUMNS:
        raise limits.too_many_columns(source, first.line)
    is_data = not has_header(options)
    if source.verbatim and not is_data:
        return Header(first.cells, set(), first.line, is_data)
    if not is_data and options.get("header", "infer") == "infer":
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
    """Say what was skipped, and where the header may not be the one that was meant. Data is no header."""
    header = rows[titles]
    if titles:
        first, last = rows[0].line, rows[titles - 1].line
        which = f"line {first} was" if first == last else f"lines {first} to {last} were"
        hint = f"under `load_args`, `skiprows: {header.line - 1}` confirms that, and `header: 0` undoes it"
        source.note("title-skipped", f"{which} skipped as a title above the header", first, hint)
    is_data = first_row.is_data(header.cells, [row.cells for row in rows[titles + 1 :]])
    if header.filled < len(header.cells) and (better := _fuller_header(rows[titles : titles + _NEAR])):
        message = f"line {header.line} names only some columns, and line {better.line} looks like the header"
        hint = f"under `load_args`, set `skiprows: {better.line - 1}`, or `header: 0` to keep it as it is"
        if is_data or better.line > rows[rows.index(better) - 1].line + 1:
            raise source.error("doubtful-header", message, header.line, hint)
        source.note("doubtful-header", message, header.line, hint, "warning")
    elif is_data:
        hint = (
            "under `load_args`, give `names` or set `header: null` if there is no header; "
            "`header: 0` confirms that these are the names, which then go into the index"
        )
        if above := header.line - 1 if titles else 0:
            hint += f"; set `skiprows: {above}` too"
        message = f"line {header.line} looks like a row of data, not like column names"
        raise source.error("doubtful-header", message, header.line, hint)
    elif header.has_data:
        hint = "if there is no header, set `load_args: {header: null}` or give `names`"
        source.note("doubtful-header", "the header looks like a row of data", header.line, hint)


def _fuller_header(rows: Sequence[Row]) -> Row | None:
    """The first fuller row, if it is all words while the row after it is not."""
    for row, below in pairwise(rows[1:]):
        if row.filled > rows[0].filled:
            return row if below.has_data and not row.has_data else None
    return None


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
            top += islice(rest, max(most - 1, first_row.SAMPLE_ROWS))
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


def has_header(options: Options) -> bool:
    header = options.get("header", "infer")
    return "names" not in options if header == "infer" else header is not None


def rows_above_header(options: Options) -> int:
    header = options.get("header")
    return header if type(header) is int else 0


def skipped_lines(options: Options) -> Collection[int]:
    """The lines of `skiprows`, from 0."""
    skiprows = options.get("skiprows") or 0
    return range(skiprows) if isinstance(skiprows, int) else set(skiprows)
