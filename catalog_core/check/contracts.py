"""Holding data to what its entry declares. Nothing heavy is imported until there is a contract to test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import Finding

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
