"""`export duckdb`: a database that a plain DuckDB or a BI tool opens from any folder.

It refers to local Parquet files by their full paths, and holds a copy of all else. So it needs no secret.
"""

import glob
import os
import re
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.registry import Datasets
from catalog_core.formats.registry import holds_tables
from catalog_core.lineage.dag import in_order
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.model.secrets import scrub
from catalog_core.sql.engine.inputs import register, select_from
from catalog_core.sql.engine.keys import SQL_TYPES
from catalog_core.sql.engine.query import SETTINGS
from catalog_core.sql.parser import fold, literal
from catalog_core.sql.tables import parameters
from catalog_core.storage.overlap import LocationIndex, folded
from catalog_core.util import atomic
from catalog_core.util.text import identifier

_MARK = "exported_by_catalog_core"
_SOURCE = "source of the export"
_IN_USE = re.compile(r"Could not set lock|already (attached|open)|used by another process")

Connection = duckdb.DuckDBPyConnection


class Exported(NamedTuple):
    views: list[str]
    tables: list[str]
    findings: list[Finding]
    """What was left out, and why."""

    def to_json(self) -> dict[str, object]:
        return {**self._asdict(), "findings": [each.to_json() for each in self.findings]}


def export_duckdb(datasets: Datasets, file: Path) -> Exported:
    _refuse_to_replace(datasets, file)
    with atomic.replacing(file) as temporary:
        with closing(duckdb.connect(temporary, config=SETTINGS)) as db:
            done = _write(db, datasets)
        # The old file needed its write-ahead log until now. DuckDB would replay it onto the new one.
        Path(f"{os.path.realpath(file)}.wal").unlink(missing_ok=True)
    datasets.state.flush()
    return done


def _write(db: Connection, datasets: Datasets) -> Exported:
    project, done = datasets.project, Exported([], [], [])
    views = [name for each in in_order(project) for name in each.outputs if project.datasets[name].is_view]
    names = [*(name for name, each in project.datasets.items() if each.is_stored), *views]
    taken: dict[str, str] = {}
    db.execute(f"set enable_progress_bar = false; set TimeZone = 'UTC'; create macro {_MARK}() as true")
    for handle in (each for each in map(datasets.__getitem__, names) if holds_tables(each.dataset)):
        name = handle.dataset.name
        if why := _why_left_out(handle, taken.get(fold(name))):
            done.findings.append(Finding("not-exported", f"'{name}' is left out: {why}", "warning", name))
        elif handle.dataset.is_view or handle.table().schema.rows is not None:
            kind = _create(db, datasets, handle)
            _comment(db, handle, kind)
            (done.views if kind == "view" else done.tables).append(taken.setdefault(fold(name), name))
    return done


def _refuse_to_replace(datasets: Datasets, file: Path) -> None:
    project, hint = datasets.project, "name another file"
    if owners := LocationIndex(project.root, project.datasets.values()).stored_at(
        folded(os.path.realpath(file))
    ):
        raise error("output-on-source", f"'{file}' is where '{owners[0].name}' is stored", hint=hint)
    if not file.exists() or not file.stat().st_size:
        return
    try:
        with closing(duckdb.connect(config=SETTINGS)) as db:
            db.execute(f"attach {literal(str(file))} as old (type duckdb, read_only); select old.{_MARK}()")
    except duckdb.Error as failure:
        if _IN_USE.search(str(failure)):
            raise error(
                "io-error", f"'{file}' is open for writing elsewhere", hint="close it there"
            ) from None
        raise error(
            "foreign-output", f"'{file}' is there already, and is no earlier export", hint=hint
        ) from None


def _why_left_out(handle: DatasetHandle, same_name: str | None) -> str | None:
    if same_name:
        return f"DuckDB cannot tell its name from '{same_name}'"
    if handle.dataset.unresolved:
        return "; ".join(handle.dataset.unresolved)
    if handle.dataset.is_kedro_managed or not handle.exists():
        return "it has no data"
    schema = None if handle.dataset.is_view else handle.table().schema
    return "it has no columns" if schema and schema.rows is not None and not handle.reader().names else None


def _create(db: Connection, datasets: Datasets, handle: DatasetHandle) -> str:
    """A view where that gives just our columns and types, and else a table."""
    name, failures = identifier(handle.dataset.name), list[Exception]()
    query = datasets.project.producer(handle.dataset.name) if handle.dataset.is_view else None
    if query and query.sql and scrub(query.sql) == query.sql and not parameters(query.sql):
        with suppress(duckdb.Error):
            db.execute(f"create view {name} as {query.sql}")
            return "view"
    with ExitStack() as end:
        register(db, {_SOURCE: handle.query_input()}, failures, end)
        end.callback(db.unregister, _SOURCE)
        copy = f"from {identifier(_SOURCE)}"
        try:
            select = None if handle.dataset.is_view else _over_files(db, handle)
            is_view = select is not None and _shape(db, select) == _shape(db, copy)
            db.execute(f"create view {name} as {select}" if is_view else f"create table {name} as {copy}")
        except duckdb.Error as failure:
            if failures and isinstance(failures[0], CatalogError):
                raise failures[0] from None
            message = f"'{handle.dataset.name}' cannot be exported"
            raise error("sql-error", message, dataset=handle.dataset.name, cells=(str(failure),)) from None
    return "view" if is_view else "table"


def _over_files(db: Connection, handle: DatasetHandle) -> str | None:
    """A glob, where it means just the dataset's files, lets the view follow later builds."""
    if handle.dataset.format != "parquet" or (files := handle.reader().native_files()) is None:
        return None
    dataset, location = handle.dataset, os.path.realpath(handle.root / handle.location())
    parts = re.split(rf"\{{({'|'.join(map(re.escape, dataset.partitioning.columns)) or '/'})\}}", location)
    pattern = "*".join(map(glob.escape, parts[::2]))
    is_plain = all(kind in ("integer", "float") for kind in dataset.key_types.values()) or all(
        list(each.values)
        == [file.key[dataset.partitioning.columns.index(each.name)] for file in handle.table().files]
        for each in files.reader.key_values
        if each.name in dataset.partitioning.columns
    )
    is_apart = all("/" in each for each in parts[2:-1:2])
    if not (
        dataset.partitioning
        and is_plain
        and is_apart
        and sorted(glob.glob(pattern)) == sorted(map(os.path.realpath, files.paths))
    ):
        return select_from(db, files)
    regex = literal("([^/]+)".join(map(re.escape, parts[::2])))
    keys = [
        f"regexp_extract(filename, {regex}, {parts[1::2].index(each.name) + 1})::{SQL_TYPES[each.type]}"
        f" as {identifier(each.name)}"
        for each in files.reader.key_values
    ]
    scan = f"read_parquet({literal(pattern)}, hive_partitioning = false, union_by_name = true)"
    is_hidden = any(fold(each.name) == "filename" for each in handle.table().schema.columns)
    return select_from(db, files) if is_hidden else f"select {', '.join(['*', *keys])} from {scan}"


def _shape(db: Connection, select: str) -> list[tuple[str, str]]:
    return [row[:2] for row in db.execute(f"describe {select}").fetchall()]


def _comment(db: Connection, handle: DatasetHandle, kind: str) -> None:
    dataset, name = handle.dataset, identifier(handle.dataset.name)
    described = [each for each in dataset.columns if each.description]
    present = {column for column, _ in _shape(db, f"from {name}")} if described else ()
    subjects = {f"{kind} {name}": dataset.description}
    subjects |= {
        f"column {name}.{identifier(each.name)}": each.description
        for each in described
        if each.name in present
    }
    for subject, text in subjects.items():
        if text:
            db.execute(f"comment on {subject} is {literal(scrub(text).replace(chr(0), ''))}")
