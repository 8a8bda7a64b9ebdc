"""Where a dataset's data is kept, and how it is found and safely replaced."""

from pathlib import Path

from catalog_core.formats.storage.base import Storage
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.formats.storage.paths import is_remote
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error


def open_storage(dataset: Dataset, root: Path) -> Storage:
    """The storage of a dataset that `is_stored`. Nothing is touched yet."""
    if dataset.unresolved:
        message = f"the data of '{dataset.name}' cannot be used: {'; '.join(dataset.unresolved)}"
        raise error("unresolved-value", message, dataset=dataset.name, place=dataset.place)
    if dataset.location is None:
        message = f"'{dataset.name}' has no filepath, so its data cannot be found"
        raise error("bad-storage", message, dataset=dataset.name, place=dataset.place)
    if dataset.location.lower().startswith(("http://", "https://")):
        from catalog_core.formats.storage.web import WebFiles

        return WebFiles(dataset, root)
    if is_remote(dataset.location):
        from catalog_core.formats.storage.remote import RemoteFiles

        return RemoteFiles(dataset, root)
    return LocalFiles(dataset, root)
