"""What calamine does not tell of a sheet, and how a scattered sheet is packed before calamine reads it.

calamine allocates the rectangle from a sheet's first cell to its last, and aborts the process if it cannot.
"""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from zipfile import ZipFile

_SMALL_AREA = 100_000
_LARGEST_AREA = 30_000_000  # At 32 bytes a cell.
_SPARSEST = 8
_WIDEST_GAP = 100
_DIGITS_ONLY = re.compile(r"0+([- ]0+)*")


class TooScattered(Exception):
    """Even without its empty rows and columns, the sheet is nearly all gaps."""


@dataclass
class SheetOutline:
    """Rows and columns count from 0."""

    merges: list[tuple[int, int, int]] = field(default_factory=list)
    """The first row, the last row and the first column of each merged range."""
    unsaved: list[tuple[int, int]] = field(default_factory=list)
    """The row and column of each formula that has no saved value."""
    masks: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    """By row, the columns whose number is shown as a code, each with a mask such as `00000`."""
    rows: Sequence[int] | None = None
    columns: Sequence[int] | None = None
    """If the sheet was packed, where each of its rows and columns came from."""

    def pack(self, rows: Collection[int], columns: Collection[int], cells: int) -> bool:
        """If so many cells in these rows and columns are scattered, choose what to keep of the sheet."""
        if not cells or not is_scattered(max(rows) + 1, max(columns) + 1, cells):
            return False
        self.rows = sorted(rows)
        self.columns = [
            column
            for before, filled in pairwise([-1, *sorted(columns)])
            for column in range(before + 1 if filled - before <= _WIDEST_GAP else filled, filled + 1)
        ]
        if len(self.rows) * len(self.columns) > max(_LARGEST_AREA, _SPARSEST * cells):
            raise TooScattered
        return True


def is_scattered(height: int, width: int, cells: int) -> bool:
    return height * width > max(_SMALL_AREA, _SPARSEST * cells)


def positions(kept: Sequence[int] | None) -> dict[int, int]:
    return {origin: position for position, origin in enumerate(kept or ())}


def mask_of(number_format: str) -> str | None:
    """The mask of a format that pads whole numbers with zeros, such as `00000` or `000\\-00`."""
    shown = re.sub(r'[\\"]|\[[^\]]*\]', "", number_format.partition(";")[0])
    return shown if len(shown) > 1 and _DIGITS_ONLY.fullmatch(shown) else None


def masked(number: int, mask: str) -> str:
    """Digits beyond the mask's go in front, as in a spreadsheet."""
    digits = list(str(number).zfill(mask.count("0")))
    shown = [digits.pop() if each == "0" else each for each in reversed(mask)]
    return "".join([*digits, *reversed(shown)])


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def repacked(archive: ZipFile, parts: Mapping[str, bytes]) -> io.BytesIO:
    """A copy of the workbook with these parts in place of its own."""
    with ZipFile(copy := io.BytesIO(), "w") as made:
        for name in dict.fromkeys(archive.namelist()):
            made.writestr(name, parts[name] if name in parts else archive.read(name))
    copy.seek(0)
    return copy
