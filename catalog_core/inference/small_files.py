"""The statistics of a small CSV file, from lists of its cells. What is unusual in it is left to Arrow."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import compress
from operator import ne
from typing import TYPE_CHECKING

from catalog_core.formats import floats
from catalog_core.formats.csv.small import SmallTable
from catalog_core.formats.seam import BARE
from catalog_core.inference.classify import PADDED_FRACTION, KindCounts, add_kinds, classify
from catalog_core.inference.file_stats import ColumnStats, FileStats, ValueCount
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import GROUP_MARKS, NUMBERS, pattern_of
from catalog_core.inference.total_labels import has_stem, is_label

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.inference.arrow_cells import ArrowCells

# No cell of a `SmallTable` has a line end or this character, which stands for a leading zero.
_ZERO = b"\1"
_MASK = bytes.maketrans(b"012345678" + _ZERO, b"9" * 9 + b"0")
_NO_LABEL = {*NUMBERS, "date", "datetime", "zoned", "time", "boolean"}


def small_stats(table: SmallTable, options: ReadOptions) -> FileStats | None:
    """None if a row may be a total."""
    rows, columns, words = len(table.columns[0]), {}, []
    lines = range(table.line, table.line + rows)
    for number, (name, cells) in enumerate(zip(table.header.names, table.columns, strict=True)):
        columns[name] = seen = _column_stats(name, cells, lines, options)
        seen.nameless = number in table.header.nameless
        if options.args or not seen.kinds.keys() <= _NO_LABEL:  # An option may have hidden a label.
            words.append(cells)
    if options.args.get("totals") != "keep" and any(map(_has_label, words)):
        return None
    return FileStats(rows, columns, table.sep)


def _has_label(cells: list[str]) -> bool:
    return has_stem("".join(cells).encode()) and any(map(is_label, set(cells)))


def _column_stats(name: str, cells: list[str], lines: range, options: ReadOptions) -> ColumnStats:
    wanted = options.wanted(name)
    if wanted not in (None, "text", "date", "datetime", "time") or (
        options.args and (options.option("na_values", name) or options.option("date_format", name))
    ):
        from catalog_core.formats.cells import cell_field
        from catalog_core.inference.column_stats import column_stats

        return column_stats(cell_field(name), _in_arrow(cells), options, typed=False, lines=lines)
    seen = ColumnStats()
    if any(cells):
        listed = _ListedCells(cells)
        counts = (
            listed.all_of_kind("prose") if wanted == "text" else classify(listed, seen, thorough=bool(wanted))
        )
        placed = [(kind, ValueCount(values, 0, row, lines[row])) for kind, (values, row) in counts.items()]
        add_kinds(seen, placed, BARE, options)
    return seen


def _in_arrow(cells: list[str]) -> pa.Array:
    from catalog_core.formats import arrays

    return arrays.texts([cell or None for cell in cells])


class _ListedCells:
    """See `Cells`. A null is an empty string."""

    _shapes: list[str] | None = None
    _arrow: ArrowCells | None = None
    is_padded = False
    _masked: str
    """The cells' shapes, each after a line end."""

    def __init__(self, cells: list[str]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def at(self, rows: Iterable[int]) -> Iterable[bytes]:
        return map(str.encode, filter(None, map(self._cells.__getitem__, rows)))

    @property
    def shapes(self) -> list[str]:
        if self._shapes is None:
            self._masked = _masked(self._cells)
            obvious = _obvious_shapes(self._masked, len(self._cells))
            self._shapes = obvious or [*filter(None, dict.fromkeys(self._each))]
            if [*map(str.strip, self._shapes)] != self._shapes:
                self.is_padded, self._shapes = True, self._in_arrow().shapes
        return self._shapes

    @property
    def _each(self) -> list[str]:
        """Each cell's shape."""
        return self._masked[1:].split("\n")

    def all_of_kind(self, kind: str) -> KindCounts:
        cells = self._cells
        if all(cells):
            return {kind: (len(cells), 0)}
        return {kind: (len(cells) - cells.count(""), cells.index(next(filter(None, cells))))}

    def counts(self, seen: ColumnStats, tests: Sequence[str]) -> KindCounts:
        if tests or self.is_padded:
            return self._in_arrow().counts(seen, tests)
        kinds = {shape: pattern_of(shape).kind for shape in self.shapes}
        each = list(map(kinds.get, self._each))
        return {kind: (each.count(kind), each.index(kind)) for kind in dict.fromkeys(kinds.values())}

    def has_padded_fraction(self) -> bool:
        return bool(re.search(PADDED_FRACTION, "\n".join(self._cells)))

    def are_valid_iso(self, kind: str) -> bool:
        is_one_kind = all(pattern_of(shape).kind == kind for shape in self.shapes)
        if is_one_kind and not self.is_padded and _are_everyday_timestamps(self._cells, kind):
            return True
        return self._in_arrow().are_valid_iso(kind)

    def digits_with_exponents(self) -> tuple[int, int]:
        if self.is_padded:
            return self._in_arrow().digits_with_exponents()
        patterns = {shape: each for shape in self.shapes if (each := pattern_of(shape)).exponent}
        sizes = []
        shapes = self._each
        for cell, shape in compress(zip(self._cells, shapes, strict=True), map(patterns.get, shapes)):
            pattern, power = patterns[shape], int(cell.lower().rpartition("e")[2])
            sizes.append((pattern.whole_digits + power, dict(pattern.digits).get(".", 0) - power))
        before, after = map(max, zip(*sizes, strict=True))
        return before, after

    def printed_digits(self, mark: str, lengths: Mapping[str, int], known: int) -> int:
        long = {shape for shape, length in lengths.items() if length > max(known, floats.SAFE_DIGITS)}
        numbers = list(compress(self._cells, map(long.__contains__, self._each)))
        is_plain = mark == "." and set("".join(long)).isdisjoint(f",{GROUP_MARKS}")
        if self.is_padded or not is_plain or len(numbers) > floats.SAMPLE:
            return self._in_arrow().printed_digits(mark, lengths, known)
        reprinted = map(repr, map(float, numbers))
        if any(map(floats.would_round, compress(numbers, map(ne, numbers, reprinted)))):
            raise floats.Rounded
        return known

    def _in_arrow(self) -> ArrowCells:
        from catalog_core.inference.arrow_cells import ArrowCells

        self._arrow = self._arrow or ArrowCells(_in_arrow(self._cells))
        return self._arrow


def _are_everyday_timestamps(cells: list[str], kind: str) -> bool:
    try:
        count = len([*map(datetime.fromisoformat, filter(None, cells))])
    except ValueError:
        return False
    text = "\n" + "\n".join(cells)
    if (others := count - text.count("\n20")) and others != text.count("\n19"):
        return False
    # Python also takes 24:00 for midnight, and more than 59 minutes in a zone.
    is_midnight = kind != "date" and any(mark in text and f"{mark}24" in text for mark in "T ")
    return not (is_midnight or (kind == "zoned" and re.search(":[6-9]", text)))


def _masked(cells: list[str]) -> str:
    text = ("\n" + "\n".join(cells)).encode().replace(b"\n0", b"\n" + _ZERO)
    if b"-" in text:
        text = text.replace(b"\n-0", b"\n-" + _ZERO)
    return text.translate(_MASK).decode()


def _obvious_shapes(masked: str, count: int) -> list[str] | None:
    """Dates that all have one shape, and plain integers, need no splitting."""
    first = masked[: len(masked) // count]
    if masked == first * count:
        return [first[1:]]
    if masked.encode().translate(None, b"09\n") or "09" in masked:
        return None
    longest = len(masked) // count - 1  # The mean, which is no more.
    while "9" * (longest + 1) in masked and longest <= floats.SAFE_DIGITS:
        longest += 1
    return (
        ["0", *("9" * length for length in range(1, longest + 1))]
        if 1 < longest <= floats.SAFE_DIGITS
        else None
    )
