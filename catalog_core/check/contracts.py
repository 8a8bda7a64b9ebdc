"""Holding data to what its entry declares. Nothing heavy is imported until there is a contract to test."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from catalog_core.model.dataset import Dataset
from catalog_core.model.drift import drift
from catalog_core.model.finding import Finding
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.wording import listed

if TYPE_CHECKING:
    from catalog_core.access.data import Data
    from catalog_core.scan.reader import Reader
    from catalog_core.sql.engine import Engine


def has_contract(dataset: Dataset) -> bool:
    """Whether anything is declared that the data could break. To name a column is to say that it exists."""
    return bool(dataset.columns or dataset.primary_key or dataset.checks)


def spans_datasets(dataset: Dataset) -> bool:
    """Whether there is a contract that one file cannot settle: one on other datasets, or on all members."""
    is_keyed = bool(dataset.primary_key) or any(column.unique for column in dataset.columns)
    return bool(dataset.checks or named_by(dataset)) or (is_keyed and dataset.placeholder is not None)


def named_by(dataset: Dataset) -> list[str]:
    """The datasets that its `references` and `checks` read."""
    referenced = (column.references[0] for column in dataset.columns if column.references)
    return list(dict.fromkeys([*referenced, *(name for check in dataset.checks for name in check.inputs)]))


def absent_members(dataset: Dataset, keys: Iterable[str], present: Iterable[str | None]) -> list[Finding]:
    """A warning if a source lists keys that have no file."""
    have = set(present)
    if not (absent := [key for key in keys if key not in have]):
        return []
    message = f"'{dataset.name}' has no file for {listed(absent)} among its `keys`"
    return [Finding("missing-member", message, "warning", dataset.name, place=dataset.place)]


def drift_findings(
    dataset: Dataset, before: Profile, now: Profile, hint: str, *, may_grow: bool = False
) -> Iterator[Finding]:
    """How the data's columns differ from the index. With `may_grow`, a new one is only a warning."""
    declared = {column.name: column for column in dataset.columns}
    for change in drift(before, now):
        column = declared.get(change.column)
        message = f"the data of '{dataset.name}' differs from the index: {change}"
        about = (dataset.name, change.column, column.place if column else dataset.place, hint)
        if change.change == "added" and may_grow:
            yield Finding("new-column", message, "warning", *about)
        elif change.change != "retyped" or not (column and column.type):  # That one is `wrong-type`.
            yield Finding("schema-drift", message, "error", *about)


def unstored(project: Project, dataset: Dataset) -> list[Finding]:
    """A warning if its `references` or `checks` need a dataset that is never stored."""
    if not (named := named_by(dataset)) or dataset.format == "external":
        return []
    needed = filter(None, map(project.datasets.get, dict.fromkeys([dataset.name, *named])))
    if not (absent := [each.name for each in needed if each.format == "memory"]):
        return []
    message = f"`references` and `checks` of '{dataset.name}' cannot be tested on {listed(absent)}, "
    message += "held only in memory"
    hint = "give it a type that is stored"
    return [Finding("not-stored", message, "warning", dataset.name, place=dataset.place, hint=hint)]


def untestable(dataset: Dataset) -> list[Finding]:
    """For data that has no rows. Its columns may be described, but a rule on them would pass unseen."""
    rules = (
        each.required or each.unique or {each.min, each.max, each.values, each.references} != {None}
        for each in dataset.columns
    )
    if not (dataset.primary_key or dataset.checks or any(rules)):
        return []
    message = f"'{dataset.name}' does not hold a table, so its contract cannot be tested"
    return [Finding("not-a-table", message, "warning", dataset.name, place=dataset.place)]


def check_rows(dataset: Dataset, reader: Reader, engine: Engine | None = None) -> list[Finding]:
    """The contracts that hold within one table or member."""
    if not (dataset.columns or dataset.primary_key):
        return []
    from catalog_core.check.rows import within

    return within(dataset, reader, engine)


def check_across(dataset: Dataset, data: Data) -> list[Finding]:
    """The contracts that span datasets or members. Those that name absent data are passed over."""
    if not spans_datasets(dataset):
        return []
    from catalog_core.check.rows import across
    from catalog_core.check.tables import Tables

    return across(dataset, Tables(data))
