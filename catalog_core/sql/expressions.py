"""The columns that an expression depends on, and how."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from catalog_core.sql.analysis import NOTHING, ROWS, Origins
from catalog_core.sql.relation import joined, weakened
from catalog_core.sql.sandbox import fold
from catalog_core.sql.scope import Scope
from catalog_core.sql.stars import matched
from catalog_core.sql.syntax import Node, children, descendants, path_of

# The parts of an aggregate or a window that choose or order its rows.
_ROW_CLAUSES = {
    *("arg_orders", "end_expr", "filter", "filter_expr"),
    *("order_bys", "orders", "partitions", "start_expr"),
}
# With only this many arguments, these take their values from WITHIN GROUP (ORDER BY ...).
_ORDERED_SETS = {
    "mode": 0,
    "percentile_cont": 1,
    "percentile_disc": 1,
    "quantile_cont": 1,
    "quantile_disc": 1,
}
_SCHEMAS = {"main", "memory", "pg_catalog", "system"}
_TAKE_LAMBDAS = ("apply", "filter", "reduce", "transform")


def origins_of(node: Node, scope: Scope) -> Origins:
    scope.reading.spend(1)
    match node.get("class"):
        case "COLUMN_REF":
            return scope.column(node["column_names"], node)
        case "CONSTANT" | "TYPE":
            return NOTHING
        case "PARAMETER":
            return scope.reading.parameters.get(fold(node["identifier"]), NOTHING)
        case "POSITIONAL_REFERENCE":
            return scope.sources.whole.at(node["index"] - 1)
        case "STAR":
            return scope.each.origins if scope.each else matched(node, scope, origins_of).values
        case "SUBQUERY":
            return _subquery(node, scope)
        case "FUNCTION" | "WINDOW":
            return joined(_call(node, scope))
        case "OPERATOR" if node["type"] == "OPERATOR_UNPACK":
            scope = replace(scope, each=None)
    return joined([origins_of(child, scope) for child in children(node)])


def row_origins(nodes: Iterable[Node | None], scope: Scope) -> Origins:
    """For expressions that filter, join, group or order rows."""
    return weakened(joined([origins_of(node, scope) for node in nodes if node]), ROWS)


def _call(node: Node, scope: Scope) -> Iterator[Origins]:
    receiver = path_of(node)[:-1]  # `email.lower()` is `lower(email)`.
    if receiver and fold(receiver[0]) not in _SCHEMAS:
        yield scope.column(receiver, node)
    takes_lambda = node["function_name"].lower().endswith(_TAKE_LAMBDAS)
    for at, argument in enumerate(node.get("arguments", ()), start=bool(receiver)):
        value = argument["expression"]
        # An arrow elsewhere reads JSON.
        if value["class"] == "LAMBDA" and ((takes_lambda and at) or value["syntax_type"] != "SINGLE_ARROW"):
            yield _lambda(value, scope)
        else:
            yield origins_of(value, scope)
    if clauses := {key: node[key] for key in node if key in _ROW_CLAUSES}:
        yield row_origins(children(clauses), scope)
    if _ORDERED_SETS.get(node["function_name"].lower()) == len(node.get("arguments", ())) + bool(receiver):
        yield origins_of({key: node.get(key) for key in ("order_bys", "arg_orders")}, scope)


def _lambda(node: Node, scope: Scope) -> Origins:
    names = {fold(each["column_names"][0]) for each in descendants(node["lhs"]) if "column_names" in each}
    return origins_of(node["expr"], replace(scope, variables=scope.variables | names))


def _subquery(node: Node, scope: Scope) -> Origins:
    result = scope.reading.query(node["subquery"]["node"], scope)
    values = NOTHING if node["subquery_type"].endswith("EXISTS") else result.values
    return values | result.rows | (origins_of(node["child"], scope) if "child" in node else NOTHING)
