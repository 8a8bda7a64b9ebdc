"""`query`: SQL over the datasets that it names."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from catalog_core.datasets.handle import DatasetHandle, Datasets
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.sql.engine.inputs import Input, ParquetFiles
from catalog_core.sql.engine.query import Query, shared_engine
from catalog_core.sql.parser import SqlError, fold
from catalog_core.sql.tables import match_name, parameters, tables
from catalog_core.util.text import identifier


def select(datasets: Datasets, sql: str, params: Mapping[str, Any] | None = None) -> Query:
    if not isinstance(params, Mapping | None):
        raise error("bad-argument", "`params` is a mapping by name", hint="write `$name` in the query")
    with _parsing():
        names = [each.name for each in tables(sql)]
    inputs = {name: _input(datasets, handle) for name, handle in _handles(datasets, names).items()}
    return shared_engine(datasets.state.folder).query(sql, inputs, params)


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


def _handles(datasets: Datasets, names: list[str]) -> dict[str, DatasetHandle]:
    """Under each name as the query spells it."""
    found: dict[str, tuple[str, DatasetHandle]] = {}
    unknown: list[Finding] = []
    for name in names:
        try:
            handle = datasets[match_name(name, datasets.project.datasets) or name]
        except CatalogError as failure:
            unknown += (_with_quotes(each, name, datasets.project.datasets) for each in failure.findings)
        else:
            found.setdefault(f"{fold(name)} {handle.dataset.name}", (name, handle))
    if unknown:
        raise CatalogError(*unknown)
    return dict(found.values())


def _with_quotes(unknown: Finding, name: str, declared: Iterable[str]) -> Finding:
    """The query may hold a longer name, which SQL has cut at a space or a dash."""
    longer = next((each for each in declared if re.match(rf"{re.escape(name)}[^\w.]", each, re.I)), None)
    return replace(unknown, hint=f"write such a name in quotes: {identifier(longer)}") if longer else unknown


def _input(datasets: Datasets, handle: DatasetHandle) -> Input:
    """Plain local Parquet goes to DuckDB without a reader, which saves importing Arrow."""
    dataset = datasets.for_reading(handle.dataset.name).dataset
    is_plain = (
        dataset.format == "parquet" and not dataset.partitioning and dataset.name not in datasets.values
    )
    # Once Arrow is imported a reader is as quick, and lets a small query share an instance.
    if is_plain and "pyarrow" not in sys.modules:
        table = handle.table()
        paths = [path for file in table.files if (path := table.storage.source(file).path)]
        if paths and table.schema.uniform and all(column.type != "other" for column in table.schema.columns):
            return ParquetFiles(paths)
    return handle.query_input()
