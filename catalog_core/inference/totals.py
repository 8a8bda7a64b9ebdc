"""Rows that are labelled as totals. A last one that equals the sums above it is no row of the table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells
from catalog_core.formats.seam import LINE, PLAIN, Source
from catalog_core.inference.amounts import amounts_in, plain_numbers
from catalog_core.inference.cast import prepared
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import GROUP_MARKS
from catalog_core.inference.total_labels import has_stem, is_bare_label, is_label

_NUMBER = {
    mark: rf"^[-+]?(\d+|\d{{1,3}}([{group}{GROUP_MARKS}]\d{{2,3}})*[{group}{GROUP_MARKS}]\d{{3}})?"
    rf"([{mark}]\d+)?([eE][-+]?\d+)?$"
    for mark, group in (".,", ",.")
}
_NEAR = 1000
"""How many rows at each end are searched. A report that has subtotals has one within so many."""
_MOST_LABELS = 20
_FLOAT_ERROR = 1e-12

Read = Callable[[Source], Iterator[pa.RecordBatch]]


class TotalsFilter:
    """One file's batches without its total, and a warning for any total that stays a row."""

    def __init__(self, read: Read, source: Source, options: ReadOptions) -> None:
        self._read, self._source, self._options = read, source, options
        self.dropped = False

    def batches(self) -> Iterator[pa.RecordBatch]:
        ends: list[pa.RecordBatch] = []  # The first batch and the last two.
        count = 0
        for batch in self._read(self._source):
            if not batch.num_rows:
                yield batch
                continue
            yield from ends[-1:]
            ends, count = [*ends[:1], *ends[1:][-1:], batch], count + 1
        if not ends:
            return
        windows = [ends[0].slice(0, _NEAR)] if count > 1 or ends[0].num_rows > _NEAR else []
        if count > 1 and ends[-1].num_rows < _NEAR:
            windows.append(ends[-2].slice(max(0, ends[-2].num_rows - _NEAR)))
        windows.append(ends[-1].slice(max(0, ends[-1].num_rows - _NEAR)))
        labels = [_labels(window, is_whole=len(windows) == 1) for window in windows]
        last = windows[-1].num_rows - 1
        if last in labels[-1] and not self._options.through_library:
            again = (each for each in self._read(replace(self._source, notes=[])) if each.num_rows)
            earlier = ends[:-1] if count == len(ends) else islice(again, count - 1)
            above = chain(earlier, [ends[-1].slice(0, ends[-1].num_rows - 1)])
            self.dropped = self._adds_up(windows[-1].slice(last), above, labels[-1][last])
        if self.dropped:
            del labels[-1][last]
            message = "the last row is a total of the rows above it, and was left out"
            hint = "to keep it as a row, set `load_args: {totals: keep}`"
            self._source.note("totals-row", message, _line(windows[-1], last), hint)
        if count > 1 or ends[0].num_rows > 1:
            self._warn(windows, labels)
        yield ends[-1].slice(0, ends[-1].num_rows - self.dropped)

    def _adds_up(self, total: pa.RecordBatch, above: Iterable[pa.RecordBatch], label: str) -> bool:
        """Whether each of its numbers is the sum of its column, by one decimal mark or the other."""
        filled = _filled(total)
        marks = [self._options.mark] if self._options.mark else [".", ","]
        stated = {(name, mark): self._numbers(total, name, mark)[0] for name in filled for mark in marks}
        sums = {key: np.zeros(3) for key, value in stated.items() if not np.isnan(value)}
        rows = 0
        for batch in above if sums else ():
            rows += batch.num_rows
            for key, each in sums.items():
                numbers = self._numbers(batch, *key)
                numbers = numbers[~np.isnan(numbers)]
                each += numbers.sum(), np.abs(numbers).sum(), len(numbers)
        numeric = {name for (name, _), (_, _, values) in sums.items() if values}
        equal = {
            name
            for (name, mark), (added, size, values) in sums.items()
            if values and abs(added - stated[name, mark]) <= size * _FLOAT_ERROR
        }
        # A name heads a row like any other, which may equal a sum by chance.
        is_plain = rows > 1 and len(filled) == len(numeric) + 1 and any(each[1] for each in sums.values())
        return bool(equal) and equal == numeric and (is_plain or is_bare_label(label))

    def _numbers(self, batch: pa.RecordBatch, name: str, mark: str) -> arrays.Numbers:
        """NaN for whatever is no number."""
        if name not in batch.schema.names or not batch.num_rows:
            return np.zeros(0)
        column, flavour, _ = prepared(batch.schema.field(name), batch[name], self._options, typed=False)
        if flavour is None and arrays.type_name(column.type) not in ("integer", "float"):
            return np.full(len(column), np.nan)
        if flavour is not None:
            mark = "." if flavour == PLAIN else mark
            column = pc.utf8_trim_whitespace(found.numbers if (found := amounts_in(column)) else column)
            is_number = pc.and_(
                *(pc.match_substring_regex(column, each) for each in (_NUMBER[mark], r"^\W*\d"))
            )
            column = plain_numbers(pc.if_else(is_number, column, arrays.text(None)), mark)
        column = column.cast(pa.float64(), safe=False)
        return np.where(arrays.valid(column), arrays.numbers(column, np.float64), np.nan)

    def _warn(self, windows: list[pa.RecordBatch], labels: list[dict[int, str]]) -> None:
        keep = "" if self._options.through_library else "; `totals: keep` confirms that it is a row"
        tail = windows[-1]
        if (row := max(labels[-1], default=None)) is not None and not self.dropped and _ends_table(tail, row):
            lines = 1 + (_line(tail, tail.num_rows - 1) or 0) - (_line(tail, row) or 0)
            message = f"{'the last row' if lines == 1 else 'a row above a footnote'} is labelled as a total"
            hint = f"if it is no row of the table, set `load_args: {{skipfooter: {lines}}}`{keep}"
            self._source.note(
                "totals-row", f"{message}, and counts as a row", _line(tail, row), hint, "warning"
            )
            return
        for window, found in zip(windows, labels, strict=True):
            for row, label in found.items():
                if (is_bare_label(label) and not label.islower()) or self._is_subtotal(window, row):
                    message = "a row among the others is labelled as a total, and counts as a row"
                    hint = f"filter such rows out, or list them in `skiprows` under `load_args`{keep}"
                    self._source.note("totals-row", message, _line(window, row), hint, "warning")
                    return

    def _is_subtotal(self, batch: pa.RecordBatch, row: int) -> bool:
        """Whether most of its numbers are the sums of several rows just above it."""
        fits = []
        for name in _filled(batch.slice(row, 1)) if row else ():
            readings = [self._numbers(batch.slice(0, row + 1), name, mark) for mark in ".,"]
            if readings := [each for each in readings if not np.isnan(each[-1]) and each[-1]]:
                runs = (
                    np.isclose(np.nancumsum(each[-2::-1])[1:], each[-1], _FLOAT_ERROR) for each in readings
                )
                fits.append(any(each.any() for each in runs))
        return 2 * sum(fits) > len(fits)


def _labels(batch: pa.RecordBatch, *, is_whole: bool) -> dict[int, str]:
    """The first and last few, by row. A batch that `is_whole`, and no slice, can be ruled out at a glance."""
    texts = [column for column in batch.columns if pa.types.is_string(column.type)]
    if is_whole and not has_stem(b"".join(column.buffers()[2] or b"" for column in texts)):
        return {}
    contents = [data[offsets[0] :].tobytes() for offsets, data in map(arrays.layout, texts)]
    found: dict[int, str] = {}
    for column, content in zip(texts, contents, strict=True):
        for row, cell in enumerate(column.to_pylist() if has_stem(content) else ()):
            if cell and is_label(cell):
                found.setdefault(row, cell)
    rows = sorted(found)
    return {row: found[row] for row in (*rows[:_MOST_LABELS], *rows[-_MOST_LABELS:])}


def _filled(row: pa.RecordBatch) -> list[str]:
    values = row.to_pylist()[0].items()
    return [name for name, value in values if name != LINE and value is not None and str(value).strip(" -")]


def _ends_table(batch: pa.RecordBatch, row: int) -> bool:
    """No more than footnotes follow it."""
    below = range(row + 1, batch.num_rows)
    is_wide = len(_filled(batch.slice(row, 1))) > 1
    return all(is_wide and len(_filled(batch.slice(each, 1))) <= 1 for each in below)


def _line(batch: pa.RecordBatch, row: int) -> int | None:
    lines = cells.lines_of(batch)
    return None if lines is None else int(lines[row])
