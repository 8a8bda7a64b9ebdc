"""The columns that a SELECT gives."""

from collections.abc import Iterator
from typing import NamedTuple

from catalog_core.sql.analysis import NOTHING, ROWS, Origins
from catalog_core.sql.binder import aggregate_functions, spelt
from catalog_core.sql.expressions import origins_of
from catalog_core.sql.relation import Field, Relation, either_rest, joined, weakened
from catalog_core.sql.sandbox import fold
from catalog_core.sql.scope import Scope
from catalog_core.sql.stars import expanded
from catalog_core.sql.syntax import Node, children, path_of

_SPREADING = ("unnest", "unlist")
_UNNESTING = (*_SPREADING, "generate_subscripts", "regexp_split_to_table")


class Item(NamedTuple):
    node: Node
    columns: Relation


def items_of(nodes: list[Node], scope: Scope) -> Iterator[Item]:
    """Each item's alias is added to the scope, where later items and clauses may use it."""
    for node in nodes:
        columns = expanded(node, scope, origins_of) or _single(node, scope)
        if "alias" in node:
            for field in columns.fields:
                scope.aliases[fold(field.name)] = field.origins
        yield Item(node, columns)


def side_by_side(items: list[Item]) -> Relation:
    parts = [item.columns for item in items]
    fields = [field for each in parts for field in each.fields]
    return Relation(fields, joined(each.rows for each in parts), either_rest(*parts))


def implied_groups(items: list[Item], scope: Scope) -> Origins:
    """What GROUP BY ALL groups by: the items that use no aggregate, even through an alias."""
    keys: list[Origins] = []
    totals: set[str] = set()
    for node, columns in items:
        if any(_is_total(each, totals, scope) for each in _own_nodes(node)):
            totals.add(fold(node.get("alias", "")))
        else:
            keys.append(columns.values)
    return weakened(joined(keys), ROWS)


def _is_total(node: Node, totals: set[str], scope: Scope) -> bool:
    if "column_names" in node:
        name = fold(node["column_names"][-1])
        return name in totals and name not in scope.sources.whole.by_name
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
    return Relation([Field(node.get("alias") or spelt(node), origins)], rows)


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
