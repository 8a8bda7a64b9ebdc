"""Finding where the table starts, below titles, comments, `label,value` lines and banners.

A line is passed over only on evidence that a later one is the header. In doubt no row is lost in silence.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from catalog_core.formats import first_row
from catalog_core.formats.rows import Row

_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_SURE = 3
"""How many signs settle that a row is the header. One less is a doubt."""


class Start(NamedTuple):
    above: int = 0
    """How many rows stand above the header."""
    is_sure: bool = True
    """That those are no part of a table."""
    rival: int | None = None
    """A later row that may be the header instead, or that of another table."""


class _Signs(NamedTuple):
    """What speaks for a later row being the header."""

    above: list[Row]
    """The lines that would be passed over, besides titles."""
    named: list[int]
    """The columns in which it has a name above values."""
    contrast: int
    """0, 1 or 2: none, one or several of those."""
    is_apart: bool
    is_unlike: bool
    """The lines above have another shape than its table."""
    is_marked: bool
    """They are comments, or labels with a colon."""
    holds_value: bool
    """The first of them is a label and a value, which is no header."""

    @property
    def total(self) -> int:
        return self.contrast + self.is_apart + self.is_unlike + (2 if self.is_marked else self.holds_value)


def find_start(rows: Sequence[Row]) -> Start:
    start = Start(_count_titles(rows))
    for number in range(start.above + 1, len(rows) - 1):
        first = start.above
        signs = _signs(rows, first, number) if _stands_out(rows, first, number) else None
        if not signs or not (later := _start_from(signs, rows[number], first, number)):
            continue
        if later.rival is None:
            start = Start(number, later.is_sure and (start.is_sure or _is_label(rows[first])))
        elif start.rival is None:
            start = start._replace(rival=number)
    if start.rival is None and _starts_with_units(rows[start.above + 1 :]):
        return start._replace(rival=start.above + 1)
    return start


def _starts_with_units(body: Sequence[Row]) -> bool:
    """Words above columns of values and nothing else, not even the first cell that every other row has."""
    if len(body) < 3 or body[0].cells[0].strip() or not all(row.cells[0].strip() for row in body[1:]):
        return False
    named = first_row.named_columns(body[0].cells, [row.cells for row in body[1:]])
    return len(named or ()) == body[0].filled


def _stands_out(rows: Sequence[Row], first: int, number: int) -> bool:
    """A quick sieve, which most rows of a table do not pass."""
    above, row, below = rows[number - 1 : number + 2]
    if len(above.cells) != len(row.cells) or not above.touches(row):
        return True
    if number - first <= 2 and (above.filled < len(above.cells) or above.is_comment):
        return True
    if row.has_data:
        return above.cells[-1] == "" and above.filled <= 2 < row.filled
    return below.has_data or above.filled < row.filled or _is_marked(above)


def _signs(rows: Sequence[Row], first: int, number: int) -> _Signs | None:
    """None if this row cannot be the header in place of the `first`, or too little speaks for it."""
    head, row = rows[first], rows[number]
    is_single = row.filled == 1
    if row.is_comment or row.cells == head.cells or (is_single and any(len(each.cells) > 1 for each in rows)):
        return None
    body = [each for each in rows[number + 1 :][: first_row.SAMPLE_ROWS] if is_single or each.filled > 1]
    if not _most(each.reach <= len(row.cells) and row.reach <= len(each.cells) for each in body):
        return None
    if (named := first_row.named_columns(row.cells, [each.cells for each in body])) is None:
        return None
    above = [each for each in rows[first:number] if is_single or each.filled > 1] or [head]
    signs = _Signs(
        above,
        named,
        # Years, and one word that is repeated, are likelier to be values than other names are.
        contrast=min(len({row.cells[column] for column in named}), 1 if row.has_data else 2),
        is_apart=any(_is_set_apart(rows, each) for each in range(rows.index(above[-1]) + 1, number + 1)),
        is_unlike=all(_is_unlike(each, row, body) for each in above),
        is_marked=all(map(_is_marked, above)),
        holds_value=bool(named) and head.filled == 2 and _is_value(head.cells[head.reach - 1]),
    )
    return signs if signs.total >= _SURE - 1 and (named or signs.is_apart or signs.is_unlike) else None


def _start_from(signs: _Signs, row: Row, first: int, number: int) -> Start | None:
    above, last, rival = signs.above, signs.above[-1], Start(first, rival=number)
    if signs.is_marked:
        is_sure = signs.is_apart or signs.is_unlike or signs.contrast > 1 or len(above) > 1
        return Start(number) if is_sure else rival
    if _is_a_table(above):
        return rival if signs.named and (signs.is_apart or signs.is_unlike) else None
    if signs.is_unlike:
        is_banner = not (signs.is_apart or _is_label(last)) and len(last.cells) <= len(row.cells)
        pairs = zip(last.cells, row.cells, strict=False)
        if is_banner and any(upper.strip() and not lower.strip() for upper, lower in pairs):
            return rival  # Some columns have their only name up there.
        return Start(number, signs.total >= _SURE and not is_banner)
    if not signs.is_apart and any(_has_values(each, signs.named) for each in above[1:]):
        return None
    if signs.is_apart and all(map(_is_label, above)):
        if signs.total >= _SURE and (signs.contrast > 1 or len(above) > 1):
            return Start(number)
        if len(above) > 1 and not any(_has_values(each, signs.named) for each in above[1:]):
            return Start(number, is_sure=False)
    return rival if signs.is_apart or signs.holds_value or _adds_names(above[0], row, signs.named) else None


def _most(answers: Iterable[bool]) -> bool:
    return sum(1 if each else -1 for each in answers) > 0


def _is_set_apart(rows: Sequence[Row], number: int) -> bool:
    """By a blank line, in a file that does not have one after every row."""
    gaps = [not row.touches(below) for row, below in pairwise(rows[number - 1 :][: first_row.SAMPLE_ROWS])]
    return gaps[0] and (len(gaps) <= 2 or not all(gaps))


def _is_unlike(line: Row, header: Row, body: Sequence[Row]) -> bool:
    """It has another shape than this table has."""
    if len(line.cells) != len(header.cells):
        return line.reach != header.reach and _most(len(row.cells) != len(line.cells) for row in body)
    if line.is_comment and line.is_prose and not header.is_prose:
        return True
    if line.filled == len(line.cells) - 1 and not line.cells[0].strip():
        return False  # As pandas leaves its index without a name.
    groups = len({cell for cell in line.cells if cell.strip()})
    is_sparse = groups < header.filled and groups <= max(2, (header.filled + 1) // 2)
    return is_sparse and _most(row.filled > groups for row in body)


def _is_label(line: Row) -> bool:
    return line.reach <= 2 or line.is_prose or _is_marked(line)


def _is_marked(line: Row) -> bool:
    """A comment, or a label with a colon before its value."""
    colons = [cell.rstrip().endswith(":") for cell in line.cells[:2]]
    return line.is_comment or (colons == [True, False] and line.filled > 1)


def _is_value(cell: str) -> bool:
    return first_row.is_value(cell) and not _YEAR.fullmatch(cell)


def _has_values(row: Row, columns: Sequence[int]) -> bool:
    return all(column < len(row.cells) and first_row.is_value(row.cells[column]) for column in columns)


def _is_a_table(rows: Sequence[Row]) -> bool:
    """Names above values. Two labels may be so by chance."""
    head, *body = rows
    if len(body) < (2 if head.filled <= 2 else 1):
        return False
    return bool(first_row.named_columns(head.cells, [row.cells for row in body]))


def _adds_names(head: Row, row: Row, named: Sequence[int]) -> bool:
    """It names a column that the header does not tell from the one before, or holds nothing but names."""
    names = [cell.strip() for cell in head.cells]
    if any(0 < column < len(names) and names[column] in ("", names[column - 1]) for column in named):
        return True
    return all(n in named or cell.strip() in ("", *names[n : n + 1]) for n, cell in enumerate(row.cells))


def _count_titles(rows: Sequence[Row]) -> int:
    """The lines of one cell above the first wider one, unless they start a table themselves."""
    titles = next((number for number, row in enumerate(rows) if row.filled > 1), 0)
    if titles and _names_one_of_two(rows[titles - 1], rows[titles]):
        return titles - 1
    return titles if titles and _is_below_titles(rows, titles) else 0


def _names_one_of_two(row: Row, below: Row) -> bool:
    """As pandas saves a series, or as people leave a column of numbers without a name."""
    if not len(row.cells) == len(below.cells) == 2 or not row.touches(below):
        return False
    return not row.cells[0].strip() or (below.has_data and not _YEAR.fullmatch(below.cells[1]))


def _is_below_titles(rows: Sequence[Row], titles: int) -> bool:
    """As opposed to a single column in which some values hold the separator, or have a remark beside them."""
    above, header, *below = rows[titles - 1 :]
    wide = [row for row in below if row.filled > 1]
    is_apart, is_padded = _is_set_apart(rows, titles), len(above.cells) > 1
    if is_padded:
        return is_apart or bool(wide) or not below
    if all(row.is_prose for row in (header, *wide)) and not any(row.has_data for row in wide):
        return is_apart and len(wide) == len(below) and (above.is_comment or len(header.cells) > 2)
    if not wide:
        return (is_apart and len(below) <= 1) or (above.is_comment and not below)
    alike = [row.cells for row in wide if len(row.cells) >= len(header.cells)]
    named = first_row.named_columns(header.cells, alike)
    if above.is_comment or (named and (len(named) > 1 or len(alike) >= min(len(below) / 2, titles))):
        return True
    if any(cell in row.cells for row in wide for cell in header.cells if cell) and not is_apart:
        return False  # Lists of the same few items.
    is_even = all(len(row.cells) == len(header.cells) for row in below)
    if is_apart:
        return is_even or 2 * len(wide) > len(below)
    return is_even and named is not None and len(header.cells) > 2 and " " in rows[0].cells[0].strip()
