"""What a name means at one place in a query, by DuckDB's order of precedence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from catalog_core.sql.analysis import NOTHING, UNKNOWN, Mistake, Origins, column_hint
from catalog_core.sql.relation import Field, Relation, TooCostly, joined, named_in, weakened
from catalog_core.sql.sandbox import fold
from catalog_core.sql.syntax import Node, Syntax

MOST_STEPS = 1_000_000
_MOST_HINTS = 20
# Functions that are written without brackets.
_KEYWORDS = {
    *("current_catalog", "current_date", "current_role", "current_schema", "current_time"),
    *("current_timestamp", "current_user", "localtime", "localtimestamp", "session_user", "user"),
}


@dataclass
class Reading:
    """What holds throughout one query."""

    syntax: Syntax
    table: Callable[[tuple[str, ...]], Relation]
    parameters: Mapping[str, Origins]
    query: Callable[[Node, "Scope"], Relation]
    mistakes: dict[str, Mistake] = field(default_factory=dict)
    steps: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise TooCostly


class Sources(NamedTuple):
    """What a FROM clause offers."""

    whole: Relation = Relation()
    """As `*` gives it."""
    tables: tuple[tuple[str, Relation], ...] = ()
    """By the last part of their names, folded."""


@dataclass(frozen=True)
class Scope:
    reading: Reading
    common: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    """The tables of WITH clauses. Like DuckDB, we read one only if it is used."""
    sources: Sources = field(default_factory=Sources)
    outer: "Scope | None" = None
    aliases: dict[str, Origins] = field(default_factory=dict)
    """The select list's names so far."""
    after_grouping: bool = False
    """In HAVING and later clauses, a name that is both a column and an alias may mean either."""
    variables: frozenset[str] = frozenset()
    """The parameters of enclosing lambdas."""
    each: Field | None = None
    """The column that `COLUMNS(...)` stands for just now."""

    def within(self, sources: Sources) -> "Scope":
        return Scope(self.reading, self.common, sources, self)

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
        mistakes = self.reading.mistakes
        datasets = tuple(dict.fromkeys(dataset for each in searched for dataset in each.datasets))
        if (key := f"{datasets}{fold(name)}") not in mistakes:
            names = (field.name for each in searched for field in each.fields)
            hint = column_hint(name, list(names)) if len(mistakes) < _MOST_HINTS else None
            mistakes[key] = Mistake(name, *self.reading.syntax.position(node), datasets, hint)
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
