"""Loading and saving objects, which may run the project's own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error


@contextmanager
def handling(dataset: Dataset, root: Path, doing: str) -> Iterator[None]:
    """In this block a pickle finds the project's classes, and what it or a figure raises is a finding."""
    try:
        if dataset.format == "pickle":
            from catalog_core.python.importing import importable

            with importable(root):
                yield
        else:
            yield
    except (CatalogError, OSError):
        raise
    except Exception as failure:
        message = f"cannot {doing} '{dataset.name}': {type(failure).__name__}: {failure}"
        raise error("unreadable-data" if doing == "load" else "unwritable-value", message) from failure
