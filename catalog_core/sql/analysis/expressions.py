"""The columns that an expression depends on, `*` and `COLUMNS(...)` included."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from catalog_core.sql.analysis.binder import select_columns
from catalog_core.sql.analysis.result import NOTHING, ROWS, UNKNOWN, Origins
from catalog_core.sql.analysis.scope import Field, Relation, Scope, computed_from, joined, weakened
from catalog_core.sql.parser import Node, children, descendants, fold, path_of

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

Evaluate = Callable[[Node, Scope], Origins]
_ALL: Node = {"class": "STAR", "type": "STAR"}


def origins_of(node: Node, scope: Scope) -> Origins:
    scope.context.spend(1)
    match node.get("class"):
        case "COLUMN_REF":
            return scope.column(node["column_names"], node)
        case "CONSTANT" | "TYPE":
            return NOTHING
        case "PARAMETER":
            return scope.context.parameters.get(fold(node["identifier"]), NOTHING)
        case "POSITIONAL_REFERENCE":
            return scope.sources.whole.at(node["index"] - 1)
        case "STAR":
            return scope.each.origins if scope.each else _matched(node, scope, origins_of).values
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
    result = scope.context.query(node["subquery"]["node"], scope)
    values = NOTHING if node["subquery_type"].endswith("EXISTS") else result.values
    return values | result.rows | (origins_of(node["child"], scope) if "child" in node else NOTHING)


def expanded(item: Node, scope: Scope, evaluate: Evaluate) -> Relation | None:
    """The columns that an item of a select list becomes, or None if it is just one."""
    if (star := _star_in(item)) is None:
        return None
    if star is not item and not star.get("columns"):
        return _filtered_by_name(item, star, scope, evaluate)
    found = _matched(star, scope, evaluate, item.get("alias"))
    if star is item:
        return found
    fields = [Field(each.name, evaluate(item, replace(scope, each=each))) for each in found.fields]
    if found.rest is None:
        return Relation(fields)
    return Relation(fields, rest=evaluate(item, replace(scope, each=Field("", computed_from(found.rest)))))


def _matched(star: Node, scope: Scope, evaluate: Evaluate, alias: str | None = None) -> Relation:
    offered = _modified(star, _offered(star, scope), scope, evaluate)
    choice = star.get("expr")
    if choice is None and alias is None:
        return offered
    if choice and (names := _listed_names(choice)):
        for name in names:
            if offered.named(name) is None:
                scope.missing(name, star, scope.sources.whole)
        if offered.rest is not None or any(offered.named(name) is None for name in names):
            found = {name: origins for name in names if (origins := offered.named(name)) is not None}
            return Relation([Field(name, origins) for name, origins in found.items()])
    return _chosen({**_ALL, "columns": True, "expr": choice, "alias": alias or ""}, offered)


def _star_in(node: Node) -> Node | None:
    if node.get("class") == "STAR":
        return node
    if node.get("type") in ("OPERATOR_UNPACK", "SELECT_NODE"):
        return None
    return next(filter(None, map(_star_in, children(node))), None)


def _offered(star: Node, scope: Scope) -> Relation:
    if (name := star.get("relation_name")) is None:
        return scope.sources.whole
    return scope.table(name) or Relation(rest=scope.column([name], star))  # A struct's fields.


def _modified(star: Node, offered: Relation, scope: Scope, evaluate: Evaluate) -> Relation:
    """After EXCLUDE, REPLACE and RENAME."""
    excluded = [
        *({"column": n} for n in star.get("exclude_list", ())),
        *star.get("qualified_exclude_list", ()),
    ]
    replaced = {each["key"]: each["value"] for each in star.get("replace_list", ())}
    renamed = {_key(each["key"]): each["value"] for each in star.get("rename_list", ())}
    if not (excluded or replaced or renamed):
        return offered
    for each in (*excluded, *({"column": name} for name in replaced)):
        table = (scope.table(each["table"]) if "table" in each else None) or offered
        if table.named(each["column"]) is None:
            scope.missing(each["column"], star, table)
    inner = replace(scope, each=None)
    new = {fold(name): Field(name, evaluate(value, inner)) for name, value in replaced.items()}
    gone, fields = set(map(_key, excluded)), []
    for field in (*offered.fields, *_implied(offered, [*replaced, *(name for _, name in renamed)])):
        bare, qualified = (None, fold(field.name)), (field.table, fold(field.name))
        if bare not in gone and qualified not in gone:
            field = new.get(fold(field.name), field)
            fields.append(field._replace(name=renamed.get(qualified) or renamed.get(bare) or field.name))
    if "relation_name" not in star:
        fields += _unmerged(gone, offered, scope)
    return Relation(fields, rest=offered.rest)


def _unmerged(gone: set[tuple[str | None, str]], offered: Relation, scope: Scope) -> list[Field]:
    """Excluding one side's column of a USING pair brings out the other side's."""
    found = []
    for table, name in sorted(gone, key=str):
        if table and [each.table for each in offered.by_name.get(name, ())] == [table]:
            others = (each for alias, each in scope.sources.tables if (alias, name) not in gone)
            found += [field for each in others for field in each.by_name.get(name, ())][:1]
    return found


def _key(name: Node) -> tuple[str | None, str]:
    return fold(name["table"]) if "table" in name else None, fold(name["column"])


def _implied(offered: Relation, names: Sequence[str]) -> list[Field]:
    """The columns that an open relation must have, since the query names them."""
    further = {name: offered.named(name) for name in names if fold(name) not in offered.by_name}
    return [Field(name, origins) for name, origins in further.items() if origins is not None]


def _listed_names(choice: Node) -> list[str]:
    literals = [each["expression"].get("literal", {}) for each in choice.get("arguments", ())]
    if choice.get("function_name") == "list_value" and all(each.get("kind") == "STRING" for each in literals):
        return [each.get("text", "") for each in literals]
    return []


def _filtered_by_name(item: Node, star: Node, scope: Scope, evaluate: Evaluate) -> Relation | None:
    """`* LIKE 'a%'` and the like. Any other bare star, as in `count(t.*)`, is one value."""
    test = item["children"][0] if item["type"] == "OPERATOR_NOT" else item
    name = test.get("function_name", "")
    if not ("~~" in name or "like" in name or name.startswith("regexp_")):
        return None
    test = {**test, "arguments": [{"expression": _ALL}, *test["arguments"][1:]]}
    bare = {**item, "children": [test]} if item["type"] == "OPERATOR_NOT" else test
    return _chosen(bare, _matched(star, scope, evaluate))


def _chosen(item: Node, offered: Relation) -> Relation:
    """Patterns and lambdas over names are DuckDB's to evaluate."""
    groups = list(offered.by_name.values())
    picks = select_columns(item, [group[0].name for group in groups])
    if picks is None:
        return Relation(rest=weakened(offered.values, UNKNOWN))
    fields = [field._replace(name=name) for name, at in picks for field in groups[at]]
    return Relation(fields, rest=None if offered.rest is None else computed_from(offered.rest))
