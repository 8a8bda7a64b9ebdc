"""The cells of an .xls sheet whose numbers are padded with zeros, from its records (BIFF8)."""

from collections.abc import Iterator, Sequence
from struct import iter_unpack, unpack_from

from catalog_core.formats.excel.outline import SheetOutline, mask_of

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How an .xls file starts, and also any workbook that has a password."""

_END, _SHEET, _FORMAT, _STYLE = 0x000A, 0x0085, 0x041E, 0x00E0
_NUMBERS, _ROW_OF_NUMBERS = (0x0203, 0x027E, 0x0006), 0x00BD
_SMALL_STREAM, _SMALL_SECTOR, _ENTRY = 4096, 64, 128


def outline_xls(content: bytes, position: int) -> SheetOutline:
    """Of the sheet at this position."""
    outline, stream = SheetOutline(), _workbook_stream(content)
    formats, styles, sheets = dict[int, str | None](), [], []
    for kind, body in _records(stream, 0):
        if kind == _FORMAT:
            code = body[5:].decode("utf-16-le" if body[4] & 1 else "latin-1", "replace")
            formats[unpack_from("<H", body)[0]] = mask_of(code)
        elif kind == _STYLE:
            styles.append(unpack_from("<H", body, 2)[0])
        elif kind == _SHEET:
            sheets.append(unpack_from("<I", body)[0])
    masks = {style: mask for style, number in enumerate(styles) if (mask := formats.get(number))}
    for kind, body in _records(stream, sheets[position]) if masks else ():
        if kind in _NUMBERS or kind == _ROW_OF_NUMBERS:
            row, first = unpack_from("<HH", body)
            used = iter_unpack("<H4x", body[4:-2] if kind == _ROW_OF_NUMBERS else body[4:10])
            for column, (style,) in enumerate(used, first):
                if style in masks:
                    outline.masks.setdefault(row, []).append((column, masks[style]))
    return outline


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        if kind == _END:
            return
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _workbook_stream(content: bytes) -> bytes:
    """A compound file keeps each stream as a chain of sectors. Formats before 1997 have no such stream."""
    size = 1 << unpack_from("<H", content, 30)[0]
    directory, small_table, more, count = unpack_from("<i8xi4xii", content, 48)
    body, table_sectors = content[size:], _numbers(content[76:512])
    for _ in range(min(count, len(body) // size)):
        *listed, more = _numbers(body[more * size : (more + 1) * size])
        table_sectors += listed
    table = _numbers(b"".join(body[at * size : (at + 1) * size] for at in table_sectors if at >= 0))
    entries = _chain(body, table, size, directory)
    for at in range(0, len(entries), _ENTRY):
        if entries[at : at + 18].lower() == "workbook\0".encode("utf-16-le"):
            start, length = unpack_from("<iI", entries, at + 116)
            if length >= _SMALL_STREAM:
                return _chain(body, table, size, start)
            small = _chain(body, table, size, unpack_from("<i", entries, 116)[0])
            return _chain(small, _numbers(_chain(body, table, size, small_table)), _SMALL_SECTOR, start)
    return b""


def _numbers(content: bytes) -> list[int]:
    return list(unpack_from(f"<{len(content) // 4}i", content))


def _chain(body: bytes, table: Sequence[int], size: int, at: int) -> bytes:
    sectors: list[bytes] = []
    while 0 <= at < len(table) and len(sectors) < len(table):
        sectors.append(body[at * size : (at + 1) * size])
        at = table[at]
    return b"".join(sectors)
