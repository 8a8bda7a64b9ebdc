"""A query's columns: their origins from its syntax tree, and their types from DuckDB's binder."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from catalog_core.sql.analysis.binder import bind, has_exact_type
from catalog_core.sql.analysis.binder_worker import DESCRIBE
from catalog_core.sql.analysis.result import (
    ALL_ROWS,
    NOTHING,
    ROWS,
    UNKNOWN,
    VALUE,
    Analysis,
    BadColumn,
    Origin,
    Origins,
    QueryColumn,
    Shape,
)
from catalog_core.sql.analysis.scope import (
    Field,
    QueryContext,
    Relation,
    Scope,
    TooCostly,
    computed_from,
    joined,
    weakened,
)
from catalog_core.sql.analysis.select import relation_of
from catalog_core.sql.engine.errors import without_excerpt
from catalog_core.sql.parser import SqlError, Syntax, descendants, distinct, fold, parse, sandbox
from catalog_core.sql.tables import goes_by_position, match_name, tables
from catalog_core.util.text import as_clause

_ABSENT = re.compile(
    r'Referenced column "(.+?)" not found|does not have a column named "(.+?)"'
    r'|No matching columns found that match regex "(.+?)"'
)
_BIND_ERROR = re.compile(r"(?:Binder|Catalog) Error: (.*(?:\nDid you mean.*)?)")
_TYPE_INDEPENDENT = re.compile(
    r"GROUP BY|Function with name .* does not exist|Type with name|same number of|cannot contain"
    r"|cannot be nested|not allowed|out of range|Referenced table .* not found|Ambiguous reference to table"
)
_AMBIGUOUS = re.compile(r'Ambiguous reference to column name "(.+?)"')


def begin_analysis(
    query: str,
    shapes: Mapping[str, Shape],
    params: Mapping[str, Any],
    param_origins: Mapping[str, Origins],
    *,
    trusted: bool = False,
) -> Callable[[], Analysis]:
    """Call the result to finish. Until then, the binder works on this query while we read the next.

    Everything is unknown of a query that is refused, or that we cannot follow. A `trusted` one is about to
    be run, so it is bound in this process.
    """
    inputs = QueryInputs(shapes, param_origins)
    try:
        tables(query)  # What may not be run is not shown to the binder either.
        context = QueryContext(syntax := parse(query), inputs.table, inputs.param_origins, relation_of)
        with sandbox():
            result = relation_of(syntax.root, Scope(context))
    except (SqlError, TooCostly, RecursionError):
        return partial(_analysis, Relation(rows=inputs.anything(), rest=inputs.anything()))
    errors = sorted(context.errors.values(), key=lambda each: (each.line, each.col))
    if syntax.inserted:  # DuckDB binds a dynamic pivot only by running it.
        return partial(_analysis, result, errors=errors)
    collect = bind(query, inputs.tables_to_bind(syntax), _values(syntax, params), trusted)

    def finish() -> Analysis:
        if isinstance(bound := collect(), str):
            if named := errors or _bad_columns(bound, syntax, inputs):
                return _analysis(result, errors=named)
            _, (line, col) = without_excerpt(bound, DESCRIBE + query)
            col = max(1, col - len(DESCRIBE)) if line == 1 else col
            reason = _certain_error(bound, syntax, inputs)
            return _analysis(result)._replace(bind_error=reason, bind_line=line, bind_col=col)
        # A name that we cannot resolve is no error if DuckDB accepts the query.
        whole = replace(result, rows=result.rows | inputs.anything()) if errors else result
        return _reconciled(whole, bound, inputs)._replace(binds=True)

    return finish


def _values(syntax: Syntax, params: Mapping[str, Any]) -> dict[str, Any]:
    folded = {fold(name): value for name, value in params.items()}
    return {name: folded.get(fold(name)) for name in syntax.parameters}


def _names_in(syntax: Syntax) -> set[str]:
    """Every part of every column reference, folded."""
    return {fold(name) for each in descendants(syntax.root) for name in each.get("column_names", ())}


def _certain_error(text: str, syntax: Syntax, inputs: QueryInputs) -> str | None:
    """DuckDB's reason, unless a stand-in for a column that we do not fully know may be the cause."""
    if not inputs.are_closed or not (found := _BIND_ERROR.match(text)):
        return None
    if not (_TYPE_INDEPENDENT.search(found[1]) or inputs.are_exact(syntax)):
        return None
    return as_clause(found[1])


def _bad_columns(text: str, syntax: Syntax, inputs: QueryInputs) -> list[BadColumn]:
    """What only the binder noticed. That is certain only if it was given every column."""
    ambiguous = _AMBIGUOUS.search(text) if inputs.are_closed else None
    if (found := ambiguous or (_ABSENT.search(text) if inputs.are_known else None)) is None:
        return []
    name = next(filter(None, found.groups()))
    uses = (
        each
        for each in descendants(syntax.root)
        if fold(".".join(each.get("column_names", ()))) == fold(name)
    )
    place = min(map(syntax.position, uses), default=(1, 1))
    return [BadColumn(name, *place, tuple(inputs.shapes), ambiguous=ambiguous is not None)]


def _reconciled(result: Relation, bound: list[QueryColumn], inputs: QueryInputs) -> Analysis:
    """With DuckDB's names and types, wherever they owe nothing to a stand-in."""
    if _line_up(result, bound):
        fields = [field._replace(name=each.name) for field, each in zip(result.fields, bound, strict=True)]
    elif inputs.are_typed(result.rest or NOTHING):
        others = weakened(result.values, UNKNOWN) if result.rest is None else computed_from(result.rest)
        fields = [_field_named(each.name, result, others) for each in bound]
    else:
        return _analysis(result)
    typed = {at: each for at, each in enumerate(bound) if inputs.are_typed(fields[at].origins)}
    return _analysis(Relation(fields, result.rows), typed)


def _line_up(result: Relation, bound: list[QueryColumn]) -> bool:
    """Whether the columns are the same, in the same order. DuckDB may name an expression otherwise."""
    if result.rest is not None or len(bound) != len(result.fields):
        return False
    pairs = ((fold(ours.name), fold(theirs.name)) for ours, theirs in zip(result.fields, bound, strict=True))
    return all(ours == theirs or theirs not in result.by_name for ours, theirs in pairs)


def _field_named(name: str, result: Relation, others: Origins) -> Field:
    same = result.by_name.get(fold(name), ())
    return Field(name, joined(each.origins for each in same) if same else others)


def _analysis(
    result: Relation, typed: Mapping[int, QueryColumn] | None = None, errors: Sequence[BadColumn] = ()
) -> Analysis:
    names = distinct(each.name for each in result.fields)
    columns = (
        typed[at]._replace(name=name) if typed and at in typed else QueryColumn(name, result.fields[at].type)
        for at, name in enumerate(names)
    )
    shape = Shape(tuple(columns), result.rest is not None)
    origins = tuple(each.origins for each in result.fields)
    untouched = tuple(at for at, each in enumerate(result.fields) if each.type)
    return Analysis(shape, origins, result.rows, result.rest or NOTHING, tuple(errors), untouched=untouched)


class QueryInputs:
    """The datasets that a query may read, and which of them it has read so far."""

    def __init__(self, shapes: Mapping[str, Shape], param_origins: Mapping[str, Origins]) -> None:
        self.shapes = shapes
        self.param_origins = {fold(name): each for name, each in param_origins.items()}
        self._read: dict[tuple[str, ...], Shape] = {}

    def table(self, path: tuple[str, ...]) -> Relation:
        """The dataset that a name in FROM means."""
        name = ".".join(path)
        dataset = match_name(name, self.shapes) or match_name(name.partition("@")[0], self.shapes)
        self._read[path] = Shape() if dataset is None else self.shapes[dataset]
        return Relation(rest=NOTHING) if dataset is None else self.relation(dataset)

    def relation(self, dataset: str) -> Relation:
        def only(column: str | None, via: int = VALUE) -> Origins:
            return frozenset([Origin(dataset, column, via)])

        shape = self.shapes[dataset]
        fields = [Field(each.name, only(each.name), each.type) for each in shape.columns]
        return Relation(fields, only(ALL_ROWS, ROWS), only(None) if shape.open else None)

    def anything(self) -> Origins:
        """The origins of a query that cannot be analysed: any column of any input."""
        relations = map(self.relation, self.shapes)
        return weakened(joined(each.values | each.rows for each in relations), UNKNOWN)

    def tables_to_bind(self, syntax: Syntax) -> dict[tuple[str, ...], Sequence[QueryColumn]]:
        """The tables read so far. An open one gets each named column that none is known to have."""
        guesses: list[QueryColumn] = []
        if not self.are_closed:
            known = {fold(each.name) for shape in self._read.values() for each in shape.columns}
            guesses = [QueryColumn(name) for name in sorted(_names_in(syntax) - known)]
        return {path: [*each.columns, *(guesses if each.open else ())] for path, each in self._read.items()}

    @property
    def are_closed(self) -> bool:
        return not any(shape.open for shape in self._read.values())

    @property
    def are_known(self) -> bool:
        """A struct of unknown fields may spread into columns that the binder cannot know of."""
        columns = (each for shape in self._read.values() for each in shape.columns)
        return self.are_closed and all(has_exact_type(each) or each.type == "empty" for each in columns)

    def are_exact(self, syntax: Syntax) -> bool:
        """Whether the binder knew the real type of every column that the query can mean."""
        inexact = {
            fold(each.name)
            for shape in self._read.values()
            for each in shape.columns
            if not has_exact_type(each)
        }
        means_any = goes_by_position(syntax.query) or any(
            each.get("columns") or "pivots" in each for each in descendants(syntax.root)
        )
        return not inexact or not (means_any or inexact & _names_in(syntax))

    def are_typed(self, origins: Origins) -> bool:
        """Whether the binder knew the real types of all the values among these."""
        return all(each.via == ROWS or each[:2] in self._exact for each in origins)

    @cached_property
    def _exact(self) -> set[tuple[str, str | None]]:
        columns = ((name, each) for name, shape in self.shapes.items() for each in shape.columns)
        keys = {each[:2] for origins in self.param_origins.values() for each in origins}
        return {(name, each.name) for name, each in columns if has_exact_type(each)} | keys
