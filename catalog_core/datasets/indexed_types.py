"""Reading a few partitions of a dataset that was never read here, with the types that the index has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from catalog_core.datasets.schema import InferredTable, SchemaInferrer
from catalog_core.inference.options import ReadColumn
from catalog_core.model.findings import CatalogError
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.storage.base import DataFile, Storage

# The index does not say how wide a number is or how fine a time. No other partition can widen these.
_WIDEST = {"bool", "int64", "double", "date32[day]", "string", "large_string"}


def as_indexed(
    storage: Storage,
    files: Sequence[DataFile],
    indexed: Profile,
    used: Callable[[list[str]], list[str]] = list,
) -> InferredTable | None:
    """These files, if they and the index settle how each of the columns that are `used` is read."""
    known = indexed if indexed.written else _without_notation(indexed)
    try:
        table = SchemaInferrer(None).infer(storage, files, known)
    except CatalogError:
        return None
    schema, names = table.schema, [each.name for each in indexed.columns]
    own = {each.name: each for each in schema.columns}
    if table.findings or schema.rows is None or schema.written != indexed.written or own.keys() - names:
        return None
    if schema.decimal not in (None, indexed.decimal) or used(list(own)) != used(names):
        return None
    wanted = set(used(names))
    columns = (each for each in indexed.columns if each.name in wanted)
    return table if all(_is_determined(own[each.name], each, schema.written) for each in columns) else None


def _without_notation(indexed: Profile) -> Profile:
    """Partitions may differ in their decimal marks and date orders, so these must show their own."""
    columns = tuple(each._replace(dayfirst=None) for each in indexed.columns)
    return replace(indexed, columns=columns, decimal=None)


def _is_determined(column: ReadColumn, indexed: ColumnProfile, is_written: bool) -> bool:
    from catalog_core.inference.arrow_types import arrow_type

    if column.type != indexed.type or column.dayfirst not in (None, indexed.dayfirst):
        return False
    return is_written or column.type == "empty" or str(arrow_type(column)) in _WIDEST
