"""What a query's filters say of a table's partition columns, as one condition for DuckDB to evaluate.

A row that fails the condition cannot change the result. Whatever is not certain is left out of it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from catalog_core.sql.parser import (
    Node,
    SqlError,
    children,
    common_tables,
    descendants,
    fold,
    literal,
    parse,
    path_of,
    sandbox,
    without,
)
from catalog_core.sql.tables import column_names, names_a_column
from catalog_core.sql.volatility import KEYWORDS

_AND, _OR = "CONJUNCTION_AND", "CONJUNCTION_OR"
_BY_ROW = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COMPARISON", "CONJUNCTION"),
    *("CONSTANT", "FUNCTION", "OPERATOR", "PARAMETER", "TYPE"),
}
# Their values depend on more than their arguments and the clock.
_UNREPEATABLE = {
    *("random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "currval", "setval"),
    *("error", "sleep_ms", "pg_sleep", "write_log", "stats", "vector_type", "alias", "getvariable"),
    *("current_catalog", "current_database", "current_schema", "current_schemas", "in_search_path"),
    *("current_connection_id", "current_query", "current_query_id", "current_setting"),
    *("current_transaction_id", "txid_current"),
}
# By type of join: the sides whose rows come out as they are, and those that count only where they match.
_PRESERVED = {
    "INNER": ("left", "right"),
    "RIGHT": ("right",),
    **dict.fromkeys(("LEFT", "SEMI", "ANTI"), ("left",)),
}
_MATCHED = {
    **dict.fromkeys(("INNER", "SEMI"), ("left", "right")),
    **dict.fromkeys(("LEFT", "ANTI"), ("right",)),
    "RIGHT": ("left",),
}
_ACROSS_ROWS = ("group_expressions", "group_sets", "having", "qualify", "sample")
_MOST_SCANS = 200

Names = Mapping[tuple[str, ...], int]
"""The folded names that stand for partition columns at some place, each with its column's number."""


class _TableUse(NamedTuple):
    """One use of the table, as a place further out in the query sees it."""

    names: Names
    conditions: tuple[Node, ...] = ()

    def named(self, names: Names) -> _TableUse:
        return self._replace(names=names)

    def filtered(self, condition: Node | None) -> _TableUse:
        implied = condition and _implied(condition, self.names)
        return self._replace(conditions=(*self.conditions, implied)) if implied else self


class _Unknown(Exception):
    """The query's uses of the table cannot all be followed."""


def key_name(number: int) -> str:
    """What a condition calls a partition column."""
    return f"key_{number}"


@lru_cache(maxsize=1024)
def key_condition(query: str, table: str, keys: tuple[str, ...]) -> str | None:
    """SQL that is true for each row of the table that the query needs. None if that may be any row."""
    try:
        if not names_a_column(query, keys):
            return None
        with sandbox():
            scans = _Scans(fold(table), keys).beneath(parse(query).root, {})
            if not scans or not all(each.conditions for each in scans):
                return None
            return _as_sql(_joined(_OR, [_joined(_AND, each.conditions) for each in scans]))
    except (SqlError, RecursionError, _Unknown):
        return None


def columns_used(query: str, columns: Iterable[str]) -> list[str]:
    """Those of a table's columns whose types could bear on the query."""
    nodes = list(descendants(parse(query).root))
    named = {
        fold(name)
        for each in nodes
        for field in ("column_names", "using_columns")
        for name in each.get(field, ())
    }
    rows = {_alias(each) for each in nodes if each.get("type") == "BASE_TABLE"}
    takes_all = not rows.isdisjoint(column_names(query)) or any(
        each.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or each.get("type") == "PIVOT"
        or each.get("ref_type") == "NATURAL"
        or "column_name_alias" in each
        or (each.get("class") == "FUNCTION" and len(path_of(each)) > 1)  # As in `price.round()`.
        for each in nodes
    )
    return [each for each in columns if takes_all or fold(each) in named]


class _Scans:
    """Finds a table's scans. `common` has those behind each common table that is in scope."""

    def __init__(self, table: str, keys: tuple[str, ...]) -> None:
        self._table = table
        self._keys: Names = {(fold(name),): number for number, name in enumerate(keys)}

    def beneath(self, node: Node, common: Mapping[str, list[_TableUse]]) -> list[_TableUse]:
        for name, definition in common_tables(node):
            scans = self.beneath(definition["query_node"], common)
            common = {**common, fold(name): _hidden(scans) if "aliases" in definition else scans}
        kind = None if "class" in node else node.get("type")
        if kind == "SELECT_NODE":
            scans, followed = self._select(node, common), [node["from_table"]]
        elif kind == "JOIN":
            scans, followed = self._join(node, common), [node["left"], node["right"]]
        elif kind == "SUBQUERY":
            scans, followed = self.beneath(node["subquery"]["node"], common), [node["subquery"]]
            scans = _qualified(scans, node)
        elif kind == "BASE_TABLE":
            scans, followed = _qualified(self._table_named(node, common), node), []
        else:
            scans, followed = [], []
        for child in children(node):
            if not any(child is each for each in [*followed, node.get("cte_map")]):
                recurs = "cte_name" in node and child is node["right"]
                scans += _hidden(
                    self.beneath(child, {**common, fold(node["cte_name"]): []} if recurs else common)
                )
        if len(scans) > _MOST_SCANS or kind == "SHOW_REF":
            raise _Unknown
        return _hidden(scans) if "sample" in node or "column_name_alias" in node else scans

    def _table_named(self, node: Node, common: Mapping[str, list[_TableUse]]) -> list[_TableUse]:
        name = fold(".".join(path_of(node)))
        if name in common and len(path_of(node)) == 1:
            return common[name]
        if name.endswith(f".{self._table}"):  # `main.orders` may be `orders`.
            raise _Unknown
        return [_TableUse(self._keys)] if name == self._table else []

    def _select(self, node: Node, common: Mapping[str, list[_TableUse]]) -> list[_TableUse]:
        scans = self.beneath(node["from_table"], common)
        if "sample" in node:  # It is drawn before the filter.
            return _hidden(scans)
        scans = [each.filtered(node.get("where_clause")) for each in scans]
        if not scans or not _is_by_row(node):
            return _hidden(scans)
        return [each.named(_selected(node, each.names)) for each in scans]

    def _join(self, node: Node, common: Mapping[str, list[_TableUse]]) -> list[_TableUse]:
        is_plain = node["ref_type"] in ("REGULAR", "CROSS", "NATURAL") and "alias" not in node
        kind, found = node["join_type"] if is_plain else None, []
        merged = {(fold(name),) for name in node.get("using_columns", ())}
        for side in ("left", "right"):
            for scan in self.beneath(node[side], common):
                if side in _MATCHED.get(kind or "", ()):
                    scan = scan.filtered(node.get("condition"))
                names = scan.names if side in _PRESERVED.get(kind or "", ()) else {}
                if side == "right":  # The bare name of a merged column is the left one's.
                    lost = {name[-1:] for name in names} if node["ref_type"] == "NATURAL" else merged
                    names = {name: key for name, key in names.items() if name not in lost}
                found.append(scan.named(names))
        return found


def _hidden(scans: list[_TableUse]) -> list[_TableUse]:
    """No filter further out applies to them."""
    return [each.named({}) for each in scans]


def _alias(table: Node) -> str:
    return fold(table.get("alias") or table.get("table_name", ""))


def _qualified(scans: list[_TableUse], table: Node) -> list[_TableUse]:
    alias = _alias(table)
    return [
        each.named({**each.names, **{(alias, *name): key for name, key in each.names.items()}})
        for each in scans
    ]


def _is_by_row(select: Node) -> bool:
    """Whether each row of its result comes from one row of its input, whatever the other rows are."""
    return (
        select["aggregate_handling"] == "STANDARD_HANDLING"
        and select.keys().isdisjoint(_ACROSS_ROWS)
        and all(each["type"] == "ORDER_MODIFIER" for each in select.get("modifiers", ()))
        and not any(
            each.get("class") == "WINDOW" for item in select["select_list"] for each in descendants(item)
        )
    )


def _selected(select: Node, names: Names) -> Names:
    """The names that partition columns have in its result. Of two columns with one name, the first wins."""
    found: dict[tuple[str, ...], int | None] = {}
    for item in select["select_list"]:
        if without(item) == {"class": "STAR", "type": "STAR", "columns": False}:
            if select["from_table"]["type"] != "JOIN":
                found = {**{name: key for name, key in names.items() if len(name) == 1}, **found}
            break
        path = tuple(map(fold, item.get("column_names", ())))
        name = (fold(item["alias"]),) if "alias" in item else path[-1:]
        if not name or name in found or any(map(_may_be_many, descendants(item))):
            break
        found[name] = names.get(path)
    return {name: key for name, key in found.items() if key is not None}


def _may_be_many(node: Node) -> bool:
    return node.get("class") == "STAR" or fold(node.get("function_name", "")) in ("unnest", "unlist")


def _implied(condition: Node, names: Names) -> Node | None:
    """A condition on partition columns alone that holds wherever this one does."""
    if (kind := condition["type"]) in (_AND, _OR):
        parts = [_implied(each, names) for each in condition["children"]]
        known = [each for each in parts if each]
        return _joined(kind, known) if known and (kind == _AND or all(parts)) else None
    nodes = [each for each in descendants(condition) if "class" in each]
    if any(_path(each) in names for each in nodes) and all(_is_certain(each, names) for each in nodes):
        renamed: Node = _renamed(without(condition), names)
        return renamed
    return None


def _path(node: Node) -> tuple[str, ...]:
    return tuple(map(fold, node.get("column_names", ())))


def _is_certain(node: Node, names: Names) -> bool:
    if node["class"] == "COLUMN_REF":
        return _path(node) in names or ".".join(_path(node)) in KEYWORDS
    if node["class"] == "FUNCTION":  # In `name.upper()`, what looks like a schema is a column.
        *schema, name = map(fold, path_of(node))
        return schema in ([], ["main"]) and name not in _UNREPEATABLE
    return node["class"] in _BY_ROW


def _renamed(tree: Any, names: Names) -> Any:
    if isinstance(tree, list):
        return [_renamed(each, names) for each in tree]
    if not isinstance(tree, dict):
        return tree
    if (path := _path(tree)) in names:
        return {**tree, "column_names": [key_name(names[path])]}
    return {field: _renamed(each, names) for field, each in tree.items()}


def _joined(kind: str, parts: Iterable[Node]) -> Node:
    """As flat as the parser makes it."""
    flat = [each for part in parts for each in (part["children"] if part["type"] == kind else [part])]
    return flat[0] if len(flat) == 1 else {"class": "CONJUNCTION", "type": kind, "children": flat}


def _as_sql(condition: Node) -> str | None:
    """None unless the text parses back to the same tree."""
    import duckdb

    select = {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": [condition],
        "from_table": {"type": "EMPTY"},
        "aggregate_handling": "STANDARD_HANDLING",
    }
    tree = json.dumps({"error": False, "statements": [{"node": select}]})
    try:
        with sandbox() as db:
            text: str = db.execute(f"select json_deserialize_sql({literal(tree)})").fetchall()[0][0]
    except duckdb.Error:
        return None
    return text.removeprefix("SELECT ") if without(parse(text).root["select_list"]) == [condition] else None
