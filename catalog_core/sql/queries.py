"""Whole queries: WITH, SELECT, set operations, recursion, and what orders or limits them."""

from dataclasses import replace
from functools import cache, partial

from catalog_core.sql.analysis import NOTHING, ROWS, Origins
from catalog_core.sql.binder import spelt
from catalog_core.sql.expressions import row_origins
from catalog_core.sql.relation import Field, Relation, joined, weakened
from catalog_core.sql.sandbox import fold
from catalog_core.sql.scope import Scope, Sources
from catalog_core.sql.select_list import implied_groups, items_of, side_by_side
from catalog_core.sql.sources import sources_of
from catalog_core.sql.syntax import Node, children, common_tables

_STEPS_OF_A_SELECT = 50
"""Beside one for each column that it can see, and one for each part of an expression."""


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
    return _modified(query, result, replace(scope.within(Sources(result)), aliases=names))


def _common_table(definition: Node, scope: Scope) -> Relation:
    return relation_of(definition["query_node"], scope).as_table(definition.get("aliases", ()))


def _select(query: Node, outer: Scope) -> Relation:
    scope = outer.within(sources_of(query["from_table"], outer))
    scope.reading.spend(_STEPS_OF_A_SELECT + len(scope.sources.whole.fields))
    items = list(items_of(query["select_list"], scope))
    result, late = side_by_side(items), replace(scope, after_grouping=True)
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
        rows.append(implied_groups(items, scope))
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
        name = key["column_names"][-1] if name else spelt(key)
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
    givers = sides[:1] if kind == "EXCEPT" else sides
    fields = _by_name(givers) if kind == "UNION_BY_NAME" else _in_order(givers)
    rows = joined(each.rows for each in sides)
    if not (keeps_repeats and kind.startswith("UNION")):
        rows |= weakened(joined(each.values for each in sides), ROWS)
    if kind == "UNION_BY_NAME":
        rests = [each.rest for each in sides if each.rest is not None]
        return Relation(fields, rows, joined(rests) if rests else None)
    if sides[0].rest is None:
        return Relation(fields, rows)
    return Relation(fields, rows, sides[0].rest | joined(each.at(-1) for each in givers[1:]))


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
        keys = row_origins(query.get("key_targets", ()), scope.within(Sources(grown)))
        grown = replace(grown, rows=grown.rows | keys)
        if grown == result:
            return result
        result = grown
