"""PIVOT and UNPIVOT."""

from collections.abc import Iterator
from itertools import product
from math import prod

from catalog_core.sql.analysis.binder import default_name
from catalog_core.sql.analysis.expressions import expanded, origins_of, row_origins
from catalog_core.sql.analysis.result import NOTHING, ROWS, UNKNOWN, Origins
from catalog_core.sql.analysis.scope import MOST_COLUMNS, Field, Relation, Scope, joined, weakened
from catalog_core.sql.parser import Node, descendants, fold


def pivoted(node: Node, scope: Scope) -> Relation:
    """`scope` holds the table that is pivoted."""
    return _unpivot(node, scope) if "unpivot_names" in node else _pivot(node, scope)


def _pivot(node: Node, scope: Scope) -> Relation:
    source = scope.sources.whole
    on = [each for pivot in node["pivots"] for each in pivot.get("pivot_expressions", ())]
    aggregates = node.get("aggregates", [])
    if "groups" in node:
        groups, rest = [_group(name, node, scope) for name in node["groups"]], None
    else:
        groups, rest = _unmentioned(source, [*on, *aggregates]), source.rest
    rows = source.rows | weakened(Relation(groups, rest=rest).values, ROWS)
    chosen = row_origins(on, scope)
    values = [origins_of(each, scope) | chosen for each in aggregates] or [chosen]
    if (labels := _labels(node["pivots"])) is None:
        lists = (each for pivot in node["pivots"] for each in pivot.get("entries", ()))
        queries = row_origins(
            (each for one in lists for each in descendants(one) if "subquery" in each), scope
        )
        return Relation(groups, rows, weakened(joined([*values, queries, rest or NOTHING]), UNKNOWN))
    suffixes = [_suffix(each, len(aggregates)) for each in aggregates] or [""]
    cells = [Field(a + b, origins) for a in labels for b, origins in zip(suffixes, values, strict=True)]
    return Relation([*groups, *cells], rows, rest)


def _group(name: str, node: Node, scope: Scope) -> Field:
    same = scope.sources.whole.by_name.get(fold(name))
    return same[0] if same else Field(name, scope.column([name], node["source"]))


def _labels(pivots: list[Node]) -> list[str] | None:
    """How the new columns' names start; None if they depend on the data."""
    lists = [[_label(entry) for entry in pivot.get("entries", ())] for pivot in pivots]
    if not all(each and None not in each for each in lists) or prod(map(len, lists)) > MOST_COLUMNS:
        return None
    return ["_".join(map(str, parts)) for parts in product(*lists)]


def _label(entry: Node) -> str | None:
    if "alias" in entry:
        return str(entry["alias"])
    if "values" in entry:
        return "_".join(str(each.get("value", "NULL")) for each in entry["values"])
    parts = _parts(entry["star_expr"])
    if not all("literal" in each for each in parts):
        return None
    return "_".join(each["literal"].get("text", "NULL") for each in parts)


def _suffix(aggregate: Node, count: int) -> str:
    if "alias" in aggregate:
        return f"_{aggregate['alias']}"
    return f"_{default_name(aggregate)}" if count > 1 else ""


def _unpivot(node: Node, scope: Scope) -> Relation:
    source, (pivot,) = scope.sources.whole, node["pivots"]
    stacks: list[Origins] = [NOTHING for _ in node["unpivot_names"]]
    taken: set[str] = set()
    for at, origins, names in _stacked(pivot["entries"], scope):
        stacks[at % len(stacks)] |= origins
        taken |= names
    # A row whose value is null is left out.
    rows = source.rows | (NOTHING if node.get("include_nulls") else weakened(joined(stacks), ROWS))
    fields = [
        *(each for each in source.fields if fold(each.name) not in taken),
        *(Field(name, NOTHING) for name in pivot["unpivot_names"]),
        *map(Field, node["unpivot_names"], stacks),
    ]
    return Relation(fields, rows, source.rest)


def _stacked(entries: list[Node], scope: Scope) -> Iterator[tuple[int, Origins, set[str]]]:
    """What goes into which value column, and the folded names of the columns that it uses up."""
    for entry in entries:
        quoted = [
            {"class": "CONSTANT", "literal": {"text": each["value"]}} for each in entry.get("values", ())
        ]
        for at, part in enumerate(quoted or _parts(entry["star_expr"])):
            if name := part.get("literal", {}).get("text"):
                yield at, scope.column([name], part), {fold(name)}
            elif many := expanded({**part, "alias": None}, scope, origins_of):
                yield at, many.values, set(many.by_name)
            else:
                yield at, origins_of(part, scope), _mentioned([part])


def _parts(entry: Node) -> list[Node]:
    return (
        [each["expression"] for each in entry["arguments"]]
        if entry.get("function_name") == "row"
        else [entry]
    )


def _unmentioned(source: Relation, expressions: list[Node]) -> list[Field]:
    names = _mentioned(expressions)
    return [each for each in source.fields if fold(each.name) not in names]


def _mentioned(expressions: list[Node]) -> set[str]:
    nodes = (each for expression in expressions for each in descendants(expression))
    return {fold(each["column_names"][-1]) for each in nodes if "column_names" in each}
