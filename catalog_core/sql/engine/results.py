"""Giving a query's result columns that every format and library holds exactly."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from catalog_core.util.text import identifier

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyRelation


# A sum of integers is a HUGEINT, which Parquet and pandas would round. As a BIGINT it is exact or an error.
_STAND_INS = {"hugeint": "BIGINT", "uhugeint": "UBIGINT", "bignum": "BIGINT"}
_AS_TEXT = ("enum", "uuid", "bit", "union", "time with time zone")


def portable(relation: DuckDBPyRelation) -> DuckDBPyRelation:
    """With distinct names, and without the types that only DuckDB has."""
    names, kinds = list(distinct(relation.columns)), [_portable(kind) for kind in relation.types]
    if names == relation.columns and not any(kinds):
        return relation
    columns = (
        f"#{number}{f'::{kind}' if kind else ''} as {identifier(name)}"
        for number, (name, kind) in enumerate(zip(names, kinds, strict=True), 1)
    )
    return relation.project(", ".join(columns))


def distinct(names: list[str]) -> Iterator[str]:
    """A repeated name gets a number, as DuckDB gives it in a table."""
    taken: set[str] = set()
    for name in names:
        fresh, number = name, 0
        while fresh.lower() in taken:
            fresh = f"{name}_{(number := number + 1)}"
        taken.add(fresh.lower())
        yield fresh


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
    return any(kind.id == "interval" for kind in relation.types)


def arrow_batches(relation: DuckDBPyRelation, size: int) -> pa.RecordBatchReader:
    """Intervals come as durations, since neither Parquet nor pandas takes Arrow's own interval."""
    if not has_intervals(relation):
        return relation.to_arrow_reader(size)
    import pyarrow as pa

    spans = [
        name for name, kind in zip(relation.columns, relation.types, strict=True) if kind.id == "interval"
    ]
    counted = ", ".join(f"epoch_us({name}) as {name}" for name in map(identifier, spans))
    batches = relation.project(f"* replace ({counted})").to_arrow_reader(size)
    fields = [each.with_type(pa.duration("us")) if each.name in spans else each for each in batches.schema]
    return batches.cast(pa.schema(fields))
