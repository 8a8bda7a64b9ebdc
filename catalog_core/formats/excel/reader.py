"""A sheet as batches, under the same title and header rules as delimited text."""

import datetime
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from catalog_core.formats import cells, values
from catalog_core.formats.header import Row, read_header, rows_above_header, skipped_lines, take_top
from catalog_core.formats.seam import Options, Source
from catalog_core.util.text import listed

Line = tuple[int, list[Any]]

_BATCH_CELLS = 200_000
_ENCRYPTED = b"\xd0\xcf\x11\xe0"  # The container that Office puts an encrypted workbook in.


def read_sheet(source: Source, options: Options) -> Iterator[pa.RecordBatch]:
    sheet = _sheet(source, options)
    shown = (Row(line, [*map(_shown, row)]) for line, row in _lines(sheet, source, options))
    top = list(islice(shown, 1)) if source.verbatim else take_top(shown)
    header = read_header(top, source, options)
    if len(header.names) != len(top[0].cells):
        message = f"`names` gives {len(header.names)} columns, but the sheet has {len(top[0].cells)}"
        raise source.error("ragged-row", message, header.line)
    rest = (each for each in _lines(sheet, source, options) if each[0] >= header.line + (not header.is_data))
    size = max(1, _BATCH_CELLS // len(header.names))
    for batch in chain([list(islice(rest, size))], iter(lambda: list(islice(rest, size)), [])):
        by_column = zip(*(row for _, row in batch), strict=True) if batch else [()] * len(header.names)
        columns = [
            values.column_of(name, _plain(each, source.verbatim))
            for name, each in zip(header.names, by_column, strict=True)
        ]
        fields = [cells.nameless(f) if n in header.nameless else f for n, (f, _) in enumerate(columns)]
        yield cells.with_lines(fields, [array for _, array in columns], [line for line, _ in batch])


def sheet_names(source: Source) -> list[str]:
    """Hidden sheets and charts too. A file that is no workbook has none."""
    with source.open() as stream:
        content = stream.read()
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content)).sheet_names
    except CalamineError as failure:
        if isinstance(failure, PasswordError) or content.startswith(_ENCRYPTED):
            raise source.error(
                "unreadable-data", "the workbook has a password, so its sheets are not known"
            ) from None
        return []


def _sheet(source: Source, options: Options) -> CalamineSheet:
    with source.open() as stream:
        if not stream.read(1):
            raise source.error("empty-file", "the file is empty")
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
    if (wanted := options.get("sheet_name")) is not None:
        return book.get_sheet_by_name(_name_of(wanted, book.sheet_names, source), load_merged_cells=False)
    usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == usual]
    for name in names or book.sheet_names:
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).start is not None:
            break
    if len(names) > 1:
        message = f"the workbook has the sheets {listed(names)}, and '{sheet.name}' was read"
        source.note("several-sheets", message, hint="choose one with `sheet_name` under `load_args`")
    return sheet


def _name_of(wanted: str | int, names: list[str], source: Source) -> str:
    if str(wanted) in names and not (isinstance(wanted, int) and wanted < len(names)):
        return str(wanted)
    if str(wanted).isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    message = f"the workbook has no sheet '{wanted}'"
    raise source.error("unreadable-data", message, hint=f"set `sheet_name` to {listed(names, 'or', 10)}")


def _lines(sheet: CalamineSheet, source: Source, options: Options) -> Iterator[Line]:
    """The rows that count, each with its number in the sheet."""
    if sheet.start is None:
        return iter(())
    # The rows begin at the top of the sheet, but at its first filled column.
    rows = enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1)
    if source.verbatim:
        return _without_end_mark(rows)
    skipped = skipped_lines(options)
    last = sheet.start[0] + sheet.height - (options.get("skipfooter") or 0)
    kept = (each for each in rows if each[0] - 1 not in skipped and each[0] <= last)
    from_header = islice(kept, rows_above_header(options), None)
    return (each for each in from_header if any(map(_is_filled, each[1])))


def _without_end_mark(rows: Iterator[Line]) -> Iterator[Line]:
    """We mark a last row of nulls with an empty text beside the table."""
    header = next(rows)
    width = len(header[1]) - (header[1][-1] is None)
    for line, row in chain([header], rows):
        yield line, row if any(map(_is_filled, row[width:])) else row[:width]


def _is_filled(cell: Any) -> bool:
    return cell is not None and not (type(cell) is str and not cell.strip())


def _shown(cell: Any) -> str:
    return values.value_as_text(_plain([cell])[0]) or ""


def _plain(column: Any, verbatim: bool = False) -> list[Any]:
    """A sheet has no integers of its own, and its dates go the way of dates in text."""
    return [
        (int(cell) if cell.is_integer() and abs(cell) <= values.EXACT else cell)
        if type(cell) is float
        else ((cell if cell or verbatim else None) if type(cell) is str else _other(cell, verbatim))
        for cell in column
    ]


def _other(cell: Any, verbatim: bool) -> Any:
    if isinstance(cell, datetime.date | datetime.time):
        return str(cell)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:02g}"
    if isinstance(cell, CellError):
        return float("nan") if verbatim and cell.value == "#NUM!" else cell.value
    return cell
