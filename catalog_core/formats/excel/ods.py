"""Outlining an .ods workbook. calamine reads all its sheets on opening it, so all are outlined first."""

import io
import re
from collections.abc import Iterator
from html import unescape
from itertools import groupby, product
from typing import NamedTuple
from zipfile import ZipFile

from catalog_core.formats.excel.outline import SheetOutline, positions, repacked

_CONTENT = "content.xml"
_SHEET_START = re.compile(rb'<table:table\s[^>]*?table:name="([^"]*)"[^>]*(?<!/)>')
_ROW_OR_CELL = re.compile(
    rb"<table:table-row\b([^>]*)>|<table:((?:covered-)?table-cell)\b([^>]*?)(?:/>|>(.*?)</table:\2>)",
    re.DOTALL,
)
_ROWS, _COLUMNS, _SPANNED = (
    re.compile(rb'number-%b="(\d+)"' % each)
    for each in (b"rows-repeated", b"columns-repeated", b"rows-spanned")
)
# A whole number whose text has a leading zero or a hyphen.
_CODE = re.compile(rb'office:value="(\d+)"[^>]*>\s*<text:p>(0[\d -]*\d|\d+(?:-\d+)+)</text:p>')
_UNSAVED = re.compile(rb'table:formula="[^>]*(?:/>|>\s*</)')
_MANY_ROWS = re.compile(rb'rows-repeated="\d{3}')
_MANY_COLUMNS = re.compile(rb'columns-repeated="\d{3}[^>]*>\s*<(?:table:(?:covered-)?table-cell|text:p)')


class _RepeatedCells(NamedTuple):
    """Equal cells, which the file holds once."""

    rows: range
    columns: range
    xml: bytes


def outline_ods(archive: ZipFile) -> tuple[dict[str, SheetOutline], io.BytesIO | None]:
    """By sheet, with a workbook to read in this one's place if a sheet had to be packed."""
    content, outlines, pieces, copied = archive.read(_CONTENT), {}, [], 0
    for start in _SHEET_START.finditer(content):
        end = content.find(b"</table:table>", start.end())
        outlines[unescape(start[1].decode())] = outline = SheetOutline()
        if _is_plain(sheet := content[start.end() : end]):
            continue
        runs = list(_runs(sheet, outline))
        rows, columns = (set[int]().union(*{run[axis] for run in runs}) for axis in (0, 1))
        if outline.pack(rows, columns, len(runs)):
            pieces += [content[copied : start.end()], *_packed(runs, outline)]
            copied = end
    return outlines, repacked(archive, {_CONTENT: b"".join([*pieces, content[copied:]])}) if pieces else None


def _is_plain(sheet: bytes) -> bool:
    has_gap = _MANY_ROWS.search(sheet, 0, max(sheet.rfind(b"value-type"), 0)) or _MANY_COLUMNS.search(sheet)
    return not (has_gap or any(each.search(sheet) for each in (_SPANNED, _CODE, _UNSAVED)))


def _runs(sheet: bytes, outline: SheetOutline) -> Iterator[_RepeatedCells]:
    """The cells that have a value or a formula. What is special about them goes into the outline."""
    rows = columns = range(0)
    for found in _ROW_OR_CELL.finditer(sheet):
        if found[1] is not None:
            rows, columns = range(rows.stop, rows.stop + _count(_ROWS, found[1])), range(0)
            continue
        columns = range(columns.stop, columns.stop + _count(_COLUMNS, found[3]))
        if b"value-type" not in found[3]:
            if not _UNSAVED.search(found[0]):
                continue
            outline.unsaved.append((rows.start, columns.start))
        if (spanned := _count(_SPANNED, found[3])) > 1:
            outline.merges.append((rows.start, rows.start + spanned - 1, columns.start))
        code = _CODE.search(found[0])
        if code and int(re.sub(rb"\D", b"", code[2])) == int(code[1]):
            for row, column in product(rows, columns):
                outline.masks.setdefault(row, []).append((column, re.sub(r"\d", "0", code[2].decode())))
        yield _RepeatedCells(rows, columns, found[0])


def _count(attribute: re.Pattern[bytes], tag: bytes) -> int:
    return int(found[1]) if (found := attribute.search(tag)) else 1


def _packed(runs: list[_RepeatedCells], outline: SheetOutline) -> Iterator[bytes]:
    columns = positions(outline.columns)
    for rows, in_row in groupby(runs, lambda run: run.rows):
        yield b'<table:table-row table:number-rows-repeated="%d">' % len(rows)
        position = 0
        for run in in_row:
            if gap := columns[run.columns.start] - position:
                yield b'<table:table-cell table:number-columns-repeated="%d"/>' % gap
            yield run.xml
            position += gap + len(run.columns)
        yield b"</table:table-row>"
