"""Column lineage through a SELECT: its WITH, select list, set operations and ordering."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from catalog_core.sql.analysis.binder import aggregate_functions, default_name
from catalog_core.sql.analysis.expressions import expanded, origins_of, row_origins
from catalog_core.sql.analysis.from_clause import sources_of
from catalog_core.sql.analysis.result import NOTHING, ROWS, VALUE, Origin, Origins
from catalog_core.sql.analysis.scope import Field, FromTables, Relation, Scope, either_rest, joined, weakened
from catalog_core.sql.parser import Node, children, common_tables, fold, path_of, without

_STEPS_OF_A_SELECT = 50
"""Beside one for each column that it can see, and one for each part of an expression."""

_SPREADING = ("unnest", "unlist")
_UNNESTING = (*_SPREADING, "generate_subscripts", "regexp_split_to_table")


def relation_of(query: Node, scope: Scope) -> Relation:
    for name, definition in common_tables(query):
        scope = scope.with_table(name, cache(partial(_common_table, definition, scope)))
    if query["type"] == "SELECT_NODE":
        return _select(query, scope)
    if query["type"] == "RECURSIVE_CTE_NODE":
        return _recursive(query, scope)
    sides = [relation_of(each, scope) for each in query["children"]]
    result = _combined(query["setop_type"], sides, keeps_repeats=query.get("setop_all", False))
    # ORDER BY may use any side's name for a column.
    names = {fold(field.name): result.at(at) for side in sides for at, field in enumerate(side.fields)}
    return _modified(query, result, replace(scope.within(FromTables(result)), aliases=names))


def _common_table(definition: Node, scope: Scope) -> Relation:
    return relation_of(definition["query_node"], scope).as_table(definition.get("aliases", ()))


def _select(query: Node, outer: Scope) -> Relation:
    scope = outer.within(sources_of(query["from_table"], outer))
    scope.context.spend(_STEPS_OF_A_SELECT + len(scope.sources.whole.fields))
    items = list(_items(query["select_list"], scope))
    result, late = _concatenated(items), replace(scope, after_grouping=True)
    rows = [
        result.rows,
        scope.sources.whole.rows,
        row_origins([query.get("where_clause")], scope),
        row_origins([query.get("having"), query.get("qualify")], late),
        *(
            _by_position(each, result) or row_origins([each], scope)
            for each in query.get("group_expressions", ())
        ),
    ]
    if query["aggregate_handling"] == "FORCE_AGGREGATES":
        rows.append(_implied_groups(items, scope))
    return _modified(query, replace(result, rows=joined(rows)), late)


def _modified(query: Node, result: Relation, scope: Scope) -> Relation:
    """After DISTINCT, ORDER BY and LIMIT."""
    rows = [result.rows]
    for modifier in query.get("modifiers", ()):
        if modifier["type"] == "ORDER_MODIFIER":
            rows += [_sort_key(each["expression"], result, scope) for each in modifier["orders"]]
        elif modifier["type"] == "DISTINCT_MODIFIER":
            keys = [_sort_key(each, result, scope) for each in modifier.get("distinct_on_targets", ())]
            rows += keys or [weakened(result.values, ROWS)]
        else:
            rows.append(row_origins(children(modifier), scope))
    return replace(result, rows=joined(rows))


def _sort_key(key: Node, result: Relation, scope: Scope) -> Origins:
    """The result's own columns come first here."""
    if key["class"] == "STAR" and key.get("columns") and not ({"expr", "exclude_list"} & key.keys()):
        return weakened(result.values, ROWS)  # ORDER BY ALL
    if key["class"] == "POSITIONAL_REFERENCE":
        return weakened(result.at(key["index"] - 1), ROWS)
    name = ".".join(key.get("column_names", ()))
    if not scope.sources.tables and "literal" not in key:
        # After a set operation, an expression means the column that it gave on one of the sides.
        name = key["column_names"][-1] if name else default_name(key)
        if fold(name) not in result.by_name and fold(name) in scope.aliases:
            return weakened(scope.aliases[fold(name)], ROWS)
    if name and (fields := result.by_name.get(fold(name))):
        return weakened(joined(each.origins for each in fields), ROWS)
    return _by_position(key, result) or row_origins([key], scope)


def _by_position(key: Node, result: Relation) -> Origins:
    literal = key.get("literal", {})
    if literal.get("kind") == "INTEGER" and literal["text"].isdecimal():
        return weakened(result.at(int(literal["text"][:9]) - 1), ROWS)
    return NOTHING


def _combined(kind: str, sides: list[Relation], *, keeps_repeats: bool) -> Relation:
    contributing = sides[:1] if kind == "EXCEPT" else sides
    fields = _by_name(contributing) if kind == "UNION_BY_NAME" else _in_order(contributing)
    rows = joined(each.rows for each in sides)
    if not (keeps_repeats and kind.startswith("UNION")):
        rows |= weakened(joined(each.values for each in sides), ROWS)
    if kind == "UNION_BY_NAME":
        rests = [each.rest for each in sides if each.rest is not None]
        return Relation(fields, rows, joined(rests) if rests else None)
    if sides[0].rest is None:
        return Relation(fields, rows)
    return Relation(fields, rows, sides[0].rest | joined(each.at(-1) for each in contributing[1:]))


def _by_name(sides: list[Relation]) -> list[Field]:
    names = {name: fields[0].name for side in reversed(sides) for name, fields in side.by_name.items()}
    order = dict.fromkeys(name for side in sides for name in side.by_name)
    return [Field(names[n], joined(side.named(names[n]) or NOTHING for side in sides)) for n in order]


def _in_order(sides: list[Relation]) -> list[Field]:
    first, *others = sides
    return [
        # Where the first side is open, nobody knows a column's position.
        Field(
            field.name, field.origins | joined(each.at(at if first.rest is None else -1) for each in others)
        )
        for at, field in enumerate(first.fields)
    ]


def _recursive(query: Node, scope: Scope) -> Relation:
    """Feed the result back in until it gains no more origins."""
    name = query["cte_name"]
    result = relation_of(query["left"], scope).as_table(query.get("aliases", ()))
    while True:
        so_far = partial(replace, result)
        inner = scope.with_table(name, so_far).with_table(f"recurring.{name}", so_far)
        sides = [result, relation_of(query["right"], inner)]
        grown = _combined("UNION", sides, keeps_repeats=query.get("union_all", False))
        keys = row_origins(query.get("key_targets", ()), scope.within(FromTables(grown)))
        grown = replace(grown, rows=grown.rows | keys)
        if grown == result:
            return result
        result = grown


class _Item(NamedTuple):
    node: Node
    columns: Relation


def _items(nodes: list[Node], scope: Scope) -> Iterator[_Item]:
    """Each item's alias is added to the scope, where later items and clauses may use it."""
    for node in nodes:
        columns = expanded(node, scope, origins_of) or _single(node, scope)
        if scope.context.traces_items:
            columns = _with_own_origin(node, columns)
        if "alias" in node:
            for field in columns.fields:
                scope.aliases[fold(field.name)] = field.origins
        yield _Item(node, columns)


def _with_own_origin(node: Node, columns: Relation) -> Relation:
    """A column that a `*` leaves out does not change the others."""
    own = frozenset([Origin("", json.dumps(without(node, "exclude_list", "qualified_exclude_list")), VALUE)])
    fields = [each._replace(origins=each.origins | own) for each in columns.fields]
    rest = (
        None
        if columns.rest is None
        else columns.rest | frozenset([Origin("", json.dumps(without(node)), VALUE)])
    )
    return Relation(fields, columns.rows | own if columns.rows else NOTHING, rest)


def _concatenated(items: list[_Item]) -> Relation:
    parts = [item.columns for item in items]
    fields = [field for each in parts for field in each.fields]
    return Relation(fields, joined(each.rows for each in parts), either_rest(*parts))


def _implied_groups(items: list[_Item], scope: Scope) -> Origins:
    """What GROUP BY ALL groups by: the items that use no aggregate, even through an alias."""
    keys: list[Origins] = []
    aggregated: set[str] = set()
    for node, columns in items:
        if any(_is_aggregate(each, aggregated, scope) for each in _own_nodes(node)):
            aggregated.add(fold(node.get("alias", "")))
        else:
            keys.append(columns.values)
    return weakened(joined(keys), ROWS)


def _is_aggregate(node: Node, aggregated: set[str], scope: Scope) -> bool:
    if "column_names" in node:
        name = fold(node["column_names"][-1])
        return name in aggregated and name not in scope.sources.whole.by_name
    return node.get("class") == "WINDOW" or node.get("function_name", "").lower() in aggregate_functions()


def _single(node: Node, scope: Scope) -> Relation:
    origins = origins_of(node, scope)
    if node["class"] == "COLUMN_REF":
        source = _plain_column(node, scope)
        name = node.get("alias") or (source.name if source else node["column_names"][-1])
        return Relation([Field(name, origins, source.type if source else None)])
    unnested = [each for each in _own_nodes(node) if each.get("function_name", "").lower() in _UNNESTING]
    rows = weakened(joined([origins_of(each, scope) for each in unnested]), ROWS) if unnested else NOTHING
    if node.get("function_name", "").lower() in _SPREADING and _may_spread(node, scope):
        return Relation(rows=rows, rest=origins)
    if node["class"] == "POSITIONAL_REFERENCE" and "alias" not in node:
        return Relation(fields) if (fields := _at(node["index"], scope)) else Relation(rest=origins)
    return Relation([Field(node.get("alias") or default_name(node), origins)], rows)


def _at(position: int, scope: Scope) -> list[Field]:
    whole = scope.sources.whole
    return list(whole.fields[position - 1 : position]) if whole.rest is None else []


def _plain_column(node: Node, scope: Scope) -> Field | None:
    """The column that `a` or `table.a` is. The result spells its name as the table does."""
    *table, name = node.get("column_names") or [""]
    relation = scope.table(table[-1]) if table else scope.sources.whole
    return next(iter(relation.by_name.get(fold(name), ())), None) if relation else None


def _may_spread(call: Node, scope: Scope) -> bool:
    """Unnesting a struct gives a column for each of its fields, and the index does not name those."""
    arguments = [each["expression"] for each in call.get("arguments", ())]
    if len(arguments) != 1 or len(path_of(call)) > 1:
        return bool(arguments) or "alias" not in call
    source = _plain_column(arguments[0], scope)
    if source and source.type in ("list", "struct"):
        return source.type == "struct"
    return "alias" not in call


def _own_nodes(node: Node) -> Iterator[Node]:
    """An expression's nodes, without those of its subqueries."""
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += (child for child in children(each) if child is not each.get("subquery"))
