"""A query's columns: their origins from its syntax tree, and their types from DuckDB's binder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from catalog_core.sql.analysis import NOTHING, UNKNOWN, Analysis, Column, Mistake, Origins, Shape
from catalog_core.sql.binder import Refused, bind
from catalog_core.sql.inputs import Inputs
from catalog_core.sql.queries import relation_of
from catalog_core.sql.relation import Field, Relation, computed_from, distinct, joined, weakened
from catalog_core.sql.sandbox import fold, sandbox
from catalog_core.sql.scope import Reading, Scope
from catalog_core.sql.syntax import Syntax, descendants, parse

_ABSENT = re.compile(
    r'Referenced column "(.+?)" not found|does not have a column named "(.+?)"'
    r'|No matching columns found that match regex "(.+?)"'
)
_AMBIGUOUS = re.compile(r'Ambiguous reference to column name "(.+?)"')


def analyse(
    query: str, shapes: Mapping[str, Shape], params: Mapping[str, Any], param_origins: Mapping[str, Origins]
) -> Analysis:
    """A name that we cannot resolve is no mistake if DuckDB accepts the query."""
    syntax, inputs = parse(query), Inputs(shapes, param_origins)
    reading = Reading(syntax, inputs.table, inputs.param_origins, relation_of)
    with sandbox():
        result = relation_of(syntax.root, Scope(reading))
        mistakes = sorted(reading.mistakes.values(), key=lambda each: (each.line, each.col))
        if syntax.inserted:  # DuckDB binds a dynamic pivot only by running it.
            return _analysis(result, mistakes=mistakes)
        values = {fold(name): value for name, value in params.items()}
        try:
            bound = bind(query, inputs.stand_ins(syntax), {n: values.get(fold(n)) for n in syntax.parameters})
        except Refused as refusal:
            return _analysis(result, mistakes=mistakes or _from_refusal(str(refusal), syntax, inputs))
    if mistakes:
        everything = joined(inputs.relation(each).values for each in shapes)
        result = replace(result, rows=result.rows | weakened(everything, UNKNOWN))
    return _reconciled(result, bound, inputs)._replace(binds=True)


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
    if result.rest is None and len(bound) == len(result.fields):
        fields = [field._replace(name=each.name) for field, each in zip(result.fields, bound, strict=True)]
    elif inputs.settle(result.rest or NOTHING):
        others = weakened(result.values, UNKNOWN) if result.rest is None else computed_from(result.rest)
        fields = [_field_named(each.name, result, others) for each in bound]
    else:
        return _analysis(result)
    typed = {at: each for at, each in enumerate(bound) if inputs.settle(fields[at].origins)}
    return _analysis(Relation(fields, result.rows), typed)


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
    shape, origins = (
        Shape(tuple(columns), result.rest is not None),
        tuple(each.origins for each in result.fields),
    )
    return Analysis(shape, origins, result.rows, result.rest or NOTHING, tuple(mistakes))
