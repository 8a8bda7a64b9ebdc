"""Asking DuckDB's binder about a query, over empty tables."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from catalog_core.sql.analysis.binder_process import binder_process
from catalog_core.sql.analysis.binder_worker import Answer, answer
from catalog_core.sql.analysis.result import NARROW_INTEGER, QueryColumn
from catalog_core.sql.parser import Node, distinct, fold, literal, sandbox
from catalog_core.util.text import identifier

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


def bind(
    query: str,
    tables: Mapping[tuple[str, ...], Sequence[QueryColumn]],
    params: Mapping[str, Any],
    trusted: bool,
) -> Callable[[], list[QueryColumn] | str]:
    """Ask for the columns of a query over tables with these names and columns, and collect them later.

    Text in their place is DuckDB's error, which may be the fault of a stand-in type and not of the query.
    """
    question = (query, [(_name(path), _listed(columns)) for path, columns in tables.items()], params, False)
    collect = _ask_in_process(*question) if trusted else _ask_worker(*question)
    return lambda: found if isinstance(found := collect(), str) else [_column(*each) for each in found]


def has_exact_type(column: QueryColumn) -> bool:
    """Whether the binder is given the column's real type, or one that behaves the same."""
    return column.exact is not None or (column.type in _STAND_INS and column.type != "list")


def select_columns(item: Node, names: Sequence[str]) -> list[tuple[str, int]] | None:
    """What `COLUMNS(...)` picks from these names: each one's new name, and its position among them."""
    table = ", ".join(f"{at} as {identifier(name)}" for at, name in enumerate(names))
    picked = _ask_worker(f"{_select(item)} from (select {table})", [], {}, True)()
    if isinstance(picked, str) or not all(type(at) is int for _, at in picked):
        return None
    return [(name, at) for name, at in picked]


def default_name(expression: Node) -> str:
    """The name of the column that an expression without an alias gives."""
    return _select(expression).removeprefix("SELECT ")


@cache
def aggregate_functions() -> frozenset[str]:
    """With the macros that call one."""
    with sandbox() as db:
        return frozenset(name for (name,) in db.execute(_AGGREGATES).fetchall())


def _select(item: Node) -> str:
    item = {key: value for key, value in item.items() if value is not None}
    node = {"type": "SELECT_NODE", "cte_map": {}, "select_list": [item], "from_table": {"type": "EMPTY"}}
    tree = {"statements": [{"node": {**node, "aggregate_handling": "STANDARD_HANDLING"}}]}
    found = _ask_in_process(
        f"select json_deserialize_sql({literal(json.dumps(tree))}) as sql", [], {}, True
    )()
    return "SELECT ?column?" if isinstance(found, str) else str(found[0][1])


def _ask_in_process(*question: Any) -> Callable[[], Answer]:
    with sandbox():
        found = answer(*question)
    return lambda: found


def _ask_worker(*question: Any) -> Callable[[], Answer]:
    def collect() -> Answer:
        with sandbox():
            return process.wait_for(asked)

    with sandbox():
        process = binder_process()
        asked = process.ask(*question)
    return collect


def _name(path: tuple[str, ...]) -> list[str]:
    return [fold(each) for each in (path[1:] if len(path) > 1 and fold(path[0]) == "main" else path)]


def _listed(columns: Sequence[QueryColumn]) -> str:
    names = map(identifier, distinct(each.name or "?" for each in columns))
    kinds = (each.exact or _STAND_INS.get(each.type or "", "VARIANT") for each in columns)
    return ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True)) or '"?" VARIANT'


def _column(name: str, kind: str) -> QueryColumn:
    if "VARIANT" in kind:
        return QueryColumn(name, "list" if kind.endswith("]") else None)
    ours = found.lastgroup if (found := _TYPE.fullmatch(kind)) else "other"
    if kind in ("TINYINT", "SMALLINT", "INTEGER"):  # Some functions take no wider one.
        return QueryColumn(name, ours, NARROW_INTEGER)
    return QueryColumn(name, ours, kind if ours in ("list", "struct", "other", "decimal") else None)
