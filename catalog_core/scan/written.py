"""Writing text so that it reads back the same: the options to write with, and the types to note."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from catalog_core.formats.options import has_header
from catalog_core.formats.seam import Format
from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import ColumnProfile, Profile

if TYPE_CHECKING:
    import pyarrow as pa


def save_options(format: Format, dataset: Dataset, key: str | None = None) -> dict[str, Any]:
    """The `save_args`, over those `load_args` that say how the file is laid out."""
    load = dataset.options_for(key)
    shared = {name: value for name, value in load.items() if name in format.save_options and name != "header"}
    if not isinstance(shared.get("sheet_name", ""), str):
        del shared["sheet_name"]
    if "header" in format.save_options and not has_header(load):
        shared["header"] = False
    return shared | dataset.options_for(key, "save_args")


def as_written(format: Format, schema: pa.Schema) -> Profile | None:
    """What to observe a table with once it is written; None if the format keeps its types itself."""
    from catalog_core.formats.kinds import type_name
    from catalog_core.scan.arrow_types import detail_of

    if format.keeps_types:
        return None
    columns = (
        ColumnProfile(field.name, type_name(field.type), detail=detail_of(field.type)) for field in schema
    )
    return Profile(0, tuple(columns), written=True)
