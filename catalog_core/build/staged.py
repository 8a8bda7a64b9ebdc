"""Holding data to its contract before it replaces anything."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from catalog_core.access.frames import is_frame
from catalog_core.access.write import Pending, staging
from catalog_core.build.settings import declared_types
from catalog_core.check.contracts import check_rows, untestable
from catalog_core.check.ignoring import is_ignored
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.project import Project


def broken_contracts(pending: Pending, project: Project) -> list[Finding]:
    """What is wrong with data that is written aside. No finding points into that file, as it is to go."""
    if not (pending.dataset.columns or pending.dataset.primary_key):
        return []
    try:
        found = [each for each in _tested(pending) if not is_ignored(each, project)]
    except CatalogError as unreadable:
        found = unreadable.findings
    return [_about_new_data(each, pending) for each in found]


def broken_in_memory(dataset: Dataset, value: Any, project: Project) -> list[Finding]:
    """Contracts are tested on files, so a `memory` table that has rules is written to a temporary one."""
    has_rules = untestable(dataset) or declared_types(dataset)
    if not (has_rules and is_frame(value)) or hasattr(value, "read_next_batch"):  # A stream can be read once.
        return untestable(dataset)
    with TemporaryDirectory(prefix="catalog-") as folder:
        stored = replace(dataset, format="parquet", loader=None, location="value.parquet")
        with staging(stored, Path(folder), value) as pending:
            return broken_contracts(pending, project)


def _tested(pending: Pending) -> list[Finding]:
    observation = pending.observe()
    if observation is None or observation.profile.rows is None:
        return untestable(pending.dataset)
    return check_rows(pending.dataset, observation.reader(pending.key))


def _about_new_data(finding: Finding, pending: Pending) -> Finding:
    dataset = pending.dataset
    column = next((each for each in dataset.columns if each.name == finding.column), None)
    what = f"'{dataset.name}'" if pending.key is None else f"member '{pending.key}' of '{dataset.name}'"
    is_placed = finding.in_data and finding.line and f"line {finding.line}" not in finding.message
    message = finding.message + (f", first on line {finding.line}" if is_placed else "")
    message = f"{what} was not written: {message}" if finding.severity == "error" else message
    return replace(finding, message=message, place=(column and column.place) or dataset.place, in_data=False)
