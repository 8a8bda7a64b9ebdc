"""The limits on a data file. Past one, a file is refused before it can exhaust memory."""

from catalog_core.formats.seam import Source
from catalog_core.model.findings import CatalogError

RECORD_BYTES = 64 << 20
COLUMNS = 100_000
NESTING = 100


def record_too_long(source: Source, line: int | None = None) -> CatalogError:
    return source.error("limit", f"a record is longer than the limit of {RECORD_BYTES >> 20} MB", line)


def too_many_columns(source: Source, line: int | None = None) -> CatalogError:
    return source.error("limit", f"there are more than the limit of {COLUMNS:,} columns", line)


def nested_too_deep(source: Source, line: int | None = None) -> CatalogError:
    return source.error("limit", f"values are nested deeper than the limit of {NESTING} levels", line)
