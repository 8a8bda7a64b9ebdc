"""Validating new data against its contract before it replaces anything."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.contracts.contract import untestable
from catalog_core.datasets.handle import DetachedHandle
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import label
from catalog_core.util.extras import is_frame

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite


def check_staged(write: StagedWrite, ignore: Collection[str]) -> list[Finding]:
    """No finding points into the staged file, as that is to go."""
    dataset = write.dataset
    if not (dataset.columns or dataset.primary_key):
        return []
    try:
        found = [each for each in _tested(write) if each.rule not in (*ignore, *dataset.ignore)]
    except CatalogError as unreadable:
        found = unreadable.findings
    return [_about_new_data(each, write) for each in found]


def check_value(dataset: Dataset, value: Any, ignore: Collection[str]) -> list[Finding]:
    """Contracts are tested on files, so a `memory` table that has rules is written to a temporary one."""
    has_rules = untestable(dataset) or dataset.declared_types
    if not (has_rules and is_frame(value)) or hasattr(value, "read_next_batch"):  # A stream can be read once.
        return untestable(dataset)
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="catalog-") as folder:
        stored = replace(dataset, format="parquet", loader=None, location="value.parquet")
        with DetachedHandle(stored, Path(folder), {}, None).stage(value) as write:
            return check_staged(write, ignore)


def _tested(write: StagedWrite) -> list[Finding]:
    from catalog_core.contracts.evaluate import check_rows

    if (table := write.table()) is None or table.schema.rows is None:
        return untestable(write.dataset)
    return check_rows(DetachedHandle.of(table), write.dataset.partitioning.where(write.key))


def _about_new_data(finding: Finding, write: StagedWrite) -> Finding:
    dataset = write.dataset
    column = next((each for each in dataset.columns if each.name == finding.column), None)
    what = f"partition '{label(write.key)}' of '{dataset.name}'" if write.key else f"'{dataset.name}'"
    is_placed = finding.in_data and finding.line and f"line {finding.line}" not in finding.message
    message = finding.message + (f", first on line {finding.line}" if is_placed else "")
    message = f"{what} was not written: {message}" if finding.severity == "error" else message
    return replace(finding, message=message, place=(column and column.place) or dataset.place, in_data=False)
