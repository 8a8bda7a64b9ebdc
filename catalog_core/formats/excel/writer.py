"""Writing a table as an xlsx workbook. What a cell cannot hold exactly is written as text."""

import datetime
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError, InvalidWorksheetName

from catalog_core.formats.arrays import type_name
from catalog_core.formats.seam import Options
from catalog_core.formats.values import as_text, require_storable, slices, unwritable
from catalog_core.model.findings import error

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
_DIGITS = 10**15
_FIRST_DAY = (1900, 3)  # Before it, spreadsheets disagree with the calendar.
_STYLES = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
# Texts that XlsxWriter garbles: an escape that runs into another, or one inside what looks like its markup.
_ESCAPED = r"_x[0-9A-Fa-f]{4}|[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_GARBLED = re.compile(rf"_x[0-9A-Fa-f]{{4}}({_ESCAPED})|(?s:\A<r>.*({_ESCAPED}).*</r>\Z)")


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and a float needs up to 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def write_sheet(batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
    require_storable(batches.schema, "excel", nested=False)
    if path.suffix.lower() in (".xls", ".xlsb", ".xlsm", ".ods"):
        raise error("unwritable-value", f"{path.suffix} files can be read but not written", hint="use .xlsx")
    if len(batches.schema) >= _COLUMNS:  # One more may be needed to mark the last row.
        raise error("limit", f"a sheet holds at most {_COLUMNS - 1:,} columns")
    with _workbook(path) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # The same data, the same bytes.
        _SheetWriter(book, options.get("sheet_name"), batches.schema).fill(batches)


class _Archive(io.BytesIO):
    def close(self) -> None:
        """After a failure XlsxWriter leaves its zip file open, which writes here when it is collected."""


@contextmanager
def _workbook(path: Path) -> Iterator[xlsxwriter.Workbook]:
    """XlsxWriter keeps the rows in temporary files, and would leave them behind when it fails."""
    with tempfile.TemporaryDirectory(prefix="catalog-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(archive := _Archive(), options)
        try:
            yield book
            book.close()
        except FileCreateError as failure:
            raise failure.args[0] from None  # The system's own error.
        except InvalidWorksheetName as failure:
            raise error("unwritable-value", f"the `sheet_name` cannot be used: {failure}") from None
        finally:
            for file in (each for sheet in book.worksheets() for each in (sheet.fh, sheet.row_data_fh)):
                with suppress(OSError):
                    file.close()
    path.write_bytes(archive.getbuffer())


class _SheetWriter:
    def __init__(self, book: xlsxwriter.Workbook, name: str | None, schema: pa.Schema) -> None:
        self._sheet = book.add_worksheet(name)
        self._styles = {kind: book.add_format({"num_format": style}) for kind, style in _STYLES.items()}
        self._names = schema.names
        self._kinds = [type_name(field.type) for field in schema]

    def fill(self, batches: pa.RecordBatchReader) -> None:
        for column, name in enumerate(self._names):
            self._sheet.set_column(
                column, column, max(len(name) + 2, len(_STYLES.get(self._kinds[column], "")) + 2, 10)
            )
            self._text(0, column, name)
        row, cells = 0, tuple(self._names)
        for batch in slices(batches, "excel"):
            if row + batch.num_rows >= _ROWS:
                raise error("limit", f"a sheet holds at most {_ROWS - 1:,} rows below its header")
            for cells in zip(*map(_cells, batch.columns), strict=True):
                row += 1
                self._row(row, cells)
        if cells.count(None) == len(cells):
            # Without a cell, the last row would not be there at all. In a column it would be empty text.
            self._sheet.write_string(row, len(cells), "")

    def _row(self, row: int, cells: tuple[Any, ...]) -> None:
        for column, cell in enumerate(cells):
            if type(cell) is str:
                self._text(row, column, cell)
            elif type(cell) is bool:
                self._sheet.write_boolean(row, column, cell)
            elif cell != cell:  # NaN is the error that a sheet has for it.
                self._sheet.write_formula(row, column, "=#NUM!", None, "#NUM!")
            elif isinstance(cell, int | float):
                self._sheet.write_number(row, column, _Exact(cell) if type(cell) is float else cell)
            elif cell is not None:
                self._sheet.write_datetime(row, column, cell, self._styles[self._kinds[column]])

    def _text(self, row: int, column: int, text: str) -> None:
        if len(text) > _CHARACTERS // 2 and len(text.encode("utf-16-le")) > 2 * _CHARACTERS:
            raise unwritable(self._names[column], f"holds a text of over {_CHARACTERS:,} characters", "excel")
        if ("_x" in text or text.startswith("<r>")) and _GARBLED.search(text):
            raise unwritable(self._names[column], "holds a text with an escape such as _x000D_", "excel")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(row, column, text)


def _cells(column: pa.Array) -> list[Any]:
    kind = type_name(column.type)
    if kind in ("text", "boolean", "empty"):
        return list(column.to_pylist())
    words = as_text(column).to_pylist()
    if getattr(column.type, "tz", None):
        return list(words)
    return [word and _native(word, kind) for word in words]


def _native(word: str, kind: str) -> Any:
    """The value that the word spells, where a cell holds it exactly; otherwise the word."""
    if kind == "integer":
        return int(word) if abs(int(word)) < _DIGITS else word
    if kind == "float":
        return word if word.endswith("inf") else float(word)
    if kind == "decimal":
        return float(word) if len(word) <= 15 and "0.0000" not in word else word
    if "." in word:
        return word
    if kind == "time":
        return datetime.time.fromisoformat(word)
    moment = datetime.datetime.fromisoformat(word)
    return moment if (moment.year, moment.month) >= _FIRST_DAY else word
