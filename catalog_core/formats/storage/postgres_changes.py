"""Giving a PostgreSQL table new columns in place, so that its views, grants and indexes stay."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from catalog_core.formats.storage.postgres_types import Column, declared_type
from catalog_core.model.quoting import identifier


def definition(field: pa.Field) -> str:
    return f"{identifier(field.name)} {declared_type(field.type)}"


def changes(before: Sequence[Column], schema: pa.Schema) -> Iterator[str]:
    """Clauses of `alter table`, for a table that holds no rows."""
    kept = _kept(before, schema.names)
    yield from (f"drop column {identifier(each.name)}" for each in before if each.name not in kept)
    for field in schema:
        if field.name not in kept:
            yield f"add column {definition(field)}"
        elif not _holds(kept[field.name], field.type):
            yield f"alter column {identifier(field.name)} type {declared_type(field.type)} using null"


def _kept(before: Sequence[Column], names: list[str]) -> dict[str, Column]:
    """A column can only be added last, so one out of order is made anew, unless something needs it."""
    remaining = iter(before)
    found = (next((each for each in remaining if each.name == name), None) for name in names)
    in_order = {each.name: each for each in found if each}
    staying = {each.name: each for each in before if each.name in names}
    return (
        staying
        if any(each.depended_on for name, each in staying.items() if name not in in_order)
        else in_order
    )


def _holds(column: Column, kind: pa.DataType) -> bool:
    """Whether the column can stay as its owner declared it. The server refuses a value that does not fit."""
    if column.declared == declared_type(kind) or pa.types.is_null(kind):
        return True
    if column.kind is None:
        return bool(pa.types.is_decimal(kind))
    if column.depended_on and pa.types.is_integer(kind):
        return bool(pa.types.is_integer(column.kind))
    if column.depended_on and pa.types.is_decimal(kind):
        return bool(pa.types.is_decimal(column.kind) and column.kind.scale >= kind.scale)
    return bool(pa.types.is_string(kind) and column.kind == kind)
