"""What one file's values allow. Types are inferred from this, so an unchanged file need not be read again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from catalog_core.model.findings import Finding
from catalog_core.model.secrets import scrub


class ValueCount(NamedTuple):
    """The values of one kind."""

    values: int
    file: int
    row: int
    line: int | None
    """With `file` and `row`, where the first of them is."""

    @property
    def position(self) -> tuple[int, int]:
        return self.file, self.row


def regrouped(counts: Iterable[tuple[str, ValueCount]]) -> dict[str, ValueCount]:
    """Those of the same name added up."""
    groups: dict[str, ValueCount] = {}
    for name, count in counts:
        if known := groups.get(name):
            first = known if known.position <= count.position else count
            count = ValueCount(known.values + count.values, *first[1:])
        groups[name] = count
    return groups


@dataclass
class ColumnStats:
    """One column. Nulls are the rows that no kind counts."""

    kinds: dict[str, ValueCount] = field(default_factory=dict)
    stored: list[str] = field(default_factory=list)
    """The Arrow types that it came in, serialized."""
    digits: dict[str, int] = field(default_factory=dict)
    """The most digits after each of `.` and `,`."""
    traits: list[str] = field(default_factory=list)
    """Of its dates: `nanos`, `distant` from 1970, or `digits` alone that fit the `date_format`.

    Of its numbers: `rounded` by a float, `beyond signed` 64 bits, a `bare exponent` as in 12E3,
    `marked` with a point or a sign, or with a comma that shows it is `no list`.

    Of its cells: `irregular` with spaces or dates that are not ISO's, or `respelt` for a declared type.
    """
    nameless: bool = False
    whole_digits: int = 0
    """The most digits before the decimal mark."""
    printed: int = 0
    """The digits with which it has proved to be printed from floats."""
    units: dict[str, ValueCount] = field(default_factory=dict)
    """The currency and percent signs of a declared number."""

    def digits_after(self, mark: str) -> dict[str, int]:
        """`digits`, once the file's decimal mark is known."""
        return dict.fromkeys(".,", self.digits[mark]) if mark in self.digits else {}

    def add(self, later: "ColumnStats", file: int = 0) -> None:
        self.kinds = _added(self.kinds, later.kinds, file)
        if later.units:
            self.units = _added(self.units, later.units, file)
        self.stored += [each for each in later.stored if each not in self.stored]
        for mark, digits in later.digits.items():
            self.digits[mark] = max(digits, self.digits.get(mark, 0))
        if later.traits != self.traits:
            self.traits = sorted({*self.traits, *later.traits})
        self.nameless |= later.nameless
        self.whole_digits = max(self.whole_digits, later.whole_digits)
        self.printed = max(self.printed, later.printed)


def _added(counts: dict[str, ValueCount], later: dict[str, ValueCount], file: int) -> dict[str, ValueCount]:
    added = dict(counts)
    for name, (values, _, row, line) in later.items():
        first = added.get(name) or ValueCount(0, file, row, line)
        added[name] = ValueCount(first.values + values, *first[1:])
    return added


def _counts(stored: dict[str, list[Any]]) -> dict[str, ValueCount]:
    return {name: ValueCount(*count) for name, count in stored.items()}


@dataclass
class FileStats:
    rows: int | None = 0
    """None for a file that holds an object."""
    columns: dict[str, ColumnStats] = field(default_factory=dict)
    sep: str | None = None
    notes: list[Finding] = field(default_factory=list)
    has_total: bool = False
    """A total follows its rows."""
    layout: list[str] = field(default_factory=list)
    """As in `Source`."""

    def add(self, later: "FileStats", file: int = 0) -> None:
        self.rows = None if self.rows is None or later.rows is None else self.rows + later.rows
        self.sep = self.sep or later.sep
        for name, seen in later.columns.items():
            if name not in self.columns:
                self.columns[name] = ColumnStats()
            self.columns[name].add(seen, file)

    def to_json(self) -> list[Any]:
        columns = {name: [*vars(seen).values()] for name, seen in self.columns.items()}
        sep = self.sep and scrub(self.sep)  # A declared one may come from an environment variable.
        return [self.rows, columns, sep, [note.to_json() for note in self.notes], self.has_total, self.layout]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "FileStats":
        rows, columns, sep, notes, *more = stored
        seen = {}
        for name, (kinds, *rest, units) in columns.items():
            seen[name] = ColumnStats(_counts(kinds), *rest)
            seen[name].units = _counts(units)
        return cls(rows, seen, sep, [Finding.from_json(note, in_data=True) for note in notes], *more)
