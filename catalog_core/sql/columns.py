"""A query's columns: their origins from its syntax tree, their types and any mistake from DuckDB's binder."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from catalog_core.sql.analysis import (
    ALL_ROWS,
    NOTHING,
    ROWS,
    UNKNOWN,
    VALUE,
    Analysis,
    Column,
    Mistake,
    Origin,
    Origins,
    Shape,
)
from catalog_core.sql.binder import Refused, bind, is_settled
from catalog_core.sql.queries import relation_of
from catalog_core.sql.relation import Field, Relation, computed_from, distinct, joined, weakened
from catalog_core.sql.sandbox import fold, sandbox
from catalog_core.sql.scope import Reading, Scope
from catalog_core.sql.syntax import Syntax, descendants, parse
from catalog_core.sql.tables import match_name, table_paths

_ABSENT = re.compile(
    r'Referenced column "(.+?)" not found|does not have a column named "(.+?)"'
    r'|No matching columns found that match regex "(.+?)"'
)
_AMBIGUOUS = re.compile(r'Ambiguous reference to column name "(.+?)"')


def analyse(
    query: str,
    inputs: Mapping[str, Shape],
    params: Mapping[str, Any],
    param_origins: Mapping[str, Origins],
) -> Analysis:
    """A name counts as a mistake only if DuckDB refuses the query too, so valid SQL never has one."""
    syntax = parse(query)
    with sandbox():
        result, mistakes = _resolve(syntax, inputs, param_origins)
        try:
            bound = (
                bind(query, _tables(syntax, inputs), _values(syntax, params)) if not syntax.inserted else None
            )
        except Refused as refusal:
            bound, mistakes = None, mistakes or _from_refusal(str(refusal), syntax, inputs)
    if bound is None:
        return _finished(result, [Column(each.name, each.type) for each in result.fields], mistakes)
    if mistakes:  # It means something that we could not follow.
        everything = weakened(joined(_table(*each).values for each in inputs.items()), UNKNOWN)
        result = Relation(result.fields, result.rows | everything, result.rest)
    return _finished(*_reconciled(result, bound, inputs), [])._replace(binds=True)


def _resolve(
    syntax: Syntax, inputs: Mapping[str, Shape], param_origins: Mapping[str, Origins]
) -> tuple[Relation, list[Mistake]]:
    def table(name: str) -> Relation:
        dataset = _dataset(name, inputs)
        return Relation(rest=NOTHING) if dataset is None else _table(dataset, inputs[dataset])

    reading = Reading(syntax, table, {fold(name): each for name, each in param_origins.items()}, relation_of)
    result = relation_of(syntax.root, Scope(reading))
    return result, sorted(reading.mistakes.values(), key=lambda each: (each.line, each.col))


def _dataset(name: str, inputs: Mapping[str, Shape]) -> str | None:
    return match_name(name, inputs) or match_name(name.partition("@")[0], inputs)


def _table(dataset: str, shape: Shape) -> Relation:
    def only(column: str | None, via: int = VALUE) -> Origins:
        return frozenset([Origin(dataset, column, via)])

    fields = [Field(each.name, only(each.name), each.type) for each in shape.columns]
    return Relation(fields, only(ALL_ROWS, ROWS), only(None) if shape.open else None)


def _tables(syntax: Syntax, inputs: Mapping[str, Shape]) -> dict[tuple[str, ...], Sequence[Column]]:
    """An open table is given every column that the query names and no input is known to have."""
    shapes = {
        path: inputs.get(_dataset(".".join(path), inputs) or "", Shape())
        for path in table_paths(syntax.query)
    }
    guesses: list[Column] = []
    if any(shape.open for shape in shapes.values()):
        known = {fold(each.name) for shape in shapes.values() for each in shape.columns}
        named = {fold(name) for each in descendants(syntax.root) for name in each.get("column_names", ())}
        guesses = [Column(name) for name in sorted(named - known)]
    return {path: [*shape.columns, *(guesses if shape.open else ())] for path, shape in shapes.items()}


def _values(syntax: Syntax, params: Mapping[str, Any]) -> dict[str, Any]:
    folded = {fold(name): value for name, value in params.items()}
    return {name: folded.get(fold(name)) for name in syntax.parameters}


def _from_refusal(text: str, syntax: Syntax, inputs: Mapping[str, Shape]) -> list[Mistake]:
    """What only the binder noticed. Its word holds only where it was told the whole truth."""
    found = _AMBIGUOUS.search(text) or (_ABSENT.search(text) if _all_known(inputs) else None)
    if found is None or any(shape.open for shape in inputs.values()):
        return []
    name = next(filter(None, found.groups()))
    uses = [
        each
        for each in descendants(syntax.root)
        if [*map(fold, each.get("column_names", ()))] == [fold(name)]
    ]
    place = min(map(syntax.position, uses), default=(1, 1))
    return [Mistake(name, *place, tuple(inputs), ambiguous=found.re is _AMBIGUOUS)]


def _all_known(inputs: Mapping[str, Shape]) -> bool:
    """A struct of unknown fields may spread into columns that the binder cannot know of."""
    nested = (each for shape in inputs.values() for each in shape.columns if each.type != "empty")
    return not any(shape.open for shape in inputs.values()) and all(map(is_settled, nested))


def _reconciled(
    result: Relation, bound: list[Column], inputs: Mapping[str, Shape]
) -> tuple[Relation, list[Column]]:
    """DuckDB's names and types, wherever they owe nothing to a stand-in."""
    settled = {
        (name, each.name) for name, shape in inputs.items() for each in shape.columns if is_settled(each)
    }

    def is_sure(origins: Origins) -> bool:
        return all(each.via == ROWS or each[:2] in settled for each in origins)

    if result.rest is None and len(bound) == len(result.fields):
        fields = [field._replace(name=each.name) for field, each in zip(result.fields, bound, strict=True)]
    elif is_sure(result.rest or NOTHING):
        others = weakened(result.values, UNKNOWN) if result.rest is None else computed_from(result.rest)
        fields = [_field_named(each.name, result, others) for each in bound]
    else:
        return result, [Column(each.name, each.type) for each in result.fields]
    columns = [
        each if is_sure(field.origins) else Column(field.name, field.type)
        for field, each in zip(fields, bound, strict=True)
    ]
    return Relation(fields, result.rows), columns


def _field_named(name: str, result: Relation, others: Origins) -> Field:
    same = result.by_name.get(fold(name), ())
    return Field(name, joined(each.origins for each in same) if same else others)


def _finished(result: Relation, columns: list[Column], mistakes: list[Mistake]) -> Analysis:
    names = distinct(each.name for each in columns)
    shape = Shape(
        tuple(each._replace(name=n) for n, each in zip(names, columns, strict=True)), result.rest is not None
    )
    origins = tuple(each.origins for each in result.fields)
    return Analysis(shape, origins, result.rows, result.rest or NOTHING, tuple(mistakes))
