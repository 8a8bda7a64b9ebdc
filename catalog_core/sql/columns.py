"""A query's columns: their origins from its syntax tree, and their types from DuckDB's binder."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from catalog_core.sql.analysis import NOTHING, UNKNOWN, Analysis, Column, Mistake, Origins, Shape
from catalog_core.sql.binder import bind
from catalog_core.sql.inputs import Inputs
from catalog_core.sql.queries import relation_of
from catalog_core.sql.relation import Field, Relation, TooCostly, computed_from, distinct, joined, weakened
from catalog_core.sql.sandbox import fold, sandbox
from catalog_core.sql.scope import Reading, Scope
from catalog_core.sql.syntax import Syntax, descendants, parse
from catalog_core.sql.tables import SqlError, tables

_ABSENT = re.compile(
    r'Referenced column "(.+?)" not found|does not have a column named "(.+?)"'
    r'|No matching columns found that match regex "(.+?)"'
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
    be run, so the binder need not be kept apart.
    """
    inputs = Inputs(shapes, param_origins)
    try:
        tables(query)  # What may not be run is not shown to the binder either.
        reading = Reading(syntax := parse(query), inputs.table, inputs.param_origins, relation_of)
        with sandbox():
            result = relation_of(syntax.root, Scope(reading))
    except (SqlError, TooCostly, RecursionError):
        return partial(_analysis, Relation(rows=inputs.anything(), rest=inputs.anything()))
    mistakes = sorted(reading.mistakes.values(), key=lambda each: (each.line, each.col))
    if syntax.inserted:  # DuckDB binds a dynamic pivot only by running it.
        return partial(_analysis, result, mistakes=mistakes)
    collect = bind(query, inputs.stand_ins(syntax), _values(syntax, params), trusted)

    def finish() -> Analysis:
        if isinstance(bound := collect(), str):
            return _analysis(result, mistakes=mistakes or _from_refusal(bound, syntax, inputs))
        # A name that we cannot resolve is no mistake if DuckDB accepts the query.
        whole = replace(result, rows=result.rows | inputs.anything()) if mistakes else result
        return _reconciled(whole, bound, inputs)._replace(binds=True)

    return finish


def _values(syntax: Syntax, params: Mapping[str, Any]) -> dict[str, Any]:
    folded = {fold(name): value for name, value in params.items()}
    return {name: folded.get(fold(name)) for name in syntax.parameters}


def _from_refusal(text: str, syntax: Syntax, inputs: Inputs) -> list[Mistake]:
    """What only the binder noticed. Its word holds only where it was told the whole truth."""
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
    return [Mistake(name, *place, tuple(inputs.shapes), ambiguous=ambiguous is not None)]


def _reconciled(result: Relation, bound: list[Column], inputs: Inputs) -> Analysis:
    """With DuckDB's names and types, wherever they owe nothing to a stand-in."""
    if _line_up(result, bound):
        fields = [field._replace(name=each.name) for field, each in zip(result.fields, bound, strict=True)]
    elif inputs.settle(result.rest or NOTHING):
        others = weakened(result.values, UNKNOWN) if result.rest is None else computed_from(result.rest)
        fields = [_field_named(each.name, result, others) for each in bound]
    else:
        return _analysis(result)
    typed = {at: each for at, each in enumerate(bound) if inputs.settle(fields[at].origins)}
    return _analysis(Relation(fields, result.rows), typed)


def _line_up(result: Relation, bound: list[Column]) -> bool:
    """Whether the columns are the same, in the same order. DuckDB may name an expression otherwise."""
    if result.rest is not None or len(bound) != len(result.fields):
        return False
    pairs = ((fold(ours.name), fold(theirs.name)) for ours, theirs in zip(result.fields, bound, strict=True))
    return all(ours == theirs or theirs not in result.by_name for ours, theirs in pairs)


def _field_named(name: str, result: Relation, others: Origins) -> Field:
    same = result.by_name.get(fold(name), ())
    return Field(name, joined(each.origins for each in same) if same else others)


def _analysis(
    result: Relation, typed: Mapping[int, Column] | None = None, mistakes: Sequence[Mistake] = ()
) -> Analysis:
    names = distinct(each.name for each in result.fields)
    columns = (
        typed[at]._replace(name=name) if typed and at in typed else Column(name, result.fields[at].type)
        for at, name in enumerate(names)
    )
    shape = Shape(tuple(columns), result.rest is not None)
    origins = tuple(each.origins for each in result.fields)
    return Analysis(shape, origins, result.rows, result.rest or NOTHING, tuple(mistakes))
