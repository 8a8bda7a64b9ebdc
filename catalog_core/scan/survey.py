"""Sorting one batch of a column's cells into kinds."""

from itertools import islice

import pyarrow as pa

from catalog_core.formats import arrays
from catalog_core.scan.evidence import Seen
from catalog_core.scan.judging import (
    MOMENTS,
    Cells,
    are_valid_iso,
    judge_exponents,
    judge_integers,
    judge_moments,
)
from catalog_core.scan.shapes import shapes_of
from catalog_core.scan.spellings import spelling_of

Counts = dict[str, tuple[int, int]]
"""For each kind, how many cells are of it and the row of the first."""

_PEEKS = 6
_STRAY_SHAPES = 20
_NINES = bytes.maketrans(b"012345678", b"9" * 9)


def survey(cells: pa.Array, seen: Seen, *, thorough: bool) -> Counts:
    """It also fills in `digits` and `traits`. Unless `thorough`, what is plainly words counts as `prose`."""
    if not thorough and _is_words_throughout(cells):
        return all_of_kind("prose", cells)
    found = shapes_of(cells)
    if not thorough and len(found.shapes) > _STRAY_SHAPES and _are_many_words(found.shapes):
        return all_of_kind("prose", cells)
    spellings = {*map(spelling_of, found.shapes)}
    kinds = {each.kind for each in spellings}
    seen.digits = dict(sorted(pair for each in spellings for pair in each.digits))  # The greatest stays.
    tests = [judge_exponents] if any(each.may_overflow for each in spellings) else []
    if "long" in kinds:
        tests.append(judge_integers)
    if not kinds.isdisjoint(MOMENTS) and not are_valid_iso(found.cells, spellings):
        tests.append(judge_moments)
    if len(kinds) == 1 and not tests:
        return all_of_kind(kinds.pop(), cells)
    judged = Cells(found)
    for test in tests:
        test(judged)
    seen.traits = sorted(judged.traits)
    return judged.counts()


def all_of_kind(kind: str, column: pa.Array) -> Counts:
    values = len(column) - column.null_count
    first = int(arrays.valid(column).argmax()) if values and column.null_count else 0
    return {kind: (values, first)} if values else {}


def _is_words_throughout(cells: pa.Array) -> bool:
    """By a few cells from all over the batch. One word makes a column text, so only a note could be lost."""
    offsets, data = arrays.layout(cells)
    words = 0
    for row in range(0, len(cells), len(cells) // _PEEKS) if len(cells) > 4 * _PEEKS else ():
        if word := data[offsets[row] : offsets[row + 1]].tobytes():
            if spelling_of(word.translate(_NINES).decode().strip()).kind != "text":
                return False
            words += 1
    return words * 2 >= _PEEKS


def _are_many_words(shapes: list[str]) -> bool:
    words = (shape for shape in shapes if spelling_of(shape).kind == "text")
    return next(islice(words, _STRAY_SHAPES, None), None) is not None
