"""Which columns of a query's result an edit of the query can change."""

from collections.abc import Mapping
from typing import Any

from catalog_core.sql.analysis.analyze import QueryInputs
from catalog_core.sql.analysis.binder import aggregate_functions
from catalog_core.sql.analysis.result import Shape
from catalog_core.sql.analysis.scope import QueryContext, Relation, Scope, TooCostly
from catalog_core.sql.analysis.select import relation_of
from catalog_core.sql.parser import Node, SqlError, descendants, distinct, fold, parse, sandbox, without

Version = tuple[str, Mapping[str, Shape]]
"""A query and its inputs."""


def changed_columns(old: Version, new: Version) -> set[int] | None:
    """The positions in the old result of the columns whose values may differ. None if the rows may.

    Each item of a select list is traced like a column of an input, so an edit reaches what uses the item.
    """
    try:
        with sandbox():
            if _outline(parse(old[0]).root) != _outline(parse(new[0]).root):
                return None
            before, after = _traced(*old), _traced(*new)
    except (SqlError, TooCostly, RecursionError):
        return None
    if (before.rows, before.rest) != (after.rows, after.rest):
        return None
    now = dict(zip(_names(after), after.fields, strict=True))
    pairs = enumerate(zip(_names(before), before.fields, strict=True))
    return {at for at, (name, field) in pairs if name in now and now[name].origins != field.origins}


def _traced(query: str, shapes: Mapping[str, Shape]) -> Relation:
    inputs, syntax = QueryInputs(shapes, {}), parse(query)
    return relation_of(
        syntax.root, Scope(QueryContext(syntax, inputs.table, {}, relation_of, traces_items=True))
    )


def _names(relation: Relation) -> list[str]:
    return [fold(name) for name in distinct(each.name for each in relation.fields)]


def _outline(tree: Any) -> Any:
    """All but the select lists. An aggregate in one decides the rows, so that much stays."""
    if isinstance(tree, list):
        return [_outline(each) for each in tree]
    if not isinstance(tree, dict):
        return tree
    kept = {key: _outline(each) for key, each in without(tree, "select_list", deep=False).items()}
    return kept | {"aggregates": any(map(_aggregates, tree.get("select_list", ())))}


def _aggregates(item: Node) -> bool:
    calls = (each for each in descendants(item) if each.get("class") == "FUNCTION")
    return any(each["function_name"].lower() in aggregate_functions() for each in calls)
