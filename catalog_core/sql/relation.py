"""What a part of a query gives: columns and rows, each with the inputs' columns that it depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from catalog_core.sql.analysis import ALL_ROWS, NOTHING, UNKNOWN, VALUE, Origin, Origins
from catalog_core.sql.sandbox import fold

MOST_COLUMNS = 100_000


class TooCostly(Exception):
    """A few lines can double a query's columns, or the times that a subquery is read, without end."""


def joined(parts: Iterable[Origins]) -> Origins:
    return NOTHING.union(*parts)


def weakened(origins: Origins, via: int) -> Origins:
    """The same origins, one step further away."""
    return frozenset(each if each.via >= via else Origin(each.dataset, each.column, via) for each in origins)


def computed_from(rest: Origins) -> Origins:
    """An open relation's `rest` once its columns no longer pass through under their own names."""
    return frozenset(each._replace(via=UNKNOWN) if _passes_through(each) else each for each in rest)


def _passes_through(origin: Origin) -> bool:
    return origin.column is None and origin.via == VALUE


def named_in(rest: Origins, name: str) -> Origins:
    """The origins of one of an open relation's further columns."""
    return frozenset(each._replace(column=name) if _passes_through(each) else each for each in rest)


class Field(NamedTuple):
    name: str
    origins: Origins
    type: str | None = None
    """Known only for a column that is an input's, untouched."""
    table: str | None = None
    """The folded name under which FROM offers it."""


@dataclass(frozen=True)
class Relation:
    fields: Sequence[Field] = ()
    rows: Origins = NOTHING
    """What decides which rows there are, and their order."""
    rest: Origins | None = None
    """Set when the relation is open: it may have further columns, which come from these."""

    def __post_init__(self) -> None:
        if len(self.fields) > MOST_COLUMNS:
            raise TooCostly

    @cached_property
    def by_name(self) -> dict[str, list[Field]]:
        found: dict[str, list[Field]] = {}
        for field in self.fields:
            found.setdefault(fold(field.name), []).append(field)
        return found

    @cached_property
    def values(self) -> Origins:
        """The origins of all its columns together."""
        return joined(field.origins for field in self.fields) | computed_from(self.rest or NOTHING)

    @property
    def datasets(self) -> list[str]:
        return sorted({each.dataset for each in self.rows if each.column == ALL_ROWS})

    def named(self, name: str) -> Origins | None:
        if fields := self.by_name.get(fold(name)):
            return joined(field.origins for field in fields)
        return None if self.rest is None else named_in(self.rest, name)

    def at(self, position: int) -> Origins:
        """The origins of a column, counting from 0."""
        if self.rest is None and 0 <= position < len(self.fields):
            return self.fields[position].origins
        return weakened(self.values, UNKNOWN)

    def as_table(self, names: Sequence[str] = ()) -> "Relation":
        """With `names` for its first columns, and no name twice."""
        if names and self.rest is not None:
            return Relation([Field(name, self.at(0)) for name in names], self.rows, self.at(0))
        names = distinct([*names, *(field.name for field in self.fields[len(names) :])])
        fields = [
            Field(name, each.origins, each.type) for name, each in zip(names, self.fields, strict=False)
        ]
        return Relation(fields, self.rows, self.rest)


def distinct(names: Iterable[str]) -> list[str]:
    """Repeated names as DuckDB numbers them: a, a_1, a_2."""
    repeats: dict[str, int] = {}
    found = []
    for name in names:
        unique = name
        while fold(unique) in repeats:
            repeats[fold(name)] += 1
            unique = f"{name}_{repeats[fold(name)]}"
        repeats[fold(unique)] = 0
        found.append(unique)
    return found


def either_rest(*relations: Relation) -> Origins | None:
    """The `rest` of relations side by side. If several are open, a further column may be any one's."""
    rests = [each.rest for each in relations if each.rest is not None]
    if len(rests) > 1:
        return weakened(joined(rests), UNKNOWN)
    return rests[0] if rests else None
