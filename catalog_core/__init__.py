"""A data catalog and pipeline that lives in a git repository. Start with `Catalog.open()`."""

from importlib import import_module
from typing import TYPE_CHECKING

from catalog_core.model.version import VERSION as __version__

__all__ = ["Catalog", "CatalogError", "Finding", "__version__"]
_HOMES = {"Catalog": "catalog", "CatalogError": "model.findings", "Finding": "model.findings"}

if TYPE_CHECKING:
    from catalog_core.catalog import Catalog
    from catalog_core.model.findings import CatalogError, Finding
else:

    def __getattr__(name: str) -> object:
        """The command and the workers come through here too, and import only what they need."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
