"""Questions for DuckDB's binder. It is asked about empty tables, and never runs the query."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from catalog_core.sql.analysis import Column
from catalog_core.sql.relation import distinct
from catalog_core.sql.sandbox import fold, identifier, literal, sandbox
from catalog_core.sql.syntax import Node

# VARIANT converts to most types, so it stands in well for one that is not known.
_STAND_INS = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "decimal": "DECIMAL(18,3)",
    "date": "DATE",
    "time": "TIME",
    "datetime": "TIMESTAMP",
    "text": "VARCHAR",
    "binary": "BLOB",
    "list": "VARIANT[]",
}
_TYPES = {
    "list": r".*\]",
    "struct": r"STRUCT.*",
    "boolean": r"BOOLEAN",
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER",
    "float": r"FLOAT|DOUBLE",
    "decimal": r"DECIMAL.*",
    "date": r"DATE",
    "datetime": r"TIMESTAMP.*",
    "time": r"TIME.*",
    "text": r"VARCHAR.*|JSON|UUID|ENUM.*",
    "binary": r"BLOB",
    "empty": r'"NULL"',
}
_TYPE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _TYPES.items()), re.DOTALL)
_AGGREGATES = r"""
    with functions as (from duckdb_functions()),
    plain as (select distinct function_name as name from functions where function_type = 'aggregate')
    from plain
    union select function_name from functions, (select string_agg(name, '|') as names from plain)
    where function_type = 'macro' and regexp_matches(macro_definition, '(^|\W)(' || names || ')"?\(')
    union values ('wavg'), ('geometric_mean'), ('json_group_structure')
"""
_tables: dict[tuple[str, ...], tuple[Column, ...]] = {}


class Refused(Exception):
    """DuckDB would not answer. That may be the fault of a stand-in type, and not of the query."""


def bind(
    query: str, tables: Mapping[tuple[str, ...], Sequence[Column]], params: Mapping[str, Any]
) -> list[Column]:
    """The columns of a query over tables with these names and columns."""
    with sandbox():
        for path, columns in tables.items():
            _provide(path, tuple(columns))
        return [_column(name, kind) for name, kind, *_ in _ask(f"describe {query}", params)[1]]


def is_settled(column: Column) -> bool:
    """Whether the binder is given the column's real type, or one that behaves the same."""
    return column.exact is not None or (column.type in _STAND_INS and column.type != "list")


def chosen(item: Node, names: Sequence[str]) -> list[tuple[str, int]] | None:
    """What `COLUMNS(...)` picks from these names: each one's new name, and its position among them."""
    table = ", ".join(f"{at} as {identifier(name)}" for at, name in enumerate(names))
    try:
        picked, (positions,) = _ask(f"{_select(item)} from (select {table})")
    except Refused:
        return None
    return list(zip(picked, positions, strict=True)) if all(type(at) is int for at in positions) else None


def spelt(expression: Node) -> str:
    """The name of the column that an expression without an alias gives."""
    try:
        return _select(expression).removeprefix("SELECT ")
    except Refused:
        return "?column?"


@cache
def aggregate_functions() -> frozenset[str]:
    """With the macros that call one."""
    return frozenset(name for (name,) in _ask(_AGGREGATES)[1])


def _select(item: Node) -> str:
    item = {key: value for key, value in item.items() if value is not None}
    node = {"type": "SELECT_NODE", "cte_map": {}, "select_list": [item], "from_table": {"type": "EMPTY"}}
    tree = {"statements": [{"node": {**node, "aggregate_handling": "STANDARD_HANDLING"}}]}
    return str(_ask(f"select json_deserialize_sql({literal(json.dumps(tree))})")[1][0][0])


def _ask(sql: str, params: Mapping[str, Any] | None = None) -> tuple[list[str], list[Any]]:
    """The names and rows of an answer."""
    import duckdb

    with sandbox() as db:
        try:
            answer = db.execute(sql, params or None)
            return [each[0] for each in answer.description or ()], answer.fetchall()
        except (duckdb.Error, MemoryError) as refusal:
            raise Refused(str(refusal)) from None


def _provide(path: tuple[str, ...], columns: tuple[Column, ...]) -> None:
    """Tables stay for the queries that follow, since most are read by several."""
    name = tuple(map(fold, path[1:] if len(path) > 1 and fold(path[0]) == "main" else path))
    if _tables.get(name) != columns:
        schemas = (f"create schema if not exists {_dotted(name[:end])};" for end in range(1, len(name)))
        _ask(f"{''.join(schemas)} create or replace table {_dotted(name)} ({_listed(columns)})")
        _tables[name] = columns


def _dotted(path: Sequence[str]) -> str:
    return ".".join(map(identifier, path))


def _listed(columns: Sequence[Column]) -> str:
    names = map(identifier, distinct(each.name or "?" for each in columns))
    kinds = (each.exact or _STAND_INS.get(each.type or "", "VARIANT") for each in columns)
    return ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True)) or '"?" VARIANT'


def _column(name: str, kind: str) -> Column:
    if "VARIANT" in kind:
        return Column(name, "list" if kind.endswith("]") else None)
    ours = found.lastgroup if (found := _TYPE.fullmatch(kind)) else "other"
    return Column(name, ours, kind if ours in ("list", "struct", "other", "decimal") else None)
