"""One part's batches as its format gives them."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from catalog_core.formats.header import distinct
from catalog_core.formats.seam import Format, NotATable, Source
from catalog_core.model.finding import CatalogError
from catalog_core.scan.recipe import Recipe


def raw_batches(format: Format, source: Source, recipe: Recipe) -> Iterator[pa.RecordBatch]:
    with as_findings(source):
        for batch in format.read(source, recipe.options):
            names = batch.schema.names
            yield batch if len(set(names)) == len(names) else batch.rename_columns(distinct(names))


@contextmanager
def as_findings(source: Source) -> Iterator[None]:
    """Whatever a library raises over a file is the file's fault, or the system's."""
    try:
        yield
    except (CatalogError, NotATable):
        raise
    except MemoryError:
        raise source.error("out-of-memory", "there is not enough memory to read the file") from None
    except Exception as failure:
        if isinstance(failure, OSError) and failure.strerror:
            raise source.error("io-error", f"the file cannot be read: {failure.strerror}") from None
        cause = str(failure).partition("\n")[0][:300] or type(failure).__name__
        raise source.error("unreadable-data", f"the file cannot be read: {cause}") from None
