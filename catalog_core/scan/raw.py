"""One part's batches as its format gives them, with what the options and declarations do to its cells."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells
from catalog_core.formats.header import distinct
from catalog_core.formats.kinds import type_name
from catalog_core.formats.seam import PLAIN, Format, NotATable, Source
from catalog_core.model.finding import CatalogError
from catalog_core.scan.recipe import Recipe

_TRUTHS = {"true": "1|y|yes|t", "false": "0|n|no|f"}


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
    except Exception as failure:
        if isinstance(failure, OSError) and failure.strerror:
            raise source.error("io-error", f"the file cannot be read: {failure.strerror}") from None
        cause = str(failure).partition("\n")[0][:300] or type(failure).__name__
        raise source.error("unreadable-data", f"the file cannot be read: {cause}") from None


def prepared(
    field: pa.Field, column: pa.Array, recipe: Recipe, *, typed: bool
) -> tuple[pa.Array, bytes | None]:
    """The column, and the flavour of its cells or None if it keeps its type. `typed` is `keeps_types`."""
    flavour, declared = cells.flavour_of(field), recipe.declared.get(field.name)
    if flavour is None:
        name = type_name(column.type)
        if typed or name not in ("boolean", "integer", "float"):
            return column, None
        if declared in (None, name) and recipe.wanted(field.name) != "decimal":
            return _without(column, recipe), None
        column, flavour = column.cast(pa.string()), PLAIN
    column = _without(column, recipe)
    if declared == "boolean":
        for truth, spellings in _TRUTHS.items():
            column = pc.replace_substring_regex(column, rf"(?i)^\s*(?:{spellings})\s*$", truth)
    elif declared == "integer" and _has_mark(column):  # pandas writes 12.0 in a column with gaps.
        column = pc.replace_substring_regex(column, r"^(\s*-?\d+)[.,]00?\s*$", r"\1")
    return column, flavour


def _without(column: pa.Array, recipe: Recipe) -> pa.Array:
    """With its `na_values` made null."""
    if not (given := recipe.options.get("na_values")):
        return column
    words = arrays.texts([str(word).strip() for word in (given if isinstance(given, list) else [given])])
    absent = pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.string())), words)
    return pc.if_else(absent, pa.nulls(1, column.type)[0], column)


def _has_mark(column: pa.Array) -> bool:
    content = arrays.layout(column)[1].tobytes()
    return b"." in content or b"," in content
