"""Holding data to its contract before it replaces anything."""

from dataclasses import replace

from catalog_core.access.write import Pending
from catalog_core.check.contracts import check_rows
from catalog_core.check.ignoring import is_ignored
from catalog_core.model.finding import Finding
from catalog_core.model.project import Project


def broken_contracts(pending: Pending, project: Project) -> list[Finding]:
    """What is wrong with data that is written aside. No finding points into that file, as it is to go."""
    dataset = pending.dataset
    if not (dataset.columns or dataset.primary_key) or (observation := pending.observe()) is None:
        return []
    if observation.profile.rows is None:
        return []
    found = check_rows(dataset, observation.reader(pending.key))
    return [_about_new_data(each, pending) for each in found if not is_ignored(each, project)]


def _about_new_data(finding: Finding, pending: Pending) -> Finding:
    dataset = pending.dataset
    column = next((each for each in dataset.columns if each.name == finding.column), None)
    what = f"'{dataset.name}'" if pending.key is None else f"member '{pending.key}' of '{dataset.name}'"
    line = f", first on line {finding.line}" if finding.in_data and finding.line else ""
    message = f"{what} was not written: {finding.message}{line}"
    return replace(finding, message=message, place=(column and column.place) or dataset.place, in_data=False)
