"""Which sheets of a workbook hold a table, and which one a dataset reads."""

import re
from collections import Counter
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from catalog_core.formats.excel.workbook import Sheet, Workbook, is_filled
from catalog_core.formats.seam import Source
from catalog_core.util.text import listed

_LONGEST_COVER = 50
_COVER_NAME = re.compile(
    r"\W*(cover|title|front|read ?me|about|info(rmation)?|intro(duction)?|instructions|notes|disclaimer|"
    r"metadata|(table of )?contents)([ _]?(sheet|page))?\W*",
    re.IGNORECASE,
)
_CHOOSE = "choose one with `sheet_name` under `load_args`"


class SheetGuess(NamedTuple):
    is_table: bool
    is_sure: bool


def choose_sheet(book: Workbook, wanted: str | int | None, source: Source) -> Sheet:
    """The one that is wanted, or else the first visible one that holds a table."""
    if wanted is not None:
        return book.sheet(_name_of(wanted, book.names, source))
    names = book.visible or book.names
    if len(names) == 1:
        return book.sheet(names[0])
    guesses: dict[str, SheetGuess] = {}
    for name in names:
        if guess := _guess(book.sheet(name)):
            guesses[name] = guess
            if guess.is_table:
                break
    chosen = next((name for name, guess in guesses.items() if guess.is_table), next(iter(guesses), names[0]))
    sheet = book.sheet(chosen)
    is_sure = all(guess.is_sure for guess in guesses.values()) or not any(
        name != chosen and (name in guesses or book.sheet(name).last_line) for name in names
    )
    message = f"the workbook has the sheets {listed(names)}, and '{chosen}' was read"
    source.note("several-sheets", message, hint=_CHOOSE, severity="note" if is_sure else "warning")
    return sheet


def table_sheets(source: Source) -> list[str]:
    """The visible sheets that hold a table. There are none to name if only one sheet has cells."""
    book = Workbook(source)
    guesses = {
        name: guess for name in book.visible if len(book.visible) > 1 and (guess := _guess(book.sheet(name)))
    }
    return [name for name, guess in guesses.items() if guess.is_table and len(guesses) > 1]


def _guess(sheet: Sheet) -> SheetGuess | None:
    """None for an empty sheet. A cover is short, and has lines of text or labels with a value each."""
    filled = (list(filter(is_filled, row)) for _, row in sheet.rows())
    rows = list(islice(filter(None, filled), _LONGEST_COVER))
    if not rows:
        return None
    wide = [row for row in rows if len(row) > 1]
    is_narrow = all(len(row) == 2 for row in wide)
    if len(rows) == _LONGEST_COVER:
        return SheetGuess(is_table=True, is_sure=True)
    if _COVER_NAME.fullmatch(sheet.name):
        has_values = not all(_is_text(cell) for row in wide[1:] for cell in row)
        return SheetGuess(
            is_table=has_values and not is_narrow, is_sure=not wide or (is_narrow and _labels(wide))
        )
    if not wide:
        return _guess_from_column([row[0] for row in rows])
    if not is_narrow or not all(_is_text(row[0]) for row in wide):
        return SheetGuess(is_table=True, is_sure=len(wide) > 1)
    if _labels(wide):
        return SheetGuess(is_table=False, is_sure=True)
    # Below a name, a column has values of one kind. A cover has a title, a date and a count.
    kinds = Counter(_kind(row[1]) for row in wide[1:])
    if kinds and "text" not in kinds and len(kinds) == 1:
        return SheetGuess(is_table=True, is_sure=True)
    is_mixed = len(kinds) > 1 and 3 * max(kinds.values()) <= 2 * kinds.total() and "date" in kinds
    return SheetGuess(is_table=_is_text(wide[0][1]) and not is_mixed, is_sure=False)


def _guess_from_column(cells: list[Any]) -> SheetGuess:
    if len(cells) == 1:
        return SheetGuess(is_table=False, is_sure=len(str(cells[0]).split()) > 1)
    if 2 * sum(map(_is_text, cells[1:])) < len(cells[1:]):
        return SheetGuess(is_table=True, is_sure=len(cells) > 2)
    sentences = sum(len(str(cell).split()) > 2 for cell in cells)
    return SheetGuess(is_table=2 * sentences < len(cells), is_sure=False)


def _labels(rows: list[list[Any]]) -> bool:
    return 2 * sum(str(row[0]).rstrip().endswith(":") for row in rows) > len(rows)


def _kind(cell: Any) -> str:
    return "text" if _is_text(cell) else "date" if isinstance(cell, date) else "number"


def _is_text(cell: Any) -> bool:
    return type(cell) is str


def _name_of(wanted: str | int, names: list[str], source: Source) -> str:
    if str(wanted) in names and not (isinstance(wanted, int) and wanted < len(names)):
        return str(wanted)
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    message = f"the workbook has no sheet '{wanted}'"
    raise source.error("unreadable-data", message, hint=f"set `sheet_name` to {listed(names, 'or', 10)}")
