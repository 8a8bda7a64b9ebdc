"""What each part of a query gives, and what a name means there, by DuckDB's order of precedence."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from catalog_core.sql.analysis.result import (
    ALL_ROWS,
    NOTHING,
    UNKNOWN,
    VALUE,
    BadColumn,
    Origin,
    Origins,
    column_hint,
)
from catalog_core.sql.parser import Node, Syntax, distinct, fold

MOST_COLUMNS = 100_000

MOST_STEPS = 1_000_000
_MOST_HINTS = 20
# Functions that are written without brackets.
_KEYWORDS = {
    *("current_catalog", "current_date", "current_role", "current_schema", "current_time"),
    *("current_timestamp", "current_user", "localtime", "localtimestamp", "session_user", "user"),
}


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
        for each in self.fields:
            found.setdefault(fold(each.name), []).append(each)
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


def either_rest(*relations: Relation) -> Origins | None:
    """The `rest` of relations side by side. If several are open, a further column may be any one's."""
    rests = [each.rest for each in relations if each.rest is not None]
    if len(rests) > 1:
        return weakened(joined(rests), UNKNOWN)
    return rests[0] if rests else None


@dataclass
class QueryContext:
    """What holds throughout one query."""

    syntax: Syntax
    table: Callable[[tuple[str, ...]], Relation]
    parameters: Mapping[str, Origins]
    query: Callable[[Node, "Scope"], Relation]
    errors: dict[str, BadColumn] = field(default_factory=dict)
    steps: int = 0
    traces_items: bool = False
    """Each item of a select list is an origin of its own columns, named by its text."""

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise TooCostly


class FromTables(NamedTuple):
    """What a FROM clause offers."""

    whole: Relation = Relation()
    """As `*` gives it."""
    tables: tuple[tuple[str, Relation], ...] = ()
    """By the last part of their names, folded."""


@dataclass(frozen=True)
class Scope:
    context: QueryContext
    common: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    """The tables of WITH clauses. Like DuckDB, we read one only if it is used."""
    sources: FromTables = field(default_factory=FromTables)
    outer: "Scope | None" = None
    aliases: dict[str, Origins] = field(default_factory=dict)
    """The select list's names so far."""
    after_grouping: bool = False
    """In HAVING and later clauses, a name that is both a column and an alias may mean either."""
    variables: frozenset[str] = frozenset()
    """The parameters of enclosing lambdas."""
    each: Field | None = None
    """The column that `COLUMNS(...)` stands for just now."""

    def within(self, sources: FromTables) -> "Scope":
        return Scope(self.context, self.common, sources, self)

    def with_table(self, name: str, relation: Callable[[], Relation]) -> "Scope":
        return replace(self, common={**self.common, fold(name): relation})

    def table(self, name: str) -> Relation | None:
        return next((each for alias, each in self.sources.tables if alias == fold(name)), None)

    def column(self, parts: Sequence[str], node: Node) -> Origins:
        """The origins of `a`, `table.a` or `struct.field`. One that means nothing is noted."""
        found = self._find(parts)
        if found is not None or fold(parts[-1]) == "rowid":
            return found or NOTHING
        if len(parts) > 1 and (table := next(filter(None, (s.table(parts[0]) for s in self._chain())), None)):
            return self.missing(parts[1], node, table)
        return self.missing(".".join(parts), node, *(each.sources.whole for each in self._chain()))

    def missing(self, name: str, node: Node, *searched: Relation) -> Origins:
        """Note that a name is not among these relations' columns."""
        errors = self.context.errors
        datasets = tuple(dict.fromkeys(dataset for each in searched for dataset in each.datasets))
        if (key := f"{datasets}{fold(name)}") not in errors:
            names = (field.name for each in searched for field in each.fields)
            hint = column_hint(name, list(names)) if len(errors) < _MOST_HINTS else None
            errors[key] = BadColumn(name, *self.context.syntax.position(node), datasets, hint)
        return NOTHING

    def _chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def _find(self, parts: Sequence[str]) -> Origins | None:
        """An open relation nearer than the match may have the column too, and would then win."""
        possible: list[Origins] = []
        for scope in self._chain():
            if (found := scope._own(parts)) is not None:
                return found | weakened(joined(possible), UNKNOWN)
            if scope.sources.whole.rest is not None and not any(
                each.table(parts[0]) for each in self._chain()
            ):
                possible.append(named_in(scope.sources.whole.rest, parts[0]))
        if fold(parts[0]) in _KEYWORDS:
            return weakened(joined(possible), UNKNOWN)
        return (
            possible[0] if len(possible) == 1 else weakened(joined(possible), UNKNOWN) if possible else None
        )

    def _own(self, parts: Sequence[str]) -> Origins | None:
        first, whole = fold(parts[0]), self.sources.whole
        if first in self.variables:
            return NOTHING
        if len(parts) > 1 and (qualified := self._qualified(parts)) is not None:
            return qualified
        if first in whole.by_name:
            also = self.aliases.get(first, NOTHING) if self.after_grouping else NOTHING
            return (whole.named(first) or NOTHING) | also
        if first in self.aliases:
            return self.aliases[first] | weakened(whole.named(parts[0]) or NOTHING, UNKNOWN)
        if len(parts) == 1 and (table := self.table(first)):
            return table.values | weakened(whole.named(parts[0]) or NOTHING, UNKNOWN)
        return self.aliases.get(fold(parts[1])) if first == "alias" and len(parts) > 1 else None

    def _qualified(self, parts: Sequence[str]) -> Origins | None:
        """A table's name may follow a schema's, and its column may have fields."""
        for at in range(len(parts) - 1):
            if at and fold(parts[0]) in self.sources.whole.by_name:
                break
            tables = [each for alias, each in self.sources.tables if alias == fold(parts[at])]
            if found := [origins for each in tables if (origins := each.named(parts[at + 1])) is not None]:
                return joined(found)
        return None
