"""Telling a first row of data from a header. Column names are published, and values must not be."""

import re
from collections.abc import Sequence
from operator import eq

SAMPLE_ROWS = 10
"""How many rows below the first are looked at."""

_LONGEST = 200
_WORD, _NUMBER, _PHONE, _EMAIL, _UUID = "word", "number", "phone", "e-mail", "uuid"
_KINDS = {
    _EMAIL: r"(.*<)?\S*[\w+-]@[\w-]+(\.[\w-]+)*\.[a-z]{2,}([>;,|]\S*|[;,] .*@.*)?",
    _UUID: r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8,48}\}?",
    "url": r"\w+://\S+",
    "boolean": r"true|false|yes|no",
    "date": r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T]\d\d?:\d\d.*)?",
    "period": r"(19|20)\d\d ?[-/] ?((19|20)\d)?\d\d?",
    _NUMBER: r"[-+]?(\d+|\d{1,3}([,.' ]\d{3})+|(?=[.,]\d))([.,]\d+)?(e[-+]?\d+)?",
    "money": r"[-(]?[$€£¥] ?-?\d[\d.,]*\)?|-?\d[\d.,]* ?[$€£¥]",
    "percentage": r"[-+]?\d[\d.,]* ?%",
    _PHONE: r"(?=(\D*\d){7})\+?[\d ().-]+",
}
_KIND = "(?i)" + "|".join(f"(?P<_{number}>{pattern})" for number, pattern in enumerate(_KINDS.values()))
_NAMES = {f"_{number}": name for number, name in enumerate(_KINDS)}
_MISSING = {"", "-", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_NO_VALUE_YET = {"unknown", "tbd", "tba", "missing"}
# 2021, and a month or a day with nothing between its parts.
_YEAR = r"(1[89]|20)\d\d(\.0|\.?(0[1-9]|1[0-2])([0-3]\d)?)?"
_MAY_BE_A_NAME = re.compile(r"[^\W\d_]|^\W?[$€£¥%°]\W?$")
_MAY_BE_A_VALUE = re.compile(r"[\d@]|://|\b(true|false|yes|no)\b", re.I)


def is_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether it holds an identifier, or is like the rows below with no name above a column of values."""
    below = [row for row in below[:SAMPLE_ROWS] if row != first]  # Joined files repeat their header.
    recurs = any(any(map(eq, first, row)) for row in below)
    if not (recurs or _MAY_BE_A_VALUE.search("\n".join(first))):
        return False
    counts_columns = _counts_columns(first) and not (below and all(map(_counts_columns, below)))
    years = list(filter(re.compile(_YEAR).fullmatch, map(str.strip, first)))
    alike = named = False
    for number, cell in enumerate(map(str.strip, first)):
        kind = _kind(cell)
        if cell.lower() in _MISSING or (named and kind != _EMAIL and not _is_identifier(cell, kind)):
            continue  # Once there is a name, only an identifier counts.
        column = _values_in(number, below)
        kinds = list(map(_kind, column))
        if kind == _EMAIL or (_is_identifier(cell, kind) and _fits(cell, kind, column, kinds)):
            return True
        if kind not in kinds and 2 * kinds.count(_WORD) < len(kinds):
            # Addresses and codes vary in shape, so one that is unlike the others is no name for that.
            named |= not _digits(cell) or any(each in _KINDS for each in kinds)
        elif cell in years and len(years) > 1 and column and not _fits(cell, kind, column, kinds):
            named = True  # Then so are the other years, even above amounts that look like years.
        elif kind == _WORD:
            alike |= cell in column and 2 <= len(set(column)) <= len(column) / 2  # One of a few categories.
        elif not (counts_columns and kind == _NUMBER):
            alike |= _fits(cell, kind, column, kinds) if column else not below and _is_amount(cell, kind)
    return alike and not named


def named_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> list[int] | None:
    """The columns in which it has a name above values, such as numbers. None if it has a value like them."""
    cells = [cell.strip() for cell in row]
    years = sum(bool(re.fullmatch(_YEAR, cell)) for cell in cells)
    named = []
    for number, cell in enumerate(cells):
        if cell.lower() in _MISSING or cell.lower() in _NO_VALUE_YET:
            continue
        column = _values_in(number, below[:SAMPLE_ROWS])
        kind, kinds = _kind(cell), list(map(_kind, column))
        if years > 1 and re.fullmatch(_YEAR, cell):
            if column and _fits(cell, kind, column, kinds):
                return None
        elif kind in ("date", "period"):
            if _NUMBER not in kinds:
                return None
        elif kind in _KINDS or (kind != _WORD and kind in kinds):
            return None
        elif not _MAY_BE_A_NAME.search(cell) or (kind != _WORD and not set(kinds) & _KINDS.keys()):
            continue
        if 5 * kinds.count(_WORD) < len(kinds):
            named.append(number)
    return named


def is_value(cell: str) -> bool:
    """A number, a date, a code or the like, as opposed to words."""
    return _kind(cell.strip()) != _WORD


def _values_in(column: int, rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [row[column].strip() for row in rows if column < len(row)]
    return [each for each in cells if each.lower() not in _MISSING]


def _kind(cell: str) -> str:
    """What it is or, for a code such as `AB-1234` or `3 May 2021`, its shape."""
    if len(cell) > _LONGEST:
        return _WORD
    if found := re.fullmatch(_KIND, cell):
        return _NAMES[str(found.lastgroup)]
    shape = re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell))
    return shape if _digits(cell) >= (3 if "a" in shape else 1) else _WORD


def _fits(cell: str, kind: str, column: list[str], kinds: list[str]) -> bool:
    if kind == _PHONE:  # People write some with spaces and some without.
        return not column or kind in kinds or all(abs(_digits(each) - _digits(cell)) <= 2 for each in column)
    same = [each for each, its in zip(column, kinds, strict=True) if its == kind]
    if 2 * len(same) < len(column):
        return False
    if kind != _NUMBER or not same:
        return True
    if re.fullmatch(_YEAR, cell):
        return all(re.fullmatch(_YEAR, each) for each in same)
    return _magnitude(cell) < max(map(_magnitude, same)) + 4  # Product numbers above counts are names.


def _is_identifier(cell: str, kind: str) -> bool:
    return kind in (_PHONE, _UUID) or (len(cell) >= 9 and cell.lstrip("+").isdigit())


def _is_amount(cell: str, kind: str) -> bool:
    return kind in (_NUMBER, "money") and not re.fullmatch(_YEAR, cell)


def _counts_columns(row: Sequence[str]) -> bool:
    """Its numbers rise one by one: pandas' `0,1`, or `2021,2022`, or `1,2,3` after a name."""
    cells = [cell.strip() for cell in row]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) <= 4]
    if not numbers or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return False
    if numbers[0] == 0 and len(numbers) == len(cells) - cells.count(""):
        return True
    if re.fullmatch(_YEAR, str(numbers[0])):
        return len(numbers) >= 2
    return len(numbers) >= 3 and not cells[0].isdecimal()


def _digits(cell: str) -> int:
    return sum(map(str.isdigit, cell))


def _magnitude(number: str) -> int:
    return _digits(re.sub(r"[.,]\d*$", "", number))
