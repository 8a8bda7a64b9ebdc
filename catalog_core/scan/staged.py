"""Observing a table that is written but has not yet replaced the old one."""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from catalog_core.formats.seam import Source
from catalog_core.formats.storage.base import Part, Staged, Storage
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.model.finding import error
from catalog_core.scan.conclude import NotAsWritten, conclude
from catalog_core.scan.examine import examine
from catalog_core.scan.observation import Observation
from catalog_core.scan.recipe import recipe_for
from catalog_core.scan.written import as_written


@dataclass(frozen=True)
class _StagedFile(LocalFiles):
    """Findings name the place that the file is meant for, not the place where it lies."""

    path: Path

    def source(self, part: Part) -> Source:
        return Source(part.location, lambda: self.path.open("rb"), self.path)


def observe_staged(storage: Storage, staged: Staged, schema: pa.Schema, key: str | None) -> Observation:
    """An empty schema says that another library wrote the file, so it is read as a scan would."""
    dataset = storage.dataset
    if staged.format is not storage.format:  # A table is staged as Parquet.
        dataset = replace(dataset, format="parquet", loader=None, load_args={}, save_args={})
    file = _StagedFile(dataset, storage.root, staged.path)
    part = Part(storage.location(key), key, size=staged.path.stat().st_size)
    written = as_written(staged.format, schema) if schema.names else None
    recipe = recipe_for(dataset, staged.format, key, written)
    evidence = examine(staged.format, file.source(part), part, recipe)
    try:
        return conclude(file, [part], [evidence], recipe, written)
    except NotAsWritten:
        message = f"{dataset.format} cannot store these values so that they read back the same"
        raise error("unwritable-value", message, hint="save the table as parquet") from None
