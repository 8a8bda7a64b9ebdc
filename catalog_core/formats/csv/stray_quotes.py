"""Telling a value of several lines from rows that two stray quotes have swallowed."""

import re
from itertools import pairwise

from catalog_core.formats.rows import DATA_LIKE

_LINE_END = re.compile(r"\r\n?|\n")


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
