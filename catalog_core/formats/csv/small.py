"""A regular CSV file of few rows as lists of cells. Arrow takes longer to load, and to start on each file."""

from operator import itemgetter
from typing import NamedTuple

from catalog_core.formats.csv.dialect import BYTES_PER_COLUMN, read_top
from catalog_core.formats.csv.records import Dialect
from catalog_core.formats.csv.selection import SELECTING
from catalog_core.formats.header import Header
from catalog_core.formats.seam import Options, Source
from catalog_core.formats.streams import has_short_lines

_SMALL_BYTES = 64 << 10
_WIDE_BYTES = 4 << 20
_FEW_ROWS = 400
_PEEK_BYTES = 1 << 15

# Control characters that stand in for others meanwhile. A file that has one itself is not for this parser.
_QUOTED, _SEP = "\0", "\1"


class SmallTable(NamedTuple):
    header: Header
    columns: list[list[str]]
    """A null is an empty string."""
    line: int
    """That of the first row. Each takes one line."""
    sep: str


def read_small(source: Source, size: int, options: Options) -> SmallTable | None:
    """None for any file that needs more of `DelimitedReader` than its header and plain splitting.

    Such a file is read again, so only one on this machine is tried.
    """
    if source.path is None or source.verbatim or not options.keys().isdisjoint(SELECTING):
        return None
    if size > _SMALL_BYTES and not _is_short(source, size):
        return None
    dialect, header, line, blocks = read_top(source, options)
    if len(block := next(blocks)) > _WIDE_BYTES:  # The file may be compressed.
        return None
    for more in blocks:  # The other reader must make one batch of it too.
        block += more
        if len(block) > min(len(header.names) * BYTES_PER_COLUMN, _WIDE_BYTES):
            return None
    try:
        text = block.decode()
    except UnicodeDecodeError:
        return None
    ending = "\n"
    if "\r" in text:
        ending = "\r\n" if text.count("\r") == text.count("\n") else ""
        text = text.replace("\r\n", "\n")
    columns, are_quotes_clear = _columns(text, dialect, len(header.names))
    if not columns or _has_blank_row(columns):
        return None
    if are_quotes_clear and not text.endswith("\n\n") and has_short_lines(block):
        source.layout[:] = dialect.layout(line, len(columns), ending)
    return SmallTable(header, columns, line, dialect.sep)


def _is_short(source: Source, size: int) -> bool:
    """By the lines at its top. Arrow's cost for each column pays off only over some hundreds of rows."""
    if size > _WIDE_BYTES:
        return False
    with source.open() as file:
        return file.read(_PEEK_BYTES).count(b"\n") * size < _FEW_ROWS * _PEEK_BYTES


def _columns(text: str, dialect: Dialect, width: int) -> tuple[list[list[str]], bool]:
    """None of them if it is not regular. With them, whether its quotes are clear, as in `ArrowParser`."""
    sep, quote, is_clear = dialect.sep, dialect.quote, True
    if dialect.spaced or dialect.escape or dialect.comment or len(sep) != 1 or not (sep + quote).isascii():
        return [], False
    if "\r" in text or _QUOTED in text or _SEP in text or text.startswith("\ufeff"):
        return [], False
    text = text.rstrip("\n") + "\n"
    rows = text.count("\n")
    if quote and quote in text:
        parts = text.split(quote)
        inside = _QUOTED.join(["", *parts[1::2], ""])
        if len(parts) % 2 == 0 or "\n" in inside:
            return [], False
        edges = (sep, " " + sep, "  ")
        is_clear = not any(_QUOTED + each in inside or each[::-1] + _QUOTED in inside for each in edges)
        text, sep = _unquoted(parts, sep, quote), _SEP
    # Each line end becomes a cell, so those stand at even steps only if all rows are as wide as the header.
    cells = text.replace("\n", f"{sep}\n{sep}").split(sep)
    cells.pop()
    if len(cells) != rows * (width + 1) or cells[width :: width + 1].count("\n") != rows:
        return [], False
    return [cells[number :: width + 1] for number in range(width)], is_clear


def _unquoted(parts: list[str], sep: str, quote: str) -> str:
    """Text that was split at its quotes, with `_SEP` between the cells. Empty if a quote is inside a cell."""
    between = _QUOTED.join(parts[::2]).replace(sep, _SEP).split(_QUOTED)
    inner = [*filter(None, between[1:-1])]
    before, after = (
        map(itemgetter(-1), [_SEP + between[0], *inner]),
        map(itemgetter(0), [*inner, between[-1]]),
    )
    if not {*before, *after} <= {_SEP, "\n"}:
        return ""
    if len(inner) < len(between) - 2:  # Nothing stands between the two halves of a doubled quote.
        between[1:-1] = [each or quote for each in between[1:-1]]
    parts[::2] = between
    return "".join(parts)


def _has_blank_row(columns: list[list[str]]) -> bool:
    if all(map(str.strip, columns[0])):
        return False
    return not all(map(str.strip, map("".join, zip(*columns, strict=True))))
