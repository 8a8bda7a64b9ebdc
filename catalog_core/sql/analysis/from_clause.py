"""Column lineage through a FROM clause: tables, subqueries, table functions and joins."""

from collections.abc import Sequence

from catalog_core.sql.analysis.expressions import origins_of, row_origins
from catalog_core.sql.analysis.pivots import pivoted
from catalog_core.sql.analysis.result import NOTHING, ROWS, UNKNOWN, Origins
from catalog_core.sql.analysis.scope import Field, FromTables, Relation, Scope, either_rest, joined, weakened
from catalog_core.sql.parser import Node, descendants, fold, path_of

_JSON_COLUMNS = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")


def sources_of(node: Node, scope: Scope) -> FromTables:
    """`scope` is what the clause can see from outside."""
    match node["type"]:
        case "EMPTY":
            return FromTables()
        case "JOIN":
            return _join(node, scope)
        case "BASE_TABLE":
            path = path_of(node)
            common = scope.common.get(fold(".".join(path)))
            return _table(node, common() if common else scope.context.table(path), path[-1])
        case "SUBQUERY":
            return _table(node, scope.context.query(node["subquery"]["node"], scope), "unnamed_subquery")
        case "TABLE_FUNCTION":
            name = fold(node["function"]["function_name"])
            whole, tables = _table(node, _function(node, scope), name)
            return FromTables(whole, (*tables, (name, whole)))  # Its own name holds beside an alias.
        case "EXPRESSION_LIST":
            return _table(node, _values(node["values"], scope), "valueslist")
        case "PIVOT":
            return _table(node, pivoted(node, scope.within(sources_of(node["source"], scope))), "pivot")
    return _table(node, _opaque(node, scope), "")


def _table(node: Node, relation: Relation, default: str) -> FromTables:
    name = fold(node.get("alias", default))
    relation = relation.as_table(node.get("column_name_alias", ()))
    fields = [Field(each.name, each.origins, each.type, name) for each in relation.fields]
    relation = Relation(fields, relation.rows, relation.rest)
    return FromTables(relation, ((name, relation),))


def _function(node: Node, scope: Scope) -> Relation:
    call = node["function"]
    name, origins = call["function_name"].lower(), origins_of(call, scope)
    rows = weakened(origins, ROWS)
    if name in ("json_each", "json_tree"):
        names = list(_JSON_COLUMNS)
    elif name in ("range", "generate_series") or (name == "unnest" and len(call.get("arguments", ())) == 1):
        names = [node.get("alias", name)]
    else:
        return Relation(rows=rows, rest=origins)
    fields = [Field(each, origins) for each in names]
    numbered = node.get("with_ordinality") == "WITH_ORDINALITY"
    return Relation([*fields, Field("ordinality", rows)] if numbered else fields, rows)


def _values(rows: Sequence[Sequence[Node]], scope: Scope) -> Relation:
    columns = (joined([origins_of(cell, scope) for cell in cells]) for cells in zip(*rows, strict=False))
    return Relation([Field(f"col{at}", origins) for at, origins in enumerate(columns)])


def _opaque(node: Node, scope: Scope) -> Relation:
    """SUMMARIZE, DESCRIBE and whatever else DuckDB may offer: anything may come from anything."""
    tables = [sources_of(each, scope).whole for each in descendants(node) if each.get("type") == "BASE_TABLE"]
    origins = weakened(joined(each.values | each.rows for each in tables), UNKNOWN)
    return Relation(rows=origins, rest=origins)


def _join(node: Node, scope: Scope) -> FromTables:
    left = sources_of(node["left"], scope)
    right = sources_of(node["right"], scope.within(left))  # Any table may be lateral.
    keys = {fold(name): _key(name, left, right, node, scope) for name in _shared(node, left, right)}
    rows = left.whole.rows | right.whole.rows | weakened(joined(a | b for a, b in keys.values()), ROWS)
    rest = either_rest(left.whole, right.whole)
    if node["ref_type"] == "NATURAL" and rest is not None:
        rows |= weakened(left.whole.values | right.whole.values, UNKNOWN)
    fields = _merged(left.whole, right.whole, keys, node["join_type"])
    both = FromTables(Relation(fields, rows, rest), left.tables + right.tables)
    rows |= row_origins([node.get("condition"), node.get("ranking_expression")], scope.within(both))
    if node["join_type"] in ("SEMI", "ANTI"):
        return FromTables(Relation(left.whole.fields, rows, left.whole.rest), left.tables)
    return both._replace(whole=Relation(fields, rows, rest))


def _shared(node: Node, left: FromTables, right: FromTables) -> list[str]:
    if node["ref_type"] == "NATURAL":
        return [name for name in left.whole.by_name if name in right.whole.by_name]
    return list(node.get("using_columns", ()))


def _key(name: str, left: FromTables, right: FromTables, node: Node, scope: Scope) -> tuple[Origins, Origins]:
    def on(side: Relation) -> Origins:
        found = side.named(name)
        return scope.missing(name, node, side) if found is None else found

    return on(left.whole), on(right.whole)


def _merged(
    left: Relation, right: Relation, keys: dict[str, tuple[Origins, Origins]], kind: str
) -> list[Field]:
    """A shared column appears once. An outer join takes it from the side whose rows it keeps."""

    def key(field: Field) -> Field:
        ours, theirs = keys[fold(field.name)]
        origins = (NOTHING if kind == "RIGHT" else ours) | (NOTHING if kind == "LEFT" else theirs)
        return field._replace(origins=origins)

    return [
        *(key(each) if fold(each.name) in keys else each for each in left.fields),
        *(key(Field(name, NOTHING)) for name in keys if name not in left.by_name),
        *(each for each in right.fields if fold(each.name) not in keys),
    ]
