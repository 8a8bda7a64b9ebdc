"""Telling a value of several lines from rows that two stray quotes have swallowed."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.formats.rows import DATA_LIKE

_LINE_END = re.compile(r"\r\n?|\n")


class Breaks(NamedTuple):
    """The line ends within a column's values."""

    places: arrays.Numbers
    """In the column's bytes."""
    rows: arrays.Numbers


def swallows_rows(cells: list[str], width: int, sep: str, *, spaced: bool) -> bool:
    """Whether this record's lines would be rows like one another, if its quotes were text."""
    for column, cell in enumerate(cells):
        if sep not in cell or (not spaced and cell.count(sep) == cell.count(f"{sep} ")):
            continue  # Prose has a space after its commas.
        lines = [line.split(sep) for line in _LINE_END.split(cell)]
        if len(lines) == 1:
            continue
        first, last = [*cells[:column], *lines[0]], [*lines[-1], *cells[column + 1 :]]
        between = [line for line in lines[1:-1] if any(line)]
        whole = [line for line in between if len(line) == width]
        if len(first) == len(last) == width and 2 * len(whole) >= len(between):
            # Values seldom hold tabs, but two lines of words may well have a comma in the right place.
            likeness = _likeness([first, *whole, last], column)
            if likeness > 0 or (likeness == 0 and (whole or sep == "\t")):
                return True
    return False


def _likeness(rows: list[list[str]], quoted: int) -> int:
    """Positive if the other columns have numbers below numbers more often than they change kind."""
    score = 0
    for number, column in enumerate(zip(*rows, strict=True)):
        if number != quoted:
            kinds = [bool(DATA_LIKE.fullmatch(cell)) for cell in column if cell.strip()]
            score += sum(kind if kind == below else -1 for kind, below in pairwise(kinds))
    return score


def suspects(columns: list[pa.Array], breaks: list[Breaks], sep: str, *, spaced: bool) -> Iterator[list[str]]:
    """The few records worth a closer look: a value's first and last lines have the separators of a row."""
    for number, (column, (places, rows)) in enumerate(zip(columns, breaks, strict=True)):
        if not len(rows):
            continue
        offsets, data = arrays.layout(column)
        seps = np.flatnonzero(data == ord(sep))
        if not spaced and (data.take(seps + 1, mode="clip") == ord(" ")).all():
            continue
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        tall, lasts = rows[firsts], np.append(firsts[1:], len(rows)) - 1
        before = np.searchsorted(seps, places[firsts]) - np.searchsorted(seps, offsets[tall])
        after = np.searchsorted(seps, offsets[tall + 1]) - np.searchsorted(seps, places[lasts])
        fit = (before == len(columns) - 1 - number) & (after == number)
        if not fit.any():
            continue
        found = arrays.to_arrow(tall[fit])
        found = found.filter(pc.match_substring_regex(column.take(found), _row_like(sep, spaced)))
        for cells in zip(*(each.take(found).to_pylist() for each in columns), strict=True):
            yield [cell or "" for cell in cells]


def _row_like(sep: str, spaced: bool) -> str:
    """What `swallows_rows` needs at least: a tab, a field with a number, or a whole line that is no prose."""
    mark = f"\\x{ord(sep):02x}"
    if sep == "\t":
        return mark
    number = rf"(^|[{mark}\r\n]){DATA_LIKE.pattern}($|[{mark}\r\n])"
    return rf"{number}|[\r\n].*{mark}{'' if spaced else '[^ ]'}(?s:.*)[\r\n]|[\r\n].*{mark}[\r\n]"
