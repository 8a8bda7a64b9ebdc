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
    """Of its dates: `nanos`, `distant` from 1970, or `digits` alone that fit the `date_format`."""
    nameless: bool = False

    def add(self, later: "ColumnStats", file: int = 0) -> None:
        placed = (
            (kind, ValueCount(values, file, row, line))
            for kind, (values, _, row, line) in later.kinds.items()
        )
        self.kinds = regrouped([*self.kinds.items(), *placed])
        self.stored += [each for each in later.stored if each not in self.stored]
        for mark, digits in later.digits.items():
            self.digits[mark] = max(digits, self.digits.get(mark, 0))
        self.traits = sorted({*self.traits, *later.traits})
        self.nameless |= later.nameless


@dataclass
class FileStats:
    rows: int | None = 0
    """None for a file that holds an object."""
    columns: dict[str, ColumnStats] = field(default_factory=dict)
    sep: str | None = None
    notes: list[Finding] = field(default_factory=list)

    def add(self, later: "FileStats", file: int = 0) -> None:
        self.rows = None if self.rows is None or later.rows is None else self.rows + later.rows
        self.sep = self.sep or later.sep
        for name, seen in later.columns.items():
            self.columns.setdefault(name, ColumnStats()).add(seen, file)

    def to_json(self) -> list[Any]:
        columns = {name: [*vars(seen).values()] for name, seen in self.columns.items()}
        sep = self.sep and scrub(self.sep)  # A declared one may come from an environment variable.
        return [self.rows, columns, sep, [note.to_json() for note in self.notes]]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "FileStats":
        rows, columns, sep, notes = stored
        seen = {
            name: ColumnStats({kind: ValueCount(*count) for kind, count in kinds.items()}, *rest)
            for name, (kinds, *rest) in columns.items()
        }
        return cls(rows, seen, sep, [Finding.from_json(note, in_data=True) for note in notes])
