"""A row of a sheet or CSV file as text, and the top rows in which the table is looked for."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from catalog_core.formats import first_row

TABLE_ROWS = 40
_MOST_TITLES = 1000
DATA_LIKE = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_COMMENT = re.compile(r"#[#\s]|#$|//\s")


class Row(NamedTuple):
    line: int
    cells: list[str]
    quoted: bool = False
    """It starts with a quote."""
    height: int = 1
    """How many lines it takes."""
    position: int | None = None
    """What `header` calls it, where that does not follow from its line."""

    @property
    def filled(self) -> int:
        return len(self.cells) - sum(map(str.isspace, self.cells)) - self.cells.count("")

    @property
    def reach(self) -> int:
        """Its width without the empty cells at its end."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    @property
    def has_data(self) -> bool:
        """Some cell is a number, a date or a time."""
        return any(map(DATA_LIKE.fullmatch, self.cells))

    @property
    def is_comment(self) -> bool:
        """Unlike a column that is named `#` or `#id`, or a colour."""
        return bool(_COMMENT.match(self.cells[0])) and (self.cells[0].strip() != "#" or self.filled == 1)

    @property
    def is_prose(self) -> bool:
        """A space follows each separator, as in a sentence."""
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])

    def touches(self, below: "Row") -> bool:
        return self.line + self.height == below.line


def take_top(rows: Iterable[Row], most: int = TABLE_ROWS) -> list[Row]:
    """Whatever may be titles, and the first rows of what may be the table. Blank rows are left out."""
    top: list[Row] = []
    rest = (row for row in rows if any(map(str.strip, row.cells)))
    for row in rest:
        top.append(row)
        if (row.filled > 1 and not row.is_comment) or len(top) >= (_MOST_TITLES if most > 1 else 1):
            top += islice(rest, max(most - 1, first_row.SAMPLE_ROWS))
            break
    return top
