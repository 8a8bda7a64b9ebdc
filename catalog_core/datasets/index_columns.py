"""`index_col` of a CSV file. Only a pandas frame has an index; to all else these are columns."""

from typing import Any

from catalog_core.formats.csv.selection import index_columns, named
from catalog_core.model.dataset import Dataset
from catalog_core.model.partitioning import Key
from catalog_core.util.extras import kind_of


def with_index(value: Any, dataset: Dataset, key: Key) -> Any:
    if not (wanted := _wanted(value, dataset, key)):
        return value
    return value.set_index(named(wanted, list(value.columns), "index_col"))


def without_index(value: Any, dataset: Dataset, key: Key) -> Any:
    """The index as columns, where `index_col` will look for them. One that only counts rows is none."""
    wanted = _wanted(value, dataset, key)
    if not wanted or len(wanted) != value.index.nlevels:
        return value
    if type(value.index).__name__ == "RangeIndex" and value.index.name is None:
        return value
    names = [
        own if own is not None else each if isinstance(each, str) else f"column_{each + 1}"
        for own, each in zip(value.index.names, wanted, strict=True)
    ]
    if not set(names).isdisjoint(value.columns) or not value.columns.is_unique:
        return value
    placed = sorted((at, name) for at, name in zip(wanted, names, strict=True) if isinstance(at, int))
    order = [*(name for name in names if name not in dict(placed).values()), *value.columns]
    for at, name in placed:
        order.insert(at, name)
    return value.rename_axis(names).reset_index()[order]


def _wanted(value: Any, dataset: Dataset, key: Key) -> list[str | int]:
    is_ours = dataset.format == "csv" and dataset.library is None and kind_of(value) == "pandas"
    return index_columns(dataset.options_for(key)) if is_ours else []
