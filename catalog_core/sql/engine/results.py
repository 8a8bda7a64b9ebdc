"""Giving a query's result columns that every format and library holds exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from catalog_core.sql.engine.errors import HAS_MONTHS
from catalog_core.sql.parser import distinct, literal
from catalog_core.util.text import identifier

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyRelation


# A sum of integers is a HUGEINT, which Parquet and pandas would round. As a BIGINT it is exact or an error.
_STAND_INS = {"hugeint": "BIGINT", "uhugeint": "UBIGINT", "bignum": "BIGINT"}
_AS_TEXT = ("enum", "uuid", "bit", "union", "time with time zone")


def portable(relation: DuckDBPyRelation) -> DuckDBPyRelation:
    """With distinct names, and without the types that only DuckDB has."""
    names, kinds = distinct(relation.columns), [_portable(kind) for kind in relation.types]
    if names == relation.columns and not any(kinds):
        return relation
    columns = (
        f"#{number}{f'::{kind}' if kind else ''} as {identifier(name)}"
        for number, (name, kind) in enumerate(zip(names, kinds, strict=True), 1)
    )
    return relation.project(", ".join(columns))


def _portable(kind: Any) -> str | None:
    """The type to cast to, or None if this one will do."""
    if kind.id in _AS_TEXT or str(kind) == "JSON":
        return "VARCHAR"
    if kind.id not in ("list", "array", "struct", "map"):
        return _STAND_INS.get(kind.id)
    children = [(name, child) for name, child in kind.children if not isinstance(child, int)]
    changed = [_portable(child) for _, child in children]
    if not any(changed):
        return None
    inner = [new or str(child) for new, (_, child) in zip(changed, children, strict=True)]
    if kind.id == "struct":
        fields = (f"{identifier(name)} {each}" for (name, _), each in zip(children, inner, strict=True))
        return f"STRUCT({', '.join(fields)})"
    return f"MAP({', '.join(inner)})" if kind.id == "map" else f"{inner[0]}[]"


def has_intervals(relation: DuckDBPyRelation) -> bool:
    return any(_has_months("#1", kind) for kind in relation.types)


def without_months(relation: DuckDBPyRelation) -> DuckDBPyRelation:
    """It fails on an interval of months, which outside DuckDB would become one of 30 days each."""
    checked = [
        f"if({test}, error({literal(HAS_MONTHS + name)}), {identifier(name)}) as {identifier(name)}"
        for name, kind in zip(relation.columns, relation.types, strict=True)
        if (test := _has_months(identifier(name), kind))
    ]
    return relation.project(f"* replace ({', '.join(checked)})") if checked else relation


def _has_months(value: str, kind: Any) -> str | None:
    """A test of the value in SQL, or None if the type holds no interval."""
    if kind.id == "interval":
        return f"(year({value}) <> 0 or month({value}) <> 0)"
    if kind.id in ("list", "array"):
        return _in_any(value, kind.children[0][1])
    if kind.id == "map":
        sides = zip((f"map_keys({value})", f"map_values({value})"), kind.children, strict=True)
        return " or ".join(filter(None, (_in_any(items, child) for items, (_, child) in sides))) or None
    if kind.id == "struct":
        fields = enumerate(kind.children, 1)
        inner = (_has_months(f"struct_extract_at({value}, {at})", child) for at, (_, child) in fields)
        return " or ".join(filter(None, inner)) or None
    return None


def _in_any(items: str, kind: Any) -> str | None:
    test = _has_months("item", kind)
    return test and f"list_bool_or(list_transform({items}, lambda item: {test}))"


def arrow_batches(relation: DuckDBPyRelation, size: int) -> pa.RecordBatchReader:
    """Intervals come as durations, since neither Parquet nor pandas takes Arrow's own interval."""
    relation = without_months(relation)
    spans = [
        name for name, kind in zip(relation.columns, relation.types, strict=True) if kind.id == "interval"
    ]
    if not spans:
        return relation.to_arrow_reader(size)
    import pyarrow as pa

    counted = ", ".join(f"epoch_us({name}) as {name}" for name in map(identifier, spans))
    batches = relation.project(f"* replace ({counted})").to_arrow_reader(size)
    fields = [each.with_type(pa.duration("us")) if each.name in spans else each for each in batches.schema]
    return batches.cast(pa.schema(fields))
