"""Finding the datasets that a query names."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding, error
from catalog_core.model.quoting import identifier
from catalog_core.sql.engine_inputs import Input, ParquetFiles
from catalog_core.sql.sandbox import fold
from catalog_core.sql.tables import SqlError, match_name, parameters, tables

if TYPE_CHECKING:
    from catalog_core.access.data import Data


def tables_for(data: Data, sql: str) -> dict[str, Input]:
    """What the engine is to read, under each name as the query spells it."""
    with _parsing():
        names = [each.name for each in tables(sql)]
    datasets = _datasets(data, names)
    return {name: _input(data, each) for name, each in datasets.items()}


def parameters_of(sql: str) -> set[str]:
    with _parsing():
        return parameters(sql)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except SqlError as fault:
        where = f" (line {fault.line}, column {fault.col})" if fault.rule == "sql-syntax" else ""
        raise error(fault.rule, fault.message + where) from None


def _datasets(data: Data, names: list[str]) -> dict[str, Dataset]:
    spellings: dict[str, tuple[str, Dataset]] = {}
    unknown: list[Finding] = []
    for name in names:
        try:
            dataset = data.dataset(match_name(name, data.project.datasets) or name)
        except CatalogError as refusal:
            unknown += (_with_quotes(each, name, data.project.datasets) for each in refusal.findings)
        else:
            spellings.setdefault(f"{fold(name)} {dataset.name}", (name, dataset))
    if unknown:
        raise CatalogError(*unknown)
    return dict(spellings.values())


def _with_quotes(unknown: Finding, name: str, declared: Iterable[str]) -> Finding:
    """The query may hold a longer name, which SQL has cut at a space or a dash."""
    longer = next((each for each in declared if re.match(rf"{re.escape(name)}[^\w.]", each, re.I)), None)
    return replace(unknown, hint=f"write such a name in quotes: {identifier(longer)}") if longer else unknown


def _input(data: Data, dataset: Dataset) -> Input:
    """Plain local Parquet goes to DuckDB without a reader, which spares importing Arrow."""
    if dataset.format != "parquet" or dataset.placeholder or dataset.name in data.values:
        return data.table(dataset.name)
    found = data.read(dataset.name)
    if "pyarrow" in sys.modules:  # Then a reader is as quick, and lets a small query share an instance.
        return found.reader()
    paths = [path for part in found.parts if (path := found.storage.source(part).path)]
    if paths and found.plan.uniform and all(column.type != "other" for column in found.profile.columns):
        return ParquetFiles(paths)
    return found.reader()
