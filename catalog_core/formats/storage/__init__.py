"""Where a dataset's data is kept, and how it is found and safely replaced."""

from importlib import import_module
from pathlib import Path

from catalog_core.formats.storage.base import Storage
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.formats.storage.paths import is_remote
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error

_DATABASES = {"sqlite": "Sqlite", "postgresql": "Postgres", "postgres": "Postgres"}


def open_storage(dataset: Dataset, root: Path) -> Storage:
    """The storage of a dataset that `is_stored`. Nothing is touched yet."""
    if dataset.unresolved:
        message = f"the data of '{dataset.name}' cannot be used: {'; '.join(dataset.unresolved)}"
        raise error("unresolved-value", message, dataset=dataset.name, place=dataset.place)
    return _kind_of(dataset)(dataset, root)


def _kind_of(dataset: Dataset) -> type[Storage]:
    if dataset.format == "table":
        return _database(dataset)
    if dataset.format in ("delta", "iceberg"):
        return _imported(dataset.format, dataset.format.title())
    if dataset.location is None:
        raise _refusal(dataset, "has no filepath, so its data cannot be found")
    if dataset.location.lower().startswith(("http://", "https://")):
        return _imported("web", "WebFiles")
    return _imported("remote", "RemoteFiles") if is_remote(dataset.location) else LocalFiles


def _database(dataset: Dataset) -> type[Storage]:
    from catalog_core.formats.storage.database import address_of

    if (name := _DATABASES.get(scheme := address_of(dataset).scheme)) is None:
        raise _refusal(dataset, f"is in a {scheme} database, and only SQLite and PostgreSQL can be used")
    return _imported(name.lower(), name)


def _imported(module: str, name: str) -> type[Storage]:
    """All but local files need heavy libraries."""
    kind: type[Storage] = getattr(import_module(f"{__name__}.{module}"), name)
    return kind


def _refusal(dataset: Dataset, fault: str) -> CatalogError:
    return error("bad-storage", f"'{dataset.name}' {fault}", dataset=dataset.name, place=dataset.place)
