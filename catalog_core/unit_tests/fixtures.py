"""A fixture's rows or file as a value."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from catalog_core.datasets.fixtures import TableType
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.overrides import moved_to
from catalog_core.datasets.registry import Datasets
from catalog_core.formats.registry import holds_tables
from catalog_core.inference.arrow_types import USUAL
from catalog_core.model.dataset import Column, Fixture
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory
from catalog_core.storage.base import is_remote


class Rows(NamedTuple):
    """With only the columns that the fixture has, which may be none."""

    table: pa.Table
    length: int


def read_fixture(
    project: Project, state: StateDirectory, fixture: Fixture, wanted: TableType
) -> Rows | DatasetHandle:
    """A file that holds no table is left to its handle."""
    try:
        if fixture.path is None:
            return Rows(wanted.from_rows(fixture.rows), len(fixture.rows))
        handle = _open(project, state, fixture.dataset, fixture.path, wanted)
        if not holds_tables(handle.dataset) or handle.table().schema.rows is None:
            return handle
        table = wanted.typed(handle.reader().table())
        return Rows(table, len(table))
    except CatalogError as failure:
        placed = (replace(each, place=each.place or fixture.place) for each in failure.findings)
        raise CatalogError(*placed) from None


def _open(project: Project, state: StateDirectory, name: str, path: str, wanted: TableType) -> DatasetHandle:
    """Its types are declared, so that a text file is read by them and not by what its few cells suggest."""
    if is_remote(path):
        raise error("bad-test", "a fixture must be a local file", hint="keep it in the repository")
    moved = moved_to(project, project.datasets[name], path)
    columns = (Column(column, each.name) for column, each in wanted.columns.items() if each.name in USUAL)
    dataset = replace(moved, columns=tuple(columns), write="replace", place=None, origins={})
    datasets = Datasets(replace(project, datasets={name: dataset}, transforms={}), state)
    datasets.overridden, datasets.index = (name,), {}  # Neither a cache nor the index speaks for a fixture.
    if not (handle := datasets[name]).exists():
        raise error(
            "missing-data", f"there is no file '{path}'", hint="the path starts at the project's root"
        )
    return handle
