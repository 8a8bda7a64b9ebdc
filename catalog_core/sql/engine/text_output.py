"""A result as lines of text. DuckDB spells the values, which is exact and needs no other library."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from duckdb import DuckDBPyRelation

from catalog_core.sql.engine.query import Bound, Query
from catalog_core.sql.parser import literal

_NUMBERS = ("tinyint", "smallint", "integer", "bigint", "float", "double", "decimal")
_NESTED = ("list", "array", "struct", "map")


class FirstRows(NamedTuple):
    names: list[str]
    numbers: list[str]
    """The names of the columns that hold numbers."""
    rows: list[tuple[str | None, ...]]
    more: bool


def preview(query: Query, most: int) -> FirstRows:
    """The first rows, with every value as text."""
    with query.bound() as bound:
        relation = bound.relation
        texts = relation.project(", ".join(f"{column}::varchar" for column, _, _ in _columns(relation)))
        rows = texts.limit(most + 1).fetchall()
        numbers = [name for _, name, kind in _columns(relation) if _is_number(kind)]
        return FirstRows(relation.columns, numbers, rows[:most], len(rows) > most)


def delimited(query: Query, separator: str) -> Iterator[str]:
    """Pieces of CSV. A null is an empty field, and empty text is a pair of quotes."""
    with query.bound() as bound:
        relation = bound.relation
        fields = [_field(column, kind, separator) for column, _, kind in _columns(relation)]
        # A lone empty field would be a blank line, which readers skip.
        line = (
            f", {literal(separator)}, ".join(fields) if len(fields) > 1 else f"""ifnull({fields[0]}, '""')"""
        )
        chunks = _chunks(bound, f"concat({line}, chr(10))")
        first = next(chunks, [])  # Most errors come by now, before anything is printed.
        yield separator.join(_heading(name, separator) for name in relation.columns) + "\n" + "".join(first)
        yield from map("".join, chunks)


def records(query: Query) -> Iterator[str]:
    """Pieces of one JSON array, with a line for each row."""
    with query.bound() as bound:
        relation = bound.relation
        pairs = (
            f"{literal(json.dumps(name, ensure_ascii=False) + ': ')}, ifnull({_json(column, kind)}, 'null')"
            for column, name, kind in _columns(relation)
        )
        opening = "[\n"
        for chunk in _chunks(bound, "concat('  {', " + ", ', ', ".join(pairs) + ", '}')"):
            yield opening + ",\n".join(chunk)
            opening = ",\n"
        yield "[]\n" if opening == "[\n" else "\n]\n"


def _columns(relation: DuckDBPyRelation) -> list[tuple[str, str, Any]]:
    """Each column's expression, name and type."""
    pairs = zip(relation.columns, relation.types, strict=True)
    return [(f"#{number}", name, kind) for number, (name, kind) in enumerate(pairs, 1)]


def _chunks(bound: Bound, line: str) -> Iterator[list[str]]:
    return ([row[0] for row in chunk] for chunk in bound.chunks(bound.relation.project(line)))


def _is_number(kind: Any) -> bool:
    return kind.id.removeprefix("u") in _NUMBERS


def _heading(name: str, separator: str) -> str:
    return '"' + name.replace('"', '""') + '"' if set(name) & set(f'"\r\n{separator}') else name


def _field(column: str, kind: Any, separator: str) -> str:
    text = f"to_json({column})::varchar" if kind.id in _NESTED else f"{column}::varchar"
    if _is_number(kind) or kind.id in ("boolean", "date", "timestamp"):
        return text
    special = " or ".join(f"contains({text}, {literal(each)})" for each in f'"\r\n{separator}')
    return f"""if({text} = '' or {special}, '"' || replace({text}, '"', '""') || '"', {text})"""


def _json(column: str, kind: Any) -> str:
    if kind.id in ("float", "double"):  # JSON has no word for these.
        return (
            f"if(isfinite({column}), {column}::varchar, if(isinf({column}), '\"' || {column} || '\"', null))"
        )
    if kind.id == "decimal":  # DuckDB leaves out the zero in `.5`.
        return f"regexp_replace({column}::varchar, '^(-?)\\.', '\\10.')"
    return f"{column}::varchar" if _is_number(kind) else f"to_json({column})::varchar"
