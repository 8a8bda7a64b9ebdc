"""Outlining an .xlsx sheet. Most need only a quick look, without a step in Python for each cell."""

import io
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from catalog_core.formats.excel.outline import (
    SheetOutline,
    column_letters,
    is_scattered,
    mask_of,
    positions,
    repacked,
)

_PIECE_BYTES = 1 << 18
_TAG = rb"(?:\w+:)?"
_LETTERS = re.compile(rb' r="([A-Z]+)')
_ATTRIBUTE = re.compile(rb"""\s(\w+)\s*=\s*["']([^"']*)""")
_ROW_OR_CELL = re.compile(rb"<%brow\b([^>]*)>|<%bc\b([^>]*?)(?:/>|>(.*?)</%bc>)" % ((_TAG,) * 3), re.DOTALL)
_FORMULA = rb"\s*<%bf\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<%b(v|is)\b[^>]*>([^<]*))?" % (_TAG, _TAG)
_FORMULA_CONTENT = re.compile(_FORMULA)
_FORMULA_CELL = re.compile(rb"<%bc\b([^>]*)>%b" % (_TAG, _FORMULA))
_MERGE = re.compile(rb"""mergeCell\s[^>]*?ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_REFERENCE = re.compile(rb"([A-Z]+)(\d+)")


class _Cell(NamedTuple):
    row: int
    column: int
    attributes: dict[bytes, bytes]
    content: bytes


class Xlsx:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        main = next(path for kind, path in self._links("").values() if kind == "officeDocument")
        book, links = self._xml(main), self._links(main)
        self._sheets = {
            sheet.get("name"): links[value][1]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in links
        }
        self._is_uncalculated = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )
        styles = self._xml(next((path for kind, path in links.values() if kind == "styles"), ""))
        formats = {
            each.get("numFmtId"): mask_of(each.get("formatCode", ""))
            for each in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        self._masks = {
            b"%d" % number: mask
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if (mask := formats.get(style.get("numFmtId")))
        }

    def outline(self, name: str) -> tuple[SheetOutline, io.BytesIO | None]:
        """With a workbook to read the sheet from, if it had to be packed."""
        outline, part = SheetOutline(), self._names[self._sheets[name].lower()]
        results, has_masks = set[bytes | None](), False
        height = width = cells = 0
        for piece in self._pieces(part):
            if _beyond(width).search(piece):
                width = max(map(_column, set(_LETTERS.findall(piece)))) + 1
            if last := _REFERENCE.match(piece, piece.rfind(b'c r="') + 5):
                height = max(height, int(last[2]))
            cells += piece.count(b'c r="')
            if b"f>" in piece:
                results.update(_result(*each) for each in _FORMULA_CELL.findall(piece))
            has_masks = has_masks or any(b' s="%b"' % style in piece for style in self._masks)
        outline.merges = [  # They come after the last row.
            (int(top) - 1, int(bottom) - 1, _column(letters))
            for letters, top, bottom in _MERGE.findall(piece)
        ]
        # XlsxWriter, and so pandas, saves 0 for every formula and asks whoever opens the file to calculate.
        unsaved: set[bytes | None] = {None}
        if self._is_uncalculated and results <= {None, b"0"}:
            unsaved.add(b"0")
        if height and width and not (has_masks or results & unsaved or is_scattered(height, width, cells)):
            return outline, None
        return outline, self._packed(part, outline) if self._look_closely(part, outline, unsaved) else None

    def _look_closely(self, part: str, outline: SheetOutline, unsaved: set[bytes | None]) -> bool:
        """Returns whether the sheet is to be packed."""
        rows, columns, cells = set(), set(), 0
        for row, column, attributes, content in self._cells(part):
            rows.add(row)
            columns.add(column)
            cells += 1
            if mask := self._masks.get(attributes.get(b"s", b"0")):
                outline.masks.setdefault(row, []).append((column, mask))
            formula = _FORMULA_CONTENT.match(content)
            if formula and _result(b'"%b"' % attributes.get(b"t", b""), *formula.groups(b"")) in unsaved:
                outline.unsaved.append((row, column))
        return outline.pack(rows, columns, cells)

    def _packed(self, part: str, outline: SheetOutline) -> io.BytesIO:
        rows, letters = positions(outline.rows), {}
        for column, position in positions(outline.columns).items():
            letters[column] = column_letters(position).encode()
        sheet, last = bytearray(b"<worksheet><sheetData><row>"), 0
        for row, column, attributes, content in self._cells(part):
            sheet += b"</row><row>" * (rows[row] != last)
            last = rows[row]
            kept = b"".join(b' %b="%b"' % (key, attributes[key]) for key in (b"s", b"t") if key in attributes)
            sheet += b'<c r="%b%d"%b>%b</c>' % (letters[column], last + 1, kept, content)
        others = dict.fromkeys((self._names.get(each.lower(), "") for each in self._sheets.values()), b"")
        return repacked(self._archive, others | {part: bytes(sheet + b"</row></sheetData></worksheet>")})

    def _cells(self, part: str) -> Iterator[_Cell]:
        """Those that have content. A row or cell that does not give its place follows the one before."""
        row = column = -1
        for piece in self._pieces(part):
            for found in _ROW_OR_CELL.finditer(piece):
                attributes = dict(_ATTRIBUTE.findall(found[1] or found[2] or b""))
                if found[1] is not None:
                    row, column = int(attributes.get(b"r", row + 2)) - 1, -1
                    continue
                place = _REFERENCE.match(attributes.get(b"r", b"").upper())
                row, column = (int(place[2]) - 1, _column(place[1])) if place else (row, column + 1)
                if found[3]:
                    yield _Cell(row, column, attributes, found[3])

    def _pieces(self, part: str) -> Iterator[bytes]:
        """The sheet's XML, cut between rows."""
        rest = b""
        with self._archive.open(part) as stream:
            while more := stream.read(max(_PIECE_BYTES, len(rest))):
                piece = rest + more
                end = piece.rfind(b"</row>")
                end = max(piece.rfind(b"</", 0, piece.rfind(b":row>") + 1), 0) if end < 0 else end
                yield piece[:end]
                rest = piece[end:]
        yield rest

    def _xml(self, path: str) -> Element:
        name = self._names.get(path.lower())
        return fromstring(self._archive.read(name)) if name else Element("absent")

    def _links(self, path: str) -> dict[str | None, tuple[str, str]]:
        """The kind and the path of what a part refers to, by id."""
        folder, name = posixpath.split(path)
        return {
            each.get("Id"): (
                posixpath.basename(each.get("Type", "")),
                posixpath.normpath(posixpath.join(folder, each.get("Target", ""))).lstrip("/"),
            )
            for each in self._xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        } or ({None: ("officeDocument", "xl/workbook.xml")} if not path else {})


def _result(attributes: bytes, tag: bytes, value: bytes) -> bytes | None:
    """A formula's saved value, or None. Only one that gives text can have an empty value."""
    return value if value or tag == b"is" or (tag and b'"str"' in attributes) else None


@cache
def _beyond(width: int) -> re.Pattern[bytes]:
    """Finds a cell to the right of so many columns, several times faster than a list of all is made."""
    last = column_letters(width - 1) if width else ""
    later = [
        f"{last[:at]}[{chr(ord(letter) + 1)}-Z]{'[A-Z]' * (len(last) - at - 1)}"
        for at, letter in enumerate(last)
        if letter != "Z"
    ]
    return re.compile(b' r="(?:%b)' % "|".join([*later, "[A-Z]" * (len(last) + 1)]).encode())


@cache
def _column(letters: bytes) -> int:
    return (_column(letters[:-1]) + 1) * 26 + letters[-1] - ord("A") if letters else -1
