"""`query`: SQL over the datasets that it names."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.datasets.indexed_types import as_indexed
from catalog_core.datasets.key_columns import folder_value, is_plain, key_columns
from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.schema import InferredTable
from catalog_core.formats.registry import holds_tables
from catalog_core.inference.options import ReadColumn, ReadSchema
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.model.project import Project, Transform
from catalog_core.sql.engine.inputs import Input
from catalog_core.sql.engine.pruning import needed_files
from catalog_core.sql.engine.query import Query, shared_engine
from catalog_core.sql.parser import SqlError, fold
from catalog_core.sql.pruning import columns_used
from catalog_core.sql.tables import match_name, tables
from catalog_core.sql.text import tokens
from catalog_core.util.text import identifier


def select(datasets: Datasets, sql: str, params: Mapping[str, Any] | None = None) -> Query:
    if not isinstance(params, Mapping | None):
        raise error("bad-argument", "`params` is a mapping by name", hint="write `$name` in the query")
    if about := _about_a_query(datasets, sql, params):
        return about
    sql, params = _completed(datasets.project, sql, params or {})
    with _parsing():
        names = [each.name for each in tables(sql)]
    handles, params, now = _handles(datasets, names), params or {}, time.time()
    engine = shared_engine(datasets.state.folder)
    # Importing Arrow takes longer than a new instance, but lets all small queries share one.
    if spares_arrow := "pyarrow" not in sys.modules and engine.is_new:
        engine.warm_up()
    few = {name: found for name, each in handles.items() if (found := _needed(each, name, sql, params, now))}
    inputs = {name: few.get(name) or _input(datasets, each) for name, each in handles.items()}
    if few:
        with suppress(CatalogError):  # It may name a column that is newer than the index.
            query = Query(engine, sql, inputs, dict(params), now=now)
            query.schema()
            return query
        inputs |= {name: _input(datasets, handles[name]) for name in few}
    return Query(engine, sql, inputs, params, spares_arrow=spares_arrow)


def _about_a_query(datasets: Datasets, sql: str, params: Mapping[str, Any] | None) -> Query | None:
    """`show tables` and `explain`, which are no queries to DuckDB. A plan has a row for each line."""
    words = list(islice(tokens(sql), 4))
    start, engine = (
        [each.text.lower() for each in words if each.text != ";"],
        shared_engine(datasets.state.folder),
    )
    if start in (["show", "tables"], ["show", "all", "tables"]):
        names = [name for name, each in datasets.project.datasets.items() if holds_tables(each)]
        return engine.query("select unnest($names::varchar[]) as name", {}, {"names": sorted(names)})
    if start[:1] != ["explain"]:
        return None
    last = words[1] if start[1:2] in (["analyze"], ["analyse"]) else words[0]
    lines = select(datasets, " " * last.end + sql[last.end :], params).plan(analyze=last is not words[0])
    return engine.query("select unnest($lines::varchar[]) as plan", {}, {"lines": lines})


def _completed(project: Project, sql: str, params: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """With the project's macros, params and views."""
    if project.macros:
        from catalog_core.sql.macros import expand
        from catalog_core.sql.text import SqlText

        sql = expand(SqlText(sql), project.macros).sql
    own = {name.lower() for name in params}
    params = {
        **{name: each for name, each in project.params.items() if str(name).lower() not in own},
        **params,
    }
    with _parsing():
        names = tuple(match_name(each.name, project.datasets) or each.name for each in tables(sql))
    if not any(name in project.datasets and project.datasets[name].is_view for name in names):
        return sql, params
    from catalog_core.sql.views import inlined

    query = inlined(project, Transform("query", names, sql=sql, params=params))
    return query.sql or "", query.params


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except SqlError as fault:
        where = f" (line {fault.line}, column {fault.col})" if fault.rule == "sql-syntax" else ""
        raise error(fault.rule, fault.message + where, hint=fault.hint) from None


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
    return datasets.for_reading(handle.dataset.name).query_input()


def _needed(
    handle: DatasetHandle, name: str, sql: str, params: Mapping[str, Any], now: float
) -> Input | None:
    """The few files that the query needs, where inferring the types would open all for the first time."""
    dataset = handle.dataset
    if not (dataset.partitioning or dataset.format == "parquet") or not (indexed := handle.indexed_instead()):
        return None
    files = [file for key in sorted(handle.partitions) for file in handle.partitions[key]]
    columns = tuple(ReadColumn(each.name, each.type, 0) for each in indexed.columns)
    folders = [
        each.name
        for each in columns
        if any(texts := [folder_value(file, each.name) for file in files]) and is_plain(each.type, texts)
    ]
    whole = InferredTable(handle.storage, files, ReadSchema(columns, from_folders=folders))
    keys = key_columns(whole.storage, files, whole.schema, whole.placeholders)
    needed = needed_files(sql, name, keys, params, now)
    if needed is None or len(needed) > len(files) / 2:  # Then reading all costs little more, and is cached.
        return None
    chosen = [files[at] for at in needed or [0]]
    table = as_indexed(whole.storage, chosen, indexed, partial(columns_used, sql))
    if table is None or table.placeholders != whole.placeholders or {*folders} - {*table.schema.from_folders}:
        return None
    return DetachedHandle.of(table).query_input()
