"""Questions for DuckDB's binder. It is asked about empty tables, and never runs the query."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from catalog_core.model.quoting import identifier
from catalog_core.sql.analysis import Column
from catalog_core.sql.binder_process import binder_process
from catalog_core.sql.binding import Answer, answer
from catalog_core.sql.relation import distinct
from catalog_core.sql.sandbox import fold, literal, sandbox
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


def bind(
    query: str, tables: Mapping[tuple[str, ...], Sequence[Column]], params: Mapping[str, Any], trusted: bool
) -> Callable[[], list[Column] | str]:
    """Ask for the columns of a query over tables with these names and columns, and collect them later.

    Text in their place is DuckDB's refusal, which may be the fault of a stand-in type and not of the query.
    """
    question = (query, [(_name(path), _listed(columns)) for path, columns in tables.items()], params, False)
    collect = _asked_here(*question) if trusted else _asked_apart(*question)
    return lambda: found if isinstance(found := collect(), str) else [_column(*each) for each in found]


def is_settled(column: Column) -> bool:
    """Whether the binder is given the column's real type, or one that behaves the same."""
    return column.exact is not None or (column.type in _STAND_INS and column.type != "list")


def chosen(item: Node, names: Sequence[str]) -> list[tuple[str, int]] | None:
    """What `COLUMNS(...)` picks from these names: each one's new name, and its position among them."""
    table = ", ".join(f"{at} as {identifier(name)}" for at, name in enumerate(names))
    picked = _asked_apart(f"{_select(item)} from (select {table})", [], {}, True)()
    if isinstance(picked, str) or not all(type(at) is int for _, at in picked):
        return None
    return [(name, at) for name, at in picked]


def spelt(expression: Node) -> str:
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
    found = _asked_here(f"select json_deserialize_sql({literal(json.dumps(tree))}) as sql", [], {}, True)()
    return "SELECT ?column?" if isinstance(found, str) else str(found[0][1])


def _asked_here(*question: Any) -> Callable[[], Answer]:
    with sandbox():
        found = answer(*question)
    return lambda: found


def _asked_apart(*question: Any) -> Callable[[], Answer]:
    def collect() -> Answer:
        with sandbox():
            return process.wait_for(asked)

    with sandbox():
        process = binder_process()
        asked = process.ask(*question)
    return collect


def _name(path: tuple[str, ...]) -> list[str]:
    return [fold(each) for each in (path[1:] if len(path) > 1 and fold(path[0]) == "main" else path)]


def _listed(columns: Sequence[Column]) -> str:
    names = map(identifier, distinct(each.name or "?" for each in columns))
    kinds = (each.exact or _STAND_INS.get(each.type or "", "VARIANT") for each in columns)
    return ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True)) or '"?" VARIANT'


def _column(name: str, kind: str) -> Column:
    if "VARIANT" in kind:
        return Column(name, "list" if kind.endswith("]") else None)
    ours = found.lastgroup if (found := _TYPE.fullmatch(kind)) else "other"
    return Column(name, ours, kind if ours in ("list", "struct", "other", "decimal") else None)
