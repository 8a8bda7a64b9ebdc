"""A built collection with no partitions. No file has its columns, so a profile keeps them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from catalog_core.datasets.schema import InferredTable
from catalog_core.inference.options import ReadColumn, ReadSchema
from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.storage.base import Storage
from catalog_core.util.extras import kind_of

if TYPE_CHECKING:
    import pyarrow as pa

_NESTED = ("list", "struct", "other")


def empty_profile(dataset: Dataset, result: Any) -> Profile:
    """From a query or a frame with no rows. A number's detail is its width, a nested column's its type."""
    from catalog_core.datasets.to_arrow import as_table, declared_schema
    from catalog_core.formats.arrays import type_name
    from catalog_core.formats.registry import keeps_types
    from catalog_core.inference.arrow_types import OTHER_WIDTHS, detail_of, serialized

    def column(field: pa.Field) -> ColumnProfile:
        kind = type_name(field.type)
        detail = (serialized if kind in _NESTED else detail_of)(field.type)
        if keeps_types(dataset) and field.type in OTHER_WIDTHS.values():
            detail = str(field.type)
        return ColumnProfile(field.name, kind, 0, detail=detail)

    schema = declared_schema(
        dataset, result.schema() if kind_of(result) == "query" else as_table(result).schema
    )
    own = (each for each in schema if each.name not in dataset.partitioning.columns)
    return Profile(0, tuple(map(column, own)), members=0, written=True)


def empty_table(storage: Storage, profile: Profile) -> InferredTable:
    columns = tuple(
        ReadColumn(name, kind, 0, None, detail, [detail] if detail and kind in _NESTED else ())
        for name, kind, detail in ((each.name, each.type, each.detail) for each in profile.columns)
    )
    return InferredTable(storage, [], ReadSchema(columns, (), written=True), cached=True)
