"""The columns of a dataset that keeps its old rows: one may be added or widened, but not lost or narrowed."""

from collections.abc import Callable

import pyarrow as pa

from catalog_core.datasets.spool import Spool
from catalog_core.formats.arrays import type_name
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.types import widens
from catalog_core.model.write_modes import lost_columns, retyped_column

_CANNOT = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def evolved(
    dataset: Dataset, before: pa.Schema, old: Callable[[], Spool], given: pa.Schema, result: Spool
) -> pa.Schema:
    """The columns `before`, then the new ones among those `given`. Old rows are read only if need be."""
    if lost := list(lost_columns(dataset, before.names, given.names)):
        raise CatalogError(*lost)
    kinds = dict(zip(before.names, before.types, strict=True))
    for field in given:
        was = kinds.setdefault(field.name, field.type)
        if was == field.type or (not pa.types.is_null(was) and _fits(result, field, was)):
            continue
        wider = _wider(was, field.type)
        if wider is None and old().has_values(field.name):
            raise _retyped(dataset, field, was)
        kinds[field.name] = field.type if wider is None else wider
    return pa.schema(kinds.items())


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """With these columns and types. One that it lacks is null."""
    names, columns = set(batch.schema.names), []
    for field in schema:
        try:
            columns.append(
                _cast(batch[field.name] if field.name in names else pa.nulls(len(batch)), field.type)
            )
        except _CANNOT:  # Its text would quote the value.
            message = f"column '{field.name}' holds a value that the type {field.type} cannot hold exactly"
            raise error("wrong-type", message, column=field.name, hint="round or cast it") from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if pa.types.is_decimal(values.type) and pa.types.is_floating(kind):
        values = values.cast(pa.string())  # Arrow's direct cast can miss the nearest float.
    return values.cast(kind)


def _fits(result: Spool, field: pa.Field, kind: pa.DataType) -> bool:
    """Whether the old type can stay. That pandas turns integers with gaps into floats changes nothing."""
    if field.name not in result.schema.names:
        return False
    sorts = (_sort(kind), _sort(field.type))
    if sorts[0] != sorts[1] and sorts != ("integer", "float"):
        return not result.has_values(field.name)
    try:
        return all(_cast(_cast(each, kind), each.type).equals(each) for each in result.column(field.name))
    except _CANNOT:
        return False


def _wider(before: pa.DataType, after: pa.DataType) -> pa.DataType | None:
    if not widens(_sort(before), _sort(after)):
        return None
    if pa.types.is_floating(after):
        return pa.float64()
    if pa.types.is_timestamp(after):
        return pa.timestamp(after.unit, getattr(before, "tz", None))
    plain = (each.value_type if pa.types.is_dictionary(each) else each for each in (before, after))
    try:
        return pa.unify_schemas([pa.schema([("", each)]) for each in plain], promote_options="permissive")[
            0
        ].type
    except _CANNOT:
        return None


def _sort(kind: pa.DataType) -> str:
    return "datetime with a zone" if getattr(kind, "tz", None) else type_name(kind)


def _retyped(dataset: Dataset, field: pa.Field, was: pa.DataType) -> CatalogError:
    sorts = (_sort(was), _sort(field.type))
    before, after = sorts if sorts[0] != sorts[1] else (str(was), str(field.type))
    return CatalogError(retyped_column(dataset, field.name, before, after))
