"""The header of a sheet or a delimited file, and the names that it gives the columns."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from catalog_core.formats import limits
from catalog_core.formats.options import has_header
from catalog_core.formats.seam import Options, Source
from catalog_core.formats.titles import Row, count_titles

_NEAR = 20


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
    """Say what was skipped, and where the header may not be the one that was meant."""
    header = rows[titles]
    if titles:
        first, last = rows[0].line, rows[titles - 1].line
        which = f"line {first} was" if first == last else f"lines {first} to {last} were"
        hint = f"under `load_args`, `skiprows: {header.line - 1}` confirms that, and `header: 0` undoes it"
        source.note("title-skipped", f"{which} skipped as a title above the header", first, hint)
    if header.filled < len(header.cells) and (better := _fuller_header(rows[titles : titles + _NEAR])):
        message = f"line {header.line} names only some columns, and line {better.line} looks like the header"
        hint = f"under `load_args`, set `skiprows: {better.line - 1}`, or `header: 0` to keep it as it is"
        if better.line > rows[rows.index(better) - 1].line + 1:
            raise source.error("doubtful-header", message, header.line, hint)
        source.note("doubtful-header", message, header.line, hint, "warning")
    elif header.has_data:
        hint = "if there is no header, set `load_args: {header: null}` or give `names`"
        source.note("doubtful-header", "the header looks like a row of data", header.line, hint)


def _fuller_header(rows: Sequence[Row]) -> Row | None:
    """The first fuller row, if it is all words while the row after it is not."""
    for row, below in pairwise(rows[1:]):
        if row.filled > rows[0].filled:
            return row if below.has_data and not row.has_data else None
    return None
