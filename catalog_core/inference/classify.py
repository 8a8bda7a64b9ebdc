"""Classifying a batch of cells. Each is reduced to a shape, `-12.50` to `-99.99`, and a column has few."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Protocol

from catalog_core.formats import floats
from catalog_core.formats.seam import PLAIN
from catalog_core.inference.file_stats import ColumnStats, ValueCount, regrouped
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import NUMBERS, CellPattern, covering, fixed, pattern_of

KindCounts = dict[str, tuple[int, int]]
"""For each kind, how many cells are of it and the row of the first."""
Patterns = frozenset[CellPattern]

TIMESTAMPS = ("date", "datetime", "zoned", "time")
PADDED_FRACTION = ",0[0-9]"
ALWAYS = 1000
"""More digits than any number has."""
_PEEKS = 6
_STRAY_SHAPES = 20
_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_WITH_COMMA = {kind for kind, (point, _) in NUMBERS.items() if not point}


class Cells(Protocol):
    """What classifying asks of a column. A small file's are in a list, and any other's in Arrow."""

    def __len__(self) -> int: ...

    def at(self, rows: Iterable[int]) -> Iterable[bytes]:
        """Those of these cells that are not null."""

    @property
    def shapes(self) -> list[str]:
        """Every cell's shape is among these. Spaces around a cell do not count."""

    @property
    def is_padded(self) -> bool:
        """Whether `shapes` found such spaces."""

    def all_of_kind(self, kind: str) -> KindCounts: ...

    def counts(self, seen: ColumnStats, tests: Sequence[str]) -> KindCounts:
        """By their shapes, and by the values of the `exponents`, `integers` or `timestamps` among them."""

    def has_padded_fraction(self) -> bool:
        """As in 1,05."""

    def are_valid_iso(self, kind: str) -> bool:
        """The quick way to check the usual column of dates: whether Arrow can cast it."""

    def digits_with_exponents(self) -> tuple[int, int]:
        """The most digits before and after the mark, once the numbers that have exponents are spelt out."""

    def printed_digits(self, mark: str, lengths: Mapping[str, int], known: int) -> int:
        """As `floats.printed_digits`, for the numbers with this mark. `lengths` is by shape."""


def classify(cells: Cells, seen: ColumnStats, *, thorough: bool) -> KindCounts:
    """It also fills in the rest of `seen`. Unless `thorough`, what is plainly words counts as `prose`."""
    if not thorough and (_is_words_throughout(cells) or _are_many_words(cells.shapes)):
        return cells.all_of_kind("prose")
    patterns = frozenset(map(pattern_of, cells.shapes))
    if cells.is_padded and "irregular" not in seen.traits:
        seen.traits.append("irregular")
    kinds = {each.kind for each in patterns}
    widest = covering(patterns)
    _measure_numbers(cells, patterns, widest, seen)
    if "1,5" in kinds and "no list" not in seen.traits and cells.has_padded_fraction():
        seen.traits.append("no list")
    tests = ["exponents"] if widest.exponent > 2 else []
    if "long" in kinds:
        tests.append("integers")
    if not kinds.isdisjoint(TIMESTAMPS) and not (widest.iso and cells.are_valid_iso(max(kinds))):
        tests.append("timestamps")
    counts = cells.counts(seen, tests) if tests or len(kinds) > 1 else cells.all_of_kind(kinds.pop())
    seen.traits.sort()
    return counts


def add_kinds(
    seen: ColumnStats, counts: Iterable[tuple[str, ValueCount]], flavour: bytes, options: ReadOptions
) -> None:
    """Record what `classify` counted, as the file's own options read it."""
    seen.kinds = regrouped([(fixed(kind, flavour, options), count) for kind, count in counts])
    if mark := "." if flavour == PLAIN else options.mark:
        seen.digits = seen.digits_after(mark)
    if flavour == PLAIN and "bare exponent" in seen.traits:
        seen.traits.remove("bare exponent")  # The format says that it is a number.


def _is_words_throughout(cells: Cells) -> bool:
    """By a few cells from all over the batch. One word makes a column text, so only a note could be lost."""
    size, words = len(cells), 0
    for word in cells.at(range(0, size, size // _PEEKS)) if size > 4 * _PEEKS else ():
        if pattern_of(word.translate(_NINES).decode().strip()).kind != "text":
            return False
        words += 1
    return words * 2 >= _PEEKS


def _are_many_words(shapes: list[str]) -> bool:
    if len(shapes) <= _STRAY_SHAPES:
        return False
    words = (shape for shape in shapes if pattern_of(shape).kind == "text")
    return next(islice(words, _STRAY_SHAPES, None), None) is not None


def _measure_numbers(cells: Cells, patterns: Patterns, widest: CellPattern, seen: ColumnStats) -> None:
    """What decides between float, decimal and text, and what a decimal would need to hold them."""
    seen.digits, seen.whole_digits = dict(widest.digits), widest.whole_digits
    if widest.traits:
        seen.traits = [*{*seen.traits, *widest.traits}]
    if widest.exponent:
        before, after = cells.digits_with_exponents()
        plain = dict(sorted(pair for each in patterns if not each.exponent for pair in each.digits))
        seen.digits = {mark: max(plain.get(mark, 0), after) for mark in ".,"}
        seen.whole_digits = max(seen.whole_digits, before)
    if (widest.length > floats.SAFE_DIGITS or widest.exponent > 2) and "rounded" not in seen.traits:
        try:
            _require_floats(cells, patterns, seen)
        except floats.Rounded:
            seen.traits.append("rounded")


def _require_floats(cells: Cells, patterns: Patterns, seen: ColumnStats) -> None:
    def length(pattern: CellPattern) -> int:
        """One that may be too small for a float is always tested."""
        return ALWAYS if pattern.exponent < -2 else pattern.length

    long = [each for each in patterns if length(each) > max(floats.SAFE_DIGITS, seen.printed)]
    for mark in sorted({_mark_of(each) for each in long}):
        own = ((shape, pattern_of(shape)) for shape in cells.shapes)
        lengths = {shape: length(each) for shape, each in own if _mark_of(each) == mark}
        seen.printed = cells.printed_digits(mark, lengths, seen.printed)


def _mark_of(pattern: CellPattern) -> str:
    return "," if pattern.kind in _WITH_COMMA else "."
