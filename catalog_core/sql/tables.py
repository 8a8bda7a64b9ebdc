"""Which datasets and parameters a query names."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from catalog_core.model.findings import Place
from catalog_core.model.project import Transform
from catalog_core.sql.parser import (
    Node,
    SqlError,
    Syntax,
    children,
    common_tables,
    descendants,
    fold,
    not_a_query,
    parse,
    path_of,
)
from catalog_core.sql.text import SqlText

# Every other table function reads a file, a table that it is told of in a string, or DuckDB's own state.
_PURE_FUNCTIONS = {
    *("generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest"),
    *("icu_calendar_names", "pg_timezone_names"),
}
_QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
_PATH = re.compile(r"://|^[/~]|^\.\.?[/\\]|[/\\].*[.*]")
_DATA_FILE = re.compile(r"\.(csv|tsv|txt|parquet|(nd)?jsonl?|xlsx?|gz|zst|(duck)?db|arrow|avro)$", re.I)


class TableRef(NamedTuple):
    name: str
    line: int
    col: int


def tables(query: str) -> list[TableRef]:
    """The datasets that a query reads, in the order in which it first names them."""
    return list(_tables(query))


@lru_cache(maxsize=1 << 14)
def _tables(query: str) -> tuple[TableRef, ...]:
    syntax = parse(query)
    first: dict[str, Node] = {}
    for node in _table_nodes(syntax):
        first.setdefault(".".join(path_of(node)), node)
    return tuple(TableRef(name, *syntax.position(node)) for name, node in first.items())


def parameters(query: str) -> set[str]:
    """The names of its `$parameters`."""
    return set(parse(query).parameters)


@lru_cache(maxsize=1024)
def column_names(query: str) -> frozenset[str]:
    """All that it names as columns, folded."""
    names = (
        each.get("column_names", ())[-1:] or each.get("using_columns", ())
        for each in descendants(parse(query).root)
    )
    return frozenset(fold(name) for each in names for name in each)


def names_a_column(query: str, names: Iterable[str]) -> bool:
    """Whether it names one of these. It is parsed only if its text has one, as that starts DuckDB."""
    likely = [each for each in map(fold, names) if each in fold(query) or '"' in each or 'u&"' in fold(query)]
    return bool(likely) and not column_names(query).isdisjoint(likely)


def match_name(name: str, declared: Collection[str]) -> str | None:
    """The dataset that SQL means by a name: the one spelt so, else the first that differs in case only."""
    if name in declared:
        return name
    folded = name.casefold()
    return next((each for each in declared if each.casefold() == folded), None)


def text_of(transform: Transform) -> SqlText:
    sql = transform.sql or ""
    return SqlText(sql, transform.spans) if transform.spans else SqlText.at(sql, transform.sql_place)


def place_in(transform: Transform, line: int, col: int) -> Place:
    """Where a position within a transform's query is in its file, or in that of a macro or a view."""
    start = transform.sql_place or transform.place or Place(transform.sql_file or "conf/catalog.yml")
    return text_of(transform).place_at(line, col) or start


def _table_nodes(syntax: Syntax) -> list[Node]:
    found = []
    pending: list[tuple[Node, frozenset[str]]] = [(syntax.root, frozenset())]
    while pending:
        node, local = pending.pop()
        if "class" not in node and isinstance(kind := node.get("type"), str):
            _refuse_other_sources(syntax, node, kind)
            if kind == "BASE_TABLE" and fold(".".join(path_of(node))) not in local:
                _refuse_file(syntax, node)
                found.append(node)
        if node.get("cte_map") or "cte_name" in node:
            pending += _scoped_children(node, local)
        else:
            pending += [(child, local) for child in children(node)]
    return sorted(found, key=lambda node: node["query_location"])


def _scoped_children(node: Node, local: frozenset[str]) -> Iterator[tuple[Node, frozenset[str]]]:
    """The nodes beneath one, each with the names of the common tables that it can see."""
    for name, definition in common_tables(node):
        yield definition, local
        local |= {fold(name)}
    for child in children(node):
        if "cte_name" in node and child is node["right"]:
            yield child, local | {fold(node["cte_name"]), fold(f"recurring.{node['cte_name']}")}
        elif child is not node.get("cte_map"):
            yield child, local


def _refuse_other_sources(syntax: Syntax, node: Node, kind: str) -> None:
    if (kind.endswith("_NODE") and kind not in _QUERIES) or (kind == "SHOW_REF" and "query" not in node):
        raise not_a_query()
    if (
        kind == "TABLE_FUNCTION"
        and (name := node["function"]["function_name"]).lower() not in _PURE_FUNCTIONS
    ):
        message = f"the SQL reads from the function '{name}', and may read only datasets, by name"
        raise SqlError("sql-reads-file", message, *syntax.position(node))


def _refuse_file(syntax: Syntax, node: Node) -> None:
    name = ".".join(path_of(node))
    if _PATH.search(name) or (_DATA_FILE.search(name) and syntax.query[len(syntax.before(node))] == "'"):
        message = f"the SQL reads the file '{name}', and may read only datasets, by name"
        raise SqlError("sql-reads-file", message, *syntax.position(node))


def goes_by_position(query: str) -> bool:
    """Whether it matches columns up by their order, or by whatever names they share."""
    return any(
        each.get("setop_type", "UNION_BY_NAME") != "UNION_BY_NAME"
        or each.get("ref_type") == "NATURAL"
        or each.get("class") == "POSITIONAL_REFERENCE"
        or "column_name_alias" in each
        or "aliases" in each
        for each in _nodes(query)
    )


def has_joins(query: str) -> bool:
    """Whether its plan may have a join whose sides DuckDB picks by size, as for `where x in (select ...)`."""
    for node in _nodes(query):
        is_join = node.get("type") == "JOIN" and node["ref_type"] != "POSITIONAL"
        if is_join or node.get("setop_type") in ("EXCEPT", "INTERSECT"):
            return True
        filters = filter(None, map(node.get, ("where_clause", "having", "qualify")))
        if any(each.get("class") == "SUBQUERY" for clause in filters for each in descendants(clause)):
            return True
    return False


def _nodes(query: str) -> list[Node]:
    """None of them if it cannot be parsed."""
    try:
        return list(descendants(parse(query).root))
    except SqlError:
        return []
