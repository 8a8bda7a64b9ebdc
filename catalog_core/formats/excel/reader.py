"""A sheet as batches, under the same title and header rules as delimited text."""

import datetime
import io
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError

from catalog_core.formats import cells, values
from catalog_core.formats.excel.outline import column_letters
from catalog_core.formats.excel.sheets import choose_sheet
from catalog_core.formats.excel.workbook import Line, Sheet, Unsaved, Workbook, is_filled
from catalog_core.formats.excel.xls import COMPOUND_FILE
from catalog_core.formats.header import read_header, rows_above_header, skipped_lines
from catalog_core.formats.rows import Row, take_top
from catalog_core.formats.seam import Options, Source

_BATCH_CELLS = 200_000
_FAR_BELOW = 1000


def read_sheet(source: Source, options: Options) -> Iterator[pa.RecordBatch]:
    sheet = choose_sheet(Workbook(source), options.get("sheet_name"), source)
    shown = (Row(line, [*map(_shown, row)]) for line, row in _lines(sheet, source, options))
    top = list(islice(shown, 1)) if source.verbatim else take_top(shown)
    header = read_header(top, source, options)
    if len(header.names) != len(top[0].cells):
        message = f"`names` gives {len(header.names)} columns, but the sheet has {len(top[0].cells)}"
        raise source.error("ragged-row", message, header.line)
    first = header.line + (not header.is_data)
    if sheet.outline.unsaved:
        _refuse_unsaved(sheet, _lines(sheet, source, options), header.line, source)
    rest: Iterator[Line] = (each for each in _lines(sheet, source, options, first) if each[0] >= first)
    if not source.verbatim:
        rest = _noting_strays(rest, sheet, header.line, source)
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
        if isinstance(failure, PasswordError) or content.startswith(COMPOUND_FILE):
            raise source.error(
                "unreadable-data", "the workbook has a password, so its sheets are not known"
            ) from None
        return []


def _lines(sheet: Sheet, source: Source, options: Options, first: int | None = None) -> Iterator[Line]:
    """The rows that count. Merged cells are filled from the line `first` on, so not in a header."""
    if source.verbatim:
        return _without_end_mark(_whole(sheet, source)) if sheet.last_line else iter(())
    rows = sheet.rows() if first is None or not sheet.outline.merges else _unmerged(sheet, first)
    skipped, last = skipped_lines(options), sheet.last_line - (options.get("skipfooter") or 0)
    above = 0
    if wanted := rows_above_header(options):  # Blank rows count, as in pandas.
        above = next(
            islice((line for line in count() if line not in skipped), min(wanted, sheet.last_line), None)
        )
    kept = (each for each in rows if above < each[0] <= last and each[0] - 1 not in skipped)
    return (each for each in kept if any(map(is_filled, each[1])))


def _unmerged(sheet: Sheet, first: int) -> Iterator[Line]:
    """A merged cell's value goes into each of its rows that has something else in it."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for top, bottom, column in sheet.outline.merges:
        if bottom > top >= first - 1 and (at := sheet.position(column)) is not None:
            starts.setdefault(top + 1, []).append((at, bottom + 1))
    held: dict[int, tuple[int, Any]] = {}
    for line, row in sheet.rows():
        if held and any(map(is_filled, row)):
            held = {at: each for at, each in held.items() if line <= each[0]}
            for at, (_, value) in held.items():
                row[at] = row[at] if is_filled(row[at]) else value
        held.update((at, (bottom, row[at])) for at, bottom in starts.get(line, ()))
        yield line, row


def _refuse_unsaved(sheet: Sheet, lines: Iterator[Line], first: int, source: Source) -> None:
    for line, row in lines:
        if line >= first and Unsaved in (kinds := list(map(type, row))):
            cell = f"{column_letters(sheet.columns[kinds.index(Unsaved)])}{line}"
            message = f"the formula in cell {cell} of the sheet '{sheet.name}' has no saved value"
            hint = "open the workbook in Excel or LibreOffice, recalculate it and save it"
            raise source.error("unsaved-formula", message, line, hint)


def _noting_strays(lines: Iterator[Line], sheet: Sheet, before: int, source: Source) -> Iterator[Line]:
    for line, row in lines:
        if (
            line - before > _FAR_BELOW
            and sheet.last_line - line < _FAR_BELOW
            and _is_blank(sheet, before, line)
        ):
            message = f"line {line} stands far below the table, and was read as a row of it"
            hint = f"delete it, or set `load_args: {{skipfooter: {sheet.last_line - line + 1}}}`"
            source.note("stray-value", message, line, hint, "warning")
        before = line
        yield line, row


def _is_blank(sheet: Sheet, after: int, before: int) -> bool:
    """Whether the lines between are blank, and not only skipped."""
    return not any(any(map(is_filled, row)) for line, row in sheet.stored_rows() if after < line < before)


def _whole(sheet: Sheet, source: Source) -> Iterator[Line]:
    """Every row and column from the corner on, blank or not."""
    if sheet.outline.columns and sheet.columns[-1] - sheet.columns[0] >= len(sheet.columns):
        message = f"the sheet '{sheet.name}' has a cell far beside its table, in the column "
        hint = "delete that cell, or declare the dataset with `type: excel`"
        raise source.error("limit", message + column_letters(sheet.columns[-1]), hint=hint)
    margin, before = [None] * sheet.columns[0], 0
    for line, row in sheet.rows() if sheet.outline.unsaved else sheet.stored_rows():
        if line > before + 1:
            yield from ((each, margin + [None] * len(row)) for each in range(before + 1, line))
        yield line, margin + row if margin else row
        before = line


def _without_end_mark(rows: Iterator[Line]) -> Iterator[Line]:
    """We mark a last row of nulls with an empty text beside the table."""
    header = next(rows)
    width = len(header[1]) - (header[1][-1] is None)
    for line, row in chain([header], rows):
        yield line, row if any(map(is_filled, row[width:])) else row[:width]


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
