"""Where a dataset's data is kept, and how it is found and safely replaced."""

from pathlib import Path

from catalog_core.formats.storage.base import Storage
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error


def open_storage(dataset: Dataset, root: Path) -> Storage:
    """The storage of a dataset that `is_stored`. Nothing is touched yet."""
    if dataset.unresolved:
        message = f"the data of '{dataset.name}' cannot be used: {'; '.join(dataset.unresolved)}"
        raise error("unresolved-value", message, dataset=dataset.name, place=dataset.place)
    return LocalFiles(dataset, root)
