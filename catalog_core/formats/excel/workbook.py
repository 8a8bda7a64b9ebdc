"""A workbook's sheets as rows of cells, whatever its file format."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from catalog_core.formats.excel.ods import outline_ods
from catalog_core.formats.excel.outline import SheetOutline, TooScattered, masked
from catalog_core.formats.excel.xls import COMPOUND_FILE, outline_xls
from catalog_core.formats.excel.xlsx import Xlsx
from catalog_core.formats.seam import Source

Line = tuple[int, list[Any]]
"""A row's number, from 1, and its cells."""


class Unsaved(str):
    """Stands for a formula that has no saved value."""

    __slots__ = ()


class Sheet:
    def __init__(self, cells: CalamineSheet, outline: SheetOutline) -> None:
        self.name, self.outline, self._cells = cells.name, outline, cells
        filled = [cells.start, cells.end] if cells.start and cells.end else []
        rows, columns = outline.rows, outline.columns
        filled = [(rows[row], columns[column]) for row, column in filled] if rows and columns else filled
        self._first = filled[0][1] if filled else 0
        filled += outline.unsaved
        self.last_line = max((row + 1 for row, _ in filled), default=0)
        left, right = (edge((column for _, column in filled), default=0) for edge in (min, max))
        self.columns = [each for each in columns or range(left, right + 1) if left <= each <= right]
        """Where in the sheet each cell of a row stands, from 0."""

    def stored_rows(self) -> Iterator[Line]:
        """From the top of the sheet, as the file has them. Blank rows may be left out."""
        if self._cells.start is None:
            return iter(())
        rows = self._cells.iter_rows(preserve_errors=True, empty_as_none=True)
        if self.outline.rows is None:
            return enumerate(rows, 1)
        return zip((row + 1 for row in self.outline.rows), rows, strict=False)

    def rows(self) -> Iterator[Line]:
        """As `stored_rows`, with codes as they are shown and `Unsaved` formulas."""
        rows = self._with_unsaved() if self.outline.unsaved else self.stored_rows()
        return map(self._with_codes, rows) if self.outline.masks else rows

    def position(self, column: int) -> int | None:
        """Where in a row a column of the sheet is, if it has any cell."""
        at = bisect_left(self.columns, column)
        return at if self.columns[at : at + 1] == [column] else None

    def _with_codes(self, line: Line) -> Line:
        for column, mask in self.outline.masks.get(line[0] - 1, ()):
            cell: Any = None if (at := self.position(column)) is None else line[1][at]
            if at is not None and type(cell) in (int, float) and cell >= 0 and not cell % 1:
                line[1][at] = masked(int(cell), mask)
        return line

    def _with_unsaved(self) -> Iterator[Line]:
        """To calamine they are blank, so they may lie outside its rectangle."""
        before, width = bisect_left(self.columns, self._first), len(self.columns)
        blank: list[Any] = [None] * width
        rows = {line: (blank[:before] + row + blank)[:width] for line, row in self.stored_rows()}
        for row, column in self.outline.unsaved:
            rows.setdefault(row + 1, blank.copy())[bisect_left(self.columns, column)] = Unsaved("formula")
        return iter(sorted(rows.items()))


class Workbook:
    def __init__(self, source: Source) -> None:
        self._source, self._sheets = source, dict[str, Sheet]()
        with source.open() as stream:
            self._content = stream.read()
        if not self._content:
            raise source.error("empty-file", "the file is empty")
        self._archive = ZipFile(io.BytesIO(self._content)) if self._content.startswith(b"PK\3\4") else None
        self._parts = [each.lower() for each in self._archive.namelist()] if self._archive else []
        self._outlines, packed = dict[str, SheetOutline](), None
        if self._archive and "content.xml" in self._parts:
            with self._within_limit():
                self._outlines, packed = outline_ods(self._archive)
        self._book = CalamineWorkbook.from_filelike(packed or io.BytesIO(self._content))
        self.names = self._book.sheet_names
        """Hidden sheets and charts too."""
        usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        self.visible = [each.name for each in self._book.sheets_metadata if (each.typ, each.visible) == usual]

    def sheet(self, name: str) -> Sheet:
        if name not in self._sheets:
            with self._within_limit():
                self._sheets = {name: self._load(name)}
        return self._sheets[name]

    def _load(self, name: str) -> Sheet:
        if "content.xml" in self._parts:
            outline = self._outlines.get(name, SheetOutline())
            return Sheet(self._book.get_sheet_by_name(name, load_merged_cells=False), outline)
        if self._xlsx:
            outline, packed = self._xlsx.outline(name)
            book = CalamineWorkbook.from_filelike(packed) if packed else self._book
            return Sheet(book.get_sheet_by_name(name, load_merged_cells=False), outline)
        cells = self._book.get_sheet_by_name(name, load_merged_cells=True)
        is_xls = self._content.startswith(COMPOUND_FILE)
        outline = outline_xls(self._content, self.names.index(name)) if is_xls else SheetOutline()
        outline.merges = [(top, bottom, column) for (top, column), (bottom, _) in cells.merged_cell_ranges]
        return Sheet(cells, outline)

    @cached_property
    def _xlsx(self) -> Xlsx | None:
        is_xlsb = any(each.endswith("workbook.bin") for each in self._parts)
        return Xlsx(self._archive) if self._archive and not is_xlsb else None

    @contextmanager
    def _within_limit(self) -> Iterator[None]:
        try:
            yield
        except TooScattered:
            message = "the cells of a sheet are scattered over too many rows and columns"
            raise self._source.error("limit", message, hint="copy the table to a new workbook") from None


def is_filled(cell: Any) -> bool:
    return cell is not None and not (type(cell) is str and not cell.strip())
