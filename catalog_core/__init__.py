"""A data catalog and pipeline that lives in a git repository. Start with `Catalog.open()`."""

from catalog_core.catalog import Catalog
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.version import VERSION as __version__

__all__ = ["Catalog", "CatalogError", "Finding", "__version__"]
