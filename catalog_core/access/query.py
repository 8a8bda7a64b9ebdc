"""Finding the datasets that a query names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from catalog_core.formats.storage import open_storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error
from catalog_core.sql.engine_inputs import Input, ParquetFiles
from catalog_core.sql.sandbox import fold
from catalog_core.sql.tables import SqlError, match_name, tables

if TYPE_CHECKING:
    from catalog_core.access.data import Data


def tables_for(data: Data, sql: str) -> dict[str, Input]:
    """What the engine is to read, under each name as the query spells it."""
    try:
        names = [each.name for each in tables(sql)]
    except SqlError as fault:
        where = f" (line {fault.line}, column {fault.col})" if fault.rule == "sql-syntax" else ""
        raise error(fault.rule, fault.message + where) from None
    datasets = _datasets(data, names)
    return {name: _plain_parquet(data, each) or data.table(each.name) for name, each in datasets.items()}


def _datasets(data: Data, names: list[str]) -> dict[str, Dataset]:
    spellings: dict[str, tuple[str, Dataset]] = {}
    unknown = []
    for name in names:
        try:
            dataset = data.dataset(match_name(name, data.project.datasets) or name)
        except CatalogError as refusal:
            unknown += refusal.findings
        else:
            spellings.setdefault(f"{fold(name)} {dataset.name}", (name, dataset))
    if unknown:
        raise CatalogError(*unknown)
    return dict(spellings.values())


def _plain_parquet(data: Data, dataset: Dataset) -> ParquetFiles | None:
    """One local file that is read just as it is needs no observing, which spares importing Arrow."""
    as_it_is = not (dataset.placeholder or dataset.load_args or any(each.type for each in dataset.columns))
    if dataset.format != "parquet" or not as_it_is or dataset.name in data.values:
        return None
    storage = open_storage(dataset, data.project.root)
    parts = storage.parts()
    path = storage.source(parts[0]).path if len(parts) == 1 and not parts[0].partition else None
    return ParquetFiles([path]) if path else None
