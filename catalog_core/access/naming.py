"""Saying which dataset an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding


@contextmanager
def about(dataset: Dataset) -> Iterator[None]:
    """Findings raised in the block get this dataset and its place, unless they have their own."""
    try:
        yield
    except CatalogError as refusal:
        named = (_named(finding, dataset) for finding in refusal.findings)
        raise CatalogError(*named) from refusal.__cause__


def _named(finding: Finding, dataset: Dataset) -> Finding:
    return replace(finding, dataset=finding.dataset or dataset.name, place=finding.place or dataset.place)
