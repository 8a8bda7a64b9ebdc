"""The header of a sheet or CSV file: which rows it takes, what is said about it, and the columns' names."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from catalog_core.formats import first_row, limits
from catalog_core.formats.preamble import Start, find_start
from catalog_core.formats.rows import Row
from catalog_core.formats.seam import Options, Source


class Header(NamedTuple):
    names: list[str]
    nameless: set[int]
    line: int
    """The line on which the header's last row starts, or the first row if there is no header."""
    is_data: bool
    """That line is a row."""


def read_header(rows: Sequence[Row], source: Source, options: Options, start: Start | None = None) -> Header:
    """The header of a table whose first rows, blank ones left out, these are."""
    if not rows:
        skips = any(options.get(name) for name in ("skiprows", "skipfooter", "header"))
        raise source.error("empty-file", f"the file is empty{' once rows are skipped' * skips}")
    start = Start() if source.verbatim else start or table_start(rows, options)
    first = rows[start.above]
    if len(first.cells) > limits.COLUMNS:
        raise limits.too_many_columns(source, first.line)
    is_data = not has_header(options)
    if source.verbatim and not is_data:
        return Header(first.cells, set(), first.line, is_data)
    if not is_data and options.get("header", "infer") == "infer":
        _remark(rows, start, source)
    cells = _joined(rows, source, options) if len(header_rows(options)) > 1 else first.cells
    given = options.get("names") or ([""] * len(cells) if is_data else cells)
    names = [str(name).strip() for name in given]
    nameless = {number for number, name in enumerate(names) if not name}
    return Header(distinct(names), nameless, first.line, is_data)


def table_start(rows: Sequence[Row], options: Options) -> Start:
    """Which of the top rows is the header, or its last row. Options that place it are taken at their word."""
    if len(wanted := header_rows(options)) > 1:
        return Start(max(0, sum(_position(row, options) <= wanted[-1] for row in rows) - 1))
    if options.get("header", "infer") != "infer" or "names" in options:
        return Start()
    found = find_start(rows)
    if type(options.get("skiprows")) is int:  # What is left above the table is then only pointed out.
        return Start(rival=found.above or found.rival)
    return found


def _position(row: Row, options: Options) -> int:
    if row.position is not None:
        return row.position
    return row.line - 1 - sum(line < row.line for line in skipped_lines(options))


def _joined(rows: Sequence[Row], source: Source, options: Options) -> list[str]:
    """The names of a header of several rows. A group's name holds to its right, within the group above it."""
    wanted = header_rows(options)
    levels = [row for row in rows if _position(row, options) in wanted]
    if not levels or _position(rows[-1], options) < wanted[-1]:
        message = f"`header` asks for row {wanted[-1]}, but the top of the file has no names there"
        raise source.error("doubtful-header", message, rows[-1].line, "count the header's rows from 0")
    names, held = [], [""] * len(levels)
    for column in range(max(row.reach for row in levels)):
        held[-1] = ""
        own = [row.cells[column].strip() if column < len(row.cells) else "" for row in levels]
        changed = next((n for n, cell in enumerate(own) if cell and cell != held[n]), len(own))
        held[changed:] = own[changed:]
        names.append(" ".join(part for part, _ in groupby(filter(None, held))))
    return names + [""] * (len(levels[-1].cells) - len(names))


def distinct(names: Sequence[str]) -> list[str]:
    """A blank name becomes `column_N` by its position, and a repeated one gets `_2`, `_3` and so on."""
    taken = set(names)
    if len(taken) == len(names) and "" not in taken:
        return list(names)
    result, repeats = [], dict[str, int]()
    for position, name in enumerate(names, 1):
        stem = fresh = name or f"column_{position}"
        while fresh in taken and (not name or name in repeats):
            repeats[stem] = repeats.get(stem, 1) + 1
            fresh = f"{stem}_{repeats[stem]}"
        repeats.setdefault(name, 1)
        taken.add(fresh)
        result.append(fresh)
    return result


def _remark(rows: Sequence[Row], start: Start, source: Source) -> None:
    """Say what was skipped, and where the header may not be the one that was meant. Data is no header."""
    header, below = rows[start.above], rows[start.above + 1 :]
    if start.above:
        _remark_on_skipped(rows, start, source)
    is_data = first_row.is_data(header.cells, [row.cells for row in below])
    if start.rival is not None and not (is_data and len(rows[start.rival].cells) == 1):
        rival = rows[start.rival]
        message = f"line {header.line} was taken for the header, but line {rival.line} looks like one too"
        hint = f"under `load_args`, set `skiprows: {rival.line - 1}` if the table starts there"
        if start.rival == start.above + 1:
            hint += f", {_both_rows(header)} if both lines hold names"
        hint += f", or {_with_skiprows(header, 'header: 0')} to keep it as it is"
        if is_data or rival.reach > len(header.cells):
            raise source.error("doubtful-header", message, header.line, hint)
        source.note("doubtful-header", message, header.line, hint, "warning")
    elif is_data:
        hint = (
            "under `load_args`, give `names` or set `header: null` if there is no header; "
            "`header: 0` confirms that these are the names, which then go into the index"
        )
        if above := header.line - 1 if start.above else 0:
            hint += f"; set `skiprows: {above}` too"
        message = f"line {header.line} looks like a row of data, not like column names"
        raise source.error("doubtful-header", message, header.line, hint)
    elif header.has_data:
        hint = "if there is no header, set `load_args: {header: null}` or give `names`"
        source.note("doubtful-header", "the header looks like a row of data", header.line, hint)
    if header.filled > 1 and (section := _section_line(below)):
        message = f"line {section.line} looks like the title of a section, and was read as a row"
        hint = f"under `load_args`, list such lines from 0, as in `skiprows: [{section.line - 1}]`, "
        hint += f"or set {_with_skiprows(header, 'header: 0')} to keep them"
        source.note("ragged-row", message, section.line, hint, "warning")


def _remark_on_skipped(rows: Sequence[Row], start: Start, source: Source) -> None:
    first, last, header = rows[0], rows[start.above - 1], rows[start.above]
    which = f"line {first.line} was" if first is last else f"lines {first.line} to {last.line} were"
    hint = f"under `load_args`, `skiprows: {header.line - 1}` confirms that, and `header: 0` undoes it"
    if start.is_sure:
        source.note("title-skipped", f"{which} skipped as a title above the header", first.line, hint)
        return
    if last.touches(header):
        hint += f"; {_both_rows(last)} joins group names to those below them"
    message = f"line {header.line} looks like the header, so {which} skipped, which may belong to the table"
    source.note("doubtful-header", message, first.line, hint, "warning")


def _both_rows(upper: Row) -> str:
    return _with_skiprows(upper, "header: [0, 1]")


def _with_skiprows(top: Row, option: str) -> str:
    return f"`{option}` with `skiprows: {top.line - 1}`" if top.line > 1 else f"`{option}`"


def _section_line(body: Sequence[Row]) -> Row | None:
    """Words alone on a line, first or repeatedly, among full rows that start with dates, numbers or codes."""
    alone = [row for row in body[:-1] if not row.cells[-1] and row.reach == 1]
    if not alone or (alone[0] is not body[0] and len({row.cells[0] for row in alone}) == 1):
        return None
    rest = [row for row in body[:-1] if row not in alone] or body[-1:]
    if not all(row.filled > 1 and row.cells[0].strip() for row in rest):
        return None
    firsts = [row.cells[:1] for row in rest]
    return alone[0] if all(first_row.named_columns(row.cells[:1], firsts) for row in alone) else None


def has_header(options: Options) -> bool:
    header = options.get("header", "infer")
    return "names" not in options if header == "infer" else header is not None


def header_rows(options: Options) -> list[int]:
    """The positions that `header` gives, in order."""
    header = options.get("header")
    return sorted({each for each in (header if isinstance(header, list) else [header]) if type(each) is int})


def rows_above_header(options: Options) -> int:
    return min(header_rows(options), default=0)


def skipped_lines(options: Options) -> Collection[int]:
    """The lines of `skiprows`, from 0."""
    skiprows = options.get("skiprows") or 0
    return range(skiprows) if isinstance(skiprows, int) else set(skiprows)
